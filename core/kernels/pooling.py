"""The kernel for max, average and global pooling."""

from weftcl.core import configs
from weftcl.core.addressing import planes_of, rows_aligned
from weftcl.core.arguments import instance, size_2d
from weftcl.core.data_types import DataLayout
from weftcl.core.device_info import DeviceInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import sliding_defines, vector_defines
from weftcl.core.launch import Argument, Define
from weftcl.core.layer_info import PoolingLayerInfo, PoolingType
from weftcl.core.shapes import SlidingWindow, float_type, image_shape
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window


class PoolingKernel(Kernel):
    entry = "pooling"
    bakes_window = True

    def __init__(
        self, device: DeviceInfo, src: TensorInfo, dst: TensorInfo, info: PoolingLayerInfo
    ) -> None:
        data_type = float_type(device, src=src)
        instance("pool_info", info, PoolingLayerInfo)
        batch, height, width, channels = image_shape("src", src)
        size = (height, width) if info.pool_size is None else size_2d("pool_size", info.pool_size)
        geometry = SlidingWindow.over(src, size, info.pad_stride_info, info.dilation)
        if not (geometry.y.always_meets_image and geometry.x.always_meets_image):
            raise ConfigurationError(
                f"with {info.pad_stride_info}, some {size[0]}x{size[1]} pooling windows hold only "
                "padding: make each pad smaller than the window"
            )
        dst.expect(geometry.output_info(src, channels))

        self._src, self._info, self._geometry = src, info, geometry
        self._nchw = src.data_layout is DataLayout.NCHW
        self._config = configs.choose(
            device, "pooling", layout=src.data_layout.name, type=data_type.name, taps=geometry.taps
        )
        ranges = [(channels, self._block_c), (geometry.x.outputs, self._config["block_width"])]
        lines = (batch * geometry.y.outputs, 1)
        window = Window.over(*(reversed(ranges) if self._nchw else ranges), lines)
        super().__init__(device, window, [src], dst)
        self.flops = dst.size * geometry.taps

    @property
    def _block_c(self) -> int:
        return int(self._config["vector"] * self._config["block_vectors"])

    def defines(self) -> dict[str, Define]:
        width = self._config["vector"]
        return {
            **vector_defines(self._src.data_type, width),
            **sliding_defines(self._geometry, self._src),
            "NCHW": self._nchw,
            "DST": planes_of(self.output),
            "ALIGNED": rows_aligned(self._src, width) and rows_aligned(self.output, width),
            "MAXIMUM": self._info.pool_type is PoolingType.MAX,
            "COUNTS_PADDING": not self._info.exclude_padding,
            "PAD_END_Y": self._geometry.y.after,
            "PAD_END_X": self._geometry.x.after,
            "BLOCK_C": self._block_c,
            "BLOCK_X": self._config["block_width"],
        }

    def arguments(self) -> list[Argument]:
        return [self._src, self.output]
