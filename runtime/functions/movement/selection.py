"""Functions that pick, blend or place elements by their indices."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from weftcl.core import configs
from weftcl.core.addressing import StridedView
from weftcl.core.arguments import axis_index, member, whole_numbers
from weftcl.core.data_types import Array, DataType
from weftcl.core.kernels.elementwise.expression import CopyKernel, ElementwiseKernel, Operand
from weftcl.core.kernels.movement.gather import GatherKernel
from weftcl.core.kernels.movement.scatter import ScatterKernel
from weftcl.core.launch import literal
from weftcl.core.operation_info import ElementwiseOperation, PaddingMode
from weftcl.core.quantization import quantizing, stored_as
from weftcl.core.rules import movement as rules
from weftcl.core.scale_info import BILINEAR, AxisScale, InterpolationPolicy, ScaleInfo, only_repeats
from weftcl.core.symbolic import length, traced
from weftcl.core.tensor_info import MAX_RANK, TensorInfo
from weftcl.core.type_rules import arithmetic_type, float_type
from weftcl.runtime.functions.chain import Chain
from weftcl.runtime.functions.function import Function
from weftcl.runtime.memory.tensor import CLTensor


class CLGather(Function):
    """As `numpy.take`. A negative index counts from the end; one out of range is clamped."""

    def configure(self, src: CLTensor, indices: CLTensor, dst: CLTensor, *, axis: int = 0) -> None:
        dst.info.expect(rules.gathered(src.info, indices.info, axis))
        axis = axis_index(axis, src.info.shape)
        self.chain.add(GatherKernel(self.chain.device, src.info, indices.info, dst.info, axis))


class CLGatherOrZero(Function):
    """As `CLGather`, for floating-point numbers, but an index outside the axis gives zeros."""

    def configure(self, src: CLTensor, indices: CLTensor, dst: CLTensor, *, axis: int = 0) -> None:
        float_type(src=src.info)
        dst.info.expect(rules.gathered(src.info, indices.info, axis))
        infos, axis = (src.info, indices.info, dst.info), axis_index(axis, src.info.shape)
        self.chain.add(GatherKernel(self.chain.device, *infos, axis, fills=True))


class CLScatter(Function):
    """A copy of `src` with `updates` at `indices` along `axis`, as in `numpy.put_along_axis`.

    `indices` broadcasts to `updates`. A negative index counts from the end, and one out of range is
    skipped. An update replaces its element, or is combined with it by `operation`. Those of one
    element apply in their order, on every device.
    """

    def configure(
        self,
        src: CLTensor,
        updates: CLTensor,
        indices: CLTensor,
        dst: CLTensor,
        *,
        axis: int = 0,
        operation: ElementwiseOperation | str | None = None,
    ) -> None:
        device, given = self.chain.device, (updates.info, indices.info)
        how = None if operation is None else member("operation", operation, ElementwiseOperation)
        dst.info.expect(rules.scattered(src.info, *given, axis, how))
        self.chain.add(CopyKernel(device, Operand(src.info), Operand(dst.info)))
        axis = axis_index(axis, src.info.shape)
        self.chain.add(ScatterKernel(device, *given, dst.info, axis, how))


class CLTile(Function):
    """Repeats `src` along each axis, by one of `multiples` each. It also broadcasts."""

    def configure(self, src: CLTensor, dst: CLTensor, multiples: Sequence[int]) -> None:
        counts = whole_numbers("multiples", multiples)
        dst.info.expect(rules.tiled(src.info, counts))
        _add_repetition(self.chain, src.info, dst.info, counts, tiles=True)


class CLPadLayer(Function):
    """As `numpy.pad`: `padding` has a (before, after) for each axis."""

    def configure(
        self,
        src: CLTensor,
        dst: CLTensor,
        padding: Sequence[tuple[int, int]],
        *,
        value: float = 0,
        mode: PaddingMode | str = PaddingMode.CONSTANT,
    ) -> None:
        device, shape, mode = self.chain.device, src.info.shape, member("mode", mode, PaddingMode)
        dst.info.expect(rules.padded(src.info, padding, value, mode))
        pads = [whole_numbers("padding", pair) for pair in padding]
        if mode is PaddingMode.CONSTANT or not dst.info.size:
            data_type = DataType.F32 if src.info.data_type.is_quantized else src.info.data_type
            fill = f"(vec){literal(value, data_type)}"
            self.chain.add(
                ElementwiseKernel(device, "fill", fill, [], Operand(dst.info), quantizing(dst.info))
            )
            interior = Operand(
                dst.info, lambda view: view.region([pair[0] for pair in pads], shape)
            )
            self.chain.add(CopyKernel(device, Operand(src.info), interior))
            return
        indices = {
            axis: np.pad(np.arange(shape[axis]), pair, mode.name.lower())  # type: ignore[call-overload]
            for axis, pair in enumerate(pads)
            if any(pair)
        }
        _add_selection(self.chain, src.info, dst.info, indices)


class CLScale(Function):
    """Resizes `axes`, by default an image's height and width, to the extents in `size`."""

    def configure(
        self,
        src: CLTensor,
        dst: CLTensor,
        size: Sequence[int],
        scale_info: ScaleInfo = BILINEAR,
        *,
        axes: Sequence[int] | None = None,
    ) -> None:
        axes, result = rules.resized(src.info, size, scale_info, axes)
        scales = {
            axis: AxisScale(scale_info, index, src.info.shape[axis], result.shape[axis])
            for index, axis in enumerate(axes)
        }
        blends = scale_info.interpolation is not InterpolationPolicy.NEAREST and axes
        dst.info.expect(stored_as(dst.info, result) if blends else result)
        if not blends or not dst.info.size:
            nearest = {axis: scale.nearest() for axis, scale in scales.items() if dst.info.size}
            _add_selection(self.chain, src.info, dst.info, nearest)
            return
        real = arithmetic_type(src.info.data_type, DataType.F32)
        taps = {axis: scale.taps() for axis, scale in scales.items()}
        tables = {axis: (at, weights.astype(real.numpy)) for axis, (at, weights) in taps.items()}
        _add_gathers(self.chain, src.info, dst.info, tables, real)


