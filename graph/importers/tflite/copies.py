"""TFLite's operators that move elements, or make them from shapes."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import tflite

from weftcl.core.data_types import Shape
from weftcl.core.operation_info import PaddingMode
from weftcl.core.scale_info import InterpolationPolicy, NearestRounding, SamplingPolicy, ScaleInfo
from weftcl.graph.importers.tflite.site import Site, Translator
from weftcl.graph.operators.copies import (
    Concatenate,
    DepthToSpace,
    Gather,
    Pad,
    Permute,
    Resize,
    Slice,
    SpaceToDepth,
    Tile,
)

_ALL = slice(None)


def _reshape(site: Site) -> str:
    has_target = site.optional(1) and len(site.shape(1)) == 1
    shape = site.integers(1) if has_target else tuple(site.option("NewShape", ()))
    # Converters write their own batch size into the shape, so the first axis follows the real one.
    same_items = site.shape()[1:] == site.tensor(0).shape[1:]
    if same_items and -1 not in shape and math.prod(shape) != math.prod(site.shape()):
        shape = (-1, *shape[1:])
    return site.reshape(site.value(), shape)


def _squeeze(site: Site) -> str:
    axes = tuple(site.option("SqueezeDims", ())) or None
    return site.reshape(site.value(), _phantom(site.shape()).squeeze(axes).shape)


def _expanded(site: Site, value: str, axis: int) -> str:
    return site.reshape(value, np.expand_dims(_phantom(site.graph.infos[value].shape), axis).shape)


def _phantom(shape: Shape) -> Any:
    """An array without memory, from which NumPy works out a result's shape."""
    return np.broadcast_to(False, shape)


def _pack(site: Site) -> str:
    axis = site.option("Axis")
    return site.add(Concatenate(axis), *(_expanded(site, value, axis) for value in site.values()))


def _indexed(site: Site, value: str, index: Sequence[Any]) -> str:
    """value[index], for NumPy's slices, integers, None and the ellipsis."""
    shape = site.graph.infos[value].shape
    result = _phantom(shape)[tuple(index)].shape
    entries = [entry for entry in index if entry is not None]
    at = entries.index(...) if ... in entries else len(entries)
    entries[at : at + 1] = [_ALL] * (len(shape) - len(entries) + (... in entries))
    slices = (slice(i, i + 1 or None) if isinstance(i, int) else i for i in entries)
    return site.reshape(site.add(Slice(tuple(slices)), value), result)


def _along(site: Site, value: str, axis: int, parts: Sequence[int | slice]) -> list[str]:
    before = [_ALL] * range(len(site.graph.infos[value].shape))[axis]
    return [_indexed(site, value, [*before, part]) for part in parts]


def _unpack(site: Site) -> list[str]:
    return _along(site, site.value(), axis := site.option("Axis"), range(site.shape()[axis]))


def _split(site: Site) -> list[str]:
    (axis,), count = site.integers(0), len(site.operator.outputs)
    size, rest = divmod(site.shape(1)[axis], count)
    if rest:
        raise ValueError(f"axis {axis} of {site.shape(1)} does not split into {count}")
    return _along(site, site.value(1), axis, _runs([size] * count))


def _split_by_sizes(site: Site) -> list[str]:
    sizes, (axis,) = site.integers(1), site.integers(2)
    rest = site.shape()[axis] - sum(size for size in sizes if size >= 0)
    return _along(site, site.value(), axis, _runs([rest if size < 0 else size for size in sizes]))


