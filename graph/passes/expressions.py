"""Fusing subgraphs of elementwise nodes into single launches.

Each value keeps its rounding, so the results have the bits that separate launches give.
"""

import heapq
from collections import defaultdict

from weftcl.core.data_types import DataType
from weftcl.core.expression_info import ExpressionInfo, Load, Store, Term
from weftcl.core.rules.elementwise import is_term_type
from weftcl.core.type_rules import arithmetic_type
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators import Trait
from weftcl.graph.ir.operators.copies import Reshape, Resize, Tile
from weftcl.graph.ir.operators.elementwise import Expression
from weftcl.graph.passes.dead_nodes import drop_dead_nodes

# A device need take only 1,024 bytes of arguments. Each tensor has 72, and each coefficient 4.
_MOST_TENSORS, _MOST_COEFFICIENTS = 10, 48
_MOST_NODES = 32


def fuse_expressions(graph: Graph) -> Graph:
    """Each subgraph grows backwards from its last node, and takes that node's place."""
    places = _Places(graph := _with_broadcast_resizes(graph))
    nodes: list[Node] = []
    for place, node in reversed(list(enumerate(graph.nodes))):
        if places.runs_at[place] == place:
            nodes.append(_Subgraph(places, place).fused() if places.is_term(node) else node)
    return drop_dead_nodes(graph.with_nodes(reversed(nodes)))


def _with_broadcast_resizes(graph: Graph) -> Graph:
    """Upsampling that only repeats pixels becomes a broadcast, if one term alone reads it."""
    result, infos, uses, places = graph.with_nodes([]), graph.infos, graph.uses(), _Places(graph)
    readers = {value: node for node in graph.nodes for value in node.inputs}
    for node in graph.nodes:
        whole, reader = infos[node.output], readers.get(node.output)
        if (
            isinstance(node.operator, Resize)
            and (reader and uses[node.output] == 1 and places.is_term(reader))
            and infos[reader.output].size == whole.size
            and (broadcast := node.operator.as_broadcast(infos[node.src]))
        ):
            src = result.add_node(f"{node.output}/pixels", Reshape(broadcast[0]), node.src)
            tiled = result.add_node(f"{node.output}/repeated", Tile(broadcast[1]), src)
            node = Node(node.name, Reshape(whole.shape), (tiled,), node.outputs)
        result.nodes.append(node)
    return result


class _Places:
    """Where each value is written and read, in the order of the nodes."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.runs_at = list(range(len(graph.nodes)))
        """For each node: its own place, or that of the subgraph which it has joined."""
        self.writer = {value: at for at, node in enumerate(graph.nodes) for value in node.outputs}
        self._readers: defaultdict[str | None, list[int]] = defaultdict(list)
        for place, node in enumerate(graph.nodes):
            for value in node.inputs:
                self._readers[value].append(place)

    def reads_of(self, value: str) -> set[int]:
        """The host reads the graph's outputs after the last node."""
        by_host = {len(self.runs_at)} if value in self.graph.outputs.values() else set()
        return {self.runs_at[place] for place in self._readers[value]} | by_host

    def types_of(self, node: Node) -> list[DataType]:
        """Of its operands, and then of its result."""
        return [self.graph.infos[value].data_type for value in (*node.inputs, node.output) if value]

    def is_term(self, node: Node) -> bool:
        types = self.types_of(node)
        return (
            node.operator.as_term((), types[-1]) is not None
            and not any(data_type.is_quantized for data_type in types)
            and is_term_type(types[-1], arithmetic_type(*types))
        )


