"""Quantised tensors: the numbers that they stand for, and their product in integers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weftcl.validation.reference.copies import quantize
from weftcl.validation.reference.result import Array, Result

# No tolerance of this magnitude reaches half a step, so with its rounding none reaches a whole one.
_LARGEST_MAGNITUDE = 2.0**13


def steps(stored: Array, offset: int) -> Array:
    return stored.astype(np.int64) - offset


def real(stored: Array, scales: Sequence[float], offset: int, axis: int) -> Array:
    """There is one scale, or one for each index of `axis`."""
    along = np.ones(max(stored.ndim, 1), int)
    along[axis] = -1
    return np.reshape(steps(stored, offset) * np.reshape(scales, along), stored.shape)


def requantized(result: Result, scale: float, offset: int, dtype: np.dtype[np.integer]) -> Result:
    limits = np.iinfo(dtype)
    stored = quantize(result, scale, offset, (limits.min, limits.max))
    return replace(stored, magnitude=np.minimum(stored.magnitude + 256, _LARGEST_MAGNITUDE))
