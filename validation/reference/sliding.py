"""The patches under a filter that slides over images."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weftcl.validation.reference.result import Array


@dataclass(frozen=True)
class Sliding:
    """Pairs are (height, width); pads are (top, left, bottom, right)."""

    stride: tuple[int, int] = (1, 1)
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)
    dilation: tuple[int, int] = (1, 1)
    ceil_mode: bool = False

    def patches(
        self, x: Array, size: tuple[int, ...], *, fill: float = 0, beyond: float = 0
    ) -> Array:
        """(batch, height, width, channels, *size). Taps in the pads hold `fill`, and those that
        `ceil_mode` puts past the pads hold `beyond`."""
        for axis, taps in enumerate(size):
            stride, dilation = self.stride[axis], self.dilation[axis]
            before, after = self.pads[axis], self.pads[axis + 2]
            span, image_end = (taps - 1) * dilation + 1, before + x.shape[axis + 1]
            slack = stride - 1 if self.ceil_mode else 0
            x = _padded(_padded(x, axis + 1, (before, after), fill), axis + 1, (0, slack), beyond)
            starts = range(0, x.shape[axis + 1] - span + 1, stride)
            if self.ceil_mode and starts[-1] >= image_end:
                starts = starts[:-1]
            chosen = (*[slice(None)] * (axis + 1), slice(0, starts[-1] + 1, stride))
            x = sliding_window_view(x, span, axis + 1)[chosen][..., ::dilation]
        return x


def _padded(x: Array, axis: int, pads: tuple[int, int], value: float) -> Array:
    widths = [pads if index == axis else (0, 0) for index in range(x.ndim)]
    return np.pad(x, widths, constant_values=value) if any(pads) else x
