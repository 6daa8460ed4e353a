"""The values that fill a case's inputs."""

from typing import Any

import numpy as np

from weftcl.core import TensorInfo
from weftcl.validation.reference.result import Array


def generate(rng: np.random.Generator, info: TensorInfo, kind: Any) -> Array:
    """`kind` is None for signed random data, a constant, [low, high], "counting", "some_nan",
    "tied" for few different values, or the array itself."""
    dtype, shape = info.data_type.numpy, info.shape
    values: Any
    if isinstance(kind, np.ndarray):
        values = kind
    elif isinstance(kind, int | float):
        values = np.full(shape, kind)
    elif kind == "counting":
        values = np.arange(1, info.size + 1).reshape(shape)
    elif dtype.kind == "b":
        values = rng.random(shape) < 0.5
    elif dtype.kind != "f":
        low, high = kind or (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = rng.integers(low, high, shape, dtype, endpoint=True)
    elif kind == "some_nan":
        values = np.where(rng.random(shape) < 0.02, np.nan, rng.standard_normal(shape))
    elif kind == "tied":
        values = rng.integers(-2, 2, shape)
    elif kind is None:
        values = rng.standard_normal(shape)
    else:
        low, high = kind
        values = rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype)
