"""How the 8-bit product pads each run of its left side to a whole number of loads."""

from collections.abc import Sequence
from dataclasses import dataclass

from weftcl.core.kernels.gemm.loaders import Loader
from weftcl.core.window import ceil_div, round_up


@dataclass(frozen=True)
class Runs:
    """A row of the left side: `count` runs of `length` bytes, each padded to whole `unit`s.

    A row that needs no padding counts as one run with a unit of 1, however it is loaded.
    """

    count: int
    length: int
    unit: int = 1

    @classmethod
    def choose(cls, lhs: Loader, columns: int, units: Sequence[int], load_cost: int) -> "Runs":
        """By the cheapest of `units` that fits in a run.

        A load costs `load_cost` multiply-adds, and each of its bytes one for each of `columns`.
        """
        k = lhs.sizes[2]
        if not lhs.has_dense_runs:
            return cls(1, k)
        length = k // lhs.taps

        def cost(unit: int) -> int:
            return ceil_div(length, unit) * (load_cost + unit * columns)

        unit = min((unit for unit in units if unit <= length), key=cost, default=1)
        return cls(lhs.taps, length, unit) if length % unit else cls(1, k)

    @property
    def is_padded(self) -> bool:
        return self.unit > 1

    @property
    def padded_length(self) -> int:
        return round_up(self.length, self.unit)

    @property
    def k(self) -> int:
        return self.count * self.padded_length
