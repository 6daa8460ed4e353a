"""Gathering, scattering, tiling, padding and resizing."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from weftcl.core import DataType, ElementwiseOperation, PaddingMode, ScaleInfo
from weftcl.core.arguments import member
from weftcl.core.scale_info import BILINEAR
from weftcl.runtime import CLGather, CLPadLayer, CLScale, CLScatter, CLTile
from weftcl.runtime.functions.movement.selection import CLGatherOrZero
from weftcl.validation.adapter import Call, Input, Output, Value, operator, oracle
from weftcl.validation.adapters.options import image
from weftcl.validation.case import Case
from weftcl.validation.reference import copies as reference
from weftcl.validation.reference.resize import Resampling
from weftcl.validation.reference.result import Result


@operator()
def gather(
    case: Case,
    *,
    shape: Sequence[int],
    indices: Sequence[int],
    axis: int,
    index_type: str = "s64",
    fills: bool = False,
) -> Call:
    reach, data_type = shape[axis] + 1, member("index_type", index_type, DataType)
    picked = Input(indices, data_type=data_type, data=[-reach, reach])
    return Call(
        CLGatherOrZero if fills else CLGather,
        src=Input(shape),
        indices=picked,
        dst=Output(),
        axis=axis,
    )


@oracle(CLGather)
def _gather(src: Value, indices: Value, axis: int = 0) -> Result:
    return reference.gather(src.array, indices.array, axis)


@oracle(CLGatherOrZero)
def _gather_or_zero(src: Value, indices: Value, axis: int = 0) -> Result:
    return reference.gather_or_zero(src.array, indices.array, axis)


@operator()
def scatter(
    case: Case,
    *,
    shape: Sequence[int],
    axis: int,
    count: int,
    shared: Sequence[int] = (),
    index_type: str = "s64",
    operation: str | None = None,
) -> Call:
    """Each line has `count` updates, whose indices are the same along the axes `shared`."""
    updates = [count if other == axis else extent for other, extent in enumerate(shape)]
    indices = [1 if other in shared else extent for other, extent in enumerate(updates)]
    reach, data_type = shape[axis] + 1, member("index_type", index_type, DataType)
    return Call(
        CLScatter,
        src=Input(shape),
        updates=Input(updates),
        indices=Input(indices, data_type=data_type, data=[-reach, reach]),
        dst=Output(),
        axis=axis,
        operation=operation,
    )


@oracle(CLScatter)
def _scatter(
    src: Value,
    updates: Value,
    indices: Value,
    axis: int = 0,
    operation: ElementwiseOperation | str | None = None,
) -> Result:
    name = member("operation", operation, ElementwiseOperation).name.lower() if operation else None
    result = reference.scatter(src.array, updates.array, indices.array, axis, name)
    return replace(result, half_sums=bool(result.terms) and src.info.data_type is DataType.F16)


@operator()
def tile(case: Case, *, shape: Sequence[int], multiples: Sequence[int]) -> Call:
    return Call(CLTile, src=Input(shape), dst=Output(), multiples=multiples)


@oracle(CLTile)
def _tile(src: Value, multiples: Sequence[int]) -> Result:
    return Result.exact(np.tile(src.array, multiples))


@operator()
def pad(case: Case, *, shape: Sequence[int], **options: Any) -> Call:
    return Call(CLPadLayer, src=Input(shape), dst=Output(), **options)


@oracle(CLPadLayer)
def _pad(
    src: Value,
    padding: Sequence[tuple[int, int]],
    value: float = 0,
    mode: PaddingMode | str = "constant",
) -> Result:
    return reference.pad(src.array, padding, value, member("mode", mode, PaddingMode).name.lower())


@operator()
def resize(
    case: Case,
    *,
    shape: Sequence[int],
    size: Sequence[int],
    axes: Sequence[int] | None = None,
    **info: Any,
) -> Call:
    """Without `axes`, `shape` is that of an image in NHWC."""
    src = image(case, shape) if axes is None else Input(shape)
    return Call(CLScale, src=src, dst=Output(), size=size, scale_info=ScaleInfo(**info), axes=axes)


@oracle(CLScale)
def _resize(
    src: Value,
    size: Sequence[int],
    scale_info: ScaleInfo = BILINEAR,
    axes: Sequence[int] | None = None,
) -> Result:
    result, info = Result.exact(src.array), scale_info
    for index, axis in enumerate(
        map(src.info.data_layout.value.index, "HW") if axes is None else axes
    ):
        extent = src.array.shape[axis]
        ratio = Fraction(size[index], extent)
        scale = info.scales[index] if info.scales else float(ratio)
        resampling = Resampling(
            extent=extent,
            size=size[index],
            scale=ratio if scale == float(ratio) else Fraction(scale),
            region=info.regions[index] if info.regions else None,
            interpolation=info.interpolation.name.lower(),
            sampling=info.sampling.name.lower(),
            rounding=info.rounding.name.lower(),
            cubic_coefficient=info.cubic_coefficient,
            antialias=info.antialias,
            exclude_outside=info.exclude_outside,
        )
        result = resampling.applied(result, axis)
    if src.array.dtype.kind in "iu" and result.value.dtype.kind == "f":  # A cubic overshoots.
        limits = np.iinfo(src.array.dtype)
        result = replace(result, value=result.value.clip(limits.min, limits.max))
    return result
