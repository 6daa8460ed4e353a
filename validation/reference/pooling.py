"""Max and average pooling."""

import math

import numpy as np

from weftcl.validation.reference.result import Algorithm, Array, Result
from weftcl.validation.reference.sliding import Sliding


def max_pool(x: Array, size: tuple[int, ...], sliding: Sliding) -> Result:
    return Result.exact(_windows(x, size, sliding, -math.inf, -math.inf).max(-1))


def max_indices(x: Array, size: tuple[int, ...], sliding: Sliding) -> Result:
    """The flat position in its image of each window's first maximum, or first NaN."""
    windows = _windows(x, size, sliding, -math.inf, -math.inf)
    positions = sliding.positions(x.shape[1:-1], size).reshape(*windows.shape[1:-2], 1, -1)
    wins = (windows == windows.max(-1, keepdims=True)) | np.isnan(windows)
    return Result.exact(np.where(wins & (positions >= 0), positions, x.size).min(-1))


def average_pool(
    x: Array, size: tuple[int, ...], sliding: Sliding, *, exclude_padding: bool
) -> Result:
    counts = divisors(x, size, sliding, exclude_padding=exclude_padding)
    value, magnitude = (_windows(v, size, sliding).sum(-1) / counts for v in (x, np.abs(x)))
    return Result(value, magnitude, Algorithm.SUM, terms=math.prod(size))


def divisors(x: Array, size: tuple[int, ...], sliding: Sliding, *, exclude_padding: bool) -> Array:
    ones = np.ones((1, *x.shape[1:-1], 1))
    return np.asarray(_windows(ones, size, sliding, fill=0 if exclude_padding else 1).sum(-1))


def _windows(
    x: Array, size: tuple[int, ...], sliding: Sliding, fill: float = 0, beyond: float = 0
) -> Array:
    """(batch, *output pixels, channels, tap)."""
    patches = sliding.patches(x, size, fill=fill, beyond=beyond)
    return patches.reshape(*patches.shape[: x.ndim], math.prod(size))
