"""Recognising squeeze-and-excite: an image times two small layers of its own channels' means."""

from dataclasses import dataclass

from weftcl.core.arguments import size_2d
from weftcl.core.data_types import DataLayout
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernels.blocks.squeeze_excite import ChannelSlices, squeeze_excite_config
from weftcl.core.layer_info import UNIT_STRIDE, PoolingType
from weftcl.core.operation_info import ElementwiseOperation
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.blocks import SqueezeExcite
from weftcl.graph.ir.operators.elementwise import Elementwise
from weftcl.graph.ir.operators.products import Convolution, FullyConnected
from weftcl.graph.ir.operators.reductions import Pooling
from weftcl.graph.passes.activations import Chain
from weftcl.graph.passes.dead_nodes import drop_dead_nodes
from weftcl.graph.passes.exactness import exact_values
from weftcl.graph.passes.fusion import fuse_residual
from weftcl.graph.passes.merging import merge_pairs, unless_in
from weftcl.graph.passes.reshapes import sole_producer


def fuse_squeeze_excite(graph: Graph, device: DeviceInfo) -> Graph:
    """Where the device's config asks for it. A residual addition after the block joins it."""
    matcher = _Matcher(graph, device)
    nodes = [matcher.fused(node) or node for node in graph.nodes]
    if not any(isinstance(node.operator, SqueezeExcite) for node in nodes):
        return graph
    graph = drop_dead_nodes(graph.with_nodes(nodes))
    return merge_pairs(graph, [unless_in(exact_values(graph), _residual)])


def _residual(graph: Graph, node: Node, addition: Node) -> Node | None:
    is_block = isinstance(node.operator, SqueezeExcite)
    return fuse_residual(graph, node, addition) if is_block else None


@dataclass(frozen=True)
class _Layer:
    src: str
    weights: str
    biases: str | None
    activations: Chain


class _Matcher:
    def __init__(self, graph: Graph, device: DeviceInfo) -> None:
        self._infos, self._device = graph.infos, device
        self._producers, self._uses = graph.producers(), graph.uses()

    def fused(self, node: Node) -> Node | None:
        product = node.operator
        if not (isinstance(product, Elementwise) and product.operation is ElementwiseOperation.MUL):
            return None
        a, b = (value or "" for value in node.inputs)
        if not (found := self._block(a, b) or self._block(b, a)):
            return None
        src, hidden, gate = found
        operator = SqueezeExcite(
            hidden.activations, gate.activations, activations=product.activations
        )
        inputs = (src, hidden.weights, hidden.biases, gate.weights, gate.biases)
        return Node(node.name, operator, inputs, node.outputs)

    def _block(self, src: str, gates: str) -> tuple[str, _Layer, _Layer] | None:
        """Reshapes keep the order of elements. So if each layer takes rows as long as the one
        before it gives, each row is one image's."""
        gate = self._layer(gates)
        hidden = gate and self._layer(gate.src)
        if not (gate and hidden and self._is_mean_of(hidden.src, src)):
            return None
        image, own = self._infos[src], self._infos[gates].shape
        first, second = (self._infos[layer.weights].shape for layer in (hidden, gate))
        batch, channels, units = image.shape[0], image.shape[-1], first[0]
        fits = (
            squeeze_excite_config(self._device, image, units)["fuse"]
            and (first[-1], second[-1], second[0]) == (channels, units, channels)
            and (1,) * (4 - len(own)) + own == (batch, 1, 1, channels)
            and ChannelSlices.choose(self._device, image, units)
        )
        return (src, hidden, gate) if fits else None

    def _layer(self, value: str) -> _Layer | None:
        node = sole_producer(value, self._producers, self._uses)
        if not (node and isinstance(operator := node.operator, Convolution | FullyConnected)):
            return None
        src, weights, biases, residual = node.inputs
        filters = self._infos[weights or ""]
        if isinstance(operator, Convolution):
            form = operator.conv_info, operator.num_groups, filters.shape[1:-1]
            if form != (UNIT_STRIDE, 1, (1, 1)):
                return None
        infos = (self._infos[name] for name in (src, weights, biases, node.output) if name)
        kinds = {(info.data_type, info.data_layout) for info in infos}
        if residual or kinds != {(filters.data_type, DataLayout.NHWC)}:
            return None
        return _Layer(node.src, weights or "", biases, operator.activations)

    def _is_mean_of(self, value: str, src: str) -> bool:
        node, image = sole_producer(value, self._producers, self._uses), self._infos[src]
        if not (node and isinstance(node.operator, Pooling) and node.src == src):
            return False
        pool = node.operator.pool_info
        if len(image.shape) != 4 or image.data_layout is not DataLayout.NHWC:
            return False
        steps = pool.pad_stride_info
        return (
            (pool.pool_type, size_2d("dilation", pool.dilation)) == (PoolingType.AVG, (1, 1))
            and not any((steps.pad_top, steps.pad_bottom, steps.pad_left, steps.pad_right))
            and (pool.pool_size is None or size_2d("pool_size", pool.pool_size) == image.shape[1:3])
            and self._infos[node.output].data_type is image.data_type
        )
