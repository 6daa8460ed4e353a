from dataclasses import replace

import numpy as np
import pytest

import weftcl
from weftcl.core import ConfigurationError, DeviceInfo, GPUTarget, TensorInfo
from weftcl.core.device_info import Capability
from weftcl.graph.planning.lowering import Lowered
from weftcl.runtime import CLGEMM, CLTensor
from weftcl.validation.check import check_model

AMPERE = DeviceInfo(target=GPUTarget.NVIDIA, capabilities={Capability.TENSOR_CORES})
A, B = np.random.default_rng(0).uniform(-1, 1, (2, 96, 96)).astype(np.float32)


def error_of(function, scheduler):
    a, b = (CLTensor.from_numpy(x, scheduler=scheduler) for x in (A, B))
    function.configure(a, b, None, dst := CLTensor(scheduler=scheduler))
    dst.allocate()
    function.run()
    return np.abs(dst.numpy() - A.astype(np.float64) @ B).max()


@pytest.mark.parametrize(
    ("device", "rounds"),
    [
        (AMPERE, False),
        (replace(AMPERE, tf32=True), True),
        (replace(AMPERE, tf32=True, capabilities=set()), False),
    ],
)
def test_f32_reaches_tensor_cores_only_when_asked(device, rounds):
    gemm = CLGEMM.planned_for(device)
    gemm.configure(*(CLTensor(TensorInfo((96, 96))) for _ in range(2)), None, CLTensor())
    assert gemm.chain.kernels[-1].uses_tensor_cores == rounds


def test_a_function_rounds_only_when_asked_and_only_on_tensor_cores(scheduler):
    exact, asked = error_of(CLGEMM(), scheduler), error_of(CLGEMM(tf32=True), scheduler)
    assert exact < 2e-5
    if Capability.TENSOR_CORES in scheduler.device_info.capabilities:
        assert 1e-4 < asked < 1e-2
    else:
        assert asked == exact


@pytest.mark.parametrize(("dtype", "rounds"), [("f32", False), ("tf32", True), ("TF32", True)])
def test_a_model_hands_its_choice_to_every_layer(scheduler, dtype, rounds):
    described = scheduler.described_as(AMPERE)
    model = weftcl.load("mobilenet_v1", scheduler=described, dtype=dtype)
    kernels = Lowered(model.optimized(model.graph()), described).launched
    products = [kernel for kernel in kernels if kernel.name.startswith("gemm")]
    assert {kernel.uses_tensor_cores for kernel in products} == {rounds}


def test_a_network_passes_its_check(tensor_cores):
    model = weftcl.load("mobilenet_v2", scheduler=tensor_cores, dtype="tf32")
    x = np.random.default_rng(0).uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32)
    report = check_model(model, {"image": x})
    assert report.message == ""
    assert report.relative_error > 1e-5


def test_other_values_are_refused():
    with pytest.raises(ConfigurationError, match="must be 'f32', 'f16', 'tf32' or None"):
        weftcl.load("mobilenet_v1", dtype="bf16")
    with pytest.raises(ConfigurationError, match="tf32"):
        CLGEMM(tf32="yes")
