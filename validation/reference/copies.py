"""Moving and converting elements."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from weftcl.validation.reference.result import Algorithm, Array, Result


def pad(x: Array, padding: Sequence[tuple[int, int]], value: float, mode: Any) -> Result:
    options = {"constant_values": value} if mode == "constant" else {}
    return Result.exact(np.pad(x, padding, mode, **options) if x.ndim else x)


def gather(x: Array, indices: Array, axis: int) -> Result:
    from_start = np.where(indices < 0, indices + x.shape[axis], indices)
    return Result.exact(np.asarray(x.take(from_start, axis, mode="clip")))


def gather_or_zero(x: Array, indices: Array, axis: int) -> Result:
    with_zeros = np.insert(x, x.shape[axis], 0, axis)
    inside = (indices >= 0) & (indices < x.shape[axis])
    return Result.exact(np.asarray(with_zeros.take(np.where(inside, indices, -1), axis)))


def depth_to_space(x: Array, block: int, channel_major: bool) -> Result:
    """Images are NHWC."""
    batch, height, width, depth = x.shape
    y = np.empty((batch, height * block, width * block, depth // block**2), x.dtype)
    for pixels, channels in _block_places(block, y.shape[-1], channel_major):
        y[pixels] = x[..., channels]
    return Result.exact(y)


def space_to_depth(x: Array, block: int, channel_major: bool) -> Result:
    batch, height, width, depth = x.shape
    y = np.empty((batch, height // block, width // block, depth * block**2), x.dtype)
    for pixels, channels in _block_places(block, depth, channel_major):
        y[..., channels] = x[pixels]
    return Result.exact(y)


def _block_places(block: int, depth: int, channel_major: bool) -> Iterator[tuple[Any, slice]]:
    """For each place in a block: its pixels in the wide image, and its channels in the deep one."""
    for place, (row, column) in enumerate(np.ndindex(block, block)):
        together = slice(place * depth, (place + 1) * depth)
        yield (
            np.s_[:, row::block, column::block],
            slice(place, None, block**2) if channel_major else together,
        )


def to_plain_integers(x: Array, dtype: np.dtype[Any]) -> Result:
    """Reals lose their fraction and saturate; integers wrap round."""
    if x.dtype.kind == "f" and dtype.kind != "b":
        x = np.clip(np.nan_to_num(x), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return Result.exact(x.astype(dtype))


def dequantize(stored: Array, scale: float, offset: int) -> Result:
    return Result.exact(stored.astype(np.float64) - offset).scaled(scale)


def quantize(real: Result, scale: float, offset: int, bounds: tuple[int, int]) -> Result:
    """Not yet rounded, so that a value within its error of a tie may go either way."""
    steps = real.scaled(1 / scale)
    return steps.mapped(np.clip(steps.value + offset, *bounds), steps.magnitude)


def scatter(x: Array, updates: Array, indices: Array, axis: int, operation: str | None) -> Result:
    """An index out of range is skipped."""
    extent, indices = x.shape[axis], np.broadcast_to(indices, updates.shape)
    kept = (indices >= -extent) & (indices < extent)
    places = list(np.nonzero(kept))
    places[axis] = indices[kept] % max(extent, 1)
    at, value, counts = tuple(places), x.copy(), np.zeros(x.shape, np.int64)
    if operation is None:
        np.maximum.at(counts, at, 1 + np.arange(kept.sum()))  # The last update wins.
        value[counts > 0] = updates[kept][counts[counts > 0] - 1]
        return Result.exact(value)
    names = {"sub": "subtract", "mul": "multiply", "min": "minimum", "max": "maximum"}
    getattr(np, names.get(operation, operation)).at(value, at, updates[kept])
    if operation in ("min", "max") or x.dtype.kind != "f":
        return Result.exact(value)
    magnitude = np.abs(x)
    (np.multiply if operation == "mul" else np.add).at(magnitude, at, np.abs(updates[kept]))
    np.add.at(counts, at, 1)
    return Result(value, magnitude, Algorithm.SUM, terms=int(counts.max(initial=0)))
