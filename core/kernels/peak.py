"""The kernel that finds a device's highest rate of arithmetic."""

from weftcl.core import configs
from weftcl.core.data_types import DataType
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import vector_defines
from weftcl.core.launch import Argument, Define
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window

_CHAINS = 12
_MMA_FLOPS_PER_LANE = 2 * 16 * 8 * 16 // 32


class PeakKernel(Kernel):
    entry = "peak"

    def __init__(self, device: DeviceInfo, *, tensor_cores: bool) -> None:
        config = configs.choose(device, "peak")
        self._tensor_cores, self._rounds = tensor_cores, config["rounds"]
        self._width = 4 if tensor_cores else device.vector_width
        items = config["items_per_unit"] * device.compute_units
        super().__init__(device, Window.over((items, 1)), [], TensorInfo((items, self._width)))
        each = _MMA_FLOPS_PER_LANE if tensor_cores else 2 * self._width
        self.flops = items * self._rounds * _CHAINS * each

    def defines(self) -> dict[str, Define]:
        return {
            **vector_defines(DataType.F32, self._width),
            "ROUNDS": self._rounds,
            "CHAINS": _CHAINS,
            "TENSOR_CORES": self._tensor_cores,
        }

    def arguments(self) -> list[Argument]:
        return [self.output]
