"""The references of gradients, in 2-D and 3-D, agree with PyTorch's autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as nn

from weftcl.validation.reference import convolution, gradients, pooling, sorting
from weftcl.validation.reference.sliding import Sliding

small = st.integers(1, 3)
dimensions = pytest.mark.parametrize("axes", [2, 3])


def each_axis(data, axes, *strategies):
    return [data.draw(st.tuples(*[strategy] * axes)) for strategy in strategies]


def normal(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)


def last(tensor):
    return tensor.detach().movedim(1, -1).numpy()


def assert_close(result, expected):
    np.testing.assert_allclose(result.value, expected, rtol=1e-11, atol=1e-12, strict=True)


@dimensions
@given(st.data(), small, small, small)
def test_convolution_and_its_gradients(axes, data, groups, inputs, outputs):
    extents, size, stride, dilation = each_axis(data, axes, st.integers(7, 9), small, small, small)
    begins, ends = each_axis(data, axes, st.integers(0, 3), st.integers(0, 3))
    x, weights = normal(2, groups * inputs, *extents), normal(groups * outputs, inputs, *size)
    biases, sliding = normal(groups * outputs), Sliding(stride, begins + ends, dilation)
    padded = nn.pad(x, [pad for axis in range(axes) for pad in (begins[~axis], ends[~axis])])
    y = getattr(nn, f"conv{axes}d")(padded, weights, biases, stride, 0, dilation, groups)
    slopes = normal(*y.shape)
    dx, dw, db = torch.autograd.grad(y, (x, weights, biases), slopes)

    x, weights, slopes = last(x), last(weights), last(slopes)
    assert_close(convolution.convolution(x, weights, sliding), last(y) - biases.detach().numpy())
    assert_close(gradients.convolution_data(slopes, weights, x.shape, sliding, groups), last(dx))
    assert_close(gradients.convolution_weights(x, slopes, weights.shape, sliding), last(dw))
    assert_close(gradients.convolution_biases(slopes), db.numpy())


def pooling_window(data, axes):
    return each_axis(data, axes, st.integers(7, 9), st.integers(2, 3), small, st.integers(0, 1))


@dimensions
@given(st.data(), st.booleans())
def test_max_pooling_gives_a_tie_to_its_first_element(axes, data, ceil_mode):
    (extents, size, stride, pads), (dilation,) = (
        pooling_window(data, axes),
        each_axis(data, axes, small),
    )
    x = normal(2, 3, *extents).round()
    y, indices = getattr(nn, f"max_pool{axes}d")(x, size, stride, pads, dilation, ceil_mode, True)
    slopes, window = normal(*y.shape), (size, Sliding(stride, pads * 2, dilation, ceil_mode))
    (dx,) = torch.autograd.grad(y, x, slopes)
    assert_close(pooling.max_pool(last(x), *window), last(y))
    assert_close(pooling.max_indices(last(x), *window), last(indices))
    assert_close(gradients.max_pool(last(x), last(slopes), *window), last(dx))


@dimensions
@given(st.data(), st.booleans(), st.booleans())
def test_average_pooling_and_its_gradient(axes, data, ceil_mode, excluded):
    extents, size, stride, pads = pooling_window(data, axes)
    x = normal(2, 3, *extents)
    y = getattr(nn, f"avg_pool{axes}d")(x, size, stride, pads, ceil_mode, not excluded)
    slopes, window = normal(*y.shape), (size, Sliding(stride, pads * 2, (1,) * axes, ceil_mode))
    (dx,) = torch.autograd.grad(y, x, slopes)
    assert_close(pooling.average_pool(last(x), *window, exclude_padding=excluded), last(y))
    actual = gradients.average_pool(last(x), last(slopes), *window, exclude_padding=excluded)
    assert_close(actual, last(dx))


@pytest.mark.parametrize("descending", [False, True])
def test_sorting_is_stable_with_nan_as_the_greatest(descending):
    keys = normal(50, 4).detach().round()
    keys[keys == 1] = torch.nan
    expected = keys.sort(dim=0, descending=descending, stable=True).indices
    assert (sorting.order(keys.numpy(), 0, descending=descending) == expected.numpy()).all()
