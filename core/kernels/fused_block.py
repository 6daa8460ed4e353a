"""The kernel that runs a separable, inverted-residual or classifier block in one launch."""

from dataclasses import dataclass

from weftcl.core.activation_info import Activations
from weftcl.core.addressing import planes_of, rows_aligned
from weftcl.core.device_info import DeviceInfo
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.block_tiles import VECTOR, BlockShape, BlockTile
from weftcl.core.kernels.defines import activation_defines, sliding_defines, vector_defines
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.launch import Argument, Define
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window, ceil_div


@dataclass(frozen=True)
class Stage:
    """A layer before the block's last. Pointwise weights are as fused_product.h needs them."""

    weights: TensorInfo
    biases: TensorInfo | None
    act_info: Activations

    @property
    def buffers(self) -> list[TensorInfo]:
        """An absent bias is never read, so any buffer can stand in for it."""
        return [self.weights, self.biases or self.weights]

    def defines(self, role: str) -> dict[str, Define]:
        (activation,) = activation_defines(self.act_info, self.weights.data_type).values()
        offset = -1 if self.biases is None else self.biases.offset
        return {
            role: planes_of(self.weights),
            f"{role}_BIAS": f"({offset})",
            f"{role}_ACTIVATION(x)": activation,
        }


class FusedBlockKernel(Kernel):
    """Without `depthwise` it averages each image; `expand` comes before `depthwise`."""

    entry = "fused_block"
    bakes_window = True

    def __init__(
        self,
        device: DeviceInfo,
        shape: BlockShape,
        tile: BlockTile,
        src: TensorInfo,
        weights: TensorInfo,
        epilogue: Epilogue,
        depthwise: Stage | None = None,
        expand: Stage | None = None,
    ) -> None:
        self._shape, self.tile, self._epilogue = shape, tile, epilogue
        self._src, self._weights, self._depthwise, self._expand = src, weights, depthwise, expand
        self._left = [src, *(b for stage in (depthwise, expand) if stage for b in stage.buffers)]
        batch, height, width, _ = shape.geometry.output_nhwc(1)
        tile_rows = batch * ceil_div(height, tile.height)
        window = Window.over((shape.n, tile.columns), (width, tile.width), (tile_rows, 1))
        super().__init__(device, window, [*self._left, weights, *epilogue.inputs], epilogue.dst)
        self._group_size = tile.group_size
        self.flops = shape.flops
        self.tile_label = f"{tile.height}x{tile.width}x{tile.columns}/{tile.slices}"

    @property
    def name(self) -> str:
        return f"fused_{self._shape.kind}"

    @property
    def team(self) -> int:
        return self._group_size

    def limit_work_group(self, limit: int) -> None:
        self._group_size = min(self._group_size, limit)

    def defines(self) -> dict[str, Define]:
        shape, tile, data_type = self._shape, self.tile, self._src.data_type
        defines: dict[str, Define] = {
            **vector_defines(data_type, VECTOR),
            **sliding_defines(shape.geometry, self._src),
            **self._epilogue.defines(data_type, shape.n, VECTOR),
            "M": shape.pixels,
            "N": shape.n,
            "K": shape.k,
            "STORED_N": shape.n,
            "WEIGHTS": planes_of(self._weights),
            "ALIGNED": all(
                rows_aligned(info, tile.alignment) for info in (*self._left, self._weights)
            ),
            "AVERAGES": self._depthwise is None,
            "TILE_Y": tile.height,
            "TILE_X": tile.width,
            "TILE_N": tile.columns,
            "ITEM_M": tile.item_rows,
            "TENSOR_CORES": tile.tensor_cores,
            "SLICES": tile.slices,
            "STRIP": tile.strip,
            "EXPAND_M": tile.expand_rows,
            "GROUP_SIZE": self._group_size,
        }
        for role, stage in (("DEPTHWISE", self._depthwise), ("EXPAND", self._expand)):
            defines |= stage.defines(role) if stage else {}
        return defines

    def arguments(self) -> list[Argument]:
        return [*self._left, self._weights, *self._epilogue.buffers]
