"""What each TFLite operator is in the graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import tflite

from weftcl.core.activation_info import ActivationFunction, ActivationLayerInfo
from weftcl.core.data_types import Array, Shape
from weftcl.core.errors import ModelError
from weftcl.core.layer_info import PadStrideInfo, PoolingLayerInfo, PoolingType
from weftcl.core.shapes import same_padding
from weftcl.graph.graph import Graph
from weftcl.graph.importers.tflite.file import FileOperator, FileTensor, enum_names
from weftcl.graph.operators import Operator
from weftcl.graph.operators.copies import Pad, Reshape
from weftcl.graph.operators.elementwise import Activation, Elementwise
from weftcl.graph.operators.filters import Convolution, DepthwiseConvolution, FullyConnected
from weftcl.graph.operators.reductions import Pooling, Softmax

_ACTIVATIONS = {
    "RELU": ActivationLayerInfo(ActivationFunction.RELU),
    "RELU6": ActivationLayerInfo(ActivationFunction.CLAMP, lower=0, upper=6),
    "RELU_N1_TO_1": ActivationLayerInfo(ActivationFunction.CLAMP, lower=-1, upper=1),
    "TANH": ActivationLayerInfo(ActivationFunction.TANH),
}


@dataclass(frozen=True)
class Site:
    """One operator of the file, and the graph that it is being added to."""

    graph: Graph
    operator: FileOperator
    value_of: Callable[[FileTensor], str]

    def tensor(self, index: int) -> FileTensor:
        tensor = self.operator.inputs[index]
        if tensor is None:
            raise LookupError(f"input {index} is missing")
        return tensor

    def value(self, index: int) -> str:
        return self.value_of(self.tensor(index))

    def optional(self, index: int) -> str | None:
        inputs = self.operator.inputs
        return self.value(index) if index < len(inputs) and inputs[index] else None

    def constant(self, index: int) -> Array:
        return self.tensor(index).real_values()

    def shape(self, index: int = 0) -> Shape:
        return self.graph.infos[self.value(index)].shape

    def add(self, operator: Operator, *inputs: str | None) -> str:
        return self.graph.add_node(self.operator.outputs[0].name, operator, *inputs)

    def activate(self, value: str, *chain: ActivationLayerInfo) -> str:
        return self.add(Activation(activations=chain), value)

    def with_fused_activation(self, value: str) -> str:
        code = self.operator.options.get("FusedActivationFunction", 0)
        name = enum_names(tflite.ActivationFunctionType)[code]
        return value if name == "NONE" else self.activate(value, _ACTIVATIONS[name])

    def in_output_shape(self, value: str) -> str:
        """The file's shapes are for its own batch; the leading axis follows the real one."""
        shape = self.operator.outputs[0].shape
        return self.add(Reshape((-1, *shape[1:]) if shape else ()), value)


def _sliding(site: Site, size: Shape) -> tuple[PadStrideInfo, tuple[int, int]]:
    """The strides and pads, and the dilation."""
    options = site.operator.options
    dilation = options.get("DilationHFactor", 1), options.get("DilationWFactor", 1)
    info = PadStrideInfo(stride_x=options["StrideW"], stride_y=options["StrideH"])
    if options["Padding"] == tflite.Padding.SAME:
        _, height, width, _ = site.shape()
        top, bottom = same_padding(height, (size[0] - 1) * dilation[0] + 1, info.stride_y)
        left, right = same_padding(width, (size[1] - 1) * dilation[1] + 1, info.stride_x)
        info = replace(info, pad_top=top, pad_bottom=bottom, pad_left=left, pad_right=right)
    return info, dilation


def _convolution(site: Site) -> str:
    _, *size, depth = site.shape(1)
    operator = Convolution(*_sliding(site, tuple(size)), groups=max(1, site.shape()[3] // depth))
    inputs = site.value(0), site.value(1), site.optional(2)
    return site.with_fused_activation(site.add(operator, *inputs))


def _depthwise(site: Site) -> str:
    _, height, width, outputs = site.shape(1)
    filters = site.graph.constants[site.value(1)][0]
    weights = site.graph.add_constant(site.tensor(1).name, filters)
    operator = DepthwiseConvolution(*_sliding(site, (height, width)), outputs // site.shape()[3])
    return site.with_fused_activation(site.add(operator, site.value(0), weights, site.optional(2)))


def _fully_connected(site: Site) -> str:
    rows = site.add(Reshape((-1, site.shape(1)[-1])), site.value(0))
    value = site.with_fused_activation(
        site.add(FullyConnected(), rows, site.value(1), site.optional(2))
    )
    return site.in_output_shape(value) if site.operator.options.get("KeepNumDims") else value


def _pooling(pool_type: PoolingType, site: Site) -> str:
    size = site.operator.options["FilterHeight"], site.operator.options["FilterWidth"]
    info = PoolingLayerInfo(pool_type, size, _sliding(site, size)[0], exclude_padding=True)
    return site.with_fused_activation(site.add(Pooling(info), site.value(0)))


def _mean(site: Site) -> str:
    if len(site.shape()) != 4 or set(np.ravel(site.constant(1)) % 4) != {1, 2}:
        raise ModelError(f"MEAN at {site.operator.outputs[0].name!r} is not over height and width")
    return site.in_output_shape(site.add(Pooling(PoolingLayerInfo(PoolingType.AVG)), site.value(0)))


def _softmax(site: Site) -> str:
    value, beta = site.value(0), site.operator.options.get("Beta", 1.0)
    if beta != 1:
        value = site.activate(value, ActivationLayerInfo(ActivationFunction.LINEAR, alpha=beta))
    return site.add(Softmax(), value)


def _add(site: Site) -> str:
    return site.with_fused_activation(site.add(Elementwise(), site.value(0), site.value(1)))


def _pad(site: Site) -> str:
    padding = tuple((int(before), int(after)) for before, after in site.constant(1))
    return site.add(Pad(padding), site.value(0))


TRANSLATORS: dict[str, Callable[[Site], str]] = {
    "ADD": _add,
    "AVERAGE_POOL_2D": partial(_pooling, PoolingType.AVG),
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _depthwise,
    "DEQUANTIZE": lambda site: site.value(0),
    "FULLY_CONNECTED": _fully_connected,
    "MAX_POOL_2D": partial(_pooling, PoolingType.MAX),
    "MEAN": _mean,
    "PAD": _pad,
    "QUANTIZE": lambda site: site.value(0),
    "RESHAPE": lambda site: site.in_output_shape(site.value(0)),
    "SOFTMAX": _softmax,
    "SQUEEZE": lambda site: site.in_output_shape(site.value(0)),
}

KEEPS_RANGE = {"AVERAGE_POOL_2D", "MAX_POOL_2D", "PAD", "RESHAPE", "SOFTMAX", "SQUEEZE"}
"""Operators whose result always lies in its quantised range, so it needs no clamp."""
