"""Merging a convolution's narrow groups into wider ones, whose weights are block-diagonal.

Tensor cores multiply the zeros in less time than narrow groups waste in their tiles and loads. But
0 * inf is NaN, so an input that is not finite spoils the results of all the groups merged with its.
"""

from dataclasses import replace

import numpy as np

from weftcl.core import configs
from weftcl.core.data_types import Array, DataLayout
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.graph.ir.digests import derived
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.products import Convolution
from weftcl.graph.passes.dead_nodes import drop_dead_nodes


def merge_groups(graph: Graph, device: DeviceInfo) -> Graph:
    result = graph.with_nodes([])
    result.nodes = [_merged(result, node, device) or node for node in graph.nodes]
    return drop_dead_nodes(result)


def _merged(graph: Graph, node: Node, device: DeviceInfo) -> Node | None:
    operator = node.operator
    if not isinstance(operator, Convolution) or operator.num_groups == 1:
        return None
    name, groups = node.operands["weights"], operator.num_groups
    weights, info = graph.constants.get(name), graph.infos[name]
    if weights is None or graph.infos[node.src].data_layout is not DataLayout.NHWC:
        return None
    tensor_cores = Capability.TENSOR_CORES in device.capabilities
    config = configs.choose(
        device, "merged_groups", type=info.data_type.name, tensor_cores=tensor_cores
    )
    count = _count(groups, info.shape[-1], info.shape[0] // groups, **config)
    if count == 1 or not info.data_type.is_float:
        return None
    array = derived(_block_diagonal(weights, groups, count), ("merged", groups, count), weights)
    merged = graph.add_constant(f"{name}/merged", array)
    return node.becoming(replace(operator, num_groups=groups // count), weights=merged)


def _count(groups: int, inputs: int, outputs: int, *, width: int, most: int, vector: int) -> int:
    """How many groups become one. Whole vectors matter most, and then the width."""
    widest = max(inputs, outputs, 1)
    counts = [n for n in range(1, most // widest + 1) if groups % n == 0]
    whole = [n for n in counts if n * inputs % vector == 0]
    narrow = (n for n in whole or counts if n * widest <= width)
    return max(narrow, default=min(whole, default=1))


def _block_diagonal(weights: Array, groups: int, count: int) -> Array:
    outputs, *taps, inputs = weights.shape
    result = np.zeros((outputs, *taps, count * inputs), weights.dtype)
    places = np.arange(outputs) // (outputs // groups) % count
    for place in range(count):
        own = places == place
        result[own, ..., place * inputs : (place + 1) * inputs] = weights[own]
    return result
