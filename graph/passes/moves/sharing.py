"""Gathering before a normalisation, if a residual connection gathers its input in the same way."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.copies import Reshape
from weftcl.graph.passes.dead_nodes import drop_dead_nodes
from weftcl.graph.passes.moves import tables
from weftcl.graph.passes.moves.kinds import row_operands
from weftcl.graph.passes.reshapes import origins, reshaped, sole_producer


def share_gathers(graph: Graph, gathered: Container[str]) -> Graph:
    """gather(f(x)) becomes f(gather(x)). `gathered` names the gathers of matrices' rows."""
    producers, uses, origin = graph.producers(), graph.uses(), origins(graph)
    gathers: defaultdict[str, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        if node.output in gathered:
            gathers[origin[node.src]].append(node)

    def twin_of(gather: Node, layer: Node) -> Node | None:
        infos, table = graph.infos, graph.constants[gather.inputs[1] or ""]
        own, matrix = infos[layer.output].shape, infos[gather.src].shape
        if row_operands(graph, layer) != [layer.src] or infos[layer.src].shape != own:
            return None
        if own[-1] != matrix[-1] or table.size != matrix[0]:
            return None
        for twin in gathers[origin[layer.src]]:
            other = graph.constants[twin.inputs[1] or ""]
            if infos[twin.src].shape == matrix and tables.are_equal(table, other):
                return twin
        return None

    result, made = graph.with_nodes([]), set[str]()
    for node in graph.nodes:
        if node.output in made:
            continue
        layer = sole_producer(node.src, producers, uses) if node.output in gathered else None
        if layer and (twin := twin_of(node, layer)):
            if twin.output not in made:
                matrix = reshaped(result, layer.src, graph.infos[twin.src].shape)
                result.nodes.append(replace(twin, inputs=(matrix, twin.inputs[1])))
                made.add(twin.output)
            src = reshaped(result, twin.output, graph.infos[layer.src].shape)
            output = result.unused_name(f"{layer.output}/reordered")
            result.append(replace(layer, inputs=(src, *layer.inputs[1:]), outputs=(output,)))
            node = Node(node.name, Reshape(graph.infos[node.output].shape), (output,), node.outputs)
        result.nodes.append(node)
        made.add(node.output)
    return drop_dead_nodes(result)
