from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import weftcl
from weftcl.core import TensorInfo
from weftcl.graph import FlattenLayer, FullyConnectedLayer, InputLayer, OutputLayer, Stream
from weftcl.runtime import CLFullyConnectedLayer, CLTensor

WEIGHTS = np.random.default_rng(0).standard_normal((5, 8), np.float32)


def rows(batch, seed=1):
    return np.random.default_rng(seed).standard_normal((batch, 8), np.float32)


def assert_is_product(y, x):
    np.testing.assert_allclose(y, x @ WEIGHTS.T, atol=1e-5)


@pytest.fixture
def model():
    stream = Stream("dense") << InputLayer(TensorInfo((2, 8)), name="x")
    return (stream << FullyConnectedLayer(WEIGHTS, name="fc") << OutputLayer(name="y")).finalize()


def test_inputs_and_outputs_are_described_and_passed_by_name(model):
    assert (model.inputs["x"].shape, model.inputs["x"].dtype) == ((2, 8), np.float32)
    assert model.outputs["y"].shape == (2, 5)
    assert_is_product(model.run({"x": rows(2)})["y"], rows(2))


@pytest.mark.parametrize(
    "spell",
    [np.asfortranarray, np.ndarray.tolist, lambda x: x.astype(">f8")],
    ids=["F", "list", "f8"],
)
def test_an_input_may_be_any_array_of_floats(model, spell):
    assert_is_product(model(spell(rows(2))), rows(2))


def test_returned_arrays_belong_to_the_caller(model):
    first = model(rows(2))
    model(rows(2, seed=2))[:] = 0
    assert_is_product(first, rows(2))


def test_threads_that_share_a_model_get_their_own_answers(model):
    inputs = [rows(2, seed) for seed in range(64)]
    with ThreadPoolExecutor(4) as pool:
        assert_is_product(np.stack(list(pool.map(model, inputs))), np.stack(inputs))


def test_a_new_batch_size_shares_the_packed_weights(model):
    plans = [model.plan({"x": (batch, 8)}) for batch in (64, 128)]
    first, second = (
        {memory.buffer for memory in plan.lowered.memories_read()} - {plan.inputs["x"].buffer}
        for plan in plans
    )
    assert first == second != set()
    assert_is_product(plans.pop().evaluate({"x": rows(128)})["y"], rows(128))


def test_a_new_shape_reuses_the_memory_of_a_larger_one(model):
    assert_is_product(model(rows(64)), rows(64))
    before = model.scheduler.allocated_bytes
    for batch in (48, 40, 64):
        assert_is_product(model(rows(batch)), rows(batch))
    assert model.scheduler.allocated_bytes <= before


def test_only_the_most_recently_used_plans_are_kept(model, monkeypatch):
    monkeypatch.setattr("weftcl.graph.calls.plans.MAX_PLANS", 2)
    monkeypatch.setattr(model._plans, "_keep", keeping := Mock(wraps=model._plans._keep))
    for batch in (1, 2, 1, 3, 1, 2):
        assert_is_product(model(rows(batch)), rows(batch))
    assert [call.args[0][0][0] for call in keeping.call_args_list] == [1, 2, 3, 2]


def test_a_callers_plan_keeps_its_data_while_the_model_is_used(model):
    plan = model.plan()
    plan.inputs["x"].write(rows(2))
    model(rows(2, seed=2))
    plan.run()
    assert_is_product(plan.outputs["y"].numpy(), rows(2))
    assert {launch.layer for launch in plan.launches} == {"fc"}


def test_a_function_packs_a_plans_output_again_after_each_run(model):
    plan, function, dst = model.plan(), CLFullyConnectedLayer(), CLTensor()
    identity = CLTensor.from_numpy(np.eye(5, dtype=np.float32))
    function.configure(identity, plan.outputs["y"], None, dst)
    dst.allocate()
    for seed in (1, 2):
        plan.inputs["x"].write(rows(2, seed))
        plan.run()
        function.run()
        assert_is_product(dst.numpy().T, rows(2, seed))


def test_an_empty_batch_can_be_flattened():
    stream = Stream() << InputLayer(TensorInfo((1, 2, 3))) << FlattenLayer() << OutputLayer()
    assert stream.finalize()(np.zeros((0, 2, 3), np.float32)).shape == (0, 6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m(), r"takes 1 \(x\), but 0"),
        (lambda m: m.run({"image": rows(2)}), r"\['x'\], but \['image'\]"),
        (lambda m: m(rows(2)[0]), r"\(8,\).*\(2, 8\).*add a batch axis"),
        (lambda m: m(rows(2).T), r"cannot run on x \(8, 2\); it was made for x \(2, 8\)"),
        (lambda m: m(rows(2).astype(np.uint8)), "'x' holds uint8, but float32 is needed.*astype"),
        (lambda m: m.plan({"z": (2, 8)}), r"\['x'\], but \['z'\]"),
    ],
)
def test_a_wrong_call_names_what_was_given_and_what_is_needed(model, mistake, message):
    with pytest.raises(weftcl.WeftError, match=message):
        mistake(model)


def test_an_image_in_the_wrong_layout_is_told_the_right_one():
    with pytest.raises(weftcl.ModelError, match=r"made for image \(1, 224, 224, 3\)"):
        weftcl.load("mobilenet_v1")(np.zeros((1, 3, 224, 224), np.float32))


def test_a_model_beyond_the_devices_memory_is_refused_before_allocating(model, monkeypatch):
    scheduler = model.scheduler
    monkeypatch.setattr(scheduler, "device_info", replace(scheduler.device_info, memory_bytes=100))
    monkeypatch.setattr(scheduler, "new_buffer", Mock())
    with pytest.raises(weftcl.DeviceError, match=r"needs [\d,]+ bytes, but .* has 100"):
        model.plan()
    scheduler.new_buffer.assert_not_called()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("missing.tflite", {}, "no file missing.tflite.*mobilenet_v1"),
        (7, {}, "of type int"),
        ("mobilenet_v1", {"dtype": "f64"}, "'f32', 'f16', 'tf32' or None"),
        ("mobilenet_v1", {"target": "mali"}, "BIFROST"),
    ],
)
def test_load_lists_what_it_would_take(name, options, message):
    with pytest.raises(weftcl.WeftError, match=message):
        weftcl.load(name, **options)
