"""The gradients of convolution and pooling, by scattering through each window's positions."""

import math

import numpy as np

from weftcl.validation.reference import pooling
from weftcl.validation.reference.result import Algorithm, Array, Result
from weftcl.validation.reference.sliding import Sliding


def convolution_data(
    slopes: Array, weights: Array, shape: tuple[int, ...], sliding: Sliding, groups: int
) -> Result:
    """`slopes` is the output's gradient, and `shape` the input's. Weights are OHWI."""
    positions = sliding.positions(shape[1:-1], weights.shape[1:-1])
    (pixels, taps), outputs = positions.shape, len(weights) // groups

    def gradient(dy: Array, w: Array) -> Array:
        dy, w = dy.reshape(-1, pixels, groups, outputs), w.reshape(groups, outputs, taps, -1)
        patches = np.einsum("npgo,goti->nptgi", dy, w, optimize=True)
        return _scattered(patches.reshape(-1, pixels, taps, shape[-1]), positions, shape)

    magnitude = gradient(np.abs(slopes), np.abs(weights))
    return Result(gradient(slopes, weights), magnitude, Algorithm.SUM, terms=taps * outputs)


def convolution_weights(
    x: Array, slopes: Array, shape: tuple[int, ...], sliding: Sliding
) -> Result:
    """`shape` is that of the OHWI weights."""
    outputs, *size, depth = shape
    groups, pixels = x.shape[-1] // depth, math.prod(slopes.shape[:-1])

    def gradient(image: Array, dy: Array) -> Array:
        patches = sliding.patches(image, tuple(size)).reshape(
            pixels, groups, depth, math.prod(size)
        )
        dy = dy.reshape(pixels, groups, outputs // groups)
        return np.asarray(np.einsum("pgit,pgo->goti", patches, dy, optimize=True)).reshape(shape)

    return Result(gradient(x, slopes), gradient(np.abs(x), np.abs(slopes)), Algorithm.SUM, pixels)


def convolution_biases(slopes: Array) -> Result:
    rows = slopes.reshape(-1, slopes.shape[-1])
    return Result(rows.sum(0), np.abs(rows).sum(0), Algorithm.SUM, terms=len(rows))


def max_pool(x: Array, slopes: Array, size: tuple[int, ...], sliding: Sliding) -> Result:
    positions = sliding.positions(x.shape[1:-1], size)
    winners = pooling.max_indices(x, size, sliding).value.reshape(
        -1, len(positions), 1, x.shape[-1]
    )
    return _shared_out(slopes, winners == positions[..., None], positions, x.shape)


def average_pool(
    x: Array, slopes: Array, size: tuple[int, ...], sliding: Sliding, *, exclude_padding: bool
) -> Result:
    positions = sliding.positions(x.shape[1:-1], size)
    counts = pooling.divisors(x, size, sliding, exclude_padding=exclude_padding)
    shares = np.ones_like(positions)[..., None] / counts.reshape(-1, 1, 1)
    return _shared_out(slopes, shares, positions, x.shape)


def _shared_out(slopes: Array, shares: Array, positions: Array, shape: tuple[int, ...]) -> Result:
    patches = slopes.reshape(-1, len(positions), 1, shape[-1]) * shares
    value, magnitude = (_scattered(v, positions, shape) for v in (patches, np.abs(patches)))
    return Result(value, magnitude, Algorithm.SUM, terms=positions.shape[1])


def _scattered(patches: Array, positions: Array, shape: tuple[int, ...]) -> Array:
    """Adds (batch, window, tap, channel) into images; one spare pixel takes the padding's share."""
    images = np.zeros((shape[0], math.prod(shape[1:-1]) + 1, shape[-1]))
    np.add.at(images.swapaxes(0, 1), positions, np.moveaxis(patches, 0, 2))
    return images[:, :-1].reshape(shape)
