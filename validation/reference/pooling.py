"""Max and average pooling."""

import math

import numpy as np

from weftcl.validation.reference.result import Algorithm, Array, Result
from weftcl.validation.reference.sliding import Sliding

_TAPS = (-2, -1)


def max_pool(x: Array, size: tuple[int, ...], sliding: Sliding) -> Result:
    return Result.exact(sliding.patches(x, size, fill=-math.inf, beyond=-math.inf).max(_TAPS))


def average_pool(
    x: Array, size: tuple[int, ...], sliding: Sliding, *, exclude_padding: bool
) -> Result:
    ones = np.ones((1, *x.shape[1:3], 1))
    counts = sliding.patches(ones, size, fill=0 if exclude_padding else 1).sum(_TAPS)
    value, magnitude = (sliding.patches(v, size).sum(_TAPS) / counts for v in (x, np.abs(x)))
    return Result(value, magnitude, Algorithm.SUM, terms=math.prod(size))
