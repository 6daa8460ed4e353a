"""Building kernels for one device, binding their arguments and enqueueing them."""

import copy
import itertools
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import ClassVar

import pyopencl as cl

from weftcl.core.arguments import instance, member
from weftcl.core.device_info import DeviceInfo, GPUTarget
from weftcl.core.errors import ConfigurationError, DeviceError
from weftcl.core.kernel import Kernel
from weftcl.core.launch import Launch
from weftcl.runtime.devices.capabilities import describe_device
from weftcl.runtime.devices.connection import Connection, Holder, reporting
from weftcl.runtime.devices.discovery import DeviceChoice, find_devices
from weftcl.runtime.devices.driver import driver
from weftcl.runtime.devices.tuning_file import device_key, load_tuning
from weftcl.runtime.executors.direct import DirectCalls, prefers_direct_calls
from weftcl.runtime.executors.eventless import enqueue_with_events, enqueue_without_events
from weftcl.runtime.executors.executor import BoundLaunch, Executor, TensorOf
from weftcl.runtime.executors.persistent import PersistentExecutor, prefers_persistent_kernel
from weftcl.runtime.executors.persistent_gpu import PersistentGPUExecutor, persistent_gpu_config
from weftcl.runtime.executors.queue import QueueExecutor
from weftcl.runtime.programs import nvidia
from weftcl.runtime.programs.compiler import Form, Programs
from weftcl.runtime.programs.probes import connect, passes

log = logging.getLogger("weftcl")


class Preparable(ABC):
    """What `prepare` needs of a function."""

    @abstractmethod
    def allocate_on(self, scheduler: "CLScheduler") -> Sequence[Kernel]:
        """Allocate its own tensors, which makes the strides final, and return its kernels."""

    @abstractmethod
    def bind(self, launches: Mapping[Kernel, Launch]) -> None: ...


