"""Finding, choosing and connecting to OpenCL devices."""

import os
import threading
from enum import IntEnum
from functools import cache
from typing import Protocol, TypeAlias
from weakref import WeakSet, finalize

import pyopencl as cl

from weftcl.core.errors import DeviceError

DeviceChoice: TypeAlias = "int | str | cl.Device | None"

NO_DEVICE = (
    "no OpenCL device was found. Install your GPU's OpenCL driver, or a CPU runtime "
    "(Debian and Ubuntu: apt install pocl-opencl-icd). If you have one, `weftcl devices` says "
    "why it is not found"
)


class DeviceKind(IntEnum):
    """In order of preference."""

    GPU = 0
    CPU = 1
    EMBEDDED = 2
    SIMULATOR = 3


def kind_of(device: cl.Device) -> DeviceKind:
    if "oclgrind" in device.platform.name.lower():  # It calls itself a GPU.
        return DeviceKind.SIMULATOR
    if not device.type & cl.device_type.CPU:
        return DeviceKind.GPU
    # OpenCL does not say which library a platform came from, but the wheel's build is distinct.
    version = device.platform.version
    return DeviceKind.EMBEDDED if _EMBEDDED_BUILD in version else DeviceKind.CPU


_EMBEDDED_BUILD = "PoCL 3.0-rc2"


@cache
def list_devices() -> tuple[cl.Device, ...]:
    """Every device, the preferred first: an index into this is a device's number."""
    devices = [device for platform in list_platforms() for device in devices_of(platform)]
    # Among GPUs, one with memory of its own is usually faster than an integrated one.
    return tuple(sorted(devices, key=lambda d: (kind_of(d), bool(d.host_unified_memory))))


def list_platforms() -> list[cl.Platform]:
    _driver.enter()
    try:
        return list(cl.get_platforms())
    except cl.Error:
        return []


def devices_of(platform: cl.Platform) -> list[cl.Device]:
    try:
        return list(platform.get_devices())
    except cl.Error:  # A driver without its hardware.
        return []


def find_device(choice: DeviceChoice = None) -> cl.Device:
    """The device that `choice` names; None defers to WEFTCL_DEVICE, then to the best one."""
    _driver.enter()
    if isinstance(choice, cl.Device):
        return choice
    devices = list_devices()
    if not devices:
        raise DeviceError(NO_DEVICE)
    origin = "WEFTCL_DEVICE" if choice is None else "device"
    text = str(os.environ.get("WEFTCL_DEVICE", "") if choice is None else choice).strip()
    matches = _matching(devices, text.lower())
    if len(matches) == 1:
        return matches[0]
    listed = "; ".join(f"{index}: {device.name.strip()}" for index, device in enumerate(devices))
    if not text:
        raise DeviceError(f"the only OpenCL device is a simulator ({listed}): name it to use it")
    problem = "several devices" if matches else "no device"
    raise DeviceError(
        f"{origin} {text!r} matches {problem}. Give cpu, gpu, embedded, "
        f"a unique part of a name, or one of these numbers. {listed}"
    )


_KINDS = {
    "": (DeviceKind.GPU, DeviceKind.CPU, DeviceKind.EMBEDDED),
    "gpu": (DeviceKind.GPU,),
    "cpu": (DeviceKind.CPU, DeviceKind.EMBEDDED),
    "embedded": (DeviceKind.EMBEDDED,),
}


def _matching(devices: tuple[cl.Device, ...], text: str) -> list[cl.Device]:
    if text in _KINDS:
        return [device for device in devices if kind_of(device) in _KINDS[text]][:1]
    if text.isdecimal() and len(text) <= 2:  # A longer number is part of a name, such as 4090.
        return list(devices[int(text) : int(text) + 1])
    return [device for device in devices if text in device.name.lower()]


class Holder(Protocol):
    def release(self) -> None:
        """Drop every buffer and kernel."""


class _Buffer(cl.Buffer):
    """Unlike PyOpenCL's own, it can be referred to weakly."""


class Connection:
    """A queue and all that was made on it, usable until it is closed or the process forks."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        _driver.enter()
        self.allocated_bytes = 0
        self.holders: WeakSet[Holder] = WeakSet()
        self._queue: cl.CommandQueue | None = queue
        self._name = queue.device.name.strip()
        self._flags: int = cl.mem_flags.READ_WRITE
        if kind_of(queue.device) in (DeviceKind.CPU, DeviceKind.EMBEDDED):
            # PoCL then allocates at once. Left until first use, a failure aborts the process.
            self._flags |= cl.mem_flags.ALLOC_HOST_PTR
        self._counting = threading.RLock()
        _driver.connections.add(self)

    @property
    def is_closed(self) -> bool:
        return self._queue is None

    @property
    def queue(self) -> cl.CommandQueue:
        _driver.enter()
        if (queue := self._queue) is None:
            raise DeviceError(
                f"the scheduler on {self._name} is closed, with its tensors and models: "
                "make a new one"
            )
        return queue

    def new_buffer(self, size: int) -> cl.Buffer:
        buffer = _Buffer(self.queue.context, self._flags, size)
        self._count(size)
        finalize(buffer, self._count, -size).atexit = False
        return buffer

    def close(self) -> None:
        if is_forked() or (queue := self._queue) is None:
            return
        self._queue = None
        while self.holders:
            self.holders.pop().release()
        queue.finish()

    def _count(self, size: int) -> None:
        with self._counting:
            self.allocated_bytes += size


class _Driver:
    """A driver's threads do not survive a fork, so a child that calls it waits for ever."""

    def __init__(self) -> None:
        self.connections: WeakSet[Connection] = WeakSet()
        self.is_started = self.is_forked = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._abandon)

    def enter(self) -> None:
        if self.is_forked:
            raise DeviceError(
                "OpenCL cannot be used in a process that was forked after its parent had used it: "
                "start processes with multiprocessing.get_context('spawn'), or fork before "
                "loading any model"
            )
        self.is_started = True

    def _abandon(self) -> None:
        """Destructors call the driver too, so the child keeps every object, even as it exits."""
        self.is_forked = self.is_started
        if self.is_forked:
            import ctypes

            kept = [(connection, *connection.holders) for connection in self.connections]
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))


_driver = _Driver()


def is_forked() -> bool:
    """Whether this process has inherited a driver that it cannot use."""
    return _driver.is_forked
