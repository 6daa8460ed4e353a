"""The options of layers, as immutable values that check themselves."""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto

from weftcl.core.activation_info import Activations
from weftcl.core.arguments import Size, instance, member, size_nd, whole_number
from weftcl.core.data_types import DataType

# Of a stride, a dilation or a pad. Kernels add such distances up in 32-bit integers.
MAX_REACH = 2**20


class PoolingType(Enum):
    MAX = auto()
    AVG = auto()


class ConvolutionMethod(Enum):
    GEMM = auto()
    """im2col into a workspace, then a matrix product."""
    IMPLICIT_GEMM = auto()
    """A matrix product whose loader reads the image in place."""
    INDIRECT = auto()
    """The same, with the place of every tap looked up in a table made beforehand."""
    DIRECT = auto()
    """A sliding window, without a matrix product."""
    WINOGRAD = auto()
    """Fewer multiplications for 3x3 and 5x5 filters, between transforms of small tiles."""
    FFT = auto()
    """Products of the Fourier transforms of whole images, whatever the filter's size."""
    FFT_TILED = auto()
    """The same over overlapping tiles, for images of any size."""


class GEMMVariant(Enum):
    NATIVE = auto()
    INTERLEAVED = auto()
    NATIVE_BIFROST = auto()
    INTERLEAVED_BIFROST = auto()
    TILED = auto()
    TENSOR_CORE = auto()


@dataclass(frozen=True, kw_only=True)
class PadStrideInfo:
    """Strides and convolution padding: zeros in the arithmetic, not spare memory."""

    stride_x: int = 1
    stride_y: int = 1
    pad_left: int = 0
    pad_right: int = 0
    pad_top: int = 0
    pad_bottom: int = 0
    stride_z: int = 1
    pad_front: int = 0
    pad_back: int = 0
    ceil_mode: bool = False

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if name != "ceil_mode":
                least = 1 if name.startswith("stride") else 0
                number = whole_number(name, value, minimum=least, maximum=MAX_REACH)
                object.__setattr__(self, name, number)


UNIT_STRIDE = PadStrideInfo()


@dataclass(frozen=True)
class PoolingLayerInfo:
    """A pooling window; without a `pool_size`, the whole image."""

    pool_type: PoolingType
    pool_size: Size | None = None
    pad_stride_info: PadStrideInfo = UNIT_STRIDE
    _: KW_ONLY
    exclude_padding: bool = False
    dilation: Size = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "pool_type", member("pool_type", self.pool_type, PoolingType))
        instance("pad_stride_info", self.pad_stride_info, PadStrideInfo)
        for name, size in (("dilation", self.dilation), ("pool_size", self.pool_size)):
            if size is not None:
                size_nd(name, size, 3 if isinstance(size, tuple | list) and len(size) > 2 else 2)


@dataclass(frozen=True, kw_only=True)
class GEMMInfo:
    """How a matrix product reads its operands and writes its result; see docs/windows.md."""

    transpose_a: bool = False
    transpose_b: bool = False
    reinterpret_input_as_3d: bool = False
    depth_output_gemm3d: int = 0
    constant_b: bool = False
    act_info: Activations = None
    accumulate: DataType | None = None
    variant: GEMMVariant | None = None

    def __post_init__(self) -> None:
        whole_number("depth_output_gemm3d", self.depth_output_gemm3d, minimum=0)
        if self.variant is not None:
            object.__setattr__(self, "variant", member("variant", self.variant, GEMMVariant))


PLAIN_GEMM = GEMMInfo()
