"""ONNX's operators that make, describe or move tensors."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from weftcl.core.arguments import axis_index, axis_indices
from weftcl.core.data_types import Array, DataType
from weftcl.core.errors import ConfigurationError
from weftcl.core.operation_info import PaddingMode
from weftcl.core.shapes import broadcast_shape
from weftcl.core.window import ceil_div
from weftcl.graph.importers.onnx.site import Site, translates
from weftcl.graph.operators.copies import Concatenate, Gather, Pad, Permute, Slice, Tile

# A range is made on the host, before the device's memory is checked.
_LONGEST_RANGE = 2**26


def filled(site: Site, value: Array, shape: Sequence[int]) -> str:
    return site.add(Tile(tuple(shape)), site.constant(value.reshape([1] * len(shape))))


def _sliced(site: Site, value: str, slices: dict[int, slice]) -> str:
    rank = len(site.shape(value))
    return site.add(Slice(tuple(slices.get(axis, slice(None)) for axis in range(rank))), value)


@translates(
    "Constant", allowed=dict.fromkeys(("sparse_value", "value_string", "value_strings"), ())
)
def _constant(site: Site) -> str:
    ((name, value),) = site.node.attributes.items()
    listed = DataType.F32 if "float" in name else DataType.S64
    return site.constant(value, None if name == "value" else listed)


@translates("ConstantOfShape", known=[0])
def _constant_of_shape(site: Site) -> str:
    return filled(site, site.attribute("value", np.zeros(1, np.float32)), site.numbers(0))


@translates("Range", known=[0, 1, 2])
def _range(site: Site) -> str:
    (start,), (limit,), (delta,) = map(site.numbers, range(3))
    count = max(math.ceil((limit - start) / delta), 0)
    if count > _LONGEST_RANGE:
        raise ConfigurationError(f"it has {count:,} elements, but {_LONGEST_RANGE:,} are supported")
    return site.constant(start + delta * np.arange(count), site.type(site[0]))


@translates("Shape")
def _shape(site: Site) -> str:
    return site.constant(
        site.shape(site[0])[site.attribute("start") : site.attribute("end")], DataType.S64
    )


@translates("Size")
def _size(site: Site) -> str:
    return site.constant(math.prod(site.shape(site[0])), DataType.S64)


@translates("Identity")
def _identity(site: Site) -> str:
    return site[0]


@translates("Dropout", known=[2])
def _dropout(site: Site) -> list[str]:
    if any(site.numbers(2)):
        raise ConfigurationError("training mode is not supported")
    if len(site.node.outputs) == 1:
        return [site[0]]
    kept = np.ones((), bool if site.opset >= 10 else site.type(site[0]).numpy)
    return [site[0], filled(site, kept, site.shape(site[0]))]


@translates("Reshape", known=[1])
def _reshape(site: Site) -> str:
    own, copies = site.shape(site[0]), not site.attribute("allowzero")
    extents = enumerate(site.numbers(1))
    return site.reshape(site[0], (own[axis] if n == 0 and copies else n for axis, n in extents))


@translates("Flatten")
def _flatten(site: Site) -> str:
    return flattened(site, site.attribute("axis", 1))


def flattened(site: Site, axis: int) -> str:
    """The first input as a matrix, whose columns begin at `axis`."""
    shape = site.shape(site[0])
    axis = axis if axis == len(shape) else axis_index(axis, shape)
    return site.reshape(site[0], (math.prod(shape[:axis]), math.prod(shape[axis:])))


@translates("Squeeze", known=[1])
def _squeeze(site: Site) -> str:
    shape, given = site.shape(site[0]), site.numbers(1, "axes")
    axes = axis_indices(given, shape) or [axis for axis, n in enumerate(shape) if n == 1]
    return site.reshape(site[0], (n for axis, n in enumerate(shape) if axis not in axes))


@translates("Unsqueeze", known=[1])
def _unsqueeze(site: Site) -> str:
    shape, given = list(site.shape(site[0])), site.numbers(1, "axes")
    for axis in sorted(axis_indices(given, (*shape, *[1] * len(given)))):
        shape.insert(axis, 1)
    return site.reshape(site[0], shape)


@translates("Transpose")
def _transpose(site: Site) -> str:
    order = site.attribute("perm", reversed(range(len(site.shape(site[0])))))
    return site.add(Permute(tuple(order)), site[0])


@translates("Concat")
def _concat(site: Site) -> str:
    return (
        site.add(Concatenate(site.attribute("axis")), *site.operands)
        if site.optional(1)
        else site[0]
    )


@translates("Split", known=[1])
def _split(site: Site) -> list[str]:
    shape, count = site.shape(site[0]), len(site.node.outputs)
    axis = axis_index(site.attribute("axis", 0), shape)
    extent, even = shape[axis], ceil_div(shape[axis], count)
    sizes = site.numbers(1, "split") or [*[even] * (count - 1), extent - even * (count - 1)]
    if len(sizes) != count or sum(sizes) != extent or min(sizes) < 0:
        raise ConfigurationError(f"{sizes} does not split axis {axis} of {shape} in {count}")
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [_sliced(site, site[0], {axis: slice(*pair)}) for pair in bounds]


@translates("Slice", known=[1, 2, 3, 4])
def _slice(site: Site) -> str:
    shape, starts, ends = site.shape(site[0]), site.numbers(1, "starts"), site.numbers(2, "ends")
    axes = axis_indices(site.numbers(3, "axes") or list(range(len(starts))), shape)
    bounds = zip(axes, starts, ends, site.numbers(4) or [1] * len(starts), strict=True)
    # Unlike NumPy, ONNX moves a start before the axis onto it, even for a negative step.
    slices = {axis: slice(max(start, -shape[axis]), end, step) for axis, start, end, step in bounds}
    return _sliced(site, site[0], slices)


@translates("Gather")
def _gather(site: Site) -> str:
    shape, indices = site.shape(site[0]), site.graph.constants.get(site[1])
    axis = axis_index(site.attribute("axis", 0), shape)
    if indices is not None and not np.all((-shape[axis] <= indices) & (indices < shape[axis])):
        raise ConfigurationError(f"an index lies outside axis {axis} of {shape}")
    if indices is None or indices.size != 1:
        return site.add(Gather(axis), site[0], site[1])
    part = _sliced(site, site[0], {axis: slice(indices.item(), indices.item() + 1 or None)})
    return site.reshape(part, (*shape[:axis], *indices.shape, *shape[axis + 1 :]))


@translates("Expand", known=[1])
def _expand(site: Site) -> str:
    own = site.shape(site[0])
    shape = broadcast_shape(input=own, shape=tuple(site.numbers(1)))
    own = (1,) * (len(shape) - len(own)) + own
    multiples = tuple(n if extent == 1 else 1 for extent, n in zip(own, shape, strict=True))
    x = site.reshape(site[0], own)
    return x if own == shape else site.add(Tile(multiples), x)


@translates("Tile", known=[1])
def _tile(site: Site) -> str:
    return site.add(Tile(tuple(site.numbers(1))), site[0])


@translates("Pad", known=[1, 2, 3], allowed={"mode": ("constant", "reflect", "edge", "wrap")})
def _pad(site: Site) -> str:
    x, pads, shape = site[0], site.numbers(1, "pads"), site.shape(site[0])
    axes = axis_indices(site.numbers(3) or list(range(len(shape))), shape)
    pairs = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    cuts, padding = {}, []
    for axis, extent in enumerate(shape):
        before, after = pairs.get(axis, (0, 0))
        size = before + extent + after
        if size < 0:
            raise ConfigurationError(f"pads {pads} remove more than {shape} has")
        # A negative pad removes elements, and then the other side's padding.
        cuts[axis] = slice(max(-before, 0), max(extent + after, 0))
        first = min(max(before, 0), size)
        padding.append((first, size - first - len(range(extent)[cuts[axis]])))
    x = _sliced(site, x, cuts) if min(pads, default=0) < 0 else x
    (value,), mode = site.numbers(2, "value") or [0], site.attribute("mode", "constant")
    return (
        site.add(Pad(tuple(padding), value, PaddingMode[mode.upper()]), x)
        if any(map(any, padding))
        else x
    )
