"""Operators that move elements."""

from dataclasses import dataclass, replace

from weftcl import runtime
from weftcl.core.arguments import axis_index, axis_indices, whole_numbers
from weftcl.core.data_types import DataLayout, Shape
from weftcl.core.operation_info import ElementwiseOperation, PaddingMode
from weftcl.core.rules import movement as rules
from weftcl.core.scale_info import BILINEAR, AxisScale, InterpolationPolicy, ScaleInfo, only_repeats
from weftcl.core.shapes import reshaped, slice_ranges
from weftcl.core.symbolic import length, open_range
from weftcl.core.tensor_info import MAX_RANK, TensorInfo
from weftcl.graph.ir.operators import (
    Lowering,
    Operator,
    Order,
    ParallelAxes,
    Trait,
    all_axes_but,
    arranged,
    places,
)
from weftcl.graph.ir.ranges import Precision
from weftcl.runtime.functions.movement.selection import CLGatherOrZero

_COPIES = Trait.MOVES_DATA | Trait.WITHIN_RANGE


@dataclass(frozen=True)
class Reshape(Operator):
    """A plan makes it a view where padding allows. With `keeps_batch`, `shape` follows axis 0."""

    shape: tuple[int, ...]
    keeps_batch: bool = False
    traits = _COPIES

    def infer(self, src: TensorInfo) -> TensorInfo:
        kept, wanted = int(self.keeps_batch), whole_numbers("shape", self.shape)
        return src.like((*src.shape[:kept], *reshaped(src.shape[kept:], wanted)))

    def lower(self, src: TensorInfo) -> Lowering:
        return runtime.CLReshapeLayer, {"shape": self.infer(src).shape}


@dataclass(frozen=True)
class Permute(Operator):
    order: tuple[int, ...]
    data_layout: DataLayout | None = None
    function, traits = runtime.CLPermute, _COPIES

    def infer(self, src: TensorInfo) -> TensorInfo:
        return rules.permuted(src, self.order, self.data_layout)

    def parallel_axes(self, src: TensorInfo) -> ParallelAxes:
        return {axis: (own,) for axis, own in enumerate(axis_indices(self.order, src.shape))}


@dataclass(frozen=True)
class Slice(Operator):
    """A plan makes a run of the last axis a view."""

    slices: tuple[slice, ...]
    function, traits = runtime.CLStridedSlice, _COPIES

    def infer(self, src: TensorInfo) -> TensorInfo:
        return src.like([length(part) for part in slice_ranges(src.shape, self.slices)])

    def transposed(self, order: Order, src: TensorInfo) -> Operator:
        return Slice(arranged((*self.slices, *[slice(None)] * len(order)), order))

    def as_view(self, src: TensorInfo) -> tuple[slice, ...]:
        return self.slices

    def parallel_axes(self, src: TensorInfo) -> ParallelAxes:
        parts = enumerate(slice_ranges(src.shape, self.slices))
        return all_axes_but(
            (axis for axis, part in parts if part != open_range(src.shape[axis])), [src]
        )


@dataclass(frozen=True)
class Concatenate(Operator):
    """Along the last axis, a plan lets the inputs' producers write in place."""

    axis: int = -1
    function, operands = runtime.CLConcatenateLayer, ()
    traits = Trait.WITHIN_RANGE | Trait.REQUANTIZES

    def infer(self, *inputs: TensorInfo) -> TensorInfo:
        return rules.concatenated(inputs, self.axis)

    def transposed(self, order: Order, src: TensorInfo) -> Operator:
        return Concatenate(*places([self.axis], order))

    def parallel_axes(self, *inputs: TensorInfo) -> ParallelAxes:
        return all_axes_but([self.axis], inputs)


@dataclass(frozen=True)
class Tile(Operator):
    multiples: tuple[int, ...]
    function, traits = runtime.CLTile, _COPIES

    def infer(self, src: TensorInfo) -> TensorInfo:
        return rules.tiled(src, self.multiples)

    def transposed(self, order: Order, src: TensorInfo) -> Operator:
        return Tile(arranged(self.multiples, order))

    def as_view(self, src: TensorInfo) -> tuple[slice, ...] | None:
        pairs = zip(src.shape, self.multiples, strict=True)
        return () if all(extent == 1 or multiple == 1 for extent, multiple in pairs) else None

    def parallel_axes(self, src: TensorInfo) -> ParallelAxes:
        return all_axes_but((axis for axis, n in enumerate(self.multiples) if n != 1), [src])


@dataclass(frozen=True)
class Gather(Operator):
    axis: int = 0
    function, operands, required, traits = runtime.CLGather, ("src", "indices"), 2, _COPIES

    def infer(self, src: TensorInfo, indices: TensorInfo) -> TensorInfo:
        return rules.gathered(src, indices, self.axis)

    def parallel_axes(self, src: TensorInfo, indices: TensorInfo) -> ParallelAxes:
        at = axis_index(self.axis, src.shape)
        axes: list[tuple[int | None, ...]] = [(axis,) for axis in range(len(src.shape))]
        axes[at : at + 1] = [(None, axis) for axis in range(len(indices.shape))]
        return dict(enumerate(axes))


