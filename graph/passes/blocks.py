"""Fusing runs of layers into single launches, where the device's config says that it pays."""

from dataclasses import replace
from typing import TypeVar

from weftcl.core.arguments import size_2d
from weftcl.core.data_types import DataType
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernels.blocks.tiles import fusion_pays
from weftcl.core.layer_info import UNIT_STRIDE, PoolingType
from weftcl.core.operation_info import ElementwiseOperation
from weftcl.core.quantization import LayerResult, only_clamps
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators import ActivatedOperator
from weftcl.graph.ir.operators.blocks import Block, ClassifierHead, SeparableBlock
from weftcl.graph.ir.operators.copies import Reshape
from weftcl.graph.ir.operators.elementwise import Cast, Elementwise
from weftcl.graph.ir.operators.products import (
    Convolution,
    DepthwiseConvolution,
    FullyConnected,
    RoundingConvolution,
)
from weftcl.graph.ir.operators.quantized import Quantized
from weftcl.graph.ir.operators.reductions import Pooling
from weftcl.graph.passes.fusion import other_addend
from weftcl.graph.passes.merging import Rule, merge_pairs

A = TypeVar("A", bound=ActivatedOperator)


def fuse_blocks(graph: Graph, device: DeviceInfo) -> Graph:
    def where_it_pays(rule: Rule) -> Rule:
        def checked(graph: Graph, producer: Node, consumer: Node) -> Node | None:
            node = rule(graph, producer, consumer) if consumer.src == producer.output else None
            if node and isinstance(node.operator, Block):
                shape, _ = node.operator.measure(*graph.operand_infos(node))
                return node if fusion_pays(device, shape) else None
            return node

        return checked

    rules = (_separable, _scaled_input, _expansion, _head, _flattened_input, _converted_input)
    return merge_pairs(graph, [*map(where_it_pays, rules), _converted_output, _quantized_residual])


def _layer(graph: Graph, node: Node, kind: type[A]) -> tuple[A, LayerResult] | None:
    """The operator and result of a float or 8-bit layer of this kind, if a block can finish it."""
    operator, info = node.operator, graph.infos[node.output]
    operator = operator.operator if isinstance(operator, Quantized) else operator
    if type(operator) is not kind:
        return None
    result = LayerResult(info.data_type, info.quantization_info, operator.activations)
    return (operator, result) if info.data_type.is_float or only_clamps(result.act_info) else None


def _pointwise(graph: Graph, node: Node) -> LayerResult | None:
    if layer := _layer(graph, node, Convolution):
        operator, size = layer[0], graph.infos[node.inputs[1] or ""].shape[1:-1]
        if (operator.conv_info, operator.num_groups, size) == (UNIT_STRIDE, 1, (1, 1)):
            return layer[1]
    return None


def _separable(graph: Graph, depthwise: Node, node: Node) -> Node | None:
    first, projected = _layer(graph, depthwise, DepthwiseConvolution), _pointwise(graph, node)
    if not (first and projected):
        return None
    operator, filtered = first
    if (size_2d("dilation", operator.dilation), operator.depth_multiplier) != ((1, 1), 1):
        return None
    src, filters, biases = depthwise.inputs
    block = SeparableBlock(operator.conv_info, filtered, projected)
    return node.becoming(block, src=src, filters=filters, filter_biases=biases)


def _scaled_input(graph: Graph, scaling: Node, node: Node) -> Node | None:
    """A scale and a shift of each channel, as in DenseNet, are a 1x1 depthwise convolution."""
    operator, info = scaling.operator, graph.infos[scaling.output]
    if not (
        isinstance(operator, Elementwise) and operator.operation is ElementwiseOperation.MUL_ADD
    ):
        return None
    src, scale, shift = (value or "" for value in scaling.inputs)
    if not (_pointwise(graph, node) and graph.infos[src].shape == info.shape):
        return None
    vectors = (graph.constants.get(value) for value in (scale, shift))
    if not all(vector is not None and vector.shape == info.shape[-1:] for vector in vectors):
        return None
    filters = graph.add_constant(scale, graph.constants[scale].reshape(1, 1, -1))
    depthwise = DepthwiseConvolution(activations=operator.activations)
    return _separable(
        graph, scaling.becoming(depthwise, src=src, weights=filters, biases=shift), node
    )


def _expansion(graph: Graph, pointwise: Node, node: Node) -> Node | None:
    block, expanded = node.operator, _pointwise(graph, pointwise)
    if not (isinstance(block, SeparableBlock) and expanded) or block.expanded:
        return None
    src, weights, biases, residual = pointwise.inputs
    block = replace(block, expanded=expanded)
    return (
        None
        if residual
        else node.becoming(block, src=src, expansion=weights, expansion_biases=biases)
    )


def _quantized_residual(graph: Graph, node: Node, addition: Node) -> Node | None:
    block, last = node.operator, _layer(graph, addition, Elementwise)
    if not (
        isinstance(block, SeparableBlock) and isinstance(addition.operator, Quantized) and last
    ):
        return None
    other = last[0].operation is ElementwiseOperation.ADD and other_addend(graph, node, addition)
    return (
        node.becoming(replace(block, summed=last[1]), addition, residual=other) if other else None
    )


def _head(graph: Graph, pool: Node, node: Node) -> Node | None:
    if not (isinstance(pool.operator, Pooling) and isinstance(node.operator, FullyConnected)):
        return None
    if node.operands["residual"]:
        return None
    info = pool.operator.pool_info
    is_global = (info.pool_size, info.pad_stride_info) == (None, UNIT_STRIDE)
    if is_global and info.pool_type is PoolingType.AVG and len(graph.infos[pool.src].shape) == 4:
        return node.becoming(ClassifierHead(activations=node.operator.activations), src=pool.src)
    return None


def _flattened_input(graph: Graph, reshape: Node, node: Node) -> Node | None:
    """A fully connected layer flattens for itself, which lets it meet the pooling before."""
    if not (isinstance(reshape.operator, Reshape) and isinstance(node.operator, FullyConnected)):
        return None
    before, after = graph.infos[reshape.src].shape, graph.infos[reshape.output].shape
    is_flattened = len(before) == 4 and after[:-1] == before[:1]
    return node.becoming(node.operator, src=reshape.src) if is_flattened else None


def _converted_input(graph: Graph, cast: Node, node: Node) -> Node | None:
    rounds = cast.operator == Cast(DataType.F16) and graph.infos[cast.src].data_type is DataType.F32
    if rounds and isinstance(node.operator, Convolution):
        return node.becoming(RoundingConvolution(**vars(node.operator)), src=cast.src)
    return None


def _converted_output(graph: Graph, node: Node, cast: Node) -> Node | None:
    if isinstance(node.operator, ClassifierHead) and cast.operator == Cast(DataType.F32):
        return node.becoming(replace(node.operator, data_type=DataType.F32), cast)
    return None
