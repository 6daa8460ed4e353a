"""Compiling the kernel instances that neither the scheduler nor the kernel cache has yet."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue

import pyopencl as cl

from weftcl.core.assembly import PERSISTENT_ENTRY, assemble, program_groups
from weftcl.core.errors import DeviceError
from weftcl.core.launch import Instance
from weftcl.core.window import ceil_div
from weftcl.runtime.devices.connection import Connection, reporting
from weftcl.runtime.devices.discovery import POCL, DeviceKind, kind_of
from weftcl.runtime.programs import building, nvidia, pocl
from weftcl.runtime.programs.cache import KernelCache, digest
from weftcl.runtime.programs.jobs import Job, identity_of
from weftcl.runtime.programs.workers import Workers

log = logging.getLogger("weftcl.compile")
"""Each record has the attributes `done` and `total`, which count kernel instances."""

# A program costs about as much as two instances. Small ones show progress, and share out evenly.
_FEWEST_INSTANCES, _MOST_INSTANCES = 3, 16
_PERSISTENT_COST = 2  # In instances, with the program that it needs to itself.
_MOST_WORKERS = 8  # Each takes about 300 MB.

Loaded = cl.Program | int
"""A built program, or the address of a library of phases."""


class Form(Enum):
    """How a program is compiled, and what the cache keeps of it."""

    BINARY = auto()
    """The driver's own binary."""
    WORKER_BINARY = auto()
    """The same, from a worker process. PoCL compiles each kernel twice for a binary, so this is
    only for the persistent kernel."""
    LIBRARY = auto()
    """A shared library of phases, from a worker process."""
    SOURCE = auto()
    """The text. PoCL compiles a kernel at its first launch, when the work-group's size is known,
    and finds it again in its own cache by the text of the whole program."""


class Programs:
    """The compiled instances of a scheduler and its twins. Threads compile without a lock."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._device = connection, connection.device
        self._cache = KernelCache(connection.device)
        self._places: dict[Instance, tuple[Loaded, str]] = {}
        self._loaded: dict[str, Loaded] = {}
        connection.holders.add(self)

    def compile(self, instances: Sequence[Instance]) -> None:
        # Another thread may release these meanwhile, and the new ones with them.
        places, missing = self._places, defaultdict[Form, list[Instance]](list)
        for instance in dict.fromkeys(instances):
            if place := places.get(instance) or self._cached(instance):
                places[instance] = place
            else:
                missing[self.form_of(instance)].append(instance)
        if not missing:
            return
        start, done, total = time.perf_counter(), 0, sum(map(len, missing.values()))
        name, workers = self._device.name.strip(), Workers()
        threads = self._threads(missing.keys())
        handicap = _PERSISTENT_COST if Form.WORKER_BINARY in missing else 0
        groups = [x for some in missing.values() for x in _groups(some, threads or 1, handicap)]

        def compile_group(group: list[Instance]) -> None:
            places.update(self._compiled(group, workers))

        log.info("compiling %d kernels for %s", total, name, extra={"done": 0, "total": total})
        try:
            for group in _in_threads(compile_group, groups, threads, lambda: workers.is_stopped):
                done, seconds = done + len(group), time.perf_counter() - start
                message = "compiled %d of %d kernels in %.1f s"
                log.info(message, done, total, seconds, extra={"done": done, "total": total})
        finally:
            workers.stop()

    def new_kernel(self, instance: Instance) -> cl.Kernel:
        program, entry = self._place_of(instance)
        assert isinstance(program, cl.Program)
        with reporting(self._device, f"set up {instance.entry}"):
            return cl.Kernel(program, entry)

    def phase(self, instance: Instance) -> tuple[int, int]:
        """The address of its library, and its number there."""
        address, entry = self._place_of(instance)
        assert isinstance(address, int)
        return address, int(entry)

    def ptx_of(self, instance: Instance) -> tuple[str, str]:
        """On NVIDIA's driver, the text of its program and its entry there."""
        program, entry = self._place_of(instance)
        assert isinstance(program, cl.Program)
        with reporting(self._device, "give the compiled kernels"):
            return program.binaries[0].decode(), entry

    def work_group_limit(self, instance: Instance) -> int:
        """That of the built kernel, which may lie below the device's."""
        query = self.new_kernel(instance).get_work_group_info
        with reporting(self._device, f"set up {instance.entry}"):
            limit: int = query(cl.kernel_work_group_info.WORK_GROUP_SIZE, self._device)
            if not nvidia.is_its_device(self._device):
                return limit
            # It says 256 of every kernel, but fits the registers to any size that one requires.
            required = query(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, self._device)
            return max(limit, required[0])

    def release(self) -> None:
        self._places, self._loaded = {}, {}

    def _place_of(self, instance: Instance) -> tuple[Loaded, str]:
        while (place := self._places.get(instance)) is None:
            self.compile([instance])
        return place

    def form_of(self, instance: Instance) -> Form:
        if instance.is_phase:
            return Form.LIBRARY
        if self._device.platform.name != POCL:
            return Form.BINARY
        # Without its cache, PoCL deletes what it unpacks, under any other process that uses it.
        keeps_files = os.environ.get("POCL_KERNEL_CACHE") != "0"
        is_persistent = instance.entry == PERSISTENT_ENTRY and not instance.alone
        return Form.WORKER_BINARY if is_persistent and keeps_files else Form.SOURCE

    def _threads(self, forms: Container[Form]) -> int:
        """How many programs to compile at once, or 0 to compile on the calling thread."""
        if Form.LIBRARY in forms:
            return min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
        if kind_of(self._device) is DeviceKind.SIMULATOR:
            return 0  # Oclgrind crashes if a new thread builds a table of constants.
        return nvidia.THREADS if nvidia.is_its_device(self._device) else 1

    def _key_of(self, instance: Instance) -> str:
        parts = self.form_of(instance).name, building.build_options(), assemble([instance])[0]
        return digest(("\n".join(parts) + instance.ptx_phases).encode())

    def _cached(self, instance: Instance) -> tuple[Loaded, str] | None:
        loaded, context = self._loaded, self._connection.queue.context
        if not (place := self._cache.place_of(self._key_of(instance))):
            return None
        name, entry = place
        if name not in loaded and (contents := self._cache.program(name)):
            with suppress(DeviceError):  # A driver may refuse a binary, even one of its own.
                loaded[name] = _load(context, self.form_of(instance), contents)
        return (loaded[name], entry) if name in loaded else None

    def _compiled(
        self, group: list[Instance], workers: Workers
    ) -> dict[Instance, tuple[Loaded, str]]:
        context, form = self._connection.queue.context, self.form_of(group[0])
        (text, entries), options = assemble(group), building.build_options()
        if form in (Form.LIBRARY, Form.WORKER_BINARY):
            job = Job(identity_of(self._device), text, options, form is Form.LIBRARY)
            contents = workers.compile(job, context)
            loaded = _load(context, form, contents)
        else:
            loaded = building.from_source(context, text, options, group[0].ptx_phases)
            with reporting(self._device, "give the compiled kernels"):
                contents = text.encode() if form is Form.SOURCE else loaded.binaries[0]
        self._cache.store(contents, dict(zip(map(self._key_of, group), entries, strict=True)))
        return {instance: (loaded, entry) for instance, entry in zip(group, entries, strict=True)}