def _runs(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _slice(site: Site) -> str:
    runs = zip(site.integers(1), site.integers(2), strict=True)
    return _indexed(site, site.value(), [slice(at, None if n < 0 else at + n) for at, n in runs])


def _strided_slice(site: Site) -> str:
    site.refuse("Offset")

    def entry(place: int, begin: int, end: int, step: int) -> Any:
        def masked(name: str) -> bool:
            return bool(site.option(f"{name}Mask") >> place & 1)

        if masked("Ellipsis"):
            return ...
        if masked("NewAxis"):
            return None
        if masked("ShrinkAxis"):
            return 0 if masked("Begin") else begin
        return slice(None if masked("Begin") else begin, None if masked("End") else end, step)

    places = enumerate(zip(*map(site.integers, (1, 2, 3)), strict=True))
    return _indexed(site, site.value(), [entry(place, *bounds) for place, bounds in places])


def _pad(site: Site) -> str:
    padding = tuple((int(before), int(after)) for before, after in site.constant(1))
    mode = PaddingMode.CONSTANT
    if site.operator.kind == "MIRROR_PAD":
        reflects = site.option("Mode") == tflite.MirrorPadMode.REFLECT
        mode = PaddingMode.REFLECT if reflects else PaddingMode.SYMMETRIC
    value = site.constant(2).item() if site.optional(2) else 0
    return site.add(Pad(padding, value, mode), site.value())


def _broadcast(site: Site, value: str, shape: Shape) -> str:
    own = site.graph.infos[value].shape
    own = (1,) * (len(shape) - len(own)) + own
    multiples = tuple(whole if extent == 1 else 1 for extent, whole in zip(own, shape, strict=True))
    return site.add(Tile(multiples), site.reshape(value, own))


def _gather(site: Site) -> str:
    site.refuse("BatchDims")
    return site.add(Gather(site.option("Axis")), *site.values())


def _resize(interpolation: InterpolationPolicy, site: Site) -> str:
    sampling, rounding = SamplingPolicy.ASYMMETRIC, NearestRounding.FLOOR
    if site.option("AlignCorners"):
        sampling, rounding = SamplingPolicy.ALIGN_CORNERS, NearestRounding.ROUND_PREFER_CEIL
    elif site.option("HalfPixelCenters"):
        sampling, rounding = SamplingPolicy.HALF_PIXEL, NearestRounding.ROUND_PREFER_CEIL
    info = ScaleInfo(interpolation, sampling, rounding=rounding)
    return site.add(Resize(site.integers(1), info), site.value())


def _shape(site: Site) -> str:
    return site.add_constant(np.array(site.shape(), site.operator.outputs[0].dtype))


def _range(site: Site) -> str:
    start, limit, step = (site.constant(index).item() for index in range(3))
    return site.add_constant(np.arange(start, limit, step, dtype=site.constant(0).dtype))


TRANSLATORS: dict[str, Translator] = {
    "BROADCAST_TO": lambda site: _broadcast(site, site.value(), site.integers(1)),
    "CONCATENATION": lambda site: site.add(Concatenate(site.option("Axis")), *site.values()),
    "DEPTH_TO_SPACE": lambda site: site.add(DepthToSpace(site.option("BlockSize")), site.value()),
    "EXPAND_DIMS": lambda site: _expanded(site, site.value(), *site.integers(1)),
    "FILL": lambda site: _broadcast(site, site.value(1), site.integers(0)),
    "GATHER": _gather,
    "MIRROR_PAD": _pad,
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "RANGE": _range,
    "RESHAPE": _reshape,
    "RESIZE_BILINEAR": partial(_resize, InterpolationPolicy.LINEAR),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, InterpolationPolicy.NEAREST),
    "SHAPE": _shape,
    "SLICE": _slice,
    "SPACE_TO_DEPTH": lambda site: site.add(SpaceToDepth(site.option("BlockSize")), site.value()),
    "SPLIT": _split,
    "SPLIT_V": _split_by_sizes,
    "SQUEEZE": _squeeze,
    "STRIDED_SLICE": _strided_slice,
    "TILE": lambda site: site.add(Tile(site.integers(1)), site.value()),
    "TRANSPOSE": lambda site: site.add(Permute(site.integers(1)), site.value()),
    "UNPACK": _unpack,
}
