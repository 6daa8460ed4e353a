"""The ways in which a GEMM reads its left side: the Python half of gemm_operands.h."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from weftcl.core.addressing import StridedView, planes_of, rows_aligned
from weftcl.core.data_types import Shape
from weftcl.core.extents import Channels, Extent, Kind, fixed
from weftcl.core.kernels.defines import sliding_defines
from weftcl.core.launch import Define
from weftcl.core.shapes import SlidingWindow
from weftcl.core.tensor_info import TensorInfo

_THIN = 16


@dataclass(frozen=True)
class Loader(ABC):
    """`batches` matrices of m rows and k columns, made of the elements of `info`."""

    kind: ClassVar[str]
    info: TensorInfo

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, int, int]:
        """(batches, m, k)."""

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return (self.info,)

    @property
    def zero_run(self) -> int:
        """The length of a tap that may lie in convolution padding; 0 if none can."""
        return 0

    @property
    def taps(self) -> int:
        """The runs that make up a row."""
        return 1

    @property
    def step(self) -> int:
        """The distance between the elements of a run."""
        return 1

    @property
    def has_dense_runs(self) -> bool:
        """Whether runs are of neighbours, and keep their length whatever padding `info` gets."""
        return False

    @property
    def is_thin(self) -> bool:
        """Whether its runs are a first layer's few channels, which kernels unroll in any form."""
        return False

    def is_aligned(self, width: int) -> bool:
        """Whether every run starts at a multiple of `width` elements."""
        return bool(self.defines(width, fixed)["LHS_ALIGNED"])

    @abstractmethod
    def _own_defines(self, width: int, depth: Kind) -> dict[str, Define]: ...

    def defines(self, width: int, depth: Kind, unit: int = 1) -> dict[str, Define]:
        """`depth` is the kind of k, and the kernel takes a run by `unit` elements."""
        k = self.sizes[2]
        return {
            "K": depth(k, unit),
            "LHS_RUN": depth(k // self.taps, unit),
            "LHS_LOADER": f"LHS_{self.kind.upper()}",
            "LHS_T": self.info.data_type,
            "LHS_HAS_PADDING": self.zero_run > 0,
            "LHS_ALIGNED": rows_aligned(self.info, width),
            "LHS_TAPS": self.taps,
            "LHS_STEP": self.step,
            **self._own_defines(width, depth),
        }


@dataclass(frozen=True)
class MatrixLoader(Loader):
    """A tensor read in place.

    Its first `batch_axes` axes broadcast to `batch_shape`, its last `k_axes` make a row, and all
    between count rows. Or it is split into `groups` batches that lie side by side in each row.
    """

    kind = "matrix"
    batch_axes: int = 0
    batch_shape: Shape = ()
    k_axes: int = 1
    transposed: bool = False
    groups: int = 1

    @property
    def sizes(self) -> tuple[int, int, int]:
        batches, rows, depth = self.views()
        return batches.size, rows.size, depth.size

    @property
    def taps(self) -> int:
        if self.k_axes > 1 and self.info.padding:
            return Channels(math.prod(self.info.shape[-self.k_axes : -1]))
        return 1

    @property
    def step(self) -> int:
        return Extent(self.info.row_stride) if self.transposed else 1

    @property
    def has_dense_runs(self) -> bool:
        return self.k_axes == 1 and not self.transposed

    def views(self) -> tuple[StridedView, StridedView, StridedView]:
        """From the tensor's first element to a batch, on to a row, and on to a column."""
        view, rank = StridedView.of(self.info), len(self.info.shape)
        if self.groups > 1:
            view = view.split(rank - 1, self.groups)
            return view.axes(-2, -1), view.axes(0, -2), view.axes(-1, None)
        if self.transposed:
            view = view.permute([*range(rank - 2), rank - 1, rank - 2])
        batches = view.axes(0, self.batch_axes).broadcast_to(self.batch_shape)
        return batches, view.axes(self.batch_axes, -self.k_axes), view.axes(-self.k_axes, None)

    def _own_defines(self, width: int, depth: Kind) -> dict[str, Define]:
        info, k = self.info, self.sizes[2]
        batches = self.views()[0]
        defines: dict[str, Define] = {
            "LHS": planes_of(info, Extent if self.transposed else depth, Extent),
            "LHS_BATCHES": batches.encode(Extent),
        }
        if self.groups > 1:
            defines["LHS_ALIGNED"] = rows_aligned(info, width) and k % width == 0
        elif self.transposed:
            defines["LHS_TRANSPOSED_M"] = Extent(info.shape[-1])
        elif self.k_axes > 1 and not info.padding:  # The axes of a row are one run.
            defines |= {"LHS": (0, depth(k), 1, 0), "LHS_ALIGNED": k % width == 0}
        return defines


@dataclass(frozen=True)
class InterleavedLoader(Loader):
    """The output of the interleave kernel: (batches, panels, k, rows of a panel)."""

    kind = "interleaved"
    m: int

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.info.shape[0], self.m, self.info.shape[2]

    @property
    def step(self) -> int:
        return self.info.row_stride

    def _own_defines(self, width: int, depth: Kind) -> dict[str, Define]:
        return {"LHS": planes_of(self.info, fixed, depth), "LHS_PANEL": self.info.shape[3]}


@dataclass(frozen=True)
class ImageLoader(Loader):
    """Implicit im2col: the patches of an NHWC image, with a batch for each group of channels."""

    kind = "image"
    geometry: SlidingWindow
    groups: int = 1

    @property
    def sizes(self) -> tuple[int, int, int]:
        pixels = math.prod(self.geometry.output_nhwc(1))
        return self.groups, pixels, self.geometry.taps * self._depth

    @property
    def _depth(self) -> int:
        return self.geometry.channels // self.groups

    @property
    def zero_run(self) -> int:
        # With a stride, the image's size decides whether the padding after it is read.
        is_padded = any(slide.after for slide in self.geometry.slides)
        return self._depth if is_padded or self.geometry.reads_padding else 0

    @property
    def taps(self) -> int:
        return self.geometry.taps

    @property
    def has_dense_runs(self) -> bool:
        return True

    @property
    def is_thin(self) -> bool:
        return self._depth < _THIN

    def _own_defines(self, width: int, depth: Kind) -> dict[str, Define]:
        return {
            **sliding_defines(self.geometry, self.info, depth),
            "LHS_ALIGNED": rows_aligned(self.info, width) and self._depth % width == 0,
        }


@dataclass(frozen=True)
class IndirectLoader(ImageLoader):
    """The same patches, found through the `table` of a `PatchOffsetsKernel`."""

    kind = "indirect"
    table: TensorInfo = field(kw_only=True)

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self.table, self.info

    def _own_defines(self, width: int, depth: Kind) -> dict[str, Define]:
        return super()._own_defines(width, depth) | {"TABLE": planes_of(self.table, fixed, Extent)}


@dataclass(frozen=True)
class ColumnsLoader(Loader):
    """The transposed patches of an NHWC image that needs no convolution padding.

    k counts the pixels of `partner`, the right side. Their lines are cut into `parts`, and each
    group of each part is a batch.
    """

    kind = "columns"
    geometry: SlidingWindow
    groups: int
    partner: TensorInfo
    parts: int = 1

    @property
    def sizes(self) -> tuple[int, int, int]:
        rows, pixels = self._views()
        return self.parts * self.groups, rows.size, pixels.size // self.parts

    def _views(self) -> tuple[StridedView, StridedView]:
        """To each (tap, channel) of the first patch, and from there to each other patch."""
        geometry, (image, *steps, _) = self.geometry, self.info.strides
        axes = list(zip(geometry.slides, steps, strict=True))
        taps = tuple(slide.dilation * step for slide, step in axes)
        moves = tuple(slide.stride * step for slide, step in axes)
        rows = StridedView(
            (*geometry.size, geometry.channels // self.groups), (*taps, 1), self.info.offset
        )
        return rows, StridedView(geometry.output_nhwc(1)[:-1], (image, *moves))

    @property
    def taps(self) -> int:
        return self._lines()[1]

    @property
    def step(self) -> int:
        return self._lines()[2]

    def _lines(self) -> tuple[StridedView, int, int]:
        """The view to each run of pixels, how many a part has, and the step within one."""
        pixels, k = self._views()[1], self.sizes[2]
        if len(pixels.runs()) == 1 and not self.partner.cross_plane_padding:  # A part is one run.
            step = pixels.runs()[0][1]
            return StridedView((self.parts,), (k * step,)), 1, Channels(step)
        return pixels.axes(0, -1), Extent(k // pixels.shape[-1]), Channels(pixels.strides[-1])

    def _own_defines(self, width: int, depth: Kind) -> dict[str, Define]:
        rows = self._views()[0]
        return {
            "LHS_ROWS": rows.encode(Extent),
            "LHS_LINES": self._lines()[0].encode(Extent),
            "LHS_GROUPS": Channels(self.groups),
            "LHS_DEPTH": Channels(rows.shape[-1]),
            "LHS_ALIGNED": False,
        }
