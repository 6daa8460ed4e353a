"""ONNX's operators that make, describe or move tensors."""

import math

import numpy as np

from weftcl.core.arguments import axis_index, axis_indices
from weftcl.core.data_types import DataType
from weftcl.core.errors import ConfigurationError
from weftcl.core.operation_info import PaddingMode
from weftcl.core.shapes import broadcast_shape
from weftcl.core.window import ceil_div
from weftcl.graph.importers import copies
from weftcl.graph.importers.onnx.site import Site, translates
from weftcl.graph.operators.copies import Concatenate, Pad, Permute, Tile


@translates(
    "Constant", allowed=dict.fromkeys(("sparse_value", "value_string", "value_strings"), ())
)
def _constant(site: Site) -> str:
    if len(site.node.attributes) != 1:
        raise ConfigurationError(f"it has {len(site.node.attributes)} values, but needs one")
    ((name, value),) = site.node.attributes.items()
    listed = DataType.F32 if "float" in name else DataType.S64
    return site.constant(value, None if name == "value" else listed)


@translates("ConstantOfShape", known=[0])
def _constant_of_shape(site: Site) -> str:
    value = site.constant(site.attribute("value", np.float32(0)))
    return copies.broadcast(site, site.reshape(value, ()), site.integers(0))


translates("Range", known=[0, 1, 2])(copies.counted)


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
    kept = site.constant(1, DataType.BOOL if site.opset >= 10 else site.type(site[0]))
    return [site[0], copies.broadcast(site, kept, site.shape(site[0]))]


@translates("Reshape", known=[1])
def _reshape(site: Site) -> str:
    own = {} if site.attribute("allowzero") else dict(enumerate(site.shape(site[0])))
    return site.reshape(site[0], (n or own.get(at, 0) for at, n in enumerate(site.integers(1))))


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
    return copies.squeezed(site, site[0], site.integers(1, "axes"))


@translates("Unsqueeze", known=[1])
def _unsqueeze(site: Site) -> str:
    return copies.unsqueezed(site, site[0], site.integers(1, "axes"))


@translates("Transpose")
def _transpose(site: Site) -> str:
    order = site.attribute("perm", reversed(range(len(site.shape(site[0])))))
    return site.add(Permute(tuple(order)), site[0])


@translates("Concat")
def _concat(site: Site) -> str:
    parts = site.operands
    return site.add(Concatenate(site.attribute("axis")), *parts) if parts[1:] else parts[0]


@translates("Split", known=[1])
def _split(site: Site) -> list[str]:
    shape, count = site.shape(site[0]), len(site.node.outputs)
    axis = axis_index(site.attribute("axis", 0), shape)
    extent, even = shape[axis], ceil_div(shape[axis], count)
    sizes = site.integers(1, "split") or [*[even] * (count - 1), extent - even * (count - 1)]
    return copies.split(site, site[0], axis, sizes, count)


@translates("Slice", known=[1, 2, 3, 4])
def _slice(site: Site) -> str:
    shape, starts = site.shape(site[0]), site.integers(1, "starts")
    count = len(starts)
    ends = site.integers(2, "ends", count=count)
    axes = axis_indices(site.integers(3, "axes", count=count, default=range(count)), shape)
    steps = site.integers(4, "steps", count=count, default=[1] * count)
    bounds = zip(axes, starts, ends, steps, strict=True)
    # Unlike NumPy, ONNX moves a start before the axis onto it, even for a negative step.
    slices = {axis: slice(max(start, -shape[axis]), end, step) for axis, start, end, step in bounds}
    return copies.sliced(site, site[0], slices)


@translates("Gather")
def _gather(site: Site) -> str:
    return copies.gathered(site, site.attribute("axis", 0))


@translates("Expand", known=[1])
def _expand(site: Site) -> str:
    shape = broadcast_shape(input=site.shape(site[0]), shape=site.integers(1))
    return copies.broadcast(site, site[0], shape)


@translates("Tile", known=[1])
def _tile(site: Site) -> str:
    return site.add(Tile(site.integers(1)), site[0])


@translates("Pad", known=[1, 2, 3], allowed={"mode": ("constant", "reflect", "edge", "wrap")})
def _pad(site: Site) -> str:
    x, shape = site[0], site.shape(site[0])
    axes = axis_indices(site.integers(3, "axes", default=range(len(shape))), shape)
    pads = site.integers(1, "pads", count=2 * len(axes))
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
    x = copies.sliced(site, x, cuts) if min(pads, default=0) < 0 else x
    (value,) = site.numbers(2, "value", count=1, default=[0])
    mode = PaddingMode[site.attribute("mode", "constant").upper()]
    return site.add(Pad(tuple(padding), value, mode), x) if any(map(any, padding)) else x
