"""How a tensor's elements are stored and ordered."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from weftcl.core.arguments import real_number, whole_number
from weftcl.core.errors import ConfigurationError

Array = NDArray[Any]
Shape = tuple[int, ...]
T = TypeVar("T")


class DataType(Enum):
    """An element type: its label, its NumPy type and its name in OpenCL C."""

    F16 = "f16", "float16", "half"
    F32 = "f32", "float32", "float"
    F64 = "f64", "float64", "double"
    QASYMM8 = "qasymm8", "uint8", "uchar"
    QASYMM8_SIGNED = "qasymm8_signed", "int8", "char"
    S8 = "s8", "int8", "char"
    U8 = "u8", "uint8", "uchar"
    S32 = "s32", "int32", "int"
    S64 = "s64", "int64", "long"
    BOOL = "bool", "bool", "uchar"

    def __init__(self, label: str, numpy_name: str, cl_name: str) -> None:
        self.label = label
        self.numpy: np.dtype[Any] = np.dtype(numpy_name)
        self.cl_name = cl_name

    def __repr__(self) -> str:
        return f"DataType.{self.name}"

    @property
    def itemsize(self) -> int:
        return self.numpy.itemsize

    @property
    def is_float(self) -> bool:
        return self.numpy.kind == "f"

    @property
    def is_quantized(self) -> bool:
        return self in (DataType.QASYMM8, DataType.QASYMM8_SIGNED)

    @classmethod
    def of(cls, array: Array) -> "DataType":
        for data_type in cls:
            if data_type.numpy.name == array.dtype.name and not data_type.is_quantized:
                return data_type
        raise ConfigurationError(
            f"no tensor type matches an array of {array.dtype}: convert it with astype(np.float32)"
        )


class DataLayout(Enum):
    """The order of an image tensor's axes: batch, height, width and channels."""

    NHWC = "NHWC"
    NCHW = "NCHW"

    def to_nhwc(self, axes: tuple[T, ...]) -> tuple[T, T, T, T]:
        """Per-axis values in this layout's order, as (batch, height, width, channels)."""
        n, h, w, c = (axes[self.value.index(letter)] for letter in "NHWC")
        return n, h, w, c

    def from_nhwc(self, axes: tuple[T, ...]) -> tuple[T, ...]:
        return tuple(axes["NHWC".index(letter)] for letter in self.value)


@dataclass(frozen=True)
class QuantizationInfo:
    """A stored integer q stands for the real number scale * (q - offset)."""

    scale: float
    offset: int = 0

    def __post_init__(self) -> None:
        if not 0 < real_number("scale", self.scale) < float("inf"):
            raise ConfigurationError(f"scale is {self.scale}, but must be positive and finite")
        object.__setattr__(self, "offset", whole_number("offset", self.offset))
