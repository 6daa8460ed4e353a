"""Turning a graph's nodes into configured functions, and those into a list of kernels."""

from collections.abc import Sequence
from dataclasses import replace

from weftcl.core.errors import ConfigurationError
from weftcl.core.kernel import Kernel
from weftcl.core.tensor_info import PaddingSize, TensorInfo
from weftcl.graph.ir.graph import Graph, Node
from weftcl.graph.ir.operators.copies import Reshape
from weftcl.graph.planning.caches import Cache
from weftcl.graph.planning.views import find_views
from weftcl.runtime.functions.chain import Chain
from weftcl.runtime.memory.storage import Memory
from weftcl.runtime.memory.tensor import CLTensor, tensor_in
from weftcl.runtime.scheduler import CLScheduler


class Lowered:
    """A graph as tensors and kernels, configured but without memory."""

    def __init__(
        self,
        graph: Graph,
        scheduler: CLScheduler,
        *,
        specialize: bool = True,
        caches: Sequence[Cache] = (),
    ) -> None:
        self._device = replace(scheduler.device_info, specialize=specialize, tf32=graph.tf32)
        self._infos, self._scheduler = graph.infos, scheduler
        self.tensors: dict[str, CLTensor] = {}
        self.chains: list[Chain] = []
        self.packing: list[Kernel] = []
        """Kernels that rearrange constants, and run once."""
        self.kernels: list[Kernel] = []
        self.layers: dict[Kernel, str] = {}
        """The name of the node that each kernel comes from."""
        self._by_info: dict[TensorInfo, CLTensor] = {}
        # What the host reads or writes stays dense, so that it moves in one plain copy.
        self._dense = {*graph.inputs, *graph.constants, *graph.outputs.values()}
        self.caches = caches
        self._room = {cache.past: cache.past_padding for cache in caches}
        self._room |= {cache.present: cache.present_padding for cache in caches}
        self._cached = _with_reshapes(graph, set(self._room))
        self._views = find_views(graph, self._cached)
        self._views.needless |= {(cache.present, 0) for cache in caches}
        self._dense |= {part.whole for part in self._views.parts.values()}
        for name in (*graph.inputs, *graph.constants):
            self._new_tensor(name)
        self._constant = {self.tensors[name].info for name in graph.constants}
        for node in graph.nodes:
            try:
                self._lower(node)
            except ConfigurationError as error:
                raise ConfigurationError(f"layer {node.name!r}: {error}") from None
        # Only now, because a function refuses an output that shares memory with an input.
        for name, part in self._views.parts.items():
            self.tensors[name].memory = self.tensors[part.whole].memory
        shared = {self.tensors[c.present].memory: self.tensors[c.past].memory for c in caches}
        for tensor in (*self.tensors.values(), *self._by_info.values()) if shared else ():
            tensor.memory = shared.get(tensor.memory, tensor.memory)
        self.inputs = {name: self.tensors[name] for name in graph.inputs}
        self.outputs = {name: self.tensors[value] for name, value in graph.outputs.items()}

    @property
    def launched(self) -> list[Kernel]:
        """The kernels whose results are not empty."""
        return [kernel for kernel in self.kernels if kernel.window.steps]

    def tensor_of(self, info: TensorInfo) -> CLTensor:
        """The tensor behind an input or the output of one of the kernels."""
        return self._by_info[info]

    def memories_read(self) -> set[Memory]:
        return {self.tensor_of(info).memory for kernel in self.kernels for info in kernel.inputs}

    def _new_tensor(self, name: str) -> CLTensor:
        tensor = self.tensors[name] = CLTensor(self._infos[name], scheduler=self._scheduler)
        if part := self._views.parts.get(name):
            rest = self._infos[part.whole].shape[-1] - tensor.info.shape[-1]
            tensor.info.extend_padding(PaddingSize(left=part.start, right=rest - part.start))
        if name in self._room:
            tensor.info.extend_padding(self._room[name])
        if part or name in self._dense:
            tensor.info.lock_padding()
        return tensor

    def _view(self, src: str, name: str) -> CLTensor | None:
        """A cache's room is not in the way of a reshape that keeps its planes."""
        tensor, info = self.tensors[src], self._infos[name].like()
        if view := tensor.view(info):
            return view
        keeps_planes = src in self._cached and info.shape[-2:] == tensor.info.shape[-2:]
        if name in self._dense or not keeps_planes:
            return None
        info.extend_padding(tensor.info.padding)
        info.lock_padding()
        tensor.info.lock_padding()
        return tensor_in(tensor.memory, info, self._scheduler)

    def _lower(self, node: Node) -> None:
        inputs = [None if value is None else self.tensors[value] for value in node.inputs]
        if isinstance(node.operator, Reshape) and (view := self._view(node.src, node.output)):
            self.tensors[node.output] = view
            return
        kind, options = node.operator.lower(self._infos[node.src])
        outputs = kind.named_outputs(map(self._new_tensor, node.outputs))
        function = kind.planned_for(self._device, self._scheduler)
        function.configure(**node.operator.named(inputs), **outputs, **options)
        self.chains.append(chain := function.chain)
        self._by_info |= chain.tensors
        for index, kernel in enumerate(chain.kernels):
            if (node.output, index) not in self._views.needless:
                self.layers[kernel] = node.name
                runs_once = kernel in chain.packing and self._constant.issuperset(kernel.inputs)
                (self.packing if runs_once else self.kernels).append(kernel)


def _with_reshapes(graph: Graph, values: set[str]) -> set[str]:
    for node in graph.nodes:
        if isinstance(node.operator, Reshape) and node.src in values:
            values.add(node.output)
    return values
