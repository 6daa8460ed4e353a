"""The kernels in which each pixel gathers from the sliding windows that cover it."""

import math

from weftcl.core import configs
from weftcl.core.activation_info import activation_chain
from weftcl.core.addressing import planes_of, rows_aligned
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import sliding_defines, vector_defines
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.pooling import pooling_geometry, window_defines
from weftcl.core.launch import Argument, Define
from weftcl.core.layer_info import PoolingLayerInfo
from weftcl.core.shapes import SlidingWindow
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window, ceil_div


class OverlapAddKernel(Kernel):
    """Sums patches. `geometry` slides over the output, which is channels-last."""

    entry = "overlap_add"
    bakes_window = True

    def __init__(
        self,
        device: DeviceInfo,
        sources: tuple[TensorInfo, ...],
        geometry: SlidingWindow,
        groups: int,
        epilogue: Epilogue,
    ) -> None:
        self._sources, self._geometry, self._epilogue = sources, geometry, epilogue
        activation_chain(epilogue.act_info)
        *lines, width, channels = epilogue.dst.shape
        self._depth = channels // groups
        self._config = config = configs.choose(device, "overlap_add", columns=self._depth)
        blocks = groups * ceil_div(self._depth, config["channels"])
        window = Window.over((blocks, 1), (width, config["pixels"]), (math.prod(lines), 1))
        super().__init__(device, window, (*sources, *epilogue.inputs), epilogue.dst)
        self.flops = math.prod(geometry.output_nhwc(channels)) * geometry.taps

    def defines(self) -> dict[str, Define]:
        width, dst, src = self._config["vector"], self.output, self._sources[0]
        aligned = all(rows_aligned(source, width) for source in self._sources)
        return {
            **vector_defines(dst.data_type, width),
            **sliding_defines(self._geometry, dst),
            **self._epilogue.defines(dst.data_type, self._depth, width),
            "TERMS": "PATCHES",
            "SRC": planes_of(src),
            "SRC_T": src.data_type,
            "ALIGNED": aligned and self._depth % width == 0,
            "M": math.prod(dst.shape[:-1]),
            "N": self._depth,
            "STORED_N": self._depth,
            "BLOCK_C": self._config["channels"],
            "BLOCK_X": self._config["pixels"],
        }

    def arguments(self) -> list[Argument]:
        return [*self._sources, *self._epilogue.buffers]


class PoolingGradientKernel(OverlapAddKernel):
    """`winners` are the positions of the maxima, or None for the average."""

    name = "pooling_gradient"

    def __init__(
        self,
        device: DeviceInfo,
        slopes: TensorInfo,
        winners: TensorInfo | None,
        info: PoolingLayerInfo,
        epilogue: Epilogue,
    ) -> None:
        self._info, self._winners = info, winners
        sources = (slopes, winners) if winners else (slopes,)
        super().__init__(device, sources, pooling_geometry(epilogue.dst, info), 1, epilogue)

    def defines(self) -> dict[str, Define]:
        defines = super().defines() | window_defines(self._geometry, self._info)
        if self._winners is None:
            return defines | {"TERMS": "AVERAGE"}
        return defines | {"TERMS": "MAXIMUM", "WINNERS": planes_of(self._winners)}
