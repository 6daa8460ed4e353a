"""What `methods` lists is what `configure` takes, and what it does not is refused with a reason."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weftcl.core import (
    ConfigurationError,
    ConvolutionMethod,
    DeviceInfo,
    GPUTarget,
    PadStrideInfo,
    PoolingLayerInfo,
    TensorInfo,
)
from weftcl.core.toom_cook import MinimalFilter
from weftcl.runtime import (
    CLConvolutionBackwardData,
    CLConvolutionBackwardWeights,
    CLConvolutionLayer,
    CLPoolingBackward,
    CLPoolingLayer,
    CLSort,
    CLTensor,
    CLTopK,
)

FUNCTIONS = (CLConvolutionLayer, CLConvolutionBackwardData, CLConvolutionBackwardWeights)
CPU = DeviceInfo(target=GPUTarget.CPU, compute_units=4)


def arguments_of(function, side=12, size=3, stride=1, channels=4, axes=2, dtype="f32"):
    src = TensorInfo((2, *[side] * axes, channels), dtype)
    weights = TensorInfo((channels, *[size] * axes, channels), dtype)
    dst = TensorInfo((2, *[(side - size) // stride + 1] * axes, channels), dtype)
    info = PadStrideInfo(stride_x=stride, stride_y=stride, stride_z=stride if axes == 3 else 1)
    tensors = ((src, weights, None, dst), (dst, weights, src), (src, dst, weights, None))
    return (*tensors[FUNCTIONS.index(function)], info)


def configured(function, arguments, device=CPU, **options):
    planned = function.planned_for(device)
    tensors = (CLTensor(value) if isinstance(value, TensorInfo) else value for value in arguments)
    planned.configure(*tensors, **options)
    return planned


@settings(max_examples=40)
@given(
    st.sampled_from(FUNCTIONS),
    st.sampled_from(GPUTarget),
    st.tuples(st.integers(7, 12), *map(st.sampled_from, ([1, 3, 4], [1, 2], [1, 8], [2, 3]))),
    st.none() | st.integers(0, 50_000),
)
def test_exactly_the_listed_methods_configure_within_the_limit(function, target, layer, limit):
    device, arguments = DeviceInfo(target=target), arguments_of(function, *layer)
    listed = dict(function.methods(*arguments, workspace_limit=limit, device_info=device))
    for method in (None, *ConvolutionMethod):
        taken = method or next(iter(listed), None)
        if taken not in listed:
            with pytest.raises(ConfigurationError, match=r"method \w+ (does not apply|needs)"):
                configured(function, arguments, device, method=method, workspace_limit=limit)
            continue
        planned = configured(function, arguments, device, method=method, workspace_limit=limit)
        workspace = sum(tensor.info.total_bytes for tensor in planned.chain.workspace)
        assert (planned.method, workspace) == (taken, listed[taken])
        assert limit is None or workspace <= limit


@pytest.mark.parametrize("function", FUNCTIONS[:2])
def test_every_method_applies_at_stride_1(function):
    listed = function.methods(*arguments_of(function), device_info=CPU)
    assert {entry.method for entry in listed} == set(ConvolutionMethod)


@pytest.mark.parametrize(
    ("dtype", "limit", "method"),
    [("f32", None, "WINOGRAD"), ("f32", 0, "IMPLICIT_GEMM"), ("f16", None, "IMPLICIT_GEMM")],
)
def test_winograd_is_the_default_only_in_f32_and_if_it_fits(dtype, limit, method):
    arguments = arguments_of(CLConvolutionLayer, side=30, channels=128, dtype=dtype)
    assert configured(CLConvolutionLayer, arguments, workspace_limit=limit).method.name == method


@pytest.mark.parametrize(
    ("function", "layer", "method", "reason"),
    [
        (CLConvolutionLayer, {"size": 4}, "winograd", "sides of 3 or 5.*it is 4x4"),
        (CLConvolutionLayer, {"axes": 3}, "fft", "2-D images"),
        (CLConvolutionLayer, {"side": 300}, "fft", r"at most 256 points.*\(512, 512\)"),
        (CLConvolutionBackwardData, {"stride": 2}, "winograd", r"stride of 1.*\(2, 2\)"),
        (CLConvolutionBackwardWeights, {}, "direct", "one input and one output.*4 and 4"),
        (CLConvolutionBackwardWeights, {}, "fft", "weight gradient"),
    ],
)
def test_a_refusal_gives_the_reason(function, layer, method, reason):
    with pytest.raises(ConfigurationError, match=reason):
        configured(function, arguments_of(function, **layer), method=method)


IMAGE, FILTERS, EMPTY = TensorInfo((1, 8, 8, 4)), TensorInfo((4, 3, 3, 4)), TensorInfo()
PLAIN, MEAN = PadStrideInfo(), PoolingLayerInfo("avg", 2)


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        (CLConvolutionBackwardData, (IMAGE, FILTERS, EMPTY, PLAIN), {}, "grad_src has no shape"),
        (CLConvolutionBackwardData, (IMAGE, FILTERS, IMAGE, PLAIN), {}, r"grad_dst is.*6, 6, 4"),
        (CLConvolutionLayer, (IMAGE, FILTERS, None, EMPTY, PadStrideInfo(pad_back=1)), {}, "depth"),
        (CLConvolutionLayer, (IMAGE, FILTERS.like((0, 3, 3, 4)), None, EMPTY, PLAIN), {}, "output"),
        (CLPoolingBackward, (IMAGE, IMAGE, EMPTY, MEAN), {}, r"grad_dst is.*7, 7, 4"),
        (CLPoolingLayer, (IMAGE, EMPTY, MEAN), {"indices": EMPTY}, "only MAX"),
        (CLTopK, (IMAGE, EMPTY, EMPTY, 5), {}, "k is 5.*only 4"),
        (CLSort, (IMAGE, FILTERS, EMPTY, EMPTY), {}, "values have shape"),
    ],
)
def test_a_mistake_is_named(function, arguments, options, message):
    options = {name: CLTensor(info) for name, info in options.items()}
    with pytest.raises(ConfigurationError, match=message):
        configured(function, arguments, **options)


@pytest.mark.parametrize(("outputs", "taps"), [(1, 1), (2, 3), (4, 3), (2, 5), (4, 5)])
def test_winograds_matrices_correlate_exactly(outputs, taps):
    minimal, rng = MinimalFilter(outputs, taps), np.random.default_rng(0)
    line, weights = (rng.integers(-9, 9, n).astype(object) for n in (minimal.points, taps))
    products = (np.array(minimal.patches) @ line) * (np.array(minimal.filters) @ weights)
    assert list(np.array(minimal.results) @ products) == list(np.correlate(line, weights))


def test_top_k_puts_nan_above_infinity_and_keeps_equal_zeros_in_order():
    keys = np.float32([-0.0, np.inf, 0.0, -np.nan, -np.inf, -0.0, np.nan])
    values, indices, top = CLTensor(), CLTensor(), CLTopK()
    top.configure(CLTensor.from_numpy(keys), values, indices, 7)
    values.allocate()
    indices.allocate()
    top.run()
    assert indices.numpy().tolist() == [3, 6, 1, 0, 2, 5, 4]
    assert values.numpy().tobytes() == keys[indices.numpy()].tobytes()
