import numpy as np
import pytest

import weftcl
from weftcl.runtime import CLTensor
from weftcl.runtime.programs import ptx


def image(seed):
    return np.random.default_rng(seed).uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32)


def apart(plan, x):
    plan.inputs["image"].write(x)
    plan.scheduler.enqueue(plan.bind_apart())
    return plan.outputs["logits"].numpy()


@pytest.fixture
def model(hopper):
    return weftcl.load("resnet50", scheduler=hopper, dtype="f16", specialize=True)


def test_a_plan_of_short_kernels_takes_a_few_launches_and_gives_the_same_bits(model):
    plan = model.plan()
    assert len(plan._bound) <= 4 < 50 < len(plan.launches)
    expected = [apart(plan, image(seed)) for seed in range(3)]
    for seed in list(range(3)) * 50:
        plan.inputs["image"].write(image(seed))
        plan.run()
        np.testing.assert_array_equal(plan.outputs["logits"].numpy(), expected[seed])
    np.testing.assert_array_equal(model(image(1)), expected[1])
    on_device = model.run_on_device(
        {"image": CLTensor.from_numpy(image(2), scheduler=model.scheduler)}
    )
    np.testing.assert_array_equal(on_device["logits"].numpy(), expected[2])


@pytest.mark.parametrize("groups", [1, 7, 2000])
def test_any_number_of_groups_finishes(model, groups):
    plan = model.plan()
    expected = apart(plan, image(0))
    apart(plan, image(1))
    for launch in plan._bound:
        if len(launch.launches) > 1:
            launch.global_size = (groups * launch.local_size[0],)
    plan.inputs["image"].write(image(0))
    plan.run()
    np.testing.assert_array_equal(plan.outputs["logits"].numpy(), expected)


@pytest.mark.parametrize(("name", "result"), [("phase_of", None), ("joined", "not PTX")])
def test_kernels_that_cannot_be_phases_are_launched_alone(model, monkeypatch, name, result):
    monkeypatch.setattr(ptx, name, lambda *_: result)
    plan = model.plan()
    assert len(plan._bound) == len(plan.launches)


def test_general_plans_are_not_compiled_again(model):
    plan = model.plan(specialize=False)
    assert len(plan._bound) == len(plan.launches)
