"""The interface of executors, and the bound launches that they make."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

import numpy as np
import pyopencl as cl

from weftcl.core.data_types import Array
from weftcl.core.device_info import DeviceInfo
from weftcl.core.launch import Instance, Launch, Sizes
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.devices.connection import Connection, reporting
from weftcl.runtime.programs.compiler import Programs


class Tensor(Protocol):
    @property
    def buffer(self) -> cl.Buffer: ...

    @property
    def memory(self) -> Hashable:
        """The same for a tensor and its views."""


TensorOf = Callable[[TensorInfo], Tensor]


@dataclass(eq=False)
class BoundLaunch(ABC):
    """A launch with every argument set, ready to enqueue any number of times."""

    kernel: cl.Kernel
    global_size: tuple[int]
    local_size: tuple[int]
    values: list[cl.Buffer | Array | None]
    """Held because setting an argument does not keep a buffer alive."""
    memories: Mapping[int, Hashable]
    """The memory of each argument that is a tensor, by the argument's index."""
    launches: Sequence[Launch]
    """Those that it was made from."""
    _converted: tuple[object, tuple[object, ...]] = field(default=(None, ()), init=False)

    def c_arguments(self) -> tuple[object, ...]:
        """Those of clEnqueueNDRangeKernel after the queue, with no event."""
        if self._converted[0] is not self.global_size:
            sizes = ((ctypes.c_size_t * 1)(*size) for size in (self.global_size, self.local_size))
            kernel = ctypes.c_void_p(self.kernel.int_ptr)
            self._converted = self.global_size, (kernel, 1, None, *sizes, 0, None, None)
        return self._converted[1]

    @abstractmethod
    def resize(self, changes: Mapping[int, Sizes]) -> bool:
        """Give other sizes to the `launches` at these indices. What is enqueued stays as it is.

        False if they have to be bound anew.
        """


@dataclass(frozen=True)
class Executor(ABC):
    """Turns launches into bound launches that do the same work, in the same order."""

    connection: Connection
    programs: Programs
    device: DeviceInfo

    @abstractmethod
    def instances(self, launches: Sequence[Launch]) -> list[Instance]:
        """What must be compiled to bind these launches, together or a few at a time."""

    @abstractmethod
    def bind(self, launches: Sequence[Launch], tensor_of: TensorOf) -> list[BoundLaunch]: ...

    def _kernel(self, instance: Instance, values: Sequence[cl.Buffer | Array | None]) -> cl.Kernel:
        kernel = self.programs.new_kernel(instance)
        with reporting(self.connection.device, f"set up {instance.entry}"):
            for index, value in enumerate(values):
                if isinstance(value, np.ndarray):
                    set_ints(kernel, index, value)
                else:
                    kernel.set_arg(index, value)
        return kernel

    def _upload(self, table: Array) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        with reporting(self.connection.device, "copy a table"):
            return cl.Buffer(self.connection.queue.context, flags, hostbuf=table)


def set_ints(kernel: cl.Kernel, index: int, ints: Array) -> None:
    """As PyOpenCL's own invokers do. Its `set_arg` first fails to take them as a buffer and as a
    pointer, and those C++ exceptions cost more than a launch."""
    cast(Any, kernel)._set_arg_buf(index, ints)
