"""What a translator sees: one operator of the file, and the graph that it is being added to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from weftcl.core.activation_info import ActivationLayerInfo
from weftcl.core.data_types import Array, Shape
from weftcl.core.errors import ModelError
from weftcl.core.operation_info import ElementwiseOperation
from weftcl.graph.graph import Graph
from weftcl.graph.importers.tflite.file import FileOperator, FileTensor
from weftcl.graph.operators import Operator
from weftcl.graph.operators.copies import Cast, Concatenate, Gather, Permute, Reshape, Slice
from weftcl.graph.operators.elementwise import Activation, Elementwise


@dataclass(frozen=True)
class Site:
    graph: Graph
    operator: FileOperator
    value_of: Callable[[FileTensor], str]

    def tensor(self, index: int) -> FileTensor:
        tensor = self.operator.inputs[index]
        if tensor is None:
            raise LookupError(f"input {index} is missing")
        return tensor

    def value(self, index: int = 0) -> str:
        return self.value_of(self.tensor(index))

    def values(self) -> list[str]:
        return [self.value(index) for index in range(len(self.operator.inputs))]

    def optional(self, index: int) -> str | None:
        inputs = self.operator.inputs
        return self.value(index) if index < len(inputs) and inputs[index] else None

    def constant(self, index: int) -> Array:
        if self.value(index) not in self.graph.constants:
            raise ModelError(f"its input {self.tensor(index).name!r} must be a constant")
        return self.graph.constants[self.value(index)]

    def integers(self, index: int) -> Shape:
        return tuple(map(int, self.constant(index).flat))

    def shape(self, index: int = 0) -> Shape:
        return self.graph.infos[self.value(index)].shape

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name, default)

    def refuse(self, option: str) -> None:
        """For an option that is supported only at its default, zero."""
        if self.option(option):
            raise ModelError(f"its option {option} is {self.option(option)}")

    def add(self, operator: Operator, *inputs: str | None) -> str:
        constants = self.graph.constants
        if inputs[0] in constants and all(value in constants for value in inputs):
            folded = _folded(operator, [constants[value] for value in inputs if value])
            if folded is not None:
                return self.graph.stored_like(self.add_constant(folded), inputs[0])
        return self.graph.add_node(self.operator.outputs[0].name, operator, *inputs)

    def add_constant(self, array: Array) -> str:
        return self.graph.add_constant(self.operator.outputs[0].name, np.asarray(array, order="C"))

    def activate(self, value: str, *chain: ActivationLayerInfo) -> str:
        return self.add(Activation(activations=chain), value)

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        same = self.graph.infos[value].shape == tuple(shape)
        return value if same else self.add(Reshape(tuple(shape)), value)


Translator = Callable[[Site], str | list[str]]
"""Adds an operator's nodes, and returns the value of each of its outputs."""

_ARITHMETIC = {
    ElementwiseOperation.ADD: np.add,
    ElementwiseOperation.SUB: np.subtract,
    ElementwiseOperation.MUL: np.multiply,
}


def _folded(operator: Operator, arrays: Sequence[Array]) -> Array | None:
    """The operators with which converters compute shapes and rearrange weights."""
    first = arrays[0]
    match operator:
        case Reshape(shape):
            return first.reshape(shape)
        case Permute(order):
            return first.transpose(order)
        case Slice(slices):
            return first[slices]
        case Concatenate(axis):
            return np.concatenate(arrays, axis)
        case Gather(axis):
            return np.take(first, arrays[1], axis)
        case Cast(data_type):
            return first.astype(data_type.numpy)
        case Elementwise(operation) if operation in _ARITHMETIC:
            return np.asarray(_ARITHMETIC[operation](*arrays))
    return None
