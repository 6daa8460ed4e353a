"""Moving images to NHWC, and cancelling transposes and reshapes.

A transpose or a reshape adds no node here; it only changes the note of how a value lies in
memory. Most operators can work on any order of axes, and so pass that order on. Elements move
only for an operator that needs another order than they have.
"""

import bisect
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from weftcl.core.arguments import axis_indices
from weftcl.core.data_types import DataLayout, Shape
from weftcl.core.layer_info import PoolingLayerInfo, PoolingType
from weftcl.core.operation_info import ReductionOperation
from weftcl.core.shapes import channel_axis
from weftcl.core.symbolic import guarded
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators import Operator, Order, Trait, arranged, copies
from weftcl.graph.ir.operators.normalization import LayerNormalization
from weftcl.graph.ir.operators.products import FullyConnected
from weftcl.graph.ir.operators.reductions import Pooling, Reduction

_GLOBAL_POOLS = {ReductionOperation.MEAN: PoolingType.AVG, ReductionOperation.MAX: PoolingType.MAX}


def settle_layouts(graph: Graph) -> Graph:
    rewrite = _Rewrite(graph)
    for node in graph.nodes:
        rewrite.visit(node)
    for name, value in graph.outputs.items():
        rewrite.result.outputs[name] = rewrite.fetch(value)
    return rewrite.result


@dataclass(frozen=True)
class _Stored:
    """`source`, whatever its shape, holds the elements of `value.transpose(order)`."""

    source: str
    order: Order


