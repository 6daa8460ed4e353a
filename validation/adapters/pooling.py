"""Pooling."""

from typing import Any

from weftcl.core import PoolingLayerInfo, PoolingType
from weftcl.core.arguments import member, size_2d
from weftcl.runtime import CLPoolingLayer
from weftcl.validation.adapter import Call, Output, Value, operator, oracle
from weftcl.validation.adapters.options import (
    Geometry,
    channels_last,
    image,
    in_layout,
    sliding_of,
)
from weftcl.validation.case import Case
from weftcl.validation.reference import pooling as reference
from weftcl.validation.reference.result import Result


@operator()
def pooling(
    case: Case, *, kind: str, channels: int, exclude_padding: bool = False, **window: Any
) -> Call:
    """Without a `kernel`, it is global."""
    geometry = Geometry(**window)
    info = PoolingLayerInfo(
        member("kind", kind, PoolingType),
        window.get("kernel"),
        geometry.info,
        exclude_padding=exclude_padding,
        dilation=geometry.dilation,
    )
    src = image(case, geometry.nhwc(channels))
    return Call(CLPoolingLayer, src=src, dst=Output(), pool_info=info)


@oracle(CLPoolingLayer)
def _pooling(src: Value, pool_info: PoolingLayerInfo) -> Result:
    x = channels_last(src.array, src)
    size = size_2d("pool_size", pool_info.pool_size or x.shape[1:3])
    sliding = sliding_of(pool_info.pad_stride_info, pool_info.dilation)
    if pool_info.pool_type is PoolingType.MAX:
        return in_layout(reference.max_pool(x, size, sliding), src)
    means = reference.average_pool(x, size, sliding, exclude_padding=pool_info.exclude_padding)
    return in_layout(means, src)
