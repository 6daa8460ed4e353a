"""The blocks that run several layers as one kernel."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from weftcl.core import DataType, PadStrideInfo
from weftcl.core.activation_info import Activations
from weftcl.core.quantization import LayerResult
from weftcl.runtime.functions.blocks.separable import CLClassifierHead, CLSeparableBlock
from weftcl.runtime.functions.blocks.squeeze_excite import CLSqueezeExcite
from weftcl.validation.adapter import Call, Input, Output, Value, operator, oracle
from weftcl.validation.adapters.options import (
    Geometry,
    act_info_of,
    activated,
    array_of,
    sliding_of,
)
from weftcl.validation.adapters.quantized_block import quantized_block_result
from weftcl.validation.case import Case
from weftcl.validation.reference import convolution as reference
from weftcl.validation.reference.gemm import fully_connected
from weftcl.validation.reference.result import Algorithm, Array, Result

_POINTWISE = sliding_of(PadStrideInfo(), 1)


@operator()
def separable_block(
    case: Case,
    *,
    channels: int,
    outputs: int,
    expanded: int | None = None,
    bias: bool = False,
    act: Any = None,
    residual: bool = False,
    **window: Any,
) -> Call:
    geometry, k = Geometry(**window), expanded or channels
    result = LayerResult(case.data_type, act_info=act_info_of(act))
    return Call(
        CLSeparableBlock,
        src=Input(geometry.nhwc(channels)),
        filters=Input((*geometry.size, k)),
        filter_biases=Input((k,)) if bias else None,
        weights=Input((outputs, 1, 1, k)),
        biases=Input((outputs,)) if bias else None,
        dst=Output(),
        conv_info=geometry.info,
        filtered=result,
        projected=LayerResult(case.data_type) if residual else result,
        residual=Input(geometry.output_nhwc(outputs)) if residual else None,
        expansion=Input((k, 1, 1, channels)) if expanded else None,
        expansion_biases=Input((k,)) if expanded and bias else None,
        expanded=result if expanded else None,
    )


@oracle(CLSeparableBlock)
def _separable_block(src: Value, **arguments: Any) -> Result:
    return (_float_block if src.info.data_type.is_float else quantized_block_result)(
        src, **arguments
    )


def _float_block(
    src: Value,
    filters: Value,
    filter_biases: Value | None,
    weights: Value,
    biases: Value | None,
    conv_info: PadStrideInfo,
    filtered: LayerResult,
    projected: LayerResult,
    expansion: Value | None = None,
    expansion_biases: Value | None = None,
    expanded: LayerResult | None = None,
    residual: Value | None = None,
    summed: None = None,
) -> Result:
    def pointwise(x: Array, w: Array) -> Result:
        return reference.convolution(x, w, _POINTWISE)

    def depthwise(x: Array, w: Array) -> Result:
        return reference.depthwise(x, w, sliding_of(conv_info, 1))

    result = Result.exact(src.array)
    if expansion and expanded:
        result = activated(
            _layer(pointwise, result, expansion, expansion_biases), expanded.act_info
        )
    result = activated(_layer(depthwise, result, filters, filter_biases), filtered.act_info)
    result = _kept_in(src, _layer(pointwise, result, weights, biases))
    return activated(result.plus(array_of(residual)), projected.act_info)


@operator()
def classifier_head(
    case: Case, *, shape: list[int], outputs: int, bias: bool = False, to_f32: bool = False
) -> Call:
    data_type = DataType.F32 if to_f32 else None
    return Call(
        CLClassifierHead,
        src=Input(shape),
        weights=Input((outputs, shape[3])),
        biases=Input((outputs,)) if bias else None,
        dst=Output(data_type=data_type),
        data_type=data_type,
    )


@oracle(CLClassifierHead)
def _classifier_head(
    src: Value,
    weights: Value,
    biases: Value | None,
    act_info: Activations = None,
    data_type: DataType | None = None,
) -> Result:
    return activated(_kept_in(src, _layer(fully_connected, _means(src), weights, biases)), act_info)


@operator()
def squeeze_excite(
    case: Case,
    *,
    shape: list[int],
    units: int,
    filters: bool = False,
    hidden_bias: bool = False,
    gate_bias: bool = False,
    hidden_act: Any = None,
    gate_act: Any = None,
    act: Any = None,
    residual: bool = False,
) -> Call:
    channels, taps = shape[-1], (1, 1) if filters else ()
    return Call(
        CLSqueezeExcite,
        src=Input(shape),
        hidden_weights=Input((units, *taps, channels)),
        hidden_biases=Input((units,)) if hidden_bias else None,
        gate_weights=Input((channels, *taps, units)),
        gate_biases=Input((channels,)) if gate_bias else None,
        dst=Output(),
        hidden_act=act_info_of(hidden_act),
        gate_act=act_info_of(gate_act),
        act_info=act_info_of(act),
        residual=Input(shape) if residual else None,
    )


@oracle(CLSqueezeExcite)
def _squeeze_excite(
    src: Value,
    hidden_weights: Value,
    hidden_biases: Value | None,
    gate_weights: Value,
    gate_biases: Value | None,
    hidden_act: Activations = None,
    gate_act: Activations = None,
    act_info: Activations = None,
    residual: Value | None = None,
) -> Result:
    def product(x: Array, weights: Array) -> Result:
        return fully_connected(x, weights.reshape(len(weights), -1))

    hidden = activated(_layer(product, _means(src), hidden_weights, hidden_biases), hidden_act)
    gates = activated(_layer(product, hidden, gate_weights, gate_biases), gate_act)
    scaled = gates.rearranged(lambda x: x[:, None, None]).scaled(src.array)
    return activated(scaled.plus(array_of(residual)), act_info)


def _means(src: Value) -> Result:
    x, pixels = src.array, src.array.shape[1] * src.array.shape[2]
    return Result(x.mean(axis=(1, 2)), np.abs(x).mean(axis=(1, 2)), Algorithm.SUM, pixels)


def _kept_in(src: Value, result: Result) -> Result:
    """An F16 block may round what lies between its layers to F16, as separate layers would. Two
    such roundings err as much as one term of a half sum."""
    if src.info.data_type is not DataType.F16:
        return result
    return replace(result, half_sums=True, terms=1)


def _layer(
    linear: Callable[[Array, Array], Result], x: Result, weights: Value, biases: Value | None
) -> Result:
    """A linear layer on an inexact input, whose error it passes on through its weights."""
    result = linear(x.value, weights.array)
    magnitude = linear(x.magnitude, weights.array).magnitude
    return replace(result, magnitude=magnitude, terms=result.terms + x.terms).plus(array_of(biases))
