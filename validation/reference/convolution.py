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


def deconvolution(x: Array, weights: Array, sliding: Sliding, extra: tuple[int, int]) -> Result:
    """A convolution with flipped filters, of the image with zeros between its pixels."""
    (batch, height, width, channels), (sy, sx) = x.shape, sliding.stride
    spread = np.zeros((batch, (height - 1) * sy + 1, (width - 1) * sx + 1, channels))
    spread[:, ::sy, ::sx] = x
    ry, rx = (
        (taps - 1) * step for taps, step in zip(weights.shape[1:3], sliding.dilation, strict=True)
    )
    full = Sliding(pads=(ry, rx, ry + extra[0], rx + extra[1]), dilation=sliding.dilation)
    top, left, bottom, right = sliding.pads
    result = convolution(spread, weights[:, ::-1, ::-1], full)
    return result.rearranged(lambda y: y[:, top : -bottom or None, left : -right or None])


def through_transforms(exact: Result, x: Array, weights: Array) -> Result:
    """`exact`, with the bound of a method whose transforms mix the pixels of a tile.

    No element's own terms limit its error then, so it is held to norms: those of the filter's
    taps, summed, times that of the image's largest pixel.
    """
    depth, taps = weights.shape[-1], tuple(range(1, weights.ndim - 1))
    by_group = x.reshape(*x.shape[:-1], x.shape[-1] // depth, depth)
    pixels = np.nan_to_num(np.linalg.norm(by_group, axis=-1)).max(taps, keepdims=True)
    filters = np.linalg.norm(weights, axis=-1).sum(taps)
    bound = np.repeat(pixels, len(filters) // pixels.shape[-1], axis=-1) * filters
    magnitude = np.broadcast_to(bound, exact.value.shape)
    return Result(exact.value, magnitude, Algorithm.TRANSFORM, exact.terms)


def _correlate(x: Array, weights: Array, sliding: Sliding) -> Array:
    outputs, *size, depth = weights.shape
    groups = x.shape[-1] // depth
    patches = sliding.patches(x, tuple(size))
    total = np.zeros((*patches.shape[: x.ndim - 1], outputs))
    for tap in np.ndindex(*size):
        pixels, filters = patches[(..., *tap)], weights[(slice(None), *tap)]
        if depth == 1:  # A stack of 1x1 products would be far slower.
            total += np.repeat(pixels, outputs // groups, axis=-1) * filters[:, 0]
            continue
        by_group = pixels.reshape(-1, groups, depth).swapaxes(0, 1)
        products = by_group @ filters.reshape(groups, -1, depth).swapaxes(1, 2)
        total += products.swapaxes(0, 1).reshape(total.shape)
    return total
