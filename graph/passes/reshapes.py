"""Looking through reshapes, which keep the order of elements and are views in a plan."""

from collections import Counter
from collections.abc import Mapping

from weftcl.core.data_types import Shape
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.copies import Reshape


def origins(graph: Graph) -> dict[str, str]:
    """For each value, the one of which it is a reshape, or else itself."""
    found = {value: value for value in graph.infos}
    for node in graph.nodes:
        if isinstance(node.operator, Reshape):
            found[node.output] = found[node.src]
    return found


def sole_producer(
    value: str, producers: Mapping[str, Node], uses: Counter[str | None]
) -> Node | None:
    """The node behind any reshapes, unless something else reads its result."""
    while uses[value] == 1 and (node := producers.get(value)):
        if not isinstance(node.operator, Reshape):
            return node if len(node.outputs) == 1 else None
        value = node.src
    return None


def reshaped(graph: Graph, value: str, shape: Shape) -> str:
    """`value` in `shape`, by a new last node if it needs one."""
    if graph.infos[value].shape == shape:
        return value
    return graph.add_node(f"{value}/reshaped", Reshape(shape), value)
