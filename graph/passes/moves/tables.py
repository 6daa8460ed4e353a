"""Tables of row numbers. A template makes them anew for each shape."""

from collections.abc import Sequence

import numpy as np

from weftcl.core.data_types import Array, Shape
from weftcl.core.symbolic import guarded, traced
from weftcl.graph.ir.operators import Operator
from weftcl.graph.ir.operators.copies import Concatenate, Pad, Permute, Slice

_ZEROS = -1
"""In a table, it stands for a row of zeros."""


@traced
def in_order(rows: int) -> Array:
    return np.arange(rows, dtype=np.int32)


@traced
def moved(move: Operator, tables: Sequence[Array], shapes: Sequence[Shape]) -> Array:
    """The table of a move's result, from those of its operands, whose shapes are given."""
    parts = [table.reshape(*shape[:-1], -1) for table, shape in zip(tables, shapes, strict=True)]
    match move:
        case Permute(order):
            return parts[0].transpose(order).ravel()
        case Slice(slices):
            return parts[0][slices[: parts[0].ndim - 1]].ravel()
        case Concatenate(axis):
            return np.concatenate(parts, axis).ravel()
        case Pad(padding):
            return np.pad(parts[0], padding, constant_values=_ZEROS).ravel()
    raise TypeError(f"{move} is no move")


@traced
def rearranged(table: Array, order: Array) -> Array:
    """`result` such that `result[order]` is `table`."""
    result = np.empty_like(table)
    result[order] = table
    return result


@guarded
def is_in_order(table: Array, rows: int) -> bool:
    return table.size == rows and np.array_equal(table, np.arange(rows))


@guarded
def is_permutation(table: Array, rows: int) -> bool:
    return table.size == rows and bool(np.bincount(table - _ZEROS, minlength=rows + 1)[1:].all())


@guarded
def has_zeros(table: Array) -> bool:
    return bool((table == _ZEROS).any())


@guarded
def are_equal(table: Array, other: Array) -> bool:
    return np.array_equal(table.ravel(), other.ravel())
