"""The patches under a filter that slides over images."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weftcl.validation.reference.result import Array


@dataclass(frozen=True)
class Sliding:
    """Each field has an entry for every axis of the image; pads list all begins, then all ends."""

    stride: tuple[int, ...] = (1, 1)
    pads: tuple[int, ...] = (0, 0, 0, 0)
    dilation: tuple[int, ...] = (1, 1)
    ceil_mode: bool = False

    def patches(
        self, x: Array, size: tuple[int, ...], *, fill: float = 0, beyond: float = 0
    ) -> Array:
        """(batch, *output pixels, channels, *size). Taps in the pads hold `fill`, and those that
        `ceil_mode` puts past the pads hold `beyond`."""
        begins, ends = self.pads[: len(size)], self.pads[len(size) :]
        image_ends = np.add(begins, x.shape[1:-1])
        slack = [(0, stride - 1 if self.ceil_mode else 0) for stride in self.stride]
        x = _padded(_padded(x, zip(begins, ends, strict=True), fill), slack, beyond)
        for axis, taps in enumerate(size):
            stride, dilation = self.stride[axis], self.dilation[axis]
            span = (taps - 1) * dilation + 1
            starts = range(0, x.shape[axis + 1] - span + 1, stride)
            if self.ceil_mode and starts[-1] >= image_ends[axis]:
                starts = starts[:-1]
            chosen = (*[slice(None)] * (axis + 1), slice(0, starts[-1] + 1, stride))
            x = sliding_window_view(x, span, axis + 1)[chosen][..., ::dilation]
        return x

    def positions(self, extents: tuple[int, ...], size: tuple[int, ...]) -> Array:
        """(output pixel, tap): the flat position in the image that is read, or -1 for padding."""
        numbers = np.arange(math.prod(extents)).reshape(1, *extents, 1)
        return self.patches(numbers, size, fill=-1, beyond=-1).reshape(-1, math.prod(size))


def _padded(x: Array, sides: Iterable[tuple[int, int]], value: float) -> Array:
    return np.pad(x, ((0, 0), *sides, (0, 0)), constant_values=value)
