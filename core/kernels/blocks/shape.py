"""All that the choice of a fused block's tile depends on."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from weftcl.core import configs
from weftcl.core.data_types import DataType
from weftcl.core.device_info import TF32, Capability, DeviceInfo
from weftcl.core.extents import typical
from weftcl.core.shapes import Slide, SlidingWindow
from weftcl.core.symbolic import traced
from weftcl.core.window import ceil_div

BlockKind = Literal["separable", "inverted_residual", "head"]

_WIDEST_TILE = 16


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
        return capable and whole_chunks and device.multiplied_as(self.data_type) in ("F16", TF32)

    def typical(self) -> "BlockShape":
        """What stands for its class of sizes: a batch of small square images."""
        geometry, pixels = self.geometry, typical(self.pixels)
        if self.kind == "head":
            side = math.isqrt(typical(geometry.taps))
            slide = Slide(side, side)
            return replace(self, geometry=replace(geometry, batch=pixels, y=slide, x=slide))
        shorter = min(geometry.y.outputs, geometry.x.outputs, _WIDEST_TILE)
        side = 1 << (shorter * shorter).bit_length() // 2
        y, x = (Slide((side - 1) * s.stride + s.size, s.size, s.stride) for s in geometry.slides)
        return replace(
            self, geometry=replace(geometry, batch=ceil_div(pixels, side * side), y=y, x=x)
        )

    def config(self, device: DeviceInfo, section: str) -> dict[str, Any]:
        pixels = typical(self.pixels)
        typical_facts = {
            "lines_per_unit": traced(math.isqrt)(pixels) / device.compute_units,
            "pixels_per_unit": pixels / device.compute_units,
            "flops_per_unit": self.flops * pixels / max(1, self.pixels) / device.compute_units,
        }
        return configs.choose(
            device,
            section,
            typical_facts,
            kind=self.kind,
            type=device.multiplied_as(self.data_type),
            tensor_cores=self.suits_tensor_cores(device),
            k=self.k,
            n=self.n,
            narrows=self.n < self.k,
            width=self.geometry.x.outputs,
            taps=self.geometry.taps,
            lines_per_unit=self.geometry.batch * self.geometry.y.outputs / device.compute_units,
            pixels_per_unit=self.pixels / device.compute_units,
            flops_per_unit=self.flops / device.compute_units,
        )
