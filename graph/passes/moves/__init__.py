"""Joining the transposes, slices and rolls that move whole rows, such as those around windows."""

from weftcl.graph.passes.moves.joining import join_moves

__all__ = ["join_moves"]
