"""Misusing a function gives one clear message, and changes nothing."""

import numpy as np
import pytest

from weftcl.core import (
    ActivationLayerInfo,
    ConfigurationError,
    DeviceInfo,
    GEMMInfo,
    GPUTarget,
    PaddingSize,
    PadStrideInfo,
    PoolingLayerInfo,
    TensorInfo,
)
from weftcl.runtime import (
    CLGEMM,
    CLActivationLayer,
    CLArithmeticAddition,
    CLBatchNormalizationLayer,
    CLConcatenateLayer,
    CLConvolutionLayer,
    CLDepthwiseConvolutionLayer,
    CLFullyConnectedLayer,
    CLPadLayer,
    CLPoolingLayer,
    CLReshapeLayer,
    CLScheduler,
    CLSoftmaxLayer,
    CLTensor,
)

PLAIN_GPU = DeviceInfo(target=GPUTarget.BIFROST)
RELU, SAME = ActivationLayerInfo("relu"), PadStrideInfo(pad_left=1, pad_right=1)


def info(*shape, dtype="f32", layout="nhwc"):
    return TensorInfo(shape, dtype, layout)


IMAGE = info(1, 8, 8, 4)
VALID = {
    CLConvolutionLayer: {
        "src": IMAGE,
        "weights": info(6, 3, 3, 4),
        "biases": None,
        "conv_info": SAME,
    },
    CLDepthwiseConvolutionLayer: {
        "src": IMAGE,
        "weights": info(3, 3, 4),
        "biases": None,
        "conv_info": SAME,
    },
    CLGEMM: {"a": info(4, 5), "b": info(5, 6), "c": None},
    CLFullyConnectedLayer: {"src": info(2, 5), "weights": info(3, 5), "biases": None},
    CLPoolingLayer: {"src": IMAGE, "pool_info": PoolingLayerInfo("max", 2)},
    CLArithmeticAddition: {"a": IMAGE, "b": IMAGE},
    CLBatchNormalizationLayer: {"src": IMAGE, "mean": info(4), "var": info(4)},
    CLActivationLayer: {"src": IMAGE, "act_info": RELU},
    CLSoftmaxLayer: {"src": IMAGE},
    CLReshapeLayer: {"src": IMAGE, "shape": (-1,)},
    CLPadLayer: {"src": info(3), "padding": [(1, 1)]},
}
HALVES = {"a": info(4, 5, dtype="f16"), "b": info(5, 6, dtype="f16")}
MISTAKES = [
    (CLConvolutionLayer, {"weights": info(6, 3, 3, 2)}, "weights have 2 input channels.*src has 4"),
    (CLConvolutionLayer, {"weights": info(6, 3, 3, 4, dtype="f16")}, "weights is F16.*src is F32"),
    (CLConvolutionLayer, {"weights": info(6, 9, 3, 4)}, "spans 9 pixels of height.*has 8"),
    (CLConvolutionLayer, {"src": info(8, 8, 4)}, "src has shape.*4 axes in the order NHWC"),
    (CLConvolutionLayer, {"src": TensorInfo()}, "src has no shape yet"),
    (CLConvolutionLayer, {"biases": info(5)}, r"biases has shape \(5,\).*\(6,\)"),
    (CLConvolutionLayer, {"dst": info(1, 6, 8, 6, layout="nchw")}, "dst is.*NCHW.*result is.*NHWC"),
    (CLConvolutionLayer, {"conv_info": (1, 1)}, "conv_info.*must be a PadStrideInfo"),
    (CLConvolutionLayer, {"dilation": 0}, "dilation is 0.*at least 1"),
    (CLConvolutionLayer, {"method": "fastest"}, "method is 'fastest'.*GEMM"),
    (CLConvolutionLayer, {"method": "gemm", "workspace_limit": 8}, "workspace_limit is 8"),
    (CLConvolutionLayer, {"act_info": "relu"}, "act_info.*must be a.* ActivationLayerInfo"),
    (CLConvolutionLayer, {"weights": np.ones((6, 3, 3, 4))}, "must be a CLTensor.*from_numpy"),
    (CLDepthwiseConvolutionLayer, {"depth_multiplier": 2}, r"needs \(height, width, 8\)"),
    (CLGEMM, {"b": info(6, 5)}, "K = 5.*K = 6.*transpose_b"),
    (CLGEMM, {"c": info(5)}, "do not broadcast"),
    (CLGEMM, {"alpha": "2"}, "alpha is '2'.*a number"),
    (CLGEMM, {"gemm_info": GEMMInfo(depth_output_gemm3d=3)}, "does not divide M = 4"),
    (CLGEMM, {"a": info(4, 5, dtype="f64"), "b": info(5, 6, dtype="f64")}, "no double precision"),
    (CLGEMM, {**HALVES, "gemm_info": GEMMInfo(accumulate="f16")}, "no half arithmetic"),
    (CLFullyConnectedLayer, {"weights": info(5, 3)}, "take 3 inputs"),
    (CLPoolingLayer, {"pool_info": PoolingLayerInfo("max", 1, SAME)}, "hold only padding"),
    (CLArithmeticAddition, {"b": info(3)}, "do not broadcast"),
    (CLArithmeticAddition, {"b": info(1, 8, 8, 4, layout="nchw")}, "one layout"),
    (CLBatchNormalizationLayer, {"var": info(8)}, r"var has shape \(8,\).*\(4,\)"),
    (CLActivationLayer, {"dst": info(3)}, "leave dst empty"),
    (CLSoftmaxLayer, {"axis": 4}, "axis is 4.*4 axes"),
    (CLReshapeLayer, {"shape": (3, -1)}, "256 elements"),
    (CLReshapeLayer, {"shape": 256}, "shape is 256"),
    (CLPadLayer, {"padding": [(1, -1)]}, "padding is -1"),
    (CLPadLayer, {"padding": []}, r"\(before, after\) for each axis"),
    (CLPadLayer, {"padding": 1}, "padding is 1"),
    (CLPadLayer, {"value": "0"}, "value is '0'.*a number"),
]


