"""The kernels that multiply: any loader, by panels, into an epilogue."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from weftcl.core.data_types import DataType
from weftcl.core.device_info import DeviceInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.extents import Extent, Kind, fixed, unaligned
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import vector_defines
from weftcl.core.kernels.gemm.epilogue import Epilogue
from weftcl.core.kernels.gemm.loaders import Loader
from weftcl.core.kernels.gemm.right_side import Panels
from weftcl.core.kernels.gemm.tiles import (
    INTERLEAVED_VARIANTS,
    GroupTile,
    Product,
    RegisterTile,
    TensorTile,
    Tile,
)
from weftcl.core.launch import Argument, Define, Launch
from weftcl.core.symbolic import gcd, traced
from weftcl.core.tensor_info import PaddingSize, TensorInfo
from weftcl.core.window import Window, power_of_two

# Room for the partial sums of any block that the shipped configs make.
_PARTIAL_VALUES = 2**16
# No tile's depth divides it.
_ANY_K = 2**30 + 1
_least: Callable[[int, int], int] = traced(min)


@dataclass(frozen=True)
class Operands:
    product: Product
    lhs: Loader
    rhs: Panels
    epilogue: Epilogue

    @property
    def depth(self) -> Kind:
        """The kind of k."""
        return fixed if self.lhs.is_thin else self.product.kind

    def defines(self, data_type: DataType, width: int, unit: int, panel: Kind) -> dict[str, Define]:
        """For gemm_operands.h and gemm_epilogue.h. `unit` is that of k, and `panel` the kind of a
        panel's width."""
        product = self.product
        n = product.kind(product.n, width if unit > 1 or product.constant_b else 1)
        return {
            **vector_defines(data_type, width),
            **self.lhs.defines(width, self.depth, unit),
            **self.rhs.defines(width, product.kind, panel),
            **self.epilogue.defines(data_type, product.n, width, product.kind),
            "M": Extent(product.m),
            "N": n,
            "STORED_N": n,
        }


class GEMMKernel(Kernel):
    """What the variants share. A step of the window is a block of (columns, rows, one batch)."""

    bakes_window = True

    def __init__(
        self,
        device: DeviceInfo,
        operands: Operands,
        tile: Tile,
        block: tuple[int, int],
        tables: tuple[TensorInfo, ...] = (),
    ) -> None:
        self.operands, self._variant, self._width = operands, tile.variant, tile.vector
        self._buffers = (*operands.lhs.inputs, *tables, operands.rhs.info)
        inputs = (*self._buffers, *operands.epilogue.inputs)
        super().__init__(device, self._window(*block), inputs, operands.epilogue.dst)
        self.flops, self.window_x = operands.product.flops, operands.product.kind

    @property
    def name(self) -> str:
        loader = self.operands.lhs.kind
        suffix = "" if loader in ("matrix", "interleaved") else f"_{loader}"
        return f"gemm_{self._variant.name.lower()}{suffix}"

    def _window(self, rows: int, columns: int) -> Window:
        product = self.operands.product
        return Window.over((product.n, columns), (product.m, rows), (product.batches, 1))

    def _shared_defines(self, unit: int, panel: Kind) -> dict[str, Define]:
        product = self.operands.product
        return {
            **self.operands.defines(product.data_type, self._width, unit, panel),
            "HALF_ACC": product.acc_type is DataType.F16,
            "LHS_CONVERTS": self.operands.lhs.info.data_type is not product.data_type,
        }

    def _staging_defines(self) -> dict[str, Define]:
        """For gemm_staging.h."""
        product, lhs = self.operands.product, self.operands.lhs
        by_vectors = product.counts_on_vectors(self.device)
        defines = self._shared_defines(self._width if by_vectors else 1, product.kind)
        if not by_vectors:  # But the right side is then packed, and so aligned.
            defines = unaligned(defines) | {"RHS_ALIGNED": defines["RHS_ALIGNED"]}
        in_chunks = lhs.step == 1 and product.k // lhs.taps % self._width == 0
        return defines | {
            "MOST_K": _ANY_K if self.is_argument(self.operands.depth(product.k)) else product.k,
            "LHS_IN_CHUNKS": by_vectors and in_chunks,
            "LHS_HAS_TAPS": lhs.taps > 1,
        }

    def arguments(self) -> list[Argument]:
        return [*self._buffers, *self.operands.epilogue.buffers]


