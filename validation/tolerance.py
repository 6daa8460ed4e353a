"""The one table of tolerances, and the comparison that applies it."""

from dataclasses import dataclass

import numpy as np

from weftcl.core import DataType
from weftcl.validation.reference.result import Algorithm, Array, Result


@dataclass(frozen=True)
class Tolerance:
    """The error allowed, as a share of a result's magnitude, for a number of terms summed."""

    fixed: float
    per_term: float = 0
    ceiling: float = 1

    def of(self, terms: int) -> float:
        return min(self.fixed + self.per_term * terms, self.ceiling)


# By algorithm and the type computed in. `fixed` is 16 ulp, what OpenCL allows its loosest
# functions. `per_term` is one ulp, the worst case; long sums are held far below it by `ceiling`.
TOLERANCES = {
    (Algorithm.EXACT, DataType.F32): Tolerance(0),
    (Algorithm.EXACT, DataType.F64): Tolerance(0),
    (Algorithm.ELEMENTWISE, DataType.F32): Tolerance(2e-6),
    (Algorithm.ELEMENTWISE, DataType.F64): Tolerance(4e-15),
    (Algorithm.SUM, DataType.F16): Tolerance(2e-6, per_term=2**-10, ceiling=1e-2),
    (Algorithm.SUM, DataType.F32): Tolerance(2e-6, per_term=2**-23, ceiling=1e-5),
    (Algorithm.SUM, DataType.F64): Tolerance(4e-15, per_term=2**-52, ceiling=2e-14),
    (Algorithm.TRANSFORM, DataType.F32): Tolerance(1e-5),
    (Algorithm.TRANSFORM, DataType.F64): Tolerance(2e-14),
    # Half an ulp of each factor, in both products of a block.
    (Algorithm.TF32, DataType.F32): Tolerance(2**-9),
}

# A whole network's logits, as a share of their largest magnitude, by the type that it runs in.
# In 8 bits, a tie that rounds the other way moves some values of each later layer by a level.
LOGIT_TOLERANCES = {DataType.QASYMM8: 1e-1, DataType.F16: 2e-2, DataType.F32: 1e-4}

_WORST_SHOWN = 5


def allowed_error(expected: Result, stored: np.dtype[np.generic]) -> Array:
    """The table's error, and on top of it the rounding to the type `stored`."""
    computed = DataType.F64 if stored == np.float64 else DataType.F32
    summed = DataType.F16 if expected.half_sums else computed
    error = TOLERANCES[expected.algorithm, summed].of(expected.terms) * expected.magnitude
    if expected.algorithm is not Algorithm.EXACT:
        # Each term may underflow. OpenCL lets devices flush subnormals to zero.
        limits = np.finfo(summed.numpy)
        least = limits.smallest_subnormal if expected.half_sums else limits.smallest_normal
        error = error + (expected.terms + 1) * float(least)
    if stored.kind != "f":
        return error + 0.5 + expected.doubt
    limits = np.finfo(stored.name)
    half_ulp = float(limits.eps) / 2 * np.maximum(np.abs(expected.value), float(limits.tiny))
    return np.asarray(error + half_ulp)


def mismatch(actual: Array, expected: Result) -> str:
    """The worst elements of `actual` that lie outside the tolerance; empty if none does."""
    if actual.shape != expected.value.shape:
        return f"the shape is {actual.shape}, but the reference's is {expected.value.shape}"
    with np.errstate(all="ignore"):
        allowed = allowed_error(expected, actual.dtype)
        error = np.abs(actual.astype(np.float64) - expected.value)
        within = np.isfinite(error) & (error <= allowed)
        if actual.dtype.kind == "f":
            rounded = expected.value.astype(actual.dtype)
            within |= (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
        elif expected.value.dtype.kind != "f":  # float64 cannot tell large integers apart.
            within = actual == expected.value
        excess = np.where(within, -1, np.nan_to_num(error / allowed, nan=np.inf))
    wrong = actual.size - np.count_nonzero(within)
    if not wrong:
        return ""
    lines = [f"{wrong:,} of {actual.size:,} elements are wrong; the worst:"]
    for flat in np.argsort(-excess, axis=None, kind="stable")[: min(wrong, _WORST_SHOWN)]:
        at = tuple(int(index) for index in np.unravel_index(flat, actual.shape))
        lines.append(
            f"  {list(at)} is {actual[at].item():.9g}, "
            f"but should be {expected.value[at].item():.9g} within {allowed[at]:.2g}"
        )
    return "\n".join(lines)
