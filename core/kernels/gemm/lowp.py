"""The 8-bit matrix product: its tile, the packing of its right side, and its kernel."""

import math
from dataclasses import dataclass, replace

from weftcl.core.addressing import StridedView, planes_of
from weftcl.core.data_types import DataType
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.extents import Channels, Extent, fixed
from weftcl.core.kernel import Kernel
from weftcl.core.kernels.defines import vector_defines, zero_point
from weftcl.core.kernels.gemm.loaders import Loader
from weftcl.core.kernels.gemm.multiply import Operands
from weftcl.core.kernels.gemm.right_side import RightSide
from weftcl.core.kernels.gemm.runs import Runs
from weftcl.core.kernels.gemm.tiles import Product
from weftcl.core.launch import Argument, Define, Launch
from weftcl.core.layer_info import GEMMVariant
from weftcl.core.quantization import quantization_of
from weftcl.core.tensor_info import TensorInfo
from weftcl.core.window import Window, ceil_div, round_up

# The rows that a whole group stages any deeper could overflow a CPU thread's stack.
_MOST_GROUPED_DEPTH = 256
_MANY_ROWS = 10_000
_SIGNED_DOTS = ("SDOT", "KHR_SIGNED", "ARM")


@dataclass(frozen=True, kw_only=True)
class LowpTile:
    """The `gemm_lowp` section of a config, where each field is explained."""

    dot: str
    item_rows: int
    item_vectors: int
    vector: int
    item_depth: int
    patch_bytes: int
    row_loop: bool
    quad_unroll: int
    step_unroll: int
    ahead: int
    uncut_rows: int
    block_rows: int
    block_columns: int
    tasks_per_unit: int
    most_depth: int
    """The config's `item_depth`, which a short K lowers."""
    runs: Runs
    """Chosen from the config's `load_bytes` and `load_cost`."""

    def __post_init__(self) -> None:
        if self.dot == "MMA" and (self.vector != 8 or self.item_rows % 2):
            raise ConfigurationError(
                f"a work-item has {self.item_rows} rows of {self.vector}-wide vectors, but tensor "
                "cores need an even number of rows and a width of 8"
            )

    @classmethod
    def choose(
        cls, device: DeviceInfo, product: Product, lhs: Loader, variant: GEMMVariant | None
    ) -> "LowpTile":
        if variant not in (None, GEMMVariant.NATIVE, GEMMVariant.TENSOR_CORE):
            raise ConfigurationError(
                f"variant is {variant.name}, but an 8-bit product needs NATIVE or TENSOR_CORE"
            )
        has_cores = Capability.TENSOR_CORES in device.capabilities
        if variant is GEMMVariant.TENSOR_CORE and not has_cores:
            raise ConfigurationError(f"{device.name} has no tensor cores: use the variant NATIVE")
        dot = _best_dot(device)
        if variant is None:
            preferred = product.config(device, "gemm", dot=dot)["variant"]
            variant = GEMMVariant[preferred if has_cores else "NATIVE"]
        cores = variant is GEMMVariant.TENSOR_CORE
        fields = product.config(device, "gemm_lowp", tensor_cores=cores, dot=dot)
        shapes = [{"item_rows": m, "item_vectors": n} for m, n in fields.pop("shapes")]
        units, load_cost = fields.pop("load_bytes"), fields.pop("load_cost")
        # Unrolled, a short patch's bytes are joined by the compiler, and no product is wasted.
        is_unrolled = lhs.is_thin and product.k <= fields["patch_bytes"]
        runs = Runs(1, product.k) if is_unrolled else Runs.choose(lhs, product.n, units, load_cost)
        deepest = fields["item_depth"]
        tiles = [cls(**fields, **shape, most_depth=deepest, runs=runs) for shape in shapes]
        if not device.specialize and product.m > 1:  # Two classes of sizes: one row, and more.
            product = replace(product, m=_MANY_ROWS)
        return min(tiles, key=lambda tile: tile._cost(product))._with_depth_for(runs.k)

    @property
    def lanes(self) -> tuple[int, int]:
        """The work-items that share a tile, along its rows and along its columns."""
        return (8, 4) if self.dot == "MMA" else (1, 1)

    @property
    def rows(self) -> int:
        return self.item_rows * self.lanes[0]

    @property
    def columns(self) -> int:
        return self.item_vectors * self.vector * self.lanes[1]

    @property
    def depth(self) -> int:
        return self.item_depth * self.lanes[1]

    def _cost(self, product: Product) -> float:
        """The outputs computed, waste included, and their share of the loads of each side."""
        outputs = round_up(product.m, self.rows) * round_up(product.n, self.columns)
        return outputs * (1 + 0.5 / self.item_rows + 0.25 / self.item_vectors)

    def _with_depth_for(self, k: int) -> "LowpTile":
        """Equal steps, no deeper than need be. One tensor-core instruction takes two quads."""
        if self.dot == "MMA":
            return self if k % self.depth == 0 else replace(self, item_depth=8)
        steps = ceil_div(k, self.item_depth)
        return replace(self, item_depth=round_up(ceil_div(k, steps), 4 if steps == 1 else 16))

    def block(self, product: Product, device: DeviceInfo) -> tuple[int, int]:
        """The rows and columns of a step: the largest that leave each unit enough steps."""
        row_tiles, column_tiles = ceil_div(product.m, self.rows), ceil_div(product.n, self.columns)
        wanted = ceil_div(self.tasks_per_unit * device.compute_units, max(1, product.batches))
        rows = max(1, min(self.block_rows, row_tiles // wanted))
        # Were a few rows shared out, every unit would spend its time reading all the weights.
        if 0 < row_tiles <= self.uncut_rows and column_tiles >= device.compute_units:
            rows = row_tiles
        parts = max(
            ceil_div(column_tiles, self.block_columns),
            ceil_div(wanted, max(1, ceil_div(row_tiles, rows))),
        )
        return rows * self.rows, ceil_div(column_tiles, parts) * self.columns


class PackQuadsKernel(Kernel):
    """Its output is (batches, panels, a row of offsets and one for each quad, width)."""

    entry = "pack_quads"

    def __init__(
        self,
        device: DeviceInfo,
        left: TensorInfo | None,
        rhs: RightSide,
        bias: TensorInfo | None,
        *,
        width: int,
        depth: int = 4,
        runs: Runs | None = None,
        grouped: bool = False,
        right_zero: int = 0,
        dot: str,
    ) -> None:
        """K is laid out as the left side's `runs`, and filled up to a multiple of `depth`.

        If `grouped`, each batch has its own biases.
        `left` is None if its zero point is a tensor. `right_zero` is that of plain integers.
        `dot` is the form of dot.h that will multiply.
        """
        self._rhs, self._bias, self._grouped = rhs, bias, grouped
        # Right values are multiplied signed, and left ones unsigned unless the form is signed.
        shift = 128 * (dot in _SIGNED_DOTS)
        self.zeros = (
            quantization_of(left).offset + 128 * _is_signed(left) - shift if left else 1,
            quantization_of(rhs.info).offset + right_zero - 128 * (not _is_signed(rhs.info)),
        )
        batches, n, k = (view.size for view in rhs.views())
        panels = ceil_div(n, width)
        runs = runs or Runs(1, k)
        self._sizes = (n, runs.k, width, panels)
        self._runs = (runs.length, runs.padded_length, runs.unit, 0)
        shape = (batches, panels, 1 + round_up(runs.k, depth) // 4, width)
        window = Window.over((panels * width, 1), (batches, 1))
        super().__init__(device, window, [rhs.info, bias], TensorInfo(shape, DataType.S32))

    def defines(self) -> dict[str, Define]:
        src = self._rhs.info
        flip = 0 if _is_signed(src) else 0x80
        return {**vector_defines(src.data_type, 1), "FLIP": flip, "HAS_BIAS": bool(self._bias)}

    def arguments(self) -> list[Argument]:
        src, (batches, columns, depths) = self._rhs.info, self._rhs.views()
        views = (replace(batches, offset=src.offset), columns, depths)
        arguments: list[Argument] = [src, *(view.encode() for view in views)]
        if self._bias:
            starts = StridedView(
                (batches.size,), (columns.size * self._grouped,), self._bias.offset
            )
            arguments += [self._bias, starts.encode()]
        arguments += [self.output, planes_of(self.output)]
        return [*arguments, self._sizes, self._runs, self.zeros]


class LowpGEMMKernel(Kernel):
    """A step of the window is a block of (columns, rows, one batch)."""

    entry = "gemm_lowp"
    bakes_window = True

    def __init__(
        self,
        device: DeviceInfo,
        operands: Operands,
        tile: LowpTile,
        right_zero: int,
        left_zero: TensorInfo | None = None,
    ) -> None:
        self.operands, self.tile, self._right_zero = operands, tile, right_zero
        self._left_zero = left_zero
        self._buffers = [*filter(None, (operands.lhs.info, operands.rhs.info, left_zero))]
        product, epilogue = operands.product, operands.epilogue
        self._block = rows, columns = tile.block(product, device)
        window = Window.over((product.n, columns), (product.m, rows), (product.batches, 1))
        super().__init__(device, window, (*self._buffers, *epilogue.inputs), epilogue.dst)
        self.flops, self.tile_label = product.flops, f"{tile.rows}x{tile.columns}"
        self.window_x = Extent if tile.block_columns > 1 else product.kind
        # Deep rows are staged in memory anyway, so a general kernel keeps room for the deepest.
        self._is_deep = tile.most_depth > _MOST_GROUPED_DEPTH and not operands.lhs.is_thin
        self._room = tile.most_depth if self._is_deep and not device.specialize else tile.item_depth
        if self._room > _MOST_GROUPED_DEPTH:
            self.limit_work_group(1)
        if self._local_size % math.prod(tile.lanes):
            raise ConfigurationError(
                f"a work-group has {self._local_size} items, but tensor cores need whole warps"
            )

    @property
    def name(self) -> str:
        return f"gemm_lowp_{self.tile.dot.lower()}"

    def launch(self, window: Window | None = None) -> Launch:
        launch, (down, across) = super().launch(window), self.tile.lanes
        items = (window or self.window).steps * down * across
        return replace(launch, global_size=round_up(items, launch.local_size))

    def defines(self) -> dict[str, Define]:
        tile, runs, lhs = self.tile, self.tile.runs, self.operands.lhs
        result = DataType.S32 if self.output.data_type is DataType.S32 else DataType.F32
        unit = self._unit()
        is_short = runs.k <= min(tile.patch_bytes, tile.depth)
        depth = self.operands.depth
        is_open = self.is_argument(depth(runs.k))
        staged = depth(tile.item_depth, max(unit, 4)) if self._is_deep else tile.item_depth
        return {
            **self.operands.defines(result, tile.vector, unit, fixed),
            "K": depth(runs.k, unit),
            **({"PADDED_RUN": depth(runs.padded_length, unit)} if runs.is_padded else {}),
            "DOT": f"DOT_{tile.dot}",
            "TILE_M": tile.item_rows,
            "TILE_VECS": tile.item_vectors,
            "DEPTH": staged,
            "MOST_DEPTH": self._room,
            "ONE_STEP": runs.k <= tile.depth,
            "RAGGED_K": runs.k % tile.depth != 0,
            "QUAD_UNROLL": tile.quad_unroll,
            "STEP_UNROLL": tile.step_unroll,
            "AHEAD": tile.ahead,
            "BLOCK_M": (Extent if tile.block_rows > 1 else fixed)(self._block[0]),
            "BLOCK_N": (Extent if tile.block_columns > 1 else fixed)(self._block[1]),
            "LHS_ZERO": zero_point(lhs.info),
            **({"ZERO_OFFSET": self._left_zero.offset} if self._left_zero else {}),
            "LHS_FLIP": "0x80808080u" if _is_signed(lhs.info) else "0u",
            "LHS_UNIT": unit,
            "UNIT_ALIGNED": not runs.is_padded and lhs.is_aligned(unit),
            "ROW_LOOP": tile.row_loop and unit == 1,
            "BYTE_PATCHES": lhs.kind == "image" and unit == 1 and is_short and not is_open,
            "RHS_ZERO": self._right_zero and Channels(self._right_zero),
        }

    def arguments(self) -> list[Argument]:
        return [*self._buffers, *self.operands.epilogue.buffers]

    def _unit(self) -> int:
        """The bytes of a load: the most that divide a run, and aligned ones where that matters."""
        lhs, tile = self.operands.lhs, self.tile
        if tile.runs.is_padded or lhs.step != 1:
            return tile.runs.unit
        run = self.operands.product.k // lhs.taps
        whole = [unit for unit in (16, 8, 4) if run % unit == 0 and tile.item_depth % unit == 0]
        aligned = [] if self._host_pointers else [unit for unit in whole if lhs.is_aligned(unit)]
        return max(aligned or whole, default=1)


def _best_dot(device: DeviceInfo) -> str:
    offered = (
        Capability.DP4A,
        Capability.VNNI,
        Capability.SDOT,
        Capability.ARM_DOT,
        Capability.INTEGER_DOT,
    )
    return next((kind.name for kind in offered if kind in device.capabilities), "")


def _is_signed(info: TensorInfo) -> bool:
    return info.data_type.numpy.kind == "i"
