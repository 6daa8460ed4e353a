"""Choosing a fused block's tile on a GPU: the one that fits with the least estimated time."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from weftcl.core.device_info import Capability, DeviceInfo
from weftcl.core.kernels.blocks.shape import BlockShape
from weftcl.core.symbolic import guarded
from weftcl.core.window import ceil_div, round_up

VECTOR = 4


@dataclass(frozen=True, kw_only=True)
class BlockTile:
    """The defines of fused_block.cl."""

    height: int
    width: int
    columns: int
    item_rows: int
    slices: int
    strip: int
    expand_rows: int
    unroll: int
    group_size: int
    tensor_cores: bool

    @property
    def alignment(self) -> int:
        """The elements of its widest load."""
        return 2 * VECTOR if self.tensor_cores else VECTOR


@dataclass(frozen=True)
class _Unit:
    """What one step of fused_product.h multiplies, and the work-items that do it together."""

    rows: int
    columns: int
    items: int
    row_counts: range

    def jobs(self, rows: int, count: int, columns: int) -> int:
        return self.items * ceil_div(rows, self.rows * count) * ceil_div(columns, self.columns)

    def best_count(self, rows: int, columns: int, group: int) -> int:
        """Rows a job: each round of jobs costs its rows, and two more for loading the weights."""
        return min(
            self.row_counts, key=lambda n: ceil_div(self.jobs(rows, n, columns), group) * (n + 2)
        )


_SCALAR = _Unit(1, VECTOR, 1, range(1, 17))
_TENSOR = _Unit(8, 16, 32, range(2, 9, 2))


@guarded
def choose_block_tile(
    device: DeviceInfo, shape: BlockShape, config: dict[str, Any]
) -> BlockTile | None:
    """None if whole vectors do not make up the channels, or no tile fits in local memory."""
    if shape.k % VECTOR or shape.geometry.channels % VECTOR:
        return None
    if not device.specialize:
        shape = shape.typical()
    # Only what the search reads, so that its cache keeps no device alive.
    traits = DeviceInfo(
        compute_units=device.compute_units,
        max_work_group_size=device.work_group_limit,
        max_work_item_sizes=device.max_work_item_sizes,
        local_memory_bytes=device.local_memory_bytes,
        capabilities=frozenset([Capability.TENSOR_CORES] * shape.suits_tensor_cores(device)),
        tf32=device.tf32,
    )
    return _best_tile(traits, shape, json.dumps(config))


@lru_cache(1024)
def _best_tile(device: DeviceInfo, shape: BlockShape, config_text: str) -> BlockTile | None:
    """The search takes milliseconds, and every size of a class repeats it."""
    config = json.loads(config_text)
    tiles = sorted(_tiles(device, shape, config), key=lambda t: _cycles(device, shape, t, config))
    return tiles[min(config["rank"], len(tiles) - 1)] if tiles else None


def smaller_block_tile(device: DeviceInfo, shape: BlockShape, tile: BlockTile) -> BlockTile | None:
    """The best tile with clearly less local memory, since each try costs a compilation."""
    smaller = replace(device, local_memory_bytes=_local_bytes(shape, tile) * 3 // 4)
    return choose_block_tile(smaller, shape, shape.config(device, "fused_block"))


def _tiles(device: DeviceInfo, shape: BlockShape, config: dict[str, Any]) -> Iterator[BlockTile]:
    group = min(config["work_group"], device.work_group_limit)
    tensor_cores = shape.suits_tensor_cores(device)
    scalar = replace(_SCALAR, row_counts=range(1, config["most_rows"] + 1))
    unit, y, x = _TENSOR if tensor_cores else scalar, shape.geometry.y, shape.geometry.x
    sides = [[side for side in config["sides"] if side <= slide.outputs] for slide in (y, x)]
    widths = {round_up(ceil_div(shape.n, 2**cuts), max(8, unit.columns)) for cuts in range(7)}
    steps = ceil_div(shape.k, 64 // shape.data_type.itemsize if tensor_cores else VECTOR)
    for height, width in itertools.product(*sides):
        if not height <= width <= 4 * height + 3:
            continue
        pixels, patch = height * width, _patch(shape, height, width)
        strip = min(
            (strip for strip in range(1, config["most_strip"] + 1) if width % strip == 0),
            key=lambda n: ceil_div(pixels // n * shape.k // VECTOR, group) * (n + 2),
        )
        expand_rows = unit.best_count(patch, shape.k, group)
        tallest = min(8, unit.row_counts[-1]) * unit.rows
        most = ceil_div(ceil_div(pixels, ceil_div(pixels, tallest)), unit.rows)
        for columns in sorted(widths):
            # Tensor cores are quick enough that sharing out rows beats adding up slices.
            count = unit.best_count(pixels, columns, group) if tensor_cores else most
            teams = max(1, group // unit.jobs(pixels, count, columns))
            tile = BlockTile(
                height=height,
                width=width,
                columns=columns,
                item_rows=count,
                slices=ceil_div(steps, max(ceil_div(steps, teams), min(steps, 2))),
                strip=strip,
                expand_rows=expand_rows,
                unroll=config["unroll"],
                group_size=group,
                tensor_cores=tensor_cores,
            )
            if _local_bytes(shape, tile) <= device.local_memory_bytes:
                yield tile


def _patch(shape: BlockShape, height: int, width: int) -> int:
    """The input pixels under a tile."""
    y, x = shape.geometry.y, shape.geometry.x
    return ((height - 1) * y.stride + y.size) * ((width - 1) * x.stride + x.size)


def _local_bytes(shape: BlockShape, tile: BlockTile) -> int:
    """At least what the arrays of fused_block.cl take."""
    # The bytes of a value, and the most that pad a row of the left side and of the expansion.
    size = shape.data_type.itemsize if tile.tensor_cores else 4
    spare, expanded_spare = (112 // size, 28) if tile.tensor_cores else (VECTOR, VECTOR // 2)
    pixels = tile.height * tile.width
    patch = _patch(shape, tile.height, tile.width) if shape.kind == "inverted_residual" else 0
    left = max(pixels * (shape.k + spare), patch * (shape.geometry.channels + spare))
    partials = tile.slices * pixels * tile.columns if tile.slices > 1 else VECTOR
    return size * left + max(size * patch * (shape.k + expanded_spare), 4 * partials)


def _work(shape: BlockShape, tile: BlockTile) -> dict[str, int]:
    """What one work-group does, under the names by which a config prices it."""
    unit, geometry = _TENSOR if tile.tensor_cores else _SCALAR, shape.geometry
    pixels, patch = tile.height * tile.width, _patch(shape, tile.height, tile.width)
    rows = round_up(pixels, unit.rows * tile.item_rows)
    work = {
        "group": 1,
        "product": rows * shape.k * tile.columns,
        "weight": shape.k * tile.columns * ceil_div(pixels, unit.rows * tile.item_rows),
        "tap": pixels * shape.k * geometry.taps * (tile.strip + 2) // tile.strip,
        "input": patch * geometry.channels,
        "sum": pixels * tile.columns * tile.slices,
    }
    if shape.kind == "inverted_residual":
        rows, weights = round_up(patch, unit.rows * tile.expand_rows), geometry.channels * shape.k
        work["product"] += rows * weights
        work["weight"] += weights * ceil_div(patch, unit.rows * tile.expand_rows)
        work["sum"] += rows * shape.k
    return work


def _cycles(
    device: DeviceInfo, shape: BlockShape, tile: BlockTile, config: dict[str, Any]
) -> float:
    geometry = shape.geometry
    groups = geometry.batch * ceil_div(shape.n, tile.columns)
    groups *= ceil_div(geometry.y.outputs, tile.height) * ceil_div(geometry.x.outputs, tile.width)
    queued = ceil_div(groups, device.compute_units)
    # A group stalls for part of its time, which others fill if they fit beside it.
    resident = min(
        queued, config["resident"], device.local_memory_bytes // _local_bytes(shape, tile)
    )
    busy = sum(config["cycles"][name] * amount for name, amount in _work(shape, tile).items())
    return float(queued * busy * (1 + config["stall"] / max(1, resident)))
