"""Moving a plan's inputs and outputs between host and device with one wait."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import pyopencl as cl

from weftcl.core.data_types import Array
from weftcl.runtime.scheduler import CLScheduler
from weftcl.runtime.tensor import CLTensor


class HostLink:
    """For unpadded tensors. A device with its own memory is reached through pinned host memory,
    from which the driver copies at full speed and without blocking."""

    def __init__(
        self,
        scheduler: CLScheduler,
        inputs: Mapping[str, CLTensor],
        outputs: Mapping[str, CLTensor],
    ) -> None:
        self._scheduler = scheduler
        self._inputs = [(name, tensor, self._pinned(tensor)) for name, tensor in inputs.items()]
        self._outputs = [(name, tensor, self._pinned(tensor)) for name, tensor in outputs.items()]

    def round_trip(self, arrays: Mapping[str, Array], run: Callable[[], None]) -> dict[str, Array]:
        queue, results = self._scheduler.queue, {}
        # Dropping the event of an unfinished copy would wait for it.
        events = []
        with self._scheduler.reporting("run the model"):
            for name, tensor, pinned in self._inputs:
                if pinned is not None:
                    np.copyto(pinned, arrays[name])
                if tensor.info.size:
                    host = arrays[name] if pinned is None else pinned
                    events.append(cl.enqueue_copy(queue, tensor.buffer, host, is_blocking=False))
            run()
            for name, tensor, pinned in self._outputs:
                info = tensor.info
                host = np.empty(info.shape, info.data_type.numpy) if pinned is None else pinned
                if info.size:
                    events.append(cl.enqueue_copy(queue, host, tensor.buffer, is_blocking=False))
                results[name] = host
            queue.finish()
        for name, _, pinned in self._outputs:
            if pinned is not None:
                results[name] = pinned.copy()
        return results

    def _pinned(self, tensor: CLTensor) -> Array | None:
        scheduler, info = self._scheduler, tensor.info
        if scheduler.device_info.shares_host_memory or not info.size:
            return None
        with scheduler.reporting(f"pin {info.total_bytes:,} bytes"):
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
            buffer = cl.Buffer(scheduler.context, flags, info.total_bytes)
            access = cast(cl.map_flags, cl.map_flags.READ | cl.map_flags.WRITE)
            mapped, _ = cl.enqueue_map_buffer(
                scheduler.queue, buffer, access, 0, (info.size,), info.data_type.numpy
            )
        return np.reshape(mapped, info.shape)
