"""Functions from graph to graph. A value that survives a pass keeps its name and its meaning."""

from weftcl.core.data_types import DataType
from weftcl.graph.graph import Graph
from weftcl.graph.passes.dead_nodes import drop_dead_nodes
from weftcl.graph.passes.fusion import fuse_layers
from weftcl.graph.passes.precision import set_precision


def optimize(graph: Graph, data_type: DataType | None) -> Graph:
    """The graph that a plan runs. Weights are folded before they are rounded to `data_type`."""
    graph = fuse_layers(drop_dead_nodes(graph))
    if data_type is not None:
        graph = set_precision(drop_dead_nodes(graph), data_type)
    return drop_dead_nodes(graph)
