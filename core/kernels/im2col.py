"""The kernel that unrolls an image's patches into the rows of a matrix."""

import math

from weftcl.core import configs
from weftcl.core.addressing import planes_of
from weftcl.core.data_types import DataLayout
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import sliding_defines, vector_defines
from weftcl.core.launch import Argument, Define
from weftcl.core.shapes import SlidingWindow
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window


class Im2ColKernel(Kernel):
    """Its output is (batch, height, width, taps * channels), whatever the layout of `src`."""

    entry = "im2col"
    bakes_window = True

    def __init__(
        self, device: DeviceInfo, src: TensorInfo, geometry: SlidingWindow, groups: int
    ) -> None:
        self._src, self._geometry, self._groups = src, geometry, groups
        self._config = configs.choose(device, "im2col")
        shape = geometry.output_nhwc(geometry.taps * geometry.channels)
        self._rows = math.prod(shape[:-1])
        nchw = src.data_layout is DataLayout.NCHW
        parts = geometry.channels if nchw else groups * geometry.y.size
        window = Window.over((parts, 1), (self._rows, self._config["pixels"]))
        super().__init__(device, window, [src], src.like(shape, data_layout=DataLayout.NHWC))

    def defines(self) -> dict[str, Define]:
        return {
            **vector_defines(self._src.data_type, self._config["vector"]),
            **sliding_defines(self._geometry, self._src),
            "NCHW": self._src.data_layout is DataLayout.NCHW,
            "GROUPS": self._groups,
            "DST": planes_of(self.output),
            "ROWS": self._rows,
            "PIXELS": self._config["pixels"],
        }

    def arguments(self) -> list[Argument]:
        return [self._src, self.output]
