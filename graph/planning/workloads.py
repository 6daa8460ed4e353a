"""A graph's layers, each on its own, as work for the tuner."""

import math
from collections.abc import Hashable
from functools import cached_property, partial

import numpy as np

from weftcl.core.data_types import Array
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.planning.lowering import Lowered
from weftcl.graph.planning.plan import Plan
from weftcl.graph.planning.weights import WeightStore
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tuning.tuner import Workload


def workloads_of(graph: Graph, *, specialize: bool) -> list[Workload]:
    """One for each distinct layer that has weights, since the others have little to choose.
    The heaviest come first."""
    alike: dict[str, list[Node]] = {}
    for node in graph.nodes:
        if graph.constants.keys() & set(node.inputs[1:]):
            infos = [value and graph.infos[value] for value in node.inputs]
            alike.setdefault(repr((node.operator, infos)), []).append(node)

    def weight(nodes: list[Node]) -> int:
        """Roughly the multiply-adds: every weight, at every pixel."""
        inputs, output = nodes[0].inputs[1:], graph.infos[nodes[0].output]
        weights = sum(graph.constants[name].size for name in inputs if name in graph.constants)
        return len(nodes) * weights * math.prod(output.shape[:-1])

    return [
        Workload(nodes[0].name, len(nodes), partial(_Layer, _alone(graph, nodes[0]), specialize))
        for nodes in sorted(alike.values(), key=weight, reverse=True)
    ]


def _alone(graph: Graph, node: Node) -> Graph:
    values = [value for value in dict.fromkeys(node.inputs) if value is not None]
    return Graph(
        graph.name,
        inputs=[value for value in values if value not in graph.constants],
        outputs={value: value for value in node.outputs},
        nodes=[node],
        constants={value: graph.constants[value] for value in values if value in graph.constants},
        infos={value: graph.infos[value] for value in (*values, *node.outputs)},
        tf32=graph.tf32,
    )


class _Layer:
    """Configured at once, and compiled and filled when it first runs."""

    def __init__(self, graph: Graph, specialize: bool, scheduler: CLScheduler) -> None:
        self._graph, self._specialize, self._scheduler = graph, specialize, scheduler
        lowered = Lowered(graph, scheduler, specialize=specialize)
        self.kernels, self.packing = lowered.launched, lowered.packing
        launches = (kernel.launch() for kernel in self.kernels)
        self.signature: Hashable = tuple(
            (x.instance, x.values, x.global_size, x.local_size) for x in launches
        )

    @cached_property
    def _plan(self) -> Plan:
        plan = Plan(
            self._graph,
            self._scheduler,
            WeightStore(),
            keep_values=False,
            specialize=self._specialize,
        )
        random = np.random.default_rng(0)
        for tensor in plan.inputs.values():
            data_type, values = tensor.info.data_type, random.random(tensor.info.shape, np.float32)
            # Plain integers may be indices, so they stay at 0.
            values = values * 127 if data_type.is_quantized else values * 2 - 1
            tensor.write(values.astype(data_type.numpy))
        return plan

    def run(self) -> None:
        self._plan.run()

    def results(self) -> list[Array]:
        outputs = self._plan.outputs.values()
        for tensor in outputs:
            dtype = tensor.info.data_type.numpy
            tensor.write(np.full(tensor.info.shape, np.nan if dtype.kind == "f" else 1, dtype))
        self.run()
        return [tensor.numpy() for tensor in outputs]
