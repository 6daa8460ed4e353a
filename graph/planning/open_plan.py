"""A plan for a whole class of sizes. From one run to the next it sets only what has changed."""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable
from weakref import ref

import pyopencl as cl

from weftcl.core.data_types import Array
from weftcl.core.errors import DeviceError
from weftcl.core.launch import Sizes
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.planning.schedule import Form, Place, Schedule
from weftcl.graph.planning.workspace import Workspace
from weftcl.runtime.executors.executor import BoundLaunch
from weftcl.runtime.memory.pool import TensorPool
from weftcl.runtime.memory.storage import Memory
from weftcl.runtime.memory.tensor import CLTensor, tensor_in
from weftcl.runtime.memory.transfers import copy_dense, copy_elements

Tensors = dict[str, CLTensor]


class OpenPlan:
    """It has no memory of its own for inputs and outputs. For one thread at a time.

    After an error, its arguments may be those of two shapes, so it must be dropped.
    """

    def __init__(self, schedule: Schedule, pool: TensorPool, workspace: Workspace) -> None:
        fixed = self._fixed = schedule.fixed
        self._scheduler, self._pool, self._workspace = pool.scheduler, pool, workspace
        ends = {*fixed.inputs.values(), *fixed.outputs.values()}
        self._is_inner = [place not in ends for place in fixed.lifetimes]
        self._room = [-1] * len(fixed.lifetimes)
        """The bytes that each place with a lifetime may take."""
        self._inner: dict[Place, Memory] = {}
        self._tables: dict[Place, tuple[CLTensor, Array]] = {}
        self._bind(schedule)

    def apply(self, schedule: Schedule, given: Tensors, held: Tensors) -> Tensors:
        """Enqueue a run of a schedule of its class, into tensors of the pool.

        The inputs are those `given` for this run and those `held` from the last. One that has
        another padding than it should is replaced by a copy, as is a cache without room. So only
        one at a time needs memory twice. A cache is then updated in place.
        """
        fixed, infos = self._fixed, _Infos()
        with self._scheduler.reporting("run the model"):
            self._resize(schedule)
            if not all(map(operator.le, schedule.lifetimes, self._room)):
                self._make_room(schedule)
            self._write_tables(schedule, infos)
            inputs = dict(zip(fixed.inputs, map(infos.of, schedule.inputs), strict=True))
            outputs = dict(zip(fixed.outputs, map(infos.of, schedule.outputs), strict=True))
            grown = {past: outputs[present] for past, present in fixed.caches}
            for side in (given, held):
                self._arrange(side, inputs, grown)
            tensors = given | held
            lent = {place: tensors[name].memory for name, place in fixed.inputs.items()}
            results = {name: self._output(name, info, lent) for name, info in outputs.items()}
            self._set_buffers(lent.items())
            self._scheduler.enqueue(self._bound, event=False)
        return results

    def _bind(self, schedule: Schedule) -> None:
        fixed, nothing = self._fixed, self._scheduler.new_buffer(1)
        memories = {place: Memory(nothing) for place in (*fixed.lifetimes, *fixed.tables)}
        places: dict[object, Place] = {memory: place for place, memory in memories.items()}
        self._bound = self._scheduler.bind(*schedule.launches_on(memories | fixed.weights))
        self._launches = schedule.launches
        self._uses: dict[Place, list[tuple[cl.Kernel, int]]] = defaultdict(list)
        for bound in self._bound:
            for index, memory in bound.memories.items():
                if memory in places:
                    self._uses[places[memory]].append((bound.kernel, index))
        self._positions = [
            (bound, at) for bound in self._bound for at in range(len(bound.launches))
        ]
        # Weak, so that it does not keep the state of a session that has ended.
        self._buffers: dict[Place, ref[cl.Buffer]] = {}
        self._set_buffers(self._inner.items())
        self._set_buffers((place, table.memory) for place, (table, _) in self._tables.items())

    def _resize(self, schedule: Schedule) -> None:
        changes: dict[BoundLaunch, dict[int, Sizes]] = defaultdict(dict)
        for (bound, at), old, new in zip(
            self._positions, self._launches, schedule.launches, strict=True
        ):
            if old is not new and old != new:
                changes[bound][at] = new
        if not all(bound.resize(own) for bound, own in changes.items()):
            self._bind(schedule)
        self._launches = schedule.launches

    def _make_room(self, schedule: Schedule) -> None:
        every = zip(self._fixed.lifetimes, self._is_inner, strict=True)
        places = [place for place, is_inner in every if is_inner]
        inner = self._inner = schedule.shared_memory(places, self._scheduler, self._workspace)
        self._room = [_size(inner[p]) if p in inner else 2**63 for p in self._fixed.lifetimes]
        self._set_buffers(inner.items())

    def _write_tables(self, schedule: Schedule, infos: "_Infos") -> None:
        for place, (form, array) in zip(self._fixed.tables, schedule.tables, strict=True):
            if place not in self._tables or not _are_same(self._tables[place][1], array):
                info = infos.of(form)
                table = tensor_in(self._pool.memory(info.total_bytes), info, self._scheduler)
                table.write(array)
                self._tables[place] = table, array
                self._set_buffers([(place, table.memory)])

    def _arrange(
        self, tensors: Tensors, inputs: dict[str, TensorInfo], grown: dict[str, TensorInfo]
    ) -> None:
        holders = Counter(id(tensor.memory) for tensor in tensors.values())
        sizes = {info: info.total_bytes for info in set(grown.values())}
        for name, old in tensors.items():
            info, size = inputs[name], sizes[grown[name]] if name in grown else 0
            # Two states may be one tensor, and an update of one must not reach the other.
            is_shared = name in grown and holders[id(old.memory)] > 1
            if is_shared or size > _size(old.memory) or old.info.padding != info.padding:
                try:
                    memory = self._pool.memory(size or info.total_bytes)
                except DeviceError as error:
                    shape = grown.get(name, info).shape
                    raise DeviceError(
                        f"{self._fixed.name} has no room for the state {name!r} of shape {shape}, "
                        f"and its session is as it was. {error}"
                    ) from None
                copy_elements(old, new := tensor_in(memory, info, self._scheduler))
                tensors[name] = new

    def _output(self, name: str, info: TensorInfo, lent: dict[Place, Memory]) -> CLTensor:
        """One that only reshapes an input or another output shares its memory."""
        fixed, place = self._fixed, self._fixed.outputs[name]
        if place in lent:
            return tensor_in(lent[place], info, self._scheduler)
        result = tensor_in(self._pool.memory(info.total_bytes), info, self._scheduler)
        if place in fixed.lifetimes:
            lent[place] = result.memory
        else:
            memory = fixed.weights.get(place) or self._tables[place][0].memory
            copy_dense(tensor_in(memory, info, self._scheduler), result.buffer)
        return result

    def _set_buffers(self, memories: Iterable[tuple[Place, Memory]]) -> None:
        for place, memory in memories:
            known, buffer = self._buffers.get(place), memory.buffer
            assert buffer is not None
            if known is None or known() is not buffer:
                self._buffers[place] = ref(buffer)
                for kernel, index in self._uses[place]:
                    kernel.set_arg(index, buffer)


class _Infos:
    """The layers of a decoder have one form between them, and so may have one info."""

    def __init__(self) -> None:
        self._made: dict[int, TensorInfo] = {}

    def of(self, form: Form) -> TensorInfo:
        if (key := id(form)) not in self._made:
            self._made[key] = form.info()
        return self._made[key]


def _size(memory: Memory) -> int:
    return memory.buffer.size if memory.buffer else 0


def _are_same(a: Array, b: Array) -> bool:
    return a is b or (a.shape == b.shape and a.tobytes() == b.tobytes())
