"""The base class of functions: configure, validate, prepare and run, written once."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from types import NoneType
from typing import Any, ClassVar, TypeVar, get_args, get_origin

from weftcl.core.arguments import instance
from weftcl.core.device_info import DeviceInfo
from weftcl.core.errors import ConfigurationError, Status
from weftcl.core.kernel import Kernel
from weftcl.core.launch import Launch
from weftcl.core.tensor_info import TensorInfo, restored_on_error
from weftcl.runtime.functions.chain import Chain
from weftcl.runtime.memory.tensor import CLTensor
from weftcl.runtime.scheduler import CLScheduler, Preparable

F = TypeVar("F", bound="Function")


class Function(Preparable):
    """A layer's computation, as a chain of kernels.

    A subclass defines `configure`, which adds kernels to `self.chain`. Its parameters of the type
    `CLTensor`, `CLTensor | None` or `Sequence[CLTensor]` are checked before it runs, and restored
    if it raises.

    With `tf32`, tensor cores may multiply its F32 matrices, which rounds each factor to ten bits of
    fraction. On a device without them, it changes nothing.
    """

    outputs: ClassVar[tuple[str, ...]] = ("dst",)
    """The parameters of `configure` that the function writes."""
    in_place: ClassVar[bool] = False
    """Whether an output may also be an input."""
    configure: Callable[..., None]

    _tf32 = False
    _chain: Chain | None = None
    _planning_for: tuple[DeviceInfo, CLScheduler | None] | None = None

    def __init__(self, *, tf32: bool = False) -> None:
        self._tf32 = instance("tf32", tf32, bool)

    def __init_subclass__(cls) -> None:
        if "configure" in vars(cls):
            cls.configure = _guarded(vars(cls)["configure"])

    def __repr__(self) -> str:
        tensors = {} if self._chain is None else self._chain.arguments
        described = ", ".join(f"{name}={tensor.info}" for name, tensor in tensors.items())
        return f"{type(self).__name__}({described or 'not configured'})"

    @property
    def chain(self) -> Chain:
        if self._chain is None:
            raise ConfigurationError(
                f"{type(self).__name__} has no tensors: call configure() first"
            )
        return self._chain

    @classmethod
    def planned_for(
        cls: type[F], device_info: DeviceInfo, scheduler: CLScheduler | None = None
    ) -> F:
        """A function to configure for `device_info`. Without a `scheduler` it opens no device, and
        is never run."""
        function = cls()
        function._planning_for = device_info, scheduler
        return function

    @classmethod
    def named_outputs(cls, tensors: Iterable[CLTensor]) -> dict[str, Any]:
        """The arguments of `configure` that make it write these tensors."""
        return dict(zip(cls.outputs, tensors, strict=False))

    @classmethod
    def validate(cls, *args: Any, device_info: DeviceInfo | None = None, **options: Any) -> Status:
        """Whether `configure` would succeed, given infos in place of tensors."""
        try:
            cls._planned(*args, device_info=device_info, **options)
        except ConfigurationError as error:
            return Status(str(error))
        return Status()

    @classmethod
    def _planned(
        cls: type[F], *args: Any, device_info: DeviceInfo | None = None, **options: Any
    ) -> F:
        stand_ins: dict[TensorInfo, CLTensor] = {}

        def stand_in(value: object) -> object:
            if isinstance(value, list | tuple):
                items = map(stand_in, value)
                return list(items) if isinstance(value, list) else tuple(items)
            info = value.info if isinstance(value, CLTensor) else value
            if isinstance(info, TensorInfo):
                return stand_ins.setdefault(info, CLTensor(info))
            return value

        device_info = device_info or CLScheduler.default().device_info
        function = cls.planned_for(instance("device_info", device_info, DeviceInfo))
        function.configure(*map(stand_in, args), **{k: stand_in(v) for k, v in options.items()})
        return function

    def prepare(self) -> None:
        """Compile and pack now, which the first `run` would otherwise do."""
        self.chain.scheduler.prepare(self)

    def run(self) -> None:
        """Enqueue the kernels, without waiting for them."""
        if not self.chain.is_bound:
            self.prepare()
        self.chain.run()

    def allocate_on(self, scheduler: CLScheduler) -> Sequence[Kernel]:
        if self.chain.scheduler is not scheduler:
            raise ConfigurationError(
                f"{type(self).__name__} was configured with tensors of another scheduler: "
                "prepare it on that one"
            )
        self.chain.allocate()
        return self.chain.kernels

    def bind(self, launches: Mapping[Kernel, Launch]) -> None:
        self.chain.bind(launches)

    def _new_chain(self, tensors: Mapping[str, CLTensor]) -> Chain:
        written = written_by(self, tensors)
        for name, tensor in tensors.items():
            if name not in written and tensor.info.is_empty:
                raise ConfigurationError(
                    f"{name} has no shape yet: give it a TensorInfo, "
                    "or first configure the function that writes it"
                )
            for output in written:
                if name != output and tensor.memory is written[output].memory and not self.in_place:
                    raise ConfigurationError(
                        f"{output} is also {name}, but {type(self).__name__} cannot work in place: "
                        f"give {output} a tensor of its own"
                    )
        if self._planning_for is not None:
            device_info, own = self._planning_for
            return Chain(device_info, tensors, own)
        (first, scheduler), *others = ((name, t.scheduler) for name, t in tensors.items())
        for name, other in others:
            if other is not scheduler:
                raise ConfigurationError(
                    f"{name} and {first} belong to different schedulers: "
                    "create all of a function's tensors with the same scheduler="
                )
        device = scheduler.device_info
        return Chain(replace(device, tf32=True) if self._tf32 else device, tensors, scheduler)


def written_by(function: Function, tensors: Mapping[str, CLTensor]) -> dict[str, CLTensor]:
    """Those of its `tensors` that `function` writes, the items of a sequence included."""
    return {name: t for name, t in tensors.items() if name.partition("[")[0] in function.outputs}


def info_of(tensor: CLTensor | None) -> TensorInfo | None:
    return None if tensor is None else tensor.info


def _guarded(configure: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(configure, eval_str=True)

    @functools.wraps(configure)
    def guarded(self: Function, *args: Any, **options: Any) -> None:
        tensors = _tensor_arguments(signature.bind(self, *args, **options))
        previous, self._chain = self._chain, self._new_chain(tensors)
        try:
            with restored_on_error([tensor.info for tensor in tensors.values()]):
                configure(self, *args, **options)
        except BaseException:
            self._chain = previous
            raise

    return guarded


def _tensor_arguments(bound: inspect.BoundArguments) -> dict[str, CLTensor]:
    """The tensors of a call, by name; those of a sequence are named `name[index]`."""
    given = {}
    for name, value in bound.arguments.items():
        declared = bound.signature.parameters[name].annotation
        types = get_args(declared) or (declared,)
        if CLTensor not in types or (value is None and NoneType in types):
            continue
        if get_origin(declared) is Sequence and isinstance(value, list | tuple):
            given.update({f"{name}[{index}]": item for index, item in enumerate(value)})
        else:
            given[name] = value
    for name, value in given.items():
        if not isinstance(value, CLTensor):
            raise ConfigurationError(
                f"{name} is of type {type(value).__name__}, but must be a CLTensor: "
                "CLTensor.from_numpy makes one from an array"
            )
    return given
