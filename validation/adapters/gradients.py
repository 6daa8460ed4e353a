"""The gradients of convolution."""

import math
from typing import Any

import numpy as np

from weftcl.core import ConvolutionMethod, DataType, PadStrideInfo
from weftcl.core.arguments import Size
from weftcl.runtime import CLConvolutionBackwardData, CLConvolutionBackwardWeights
from weftcl.validation.adapter import Call, Input, Value, operator, oracle
from weftcl.validation.adapters.convolution import may_transform
from weftcl.validation.adapters.options import (
    Geometry,
    channels_last,
    depthwise_weights,
    image,
    in_layout,
    sliding_of,
    summed_in,
)
from weftcl.validation.case import Case
from weftcl.validation.reference import convolution, gradients
from weftcl.validation.reference.result import Array, Result


def _layer(
    case: Case,
    *,
    channels: int,
    outputs: int,
    groups: int = 1,
    depthwise: bool = False,
    method: str | None = None,
    alpha: float = 1,
    beta: float = 0,
    **window: Any,
) -> tuple[Input, Input, dict[str, Any]]:
    """The forward call's src and weights, and the arguments that both gradients take.

    `channels` and `outputs` are those of one group. A depthwise layer has weights of three axes.
    """
    geometry = Geometry(**window)
    weights = image(case, (outputs * groups, *geometry.size, channels))
    grouping = {"num_groups": groups}
    if depthwise:
        weights = depthwise_weights(case, geometry.size, outputs * groups)
        grouping = {"depth_multiplier": outputs}
    options: dict[str, Any] = {
        "method": method,
        "accumulate": case.accumulate,
        "alpha": alpha,
        "beta": beta,
    }
    options |= {"conv_info": geometry.info, "dilation": geometry.dilation, **grouping}
    slopes = image(case, geometry.output_nhwc(outputs * groups))
    return image(case, geometry.nhwc(channels * groups)), weights, {"grad_dst": slopes, **options}


def _gradient(shape: Any, beta: float) -> Input:
    """It starts as NaN if beta is 0, which must then leave it unread."""
    return Input(shape, data=None if beta else math.nan)


@operator()
def data_gradient(case: Case, **parameters: Any) -> Call:
    src, weights, shared = _layer(case, **parameters)
    gradient = _gradient(src.shape, shared["beta"])
    return Call(CLConvolutionBackwardData, weights=weights, grad_src=gradient, **shared)


@operator()
def weight_gradient(case: Case, *, bias: bool = False, **parameters: Any) -> Call:
    src, weights, shared = _layer(case, **parameters)
    outputs = case.layout.to_channels_last(tuple(shared["grad_dst"].shape))[-1]
    return Call(
        CLConvolutionBackwardWeights,
        src=src,
        grad_weights=_gradient(weights.shape, shared["beta"]),
        grad_biases=_gradient((outputs,), shared["beta"]) if bias else None,
        **shared,
    )


@oracle(CLConvolutionBackwardData)
def _data_gradient(
    grad_dst: Value,
    weights: Value,
    grad_src: Value,
    conv_info: PadStrideInfo,
    dilation: Size,
    method: ConvolutionMethod | None,
    accumulate: DataType | None,
    alpha: float,
    beta: float,
    **grouping: int,
) -> Result:
    slopes, filters = channels_last(grad_dst.array, grad_dst), _as_ohwi(weights.array, grad_dst)
    shape = channels_last(grad_src.array, grad_src).shape
    sliding, groups = (
        sliding_of(conv_info, dilation, len(shape) - 2),
        shape[-1] // filters.shape[-1],
    )
    sums = gradients.convolution_data(slopes, filters, shape, sliding, groups)
    if may_transform(method, filters, sliding, accumulate):
        turned = filters.reshape(groups, -1, *filters.shape[1:]).swapaxes(1, -1)
        sums = convolution.through_transforms(sums, slopes, np.concatenate(turned))
    result = in_layout(summed_in(sums, accumulate).scaled(alpha), grad_src)
    return result.plus(grad_src.array, beta)


@oracle(CLConvolutionBackwardWeights)
def _weight_gradient(
    src: Value,
    grad_dst: Value,
    grad_weights: Value,
    grad_biases: Value | None,
    conv_info: PadStrideInfo,
    dilation: Size,
    accumulate: DataType | None,
    alpha: float,
    beta: float,
    **choices: Any,
) -> list[Result]:
    x, slopes = channels_last(src.array, src), channels_last(grad_dst.array, src)
    old = grad_weights.array
    places = _as_ohwi(np.arange(old.size).reshape(old.shape), src)
    sliding = sliding_of(conv_info, dilation, x.ndim - 2)
    sums = gradients.convolution_weights(x, slopes, places.shape, sliding)
    sums = sums.rearranged(lambda ohwi: ohwi.ravel()[places.argsort(None)].reshape(old.shape))
    results = [summed_in(sums, accumulate).scaled(alpha).plus(old, beta)]
    if grad_biases is not None:
        biases = gradients.convolution_biases(slopes)
        results.append(biases.scaled(alpha).plus(grad_biases.array, beta))
    return results


def _as_ohwi(weights: Array, like: Value) -> Array:
    if weights.ndim > 3:
        return channels_last(weights, like)
    return channels_last(weights[None], like).swapaxes(0, -1)
