"""Sessions of ONNX models, whose state the caller names."""

import numpy as np
import pytest
from onnx_models.builder import parse
from onnx_models.peer import normal, run_peer

import weftcl
from weftcl import ConfigurationError, DeviceError, ModelError
from weftcl.runtime import CLScheduler, CLTensor

CACHE = {"past_k": "k", "past_v": "v"}


def decoder():
    """One layer of attention over all the tokens so far."""
    return parse(
        """(int64[batch, 1] ids, float[batch, past, 8] past_k, float[batch, past, 8] past_v)
        => (float[batch, 1, 16] logits, float[batch, total, 8] k, float[batch, total, 8] v) {
            x = Gather(table, ids)
            new_k = MatMul(x, wk)
            new_v = MatMul(x, wv)
            k = Concat<axis = 1>(past_k, new_k)
            v = Concat<axis = 1>(past_v, new_v)
            keys = Transpose<perm = [0, 2, 1]>(k)
            scores = MatMul(x, keys)
            weights = Softmax(scores)
            mixed = MatMul(weights, v)
            logits = MatMul(mixed, head)
        }""",
        table=(16, 8),
        wk=(8, 8),
        wv=(8, 8),
        head=(8, 16),
    )


def adder(state="float[batch, 3]"):
    ends = f"(float[batch, 3] x, {state} sum) => (float[batch, 3] y, {state} next)"
    return parse(ends + "{ next = Add(sum, x) \n y = Neg(next) }")


@pytest.fixture(scope="module")
def model():
    with weftcl.load(adder()) as model:
        yield model


def test_interleaved_sessions_with_growing_caches_agree_with_onnx_runtime():
    proto, tokens = decoder(), np.random.default_rng(0).integers(0, 16, (4, 2, 2, 1))
    model = weftcl.load(proto)
    sessions = [model.session(CACHE) for _ in range(2)]
    pasts = [dict.fromkeys(CACHE, np.zeros((2, 0, 8), np.float32)) for _ in sessions]
    for step in tokens:
        for session, past, ids in zip(sessions, pasts, step, strict=True):
            logits, past["past_k"], past["past_v"] = run_peer(proto, {"ids": ids} | past)
            results = session.run({"ids": ids})
            assert list(results) == ["logits"]
            np.testing.assert_allclose(results["logits"], logits, 1e-4, 1e-4, strict=True)


def test_passing_a_state_sets_it_and_a_reset_forgets_it(model):
    session, x, start = model.session({"sum": "next"}), normal(2, 3), normal(2, 3, seed=1)
    np.testing.assert_array_equal(session.run({"x": x})["y"], -x)
    np.testing.assert_array_equal(session.run({"x": x})["y"], -(x + x))
    np.testing.assert_array_equal(session.run({"x": x, "sum": start})["y"], -(start + x))
    np.testing.assert_array_equal(session.run({"x": x})["y"], -(start + x + x))
    session.reset()
    np.testing.assert_array_equal(session.run({"x": x[:1]})["y"], -x[:1])


def test_the_callers_tensors_are_not_the_state(model):
    session, x = model.session({"sum": "next"}), normal(2, 3)
    tensor = CLTensor.from_numpy(x)
    first = session.run_on_device({"x": tensor, "sum": tensor})["y"]
    tensor.write(x * 0)
    second = session.run_on_device({"x": first})["y"]
    np.testing.assert_array_equal(first.numpy(), -2 * x)
    np.testing.assert_array_equal(second.numpy(), x * 0)


def test_a_failed_call_leaves_the_state_as_it_was(model, monkeypatch):
    session, x = model.session({"sum": "next"}), normal(2, 3)
    session.run({"x": x})
    with pytest.raises(ModelError, match=r"cannot run on x \(5, 3\), sum \(2, 3\)"):
        session.run({"x": normal(5, 3)})
    with pytest.raises(ModelError, match=r"needs the inputs \['x'\], but \['sum'\]"):
        session.run({"sum": x})
    with pytest.raises(ConfigurationError, match="input 'sum' holds int64"):
        session.run({"x": x, "sum": np.zeros((2, 3), np.int64)})

    def fail(*arguments, **options):
        raise DeviceError("out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(CLScheduler, "enqueue", fail)
        with pytest.raises(DeviceError):
            session.run({"x": x, "sum": 7 * x})
    np.testing.assert_array_equal(session.run({"x": x})["y"], -(x + x))


@pytest.mark.parametrize(
    ("x", "state", "expected"),
    [
        ("b, 3", "b, 4, past", (2, 4, 0)),
        ("?, 3", "5, ?, 4", (5, 2, 4)),
        ("?, 3", "?, ?", (2, 0)),
        ("unk__1, 3", "unk__2, 4", (2, 4)),
        ("2, 3", "1, ?, 4", (1, 0, 4)),
        ("tokens, 3", "past, 3", (0, 3)),
        ("time, batch", "time, batch", (0, 3)),
    ],
)
def test_state_starts_with_the_batch_of_the_other_inputs(x, state, expected):
    ends = f"(float[{x}] x, float[{state}] old) => (float[{state}] seen, float[{state}] new)"
    model = weftcl.load(parse(ends + "{ seen = Identity(old) \n new = Identity(old) }"))
    seen = model.session({"old": "new"}).run({"x": normal(2, 3)})["seen"]
    np.testing.assert_array_equal(seen, np.zeros(expected, np.float32), strict=True)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"next": "sum"}, "names the input 'next', but"),
        ({"sum": "total"}, "names the output 'total', but"),
        ({"x": "next"}, "output 'next'.* cannot feed input 'x'"),
    ],
)
def test_pairs_that_do_not_fit_are_refused(state, message):
    with pytest.raises(ModelError, match=message):
        weftcl.load(adder("float[1, batch, 3]")).session(state)


def test_steps_reuse_their_memory_and_closing_the_model_frees_it():
    scheduler, x = CLScheduler.default(), normal(2, 3)
    before = scheduler.allocated_bytes
    model = weftcl.load(adder())
    session, sizes = model.session({"sum": "next"}), []
    for _ in range(20):
        session.run({"x": x})
        sizes.append(scheduler.allocated_bytes)
    assert max(sizes[5:]) <= sizes[4]
    model.close()
    assert scheduler.allocated_bytes <= before
    with pytest.raises(ModelError, match="is closed"):
        session.run({"x": x})
