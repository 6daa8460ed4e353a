"""Stable sorting, with NaN as the greatest key."""

import numpy as np

from weftcl.validation.reference.result import Array


def order(keys: Array, axis: int, *, descending: bool) -> Array:
    """The positions along `axis` in sorted order."""
    if not descending:
        return np.argsort(keys, axis, kind="stable")
    # Equal keys come out last first, twice over.
    backwards = np.argsort(np.flip(keys, axis), axis, kind="stable")
    return np.asarray(keys.shape[axis] - 1 - np.flip(backwards, axis))
