"""Choosing a GEMM's variant and tile from the target's config."""

from dataclasses import dataclass, replace
from typing import Any

from weftcl.core import configs
from weftcl.core.data_types import DataType
from weftcl.core.device_info import TF32, Capability, DeviceInfo
from weftcl.core.errors import ConfigurationError
from weftcl.core.extents import Channels, Extent, Kind, typical
from weftcl.core.layer_info import GEMMVariant
from weftcl.core.symbolic import guarded, traced
from weftcl.core.window import ceil_div, power_of_two, round_up

INTERLEAVED_VARIANTS = (GEMMVariant.INTERLEAVED, GEMMVariant.INTERLEAVED_BIFROST)
_LONG = 512


@dataclass(frozen=True, kw_only=True)
class Product:
    """All that the choice depends on."""

    batches: int
    m: int
    n: int
    k: int
    data_type: DataType
    acc_type: DataType
    loader: str
    constant_b: bool

    @property
    def flops(self) -> int:
        return 2 * self.batches * self.m * self.n * self.k

    @property
    def kind(self) -> Kind:
        """Of n and k."""
        return Channels if self.constant_b else Extent

    def typical(self) -> "Product":
        """What stands for its class of sizes."""
        if self.constant_b:
            return replace(self, m=typical(self.m))
        batches, m, n, k = map(typical, (self.batches, self.m, self.n, self.k))
        return replace(self, batches=batches, m=m, n=n, k=k)

    def counts_on_vectors(self, device: DeviceInfo) -> bool:
        """Whether its kernel may rely on whole, aligned vectors where n and k make them.

        Short open extents would keep changing between the two classes, and gain little.
        """
        return device.specialize or self.constant_b or max(self.n, self.k) >= _LONG

    def config(self, device: DeviceInfo, section: str, **others: configs.Fact) -> dict[str, Any]:
        typical_facts = self.typical().facts(device)
        return configs.choose(device, section, typical_facts, **self.facts(device), **others)

    def facts(self, device: DeviceInfo) -> dict[str, configs.Fact]:
        return {
            "m": self.m,
            "n": self.n,
            "k": self.k,
            "batches": self.batches,
            "ragged_k": self.k % 8 != 0,
            "type": device.multiplied_as(self.data_type),
            "sums": self.acc_type.name,
            "loader": self.loader,
            "constant_b": self.constant_b,
        }


