"""A kernel launch as plain data, and the OpenCL C spelling of its constants."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from weftcl.core.data_types import DataType
from weftcl.core.tensor_info import TensorInfo

Define = int | str | DataType | tuple[int, ...]
"""An int or bool, OpenCL C written by a kernel class, a type, or an int vector."""
Argument = TensorInfo | int | tuple[int, ...]
"""A tensor's buffer, an int, or an int vector."""
Sizes = tuple[tuple[int | tuple[int, ...] | None, ...], int, int]
"""All of a launch that may change with the shapes: its arguments, with None for each tensor, and
its global and local size."""


@dataclass(frozen=True)
class Instance:
    """A source specialised by its defines: the unit of compilation."""

    source: str
    entry: str
    defines: tuple[tuple[str, str], ...]
    alone: bool = False
    """Whether it needs a program of its own, as its source may declare any name."""
    phase_arguments: tuple[int, ...] = ()
    """If it is compiled as a phase of the persistent kernel: the ints in each argument, or 0 for
    a buffer."""
    ptx_phases: str = ""
    """If it is a GPU's persistent kernel, and so `alone`: the code that is pasted into it."""

    @property
    def is_phase(self) -> bool:
        return bool(self.phase_arguments)

    @classmethod
    def of(cls, source: str, entry: str, defines: Mapping[str, Define]) -> "Instance":
        return cls(source, entry, tuple((name, _spelled(value)) for name, value in defines.items()))


@dataclass(frozen=True)
class Launch:
    """All that the runtime needs to enqueue a kernel. Every launch has one dimension."""

    instance: Instance
    arguments: tuple[Argument, ...]
    global_size: int
    local_size: int

    @classmethod
    def of(cls, instance: Instance, tensors: Iterable[TensorInfo | None], sizes: Sizes) -> "Launch":
        """`tensors` has None for each other argument."""
        pairs = zip(tensors, sizes[0], strict=True)
        return cls(instance, tuple([tensor or value or 0 for tensor, value in pairs]), *sizes[1:])

    @property
    def sizes(self) -> Sizes:
        values = [None if isinstance(value, TensorInfo) else value for value in self.arguments]
        return tuple(values), self.global_size, self.local_size

    def as_phase(self) -> "Launch":
        """The same launch, to run inside a persistent kernel."""
        ints = (
            0 if isinstance(a, TensorInfo) else len(a) if isinstance(a, tuple) else 1
            for a in self.arguments
        )
        return replace(self, instance=replace(self.instance, phase_arguments=tuple(ints)))

    @property
    def tensors(self) -> list[TensorInfo]:
        return [argument for argument in self.arguments if isinstance(argument, TensorInfo)]

    @property
    def values(self) -> tuple[Argument, ...]:
        """The arguments that are no tensors."""
        return tuple(value for value in self.arguments if not isinstance(value, TensorInfo))


def real_literal(value: float, data_type: DataType) -> str:
    """`value`, exactly, in the type that kernels on `data_type` compute in."""
    double = data_type is DataType.F64
    with np.errstate(over="ignore"):
        rounded = float(value if double else np.float32(value))
    if math.isnan(rounded):
        return "NAN"
    if math.isinf(rounded):
        return "INFINITY" if rounded > 0 else "(-INFINITY)"
    return f"({rounded.hex()}{'' if double else 'f'})"


def literal(value: float, data_type: DataType) -> str:
    """`value` for a kernel on `data_type`, which may be an integer type."""
    if data_type.is_float:
        return real_literal(value, data_type)
    suffix = "L" if data_type is DataType.S64 else ""
    # The lowest integer has no literal of its own.
    return f"({int(value) + 1}{suffix} - 1)" if value < 0 else f"{int(value)}{suffix}"


def float_bits(values: Iterable[float]) -> tuple[int, ...]:
    """Floats as an int vector argument, which a kernel reads with as_float."""
    return tuple(np.fromiter(values, np.float32).view(np.int32).tolist())


def _spelled(value: Define) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, DataType):
        return value.cl_name
    if isinstance(value, tuple):
        return f"((int{len(value)})({', '.join(str(int(field)) for field in value)}))"
    return str(int(value))
