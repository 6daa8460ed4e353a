"""One device, its queue and the programs built for it."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyopencl as cl

from weftcl.core.arguments import member
from weftcl.core.device_info import DeviceInfo, GPUTarget
from weftcl.core.errors import ConfigurationError, DeviceError
from weftcl.core.kernel import Kernel
from weftcl.core.launch import Instance, Launch
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.capabilities import describe_device
from weftcl.runtime.devices import DeviceChoice, find_device
from weftcl.runtime.program import build_program, program_groups
from weftcl.runtime.tuning_file import device_key, load_tuning

if TYPE_CHECKING:
    from weftcl.runtime.function import Function


class Buffers(Protocol):
    def buffer_of(self, info: TensorInfo, /) -> cl.Buffer: ...


@dataclass(frozen=True)
class Command:
    """A launch with every argument set, ready to replay."""

    kernel: cl.Kernel
    global_size: tuple[int]
    local_size: tuple[int]
    buffers: tuple[cl.Buffer, ...]
    """Held because setting an argument does not keep it alive."""


class CLScheduler:
    """Builds and enqueues kernels on one device, in order.

    `device` is a number from `weftcl devices`, "cpu", "gpu", "embedded", a unique part of a name
    or a `pyopencl.Device`. `target` runs another family's kernels on it.
    """

    def __init__(self, device: DeviceChoice = None, target: GPUTarget | str | None = None) -> None:
        chosen_target = None if target is None else member("target", target, GPUTarget)
        self.device = find_device(device)
        with self.reporting("open"):
            self.context = cl.Context([self.device])
            self.queue = cl.CommandQueue(self.context)
        info = describe_device(self.queue, chosen_target)
        self.device_info = replace(info, tuning=load_tuning(device_key(self.device, info.target)))
        self._built: dict[Instance, tuple[cl.Program, str]] = {}

    def __repr__(self) -> str:
        return f"CLScheduler({self.device_info.name!r}, target={self.device_info.target.name})"

    @staticmethod
    @cache
    def default() -> "CLScheduler":
        """The scheduler of tensors that were given none, made on first use."""
        return CLScheduler()

    @staticmethod
    def shared(device: DeviceChoice, target: GPUTarget | str | None) -> "CLScheduler":
        """The default scheduler if nothing else is asked for, so that programs are built once."""
        if device is None and target is None:
            return CLScheduler.default()
        return CLScheduler(device, target)

    def described_as(self, device_info: DeviceInfo) -> "CLScheduler":
        """A twin on the same queue and programs, whose functions configure for `device_info`."""
        twin = copy.copy(self)
        twin.device_info = device_info
        return twin

    def prepare(self, *functions: "Function") -> None:
        """Build the functions' kernels as one program, pack their weights, bind their arguments."""
        for function in functions:
            if not hasattr(function, "chain"):
                raise ConfigurationError(
                    f"prepare takes functions, one to an argument, not a {type(function).__name__}"
                )
            if function.chain.scheduler is not self:
                raise ConfigurationError(
                    f"{type(function).__name__} was configured with tensors of another scheduler: "
                    "prepare it on that one"
                )
            function.chain.allocate()
        self.build(step.kernel for function in functions for step in function.chain.steps)
        for function in functions:
            function.chain.bind()

    def sync(self) -> None:
        """Wait for everything enqueued."""
        with self.reporting("finish its work"):
            self.queue.finish()

    def build(self, kernels: Iterable[Kernel]) -> None:
        """Compile what is new among `kernels`, and fit each to its built work-group limit."""
        pending = list(kernels)
        while pending:
            launches = [(kernel, kernel.launch()) for kernel in pending if kernel.window.steps]
            self._compile([launch.instance for _, launch in launches])
            pending = []
            for kernel, launch in launches:
                limit = self._work_group_limit(launch.instance)
                if launch.local_size > limit:
                    kernel.limit_work_group(limit)
                    pending.append(kernel)

    def bind(self, launch: Launch, buffers: Buffers) -> Command:
        self._compile([launch.instance])
        values = [
            buffers.buffer_of(value) if isinstance(value, TensorInfo) else np.array(value, np.int32)
            for value in launch.arguments
        ]
        with self.reporting(f"set up {launch.instance.entry}"):
            kernel = cl.Kernel(*self._built[launch.instance])
            for index, value in enumerate(values):
                kernel.set_arg(index, value)
        held = tuple(value for value in values if isinstance(value, cl.Buffer))
        return Command(kernel, (launch.global_size,), (launch.local_size,), held)

    def enqueue(self, commands: Iterable[Command]) -> None:
        queue, enqueue = self.queue, cl.enqueue_nd_range_kernel
        with self.reporting("run a kernel"):
            for command in commands:
                enqueue(queue, command.kernel, command.global_size, command.local_size)

    def new_buffer(self, size: int) -> cl.Buffer:
        if size > self.device_info.max_buffer_bytes:
            raise DeviceError(
                f"a tensor needs {size:,} bytes, but {self.device_info.name} allows "
                f"{self.device_info.max_buffer_bytes:,} in one buffer: use a smaller batch"
            )
        with self.reporting(f"allocate {size:,} bytes"):
            return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size, 1))

    @contextmanager
    def reporting(self, action: str) -> Iterator[None]:
        """Turn the driver's errors into `DeviceError`s."""
        try:
            yield
        except cl.Error as error:
            raise DeviceError(f"{self.device.name.strip()} failed to {action}: {error}") from error

    def _compile(self, instances: Sequence[Instance]) -> None:
        new = [instance for instance in dict.fromkeys(instances) if instance not in self._built]
        for group in program_groups(new):
            program, entries = build_program(self.context, group)
            self._built.update(zip(group, ((program, entry) for entry in entries), strict=True))

    def _work_group_limit(self, instance: Instance) -> int:
        with self.reporting(f"set up {instance.entry}"):
            query = cl.Kernel(*self._built[instance]).get_work_group_info
            return query(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)
