"""Devices, tensors, and the functions that chain kernels."""

import weftcl.core  # noqa: F401  Whole and first, for threads; see weftcl/__init__.py.
from weftcl.runtime.function import Function
from weftcl.runtime.functions.convolution import CLConvolutionLayer
from weftcl.runtime.functions.convolution_backward import (
    CLConvolutionBackwardData,
    CLConvolutionBackwardWeights,
)
from weftcl.runtime.functions.convolution_choice import MethodInfo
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
from weftcl.runtime.functions.gemm import CLGEMM, CLGEMMLowpMatrixMultiplyCore
from weftcl.runtime.functions.normalization import (
    CLGroupNormalization,
    CLLayerNormalization,
    CLNormalizationLayer,
)
from weftcl.runtime.functions.pooling import CLPoolingBackward, CLPoolingLayer
from weftcl.runtime.functions.reduction import CLReductionOperation
from weftcl.runtime.functions.selection import CLGather, CLPadLayer, CLScale, CLTile
from weftcl.runtime.functions.softmax import CLSoftmaxLayer
from weftcl.runtime.functions.sorting import CLSort, CLTopK
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tensor import CLTensor
from weftcl.runtime.tuner import CLTuner, TunedLayer

__all__ = [
    "CLGEMM",
    "CLActivationLayer",
    "CLArithmeticAddition",
    "CLBatchNormalizationLayer",
    "CLCast",
    "CLConcatenateLayer",
    "CLConvolutionBackwardData",
    "CLConvolutionBackwardWeights",
    "CLConvolutionLayer",
    "CLDeconvolutionLayer",
    "CLDepthToSpaceLayer",
    "CLDepthwiseConvolutionLayer",
    "CLElementwise",
    "CLFullyConnectedLayer",
    "CLGEMMLowpMatrixMultiplyCore",
    "CLGather",
    "CLGroupNormalization",
    "CLLayerNormalization",
    "CLNormalizationLayer",
    "CLPadLayer",
    "CLPermute",
    "CLPoolingBackward",
    "CLPoolingLayer",
    "CLReductionOperation",
    "CLReshapeLayer",
    "CLScale",
    "CLScheduler",
    "CLSoftmaxLayer",
    "CLSort",
    "CLSpaceToDepthLayer",
    "CLStridedSlice",
    "CLTensor",
    "CLTile",
    "CLTopK",
    "CLTuner",
    "Function",
    "MethodInfo",
    "TunedLayer",
]