@dataclass(frozen=True, kw_only=True)
class RegisterTile:
    """The `gemm_registers` section of a config, where each field is explained."""

    variant: GEMMVariant
    rows: int
    vectors: int
    vector: int
    k_unroll: int
    vector_lhs: bool
    lhs_vector: int
    converts_lhs: bool
    byte_offsets: bool
    real_totals: bool
    scalar_fma: bool
    left_multiplier: int
    right_multiplier: int
    pack_rhs: bool
    pad_rows: bool
    block_bytes: int
    block_depth: int
    tasks_per_unit: int

    @property
    def columns(self) -> int:
        return self.vectors * self.vector

    @property
    def lhs_depth(self) -> int:
        """The values of k in one load of the left side."""
        widths = (self.lhs_vector, 4) if self.vector_lhs else ()
        return next((width for width in widths if self.k_unroll % width == 0), 1)

    def panel_width(self, n: int) -> int:
        return self.columns * self.right_multiplier

    @traced
    def k_blocks(self, product: Product, device: DeviceInfo) -> int:
        """The fewest equal parts of K that are short enough, if K has such a divisor."""
        k, longest = product.k, self.block_depth
        one_tile = product.m <= self.rows if device.specialize else self.rows == 1
        if not self.block_bytes or k <= longest or one_tile:
            return 1
        return k // next((n for n in range(longest, longest // 4, -1) if k % n == 0), k)

    @traced
    def block(self, product: Product, device: DeviceInfo, k_blocks: int) -> tuple[int, int]:
        """The rows and columns of one work-item: few enough rows to stay in cache, and enough
        equal blocks to keep every compute unit busy to the end."""
        if not self.block_bytes:
            return self.rows, self.columns
        row_tiles, column_tiles = ceil_div(product.m, self.rows), ceil_div(product.n, self.columns)
        itemsize = product.data_type.itemsize
        tile_bytes = self.rows * product.k // k_blocks * itemsize
        row_blocks = max(1, ceil_div(row_tiles, max(1, self.block_bytes // tile_bytes)))
        wanted = ceil_div(self.tasks_per_unit * device.compute_units, max(1, product.batches))
        if product.m > product.n:  # Cut the longer side: each block reads all of the other.
            row_blocks = min(row_tiles, round_up(row_blocks, wanted))
        else:  # Unless the columns alone would leave units idle.
            busy = ceil_div(device.compute_units, max(1, product.batches * column_tiles))
            row_blocks = max(row_blocks, min(row_tiles, 2 * busy - 1))
        rows = max(1, ceil_div(row_tiles, row_blocks)) * self.rows
        tiles = column_tiles // max(1, min(column_tiles, ceil_div(wanted, row_blocks)))
        if k_blocks > 1:  # The block's partial sums share the cache.
            tiles = min(tiles, self.block_bytes // (2 * rows * self.columns * itemsize))
        return rows, max(1, tiles) * self.columns


@dataclass(frozen=True, kw_only=True)
class GroupTile:
    """The `gemm_tiled` section of a config, where each field is explained."""

    rows: int
    columns: int
    depth: int
    item_rows: int
    item_vectors: int
    slices: int = 1
    variant = GEMMVariant.TILED
    vector = 4
    pack_rhs = False

    @property
    def group_size(self) -> int:
        team = (self.rows // self.item_rows) * (self.columns // self.vector // self.item_vectors)
        return team * self.slices

    def panel_width(self, n: int) -> int:
        """One panel, whatever the tile, so that the tile can still change after packing."""
        return round_up(n, 8)

    def local_bytes(self, acc_type: DataType) -> int:
        left = self.rows * self.depth + self.vector * max(self.rows, self.depth)
        stages = 2 * (left + self.depth * self.columns)
        partials = self.slices * self.rows * self.columns if self.slices > 1 else 0
        return max(stages, partials) * acc_type.itemsize

    def fitted(self, group_limit: int, local_limit: int, acc_type: DataType) -> "GroupTile":
        """This tile, halved until a small device can run it."""
        tile = self
        while tile.group_size > group_limit or tile.local_bytes(acc_type) > local_limit:
            if tile.slices > 1:
                tile = replace(tile, slices=tile.slices // 2, depth=tile.depth // 2)
            elif (tile.rows, tile.columns) == (1, tile.vector):
                if tile.depth == tile.vector:
                    raise ConfigurationError(
                        f"variant TILED needs {tile.local_bytes(acc_type)} bytes of local memory, "
                        f"but the device has {local_limit}: use the variant NATIVE"
                    )
                tile = replace(tile, depth=tile.depth // 2)
            elif tile.rows >= tile.columns or tile.columns == tile.vector:
                rows = tile.rows // 2
                tile = replace(tile, rows=rows, item_rows=min(tile.item_rows, rows))
            else:
                columns = tile.columns // 2
                vectors = min(tile.item_vectors, columns // tile.vector)
                tile = replace(tile, columns=columns, item_vectors=vectors)
        return tile


@dataclass(frozen=True, kw_only=True)
class TensorTile:
    """The `gemm_tensor_core` section of a config, where each field is explained."""

    rows: int
    columns: int
    warps_m: int
    stages: int
    warps_n: int = 1
    slices: int = 1
    resident: int = 0
    warpgroups: bool = False
    vector: int = 8
    """The values in 16 bytes: 8 in F16, and 4 in TF32."""
    variant = GEMMVariant.TENSOR_CORE
    pack_rhs = False

    @property
    def depth(self) -> int:
        return 8 * self.vector

    @property
    def slice_size(self) -> int:
        return 32 * self.warps_m * self.warps_n

    def panel_width(self, n: int) -> int:
        return round_up(n, 8)

    @property
    def local_bytes(self) -> int:
        """At least what the array of gemm_tensor_core.cl takes, whatever K is."""
        tiles = (self.rows + round_up(self.columns, self.depth)) * 128
        stride = min(self.columns // self.warps_n, self.depth) + 64 // self.vector
        pieces = round_up(self.warps_m * self.warps_n * 16 * stride * 4, 1024)
        return self.slices * max(
            self.stages * tiles, pieces * (self.stages if self.resident else 1)
        )

    def fitted(self, local_limit: int) -> "TensorTile":
        """This tile, with fewer slices, stages, and then columns or rows, until it fits."""
        tile = self
        while tile.local_bytes > local_limit:
            if tile.resident:
                tile = replace(tile, resident=0)
            elif tile.slices > 1:
                tile = replace(tile, slices=tile.slices // 2)
            elif tile.stages > 2:
                tile = replace(tile, stages=tile.stages - 1)
            elif tile.columns > 64:
                tile = replace(tile, columns=round_up(tile.columns // 2, 64))
            elif tile.warpgroups and tile.warps_m > 4:
                tile = replace(tile, rows=tile.rows // tile.warps_m * 4, warps_m=4)
            elif tile.warps_m > 1 and not tile.warpgroups:  # The other warps keep their rows.
                warps = tile.warps_m - 1
                tile = replace(tile, rows=tile.rows // tile.warps_m * warps, warps_m=warps)
            elif tile.rows > 16 * tile.warps_m:
                tile = replace(tile, rows=tile.rows // 2)
            else:
                raise ConfigurationError(
                    f"variant TENSOR_CORE needs {tile.local_bytes} bytes of local memory, "
                    f"but the device has {local_limit}: use the variant TILED"
                )
        return tile


Tile = RegisterTile | GroupTile | TensorTile
_LEAST_TENSOR_BYTES = 2**15  # The local memory that the smallest tile of warpgroups takes.


def choose_tile(device: DeviceInfo, product: Product, variant: GEMMVariant | None) -> Tile:
    tf32 = device.multiplied_as(product.data_type) == TF32
    suits_tensor_cores = product.acc_type is DataType.F32 and (
        tf32 or product.data_type is DataType.F16
    )
    if variant is None:
        variant = GEMMVariant[product.config(device, "gemm")["variant"]]
        if variant is GEMMVariant.TENSOR_CORE and not (
            suits_tensor_cores
            and Capability.TENSOR_CORES in device.capabilities
            and device.local_memory_bytes >= _LEAST_TENSOR_BYTES
        ):
            variant = GEMMVariant.TILED
    if variant is GEMMVariant.TENSOR_CORE:
        if not suits_tensor_cores:
            raise ConfigurationError(
                "variant TENSOR_CORE takes F16 tensors with F32 accumulators, or F32 with tf32=True"
            )
        if Capability.TENSOR_CORES not in device.capabilities:
            raise ConfigurationError(f"{device.name} has no tensor cores: use the variant TILED")
        hopper = not tf32 and Capability.WARPGROUPS in device.capabilities
        config = product.config(device, "gemm_tf32" if tf32 else "gemm_tensor_core", hopper=hopper)
        tensor_tile = TensorTile(**_quickest(device, product, config))
        if tensor_tile.warpgroups and not hopper:
            raise ConfigurationError(f"{device.name} cannot multiply by warpgroups")
        return tensor_tile.fitted(device.local_memory_bytes)
    if variant is GEMMVariant.TILED:
        tile = GroupTile(**_quickest(device, product, product.config(device, "gemm_tiled")))
        return tile.fitted(device.work_group_limit, device.local_memory_bytes, product.acc_type)
    fields = product.config(device, "gemm_registers", variant=variant.name)
    fields["rows"] = _best_height(fields["rows"], product.m)
    # Far past the registers, a compiler can take minutes over the tile.
    most = fields.pop("most_accumulators") // fields["rows"]
    fields["vector"] = min(fields["vector"], power_of_two(most + 1) // 2)
    fields["vectors"] = min(fields["vectors"], most // fields["vector"])
    return RegisterTile(variant=variant, **fields)


@guarded
def _best_height(heights: list[int], m: int) -> int:
    """The first that wastes no more than 3% of its rows, or else the best."""
    # A tile of under four rows waits for its own multiply-adds, and takes as long as one of four.
    waste = {rows: ceil_div(m, rows) * max(rows, min(m, 4)) - m for rows in heights}
    return min(waste, key=lambda rows: max(waste[rows], m * 0.03))


@guarded
def _quickest(device: DeviceInfo, product: Product, config: dict[str, Any]) -> dict[str, Any]:
    """The offered tile with which the busiest compute unit finishes first."""

    if not device.specialize:
        product = product.typical()

    def cycles(tile: dict[str, Any]) -> float:
        groups = ceil_div(product.m, tile["rows"]) * ceil_div(product.n, tile["columns"])
        queued = ceil_div(product.batches * groups, device.compute_units)
        work = tile["rows"] * tile["columns"] * (product.k + tile.get("tail", 0))
        return float((queued + tile["ramp"]) * work / tile["speed"])

    tile = min((config["tiles"][name] for name in config["offered"]), key=cycles)
    return {name: value for name, value in tile.items() if name not in ("speed", "ramp", "tail")}
