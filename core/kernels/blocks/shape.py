"""All that the choice of a fused block's tile depends on."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from weftcl.core import configs
from weftcl.core.data_types import DataType
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.shapes import SlidingWindow

BlockKind = Literal["separable", "inverted_residual", "head"]


@dataclass(frozen=True)
class BlockShape:
    """`geometry` slides over the block's input; k channels then enter its last product."""

    kind: BlockKind
    geometry: SlidingWindow
    k: int
    n: int
    data_type: DataType

    @property
    def pixels(self) -> int:
        return math.prod(self.geometry.output_nhwc(1))

    @property
    def flops(self) -> int:
        geometry = self.geometry
        flops = 2 * self.pixels * self.k * (geometry.taps + self.n)
        if self.kind == "inverted_residual":
            inputs = geometry.batch * geometry.y.extent * geometry.x.extent * geometry.channels
            flops += 2 * inputs * self.k
        return flops

    def suits_tensor_cores(self, device: DeviceInfo) -> bool:
        whole_chunks = self.k % 8 == 0 and self.geometry.channels % 8 == 0
        capable = Capability.TENSOR_CORES in device.capabilities
        return capable and whole_chunks and self.data_type is DataType.F16

    def config(self, device: DeviceInfo, section: str) -> dict[str, Any]:
        return configs.choose(
            device,
            section,
            kind=self.kind,
            type=self.data_type.name,
            tensor_cores=self.suits_tensor_cores(device),
            k=self.k,
            n=self.n,
            narrows=self.n < self.k,
            width=self.geometry.x.outputs,
            taps=self.geometry.taps,
            pixels_per_unit=self.pixels / device.compute_units,
            flops_per_unit=self.flops / device.compute_units,
        )
