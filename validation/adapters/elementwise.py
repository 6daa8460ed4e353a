"""Activation, arithmetic and batch normalisation."""

from collections.abc import Sequence
from typing import Any

from weftcl.core import DataLayout, DataType, ElementwiseOperation
from weftcl.core.activation_info import Activations
from weftcl.core.arguments import member
from weftcl.runtime import (
    CLActivationLayer,
    CLArithmeticAddition,
    CLBatchNormalizationLayer,
    CLElementwise,
)
from weftcl.validation.adapter import Call, Input, Output, Value, operator, oracle
from weftcl.validation.adapters.options import (
    act_info_of,
    activated,
    array_of,
    channels_last,
    in_layout,
)
from weftcl.validation.case import Case
from weftcl.validation.reference import elementwise as reference
from weftcl.validation.reference.result import Result


@operator()
def activation(case: Case, *, shape: Sequence[int], act: Any, in_place: bool = False) -> Call:
    src = Input(shape)
    dst = src if in_place else Output()
    return Call(CLActivationLayer, src=src, dst=dst, act_info=act_info_of(act))


@oracle(CLActivationLayer)
def _activation(src: Value, act_info: Activations, dst: Value | None = None) -> Result:
    return activated(Result.exact(src.array), act_info)


@operator()
def addition(
    case: Case, *, a: Sequence[int], b: Sequence[int], act: Any = None, in_place: bool = False
) -> Call:
    first = Input(a)
    dst = first if in_place else Output()
    return Call(CLArithmeticAddition, a=first, b=Input(b), dst=dst, act_info=act_info_of(act))


@oracle(CLArithmeticAddition)
def _addition(a: Value, b: Value, dst: Value | None = None, act_info: Activations = None) -> Result:
    return activated(reference.operate("add", a.array, b.array), act_info)


@operator()
def elementwise(
    case: Case, *, operation: str, shapes: Sequence[Sequence[int]], act: Any = None
) -> Call:
    """An operation takes as many of `shapes` as it needs."""
    kind = member("operation", operation, ElementwiseOperation)
    first = Input(shapes[0], data_type=DataType.BOOL if operation == "select" else None)
    inputs = [first, *map(Input, shapes[1 : kind.arity])]
    dst = Output(data_type=DataType.BOOL if kind.compares else None)
    return Call(CLElementwise, inputs=inputs, dst=dst, operation=kind, act_info=act_info_of(act))


@oracle(CLElementwise)
def _elementwise(
    inputs: Sequence[Value], operation: ElementwiseOperation, act_info: Activations = None
) -> Result:
    result = reference.operate(operation.name.lower(), *(value.array for value in inputs))
    return activated(result, act_info)


@operator()
def batch_normalization(
    case: Case,
    *,
    shape: Sequence[int],
    gamma: bool = False,
    beta: bool = False,
    act: Any = None,
    in_place: bool = False,
    **options: float,
) -> Call:
    src, channels = Input(shape), (shape[1 if case.layout is DataLayout.NCHW else -1],)
    return Call(
        CLBatchNormalizationLayer,
        src=src,
        dst=src if in_place else Output(),
        mean=Input(channels),
        var=Input(channels, data=[0.01, 2]),
        gamma=Input(channels) if gamma else None,
        beta=Input(channels) if beta else None,
        act_info=act_info_of(act),
        **options,
    )


@oracle(CLBatchNormalizationLayer)
def _batch_normalization(
    src: Value,
    mean: Value,
    var: Value,
    dst: Value | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    epsilon: float = 1e-3,
    act_info: Activations = None,
) -> Result:
    x, scale, shift = channels_last(src.array, src), array_of(gamma), array_of(beta)
    result = reference.batch_normalization(x, mean.array, var.array, scale, shift, epsilon)
    return activated(in_layout(result, src), act_info)
