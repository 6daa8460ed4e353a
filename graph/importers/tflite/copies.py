"""TFLite's operators that move elements, or make them from shapes."""

import math
from functools import partial
from typing import Any

import tflite

from weftcl.core.arguments import axis_index
from weftcl.core.errors import ConfigurationError
from weftcl.core.operation_info import PaddingMode
from weftcl.core.scale_info import InterpolationPolicy, NearestRounding, SamplingPolicy, ScaleInfo
from weftcl.core.shapes import slice_ranges
from weftcl.core.tensor_info import check_rank
from weftcl.graph.importers import copies
from weftcl.graph.importers.tflite.site import Site, Translator
from weftcl.graph.operators.copies import (
    Concatenate,
    DepthToSpace,
    Pad,
    Permute,
    Resize,
    Slice,
    SpaceToDepth,
    Tile,
)


def _reshape(site: Site) -> str:
    own, made_for = site.shape(site[0]), site.node.inputs[0]
    has_target = site.optional(1) and len(site.shape(site[1])) == 1
    shape = site.integers(1) if has_target else site.integers(None, "NewShape")
    check_rank(len(shape))
    # Converters write their own batch size into the shape, so the first axis follows the real one.
    other_batch = made_for and own != made_for.shape and own[1:] == made_for.shape[1:]
    if other_batch and -1 not in shape and math.prod(shape) != math.prod(own):
        shape = (-1, *shape[1:])
    return site.reshape(site[0], shape)


def _pack(site: Site) -> str:
    axis = site.option("Axis")
    return site.add(
        Concatenate(axis), *(copies.unsqueezed(site, x, (axis,)) for x in site.operands)
    )


def _extent(site: Site, value: str, axis: int) -> int:
    return site.shape(value)[axis_index(axis, site.shape(value))]


def _unpack(site: Site) -> list[str]:
    axis, count = site.option("Axis"), len(site.node.outputs)
    parts = copies.split(site, site[0], axis, [1] * count, count)
    return [copies.squeezed(site, part, (axis,)) for part in parts]


def _split(site: Site) -> list[str]:
    (axis,), count = site.integers(0, count=1), len(site.node.outputs)
    return copies.split(site, site[1], axis, [_extent(site, site[1], axis) // count] * count, count)


def _split_by_sizes(site: Site) -> list[str]:
    given, (axis,) = site.integers(1), site.integers(2, count=1)
    rest = _extent(site, site[0], axis) - sum(size for size in given if size != -1)
    sizes = [rest if size == -1 else size for size in given]
    return copies.split(site, site[0], axis, sizes, len(site.node.outputs))


def _slice(site: Site) -> str:
    shape = site.shape(site[0])
    starts, sizes = (site.integers(index, count=len(shape)) for index in (1, 2))
    slices = {}
    for axis, (extent, start, size) in enumerate(zip(shape, starts, sizes, strict=True)):
        slices[axis] = slice(start, stop := extent if size == -1 else start + size)
        # The batch may be smaller than the one that the converter wrote into the sizes.
        if not 0 <= start <= stop or (axis and stop > extent):
            raise ConfigurationError(f"a part of {sizes} from {starts} lies outside {shape}")
    return copies.sliced(site, site[0], slices)


def _indexed(site: Site, index: list[Any]) -> str:
    """The first input [index], for NumPy's slices, integers, None and the ellipsis."""
    shape = site.shape(site[0])
    unnamed = len(shape) - sum(entry not in (None, ...) for entry in index)
    if unnamed < 0 or index.count(...) > 1:
        raise ConfigurationError(f"its {len(index)} bounds and their masks do not suit {shape}")
    at = index.index(...) if ... in index else len(index)
    index = [*index[:at], *[slice(None)] * unnamed, *index[at + 1 :]]
    slices: list[slice] = []
    result = []
    for entry in index:
        if entry is None:
            result.append(1)
        elif isinstance(entry, slice):
            result.append(len(slice_ranges(shape[len(slices) :], [entry])[0]))
            slices.append(entry)
        elif -shape[len(slices)] <= entry < shape[len(slices)]:
            slices.append(slice(entry, entry + 1 or None))
        else:
            raise ConfigurationError(f"index {entry} lies outside axis {len(slices)} of {shape}")
    return site.reshape(site.add(Slice(tuple(slices)), site[0]), result)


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

    count = len(site.integers(1))
    places = enumerate(zip(*(site.integers(at, count=count) for at in (1, 2, 3)), strict=True))
    return _indexed(site, [entry(place, *bounds) for place, bounds in places])


def _pad(site: Site) -> str:
    pads = site.integers(1, count=2 * len(site.shape(site[0])))
    mode = PaddingMode.CONSTANT
    if site.node.kind == "MIRROR_PAD":
        reflects = site.option("Mode") == tflite.MirrorPadMode.REFLECT
        mode = PaddingMode.REFLECT if reflects else PaddingMode.SYMMETRIC
    (value,) = site.numbers(2, count=1, default=[0])
    return site.add(Pad(tuple(zip(pads[::2], pads[1::2], strict=True)), value, mode), site[0])


def _gather(site: Site) -> str:
    site.refuse("BatchDims")
    return copies.gathered(site, site.option("Axis"))


def _resize(interpolation: InterpolationPolicy, site: Site) -> str:
    sampling, rounding = SamplingPolicy.ASYMMETRIC, NearestRounding.FLOOR
    if site.option("AlignCorners"):
        sampling, rounding = SamplingPolicy.ALIGN_CORNERS, NearestRounding.ROUND_PREFER_CEIL
    elif site.option("HalfPixelCenters"):
        sampling, rounding = SamplingPolicy.HALF_PIXEL, NearestRounding.ROUND_PREFER_CEIL
    info = ScaleInfo(interpolation, sampling, rounding=rounding)
    return site.add(Resize(site.integers(1), info), site[0])


TRANSLATORS: dict[str, Translator] = {
    "BROADCAST_TO": lambda site: copies.broadcast(site, site[0], site.integers(1)),
    "CONCATENATION": lambda site: site.add(Concatenate(site.option("Axis")), *site.operands),
    "DEPTH_TO_SPACE": lambda site: site.add(DepthToSpace(site.option("BlockSize")), site[0]),
    "EXPAND_DIMS": lambda site: copies.unsqueezed(site, site[0], site.integers(1, count=1)),
    "FILL": lambda site: copies.broadcast(site, site[1], site.integers(0)),
    "GATHER": _gather,
    "MIRROR_PAD": _pad,
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "RANGE": copies.counted,
    "RESHAPE": _reshape,
    "RESIZE_BILINEAR": partial(_resize, InterpolationPolicy.LINEAR),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, InterpolationPolicy.NEAREST),
    "SHAPE": lambda site: site.constant(site.shape(site[0]), site.node.outputs[0].computed_type),
    "SLICE": _slice,
    "SPACE_TO_DEPTH": lambda site: site.add(SpaceToDepth(site.option("BlockSize")), site[0]),
    "SPLIT": _split,
    "SPLIT_V": _split_by_sizes,
    "SQUEEZE": lambda site: copies.squeezed(site, site[0], site.integers(None, "SqueezeDims")),
    "STRIDED_SLICE": _strided_slice,
    "TILE": lambda site: site.add(Tile(site.integers(1)), site[0]),
    "TRANSPOSE": lambda site: site.add(Permute(site.integers(1)), site[0]),
    "UNPACK": _unpack,
}
