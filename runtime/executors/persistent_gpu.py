"""The persistent kernel of NVIDIA's Hopper: short launches run as phases of persistent_gpu.cl."""

import itertools
import logging
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl as cl

from weftcl.cl_kernels import read_source
from weftcl.core import configs
from weftcl.core.data_types import Array
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.errors import DeviceError
from weftcl.core.launch import Instance, Launch, Sizes
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import ceil_div, round_up
from weftcl.runtime.executors.executor import BoundLaunch, TensorOf
from weftcl.runtime.executors.persistent import BUFFER_DEFINES, BUFFERS
from weftcl.runtime.executors.queue import QueueExecutor
from weftcl.runtime.programs import ptx

log = logging.getLogger("weftcl")

_ENTRY = "persistent_gpu"
_WARP, _NAMED_BARRIERS = 32, 15
_HEADER_INTS, _PHASE_INTS, _COUNTER_INTS = 4, 12, 128
_TABLE_BYTES = 8192
# The table, the buffers' addresses and the ticket, with room to align the rest.
_OWN_LOCAL_BYTES = _TABLE_BYTES + 2048


def persistent_gpu_config(
    device: DeviceInfo, launches: int, flops: int, moved: int
) -> dict[str, Any] | None:
    """None unless a plan of these launches, FLOPs and bytes in all should use it."""
    each = {"flops": flops // max(launches, 1), "bytes": moved // max(launches, 1)}
    config = configs.choose(device, _ENTRY, launches=launches, **each)
    return config if config["enabled"] and Capability.WARPGROUPS in device.capabilities else None


@dataclass(frozen=True)
class _Phase:
    launch: Launch
    code: ptx.Phase
    ticket_groups: int
    side_by_side: int

    @property
    def groups(self) -> int:
        return self.launch.global_size // self.launch.local_size

    @property
    def table_bytes(self) -> int:
        """At least what it adds to the table. No argument is larger than an int16."""
        pointers = len(self.launch.tensors) + 1
        return 4 * (_PHASE_INTS + pointers) + self.code.offsets[-1] + 64 + 16


@dataclass(eq=False)
class _Fixed(BoundLaunch):
    def resize(self, changes: Mapping[int, Sizes]) -> bool:
        return False


@dataclass(frozen=True)
class PersistentGPUExecutor(QueueExecutor):
    """For compiled launches. Those that would not gain, or cannot be phases, are enqueued alone."""

    config: Mapping[str, Any]

    def bind(self, launches: Sequence[Launch], tensor_of: TensorOf) -> list[BoundLaunch]:
        parts = list(self._parts(launches, tensor_of))
        kernels = {at: self._instance(x) for at, x in enumerate(parts) if isinstance(x, list)}
        try:
            self.programs.compile(list(kernels.values()))
        except DeviceError as error:
            log.info("the persistent kernel did not build: %s", error)
            return super().bind(launches, tensor_of)
        return [
            self._together(part, kernels[at], tensor_of)
            if isinstance(part, list)
            else self._bound(part, tensor_of)
            for at, part in enumerate(parts)
        ]

    def _parts(self, launches: Sequence[Launch], of: TensorOf) -> Iterator[Launch | list[_Phase]]:
        shared = dict.fromkeys(x.instance for x in launches if not x.instance.alone)
        codes = {instance: ptx.phase_of(*self.programs.ptx_of(instance)) for instance in shared}
        steps = (self._phase(x, codes.get(x.instance)) or x for x in launches)
        for _, run in itertools.groupby(steps, type):
            for part in _within_limits(list(run), of):
                phases = [step for step in part if isinstance(step, _Phase)]
                if len(phases) >= self.config["fewest"]:
                    yield phases
                else:
                    yield from (x.launch if isinstance(x, _Phase) else x for x in part)

    def _phase(self, launch: Launch, code: ptx.Phase | None) -> _Phase | None:
        """None if its work-groups would take too many turns in the persistent kernel's."""
        if code is None or launch.local_size % _WARP:
            return None
        share = ceil_div(launch.global_size // launch.local_size, self.device.compute_units)
        room = min(share, self.config["threads"] // launch.local_size)
        if code.local_bytes or code.has_barriers:
            free = self.device.local_memory_bytes - _OWN_LOCAL_BYTES
            room = min(room, _NAMED_BARRIERS, free // max(code.local_bytes, 1))
        turns = self.config["turns" if code.has_barriers else "turns_without_barriers"]
        return _Phase(launch, code, share, room) if share <= room * turns else None

    def _instance(self, phases: list[_Phase]) -> Instance:
        arena = max(phase.side_by_side * phase.code.local_bytes for phase in phases)
        defines = {
            **BUFFER_DEFINES,
            "BUFFERS": BUFFERS,
            "THREADS": self.config["threads"],
            "TABLE_INTS": _TABLE_BYTES // 4,
            "ARENA_BYTES": arena,
        }
        empty = Instance.of(read_source(f"{_ENTRY}.cl"), _ENTRY, defines)
        return replace(empty, alone=True, ptx_phases=ptx.joined(_codes(phases)))

    def _together(self, phases: list[_Phase], kernel: Instance, of: TensorOf) -> BoundLaunch:
        launches = [phase.launch for phase in phases]
        buffers = {of(info).memory: of(info).buffer for x in launches for info in x.tensors}
        slots = {memory: slot for slot, memory in enumerate(buffers)}
        table = _table(phases, slots, of, self.config["prefetched_bytes"])
        tables = self._upload(table), self._upload(np.zeros(_COUNTER_INTS, np.int32))
        values: list[cl.Buffer | Array | None] = [*tables, *buffers.values()]
        values += [None] * (BUFFERS - len(buffers))
        threads, memories = self.config["threads"], dict(enumerate(buffers, len(tables)))
        sizes = (self.device.compute_units * threads,), (threads,)
        return _Fixed(self._kernel(kernel, values), *sizes, values, memories, launches)


def _codes(phases: list[_Phase]) -> list[ptx.Phase]:
    return list(dict.fromkeys(phase.code for phase in phases))


def _within_limits(
    steps: list[Launch | _Phase], tensor_of: TensorOf
) -> Iterator[list[Launch | _Phase]]:
    """Runs that fit one persistent kernel's arguments and table."""
    start, memories, size = 0, set[Hashable](), 4 * _HEADER_INTS
    for at, step in enumerate(steps):
        if isinstance(step, _Phase):
            own = {tensor_of(info).memory for info in step.launch.tensors}
            if len(memories | own) > BUFFERS or size + step.table_bytes > _TABLE_BYTES:
                yield steps[start:at]
                start, memories, size = at, set(), 4 * _HEADER_INTS
            memories, size = memories | own, size + step.table_bytes
    yield steps[start:]


def _table(
    phases: list[_Phase], slots: Mapping[Hashable, int], tensor_of: TensorOf, most_weights: int
) -> Array:
    """As Header and Phase in persistent_gpu.cl."""
    table, codes = np.zeros(_TABLE_BYTES // 4, np.int32), _codes(phases)
    pointers, end, tickets = [], _HEADER_INTS + _PHASE_INTS * len(phases), 0
    uses = Counter(tensor_of(info).memory for phase in phases for info in phase.launch.tensors)

    def weights_of(launch: Launch) -> tuple[int, int]:
        """The bytes and the slot of the largest tensor that no other phase has."""
        memories = {info: tensor_of(info).memory for info in launch.tensors}
        sizes = [(x.total_bytes // 16 * 16, slots[m]) for x, m in memories.items() if uses[m] == 1]
        return max((own for own in sizes if own[0] <= most_weights), default=(0, 0))

    for number, (phase, following) in enumerate(itertools.zip_longest(phases, phases[1:])):
        launch, start = phase.launch, round_up(end, 4)
        for argument, offset in zip(launch.arguments, phase.code.offsets, strict=True):
            if isinstance(argument, TensorInfo):
                pointers.append(start + offset // 4)
                argument = slots[tensor_of(argument).memory], 0
            ints = np.array(argument, np.int32, ndmin=1)
            end = start + offset // 4 + len(ints)
            table[end - len(ints) : end] = ints
        first, tickets = tickets, tickets + ceil_div(phase.groups, phase.ticket_groups)
        fields = [first, tickets, codes.index(phase.code), 4 * start]
        fields += [phase.groups, phase.ticket_groups, phase.side_by_side, launch.local_size]
        fields += [phase.code.local_bytes, *(weights_of(following.launch) if following else (0, 0))]
        at = _HEADER_INTS + _PHASE_INTS * number
        table[at : at + len(fields)] = fields
        pointers.append(at + len(fields) - 1)
    table[:3] = tickets, end, len(pointers)
    table[end : end + len(pointers)] = pointers
    return table
