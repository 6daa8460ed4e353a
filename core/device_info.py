"""What a device can do, as plain data: all that configure knows about it."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum, auto

from weftcl.core.arguments import member
from weftcl.core.data_types import DataType
from weftcl.core.tuning import Tuning

TF32 = "TF32"


class GPUTarget(Enum):
    """A family of devices that share kernel choices: one file in core/configs each."""

    GENERIC = auto()
    CPU = auto()
    MIDGARD = auto()
    BIFROST = auto()
    VALHALL = auto()
    NVIDIA = auto()
    AMD = auto()
    INTEL = auto()
    ADRENO = auto()

    @classmethod
    def from_name(cls, name: str) -> "GPUTarget":
        """The family of the GPU that OpenCL calls `name`, which may include its vendor's.

        AMD's older drivers give only a chip's code name, such as "Ellesmere".
        """
        for pattern, target in _GPU_NAMES:
            if re.search(pattern, name, re.IGNORECASE):
                return target
        return cls.GENERIC


_GPU_NAMES = (
    (r"mali-t[678]\d\d", GPUTarget.MIDGARD),
    (r"mali-g(31|51|52|71|72|76)(?!\d)", GPUTarget.BIFROST),
    (r"mali|immortalis", GPUTarget.VALHALL),
    (r"nvidia|geforce|quadro|tesla", GPUTarget.NVIDIA),
    (r"\bamd\b|advanced micro devices|radeon|\bgfx\d", GPUTarget.AMD),
    (r"intel", GPUTarget.INTEL),
    (r"adreno|qualcomm", GPUTarget.ADRENO),
)


class Capability(Enum):
    DOUBLE = auto()
    HALF_ARITHMETIC = auto()
    INTEGER_DOT = auto()
    """Khronos' dot product of four bytes."""
    ARM_DOT = auto()
    """The same from Arm's own Mali driver, which had it first."""
    VNNI = auto()
    """The dot product of four bytes in AVX-512."""
    SDOT = auto()
    """The dot product of four signed bytes in NEON, from the Cortex-A55 and A75 on."""
    DP4A = auto()
    """NVIDIA's dot product of four bytes, which all its GPUs have from Volta on."""
    TENSOR_CORES = auto()
    """NVIDIA's mma.sync and cp.async, from Ampere on."""
    WARPGROUPS = auto()
    """NVIDIA's wgmma, on Hopper."""
    HOST_THREADS = auto()
    """Work-groups are Linux threads on x86-64 or arm64, and may wait for each other."""


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """The defaults are what any OpenCL 1.2 GPU can be assumed to have."""

    name: str = "generic device"
    target: GPUTarget = GPUTarget.GENERIC
    compute_units: int = 1
    vector_width: int = 4
    """The floats in one of the device's vector registers."""
    vector_registers: int = 16
    """How many of them a CPU has."""
    max_work_group_size: int = 256
    max_work_item_sizes: tuple[int, ...] = (256, 256, 256)
    local_memory_bytes: int = 32 * 1024
    memory_bytes: int = 2**32
    max_buffer_bytes: int = 2**30
    shares_host_memory: bool = False
    capabilities: Container[Capability] = frozenset()
    specialize: bool = True
    """Whether kernels are compiled for their exact sizes, or else take those as arguments."""
    tf32: bool = False
    """Whether tensor cores may multiply F32 values, which they round to ten bits of fraction."""
    tuning: Tuning = field(default_factory=Tuning, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "target", member("target", self.target, GPUTarget))

    @property
    def work_group_limit(self) -> int:
        """The largest work-group. Launches have one dimension, so only the first counts."""
        return min(self.max_work_group_size, self.max_work_item_sizes[0])

    def multiplied_as(self, data_type: DataType) -> str:
        """What configs call the type of a matrix product's factors: its own name, or TF32."""
        rounds = self.tf32 and data_type is DataType.F32
        return TF32 if rounds and Capability.TENSOR_CORES in self.capabilities else data_type.name
