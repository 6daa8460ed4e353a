"""A network for given input shapes: named values, and the nodes that compute them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from weftcl.core.data_types import Array, DataType, QuantizationInfo, Shape
from weftcl.core.errors import ConfigurationError, ModelError
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.ir.mapped import check_unchanged
from weftcl.graph.ir.operators import Operator, Order

MAX_NODES = 100_000


@dataclass(frozen=True)
class Node:
    """`outputs = operator(*inputs)`; None stands for an optional operand that is left out."""

    name: str
    operator: Operator
    inputs: tuple[str | None, ...]
    outputs: tuple[str, ...]

    def __post_init__(self) -> None:
        missing = len(self.operator.operands) - len(self.inputs)
        object.__setattr__(self, "inputs", (*self.inputs, *[None] * missing))

    @property
    def src(self) -> str:
        """The first input."""
        return self.inputs[0] or ""

    @property
    def output(self) -> str:
        """The first output."""
        return self.outputs[0]

    @property
    def operands(self) -> dict[str, Any]:
        return self.operator.named(self.inputs)

    def becoming(
        self, operator: Operator, last: "Node | None" = None, **changed: str | None
    ) -> "Node":
        """With `operator`, like-named operands but for `changed`, and the outputs of `last`."""
        given = self.operands | changed
        inputs = [given.get(name) for name in operator.operands] or self.inputs
        return Node(self.name, operator, tuple(inputs), (last or self).outputs)


@dataclass
class Graph:
    """Nodes are in an order in which they can run. Every value has an unpadded info."""

    name: str
    inputs: list[str] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    """The value behind each output's name."""
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict)
    infos: dict[str, TensorInfo] = field(default_factory=dict)
    stored: dict[str, TensorInfo] = field(default_factory=dict)
    """The type and quantisation in which the source keeps a floating-point constant."""
    moved: dict[str, tuple[str, Order]] = field(default_factory=dict)
    """The value of the source whose elements a new value holds, and the order of its axes."""
    contents: dict[str, Array] = field(default_factory=dict)
    """What the host has read of some inputs. They decide sizes, but nothing is folded from them."""
    shared: dict[Hashable, tuple[Shape, list[str]]] = field(default_factory=dict, repr=False)
    """What an importer has made once for many nodes; see `NodeContext.once`."""
    tf32: bool = False
    """Whether tensor cores may round the factors of its F32 products."""
    _name_uses: Counter[str] = field(default_factory=Counter, repr=False)

    def add_input(self, name: str, info: TensorInfo) -> str:
        if name in self.infos:
            raise ConfigurationError(f"{self.name} already has a value named {name!r}")
        self.inputs.append(name)
        self.infos[name] = info.like(info.shape)
        return name

    def add_constant(self, name: str, array: Array) -> str:
        """Returns the value's name, which is `name` unless that is taken."""
        check_unchanged(array)
        name = self.unused_name(name)
        self.constants[name], self.infos[name] = array, TensorInfo(array.shape, DataType.of(array))
        return name

    def note_storage(self, name: str, dtype: np.dtype[Any], scales: Array, offsets: Array) -> None:
        """Note how a constant was quantised, if that is a form which integer kernels take."""
        data_type = DataType.QASYMM8 if dtype == np.uint8 else DataType.QASYMM8_SIGNED
        if scales.size > 1:
            data_type = DataType.QSYMM8_PER_CHANNEL
        if dtype == data_type.numpy and np.ptp(offsets) == 0:
            with suppress(ConfigurationError):
                own = QuantizationInfo(tuple(scales.ravel().tolist()), int(offsets.flat[0]))
                self.stored[name] = TensorInfo((), data_type, quantization_info=own)

    def stored_like(self, name: str, origin: str | None) -> str:
        """Note that `name`, if it is a constant, was made from the elements of `origin`."""
        if origin in self.stored and name in self.constants:
            self.stored[name] = self.stored[origin]
        return name

    def add_node(self, name: str, operator: Operator, *inputs: str | None) -> str:
        """Check the node and work out its outputs. Returns the name of the first."""
        name = self.unused_name(name)
        return self.append(Node(name, operator, inputs, (name,))).output

    def append(self, node: Node) -> Node:
        """As `add_node`. Outputs that `node` does not name get new names."""
        check_node_count(self.name, len(self.nodes) + 1)
        try:
            results = node.operator.results(self.operand_infos(node))
        except ConfigurationError as error:
            raise ConfigurationError(f"layer {node.name!r}: {error}") from None
        if unnamed := range(len(node.outputs), len(results)):
            names = (self.unused_name(f"{node.output}/{index}") for index in unnamed)
            node = replace(node, outputs=(*node.outputs, *names))
        self.nodes.append(node)
        self.infos.update(zip(node.outputs, results, strict=True))
        return node

    def operand_infos(self, node: Node) -> list[TensorInfo | None]:
        return [None if value is None else self.infos[value] for value in node.inputs]

    def producers(self) -> dict[str, Node]:
        return {value: node for node in self.nodes for value in node.outputs}

    def unused_name(self, name: str) -> str:
        candidate = name
        while candidate in self.infos:
            self._name_uses[name] += 1
            candidate = f"{name}_{self._name_uses[name]}"
        return candidate

    def uses(self) -> Counter[str | None]:
        """How often each value is read, by a node or as an output."""
        reads = Counter(value for node in self.nodes for value in node.inputs)
        return reads + Counter(self.outputs.values())

    def with_nodes(self, nodes: Iterable[Node]) -> "Graph":
        """A copy with other nodes, whose outputs keep their infos."""
        fields: dict[str, Any] = {name: copy(value) for name, value in vars(self).items()}
        return replace(Graph(**fields), nodes=list(nodes))

    def with_input_shapes(self, shapes: Mapping[str, Shape]) -> "Graph":
        if all(self.infos[name].shape == shape for name, shape in shapes.items()):
            return self
        graph = self.with_nodes([])
        graph.infos |= {name: self.infos[name].like(shape) for name, shape in shapes.items()}
        for node in self.nodes:
            graph.append(node)
        return graph


def check_node_count(name: str, count: int) -> None:
    if count > MAX_NODES:
        raise ModelError(f"{name} has more than the {MAX_NODES:,} nodes supported: split it")
