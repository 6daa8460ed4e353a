"""Devices, tensors, and the functions that chain kernels."""

from weftcl.runtime.function import Function
from weftcl.runtime.functions.convolution import CLConvolutionLayer
from weftcl.runtime.functions.copies import CLCast, CLPadLayer, CLReshapeLayer
from weftcl.runtime.functions.depthwise import CLDepthwiseConvolutionLayer
from weftcl.runtime.functions.elementwise import (
    CLActivationLayer,
    CLArithmeticAddition,
    CLBatchNormalizationLayer,
)
from weftcl.runtime.functions.fully_connected import CLFullyConnectedLayer
from weftcl.runtime.functions.gemm import CLGEMM
from weftcl.runtime.functions.pooling import CLPoolingLayer
from weftcl.runtime.functions.softmax import CLSoftmaxLayer
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tensor import CLTensor

__all__ = [
    "CLGEMM",
    "CLActivationLayer",
    "CLArithmeticAddition",
    "CLBatchNormalizationLayer",
    "CLCast",
    "CLConvolutionLayer",
    "CLDepthwiseConvolutionLayer",
    "CLFullyConnectedLayer",
    "CLPadLayer",
    "CLPoolingLayer",
    "CLReshapeLayer",
    "CLScheduler",
    "CLSoftmaxLayer",
    "CLTensor",
    "Function",
]
