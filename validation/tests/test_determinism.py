"""Every gradient gives the same bits on every run, where atomics would race most."""

import numpy as np
import pytest

from weftcl.core import PadStrideInfo, PoolingLayerInfo
from weftcl.runtime import (
    CLConvolutionBackwardData,
    CLConvolutionBackwardWeights,
    CLPoolingBackward,
    CLTensor,
)

SAME = PadStrideInfo(pad_left=1, pad_right=1, pad_top=1, pad_bottom=1)
IMAGE = (8, 14, 14, 32)


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [CLTensor.from_numpy(rng.standard_normal(shape, np.float32)) for shape in shapes]


def assert_twenty_runs_are_identical(function, *results):
    seen = set()
    for _ in range(20):
        for result in results:
            result.write(np.full(result.info.shape, np.nan))
        function.run()
        arrays = [result.numpy() for result in results]
        assert all(np.isfinite(array).all() and array.any() for array in arrays)
        seen.add(b"".join(array.tobytes() for array in arrays))
    assert len(seen) == 1


@pytest.mark.parametrize(
    "method", ["gemm", "implicit_gemm", "indirect", "direct", "winograd", "fft", "fft_tiled"]
)
def test_the_data_gradient_repeats_its_bits(method):
    grad_dst, weights, grad_src = normal(IMAGE, (32, 3, 3, 32), IMAGE)
    function = CLConvolutionBackwardData()
    function.configure(grad_dst, weights, grad_src, SAME, method=method)
    assert_twenty_runs_are_identical(function, grad_src)


@pytest.mark.parametrize(("method", "groups"), [("gemm", 1), ("implicit_gemm", 1), ("direct", 32)])
def test_the_weight_and_bias_gradients_repeat_their_bits(method, groups):
    src, grad_dst, *gradients = normal(IMAGE, IMAGE, (32, 3, 3, 32 // groups), (32,))
    function = CLConvolutionBackwardWeights()
    function.configure(src, grad_dst, *gradients, SAME, num_groups=groups, method=method)
    assert_twenty_runs_are_identical(function, *gradients)


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_the_pooling_gradient_repeats_its_bits_with_overlaps_and_ties(kind):
    src, grad_dst, grad_src = normal(IMAGE, IMAGE, IMAGE)
    src.write(np.sign(src.numpy()))
    function = CLPoolingBackward()
    function.configure(src, grad_dst, grad_src, PoolingLayerInfo(kind, 3, SAME))
    assert_twenty_runs_are_identical(function, grad_src)
