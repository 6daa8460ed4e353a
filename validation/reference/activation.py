"""Functions of one value."""

import math
from collections.abc import Callable

import numpy as np

from weftcl.validation.reference.result import Array, Result

erf = np.vectorize(math.erf, otypes=[np.float64])


def _sigmoid(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


# Each gives its value and a bound on its slope, by which it magnifies an error in x.
_FUNCTIONS: dict[str, Callable[..., tuple[Array, float]]] = {
    "identity": lambda x: (x, 1),
    "relu": lambda x: (np.maximum(x, 0), 1),
    "clamp": lambda x, lower, upper: (np.clip(x, lower, upper), 1),
    "leaky_relu": lambda x, alpha: (np.where(x < 0, alpha * x, x), max(1, abs(alpha))),
    "linear": lambda x, alpha, beta: (alpha * x + beta, abs(alpha)),
    "sigmoid": lambda x: (_sigmoid(x), 0.25),
    "hard_sigmoid": lambda x, alpha, beta: (np.clip(alpha * x + beta, 0, 1), abs(alpha)),
    "swish": lambda x: (x * _sigmoid(x), 1.1),
    "hard_swish": lambda x: (x * np.clip(x + 3, 0, 6) / 6, 1.5),
    "tanh": lambda x: (np.tanh(x), 1),
    "elu": lambda x, alpha: (np.where(x < 0, alpha * np.expm1(x), x), max(1, abs(alpha))),
    "gelu": lambda x: (x * (1 + erf(x / math.sqrt(2))) / 2, 1.13),
    "softplus": lambda x: (np.logaddexp(0, x), 1),
}


def activate(result: Result, function: str, **parameters: float) -> Result:
    value, slope = _FUNCTIONS[function](result.value, **parameters)
    return result.mapped(value, np.maximum(slope * result.magnitude, np.abs(value)))
