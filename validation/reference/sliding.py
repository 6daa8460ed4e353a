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
        top, left, bottom, right = self.pads
        image_ends = (top + x.shape[1], left + x.shape[2])
        slack_y, slack_x = (stride - 1 if self.ceil_mode else 0 for stride in self.stride)
        x = _padded(
            _padded(x, (top, bottom), (left, right), fill), (0, slack_y), (0, slack_x), beyond
        )
        for axis, taps in enumerate(size):
            stride, dilation = self.stride[axis], self.dilation[axis]
            span = (taps - 1) * dilation + 1
            starts = range(0, x.shape[axis + 1] - span + 1, stride)
            if self.ceil_mode and starts[-1] >= image_ends[axis]:
                starts = starts[:-1]
            chosen = (*[slice(None)] * (axis + 1), slice(0, starts[-1] + 1, stride))
            x = sliding_window_view(x, span, axis + 1)[chosen][..., ::dilation]
        return x


def _padded(x: Array, rows: tuple[int, int], columns: tuple[int, int], value: float) -> Array:
    return np.pad(x, ((0, 0), rows, columns, (0, 0)), constant_values=value)
