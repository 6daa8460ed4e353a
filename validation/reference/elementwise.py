"""Arithmetic, element by element."""

import numpy as np

from weftcl.validation.reference.result import Array, Result


def add(a: Array, b: Array) -> Result:
    return Result.exact(a).plus(b)


def batch_normalization(
    x: Array, mean: Array, var: Array, gamma: Array | None, beta: Array | None, epsilon: float
) -> Result:
    """The channels are the last axis."""
    scale = (1 if gamma is None else gamma) / np.sqrt(var + epsilon)
    return Result.exact(x).plus(mean, -1).scaled(scale).plus(beta)
