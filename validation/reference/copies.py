"""Moving and converting elements."""

from collections.abc import Sequence

import numpy as np

from weftcl.validation.reference.result import Array, Result


def pad(x: Array, padding: Sequence[tuple[int, int]], value: float) -> Result:
    return Result.exact(np.pad(x, padding, constant_values=value))


def dequantize(stored: Array, scale: float, offset: int) -> Result:
    return Result.exact(stored.astype(np.float64) - offset).scaled(scale)


def quantize(real: Result, scale: float, offset: int, bounds: tuple[int, int]) -> Result:
    """Not yet rounded, so that a value within its error of a tie may go either way."""
    steps = real.scaled(1 / scale)
    return steps.mapped(np.clip(steps.value + offset, *bounds), steps.magnitude)
