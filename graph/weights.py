"""A model's constants on the device, shared between its plans."""

import hashlib
from collections.abc import Hashable, Mapping
from weakref import WeakValueDictionary

import numpy as np

from weftcl.core.data_types import Array
from weftcl.core.tensor_info import TensorInfo
from weftcl.graph.lowering import Lowered, Task
from weftcl.runtime.tensor import CLTensor, Memory


class WeightStore:
    """Finds equal weights by their contents and packing, for as long as any plan holds them."""

    def __init__(self) -> None:
        self._memories: WeakValueDictionary[Hashable, Memory] = WeakValueDictionary()

    def provide(self, lowered: Lowered, constants: Mapping[str, Array]) -> None:
        """Fill the packed weights, and the constants that kernels read as they are."""
        arrays = {lowered.tensors[name]: array for name, array in constants.items()}
        for task in lowered.packing:
            if not self._shares(task.output, _packing_key(task, arrays)):
                _pack(task, arrays)
        read = lowered.kept_memories()
        for tensor, array in arrays.items():
            if tensor.memory in read and not self._shares(tensor, _digest(array)):
                tensor.allocate()
                tensor.write(array)
        for chain in lowered.chains:
            chain.write_tables()

    def _shares(self, tensor: CLTensor, key: Hashable) -> bool:
        """Give `tensor` the memory known by `key`, or else make its own known by it."""
        known = self._memories.setdefault(key, tensor.memory)
        if known.buffer is None:
            self._memories[key] = tensor.memory
            return False
        tensor.memory.buffer, tensor.memory.owner = known.buffer, known
        return True


def _digest(array: Array) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


def _packing_key(task: Task, arrays: Mapping[CLTensor, Array]) -> Hashable:
    launch = task.kernel.launch()
    sizes = tuple(value for value in launch.arguments if not isinstance(value, TensorInfo))
    return launch.instance, sizes, *(_digest(arrays[tensor]) for tensor in task.inputs)


def _pack(task: Task, arrays: Mapping[CLTensor, Array]) -> None:
    """The unpacked weights stay on the device only for as long as this takes."""
    scheduler, borrowed = task.chain.scheduler, [t for t in task.inputs if not t.is_allocated]
    for tensor in borrowed:
        tensor.allocate()
        tensor.write(arrays[tensor])
    task.output.allocate()
    scheduler.enqueue([scheduler.bind(task.kernel.launch(), task.chain)])
    scheduler.sync()
    for tensor in borrowed:
        tensor.memory.buffer = None
