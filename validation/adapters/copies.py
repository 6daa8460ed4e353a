"""Reshaping, padding and casting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from weftcl.core import DataType, QuantizationInfo
from weftcl.core.arguments import member
from weftcl.runtime import CLCast, CLPadLayer, CLReshapeLayer
from weftcl.validation.adapter import Call, Input, Output, Value, operator, oracle
from weftcl.validation.case import Case
from weftcl.validation.reference import copies as reference
from weftcl.validation.reference.result import Result


@operator()
def reshape(case: Case, *, shape: Sequence[int], to: Sequence[int]) -> Call:
    return Call(CLReshapeLayer, src=Input(shape), dst=Output(), shape=to)


@oracle(CLReshapeLayer)
def _reshape(src: Value, shape: Sequence[int]) -> Result:
    return Result.exact(src.array.reshape(shape))


@operator()
def pad(case: Case, *, shape: Sequence[int], **options: Any) -> Call:
    return Call(CLPadLayer, src=Input(shape), dst=Output(), **options)


@oracle(CLPadLayer)
def _pad(src: Value, padding: Sequence[tuple[int, int]], value: float = 0) -> Result:
    return reference.pad(src.array, padding, value)


@operator()
def cast(case: Case, *, shape: Sequence[int], to: str) -> Call:
    data_type = member("to", to, DataType)
    stored = QuantizationInfo(0.031, 100) if case.data_type.is_quantized else None
    wanted = QuantizationInfo(0.017, 9) if data_type.is_quantized else None
    return Call(
        CLCast,
        src=Input(shape, quantization_info=stored),
        dst=Output(data_type=data_type, quantization_info=wanted),
        data_type=data_type,
        quantization_info=wanted,
    )


@oracle(CLCast)
def _cast(
    src: Value, data_type: DataType, quantization_info: QuantizationInfo | None = None
) -> Result:
    real = Result.exact(src.array)
    if stored := src.info.quantization_info:
        real = reference.dequantize(src.array, stored.scale, stored.offset)
    if wanted := quantization_info:
        limits = np.iinfo(data_type.numpy)
        return reference.quantize(real, wanted.scale, wanted.offset, (limits.min, limits.max))
    return real
