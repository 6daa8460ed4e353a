"""Describing a real device as a `DeviceInfo`: the one place that reads vendor strings."""

import numpy as np
import pyopencl as cl

from weftcl.cl_kernels import read_source
from weftcl.core.device_info import Capability, DeviceInfo, GPUTarget
from weftcl.core.errors import DeviceError
from weftcl.core.launch import Instance
from weftcl.runtime.program import build_program


def target_of(device: cl.Device) -> GPUTarget:
    is_cpu = device.type & cl.device_type.CPU and not device.type & cl.device_type.GPU
    return GPUTarget.CPU if is_cpu else GPUTarget.from_name(f"{device.name} {device.vendor}")


def describe_device(queue: cl.CommandQueue, target: GPUTarget | None) -> DeviceInfo:
    device = queue.device
    return DeviceInfo(
        name=device.name.strip(),
        target=target or target_of(device),
        compute_units=device.max_compute_units,
        vector_width=max(4, device.native_vector_width_float),
        max_work_group_size=device.max_work_group_size,
        max_work_item_sizes=tuple(device.max_work_item_sizes),
        local_memory_bytes=device.local_mem_size,
        memory_bytes=device.global_mem_size,
        max_buffer_bytes=device.max_mem_alloc_size,
        shares_host_memory=bool(device.host_unified_memory),
        capabilities=_Capabilities(queue),
    )


class _Capabilities:
    """Answers on first asking, since an answer may cost a compilation."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._known = {Capability.DOUBLE: "cl_khr_fp64" in queue.device.extensions.split()}

    def __contains__(self, capability: object) -> bool:
        if capability is Capability.HALF_ARITHMETIC and capability not in self._known:
            self._known[Capability.HALF_ARITHMETIC] = _half_arithmetic_works(self._queue)
        return isinstance(capability, Capability) and self._known[capability]


def _half_arithmetic_works(queue: cl.CommandQueue) -> bool:
    """NVIDIA computes in half without advertising it, so try it and check the result."""
    device = queue.device
    if "cl_khr_fp16" not in device.extensions and "cl_nv_" not in device.extensions:
        return False
    instance = Instance.of(read_source("probe_half.cl"), "probe_half", {})
    values = np.arange(8, dtype=np.float16)
    result = np.empty_like(values)
    try:
        program, (entry,) = build_program(queue.context, [instance])
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffer = cl.Buffer(queue.context, flags, hostbuf=values)
        cl.Kernel(program, entry)(queue, (1,), (1,), buffer)
        cl.enqueue_copy(queue, result, buffer)
    except (DeviceError, cl.Error):
        return False
    return bool(np.array_equal(result, values * values + values))
