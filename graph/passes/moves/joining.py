"""A run of moves becomes one gather of rows, or none if they cancel.

A move adds no node here; it only changes the table of where a value's rows lie. A node that
computes each row by itself takes them as they lie, and passes the table on. So a residual stream
stays in the order of one block's windows until the next block needs another.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from weftcl.core.data_types import Array, Shape
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.copies import Concatenate, Gather, GatherOrZero, Pad, Reshape, Slice
from weftcl.graph.ir.operators.elementwise import Elementwise
from weftcl.graph.passes.dead_nodes import drop_dead_nodes
from weftcl.graph.passes.moves import tables
from weftcl.graph.passes.moves.kinds import MOVES, moves_rows, row_operands
from weftcl.graph.passes.moves.sharing import share_gathers
from weftcl.graph.passes.reshapes import origins, reshaped


def join_moves(graph: Graph) -> Graph:
    """The graph stays as it is unless this saves launches, and copies no more."""
    if not _may_gain(graph):
        return graph
    rewrite = _Rewrite(graph)
    for node in graph.nodes:
        rewrite.visit(node)
    for value in graph.outputs.values():
        rewrite.fetch(value)
    result = share_gathers(drop_dead_nodes(rewrite.result), rewrite.gathered)
    before, after = _copies(graph), _copies(result)
    return result if len(after) < len(before) and sum(after) <= sum(before) else graph


def _may_gain(graph: Graph) -> bool:
    """Whether a move of rows leads to another, or to arithmetic with a second tensor."""
    producers, origin = graph.producers(), origins(graph)
    for node in graph.nodes:
        if isinstance(node.operator, MOVES | Elementwise):
            given = [origin[value] for value in node.inputs if value]
            sources = (producers[value] for value in given if value in producers)
            if any(moves_rows(graph, source) for source in sources) and (
                moves_rows(graph, node) or len(set(row_operands(graph, node))) > 1
            ):
                return True
    return False


def _copies(graph: Graph) -> list[int]:
    """The elements that each launch of a move copies."""
    sizes = []
    for node in graph.nodes:
        if isinstance(node.operator, MOVES | Gather):
            copied = node.inputs if isinstance(node.operator, Concatenate) else node.outputs
            if isinstance(node.operator, Pad):  # It fills, and then copies.
                copied = (node.output, node.src)
            sizes += [graph.infos[value].size for value in copied if value]
    return sizes


@dataclass(frozen=True)
class _Rows:
    """Whatever their shapes, the value is `source.reshape(-1, width)[table]`."""

    source: str
    width: int
    table: Array


class _Rewrite:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._infos = graph, graph.infos
        self.result = graph.with_nodes([])
        self.gathered: set[str] = set()
        """The results of the gathers that were added, but for those that add zeros."""
        self._producers, self._origins = graph.producers(), origins(graph)
        self._narrowest = _narrowest_ahead(graph)
        self._rows: dict[str, _Rows] = {}
        self._fetched: set[str] = set()
        self._gathers: defaultdict[str, list[tuple[_Rows, str]]] = defaultdict(list)
        self._ages: dict[str, int] = {}

    def visit(self, node: Node) -> None:
        if isinstance(node.operator, Reshape) and node.src in self._rows:
            self._rows[node.output] = self._rows[node.src]
        elif not (self._note_move(node) or self._run_as_stored(node)):
            for value in filter(None, node.inputs):
                self.fetch(value)
            self._emit(node)

    def fetch(self, value: str) -> None:
        """Make sure that `value` exists under its own name."""
        if value not in self._rows or value in self._fetched:
            return
        self._fetched.add(value)
        rows, node, shape = self._rows[value], self._producers[value], self._infos[value].shape
        is_lone_slice = isinstance(node.operator, Slice) and node.src not in self._rows
        if is_lone_slice and not tables.is_in_order(rows.table, self._count(rows)):
            self._emit(node)  # It needs no table, and an expression reads it in place.
        elif (made := self._gather(rows, shape, value)) != value:
            self._emit(Node(value, Reshape(shape), (made,), (value,)))

    def _note_move(self, node: Node) -> bool:
        values = [value for value in node.inputs if value]
        # Rows that lie side by side are still rows, as when neighbouring pixels merge.
        joins = isinstance(node.operator, Concatenate) and all(v in self._rows for v in values)
        if not (joins or moves_rows(self._graph, node)):
            return False
        parts = [self._rows_of(value) for value in values]
        first = parts[0]
        if not all((part.source, part.width) == (first.source, first.width) for part in parts):
            return False
        shapes = [self._infos[value].shape for value in values]
        table = tables.moved(node.operator, [part.table for part in parts], shapes)
        self._rows[node.output] = replace(first, table=table)
        return True

    def _run_as_stored(self, node: Node) -> bool:
        """In the order of the newest operand, whose kernel may then take this node in."""
        if not any(value in self._rows for value in node.inputs):
            return False
        if not (values := row_operands(self._graph, node)):
            return False
        newest = max(values, key=self._age)
        lead, info = self._rows.get(newest), self._infos[node.output]
        if lead is None or self._narrowest[node.output] > lead.width:
            return False
        if not (info.shape[-1] and all(self._is_in_whole_rows(value) for value in values)):
            return False
        count = self._count(lead)
        if tables.is_in_order(lead.table, count) or not tables.is_permutation(lead.table, count):
            return False
        stored = {}
        for value in filter(None, node.inputs):
            if value in values:
                rows, shape = self._rows_of(value), self._infos[value].shape
                rows = replace(rows, table=tables.rearranged(rows.table, lead.table))
                stored[value] = reshaped(self.result, self._gather(rows, shape), shape)
            else:
                self.fetch(value)
        output = self.result.unused_name(f"{node.output}/reordered")
        self.result.infos[output] = info
        inputs = tuple(value and stored.get(value, value) for value in node.inputs)
        self._emit(replace(node, inputs=inputs, outputs=(output,)))
        self._rows[node.output] = _Rows(output, info.shape[-1], lead.table)
        return True

    def _is_in_whole_rows(self, value: str) -> bool:
        shape = self._infos[value].shape
        return self._rows[value].width == shape[-1] if value in self._rows else shape[-1] > 0

    def _rows_of(self, value: str) -> _Rows:
        """In rows that the value's own last axis does not cut."""
        shape, rows = self._infos[value].shape, self._rows.get(value)
        if rows and shape[-1] % rows.width == 0:
            return rows
        self.fetch(value)
        source = value if rows else self._origins[value]
        return _Rows(source, shape[-1], tables.in_order(math.prod(shape[:-1])))

    def _gather(self, rows: _Rows, shape: Shape, name: str = "") -> str:
        """A value with these rows. If it is new, it has `shape` and `name` where it can."""
        graph, count = self.result, self._count(rows)
        if tables.is_in_order(rows.table, count):
            return rows.source
        for known, made in self._gathers[rows.source]:
            if known.width == rows.width and tables.are_equal(known.table, rows.table):
                return made
        fits = shape[-1] == rows.width
        table = rows.table.reshape(shape[:-1]) if fits else rows.table
        name = name if name and fits else graph.unused_name(f"{name or rows.source}/gathered")
        matrix = reshaped(graph, rows.source, (count, rows.width))
        operator = GatherOrZero() if tables.has_zeros(table) else Gather()
        indices = graph.add_constant(f"{name}/rows", table)
        graph.append(Node(name, operator, (matrix, indices), (name,)))
        self._gathers[rows.source].append((rows, name))
        if not isinstance(operator, GatherOrZero):
            self.gathered.add(name)
        return name

    def _count(self, rows: _Rows) -> int:
        return self.result.infos[rows.source].size // rows.width

    def _age(self, value: str) -> int:
        source = self._rows[value].source if value in self._rows else self._origins[value]
        return self._ages.get(source, 0)

    def _emit(self, node: Node) -> None:
        self.result.nodes.append(node)
        self._ages.update(dict.fromkeys(node.outputs, len(self.result.nodes)))


def _narrowest_ahead(graph: Graph) -> dict[str, int]:
    """For each value, the narrowest rows at which a gather that it puts off could be made."""
    needed: defaultdict[str | None, list[int]] = defaultdict(list)
    narrowest: dict[str, int] = {}
    for value in graph.outputs.values():
        needed[value] += graph.infos[value].shape[-1:]
    for node in reversed(graph.nodes):
        width = (1, *graph.infos[node.output].shape)[-1]
        narrowest[node.output] = min(width, max(needed[node.output], default=width))
        passed_on = row_operands(graph, node)
        for value in filter(None, node.inputs):
            own = graph.infos[value].shape[-1:]
            needed[value] += [narrowest[node.output]] if value in passed_on else own
    return narrowest
