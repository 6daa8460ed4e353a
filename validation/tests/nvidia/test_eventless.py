"""NVIDIA's way of enqueueing, on whatever device there is."""

import numpy as np
import pyopencl as cl
import pytest

from weftcl.core import ActivationFunction, ActivationLayerInfo
from weftcl.runtime import CLActivationLayer, CLTensor
from weftcl.runtime.executors import eventless

VALUES = np.random.default_rng(0).uniform(-1, 1, 4096).astype(np.float32)


@pytest.fixture
def relu(scheduler):
    """Its bound launches, and its output, which holds -1 so far."""
    src, dst = (
        CLTensor.from_numpy(x, scheduler=scheduler) for x in (VALUES, -np.ones_like(VALUES))
    )
    function = CLActivationLayer()
    function.configure(src, dst, ActivationLayerInfo(ActivationFunction.RELU))
    function.prepare()
    return [launch for own in function.chain.bound.values() for launch in own], dst


def test_a_kernel_runs_without_pyopencl(scheduler, relu, monkeypatch):
    monkeypatch.delattr(cl, "enqueue_nd_range_kernel")
    eventless.enqueue_without_events(scheduler.queue, relu[0])
    np.testing.assert_array_equal(relu[1].numpy(), np.maximum(VALUES, 0))


def test_pyopencl_does_it_where_the_loader_is_out_of_reach(scheduler, relu, monkeypatch):
    monkeypatch.setattr(eventless, "_ENQUEUE", None)
    eventless.enqueue_without_events(scheduler.queue, relu[0])
    np.testing.assert_array_equal(relu[1].numpy(), np.maximum(VALUES, 0))


def test_a_launch_that_is_refused_raises_after_one_that_was_not(scheduler, relu):
    (launch,) = relu[0]
    eventless.enqueue_without_events(scheduler.queue, [launch])
    launch.global_size = launch.local_size = (2**20,)
    with pytest.raises(cl.Error, match="INVALID_WORK"):
        eventless.enqueue_without_events(scheduler.queue, [launch])
