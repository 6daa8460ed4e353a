"""Choosing an attention's kernel and tile from the target's config."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from weftcl.core import configs
from weftcl.core.data_types import DataType
from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.launch import Define
from weftcl.core.rules.attention import AttentionShape
from weftcl.core.symbolic import traced
from weftcl.core.type_rules import arithmetic_type
from weftcl.core.window import ceil_div, round_up

# A compiler may add a few bytes of local memory of its own.
_SPARE_BYTES = 64


@dataclass(frozen=True, kw_only=True)
class RegisterTile:
    """The `attention_registers` section of a config, where each field is explained."""

    vector: int
    vectors: int
    strip: int
    block_vectors: int
    keys: int
    tasks_per_unit: int
    entry = "attention_registers"
    group_size = 1

    @property
    def rows(self) -> int:
        return self.block_vectors * self.vector

    @traced
    def block_rows(self, shape: AttentionShape, device: DeviceInfo) -> int:
        """Equal blocks: as few as keep every compute unit busy, since each packs all the keys."""
        vectors = ceil_div(shape.queries * shape.group, self.vector)
        tiles = ceil_div(vectors, self.vectors)
        heads = max(1, shape.batch * shape.key_heads)
        wanted = ceil_div(self.tasks_per_unit * device.compute_units, heads)
        blocks = max(1, ceil_div(tiles, self.block_vectors // self.vectors), min(wanted, tiles))
        return max(1, ceil_div(tiles, blocks)) * self.vectors * self.vector

    def defines(self) -> dict[str, Define]:
        return {
            "STRIP": self.strip,
            "VECTORS": self.vectors,
            "TILE_ROWS": self.rows,
            "TILE_KEYS": self.keys,
        }


@dataclass(frozen=True, kw_only=True)
class GroupTile:
    """The `attention_tiled` section of a config, where each field is explained."""

    teams: int
    team: int
    item_vectors: int
    item_keys: int
    entry = "attention_tiled"
    vector = 4

    @property
    def rows(self) -> int:
        return self.teams * self.item_vectors * self.vector

    @property
    def keys(self) -> int:
        return self.team * self.item_keys

    @property
    def group_size(self) -> int:
        return self.teams * self.team

    def local_bytes(self, shape: AttentionShape, data_type: DataType) -> int:
        depth = round_up(shape.head_size, self.vector)
        columns = max(depth, round_up(shape.value_size, self.team * self.vector)) + self.vector
        reals = (depth + self.keys + self.team) * self.rows + self.keys * columns
        return reals * arithmetic_type(data_type).itemsize

    def and_smaller(self) -> Iterator["GroupTile"]:
        tile = self
        while True:
            yield tile
            if tile.item_keys > 1 and tile.keys >= tile.rows:
                tile = replace(tile, item_keys=tile.item_keys // 2)
            elif tile.item_vectors > 1:
                tile = replace(tile, item_vectors=tile.item_vectors // 2)
            elif tile.teams > 1:
                tile = replace(tile, teams=tile.teams // 2)
            else:
                return

    def defines(self) -> dict[str, Define]:
        return {
            "TEAMS": self.teams,
            "TEAM": self.team,
            "ITEM_VECTORS": self.item_vectors,
            "ITEM_KEYS": self.item_keys,
        }


@dataclass(frozen=True, kw_only=True)
class TensorTile:
    """The `attention_tensor_core` section of a config, where each field is explained."""

    warps: int
    keys: int
    values: int
    stages: int
    warpgroups: bool
    entry = "attention_tensor_core"
    vector = 8

    @property
    def rows(self) -> int:
        return 16 * self.warps

    @property
    def group_size(self) -> int:
        return 32 * self.warps

    def local_bytes(self, shape: AttentionShape, data_type: DataType) -> int:
        ring = self.stages * self.keys * (round_up(shape.head_size, 64) + round_up(self.values, 64))
        if self.warpgroups and shape.head_size > 128:  # The queries are there too.
            ring += self.rows * round_up(shape.head_size, 64)
        return max(ring, self.rows * (self.values + self.vector)) * data_type.itemsize

    def and_smaller(self) -> Iterator["TensorTile"]:
        tile = self
        yield tile
        while tile.keys > 16:
            tile = replace(tile, keys=tile.keys // 2, warpgroups=False)
            yield tile

    def defines(self) -> dict[str, Define]:
        return {
            "WARPS": self.warps,
            "TILE_KEYS": self.keys,
            "TILE_VALUES": self.values,
            "STAGES": self.stages,
            "WARPGROUPS": self.warpgroups,
        }


Tile = RegisterTile | GroupTile | TensorTile


def choose_tile(
    device: DeviceInfo, shape: AttentionShape, data_type: DataType, masked: bool, group_limit: int
) -> Tile:
    """The first tile that fits the device. A register tile needs nothing of it."""
    facts: dict[str, configs.Fact] = {
        "type": data_type.name,
        "size": max(shape.head_size, shape.value_size),
        "masked": masked,
    }
    for tile in _shared_tiles(device, shape, data_type, facts):
        local_bytes = tile.local_bytes(shape, data_type) + _SPARE_BYTES
        if tile.group_size <= group_limit and local_bytes <= device.local_memory_bytes:
            return tile
    return RegisterTile(**configs.choose(device, "attention_registers", **facts))


def _shared_tiles(
    device: DeviceInfo, shape: AttentionShape, data_type: DataType, facts: dict[str, configs.Fact]
) -> Iterator[GroupTile | TensorTile]:
    kernels = configs.choose(device, "attention", **facts)
    if (
        kernels["tensor_cores"]
        and data_type is DataType.F16
        and shape.head_size % TensorTile.vector == shape.value_size % TensorTile.vector == 0
        and Capability.TENSOR_CORES in device.capabilities
    ):
        hopper = Capability.WARPGROUPS in device.capabilities
        fields = configs.choose(device, "attention_tensor_core", hopper=hopper, **facts)
        most, unit = fields.pop("most_values"), 64 if fields["warpgroups"] else 16

        def tile_of(most: int) -> TensorTile:
            width = ceil_div(shape.value_size, ceil_div(shape.value_size, most))
            return TensorTile(values=round_up(width, unit), **fields)

        yield tile_of(most)
        # Smaller tiles keep their queries in registers, which leaves fewer for accumulators.
        yield from replace(tile_of(128), warps=4).and_smaller()
    if kernels["tiled"]:
        yield from GroupTile(**configs.choose(device, "attention_tiled", **facts)).and_smaller()