def arguments_of(function, changes):
    return {"dst": TensorInfo(), **VALID[function], **changes}


@pytest.mark.parametrize("function", VALID)
def test_validate_accepts_without_touching_its_arguments(function):
    arguments = arguments_of(function, {})
    before = repr(arguments)
    assert function.validate(**arguments, device_info=PLAIN_GPU)
    assert repr(arguments) == before


@pytest.mark.parametrize(("function", "changes", "message"), MISTAKES)
def test_a_mistake_is_named_alike_by_configure_and_validate(function, changes, message):
    infos = arguments_of(function, changes)
    tensors = {name: CLTensor(v) if isinstance(v, TensorInfo) else v for name, v in infos.items()}
    before = repr(tensors)
    with pytest.raises(ConfigurationError, match=message) as raised:
        function.planned_for(PLAIN_GPU).configure(**tensors)
    assert repr(tensors) == before
    status = function.validate(**infos, device_info=PLAIN_GPU)
    assert not status
    assert status.message == str(raised.value)


@pytest.mark.parametrize("sequence", [list, tuple])
def test_validate_takes_any_sequence_that_configure_does(sequence):
    inputs = sequence([info(2, 3), info(4, 3)])
    assert CLConcatenateLayer.validate(inputs, info(6, 3), axis=0, device_info=PLAIN_GPU)


def test_validate_sees_a_tensor_that_is_given_twice():
    tensor = CLTensor(info(3))
    assert "in place" in CLSoftmaxLayer.validate(tensor, tensor, device_info=PLAIN_GPU).message


def test_validate_names_a_device_info_of_the_wrong_type():
    status = CLSoftmaxLayer.validate(info(3), TensorInfo(), device_info="cpu")
    assert "must be a DeviceInfo" in status.message


def test_a_failed_configure_keeps_the_earlier_one():
    src, dst, function = CLTensor.from_numpy(np.float32([-1, 2])), CLTensor(), CLActivationLayer()
    function.configure(src, dst, RELU)
    with pytest.raises(ConfigurationError):
        function.configure(src, CLTensor(info(3)), RELU)
    dst.allocate()
    function.run()
    assert dst.numpy().tolist() == [0, 2]


def test_run_needs_configure():
    with pytest.raises(ConfigurationError, match=r"call configure\(\) first"):
        CLSoftmaxLayer().run()


def test_run_names_the_tensor_that_is_not_allocated():
    function = CLSoftmaxLayer()
    function.configure(CLTensor.from_numpy(np.ones(3, np.float32)), CLTensor())
    with pytest.raises(ConfigurationError, match=r"dst .* has no memory.*allocate\(\)"):
        function.run()


@pytest.mark.parametrize("use", [CLTensor.numpy, lambda tensor: tensor.write(np.ones(3))])
def test_an_unallocated_tensor_cannot_be_read_or_written(use):
    with pytest.raises(ConfigurationError, match=r"allocate\(\)"):
        use(CLTensor(info(3)))


@pytest.mark.parametrize(
    ("array", "message"), [(np.ones(4), r"\(4,\), but \(3,\)"), (np.ones(3, int), "astype")]
)
def test_write_needs_the_shape_and_the_kind(array, message):
    with pytest.raises(ConfigurationError, match=message):
        CLTensor.from_numpy(np.ones(3, np.float32)).write(array)


def test_padding_cannot_grow_after_allocation():
    with pytest.raises(ConfigurationError, match=r"before allocate\(\)"):
        CLTensor.from_numpy(np.ones(3, np.float32)).info.extend_padding(PaddingSize(top=1))


def test_only_elementwise_functions_work_in_place():
    square = CLTensor(info(4, 4))
    with pytest.raises(ConfigurationError, match="cannot work in place"):
        CLGEMM().configure(square, CLTensor(info(4, 4)), None, square)


def test_tensors_of_two_schedulers_do_not_mix():
    with pytest.raises(ConfigurationError, match="different schedulers"):
        CLSoftmaxLayer().configure(CLTensor(info(3)), CLTensor(scheduler=CLScheduler()))


def test_ragged_lists_and_a_list_of_functions_are_named(scheduler):
    with pytest.raises(ConfigurationError, match="ragged"):
        CLTensor.from_numpy([[1.0], [2.0, 3.0]])
    with pytest.raises(ConfigurationError, match="one to an argument, not a list"):
        scheduler.prepare([CLConvolutionLayer()])
