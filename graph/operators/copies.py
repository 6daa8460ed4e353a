"""Operators that move or convert elements."""

from dataclasses import dataclass

from weftcl.core.data_types import DataType, QuantizationInfo
from weftcl.graph.operators import NewFunction, Operator
from weftcl.runtime import CLCast, CLPadLayer, CLReshapeLayer, CLTensor


@dataclass(frozen=True)
class Reshape(Operator):
    """A plan makes it a view where padding allows. With `keeps_batch`, `shape` follows axis 0."""

    shape: tuple[int, ...]
    keeps_batch: bool = False

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        batch = src.info.shape[:1] if self.keeps_batch else ()
        new(CLReshapeLayer).configure(src, dst, (*batch, *self.shape))


@dataclass(frozen=True)
class Pad(Operator):
    padding: tuple[tuple[int, int], ...]
    value: float = 0.0

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLPadLayer).configure(src, dst, self.padding, value=self.value)


@dataclass(frozen=True)
class Cast(Operator):
    data_type: DataType
    quantization_info: QuantizationInfo | None = None

    def lower(self, new: NewFunction, dst: CLTensor, src: CLTensor) -> None:
        new(CLCast).configure(src, dst, self.data_type, quantization_info=self.quantization_info)
