"""The kernel that copies while it changes the last axis."""

from collections.abc import Sequence

from weftcl.core import configs
from weftcl.core.addressing import StridedView, rows_aligned
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import bits_defines
from weftcl.core.kernels.elementwise.expression import CopyKernel, Operand
from weftcl.core.launch import Argument, Define
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window

_RGB = 3
_LEAST_ALIGNED = 2**17


def permuting_kernel(
    device: DeviceInfo, src: TensorInfo, dst: TensorInfo, order: Sequence[int]
) -> Kernel:
    """The best kernel for dst = src.transpose(order)."""
    if order and order[-1] != len(order) - 1 and min(src.shape[-1], dst.shape[-1]) > 1:
        return TransposeKernel(device, src, dst, order)
    return CopyKernel(device, Operand(src, lambda view: view.permute(order)), Operand(dst))


class TransposeKernel(Kernel):
    entry = "transpose"

    def __init__(
        self, device: DeviceInfo, src: TensorInfo, dst: TensorInfo, order: Sequence[int]
    ) -> None:
        self._src, self._order = src, order
        self._size = (src.shape[-1], dst.shape[-1])
        self._config = configs.choose(device, "transpose")
        blocks = ((extent, self._config["block"]) for extent in self._size)
        matrices = src.size // (src.shape[-1] * dst.shape[-1])
        super().__init__(device, Window.over(*blocks, (matrices, 1)), [src], dst)

    def defines(self) -> dict[str, Define]:
        width = self._config["vector"]
        # A short sequence would keep changing between two classes, and gain nothing.
        is_large = self._counts_on_alignment and (
            self.device.specialize or self._src.size >= _LEAST_ALIGNED
        )
        return {
            **bits_defines(self._src.data_type, width),
            "SRC_ALIGNED": is_large and rows_aligned(self._src, width),
            "DST_ALIGNED": is_large and rows_aligned(self.output, width),
            "DENSE": is_large and self._config["dense"] and self._is_dense(width),
            "BLOCK": self._config["block"],
            "TILE_X": self._tile(self._size[0]),
            "TILE_Y": self._tile(self._size[1]),
        }

    def _is_dense(self, width: int) -> bool:
        """Whether the output's short rows follow each other, in matrices of whole vectors."""
        rank, (across, down) = len(self._order), self._size
        if self._tile(down) == width or self._order[-2] != rank - 1:
            return False
        return not self.output.padding and across % width == 0 and self.output.offset % width == 0

    def _tile(self, extent: int) -> int:
        """A general kernel narrows its tile only for the channels of a picture."""
        width: int = self._config["vector"]
        return min(extent, width) if self.device.specialize or extent == _RGB else width

    def arguments(self) -> list[Argument]:
        src, dst = StridedView.of(self._src).permute(self._order), StridedView.of(self.output)
        y = len(self._order) - 1
        x = self._order.index(y)
        others = [axis for axis in range(y) if axis != x]
        source: list[Argument] = [self._src, src.permute(others).encode(), src.strides[y]]
        return [*source, self.output, dst.permute(others).encode(), dst.strides[x], self._size]
