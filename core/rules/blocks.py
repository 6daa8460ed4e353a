"""The rules of fused blocks. Each gives what the choice of a tile depends on, and the result."""

from weftcl.core.data_types import DataLayout
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernels.blocks.shape import BlockShape
from weftcl.core.layer_info import UNIT_STRIDE, PadStrideInfo
from weftcl.core.rules.convolution import check_residual, convolved, depthwise_convolved
from weftcl.core.rules.gemm import fully_connected
from weftcl.core.shapes import SlidingWindow, image_shape
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.type_rules import float_type

Layer = tuple[TensorInfo, TensorInfo | None]
"""Weights and biases."""


def separable(
    src: TensorInfo,
    expansion: Layer | None,
    filters: Layer,
    projection: Layer,
    conv_info: PadStrideInfo,
) -> tuple[BlockShape, TensorInfo]:
    _check_layout(src)
    wide = _pointwise(src, *expansion) if expansion else src
    geometry, filtered = depthwise_convolved(wide, *filters, conv_info)
    result = _pointwise(filtered, *projection)
    geometry = SlidingWindow.over(src, geometry.size, conv_info, 1)
    k, n, own = wide.shape[-1], result.shape[-1], src.data_type
    return BlockShape(
        "inverted_residual" if expansion else "separable", geometry, k, n, own
    ), result


def classifier_head(
    src: TensorInfo, weights: TensorInfo, biases: TensorInfo | None
) -> tuple[BlockShape, TensorInfo]:
    _check_layout(src)
    batch, height, width, k = image_shape("src", src)
    result = fully_connected(src.like((batch, k)), weights, biases)
    geometry = SlidingWindow.over(src, (height, width), UNIT_STRIDE, 1)
    return BlockShape("head", geometry, k, result.shape[-1], src.data_type), result


def squeeze_excited(
    src: TensorInfo, hidden: Layer, gate: Layer, residual: TensorInfo | None
) -> TensorInfo:
    _check_layout(src)
    batch, _, _, channels = image_shape("src", src)
    float_type(src=src, residual=residual)
    rows = src.like((batch, channels))
    for weights, biases in (hidden, gate):
        shape = weights.shape
        matrix = weights.like((shape[0], shape[-1])) if shape[1:-1] == (1, 1) else weights
        rows = fully_connected(rows, matrix, biases)
    if rows.shape != (batch, channels):
        raise ConfigurationError(
            f"gate_weights have shape {gate[0].shape}, but src has {channels} channels ({src})"
        )
    check_residual(residual, src)
    return src.like()


def _pointwise(src: TensorInfo, weights: TensorInfo, biases: TensorInfo | None) -> TensorInfo:
    if weights.shape[1:-1] != (1, 1):
        raise ConfigurationError(f"weights have shape {weights.shape}, but must be a 1x1 filter")
    return convolved(src, weights, biases, UNIT_STRIDE)[1]


def _check_layout(src: TensorInfo) -> None:
    if src.data_layout is not DataLayout.NHWC:
        raise ConfigurationError(f"src is {src}, but a fused block takes NHWC")
