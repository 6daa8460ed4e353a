"""Fusing pads, scales, residual additions and activations, in a graph whose images are NHWC."""

import math
from collections.abc import Container
from dataclasses import replace
from functools import partial

from weftcl.core.data_types import DataType
from weftcl.core.operation_info import ElementwiseOperation, PaddingMode
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators import ActivatedOperator
from weftcl.graph.ir.operators.copies import Pad, Reshape
from weftcl.graph.ir.operators.decoders import BlockFullyConnected
from weftcl.graph.ir.operators.elementwise import Activation, Elementwise
from weftcl.graph.ir.operators.products import Convolution, DepthwiseConvolution, FullyConnected
from weftcl.graph.ir.ranges import is_moderate
from weftcl.graph.passes.activations import Line, simplified
from weftcl.graph.passes.affine import as_multiply_add, fold_into_weights, merge_affines
from weftcl.graph.passes.dead_nodes import drop_dead_nodes
from weftcl.graph.passes.exactness import exact_values
from weftcl.graph.passes.merging import merge_pairs, unless_in
from weftcl.graph.passes.reshapes import reshaped, sole_producer

# A chain becomes nested calls, and compilers limit their depth.
_LONGEST_CHAIN = 32
_LAYERS = (Convolution, DepthwiseConvolution, FullyConnected)


def fold_into_layers(graph: Graph) -> Graph:
    folds = unless_in(exact_values(graph), fold_into_weights)
    biases = unless_in(exact_values(graph), fuse_bias)
    merges = unless_in(exact_values(graph, with_quantization=True), merge_affines)
    return _without_flattening(merge_pairs(graph, [fuse_pad, folds, biases, merges]))


def fuse_epilogues(graph: Graph) -> Graph:
    exact = exact_values(graph := _before_reshapes(graph))
    return merge_pairs(graph, [unless_in(exact, fuse_residual), partial(fuse_activation, exact)])


def fold_statistics(graph: Graph) -> Graph:
    """The batch normalisations that are left become a scale and a shift of each channel."""
    result, exact = graph.with_nodes([]), exact_values(graph)
    for node in graph.nodes:
        result.nodes.append((node.output not in exact and as_multiply_add(result, node)) or node)
    return result


def _before_reshapes(graph: Graph) -> Graph:
    """An activation or an addition moves up to the layer from which only reshapes part it."""
    result, producers, uses = graph.with_nodes([]), graph.producers(), graph.uses()
    layers = {node.output: node for node in graph.nodes if isinstance(node.operator, _LAYERS)}
    """By their results, and by those of the nodes that have moved up to them."""

    def host_of(node: Node, value: str | None) -> str | None:
        last = sole_producer(value or "", producers, uses)
        if not (last and (layer := layers.get(last.output))):
            return None
        if isinstance(node.operator, Activation):
            return last.output
        shapes = [graph.infos[own or ""].shape for own in node.inputs]
        takes_it = layer.operands.get("residual", "") is None and last is layer
        return last.output if takes_it and shapes[0] == shapes[1] else None

    for node in graph.nodes:
        operator = node.operator
        adds = isinstance(operator, Elementwise) and operator.operation is ElementwiseOperation.ADD
        given = node.inputs if adds or isinstance(operator, Activation) else ()
        hosts = {value: host for value in given if (host := host_of(node, value))}
        if hosts and not any(value == host for value, host in hosts.items()):
            value, host = hosts.popitem()
            shape = result.infos[host].shape
            inputs = [host if v == value else reshaped(result, v or "", shape) for v in given]
            moved = result.add_node(f"{node.output}/moved", operator, *inputs)
            producers[moved], uses[moved], layers[moved] = result.nodes[-1], 1, layers[host]
            back = Reshape(graph.infos[node.output].shape)
            node = producers[node.output] = Node(node.name, back, (moved,), node.outputs)
        result.nodes.append(node)
    return drop_dead_nodes(result)


