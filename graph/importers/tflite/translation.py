"""Walking a TFLite file's operators into a graph that computes in float."""

from collections.abc import Mapping

import numpy as np

from weftcl.core.activation_info import ActivationFunction, ActivationLayerInfo
from weftcl.core.data_types import DataType, QuantizationInfo, Shape
from weftcl.core.errors import ConfigurationError, ModelError
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.graph import Graph
from weftcl.graph.importers.tflite.file import File, FileOperator, FileTensor
from weftcl.graph.importers.tflite.operators import KEEPS_RANGE, TRANSLATORS, Site
from weftcl.graph.operators.copies import Cast
from weftcl.graph.operators.elementwise import Activation
from weftcl.graph.source import Source

_QUANTIZED = {np.dtype(t.numpy): t for t in (DataType.QASYMM8, DataType.QASYMM8_SIGNED)}


def translate(name: str, file: File) -> Source:
    unsupported = [
        f"{operator.kind} (at {operator.outputs[0].name!r})" if operator.outputs else operator.kind
        for operator in file.operators
        if operator.kind not in TRANSLATORS
    ]
    if unsupported:
        raise ModelError(f"{name} uses unsupported operators: {', '.join(unsupported)}")

    def build(shapes: Mapping[str, Shape]) -> Graph:
        return _Translation(name, file, shapes).graph

    try:
        own = build({tensor.name: tensor.shape for tensor in file.inputs})
    except ConfigurationError as error:
        raise ModelError(f"{name} is not a valid model: {error}") from None
    return Source.of(own, build)


class _Translation:
    def __init__(self, name: str, file: File, shapes: Mapping[str, Shape]) -> None:
        self.graph = graph = Graph(name)
        self._values: dict[str, str] = {}
        for tensor in file.inputs:
            data_type, quantization = _boundary_type(tensor)
            info = TensorInfo(shapes[tensor.name], data_type, quantization_info=quantization)
            value = graph.add_input(tensor.name, info)
            if data_type is not DataType.F32:
                value = graph.add_node(f"{tensor.name}/real", Cast(DataType.F32), value)
            self._values[tensor.name] = value
        for operator in file.operators:
            self._add(operator)
        for tensor in file.outputs:
            value, (data_type, quantization) = self._value_of(tensor), _boundary_type(tensor)
            if data_type is not DataType.F32:
                value = graph.add_node(
                    f"{tensor.name}/stored", Cast(data_type, quantization), value
                )
            graph.outputs[tensor.name] = value

    def _value_of(self, tensor: FileTensor) -> str:
        if tensor.name not in self._values:
            if tensor.data is None:
                raise ModelError(f"tensor {tensor.name!r} is read before any operator writes it")
            values = tensor.real_values().astype(np.float32, copy=False)
            self._values[tensor.name] = self.graph.add_constant(tensor.name, values)
        return self._values[tensor.name]

    def _add(self, operator: FileOperator) -> None:
        try:
            site = Site(self.graph, operator, self._value_of)
            value = TRANSLATORS[operator.kind](site)
        except (LookupError, ValueError) as error:
            raise ModelError(f"a {operator.kind} operator is malformed: {error!r}") from None
        result = operator.outputs[0]
        if result.dtype in _QUANTIZED and result.scales.size and operator.kind not in KEEPS_RANGE:
            # A quantised file may express an activation only through its output's range.
            limits = np.iinfo(result.dtype)
            lower, upper = (
                np.array([limits.min, limits.max]) - result.zero_points[0]
            ) * result.scales[0]
            clamp = ActivationLayerInfo(ActivationFunction.CLAMP, lower=lower, upper=upper)
            value = self.graph.add_node(
                f"{result.name}/range", Activation(activations=(clamp,)), value
            )
        self._values[result.name] = value


def _boundary_type(tensor: FileTensor) -> tuple[DataType, QuantizationInfo | None]:
    """A model's inputs and outputs keep the file's own types."""
    if tensor.dtype in _QUANTIZED and tensor.scales.size:
        quantization = QuantizationInfo(float(tensor.scales[0]), int(tensor.zero_points[0]))
        return _QUANTIZED[tensor.dtype], quantization
    return DataType.of(np.empty(0, tensor.dtype)), None
