"""Softmax."""

import numpy as np

from weftcl.validation.reference.result import Algorithm, Array, Result


def log_softmax(x: Array, axis: int) -> Result:
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    value = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    # The logarithm turns the sum's relative error into an absolute one.
    return Result(value, np.abs(value) + 1, Algorithm.SUM, terms=x.shape[axis])


def softmax(x: Array, axis: int) -> Result:
    shifted = x - x.max(axis, keepdims=True)
    terms = np.exp(shifted)
    value = terms / terms.sum(axis, keepdims=True)
    # exp turns the rounding of its argument into a relative error that grows with the argument.
    magnitude = value * (1 - np.where(value > 0, shifted, 0) / 8)
    return Result(value, magnitude, Algorithm.SUM, terms=x.shape[axis])