class RegisterGEMMKernel(GEMMKernel):
    """NATIVE, INTERLEAVED and their Bifrost forms. `zeros` stands in for convolution padding."""

    entry = "gemm_registers"

    def __init__(
        self, device: DeviceInfo, operands: Operands, tile: RegisterTile, zeros: TensorInfo | None
    ) -> None:
        self.tile, self._k_blocks = tile, tile.k_blocks(operands.product, device)
        self._block = tile.block(operands.product, device, self._k_blocks)
        super().__init__(device, operands, tile, self._block, () if zeros is None else (zeros,))
        self.tile_label = f"{tile.rows}x{tile.columns}"
        if self._k_blocks > 1:  # The partial sums of a whole group overflow a CPU thread's stack.
            self.limit_work_group(1)
        if tile.pad_rows and not operands.epilogue.grouped:
            whole_last_vector = PaddingSize(right=-operands.product.n % tile.vector)
            if self.output.request_padding(whole_last_vector):
                self.spill = whole_last_vector

    def give_way(self) -> bool:
        """By halving the rows, which the packing of the right side does not depend on."""
        if self.tile.rows == 1 or self.tile.variant in INTERLEAVED_VARIANTS:
            return False
        self.tile = tile = replace(self.tile, rows=self.tile.rows // 2)
        self._block = tile.block(self.operands.product, self.device, self._k_blocks)
        self.window, self.tile_label = self._window(*self._block), f"{tile.rows}x{tile.columns}"
        return True

    def defines(self) -> dict[str, Define]:
        tile, k_blocks, product = self.tile, self._k_blocks, self.operands.product
        lhs, rhs = self.operands.lhs, self.operands.rhs
        # An open length would keep changing between the classes of a unit.
        unit = tile.k_unroll if product.constant_b else 1
        defines = self._shared_defines(unit, fixed if rhs.is_packed else product.kind)
        if self.spill:
            defines["STORED_N"] = product.kind(product.n + self.spill.right, tile.vector)
        loaded = 4 if lhs.kind == "interleaved" else tile.lhs_depth
        defines["LHS_ALIGNED"] = k_blocks == 1 and loaded > 1 and lhs.is_aligned(loaded)
        depth = self.operands.depth if k_blocks == 1 else Extent
        block = Extent if tile.block_bytes else fixed
        by_bytes = tile.byte_offsets and all(info.total_bytes < 2**32 for info in self._buffers)
        is_large = not self.device.specialize or tile.block_bytes < rhs.info.total_bytes
        return defines | {
            "K_BLOCKS": 1 if k_blocks == 1 else Extent(k_blocks),
            "BLOCK_K": depth(product.k // k_blocks),
            "SEGMENT": depth(gcd(product.k // k_blocks, product.k // lhs.taps), unit),
            "PARTIALS": self._partials(),
            "BY_LINES": lhs.kind == "image" and lhs.is_thin and k_blocks == 1,
            "STREAMS_RHS": tile.block_bytes > 0 and rhs.is_packed and is_large,
            "STREAMS_DST": self.tile.block_bytes > 0 and bool(self.operands.epilogue.used_addend),
            "TILE_M": self.tile.rows,
            "TILE_VECS": self.tile.vectors,
            "BLOCK_M": block(self._block[0]),
            "BLOCK_N": block(self._block[1]),
            "K_UNROLL": self.tile.k_unroll,
            "LHS_VEC": tile.lhs_depth,
            "ONE_TILE": not tile.block_bytes,
            "ONE_BATCH": not tile.block_bytes and product.constant_b and product.batches == 1,
            "BYTE_OFFSETS": by_bytes,
            "REAL_TOTALS": tile.real_totals and product.acc_type is DataType.F16,
            "SCALAR_FMA": self.tile.scalar_fma,
        }

    def _partials(self) -> int:
        """The vectors that a block keeps from one part of K to the next."""
        if self._k_blocks == 1:
            return 1
        values = math.prod(self._block)
        if not self.device.specialize:
            values = max(power_of_two(values), _PARTIAL_VALUES)
        return values // self.tile.vector


class TiledGEMMKernel(GEMMKernel):
    entry = "gemm_tiled"

    def __init__(self, device: DeviceInfo, operands: Operands, tile: GroupTile) -> None:
        super().__init__(device, operands, tile, (tile.rows, tile.columns))
        self._set_tile(tile)

    def _set_tile(self, tile: GroupTile) -> None:
        self.tile, self.window = tile, self._window(tile.rows, tile.columns)
        slices = f"/{tile.slices}" if tile.slices > 1 else ""
        self.tile_label = f"{tile.rows}x{tile.columns}x{tile.depth}{slices}"

    @property
    def team(self) -> int:
        return self.tile.group_size

    def limit_work_group(self, limit: int) -> None:
        acc_type = self.operands.product.acc_type
        self._set_tile(self.tile.fitted(limit, self.device.local_memory_bytes, acc_type))

    def defines(self) -> dict[str, Define]:
        return self._staging_defines() | {
            "TILE_M": self.tile.rows,
            "TILE_N": self.tile.columns,
            "TILE_K": self.tile.depth,
            "ITEM_M": self.tile.item_rows,
            "ITEM_VECS": self.tile.item_vectors,
            "SLICES": self.tile.slices,
            "GROUP_SIZE": self.tile.group_size,
            "LEFT_BY_K": self.tile.slices <= 2 and self.tile.item_rows % self.tile.vector == 0,
        }


class TensorCoreGEMMKernel(GEMMKernel):
    entry = "gemm_tensor_core"
    uses_tensor_cores = True

    def __init__(self, device: DeviceInfo, operands: Operands, tile: TensorTile) -> None:
        super().__init__(device, operands, tile, (tile.rows, tile.columns))
        self._set_tile(tile)

    def _set_tile(self, tile: TensorTile) -> None:
        self.tile, self.window = tile, self._window(tile.rows, tile.columns)
        slices = f"/{tile.slices}" if tile.slices > 1 else ""
        self.tile_label = f"{tile.rows}x{tile.columns}x{tile.depth}{slices}"

    def give_way(self) -> bool:
        try:
            self._set_tile(self.tile.fitted(self.tile.local_bytes - 1))
        except ConfigurationError:
            return False
        return True

    @property
    def team(self) -> int:
        return self.tile.slices * self.tile.slice_size

    @property
    def _groups(self) -> int:
        """How many share out the tiles, or 0 if each tile has its own."""
        return self.tile.resident * self.device.compute_units

    def launch(self, window: Window | None = None) -> Launch:
        launch = super().launch(window)
        if not self._groups:
            return launch
        return replace(launch, global_size=_least(launch.global_size, self._groups * self.team))

    def defines(self) -> dict[str, Define]:
        return self._staging_defines() | {
            "TILE_M": self.tile.rows,
            "TILE_N": self.tile.columns,
            "TILE_K": self.tile.depth,
            "WARPS_M": self.tile.warps_m,
            "WARPS_N": self.tile.warps_n,
            "STAGES": self.tile.stages,
            "WARPGROUPS": self.tile.warpgroups,
            "GROUPS": self._groups,
            "SLICES": self.tile.slices,
            "GROUP_SIZE": self.tile.slice_size,
        }