class GatherOrZero(Gather):
    """It has no traits, since its kernel takes no quantised zeros."""

    function, traits = CLGatherOrZero, Trait.NONE  # type: ignore[assignment]


@dataclass(frozen=True)
class Scatter(Operator):
    axis: int = 0
    operation: ElementwiseOperation | None = None
    function, operands, required = runtime.CLScatter, ("src", "updates", "indices"), 3

    @property
    def precision(self) -> Precision:
        selects = self.operation in (None, ElementwiseOperation.MIN, ElementwiseOperation.MAX)
        return Precision.FOLLOWS if selects else Precision.GROWS

    def infer(self, src: TensorInfo, updates: TensorInfo, indices: TensorInfo) -> TensorInfo:
        return rules.scattered(src, updates, indices, self.axis, self.operation)

    def transposed(self, order: Order, src: TensorInfo) -> Operator:
        return replace(self, axis=places([self.axis], order)[0])

    def parallel_axes(self, *operands: TensorInfo) -> ParallelAxes:
        return all_axes_but([self.axis], operands)


@dataclass(frozen=True)
class Pad(Operator):
    padding: tuple[tuple[int, int], ...]
    value: float = 0.0
    mode: PaddingMode = PaddingMode.CONSTANT
    function = runtime.CLPadLayer

    @property
    def traits(self) -> Trait:
        return _COPIES if self.value == 0 else Trait.NONE

    @property
    def precision(self) -> Precision:
        return Precision.with_constant(self.value)

    def infer(self, src: TensorInfo) -> TensorInfo:
        return rules.padded(src, self.padding, self.value, self.mode)

    def transposed(self, order: Order, src: TensorInfo) -> Operator:
        return replace(self, padding=arranged(self.padding, order))

    def parallel_axes(self, src: TensorInfo) -> ParallelAxes:
        return all_axes_but((axis for axis, pair in enumerate(self.padding) if any(pair)), [src])


@dataclass(frozen=True)
class Resize(Operator):
    size: tuple[int, ...]
    scale_info: ScaleInfo = BILINEAR
    axes: tuple[int, ...] | None = None
    function = runtime.CLScale

    @property
    def traits(self) -> Trait:
        return {
            InterpolationPolicy.NEAREST: _COPIES,
            InterpolationPolicy.CUBIC: Trait.REQUANTIZES,  # Its curve overshoots the pixels.
        }.get(self.scale_info.interpolation, Trait.WITHIN_RANGE | Trait.REQUANTIZES)

    def infer(self, src: TensorInfo) -> TensorInfo:
        return rules.resized(src, self.size, self.scale_info, self.axes)[1]

    def transposed(self, order: Order, src: TensorInfo) -> Operator:
        axes, _ = rules.resized(src, self.size, self.scale_info, self.axes)
        return replace(self, axes=places(axes, order))

    def parallel_axes(self, src: TensorInfo) -> ParallelAxes:
        return all_axes_but(rules.resized(src, self.size, self.scale_info, self.axes)[0], [src])

    def as_broadcast(self, src: TensorInfo) -> tuple[Shape, Shape] | None:
        """If it only repeats pixels: a shape for `src`, and how often to tile each of its axes."""
        axes, result = rules.resized(src, self.size, self.scale_info, self.axes)
        if self.scale_info.interpolation is not InterpolationPolicy.NEAREST or not result.size:
            return None
        pairs = [[(extent, 1)] for extent in src.shape]
        for index, axis in enumerate(axes):
            scale = AxisScale(self.scale_info, index, src.shape[axis], result.shape[axis])
            if not only_repeats(scale.nearest(), scale.extent, scale.size // scale.extent):
                return None
            pairs[axis].append((1, scale.size // scale.extent))
        shape, multiples = zip(*(pair for axis in pairs for pair in axis), strict=True)
        return (shape, multiples) if len(shape) <= MAX_RANK else None


@dataclass(frozen=True)
class DepthToSpace(Operator):
    block: int
    channel_major: bool = False
    function, traits = runtime.CLDepthToSpaceLayer, _COPIES | Trait.CHANNELS_LAST

    def infer(self, src: TensorInfo) -> TensorInfo:
        return rules.depth_to_space(src, self.block)


@dataclass(frozen=True)
class SpaceToDepth(Operator):
    block: int
    channel_major: bool = False
    function, traits = runtime.CLSpaceToDepthLayer, _COPIES | Trait.CHANNELS_LAST

    def infer(self, src: TensorInfo) -> TensorInfo:
        return rules.space_to_depth(src, self.block)
