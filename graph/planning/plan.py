"""A network made ready to run: compiled, allocated and bound, for one set of input shapes."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import cast

from weftcl.core.data_types import Shape
from weftcl.graph.ir.graph import Graph
from weftcl.graph.planning.bound_plan import BoundPlan, check_fit
from weftcl.graph.planning.lowering import Lowered
from weftcl.graph.planning.memory_planner import lifetimes_of, plan_buffers
from weftcl.graph.planning.weights import WeightStore
from weftcl.graph.planning.workspace import Workspace
from weftcl.runtime.executors.direct import work_of
from weftcl.runtime.executors.executor import BoundLaunch
from weftcl.runtime.scheduler import CLScheduler


@dataclass(frozen=True)
class PlannedLaunch:
    layer: str
    kernel: str
    tile: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    shape: Shape
    """Of what it writes, in the plan's own order of axes."""
    flops: int


class Plan(BoundPlan):
    """Made by `Model.plan`, for use by one thread at a time.

    With `keep_values`, no buffer is reused, so every value can be read after a run. Without
    `runs`, it only packs its weights and compiles nothing else, for an export to another device.
    """

    def __init__(
        self,
        graph: Graph,
        scheduler: CLScheduler,
        weights: WeightStore,
        *,
        keep_values: bool,
        specialize: bool,
        workspace: Workspace | None = None,
        runs: bool = True,
    ) -> None:
        lowered = Lowered(graph, scheduler, specialize=specialize)
        self._lowered: Lowered | None = lowered
        lifetimes = lifetimes_of(lowered, keep_values=keep_values)
        assigned, sizes = plan_buffers(list(lifetimes.values()))
        check_fit(graph.name, [*sizes, *(x.nbytes for x in graph.constants.values())], scheduler)

        built = [*lowered.packing, *(lowered.kernels if runs else ())]
        launches = scheduler.build(built, in_plan=True)
        self.kernels = {
            kernel: launches[kernel] if runs else kernel.launch() for kernel in lowered.launched
        }
        """The kernels of a run, in order, each with its launch."""
        buffers = (workspace or Workspace(scheduler)).buffers(sizes)
        for memory, index in zip(lifetimes, assigned, strict=True):
            memory.buffer = buffers[index]
        weights.provide(lowered, graph.constants, launches)
        read = {memory.owner or memory for memory in lowered.memories_read() - lifetimes.keys()}
        self.weight_bytes = sum(memory.buffer.size for memory in read if memory.buffer)
        """What its weights and tables take on the device, as packed."""
        own, work = list(self.kernels.values()), work_of(self.kernels)
        bound = scheduler.bind_plan(own if runs else (), work, lowered.tensor_of, specialize)
        direct = partial(scheduler.bind_directly, own, work, lowered.tensor_of)
        ends = lowered.inputs, lowered.outputs
        super().__init__(graph.name, scheduler, *ends, bound, direct, lifetimes, sum(sizes))
        self.launch_count = len(self.kernels)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name!r}: {tensor.info.shape}" for name, tensor in self.inputs.items())
        size = f"{len(self.kernels)} launches, {self.memory_bytes:,} bytes"
        return f"Plan({self._name!r}, {{{shapes}}}, {size if self._lowered else 'closed'})"

    def __enter__(self) -> "Plan":
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def release(self) -> None:
        super().release()
        self._lowered, self.kernels = None, {}

    @property
    def lowered(self) -> Lowered:
        lowered = self._lowered
        self._check_open()
        return cast(Lowered, lowered)

    @property
    def launches(self) -> list[PlannedLaunch]:
        self._check_open()
        return list(self._described)

    def bind_apart(self) -> list[BoundLaunch]:
        """One for each of `launches`, to run or time them one by one."""
        bind, tensor_of = self.scheduler.bind, self.lowered.tensor_of
        return [bound for launch in self.kernels.values() for bound in bind([launch], tensor_of)]

    @cached_property
    def _described(self) -> list[PlannedLaunch]:
        return [
            PlannedLaunch(
                self.lowered.layers[kernel],
                kernel.name,
                kernel.tile_label,
                (launch.global_size,),
                (launch.local_size,),
                kernel.output.shape,
                kernel.flops,
            )
            for kernel, launch in self.kernels.items()
        ]
