"""Telling the nodes that only move rows from those that compute each row by itself.

A row is a run of the last axis: a pixel's channels, or a token's features.
"""

import math

from weftcl.core.operation_info import PaddingMode
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.copies import Concatenate, Pad, Permute, Slice

MOVES = Concatenate | Pad | Permute | Slice
# A table has four bytes for each row, and the host makes it for each shape.
_LEAST_WIDTH, _MOST_ROWS = 16, 2**22


def moves_rows(graph: Graph, node: Node) -> bool:
    """Whether it only moves rows or adds rows of zeros, and a table of them would be small."""
    if not isinstance(node.operator, MOVES) or node.src in graph.constants:
        return False
    if isinstance(pad := node.operator, Pad) and (pad.mode, pad.value) != (PaddingMode.CONSTANT, 0):
        return False
    infos = [graph.infos[value] for value in (*node.inputs, node.output) if value]
    last = len(infos[0].shape) - 1
    if last < 1 or any(not info.data_type.is_float for info in infos):
        return False
    axes = node.operator.parallel_axes(*graph.operand_infos(node))  # type: ignore[arg-type]
    return (
        set(axes.get(last, ())) == {last}
        and infos[0].shape[-1] >= _LEAST_WIDTH
        and all(0 < math.prod(info.shape[:-1]) <= _MOST_ROWS for info in infos)
    )


def row_operands(graph: Graph, node: Node) -> list[str]:
    """The operands whose rows give the result's rows one by one, in whatever order they lie.

    There are none unless every other operand is the same for all rows.
    """
    result = graph.infos[node.output]
    leading = range(len(result.shape) - 1)
    if len(node.outputs) > 1 or not (leading and result.data_type.is_float):
        return []
    axes = node.operator.parallel_axes(*graph.operand_infos(node))
    if not all(axis in axes for axis in leading):
        return []
    found, shared = [], []
    for index, value in enumerate(node.inputs):
        if value is None:
            continue
        info = graph.infos[value]
        follows = all(axes[axis][index : index + 1] == (axis,) for axis in leading)
        if follows and info.shape[:-1] == result.shape[:-1] and info.data_type.is_float:
            found.append(value)
        elif node.operator.operands[index : index + 1] == ("weights",) or all(
            extent == 1 for extent in info.shape[:-1]
        ):
            shared.append(value)
        else:
            return []
    return [] if any(value in shared or value in graph.constants for value in found) else found