class _Rewrite:
    def __init__(self, graph: Graph) -> None:
        self._infos = graph.infos
        self.result = graph.with_nodes([])
        self.result.infos = {
            name: info.like(data_layout=DataLayout.NHWC) for name, info in graph.infos.items()
        }
        self._stored = {
            name: _Stored(name, self._natural(name)) for name in (*graph.inputs, *graph.constants)
        }
        self._readers = {node.src: node.operator for node in graph.nodes}
        self._moves: dict[str, list[tuple[Operator, str]]] = defaultdict(list)
        """Of each source. They are no keys, since hashing a symbolic shape would pin it."""

    def visit(self, node: Node) -> None:
        src = node.src
        stored, shape = self._stored[src], self._infos[src].shape
        match node.operator:
            case copies.Permute(order):
                axes = axis_indices(order, shape)
                self._stored[node.output] = _Stored(
                    stored.source, tuple(map(axes.index, stored.order))
                )
            case copies.Reshape():
                before, after = _reshape_orders(shape, stored.order, self._infos[node.output].shape)
                self._stored[node.output] = _Stored(self._elements(src, before), after)
            case operator if Trait.ELEMENTWISE in operator.traits and len(node.inputs) == 1:
                self._emit(
                    node, [stored.source], stored.order, self.result.infos[stored.source].shape
                )
            case Reduction():
                self._reduce(node, node.operator, stored.order)
            case operator if Trait.CHANNELS_LAST in operator.traits:
                self._filter(node)
            case LayerNormalization() if isinstance(self._readers.get(node.output), FullyConnected):
                # The layer needs this order anyway, and so will a residual connection around it.
                self._stored[src] = _Stored(self.fetch(src), self._natural(src))
                self._follow(node, self._natural(src))
            case copies.Pad() if next_order := self._order_read(node.output):
                self._follow(node, next_order)  # So that a convolution can take it over.
            case _:
                self._follow(node, self._largest_order(node))

    def fetch(self, value: str, order: Order | None = None) -> str:
        """`value.transpose(order)`. A longer `order` first gives it leading axes of extent 1."""
        order = order or self._natural(value)
        extra = len(order) - len(self._natural(value))
        source = self._elements(value, tuple(axis - extra for axis in order if axis >= extra))
        return self._moved(value, order, source)

    def _elements(self, value: str, order: Order) -> str:
        """As `fetch`, but of any shape."""
        stored, shape = self._stored[value], self._infos[value].shape
        have, want = ([axis for axis in axes if shape[axis] != 1] for axes in (stored.order, order))
        if have == want or 0 in shape:
            return stored.source
        source = self._moved(value, stored.order, stored.source)
        return self._moved(value, order, source, tuple(map(stored.order.index, order)))

    def _moved(self, value: str, order: Order, source: str, permutation: Order = ()) -> str:
        """`value` in `order`, which a permutation, or else a reshape, makes of `source`."""
        graph, own = self.result, self._infos[value].shape
        shape = arranged((1,) * (len(order) - len(own)) + own, order)
        if not permutation and graph.infos[source].shape == shape:
            return source
        operator = copies.Permute(permutation) if permutation else copies.Reshape(shape)
        output = next((made for own, made in self._moves[source] if own == operator), None)
        if output is None:
            output = value if order == self._natural(value) else graph.unused_name(f"{value}/moved")
            graph.infos[output] = graph.infos[source].like(shape)
            if (array := graph.constants.get(source)) is None:
                graph.nodes.append(Node(output, operator, (source,), (output,)))
            else:
                graph.constants[output] = (
                    array.transpose(permutation) if permutation else array.reshape(shape)
                )
                graph.stored_like(output, source)
            self._moves[source].append((operator, output))
        return output

    def _filter(self, node: Node) -> None:
        src = self._infos[node.src]
        inputs = [
            value and self.fetch(value, self._channels_last(value, src)) for value in node.inputs
        ]
        self._emit(node, inputs, self._channels_last(node.output, src))

    def _channels_last(self, value: str, src: TensorInfo) -> Order:
        """For the images and weights of a filter over `src`. Its vectors stay as they are."""
        axes, channels = self._natural(value), channel_axis(src) - len(src.shape)
        if -channels > len(axes):
            return axes
        return (*(axis for axis in axes if axis != axes[channels]), axes[channels])

    def _order_read(self, value: str) -> Order | None:
        reader, info = self._readers.get(value), self._infos[value]
        if isinstance(reader, copies.Permute):
            return axis_indices(reader.order, info.shape)
        filters = reader and Trait.CHANNELS_LAST in reader.traits
        return self._channels_last(value, info) if filters else None

    def _largest_order(self, node: Node) -> Order:
        """That of the input which would cost most to move."""
        natural = self._natural(node.output)
        candidates = (
            (self._infos[value].size, order != natural, order)
            for value in filter(None, node.inputs)
            if len(order := self._stored[value].order) == len(natural)
            and self._stored[value].source not in self.result.constants
        )
        return max(candidates, default=(0, False, natural))[-1]

    def _follow(self, node: Node, order: Order) -> None:
        """Run in `order`, if the operator can."""
        natural = self._natural(node.output)
        operator = node.operator.transposed(order, self._infos[node.src])
        if operator is None:
            self._emit(node, [value and self.fetch(value) for value in node.inputs], natural)
        else:
            inputs = [value and self.fetch(value, order) for value in node.inputs]
            self._emit(replace(node, operator=operator), inputs, order)

    def _reduce(self, node: Node, operator: Reduction, order: Order) -> None:
        src = node.src
        info = self._infos[src]
        axes = axis_indices(operator.axes, info.shape)
        places = tuple(sorted(map(order.index, axes)))
        reduction: Operator = replace(operator, axes=places, keep_dims=True)
        is_image = len(order) == 4 and info.data_type.is_float and info.size > 0
        if is_image and places == (1, 2) and operator.operation in _GLOBAL_POOLS:
            reduction = Pooling(PoolingLayerInfo(_GLOBAL_POOLS[operator.operation]))
        shape = tuple(1 if axis in axes else info.shape[axis] for axis in order)
        kept = [axis for axis in sorted(order) if operator.keep_dims or axis not in axes]
        result_order = tuple(kept.index(axis) for axis in order if axis in kept)
        self._emit(replace(node, operator=reduction), [self.fetch(src, order)], result_order, shape)

    def _emit(
        self, node: Node, inputs: Sequence[str | None], order: Order, shape: Shape | None = None
    ) -> None:
        graph = self.result
        for value in node.outputs:
            name, info = value, graph.infos[value]
            if len(info.shape) != len(order):  # A further output, such as a count.
                order = self._natural(value)
            own = arranged(info.shape, order) if shape is None else shape
            if (order, own) != (self._natural(value), info.shape):
                name = graph.unused_name(f"{value}/moved")
                graph.infos[name], graph.moved[name] = info.like(own), (value, order)
            self._stored[value] = _Stored(name, order)
        outputs = tuple(self._stored[value].source for value in node.outputs)
        graph.nodes.append(replace(node, inputs=tuple(inputs), outputs=outputs))

    def _natural(self, value: str) -> Order:
        return tuple(range(len(self._infos[value].shape)))


@guarded
def _reshape_orders(old: Shape, order: Order, new: Shape) -> tuple[Order, Order]:
    """Orders of the old and of the new axes that lay out the elements alike, close to `order`.

    A reshape only splits and merges within groups of neighbouring axes, so each group can keep
    its place in memory. Axes of extent 1 stay where they are.
    """
    if 0 in old:
        return order, tuple(range(len(new)))
    before, after = (
        {axis: math.prod(shape[:axis]) for axis, n in enumerate(shape) if n != 1}
        for shape in (old, new)
    )
    bounds = sorted(set(before.values()) & set(after.values()))
    stored = [axis for axis in order if axis in before]
    groups = [bisect.bisect(bounds, before[axis]) for axis in stored]
    # A scattered group gathers at its first axis, unless the innermost axis is most of it, as a
    # pixel's channels are when neighbouring pixels merge.
    innermost = [
        old[axis] for axis, group in zip(stored, groups, strict=True) if group == groups[-1]
    ]
    if innermost and innermost[-1] > max(innermost[:-1], default=0):
        groups = [*(group for group in groups if group != groups[-1]), groups[-1]]

    def regrouped(starts: Mapping[int, int], rank: int) -> Order:
        axes = iter(
            sorted(starts, key=lambda axis: groups.index(bisect.bisect(bounds, starts[axis])))
        )
        return tuple(next(axes) if axis in starts else axis for axis in range(rank))

    return regrouped(before, len(old)), regrouped(after, len(new))
