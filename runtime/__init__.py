"""Devices, tensors, and the functions that chain kernels."""

from weftcl.runtime.function import Function
from weftcl.runtime.functions.convolution import CLConvolutionLayer
from weftcl.runtime.functions.copies import (
    CLCast,
    CLConcatenateLayer,
    CLDepthToSpaceLayer,
    CLPermute,
    CLReshapeLayer,
    CLSpaceToDepthLayer,
    CLStridedSlice,
)
from weftcl.runtime.functions.deconvolution import CLDeconvolutionLayer
from weftcl.runtime.functions.depthwise import CLDepthwiseConvolutionLayer
from weftcl.runtime.functions.elementwise import (
    CLActivationLayer,
    CLArithmeticAddition,
    CLBatchNormalizationLayer,
    CLElementwise,
)
from weftcl.runtime.functions.fully_connected import CLFullyConnectedLayer
from weftcl.runtime.functions.gemm import CLGEMM
from weftcl.runtime.functions.normalization import (
    CLGroupNormalization,
    CLLayerNormalization,
    CLNormalizationLayer,
)
from weftcl.runtime.functions.pooling import CLPoolingLayer
from weftcl.runtime.functions.reduction import CLReductionOperation
from weftcl.runtime.functions.selection import CLGather, CLPadLayer, CLScale, CLTile
from weftcl.runtime.functions.softmax import CLSoftmaxLayer
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tensor import CLTensor

__all__ = [
    "CLGEMM",
    "CLActivationLayer",
    "CLArithmeticAddition",
    "CLBatchNormalizationLayer",
    "CLCast",
    "CLConcatenateLayer",
    "CLConvolutionLayer",
    "CLDeconvolutionLayer",
    "CLDepthToSpaceLayer",
    "CLDepthwiseConvolutionLayer",
    "CLElementwise",
    "CLFullyConnectedLayer",
    "CLGather",
    "CLGroupNormalization",
    "CLLayerNormalization",
    "CLNormalizationLayer",
    "CLPadLayer",
    "CLPermute",
    "CLPoolingLayer",
    "CLReductionOperation",
    "CLReshapeLayer",
    "CLScale",
    "CLScheduler",
    "CLSoftmaxLayer",
    "CLSpaceToDepthLayer",
    "CLStridedSlice",
    "CLTensor",
    "CLTile",
    "Function",
]
