import pytest

from weftcl.core.device_info import Capability


@pytest.fixture
def tensor_cores(scheduler):
    if Capability.TENSOR_CORES not in scheduler.device_info.capabilities:
        pytest.skip("it needs an NVIDIA GPU with tensor cores")
    return scheduler


@pytest.fixture
def hopper(scheduler):
    if Capability.WARPGROUPS not in scheduler.device_info.capabilities:
        pytest.skip("it needs an NVIDIA GPU of the Hopper generation")
    return scheduler
