"""Folding batch normalisation, and fusing pads, residual additions and activations."""

from dataclasses import replace

import numpy as np

from weftcl.core.data_types import DataLayout
from weftcl.core.operation_info import ElementwiseOperation, PaddingMode
from weftcl.graph.graph import Graph, Node
from weftcl.graph.operators import ActivatedOperator
from weftcl.graph.operators.copies import Pad
from weftcl.graph.operators.elementwise import Activation, BatchNormalization, Elementwise
from weftcl.graph.operators.filters import Convolution, DepthwiseConvolution, FullyConnected
from weftcl.graph.passes.merging import merge_pairs


def fuse_layers(graph: Graph) -> Graph:
    return merge_pairs(graph, [fuse_pad, fold_batch_norm, fuse_residual, fuse_activation])


def fuse_pad(graph: Graph, pad: Node, node: Node) -> Node | None:
    """Zeros around an image become the convolution's own padding."""
    operator = node.operator
    if not (
        isinstance(pad.operator, Pad)
        and isinstance(operator, Convolution | DepthwiseConvolution)
        and node.inputs[0] == pad.output
        and (pad.operator.mode, pad.operator.value) == (PaddingMode.CONSTANT, 0)
        and not operator.conv_info.ceil_mode
    ):
        return None
    layout = graph.infos[pad.output].data_layout
    batch, (top, bottom), (left, right), channels = layout.to_nhwc(pad.operator.padding)
    if any(batch) or any(channels):
        return None
    own = operator.conv_info
    conv_info = replace(
        own,
        pad_top=own.pad_top + top,
        pad_bottom=own.pad_bottom + bottom,
        pad_left=own.pad_left + left,
        pad_right=own.pad_right + right,
    )
    inputs = (pad.inputs[0], *node.inputs[1:])
    return replace(node, operator=replace(operator, conv_info=conv_info), inputs=inputs)


def fold_batch_norm(graph: Graph, node: Node, norm: Node) -> Node | None:
    """A constant scale and shift of each channel go into the weights and biases before it."""
    operator, info = node.operator, graph.infos[node.output]
    parameters = (*node.inputs[1:], *norm.inputs[1:])
    channels_last = info.data_layout is DataLayout.NHWC
    if not (
        isinstance(norm.operator, BatchNormalization)
        and isinstance(operator, Convolution | DepthwiseConvolution | FullyConnected)
        and (not isinstance(operator, FullyConnected) or channels_last or len(info.shape) == 2)
        and not operator.activations
        and len(node.inputs) == 3
        and all(name is None or name in graph.constants for name in parameters)
    ):
        return None
    weights, *vectors = (graph.constants.get(name or "") for name in parameters)
    assert weights is not None
    biases, mean, var, gamma, beta = (
        np.float64(default) if vector is None else vector.astype(np.float64)
        for vector, default in zip(vectors, (0, 0, 1, 1, 0), strict=True)
    )
    scale = gamma / np.sqrt(var + norm.operator.epsilon)
    outputs_last = isinstance(operator, DepthwiseConvolution) and channels_last
    per_filter = scale if outputs_last else scale.reshape(-1, *[1] * (weights.ndim - 1))
    folded = {"weights": weights * per_filter, "biases": (biases - mean) * scale + beta}
    constants = [
        graph.add_constant(f"{node.name}/folded_{role}", array.astype(weights.dtype))
        for role, array in folded.items()
    ]
    operator = replace(operator, activations=norm.operator.activations)
    return Node(node.name, operator, (node.inputs[0], *constants), norm.output)


def fuse_residual(graph: Graph, node: Node, addition: Node) -> Node | None:
    """The other side of an addition becomes the addend of a convolution's epilogue."""
    operator = node.operator
    if not (
        isinstance(addition.operator, Elementwise)
        and addition.operator.operation is ElementwiseOperation.ADD
        and isinstance(operator, Convolution)
        and not operator.activations
        and len(node.inputs) == 3
    ):
        return None
    (other,) = (value for value in addition.inputs if value and value != node.output)
    if graph.infos[other].shape != graph.infos[node.output].shape:
        return None
    operator = replace(operator, activations=addition.operator.activations)
    return Node(node.name, operator, (*node.inputs, other), addition.output)


def fuse_activation(graph: Graph, node: Node, activation: Node) -> Node | None:
    operator = node.operator
    if isinstance(activation.operator, Activation) and isinstance(operator, ActivatedOperator):
        chain = operator.activations + activation.operator.activations
        return replace(
            node, operator=replace(operator, activations=chain), output=activation.output
        )
    return None
