"""A network on a device: arrays in, arrays out."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from weftcl.core.arguments import instance, member
from weftcl.core.data_types import Array, DataType, Shape
from weftcl.core.errors import ConfigurationError, ModelError
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.graph import Graph
from weftcl.graph.passes import optimize
from weftcl.graph.passes.blocks import fuse_blocks
from weftcl.graph.plan import Plan
from weftcl.graph.source import Source
from weftcl.graph.weights import WeightStore
from weftcl.graph.workloads import workloads_of
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tensor import converted
from weftcl.runtime.tuner import Workload

MAX_PLANS = 8
"""How many input shapes a model keeps plans for; the least recently used goes first."""

Shapes = Mapping[str, Sequence[int]]


class Model:
    """Made by `weftcl.load` or `Stream.finalize`. Calls from several threads take turns."""

    def __init__(
        self, source: Source, scheduler: CLScheduler, dtype: DataType | str | None
    ) -> None:
        self.source, self.scheduler = source, scheduler
        self.name, self.notes = source.name, source.notes
        self.inputs, self.outputs = dict(source.inputs), dict(source.outputs)
        self.dtype = None if dtype is None else member("dtype", dtype, DataType)
        if self.dtype not in (None, DataType.F16, DataType.F32):
            raise ConfigurationError(f"dtype is {dtype!r}, but must be 'f32', 'f16' or None")
        self._weights = WeightStore()
        self._plans: OrderedDict[tuple[Shape, ...], Plan] = OrderedDict()
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"Model({self.name!r} on {self.scheduler.device_info.name!r})"

    def __call__(self, *arrays: ArrayLike) -> Array | tuple[Array, ...]:
        """The inputs in order; returns the one output, or a tuple of them."""
        if len(arrays) != len(self.inputs):
            raise ModelError(
                f"{self.name} takes {len(self.inputs)} ({', '.join(self.inputs)}), "
                f"but {len(arrays)} arrays were given"
            )
        results = tuple(self.run(dict(zip(self.inputs, arrays, strict=True))).values())
        return results[0] if len(results) == 1 else results

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The inputs by name; returns new arrays by name."""
        self._check_names(inputs, complete=True)
        arrays = {
            name: converted(inputs[name], spec.data_type, f"input {name!r}")
            for name, spec in self.inputs.items()
        }
        key = tuple(array.shape for array in arrays.values())
        with self._lock:
            plan = self._plans.get(key) or self.plan(dict(zip(arrays, key, strict=True)))
            self._plans[key] = plan
            self._plans.move_to_end(key)
            if len(self._plans) > MAX_PLANS:
                self._plans.popitem(last=False)
            return plan.evaluate(arrays)

    def plan(self, shapes: Shapes | None = None) -> Plan:
        """A plan of the caller's own, for these input shapes or else the model's."""
        return self.plan_graph(self.optimized(self.graph(shapes)))

    def graph(self, shapes: Shapes | None = None) -> Graph:
        """The graph before any pass."""
        self._check_names(shapes or {}, complete=False)
        chosen = {name: self._shape_of(name, (shapes or {}).get(name)) for name in self.inputs}
        try:
            return self.source.build(chosen)
        except ConfigurationError as error:
            given = ", ".join(f"{name} {shape}" for name, shape in chosen.items())
            own = ", ".join(f"{name} {spec.shape}" for name, spec in self.inputs.items())
            raise ModelError(
                f"{self.name} cannot run on {given}; it was made for {own}. At {error}"
            ) from None

    def optimized(self, graph: Graph) -> Graph:
        return fuse_blocks(optimize(graph, self.dtype), self.scheduler.device_info)

    def workloads(self, shapes: Shapes | None) -> list[Workload]:
        """Its layers, for `CLTuner`. The plans kept so far would not see the tuner's gains."""
        with self._lock:
            self._plans.clear()
        return workloads_of(self.optimized(self.graph(shapes)))

    def plan_graph(self, graph: Graph, *, keep_values: bool = False) -> Plan:
        with self._lock:
            return Plan(graph, self.scheduler, self._weights, keep_values=keep_values)

    def _shape_of(self, name: str, given: Sequence[int] | None) -> Shape:
        own = self.inputs[name].shape
        if given is None:
            if None in own[1:]:
                raise ModelError(f"input {name!r} has the open shape {own}: give its shape")
            return tuple(1 if extent is None else extent for extent in own)
        shape = TensorInfo(given).shape
        if len(shape) != len(own):
            cure = ": add a batch axis with x[None]" if len(shape) == len(own) - 1 else ""
            raise ModelError(f"input {name!r} has shape {shape}, but {self.name} takes {own}{cure}")
        return shape

    def _check_names(self, given: Mapping[str, object], *, complete: bool) -> None:
        names = instance("the argument", given, Mapping).keys()  # type: ignore[type-abstract]
        if names - self.inputs.keys() or (complete and len(names) != len(self.inputs)):
            raise ModelError(
                f"{self.name} has the inputs {list(self.inputs)}, but {list(names)} were given"
            )