def _load(context: cl.Context, form: Form, contents: bytes) -> Loaded:
    if form is Form.LIBRARY:
        return pocl.load_library(digest(contents), contents)
    if form is Form.SOURCE:
        return building.from_source(context, contents.decode(), building.build_options())
    return building.from_binary(context, contents)


def _groups(instances: list[Instance], threads: int, handicap: int) -> list[list[Instance]]:
    """The instances of each program. Dealt out in turn, each gets some of every kind.

    If there is no thread to spare, the last program gets `handicap` fewer.
    """
    rounds = ceil_div(len(instances), threads * _MOST_INSTANCES)
    count = max(1, min(rounds * threads, len(instances) // _FEWEST_INSTANCES))
    groups: list[list[Instance]] = [[] for _ in range(count)]
    ahead = [0] * (count - 1) + [handicap if count >= threads else 0]
    for instance in sorted(instances, key=lambda instance: instance.entry):
        groups[min(range(count), key=lambda at: ahead[at] + len(groups[at]))].append(instance)
    return [program for group in groups for program in program_groups(group)]


def _in_threads(
    work: Callable[[list[Instance]], None],
    groups: list[list[Instance]],
    threads: int,
    is_stopped: Callable[[], bool],
) -> Iterator[list[Instance]]:
    """Each group when its work is done, and then the first error, if there was any.

    The caller only waits, so Ctrl-C reaches it at once. With no `threads`, it does the work.
    """
    waiting, results = SimpleQueue[list[Instance]](), SimpleQueue[list[Instance] | Exception]()

    def serve() -> None:
        while not is_stopped():
            try:
                work(group := waiting.get_nowait())
                results.put(group)
            except Empty:
                return
            except Exception as error:
                results.put(error)

    for group in groups:
        waiting.put(group)
    if not threads:
        serve()
    for _ in groups[:threads]:
        threading.Thread(target=serve, name="weftcl compiler").start()
    errors = []
    for _ in groups:
        if isinstance(result := results.get(), Exception):
            errors.append(result)
        else:
            yield result
    if errors:
        raise errors[0]
