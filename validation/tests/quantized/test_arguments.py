"""What quantised functions fill in, and what they refuse."""

import numpy as np
import pytest

from weftcl.core import (
    ConfigurationError,
    DataType,
    GEMMInfo,
    GEMMVariant,
    GPUTarget,
    PadStrideInfo,
    QuantizationInfo,
    TensorInfo,
)
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.tuning import Setting, Tuning
from weftcl.runtime import (
    CLArithmeticAddition,
    CLConvolutionLayer,
    CLGEMMLowpMatrixMultiplyCore,
    CLReshapeLayer,
    CLSoftmaxLayer,
    CLTensor,
)

PER_CHANNEL = DataType.QSYMM8_PER_CHANNEL


def info(shape, scale=0.5, offset=0, data_type=DataType.QASYMM8):
    return TensorInfo(shape, data_type, quantization_info=QuantizationInfo(scale, offset))


def convolution(weights, biases=None, **options):
    src, dst = info((1, 8, 8, 4)), TensorInfo()
    return CLConvolutionLayer.validate(src, weights, biases, dst, PadStrideInfo(), **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"offset": 256}, "offset is 256, but QASYMM8 needs 0 to 255"),
        ({"offset": 1, "data_type": PER_CHANNEL}, "offset is 1"),
        ({"scale": [0.1, 0.2]}, "2 scales, but QASYMM8 takes one"),
        ({"scale": np.array([0.1, 0]), "data_type": PER_CHANNEL}, "must be positive"),
    ],
)
def test_a_quantisation_must_suit_its_type(arguments, message):
    with pytest.raises(ConfigurationError, match=message):
        info((2,), **arguments)


def test_a_convolution_names_what_it_cannot_take():
    filters = (2, 3, 3, 4)
    assert convolution(info(filters, (0.1, 0.2), data_type=PER_CHANNEL))
    assert "3 scales" in convolution(info(filters, (1, 2, 3), data_type=PER_CHANNEL)).message
    assert "weights is F32" in convolution(TensorInfo(filters)).message
    assert "biases is F32" in convolution(info(filters), TensorInfo((2,))).message
    assert "no alpha" in convolution(info(filters), alpha=2).message
    assert "floating-point" in convolution(info(filters), method="winograd").message


def test_quantised_and_float_operands_do_not_mix():
    status = CLArithmeticAddition.validate(info((4,)), TensorInfo((4,)), TensorInfo())
    assert "b is F32" in status.message


def test_a_copy_refuses_a_dst_with_another_quantisation():
    assert "CLCast" in CLReshapeLayer.validate(info((2, 2)), info((4,), 0.25), (4,)).message


def test_an_empty_dst_gets_sums_from_the_product_and_256ths_from_softmax():
    src, sums, scores = CLTensor(info((4, 4))), CLTensor(), CLTensor()
    CLGEMMLowpMatrixMultiplyCore().configure(src, src, None, sums)
    CLSoftmaxLayer().configure(src, scores)
    assert sums.info.data_type is DataType.S32
    assert scores.info.quantization_info == QuantizationInfo(1 / 256)


@pytest.mark.parametrize(
    ("section", "fields", "message"),
    [
        ("gemm_lowp", {"vector": 4}, "a width of 8"),
        ("gemm_lowp", {"shapes": [[5, 2]]}, "an even number of rows"),
        ("launch", {"work_group": 1}, "whole warps"),
    ],
)
def test_tensor_cores_refuse_a_tuning_that_they_cannot_run(section, fields, message):
    device = DeviceInfo(
        target=GPUTarget.NVIDIA,
        capabilities={Capability.DP4A, Capability.TENSOR_CORES},
        tuning=Tuning((Setting(section, {}, fields),)),
    )
    side, gemm_info = info((64, 64)), GEMMInfo(variant=GEMMVariant.TENSOR_CORE)
    status = CLGEMMLowpMatrixMultiplyCore.validate(
        side, side, None, TensorInfo(), gemm_info, device_info=device
    )
    assert message in status.message
