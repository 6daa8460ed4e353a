"""Functions from graph to graph. A value that survives a pass keeps its name and its meaning."""

from weftcl.core.data_types import DataType
from weftcl.graph.ir.graph import Graph
from weftcl.graph.passes.activations import recognize_activations
from weftcl.graph.passes.attention import merge_projections, recognize_attention
from weftcl.graph.passes.compounds import recognize_compounds
from weftcl.graph.passes.dead_nodes import drop_dead_nodes
from weftcl.graph.passes.dynamic_quantization import scale_integer_products
from weftcl.graph.passes.fusion import fold_into_layers, fold_statistics, fuse_epilogues
from weftcl.graph.passes.layout import settle_layouts
from weftcl.graph.passes.moves import join_moves
from weftcl.graph.passes.precision import set_precision
from weftcl.graph.passes.quantization import use_floats, use_integers
from weftcl.graph.passes.rotary import recognize_rotary
from weftcl.graph.passes.rows import fuse_rows
from weftcl.graph.passes.tied_weights import share_tied_weights

_ANY_PRECISION = (
    recognize_attention,
    settle_layouts,
    recognize_rotary,
    scale_integer_products,
    recognize_activations,
    recognize_compounds,
    fold_into_layers,
    merge_projections,
    join_moves,
)


def optimize(graph: Graph, data_type: DataType | None) -> Graph:
    """The graph that a plan runs. Weights are folded before they are rounded to `data_type`."""
    if data_type is not None:
        graph = use_floats(graph)
    for step in _ANY_PRECISION:
        graph = step(drop_dead_nodes(graph))
    if data_type is not None:
        graph = set_precision(drop_dead_nodes(graph), data_type)
    graph = drop_dead_nodes(fuse_epilogues(drop_dead_nodes(graph)))
    if data_type is None:
        graph = drop_dead_nodes(use_integers(graph))
    return drop_dead_nodes(fuse_rows(share_tied_weights(fold_statistics(graph))))
