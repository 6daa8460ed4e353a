"""A network in PyTorch with cuDNN, in each of its fast forms."""

from collections.abc import Callable

import numpy as np
import torch
import torch._inductor.config
from torch.nn import functional

from weftcl.core import PoolingType
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.products import Convolution, DepthwiseConvolution, FullyConnected

Run = Callable[[], torch.Tensor]


def use_fastest_settings(tf32: bool = False) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cuda.matmul.allow_tf32 = tf32
    torch._inductor.config.freezing = True
    torch.set_grad_enabled(False)


class Network(torch.nn.Module):
    """PyTorch pads only symmetrically, and a separate pad would slow it down. But padding right
    and bottom is padding left and top of the mirror image, so such a network runs mirrored."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        infos = [getattr(node.operator, "conv_info", None) for node in graph.nodes]
        self.mirrored = any(info and info.pad_left != info.pad_right for info in infos)
        self.layers = torch.nn.ModuleList(self._layer(graph, node) for node in graph.nodes)
        values = [*graph.inputs, *(node.output for node in graph.nodes)]
        self.wiring = [
            (
                values.index(node.inputs[0]),
                values.index(node.inputs[3]) if node.operands.get("residual") else None,
                [
                    tuple(link.parameters.values())
                    for link in getattr(node.operator, "activations", ())
                ],
            )
            for node in graph.nodes
        ]

    def image(self, nhwc: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
        x = self._oriented(nhwc).to("cuda", dtype)
        return x.contiguous(memory_format=torch.channels_last)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        values = [x]
        for layer, (source, residual, activations) in zip(self.layers, self.wiring, strict=True):
            x = layer(values[source])
            if residual is not None:
                x = x.add_(values[residual])
            for bounds in activations:
                x = functional.hardtanh_(x, *bounds) if bounds else x.relu_()
            values.append(x)
        return x

    def _oriented(self, nhwc: np.ndarray) -> torch.Tensor:
        tensor = torch.tensor(nhwc).permute(0, 3, 1, 2)
        return tensor.flip(2, 3) if self.mirrored else tensor

    def _layer(self, graph: Graph, node: Node) -> torch.nn.Module:
        operator = node.operator
        if not isinstance(operator, Convolution | DepthwiseConvolution | FullyConnected):
            pool = operator.pool_info
            if pool.pool_type is PoolingType.AVG:
                return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
            pads = pool.pad_stride_info
            return torch.nn.MaxPool2d(pool.pool_size, pads.stride_x, pads.pad_right)
        weights, biases = (graph.constants[name] for name in node.inputs[1:3])
        if isinstance(operator, FullyConnected):
            layer, weight = torch.nn.Linear(*weights.shape[::-1]), torch.tensor(weights)
        else:
            depthwise = isinstance(operator, DepthwiseConvolution)
            weight = self._oriented(weights[None].transpose(3, 1, 2, 0) if depthwise else weights)
            outputs, depth, size, _ = weight.shape
            groups, pads = outputs if depthwise else 1, operator.conv_info
            layer = torch.nn.Conv2d(
                depth * groups, outputs, size, pads.stride_x, pads.pad_right, groups=groups
            )
        layer.weight.data, layer.bias.data = weight.contiguous(), torch.tensor(biases)
        return layer


def contenders(graph: Graph, image: np.ndarray, dtype: torch.dtype) -> dict[str, Run]:
    network = Network(graph).to("cuda", dtype, memory_format=torch.channels_last).eval()
    return forms(network, network.image(image, dtype))


def forms(network: torch.nn.Module, x: torch.Tensor) -> dict[str, Run]:
    torch.compiler.reset()
    compiled = torch.compile(network, dynamic=False)
    return {
        "eager": lambda: network(x),
        "eager, CUDA graph": captured(lambda: network(x)),
        "compiled, CUDA graph": captured(lambda: compiled(x)),
    }


def captured(run: Run) -> Run:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run()

    def replay(keep_alive: Run = run) -> torch.Tensor:
        graph.replay()
        return result

    return replay
