"""The kernel that sums a transposed convolution's patches into its output."""

from weftcl.core import configs
from weftcl.core.activation_info import Activations, activation_chain
from weftcl.core.addressing import planes_of, rows_aligned
from weftcl.core.data_types import DataLayout
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import activation_defines, vector_defines
from weftcl.core.launch import Argument, Define
from weftcl.core.shapes import Slide
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window, ceil_div


class OverlapAddKernel(Kernel):
    """`slides` are (y, x) of the convolution that would lead from `dst` back to the input."""

    entry = "overlap_add"

    def __init__(
        self,
        device: DeviceInfo,
        patches: TensorInfo,
        bias: TensorInfo | None,
        dst: TensorInfo,
        slides: tuple[Slide, Slide],
        groups: int,
        act_info: Activations,
    ) -> None:
        self._patches, self._bias, self._slides = patches, bias, slides
        self._activations = activation_chain(act_info)
        batch, height, width, channels = dst.data_layout.to_nhwc(dst.shape)
        self._depth = channels // groups
        self._config = config = configs.choose(device, "overlap_add")
        blocks = groups * ceil_div(self._depth, config["channels"])
        window = Window.over((blocks, 1), (width, config["pixels"]), (batch * height, 1))
        super().__init__(device, window, [patches, bias], dst)
        self.flops = patches.size

    def defines(self) -> dict[str, Define]:
        width, dst = self._config["vector"], self.output
        aligned = rows_aligned(self._patches, width) and rows_aligned(dst, width)
        return {
            **vector_defines(dst.data_type, width),
            **activation_defines(self._activations, dst.data_type),
            "NCHW": dst.data_layout is DataLayout.NCHW,
            "BIAS": self._bias is not None,
            "ALIGNED": aligned and self._depth % width == 0,
            "BLOCK_C": self._config["channels"],
            "BLOCK_X": self._config["pixels"],
        }

    def arguments(self) -> list[Argument]:
        patches, dst = self._patches, self.output
        bias: list[Argument] = [self._bias, self._bias.offset] if self._bias else []
        axes = (
            (inputs, slide.extent, slide.size, slide.stride, slide.dilation, slide.before, 0, 0)
            for inputs, slide in zip(patches.shape[1:3], self._slides, strict=True)
        )
        strides = dst.data_layout.to_nhwc(dst.strides)
        return [patches, planes_of(patches), *bias, dst, dst.offset, strides, *axes, self._depth]
