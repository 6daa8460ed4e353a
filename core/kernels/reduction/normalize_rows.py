"""Layer and RMS normalisation along the last axis, in one kernel."""

from weftcl.core import configs
from weftcl.core.activation_info import Activations, activation_chain
from weftcl.core.addressing import planes_of, rows_aligned
from weftcl.core.data_types import DataType
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import activation_defines, vector_defines
from weftcl.core.launch import Argument, Define, real_literal
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window, ceil_div

_SHORT_GROUP = 128


class NormalizeRowsKernel(Kernel):
    """`gamma` and `beta` have one value for each column."""

    def __init__(
        self,
        device: DeviceInfo,
        src: TensorInfo,
        gamma: TensorInfo | None,
        beta: TensorInfo | None,
        dst: TensorInfo,
        *,
        epsilon: float,
        centred: bool,
        act_info: Activations,
    ) -> None:
        self._src, self._vectors = src, {"GAMMA": gamma, "BETA": beta}
        self._epsilon, self._centred = epsilon, centred
        self._activations = activation_chain(act_info)
        planes, rows, self._length = src.matrix_shape
        self._rows = planes * rows if self._length else 0
        config = _short_config(device, src.data_type, self._length)
        if config:
            self.entry, steps = "normalize_short_rows", _SHORT_GROUP // config["team"]
        else:
            self.entry, steps = "normalize_rows", 1
            config = configs.choose(device, "normalization", length=self._length)
        self._width: int = config["vector"]
        self._team: int = config["team"]
        self._kept: int = config.get("kept", 0)
        window = Window.over((ceil_div(self._rows, steps), 1))
        super().__init__(device, window, [src, gamma, beta], dst)
        self.limit_work_group(device.work_group_limit)
        self.flops = 8 * src.size

    @property
    def team(self) -> int | None:
        return _SHORT_GROUP if self._kept else self._team if self._team > 1 else None

    def limit_work_group(self, limit: int) -> None:
        while self._team > limit:
            self._team //= 2
        super().limit_work_group(limit)

    def defines(self) -> dict[str, Define]:
        data_type, width = self._src.data_type, self._width
        aligned = all(rows_aligned(info, width) for info in (*self.inputs, self.output))
        return {
            **vector_defines(data_type, width),
            **activation_defines(self._activations, data_type),
            **{f"{name}_OFFSET": info.offset for name, info in self._vectors.items() if info},
            "TEAM": self._team,
            "EPSILON": real_literal(self._epsilon, data_type),
            "CENTRED": self._centred,
            "RAGGED": self._length % width != 0,
            "ALIGNED": aligned,
            **({"KEPT": self._kept, "GROUP_SIZE": _SHORT_GROUP} if self._kept else {}),
        }

    def arguments(self) -> list[Argument]:
        src, *vectors = self.inputs
        sizes = (self._length, self._rows) if self._kept else (self._length,)
        return [src, planes_of(src), *vectors, self.output, planes_of(self.output), *sizes]


def _short_config(device: DeviceInfo, data_type: DataType, length: int) -> dict[str, int] | None:
    """None unless normalize_short_rows.cl suits the device and the rows."""
    width = 16 // data_type.itemsize
    config = configs.choose(device, "short_normalization", vectors=length // width)
    suits = config["team"] and data_type is not DataType.F64 and length % width == 0
    has_warps = suits and Capability.TENSOR_CORES in device.capabilities
    return (
        {**config, "vector": width}
        if has_warps and device.work_group_limit >= _SHORT_GROUP
        else None
    )
