"""The plans of one model: how each is made, and which are kept for later calls."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar
from weakref import WeakSet

from weftcl.core.data_types import Array, DataType, Shape
from weftcl.core.errors import DeviceError, ModelError
from weftcl.graph.calls.driver import Driver
from weftcl.graph.calls.session_plans import SessionPlans
from weftcl.graph.ir.control import ValuesNeededError
from weftcl.graph.ir.graph import Graph
from weftcl.graph.ir.source import Shapes, Source
from weftcl.graph.passes import optimize
from weftcl.graph.passes.blocks import fuse_blocks
from weftcl.graph.passes.expressions import fuse_expressions
from weftcl.graph.passes.groups import merge_groups
from weftcl.graph.passes.half_sums import sum_in_half
from weftcl.graph.passes.squeeze_excite import fuse_squeeze_excite
from weftcl.graph.planning.bound_plan import BoundPlan
from weftcl.graph.planning.io_layouts import io_layouts
from weftcl.graph.planning.plan import Plan
from weftcl.graph.planning.schedule import Schedule, schedule_of
from weftcl.graph.planning.segments import Planner, decided_graph
from weftcl.graph.planning.templates import Templates
from weftcl.graph.planning.weights import WeightStore
from weftcl.graph.planning.workspace import Workspace
from weftcl.runtime.memory.pool import TensorPool

MAX_PLANS = 8
"""How many input shapes a model keeps plans for; the least recently used goes first."""

T = TypeVar("T")
DType = DataType | Literal["tf32"] | None
"""A model's `dtype`."""


