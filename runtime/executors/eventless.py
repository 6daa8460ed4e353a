"""Enqueueing a kernel without an event, for which PyOpenCL has no call.

On NVIDIA's driver an event costs the GPU 2 us after each kernel, and the host 1 us.
"""

import ctypes
from collections.abc import Callable, Iterable

import pyopencl as cl

from weftcl.runtime.executors.executor import BoundLaunch

# Through the loader that PyOpenCL is linked to. Windows does not look there, and gives None.
_ENQUEUE: Callable[..., int] | None = getattr(
    ctypes.CDLL(cl._cl.__file__), "clEnqueueNDRangeKernel", None
)


def enqueue_with_events(queue: cl.CommandQueue, launches: Iterable[BoundLaunch]) -> cl.Event | None:
    event = None
    for launch in launches:
        event = cl.enqueue_nd_range_kernel(
            queue, launch.kernel, launch.global_size, launch.local_size
        )
    return event


def enqueue_without_events(queue: cl.CommandQueue, launches: Iterable[BoundLaunch]) -> None:
    handle, enqueue = ctypes.c_void_p(queue.int_ptr), _ENQUEUE
    for launch in launches:
        if enqueue is None or enqueue(handle, *launch.c_arguments()):
            # PyOpenCL frees what it can and tries again, or else names the error.
            enqueue_with_events(queue, [launch])
