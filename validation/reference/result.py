"""A reference's answer, with the facts from which its tolerance follows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Algorithm(IntEnum):
    """How errors arise, in rising order: a composition takes the highest of its parts."""

    EXACT = 0
    """Copies and selections."""
    ELEMENTWISE = 1
    """A few operations or library functions for each element."""
    SUM = 2
    """A running sum of `terms` values, and a few operations after it."""
    TRANSFORM = 3
    """Sums of Winograd or Fourier transforms, whose magnitude is a product of norms."""
    TF32 = 4
    """Sums whose factors the caller lets tensor cores round to ten bits of fraction."""


@dataclass(frozen=True)
class Result:
    value: Array
    magnitude: Array
    """What each element's rounding error is proportional to: for a sum, its terms' magnitudes."""
    algorithm: Algorithm
    terms: int = 0
    half_sums: bool = False
    """Whether the caller asked for the terms to be summed in F16."""
    doubt: Array | float = 0
    """How far each element may move if earlier layers round their ties the other way."""

    @classmethod
    def exact(cls, value: Array) -> "Result":
        return cls(value, np.abs(value.astype(np.float64)), Algorithm.EXACT)

    def in_tf32(self) -> "Result":
        """The same, on a device that rounds the factors of any product in it."""
        return replace(self, algorithm=Algorithm.TF32) if self.algorithm >= Algorithm.SUM else self

    def rearranged(self, move: Callable[[Array], Array]) -> "Result":
        return replace(self, value=move(self.value), magnitude=move(self.magnitude))

    def mapped(self, value: Array, magnitude: Array) -> "Result":
        """The result of one more elementwise step."""
        algorithm = max(self.algorithm, Algorithm.ELEMENTWISE)
        return replace(self, value=value, magnitude=magnitude, algorithm=algorithm)

    def scaled(self, factor: Array | float) -> "Result":
        return self.mapped(self.value * factor, self.magnitude * np.abs(factor))

    def plus(self, addend: Array | None, factor: float = 1) -> "Result":
        """A factor of 0 ignores the addend, NaN included, as in BLAS."""
        if addend is None or factor == 0:
            return self
        return self.mapped(self.value + factor * addend, self.magnitude + np.abs(factor * addend))