class CLScheduler:
    """Builds and enqueues kernels on one device, in order.

    `device` is a number from `weftcl devices`, "cpu", "gpu", "embedded", a unique part of a name
    or a `pyopencl.Device`. `target` runs another family's kernels on it. Given the caller's own
    in-order `queue` in place of a device, it works on that queue and in its context.
    """

    _default: ClassVar["CLScheduler | None"] = None
    _making_default = threading.Lock()

    def __init__(
        self,
        device: DeviceChoice = None,
        *,
        target: GPUTarget | str | None = None,
        queue: cl.CommandQueue | None = None,
    ) -> None:
        chosen_target = None if target is None else member("target", target, GPUTarget)
        self._connection = connect(device) if queue is None else Connection(_checked(queue, device))
        self.device = self._connection.device
        info = describe_device(self.device, chosen_target, partial(passes, self._connection))
        self.device_info = replace(info, tuning=load_tuning(device_key(self.device, info.target)))
        self._programs = Programs(self._connection)
        spares_events = nvidia.is_its_device(self.device)
        self._enqueue = enqueue_without_events if spares_events else enqueue_with_events

    def __repr__(self) -> str:
        info = self.device_info
        state = "closed" if self._connection.is_closed else f"{self.allocated_bytes:,} bytes"
        return f"CLScheduler({info.name!r}, target={info.target.name}, {state})"

    def __enter__(self) -> "CLScheduler":
        self.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @staticmethod
    def default() -> "CLScheduler":
        """The scheduler of tensors that were given none, made on first use and after a close."""
        if driver.is_forked:  # Another thread may have held the lock. This raises.
            return CLScheduler()
        with CLScheduler._making_default:
            if CLScheduler._default is None or CLScheduler._default._connection.is_closed:
                CLScheduler._default = CLScheduler()
            return CLScheduler._default

    @staticmethod
    def shared(
        device: DeviceChoice, target: GPUTarget | str | None, given: "CLScheduler | None" = None
    ) -> "CLScheduler":
        """The default scheduler if nothing else is asked for, so that programs are built once."""
        if device is None and target is None:
            if given is None:
                return CLScheduler.default()
            instance("scheduler", given, CLScheduler).check_open()
            return given
        if given is not None:
            raise ConfigurationError(
                "a scheduler has its own device and target: leave out device= and target="
            )
        return CLScheduler(device, target=target)

    @property
    def queue(self) -> cl.CommandQueue:
        return self._connection.queue

    @property
    def context(self) -> cl.Context:
        return self.queue.context

    @property
    def allocated_bytes(self) -> int:
        """The device memory of its living tensors, plans and weights, but for imported memory."""
        return self._connection.allocated_bytes

    def close(self) -> None:
        """Wait for its work, and free its programs and the memory of its tensors and models."""
        self._connection.close()

    def check_open(self) -> None:
        """Raise `DeviceError` after `close`, and in a forked child."""
        _ = self.queue

    def release_on_close(self, holder: Holder) -> None:
        self._connection.holders.add(holder)

    def described_as(self, device_info: DeviceInfo) -> "CLScheduler":
        """A twin on the same queue and programs, whose functions configure for `device_info`."""
        twin = copy.copy(self)
        twin.device_info = device_info
        return twin

    def prepare(self, *functions: Preparable) -> None:
        """Compile the functions' kernels together, pack their weights, bind their arguments."""
        self.check_open()
        for function in functions:
            if not isinstance(function, Preparable):
                raise ConfigurationError(
                    f"prepare takes functions, one to an argument, not a {type(function).__name__}"
                )
        launches = self.build([kernel for f in functions for kernel in f.allocate_on(self)])
        for function in functions:
            function.bind(launches)

    def sync(self) -> None:
        """Wait for everything enqueued."""
        with self.reporting("finish its work"):
            self.queue.finish()

    def build(self, kernels: Iterable[Kernel], *, in_plan: bool = False) -> dict[Kernel, Launch]:
        """Compile what is new, and return the launch of each kernel that has any work.

        A kernel may change on the way, to fit what the device's compiler makes of it.
        """
        launches = {k: self._launch_of(k, in_plan) for k in kernels if k.window.steps}
        try:
            self._compile(launches.values())
        except DeviceError:
            launches = {kernel: self._giving_way(kernel, in_plan) for kernel in launches}
        refitted = []
        for kernel, launch in launches.items():
            size = launch.local_size
            if size > 1 and size > (limit := self._programs.work_group_limit(launch.instance)):
                kernel.limit_work_group(limit)
                refitted.append(kernel)
        return launches | self.build(refitted, in_plan=in_plan) if refitted else launches

    def compiles_at_launch(self, launches: Iterable[Launch]) -> bool:
        """Whether the driver leaves a part of compiling any of these to its first launch."""
        return any(self._programs.form_of(x.instance) is Form.SOURCE for x in launches)

    def bind(self, launches: Iterable[Launch], tensor_of: TensorOf) -> list[BoundLaunch]:
        """Set the arguments. Neighbouring phases become one bound launch, as far as they fit."""
        return [x for executor, run in self._runs(launches) for x in executor.bind(run, tensor_of)]

    def bind_plan(
        self,
        launches: Sequence[Launch],
        work: tuple[int, int],
        tensor_of: TensorOf,
        specialize: bool,
    ) -> list[BoundLaunch]:
        """As `bind`, for sizes that will not change. On a GPU, this may compile again."""
        device = replace(self.device_info, specialize=specialize)
        if not (config := persistent_gpu_config(device, len(launches), *work)):
            return self.bind(launches, tensor_of)
        executor = PersistentGPUExecutor(self._connection, self._programs, device, config)
        return executor.bind(launches, tensor_of)

    def bind_directly(
        self, launches: Sequence[Launch], work: tuple[int, int], tensor_of: TensorOf
    ) -> DirectCalls | None:
        """None unless they are phases, and so brief that the caller's thread should run them."""
        are_phases = launches and all(x.instance.is_phase for x in launches)
        if not (are_phases and prefers_direct_calls(self.device_info, *work)):
            return None
        with self.reporting("map its memory"):
            return DirectCalls(self.queue, self._programs, launches, tensor_of)

    def enqueue(self, launches: Sequence[BoundLaunch], *, event: bool = True) -> cl.Event | None:
        """Returns the event of the last launch, if there is one and `event` asks for it."""
        queue = self._connection.queue
        try:
            self._enqueue(queue, launches[:-1] if event else launches)
            return enqueue_with_events(queue, launches[-1:]) if event else None
        except cl.Error:  # Entering `reporting` beforehand would add a fifth to one launch.
            with self.reporting("run a kernel"):
                raise

    def new_buffer(self, size: int) -> cl.Buffer:
        return self._connection.new_buffer(size, self.device_info)

    def reporting(self, action: str) -> AbstractContextManager[None]:
        """Turn the driver's errors into `DeviceError`s."""
        return reporting(self.device, action)

    def _launch_of(self, kernel: Kernel, in_plan: bool) -> Launch:
        launch = kernel.launch()
        fits = launch.local_size == 1 and not launch.instance.alone
        wanted = fits and prefers_persistent_kernel(self.device_info, in_plan, kernel.flops)
        return launch.as_phase() if wanted else launch

    def _compile(self, launches: Iterable[Launch]) -> None:
        self._programs.compile([x for e, run in self._runs(launches) for x in e.instances(run)])

    def _giving_way(self, kernel: Kernel, in_plan: bool) -> Launch:
        """Compile it alone, with one tile after another until one builds."""
        first_error = None
        while True:
            try:
                self._compile([launch := self._launch_of(kernel, in_plan)])
                return launch
            except DeviceError as error:
                first_error, tile = first_error or error, kernel.tile_label
                if self._connection.is_closed or not kernel.give_way():
                    raise first_error from first_error.__cause__
                log.info("%s did not build with the tile %s: %s", kernel.name, tile, error)

    def _runs(self, launches: Iterable[Launch]) -> Iterator[tuple[Executor, list[Launch]]]:
        """Each run of neighbours that have the same executor."""
        for are_phases, run in itertools.groupby(launches, lambda x: x.instance.is_phase):
            kind = PersistentExecutor if are_phases else QueueExecutor
            yield kind(self._connection, self._programs, self.device_info), list(run)


def _checked(queue: cl.CommandQueue, device: DeviceChoice) -> cl.CommandQueue:
    instance("queue", queue, cl.CommandQueue)
    driver.enter()
    if device is not None and queue.device not in find_devices(device):
        raise ConfigurationError(
            f"queue is on {queue.device.name.strip()}, but device is {device!r}: leave out device"
        )
    if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise ConfigurationError(
            "queue is out-of-order, but each kernel relies on the one before having finished: "
            "make it without OUT_OF_ORDER_EXEC_MODE_ENABLE"
        )
    return queue
