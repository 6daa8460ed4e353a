"""Networks: built with `Stream` or imported, optimised, planned and run."""

from weftcl.graph.layers import (
    ActivationLayer,
    BatchNormalizationLayer,
    ConvolutionLayer,
    DepthwiseConvolutionLayer,
    EltwiseLayer,
    FlattenLayer,
    FullyConnectedLayer,
    InputLayer,
    OutputLayer,
    PadLayer,
    PoolingLayer,
    ReshapeLayer,
    SoftmaxLayer,
)
from weftcl.graph.model import Model
from weftcl.graph.networks import mobilenet_v1, mobilenet_v2, resnet50
from weftcl.graph.plan import Plan
from weftcl.graph.stream import Stream, SubStream

__all__ = [
    "ActivationLayer",
    "BatchNormalizationLayer",
    "ConvolutionLayer",
    "DepthwiseConvolutionLayer",
    "EltwiseLayer",
    "FlattenLayer",
    "FullyConnectedLayer",
    "InputLayer",
    "Model",
    "OutputLayer",
    "PadLayer",
    "Plan",
    "PoolingLayer",
    "ReshapeLayer",
    "SoftmaxLayer",
    "Stream",
    "SubStream",
    "mobilenet_v1",
    "mobilenet_v2",
    "resnet50",
]
