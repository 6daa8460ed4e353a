"""TFLite's convolutions, products and poolings."""

from dataclasses import replace
from functools import partial

import tflite

from weftcl.core.data_types import Shape
from weftcl.core.errors import ConfigurationError
from weftcl.core.layer_info import PadStrideInfo, PoolingLayerInfo, PoolingType
from weftcl.core.shapes import same_padding
from weftcl.graph.importers.tflite.site import Site, Translator
from weftcl.graph.operators.filters import (
    Convolution,
    Deconvolution,
    DepthwiseConvolution,
    FullyConnected,
)
from weftcl.graph.operators.products import MatMul
from weftcl.graph.operators.reductions import Pooling


def _sliding(site: Site, image: Shape, size: Shape) -> tuple[PadStrideInfo, tuple[int, int]]:
    """The strides and pads of a window over `image`, and its dilation."""
    dilation = site.option("DilationHFactor", 1), site.option("DilationWFactor", 1)
    info = PadStrideInfo(stride_x=site.option("StrideW"), stride_y=site.option("StrideH"))
    if (padding := site.option("Padding")) not in (tflite.Padding.SAME, tflite.Padding.VALID):
        raise ConfigurationError(f"its padding is number {padding}, but must be SAME or VALID")
    if padding == tflite.Padding.SAME:
        _, height, width, _ = image
        top, bottom = same_padding(height, (size[0] - 1) * dilation[0] + 1, info.stride_y)
        left, right = same_padding(width, (size[1] - 1) * dilation[1] + 1, info.stride_x)
        info = replace(info, pad_top=top, pad_bottom=bottom, pad_left=left, pad_right=right)
    return info, dilation


def _convolution(site: Site) -> str:
    image, filters = site.shape(site[0], rank=4), site.shape(site[1], rank=4)
    groups = max(1, image[3] // max(1, filters[3]))
    operator = Convolution(*_sliding(site, image, filters[1:3]), groups)
    return site.add(operator, site[0], site[1], site.optional(2))


def _depthwise(site: Site) -> str:
    image, filters = site.shape(site[0], rank=4), site.shape(site[1], rank=4)
    multiplier = max(1, filters[3] // max(1, image[3]))
    operator = DepthwiseConvolution(*_sliding(site, image, filters[1:3]), multiplier)
    return site.add(operator, site[0], site.reshape(site[1], filters[1:]), site.optional(2))


def _deconvolution(site: Site) -> str:
    """The pads are those of the convolution that would take the output back to the input."""
    result, size = site.integers(0, count=4), site.shape(site[1], rank=4)[1:3]
    image = site.shape(site[2], rank=4)
    info, _ = _sliding(site, result, size)
    bottom = (image[1] - 1) * info.stride_y + size[0] - info.pad_top - result[1]
    right = (image[2] - 1) * info.stride_x + size[1] - info.pad_left - result[2]
    info = replace(info, pad_bottom=max(0, bottom), pad_right=max(0, right))
    operator = Deconvolution(info, output_padding=(max(0, -bottom), max(0, -right)))
    return site.add(operator, site[2], site[1], site.optional(3))


def _fully_connected(site: Site) -> str:
    site.refuse("WeightsFormat")
    (outputs, inputs), keeps_axes = site.shape(site[1], rank=2), site.option("KeepNumDims")
    rows = site[0] if keeps_axes else site.reshape(site[0], (-1, inputs))
    value = site.add(FullyConnected(), rows, site[1], site.optional(2))
    return site.reshape(value, (*site.shape(rows)[:-1], outputs))


def _batch_matmul(site: Site) -> str:
    return site.add(MatMul(bool(site.option("AdjX")), bool(site.option("AdjY"))), site[0], site[1])


def _pooling(pool_type: PoolingType, site: Site) -> str:
    size = site.option("FilterHeight"), site.option("FilterWidth")
    info, _ = _sliding(site, site.shape(site[0], rank=4), size)
    pool_info = PoolingLayerInfo(pool_type, size, info, exclude_padding=True)
    return site.add(Pooling(pool_info), site[0])


TRANSLATORS: dict[str, Translator] = {
    "AVERAGE_POOL_2D": partial(_pooling, PoolingType.AVG),
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _depthwise,
    "FULLY_CONNECTED": _fully_connected,
    "MAX_POOL_2D": partial(_pooling, PoolingType.MAX),
    "TRANSPOSE_CONV": _deconvolution,
}
