"""The kernel that picks or blends slices along one axis."""

import math
from dataclasses import replace

from weftcl.core import configs
from weftcl.core.addressing import StridedView, divides_all
from weftcl.core.device_info import DeviceInfo
from weftcl.core.extents import Extent
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import bits_defines, vector_defines
from weftcl.core.launch import Argument, Define
from weftcl.core.quantization import conversion_defines
from weftcl.core.symbolic import gcd
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window


class GatherKernel(Kernel):
    """With `weights`, both they and `indices` are (positions, taps).

    With two `axes`, the tables hold the positions of `axis` and then those of the next. With
    `fills`, an index outside its one axis gives zeros.
    """

    entry = "gather"

    def __init__(
        self,
        device: DeviceInfo,
        src: TensorInfo,
        indices: TensorInfo,
        dst: TensorInfo,
        axis: int,
        weights: TensorInfo | None = None,
        *,
        axes: int = 1,
        fills: bool = False,
    ) -> None:
        self._src, self._indices, self._weights, self._axis = src, indices, weights, axis
        self._axes, self._fills = axes, fills
        self._taps = weights.shape[1] if weights else 1
        outer, inner = math.prod(src.shape[:axis]), math.prod(src.shape[axis + axes :])
        self._config = config = configs.choose(
            device, "gather", inner=inner, type=dst.data_type.name
        )
        count = indices.size // self._taps if axes == 1 else math.prod(dst.shape[axis : axis + 2])
        positions = (count, config["positions"])
        window = Window.over((inner, config["chunk"]), positions, (outer, 1))
        super().__init__(device, window, [src, indices, weights], dst)
        self.flops = 2 * self._taps**axes * dst.size if weights else 0

    def defines(self) -> dict[str, Define]:
        width, stored = self._config["vector"], self._src.data_type
        if self._weights:
            types = {**vector_defines(stored, width), **conversion_defines(self._src, self.output)}
            types["REAL"] = self._weights.data_type  # Plain bytes are blended as floats too.
        else:
            types = {**bits_defines(stored, width), "DST_T": "T"}
        positions: int = self._config["positions"]
        offsets = (self._src.offset, self.output.offset)
        strides = (s for views in self._views() for view in views[:2] for s in view.strides)
        rows = (s for views in self._views() for _, s in views[2].runs()[1:])
        return {
            **types,
            "INDEX_T": self._indices.data_type,
            "ALIGNED": self._counts_on_alignment
            and divides_all(width, (self._run(), *offsets, *strides, *rows)),
            "CHUNK": self._config["chunk"],
            "POSITIONS": positions if positions == 1 else Extent(positions),
            "TAPS": self._taps,
            "AXES": self._axes,
            "FILLS": self._fills,
            "BLENDS": self._weights is not None,
        }

    def arguments(self) -> list[Argument]:
        (outer, axis, inner), results = self._views()
        along = (axis.shape[0], axis.strides[0], axis.shape[-1], axis.strides[-1])
        arguments: list[Argument] = [self._src, outer.encode(), inner.encode(), along]
        for table in filter(None, (self._indices, self._weights)):
            arguments += [table, StridedView.of(table).encode()]
        sizes = (inner.size, self._run(), results[1].size, (1, *results[1].shape)[-1])
        return [*arguments, self.output, *(view.encode() for view in results), sizes]

    def _views(self) -> list[tuple[StridedView, StridedView, StridedView]]:
        """Of the source and the output: the axes before, at and after the gathered ones."""
        start, after = self._axis, len(self._src.shape) - self._axis - self._axes
        parts = []
        for view in map(StridedView.of, (self._src, self.output)):
            stop = len(view.shape) - after
            outer = replace(view.axes(0, start), offset=view.offset)
            parts.append((outer, view.axes(start, stop), view.axes(stop, None)))
        return parts

    def _run(self) -> int:
        """How many inner elements at a time are neighbours in both tensors."""
        innermost = (inner.runs()[0] for _, _, inner in self._views())
        return gcd(*(extent if stride == 1 else 1 for extent, stride in innermost))
