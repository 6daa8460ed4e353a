"""The kernels of one configured function, with the tensors between them."""

from collections.abc import Mapping

from weftcl.core.data_types import Array, DataType
from weftcl.core.device_info import DeviceInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernel import Kernel
from weftcl.core.launch import Launch
from weftcl.core.tensor_info import TensorInfo
from weftcl.runtime.executors.executor import BoundLaunch
from weftcl.runtime.memory.tensor import CLTensor
from weftcl.runtime.scheduler import CLScheduler


class Chain:
    """Functions add kernels in terms of infos; the chain knows each info's tensor."""

    def __init__(
        self, device: DeviceInfo, arguments: Mapping[str, CLTensor], scheduler: CLScheduler | None
    ) -> None:
        self.device = device
        self.arguments = arguments
        self.kernels: list[Kernel] = []
        self.packing: dict[Kernel, list[int] | None] = {}
        """The kernels that only rearrange weights, with their inputs' versions at the last run."""
        self.bound: dict[Kernel, list[BoundLaunch]] = {}
        self.workspace: list[CLTensor] = []
        """Tensors that matter only during a run."""
        self.is_bound = False
        self._scheduler = scheduler
        self.tensors = {tensor.info: tensor for tensor in arguments.values()}
        self.tables: list[tuple[CLTensor, Array]] = []

    @property
    def scheduler(self) -> CLScheduler:
        return self._scheduler or CLScheduler.default()

    def add(self, kernel: Kernel) -> TensorInfo:
        """Run `kernel` every time. An output that is no argument becomes workspace."""
        if kernel.output not in self.tensors:
            self.workspace.append(self._adopt(kernel.output))
        elif self.tensors[kernel.output].memory.is_read_only:
            raise ConfigurationError(
                f"the output {kernel.output} lies in a READ_ONLY buffer: make it READ_WRITE"
            )
        self.kernels.append(kernel)
        return kernel.output

    def add_packing(self, kernel: Kernel) -> TensorInfo:
        """Run `kernel` when its inputs have changed, and keep its output between runs."""
        self._adopt(kernel.output)
        self.kernels.append(kernel)
        self.packing[kernel] = None
        return kernel.output

    def add_table(self, values: Array) -> TensorInfo:
        """A tensor that always holds `values`."""
        tensor = self._adopt(TensorInfo(values.shape, DataType.of(values)))
        self.tables.append((tensor, values))
        return tensor.info

    def tensor_of(self, info: TensorInfo) -> CLTensor:
        return self.tensors[info]

    def allocate(self) -> None:
        """Allocate the chain's own tensors; the caller's must be allocated already."""
        for name, tensor in self.arguments.items():
            if not tensor.is_allocated:
                raise ConfigurationError(
                    f"{name} ({tensor.info}) has no memory: "
                    "call its allocate() after configure and before run"
                )
        for tensor in self.tensors.values():
            tensor.allocate()
        for tensor, values in self.tables:
            tensor.allocate()
            tensor.write(values)

    def bind(self, launches: Mapping[Kernel, Launch]) -> None:
        scheduler = self.scheduler
        scheduler.release_on_close(self)
        own = (kernel for kernel in self.kernels if kernel in launches)
        self.bound = {kernel: scheduler.bind([launches[kernel]], self.tensor_of) for kernel in own}
        self.is_bound = True
        for kernel in self.packing:
            self._run(kernel)

    def run(self) -> None:
        for kernel in self.kernels:
            self._run(kernel)

    def release(self) -> None:
        self.bound = {}

    def _run(self, kernel: Kernel) -> None:
        if packs := kernel in self.packing:
            memories = [self.tensors[info].memory for info in kernel.inputs]
            versions = [memory.version for memory in memories]
            # Its owner writes imported memory without telling.
            if versions == self.packing[kernel] and not any(m.is_imported for m in memories):
                return
        self.scheduler.enqueue(self.bound.get(kernel, ()), event=False)
        if packs:
            self.packing[kernel] = versions
        for output in kernel.tensors_written:
            self.tensors[output].memory.version += 1

    def _adopt(self, info: TensorInfo) -> CLTensor:
        tensor = self.tensors[info] = CLTensor(scheduler=self._scheduler)
        tensor.info = info
        return tensor
