"""The persistent kernel of CPUs: many launches run as the phases of one, persistent.cl."""

import struct
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyopencl as cl

from weftcl.cl_kernels import read_source
from weftcl.core import configs
from weftcl.core.assembly import PERSISTENT_ENTRY
from weftcl.core.data_types import Array
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.launch import Instance, Launch, Sizes
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.executors.executor import BoundLaunch, Executor, TensorOf

# With the phases and the counters, these fill the 1,024 bytes of arguments that any device takes.
BUFFERS = 126
_MOST_GROUPS = 2**31
_COUNTER_INTS = 32
_PHASE_INTS = 5
BUFFER_DEFINES = {
    "BUFFER_PARAMS": ", ".join(f"global void *buffer{slot}" for slot in range(BUFFERS)),
    "BUFFER_ARGS": ", ".join(f"buffer{slot}" for slot in range(BUFFERS)),
}
_KERNEL = Instance.of(read_source(f"{PERSISTENT_ENTRY}.cl"), PERSISTENT_ENTRY, BUFFER_DEFINES)


def prefers_persistent_kernel(device: DeviceInfo, in_plan: bool, flops: int) -> bool:
    """Whether a kernel of `flops`, of a plan or else of a function, should be a phase."""
    wanted = configs.choose(device, "persistent_kernel", in_plan=in_plan, flops=flops)["enabled"]
    return wanted and Capability.HOST_THREADS in device.capabilities


@dataclass(eq=False)
class _Persistent(BoundLaunch):
    table: Array
    upload: Callable[[Array], cl.Buffer]

    def resize(self, changes: Mapping[int, Sizes]) -> bool:
        fields, counts = self._layout
        for index, sizes in changes.items():
            self.table[fields[index]] = _ints(sizes)
        self.values[0] = table = self.upload(self.table)  # A run may still be reading the old one.
        self.kernel.set_arg(0, table)
        return sum(self.table[counts].tolist()) <= _MOST_GROUPS

    @cached_property
    def _layout(self) -> tuple[list[Array], Array]:
        """Where the table has the `_ints` of each phase, and where its count of groups."""
        fields, start = [], 0
        for launch in self.launches:
            own, at = [start + 1], start + _PHASE_INTS
            for ints in launch.instance.phase_arguments:
                own += range(at, at + ints)
                at += ints or 1
            fields.append(np.array(own))
            start = at
        return fields, np.array([own[0] for own in fields])


@lru_cache(64)
def _ints(sizes: Sizes) -> Array:
    values, groups, _ = sizes
    parts = (own if isinstance(own, tuple) else [own] for own in values if own is not None)
    return np.array([groups, *(field for part in parts for field in part)], np.int32)


def phase_values(launch: Launch, slots: Mapping[Hashable, int], tensor_of: TensorOf) -> list[int]:
    """Its arguments as a library of phases reads them, with each tensor as its buffer's slot."""
    values: list[int] = []
    for argument in launch.arguments:
        if isinstance(argument, TensorInfo):
            argument = slots[tensor_of(argument).memory]
        values += argument if isinstance(argument, tuple) else [argument]
    return values


class PersistentExecutor(Executor):
    """For launches whose work-groups have one work-item."""

    def instances(self, launches: Sequence[Launch]) -> list[Instance]:
        return [_KERNEL, *(launch.instance for launch in launches)] if launches else []

    def bind(self, launches: Sequence[Launch], tensor_of: TensorOf) -> list[BoundLaunch]:
        return [self._bound(part, tensor_of) for part in _parts(launches, tensor_of)]

    def _bound(self, launches: list[Launch], tensor_of: TensorOf) -> BoundLaunch:
        buffers = {tensor_of(i).memory: tensor_of(i).buffer for x in launches for i in x.tensors}
        slots = {memory: slot for slot, memory in enumerate(buffers)}
        phases: list[int] = []
        for launch in launches:
            address, entry = self.programs.phase(launch.instance)
            fields = [launch.global_size, *struct.unpack("2i", struct.pack("Q", address)), entry]
            fields += phase_values(launch, slots, tensor_of)
            phases += [1 + len(fields), *fields]
        workers = self.device.compute_units
        table = np.array([*phases, 0], np.int32)
        tables = (
            self._upload(table),
            self._upload(np.zeros(_COUNTER_INTS * (2 + workers), np.int32)),
        )
        values: list[cl.Buffer | Array | None] = [*tables, *buffers.values()]
        values += [None] * (BUFFERS - len(buffers))
        memories = dict(enumerate(buffers, len(tables)))
        kernel = self._kernel(_KERNEL, values)
        return _Persistent(
            kernel, (workers,), (1,), values, memories, launches, table, self._upload
        )


def _parts(launches: Sequence[Launch], tensor_of: TensorOf) -> Iterator[list[Launch]]:
    """Runs of launches, each within one persistent kernel's arguments and counters."""
    part, memories, groups = list[Launch](), set[Hashable](), 0
    for launch in launches:
        groups += launch.global_size
        if part and (len(memories) + len(launch.arguments) > BUFFERS or groups > _MOST_GROUPS):
            yield part
            part, memories, groups = [], set(), launch.global_size
        part.append(launch)
        memories.update(tensor_of(info).memory for info in launch.tensors)
    yield part
