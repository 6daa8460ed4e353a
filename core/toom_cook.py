"""The matrices of Winograd's minimal filtering, derived from its interpolation points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

Matrix = list[list[Fraction]]

# By the number of points: the pairs +-p that join zero and infinity. Those of six have half the
# rounding error of the usual 1 and 2. More than eight would cost too much accuracy.
_PAIRS = {4: ("1",), 6: ("5/8", "3/2"), 8: ("1", "2", "1/2")}


@dataclass(frozen=True)
class MinimalFilter:
    """F(outputs, taps): correlate(d, g) = results @ ((patches @ d) * (filters @ g))."""

    outputs: int
    taps: int

    @property
    def points(self) -> int:
        return self.outputs + self.taps - 1

    @property
    def patches(self) -> Matrix:
        finite = [[*_with_roots(self._others(point)), Fraction(0)] for point in self._finite]
        return [*finite, _with_roots(self._finite)]

    @property
    def filters(self) -> Matrix:
        scales = [math.prod(p - other for other in self._others(p)) for p in self._finite]
        rows = zip(self._evaluation(self.taps), (*scales, 1), strict=True)
        return [[value / scale for value in row] for row, scale in rows]

    @property
    def results(self) -> Matrix:
        return [list(column) for column in zip(*self._evaluation(self.outputs), strict=True)]

    @property
    def _finite(self) -> Sequence[Fraction]:
        sizes = _PAIRS[max(4, self.points + self.points % 2)]
        points = [Fraction(0), *(sign * Fraction(size) for size in sizes for sign in (1, -1))]
        return points[: self.points - 1]

    def _others(self, point: Fraction) -> list[Fraction]:
        return [other for other in self._finite if other != point]

    def _evaluation(self, terms: int) -> Matrix:
        """From a polynomial's coefficients to its value at each point."""
        at_infinity = [Fraction(power == terms - 1) for power in range(terms)]
        return [*([point**power for power in range(terms)] for point in self._finite), at_infinity]


def _with_roots(roots: Sequence[Fraction]) -> list[Fraction]:
    """The coefficients of the monic polynomial, lowest first."""
    terms, zero = [Fraction(1)], Fraction(0)
    for root in roots:
        terms = [a - root * b for a, b in zip([zero, *terms], [*terms, zero], strict=True)]
    return terms
