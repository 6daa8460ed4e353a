"""One node under translation, and the table of translators."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from weftcl.core.activation_info import ActivationFunction, ActivationLayerInfo
from weftcl.core.data_types import Array, DataType, Shape
from weftcl.core.errors import ConfigurationError
from weftcl.core.operation_info import ElementwiseOperation
from weftcl.graph.graph import Graph
from weftcl.graph.importers.onnx.file import FileNode
from weftcl.graph.importers.onnx.folding import fold_last_node
from weftcl.graph.operators import Operator
from weftcl.graph.operators.copies import Cast, Permute, Reshape
from weftcl.graph.operators.elementwise import Activation, Elementwise


@dataclass(frozen=True)
class Site:
    """`inputs` are the graph's names for the node's. What is added on constants is folded."""

    graph: Graph
    node: FileNode
    opset: int
    inputs: Sequence[str | None]

    def __getitem__(self, index: int) -> str:
        value = self.optional(index)
        if value is None:
            raise ConfigurationError(f"input {index} is missing")
        return value

    def optional(self, index: int) -> str | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def operands(self) -> list[str]:
        return [self[index] for index in range(len(self.inputs))]

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def known(self, index: int, attribute: str = "") -> Array | None:
        """The contents of an input that must be a constant; older opsets have it as `attribute`."""
        if attribute in self.node.attributes:
            return np.asarray(self.attribute(attribute))
        value = self.optional(index)
        if value is not None and value not in self.graph.constants:
            raise ConfigurationError(f"input {index} cannot be worked out when the plan is made")
        return None if value is None else self.graph.constants[value]

    def numbers(self, index: int, attribute: str = "") -> list[Any]:
        """`known`, as a list that is empty for an input that is left out."""
        array = self.known(index, attribute)
        return [] if array is None else list(array.ravel().tolist())

    def shape(self, value: str) -> Shape:
        return self.graph.infos[value].shape

    def type(self, value: str) -> DataType:
        return self.graph.infos[value].data_type

    def constant(self, values: ArrayLike, data_type: DataType | None = None) -> str:
        array = np.asarray(values, data_type.numpy if data_type else None)
        return self.graph.add_constant(self.node.name, array)

    def add(self, operator: Operator, *inputs: str | None) -> str:
        value = self.graph.add_node(self.node.name, operator, *inputs)
        fold_last_node(self.graph)
        return self.graph.stored_like(value, inputs[0])

    def apply(self, operation: ElementwiseOperation, *inputs: str) -> str:
        return self.add(Elementwise(operation), *inputs)

    def activate(self, value: str, function: ActivationFunction, **parameters: float) -> str:
        return self.add(
            Activation(activations=(ActivationLayerInfo(function, **parameters),)), value
        )

    def reshape(self, value: str, shape: Iterable[int]) -> str:
        shape = tuple(shape)
        return value if shape == self.shape(value) else self.add(Reshape(shape), value)

    def cast(self, value: str, data_type: DataType) -> str:
        return value if data_type is self.type(value) else self.add(Cast(data_type), value)

    def channels_last(self, value: str) -> str:
        return self.add(Permute((0, *range(2, len(self.shape(value))), 1)), value)

    def channels_first(self, value: str) -> str:
        last = len(self.shape(value)) - 1
        return self.add(Permute((0, last, *range(1, last))), value)


Translate = Callable[[Site], str | Sequence[str]]
T = TypeVar("T", bound=Translate)


@dataclass(frozen=True)
class Translator:
    translate: Translate
    known: Container[int] = ()
    """The inputs whose contents must be known when a plan is made."""
    allowed: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """The values of each attribute that is supported only in part."""
    outputs: int | None = None
    """How many outputs are supported, if not all."""
    spatial_axes: int | None = None
    """How many axes a filter may slide along, if that is limited."""


TRANSLATORS: dict[str, Translator] = {}


def translates(*kinds: str, **limits: Any) -> Callable[[T], T]:
    def register(translate: T) -> T:
        TRANSLATORS.update(dict.fromkeys(kinds, Translator(translate, **limits)))
        return translate

    return register
