"""A CPU's kernels read the caller's array in place, and an array of bytes has no alignment."""

import numpy as np
from tflite_models.builder import Flatbuffer, Tensor, op

import weftcl


def test_an_input_of_bytes_may_start_at_any_address(tmp_path):
    rng = np.random.default_rng(0)
    stream = rng.integers(0, 256, 700, np.uint8)
    x = Tensor(stream[:640].reshape(10, 64), [0.03], 120)
    weights = Tensor(rng.integers(0, 256, (16, 64), np.uint8), [0.03], 130, constant=True)
    result = {"dtype": np.uint8, "scales": [1.0], "zero_point": 128}
    y = op("FULLY_CONNECTED", x, weights, None, options="FullyConnected", **result)
    model = weftcl.load(Flatbuffer(y).save(tmp_path / "product.tflite"))
    assert len(model.plan().launches) == 1
    for start in range(4):
        view = stream[start : start + 640].reshape(10, 64)
        np.testing.assert_array_equal(model(view), model(view.copy()))