class _Subgraph:
    def __init__(self, places: _Places, last: int) -> None:
        self._places, self._graph, self._last = places, places.graph, last
        self._nodes: list[Node] = []
        """The last first."""
        self._arithmetic: set[DataType] = set()
        self._compared: set[str | None] = set()
        """What a discontinuous operator reads stays in memory, where a check can see its bits."""
        self._candidates = [-last]
        while self._candidates and len(self._nodes) < _MOST_NODES:
            place = -heapq.heappop(self._candidates)
            if place == last or (places.runs_at[place] == place and self._admits(place)):
                self._add(place)

    def fused(self) -> Node:
        """One node for all of them, or the last if that would save no launch."""
        nodes, last = self._nodes, self._nodes[0]
        inputs, info, outputs = self._described(nodes)
        if len(info.terms) == 1 and not self._reads_views(nodes):
            for node in nodes[1:]:
                place = self._places.writer[node.output]
                self._places.runs_at[place] = place
            return last
        return Node(last.name, Expression(info), inputs, outputs)

    def _admits(self, place: int) -> bool:
        node, infos = self._graph.nodes[place], self._graph.infos
        if not (isinstance(node.operator, Reshape) or self._places.is_term(node)):
            return False
        reads, info = self._places.reads_of(node.output), infos[node.output]
        # A smaller value would be computed again for each element that it is broadcast to.
        if min(reads) < self._last or info.size != infos[self._nodes[0].output].size:
            return False
        if node.output in self._compared and info.data_type.is_float:
            return False
        if isinstance(node.operator, Reshape):  # Stored, it would be a copy in place of a view.
            return reads == {self._last}
        if len(self._arithmetic | self._types(node)) > 1:
            return False
        inputs, expression, outputs = self._described([*self._nodes, node])
        links = (link for term in expression.terms for link in term.activations)
        return (
            len(inputs) + len(outputs) <= _MOST_TENSORS
            and sum(len(link.parameters) for link in links) <= _MOST_COEFFICIENTS
        )

    def _add(self, place: int) -> None:
        node = self._graph.nodes[place]
        self._places.runs_at[place] = self._last
        self._nodes.append(node)
        if not isinstance(node.operator, Reshape):
            self._arithmetic |= self._types(node)
        if Trait.DISCONTINUOUS in node.operator.traits:
            self._compared.update(node.inputs)
        for value in node.inputs:
            if value in self._places.writer:
                heapq.heappush(self._candidates, -self._places.writer[value])

    def _types(self, node: Node) -> set[DataType]:
        """The type that the node computes in. For truth values alone, any will do."""
        types = self._places.types_of(node)
        return set() if set(types) == {DataType.BOOL} else {arithmetic_type(*types)}

    def _reads_views(self, nodes: list[Node]) -> bool:
        return any(self._source(value)[0] != value for n in nodes for value in n.inputs if value)

    def _source(self, value: str) -> tuple[str, tuple[slice, ...]]:
        """The value that `value` is a view of, and its slices."""
        if value in self._places.writer:
            node = self._graph.nodes[self._places.writer[value]]
            if (slices := node.operator.as_view(self._graph.infos[node.src])) is not None:
                return node.src, slices
        return value, ()

    def _described(
        self, nodes: list[Node]
    ) -> tuple[tuple[str, ...], ExpressionInfo, tuple[str, ...]]:
        """The inputs, the expression and the outputs of `nodes`, which come the last first."""
        infos, computed = self._graph.infos, {node.output for node in nodes}

        def read(node: Node, value: str) -> tuple[str, tuple[int, ...]]:
            is_whole = infos[value].size == infos[node.output].size
            return value, infos[value if is_whole else node.output].shape

        reads = [read(n, v) for n in reversed(nodes) for v in n.inputs if v and v not in computed]
        loaded = [each for index, each in enumerate(reads) if each not in reads[:index]]
        numbers: dict[str, int] = {}
        terms: list[Term] = []
        for node in reversed(nodes):
            operands = tuple(
                numbers[value] if value in computed else loaded.index(read(node, value))
                for value in node.inputs
                if value
            )
            if term := node.operator.as_term(operands, infos[node.output].data_type):
                terms.append(term)
            numbers[node.output] = len(loaded) + len(terms) - 1 if term else operands[0]
        outputs = tuple(
            n.output
            for n in nodes
            if n is nodes[0] or self._places.reads_of(n.output) != {self._last}
        )
        sources = [self._source(value) for value, _ in loaded]
        loads = (Load(shape, view[1]) for (_, shape), view in zip(loaded, sources, strict=True))
        stores = (Store(numbers[v], infos[v].shape, infos[v].data_layout) for v in outputs)
        info = ExpressionInfo(tuple(loads), tuple(terms), tuple(stores))
        return tuple(value for value, _ in sources), info, outputs
