"""A network on a device: arrays in, arrays out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import NoReturn, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from weftcl.core.arguments import instance
from weftcl.core.data_types import Array, DataType, Shape
from weftcl.core.errors import ConfigurationError, ModelError
from weftcl.core.image_info import ImageInput
from weftcl.graph.calls.driver import Driver
from weftcl.graph.calls.feeds import Feeder, Feeds
from weftcl.graph.calls.pipeline import Pipeline
from weftcl.graph.calls.plans import DType, Plans
from weftcl.graph.calls.session import Session
from weftcl.graph.ir.graph import Graph
from weftcl.graph.ir.source import Shapes, Source, check_input_names
from weftcl.graph.planning.bound_plan import BoundPlan
from weftcl.graph.planning.plan import Plan
from weftcl.graph.planning.workloads import workloads_of
from weftcl.runtime.devices.driver import driver
from weftcl.runtime.memory.tensor import CLTensor
from weftcl.runtime.memory.transfers import copied
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tuning.tuner import Workload

T = TypeVar("T")
Result = Array | tuple[Array, ...]


class Model:
    """Made by `weftcl.load` or `Stream.finalize`. Calls from several threads take turns."""

    def __init__(
        self,
        source: Source,
        scheduler: CLScheduler,
        dtype: DataType | str | None,
        image: ImageInput | None = None,
        *,
        specialize: bool = False,
    ) -> None:
        self.scheduler = scheduler
        self.name, self.notes = source.name, source.notes
        self.inputs, self.outputs = dict(source.inputs), dict(source.outputs)
        self.dtype = _checked_dtype(dtype)
        self.specialize = instance("specialize", specialize, bool)
        self._signature = source.signature
        self._twins: list[Model] = []
        """The models of `Source.variables`, once a session needs them."""
        self._feeder = Feeder(source, scheduler, image)
        self._pipeline = Pipeline(self.name, scheduler, self._feeder)
        self._plans = Plans(source, self._feeder.pool, self.dtype, self.specialize)
        self.image = self._feeder.frames.image if self._feeder.frames else None
        """The frames that it takes, with `size` and `input` filled in; or None."""

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name!r}: {spec.dtype} {spec.shape}" for name, spec in side.items())
            for side in (self.inputs, self.outputs)
        )
        state = "closed" if self._plans.is_closed else f"on {self.scheduler.device_info.name!r}"
        return f"Model({self.name!r}, {{{inputs}}} -> {{{outputs}}}, {state})"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"{self.name} lies on a device, and cannot be pickled: load it in each process"
        )

    def __enter__(self) -> "Model":
        self._plans.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __call__(self, *arrays: ArrayLike) -> Result:
        """The inputs in order; returns the one output, or a tuple of them."""
        if (results := self._repeated(arrays)) is not None:
            return _in_order(results)
        return _in_order(self.run(self._named(arrays)))

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The inputs by name; returns new arrays by name."""
        is_plain = type(inputs) is dict and inputs.keys() == self.inputs.keys()
        if is_plain and (results := self._repeated([inputs[name] for name in self.inputs])):
            return results
        with self._using_plan(feeds := self._feeds(inputs)) as plan:
            return self._signature.answer(inputs, self._feeder.evaluate(plan, feeds))

    def run_on_device(self, inputs: Mapping[str, ArrayLike]) -> dict[str, CLTensor]:
        """As `run`, but returns new tensors on the device, without waiting for their values."""
        with self.applied(self._feeds(inputs), {}, {}) as outputs:
            return self._signature.answer(inputs, copied(outputs, self.scheduler))

    def session(self, state: Mapping[str, str] | None = None) -> Session:
        """Calls that keep state on the device, from one to the next.

        `state` gives, for each such input, the output that feeds it at the next call. A TFLite
        file's own variables are kept too.
        """
        self._plans.check_open()
        with self._plans.planning:
            if (variables := self.source.variables) and not self._twins:
                self._twins = [
                    self.derived(variables.step, self.image),
                    self.derived(variables.start, None),
                ]
                for twin in self._twins:
                    twin._plans.weights = self._plans.weights
        return Session(self.source, state, *self._twins or [self])

    def feeds(self, inputs: Mapping[str, ArrayLike]) -> Feeds:
        return self._feeder.feeds(inputs)

    @contextmanager
    def applied(
        self, feeds: Feeds, held: dict[str, CLTensor], state: Mapping[str, str]
    ) -> Iterator[dict[str, CLTensor]]:
        """The outputs of an enqueued run. They may be kept and passed as `held`, not changed.

        A tensor of `held` may be replaced by a copy, and be extended to the output that `state`
        names for it. Only such outputs have padding.
        """
        self._plans.check_open()
        shapes = {name: feed.shape for name, feed in feeds.items()}
        shapes |= {name: tensor.info.shape for name, tensor in held.items()}
        plans, pool = self._plans.of_sessions, self._feeder.pool
        if (
            state
            and not self.specialize
            and (own := plans.schedule_for(state, plans.flags(feeds), shapes, self._plans.traced))
        ):
            with self._plans.running:
                self._plans.check_open()
                yield plans.apply(own, self._feeder.tensors(feeds), held)
            return
        with self._plans.using(shapes) as plan:
            dense = {name: pool.unpadded(tensor) for name, tensor in held.items()}
            yield plan.apply({**self._feeder.tensors(feeds), **dense}, pool)

    def submit(self, *arrays: ArrayLike) -> Future[Result]:
        """A future of what a call returns, or raises. The inputs are copied before this returns.

        It waits while four calls are in flight.
        """
        return self.submit_with(partial(self._named, arrays), _in_order)

    def submit_with(
        self,
        inputs: Callable[[], Mapping[str, ArrayLike]],
        deliver: Callable[[dict[str, Array]], T],
    ) -> Future[T]:
        """An error in making the `inputs` reaches the future too. `deliver` makes its result."""
        self._plans.check_open()
        return self._pipeline.submit(lambda: self._feeds(inputs()), self._using_plan, deliver)

    def derived(self, source: Source, image: ImageInput | None) -> "Model":
        """Another model with this one's device and options."""
        return Model(source, self.scheduler, self.dtype, image, specialize=self.specialize)

    def plan(self, shapes: Shapes | None = None, specialize: bool = True) -> Plan:
        """A plan of the caller's own, for these input shapes or else the model's.

        Its kernels are compiled for exactly these shapes, unless `specialize` is False.
        """
        return self._plans.new(shapes, instance("specialize", specialize, bool))

    def summary(self, *, shapes: Shapes | None = None) -> str:
        """A table of the launches for these input shapes, with their FLOPs, and the memory."""
        from weftcl.graph.planning.summary import summarize

        with self.plan(shapes, self.specialize) as plan:
            return summarize(self.name, plan)

    def close(self) -> None:
        """Wait for the calls in progress or submitted, then free the weights and close every plan.

        The scheduler stays open, since others may share it.
        """
        if driver.is_forked:
            return
        with ExitStack() as stack:
            try:
                self._pipeline.release()
                stack.enter_context(self._plans.planning)
            except KeyboardInterrupt:  # The wait may be for an endless loop on another thread.
                if self._plans.driver:
                    self._plans.driver.is_stopped = True
                raise
            stack.enter_context(self._plans.running)
            self._feeder.release()
            self._plans.close()
            for twin in self._twins:
                twin.close()

    @property
    def source(self) -> Source:
        return self._plans.source

    def graph(self, shapes: Shapes | None = None) -> Graph:
        """The graph before any pass."""
        return self._plans.graph(shapes)

    def optimized(self, graph: Graph, specialize: bool | None = None) -> Graph:
        return self._plans.optimized(graph, self.specialize if specialize is None else specialize)

    def workloads(self, shapes: Shapes | None) -> list[Workload]:
        """Its layers, for `CLTuner`. The plans kept so far would not see the tuner's gains."""
        self._plans.check_open()
        self._plans.forget()
        return workloads_of(self.optimized(self.graph(shapes)), specialize=self.specialize)

    def plan_graph(self, graph: Graph, *, keep_values: bool = False) -> Plan:
        return self._plans.plan_graph(graph, self.specialize, keep_values=keep_values)

    def plan_for(self, shapes: Mapping[str, Shape]) -> Plan:
        """The plan that `run` will use for these shapes."""
        return self._plans.plan_for(shapes)

    def runner_for(self, shapes: Mapping[str, Shape]) -> Plan | Driver:
        """As `plan_for`; or, once a plan has needed values, what runs the model in segments."""
        return self._plans.runner_for(shapes)

    def _repeated(self, arrays: Sequence[ArrayLike]) -> dict[str, Array] | None:
        """The short way for plain arrays whose plan is kept, and runs on this thread. Such a plan
        may take less time than the checks of an ordinary call."""
        if self.image or driver.is_forked or len(arrays) != len(self.inputs):
            return None
        named = {}
        for (name, spec), array in zip(self.inputs.items(), arrays, strict=True):
            if type(array) is not np.ndarray or array.dtype != spec.data_type.numpy:
                return None
            named[name] = array
        return self._plans.run_directly(named)

    def _named(self, arrays: Sequence[ArrayLike]) -> dict[str, ArrayLike]:
        if len(arrays) != len(self.inputs):
            raise ModelError(
                f"{self.name} takes {len(self.inputs)} ({', '.join(self.inputs)}), "
                f"but {len(arrays)} arrays were given"
            )
        return dict(zip(self.inputs, arrays, strict=True))

    def _feeds(self, inputs: Mapping[str, ArrayLike]) -> Feeds:
        inputs = self._signature.asked(inputs)
        check_input_names(self.name, self.inputs, inputs, complete=True)
        return self.feeds(inputs)

    def _using_plan(self, feeds: Feeds) -> AbstractContextManager[BoundPlan | Driver]:
        return self._plans.using({name: feed.shape for name, feed in feeds.items()})


def _checked_dtype(dtype: DataType | str | None) -> DType:
    if dtype is None or dtype in (DataType.F16, DataType.F32):
        return cast(DType, dtype)
    names: dict[str, DType] = {"f32": DataType.F32, "f16": DataType.F16, "tf32": "tf32"}
    if not isinstance(dtype, str) or dtype.lower() not in names:
        raise ConfigurationError(f"dtype is {dtype!r}, but must be 'f32', 'f16', 'tf32' or None")
    return names[dtype.lower()]


def _in_order(outputs: Mapping[str, Array]) -> Result:
    results = tuple(outputs.values())
    return results[0] if len(results) == 1 else results