class Plans:
    """Those that are kept share one workspace, so only the holder of `running` may run one."""

    def __init__(self, source: Source, pool: TensorPool, dtype: DType, specialize: bool) -> None:
        self._source: Source | None = source
        self._name, self._inputs = source.name, source.inputs
        self._pool, self._scheduler = pool, pool.scheduler
        self._dtype, self._specialize = dtype, specialize
        self.weights = WeightStore()
        self.running = threading.RLock()
        self.planning = threading.RLock()
        """Taken before `running`, so that a known shape never waits for a compilation."""
        self._workspace = Workspace(self._scheduler)
        self._templates = Templates[Schedule](source.inputs)
        self._scheduler.release_on_close(self._templates)
        self.of_sessions = SessionPlans(source.inputs, pool, self._workspace, self.planning)
        self._kept: OrderedDict[tuple[Shape, ...], BoundPlan] = OrderedDict()
        self._living: WeakSet[BoundPlan] = WeakSet()
        self.driver: Driver | None = None
        """What runs the model in segments, once a plan has needed values."""

    @property
    def is_closed(self) -> bool:
        return self._source is None

    @property
    def source(self) -> Source:
        if self._source is None:
            raise ModelError(f"{self._name} is closed: load it again")
        return self._source

    def check_open(self) -> None:
        self._scheduler.check_open()
        _ = self.source

    def graph(self, shapes: Shapes | None) -> Graph:
        self._scheduler.check_open()
        return self.source.graph(shapes or {})

    def optimized(self, graph: Graph, specialize: bool) -> Graph:
        dtype, tf32 = (DataType.F32, True) if self._dtype == "tf32" else (self._dtype, False)
        device = replace(self._scheduler.device_info, specialize=specialize, tf32=tf32)
        graph = optimize(graph, dtype)
        for step in (merge_groups, fuse_squeeze_excite, fuse_blocks):
            graph = step(graph, device)
        fused = fuse_expressions(graph)
        return sum_in_half(fused, device) if dtype is DataType.F16 else replace(fused, tf32=tf32)

    def plan_graph(
        self,
        graph: Graph,
        specialize: bool,
        workspace: Workspace | None = None,
        *,
        keep_values: bool = False,
    ) -> Plan:
        with self.planning:
            self.check_open()
            plan = Plan(
                graph,
                self._scheduler,
                self.weights,
                keep_values=keep_values,
                specialize=specialize,
                workspace=workspace,
            )
            self._living.add(plan)
            return plan

    def new(
        self, shapes: Shapes | None, specialize: bool, workspace: Workspace | None = None
    ) -> Plan:
        graph = self.graph(shapes)
        plan = self.plan_graph(self.optimized(graph, specialize), specialize, workspace)
        plan.tag(*io_layouts(graph))
        return plan

    def plan_for(self, shapes: Mapping[str, Shape]) -> Plan:
        """The kept plan for these shapes, now the most recently used."""
        key = tuple(shapes[name] for name in self._inputs)
        if isinstance(plan := self._find(key), Plan):
            return plan
        with self.planning:
            if not isinstance(plan := self._find(key), Plan):
                self._keep(key, plan := self.new(shapes, self._specialize, self._workspace))
            return plan

    def runner_for(self, shapes: Mapping[str, Shape]) -> Plan | Driver:
        return self._or_driver(partial(self.plan_for, shapes))

    @contextmanager
    def using(self, shapes: Mapping[str, Shape]) -> Iterator[BoundPlan | Driver]:
        """What runs these shapes, for this thread alone."""
        self._scheduler.check_open()  # In a forked child, the lock may be held for good.
        plan = self._or_driver(partial(self._bound_for, shapes))
        with self.planning if isinstance(plan, Driver) else nullcontext(), self.running:
            self.check_open()
            try:
                yield plan
            except DeviceError:  # Its memory may be what the device lacks.
                self._kept = OrderedDict((k, p) for k, p in self._kept.items() if p is not plan)
                plan.close()
                raise

    def run_directly(self, arrays: dict[str, Array]) -> dict[str, Array] | None:
        """None unless a plan is kept for these inputs, in order, and runs on this thread."""
        key = tuple([array.shape for array in arrays.values()])
        with self.running:
            if (plan := self._kept.get(key)) and (link := plan.direct_link()):
                self._kept.move_to_end(key)
                return link.round_trip(arrays)
        return None

    def traced(
        self, state: Mapping[str, str], flags: Mapping[str, Array], shapes: Mapping[str, Shape]
    ) -> Schedule:
        """The steps that a template records."""
        try:
            graph = self.graph(shapes)
        except ValuesNeededError:
            if not flags:
                raise
            graph = decided_graph(self.source, shapes, flags)
        return self._schedule_of(state, graph)

    def forget(self) -> None:
        """Later calls plan afresh."""
        with self.planning, self.running:
            self._kept.clear()
            self._templates.release()
            self.of_sessions.release()

    def close(self) -> None:
        """Also closes the plans that callers hold."""
        with self.planning, self.running:
            self._source = self.driver = None
            self.forget()
            for plan in list(self._living):
                plan.close()

    def _bound_for(self, shapes: Mapping[str, Shape]) -> BoundPlan:
        """As `plan_for`. Most models see one shape, so only further ones pay for a template."""
        key = tuple(shapes[name] for name in self._inputs)
        if plan := self._find(key):
            return plan
        with self.planning:
            if self._kept and not self._specialize and not self._find(key):
                self.check_open()
                if schedule := self._templates.schedule_for(shapes, partial(self.traced, {}, {})):
                    self._keep(key, plan := self._bind(schedule))
            return plan or self._find(key) or self.plan_for(shapes)

    def _schedule_of(self, state: Mapping[str, str], graph: Graph) -> Schedule:
        layouts, optimized = io_layouts(graph), self.optimized(graph, self._specialize)
        return schedule_of(optimized, state, layouts, self._scheduler, self.weights)

    def _bind(self, schedule: Schedule) -> BoundPlan:
        self._living.add(plan := schedule.bind(self._scheduler, self._workspace))
        return plan

    def _or_driver(self, plan: Callable[[], T]) -> T | Driver:
        if self.driver is None:
            with suppress(ValuesNeededError):
                return plan()
        if self.driver is None:
            trace = None if self._specialize else partial(self._schedule_of, {})
            planner = Planner(self._plan_segment, trace, self._bind)
            self.driver = Driver(self.source, planner, self._pool)
        return self.driver

    def _plan_segment(self, graph: Graph) -> Plan:
        optimized = self.optimized(graph, self._specialize)
        return self.plan_graph(optimized, self._specialize, self._workspace)

    def _find(self, key: tuple[Shape, ...]) -> BoundPlan | None:
        with self.running:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def _keep(self, key: tuple[Shape, ...], plan: BoundPlan) -> None:
        with self.running:
            self._kept[key] = plan
            if len(self._kept) > MAX_PLANS:
                self._kept.popitem(last=False)