def _without_flattening(graph: Graph) -> Graph:
    """ONNX's Gemm takes only matrices, so exporters flatten around it. That would keep a fully
    connected layer apart from the residual or the activation after it."""
    producers, uses = graph.producers(), graph.uses()

    def unflattened(last: Node) -> Node | None:
        layer = producers.get(last.src) if isinstance(last.operator, Reshape) else None
        if not (layer and isinstance(layer.operator, FullyConnected) and uses[layer.output] == 1):
            return None
        first = producers.get(layer.src)
        if not (first and isinstance(first.operator, Reshape)) or layer.operands["residual"]:
            return None
        src, flat, dst = (graph.infos[name].shape for name in (first.src, layer.src, last.output))
        is_one_token = src[1:-1] == (1,)  # The layer would flatten that by itself.
        fits = src[:-1] == dst[:-1] and src[-1:] == flat[-1:]
        is_by_rows = graph.infos[layer.operands["weights"]].shape[1:] == flat[-1:]
        if not (fits and is_by_rows and (is_one_token or math.prod(src[1:-1]) > 1)):
            return None
        return layer.becoming(replace(layer.operator, keep_dims=is_one_token), last, src=first.src)

    return graph.with_nodes(unflattened(node) or node for node in graph.nodes)


def fuse_pad(graph: Graph, pad: Node, node: Node) -> Node | None:
    """Zeros around an image become the convolution's own padding."""
    operator = node.operator
    if not (
        isinstance(pad.operator, Pad)
        and isinstance(operator, Convolution | DepthwiseConvolution)
        and node.src == pad.output
        and (pad.operator.mode, pad.operator.value) == (PaddingMode.CONSTANT, 0)
        and not operator.conv_info.ceil_mode
    ):
        return None
    batch, *pixels, channels = pad.operator.padding
    if any(batch) or any(channels):
        return None
    sides = ("pad_front", "pad_back", "pad_top", "pad_bottom", "pad_left", "pad_right")
    own, added = operator.conv_info, [amount for pair in pixels for amount in pair]
    pads = zip(sides[-len(added) :], added, strict=True)
    conv_info = replace(own, **{side: getattr(own, side) + amount for side, amount in pads})
    return node.becoming(replace(operator, conv_info=conv_info), src=pad.src)


def fuse_bias(graph: Graph, node: Node, addition: Node) -> Node | None:
    """Weights in blocks take no folded scale, but they do take a bias."""
    operator = node.operator
    if not (isinstance(operator, BlockFullyConnected) and addition.operator == Elementwise()):
        return None
    (other,) = (value for value in addition.inputs if value != node.output)
    bias, shape = graph.constants.get(other or ""), graph.infos[node.output].shape
    if bias is None or operator.activations or any(node.inputs[-2:]):
        return None
    if bias.shape != (*[1] * (bias.ndim - 1), shape[-1]) or bias.ndim > len(shape):
        return None
    return node.becoming(operator, addition, biases=graph.add_constant(node.name, bias.ravel()))


def fuse_residual(graph: Graph, node: Node, addition: Node) -> Node | None:
    """The other side of an addition becomes the addend of a product's epilogue."""
    operator = node.operator
    if not (
        isinstance(addition.operator, Elementwise)
        and addition.operator.operation is ElementwiseOperation.ADD
        and isinstance(operator, ActivatedOperator)
        and not operator.activations
        and (other := other_addend(graph, node, addition))
    ):
        return None
    operator = replace(operator, activations=addition.operator.activations)
    return node.becoming(operator, addition, residual=other)


def other_addend(graph: Graph, node: Node, addition: Node) -> str | None:
    """What `addition` adds to the output of `node`, if that can be the node's residual."""
    (other,) = (value for value in addition.inputs if value and value != node.output)
    is_free = node.operands.get("residual", "") is None
    return other if is_free and graph.infos[other].shape == graph.infos[node.output].shape else None


def fuse_activation(
    exact: Container[str | None], graph: Graph, node: Node, activation: Node
) -> Node | None:
    operator, last = node.operator, activation.operator
    if not (isinstance(last, Activation) and isinstance(operator, ActivatedOperator)):
        return None
    # An epilogue skips the rounding to half, and a compiler may contract a product with a shift.
    lines = [line for link in last.activations if (line := Line.of(link))]
    rounds_alike = not lines and graph.infos[node.output].data_type is not DataType.F16
    if not rounds_alike and (
        node.output in exact or not is_moderate([line.shift for line in lines])
    ):
        return None
    chain = simplified(operator.activations + last.activations)
    if len(chain) > _LONGEST_CHAIN:
        return None
    return node.becoming(replace(operator, activations=chain), activation)