def _add_repetition(
    chain: Chain, src: TensorInfo, dst: TensorInfo, counts: Sequence[int], *, tiles: bool
) -> None:
    """Repeat each axis as a whole, or else element by element, in one strided copy if possible."""
    loops: list[tuple[int, int | None]] = []  # (extent, the axis that it moves along)
    for axis, (extent, count) in enumerate(zip(src.shape, counts, strict=True)):
        pair = [(count, None), (extent, axis)]
        loops += [loop for loop in (pair if tiles else pair[::-1]) if loop[0] != 1]
    if dst.size and len(loops) > MAX_RANK:
        repeat, axes = np.tile if tiles else np.repeat, [a for a, n in enumerate(counts) if n > 1]
        indices = {axis: repeat(np.arange(src.shape[axis]), counts[axis]) for axis in axes}
        _add_selection(chain, src, dst, indices)
        return

    def repeated(view: StridedView) -> StridedView:
        strides = tuple(0 if axis is None else view.strides[axis] for _, axis in loops)
        return StridedView(tuple(extent for extent, _ in loops), strides, view.offset)

    chain.add(CopyKernel(chain.device, Operand(src, repeated), Operand(dst)))


def _add_selection(
    chain: Chain, src: TensorInfo, dst: TensorInfo, indices: Mapping[int, Array]
) -> None:
    """Take `indices` along their axes. Enlarging by whole factors only repeats elements."""
    counts = [n // max(extent, 1) for extent, n in zip(src.shape, dst.shape, strict=True)]
    repeats = (only_repeats(at, src.shape[axis], counts[axis]) for axis, at in indices.items())
    if all(repeats) and len(counts) + len(indices) <= MAX_RANK:
        _add_repetition(chain, src, dst, counts, tiles=False)
    else:
        tables = {axis: (at.astype(np.int32), None) for axis, at in indices.items()}
        _add_gathers(chain, src, dst, tables, src.data_type)


def _add_gathers(
    chain: Chain,
    src: TensorInfo,
    dst: TensorInfo,
    tables: Mapping[int, tuple[Array, Array | None]],
    between: DataType,
) -> None:
    """One kernel for each axis. The outermost comes last, as it moves the longest runs."""
    if _fit_one_kernel(chain, src, tables):
        (lines, by_line), (columns, by_column) = (tables[axis] for axis in sorted(tables))
        joined = traced(np.concatenate)
        indices, blend = chain.add_table(joined((lines, columns))), None
        if by_line is not None and by_column is not None:
            blend = chain.add_table(joined((by_line, by_column)))
        chain.add(GatherKernel(chain.device, src, indices, dst, min(tables), blend, axes=2))
        return
    for axis in sorted(tables, reverse=True):
        at, weights = tables[axis]
        shape = (*src.shape[:axis], length(at), *src.shape[axis + 1 :])
        result = dst if axis == min(tables) else src.like(shape, data_type=between)
        blend = None if weights is None else chain.add_table(weights)
        src = chain.add(GatherKernel(chain.device, src, chain.add_table(at), result, axis, blend))


def _fit_one_kernel(
    chain: Chain, src: TensorInfo, tables: Mapping[int, tuple[Array, Array | None]]
) -> bool:
    """Two neighbouring axes do, where a second pass over memory costs more than further taps."""
    if len(tables) != 2 or max(tables) != min(tables) + 1:
        return False
    first, second = (1 if at.ndim == 1 else at.shape[1] for at, _ in tables.values())
    inner = math.prod(src.shape[max(tables) + 1 :])
    config = configs.choose(chain.device, "gather", inner=inner, type=src.data_type.name)
    return bool(first == second and first <= config["paired_taps"])
