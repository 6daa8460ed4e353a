"""Operators on quantised values."""

from dataclasses import dataclass

from weftcl.core.data_types import DataType, QuantizationInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.operators import NewFunction, Operator
from weftcl.runtime import CLTensor


@dataclass(frozen=True)
class Quantized(Operator):
    """`operator` on quantised inputs, with a result of this type and quantisation.

    Being an operator of its own, it is hidden from the passes that fuse floating-point layers.
    """

    operator: Operator
    data_type: DataType
    quantization_info: QuantizationInfo | None

    def lower(self, new: NewFunction, dst: CLTensor, *inputs: CLTensor | None) -> None:
        if dst.info.is_empty:
            dst.info = TensorInfo(None, self.data_type, quantization_info=self.quantization_info)
        self.operator.lower(new, dst, *inputs)
        if dst.info.quantization_info != self.quantization_info:
            raise ConfigurationError(f"{type(self.operator).__name__} cannot requantise its result")
