"""Convolution: plain, grouped and depthwise."""

import numpy as np

from weftcl.validation.reference.result import Algorithm, Array, Result
from weftcl.validation.reference.sliding import Sliding


def convolution(x: Array, weights: Array, sliding: Sliding) -> Result:
    """Weights are OHWI; there are as many groups as I goes into the channels of `x`."""
    value = _correlate(x, weights, sliding)
    magnitude = _correlate(np.abs(x), np.abs(weights), sliding)
    return Result(value, magnitude, Algorithm.SUM, terms=weights[0].size)


def depthwise(x: Array, weights: Array, sliding: Sliding) -> Result:
    """Weights are (height, width, channels * multiplier)."""
    return convolution(x, np.moveaxis(weights, -1, 0)[..., None], sliding)


def _correlate(x: Array, weights: Array, sliding: Sliding) -> Array:
    outputs, height, width, depth = weights.shape
    groups = x.shape[-1] // depth
    patches = sliding.patches(x, (height, width))
    total = np.zeros((*patches.shape[:3], outputs))
    for row, column in np.ndindex(height, width):
        pixels, filters = patches[..., row, column], weights[:, row, column]
        if depth == 1:  # A stack of 1x1 products would be far slower.
            total += np.repeat(pixels, outputs // groups, axis=-1) * filters[:, 0]
            continue
        by_group = pixels.reshape(-1, groups, depth).swapaxes(0, 1)
        products = by_group @ filters.reshape(groups, -1, depth).swapaxes(1, 2)
        total += products.swapaxes(0, 1).reshape(total.shape)
    return total
