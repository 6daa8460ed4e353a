"""A batch normalisation and a ReLU before a pointwise convolution take one pass, or none."""

import numpy as np
import pytest
from onnx_models.peer import model_of, normal, run_peer

import weftcl

X = normal(1, 16, 40, 40)
BODY = """a = Conv(x, w) b = Conv(x, v) c = Concat<axis=1>(a, b)
    n = BatchNormalization(a, gamma, beta, mean, var) r = Relu(n) d = Conv<{}>(r, {})
    e = Concat<axis=1>(c, d) y = Conv(e, last)"""


def kernels_of(options="group=1", weights="v", mean=0.0, tolerance=1e-5, **loading):
    """The normalisation reads a part of a concatenation, and the convolution writes another."""
    constants = {"w": (16, 16, 1, 1), "v": (16, 16, 1, 1), "last": (8, 48, 1, 1)}
    constants |= {"gamma": (16,), "beta": (16,), "mean": normal(16) + np.float32(mean)}
    constants |= {"var": 1 + normal(16, seed=1) ** 2, "wide": (16, 16, 3, 3)}
    proto = model_of(BODY.format(options, weights), {"x": X}, **constants)
    model, (expected,) = weftcl.load(proto, **loading), run_peer(proto, {"x": X})
    limit = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(model(X), expected, rtol=0, atol=limit, strict=True)
    return [launch.kernel for launch in model.plan().launches]


@pytest.mark.parametrize(("dtype", "tolerance"), [("f32", 1e-5), ("f16", 5e-3)])
def test_it_joins_a_small_pointwise_convolution(dtype, tolerance):
    kernels = kernels_of(target="nvidia", dtype=dtype, tolerance=tolerance)
    assert "fused_separable" in kernels
    assert not {"mul_add", "batch_norm", "copy"} & set(kernels)


def test_it_is_right_in_the_bands_of_a_cpu():
    assert not {"batch_norm", "copy"} & set(kernels_of(target="cpu"))


def test_before_a_wider_filter_it_is_one_multiply_add():
    assert kernels_of("pads=[1,1,1,1]", "wide", target="nvidia").count("mul_add") == 1


def test_a_large_mean_is_still_subtracted_first():
    assert "batch_norm" in kernels_of(mean=1e5, target="nvidia")


def test_a_constant_channel_still_cancels_its_mean_in_half():
    mean, ones = np.linspace(0.3, 0.8, 16, dtype=np.float32), np.ones(16, np.float32)
    constants = {"w": np.zeros((16, 16, 1, 1), np.float32), "v": normal(16, 16, 1, 1)}
    constants |= {"gamma": ones, "beta": ones / 10, "mean": mean, "var": 0 * ones}
    body = """a = Conv(x, w, mean) n = BatchNormalization(a, gamma, beta, mean, var)
        d = Conv(n, v) y = Add(a, d)"""
    proto = model_of(body, {"x": X}, **constants)
    (expected,) = run_peer(proto, {"x": X})
    np.testing.assert_allclose(weftcl.load(proto, dtype="f16")(X), expected, rtol=0, atol=5e-3)
