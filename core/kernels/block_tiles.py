"""Choosing a fused block's tile: the one with the least estimated time that fits the device."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from weftcl.core import configs
from weftcl.core.data_types import DataType
from weftcl.core.device_info import DeviceInfo
from weftcl.core.shapes import SlidingWindow
from weftcl.core.window import ceil_div, round_up

VECTOR = 4
BlockKind = Literal["separable", "inverted_residual", "head"]


@dataclass(frozen=True)
class BlockShape:
    """`geometry` slides over the block's input; k channels then enter its last product."""

    kind: BlockKind
    geometry: SlidingWindow
    k: int
    n: int
    data_type: DataType

    @property
    def pixels(self) -> int:
        return math.prod(self.geometry.output_nhwc(1))

    @property
    def flops(self) -> int:
        geometry = self.geometry
        flops = 2 * self.pixels * self.k * (geometry.taps + self.n)
        if self.kind == "inverted_residual":
            inputs = geometry.batch * geometry.y.extent * geometry.x.extent * geometry.channels
            flops += 2 * inputs * self.k
        return flops

    def config(self, device: DeviceInfo) -> dict[str, Any]:
        return configs.choose(
            device,
            "fused_block",
            kind=self.kind,
            type=self.data_type.name,
            k=self.k,
            n=self.n,
            taps=self.geometry.taps,
            pixels_per_unit=self.pixels / device.compute_units,
            flops_per_unit=self.flops / device.compute_units,
        )


@dataclass(frozen=True, kw_only=True)
class BlockTile:
    height: int
    width: int
    columns: int
    item_rows: int
    slices: int
    strip: int
    expand_rows: int
    group_size: int


def choose_block_tile(device: DeviceInfo, shape: BlockShape) -> BlockTile | None:
    """None if no tile fits the device's local memory."""
    config = shape.config(device)
    costs = {tile: _cycles(device, shape, tile, config) for tile in _tiles(device, shape, config)}
    return min(costs, key=costs.__getitem__, default=None)


def _tiles(device: DeviceInfo, shape: BlockShape, config: dict[str, Any]) -> Iterator[BlockTile]:
    group = min(config["work_group"], device.work_group_limit)
    y, x = shape.geometry.y, shape.geometry.x
    sides = [[side for side in config["sides"] if side <= slide.outputs] for slide in (y, x)]
    widths = {round_up(ceil_div(shape.n, parts), 2 * VECTOR) for parts in (1, 2, 4, 8, 16, 32, 64)}
    for height, width, columns in itertools.product(*sides, sorted(widths)):
        pixels, vectors = height * width, columns // VECTOR
        item_rows = _rows_per_item(pixels, config["item_rows"])
        team = vectors * ceil_div(pixels, item_rows)
        depth = ceil_div(shape.k // VECTOR, max(1, group // team))
        strips = [strip for strip in range(1, min(width, 8) + 1) if width % strip == 0]
        strip_jobs = pixels * shape.k // VECTOR
        patch = _patch(shape, height, width)
        tile = BlockTile(
            height=height,
            width=width,
            columns=columns,
            item_rows=item_rows,
            slices=ceil_div(shape.k // VECTOR, depth),
            strip=min(strips, key=lambda s: ceil_div(strip_jobs // s, group) * (s + 2)),
            expand_rows=min(
                range(1, min(patch, 16) + 1),
                key=lambda rows: (
                    ceil_div(ceil_div(patch, rows) * shape.k // VECTOR, group) * (rows + 2)
                ),
            ),
            group_size=group,
        )
        if height <= width and local_bytes(shape, tile) <= device.local_memory_bytes:
            yield tile


def _rows_per_item(pixels: int, most: int) -> int:
    return ceil_div(pixels, ceil_div(pixels, most))


def _patch(shape: BlockShape, height: int, width: int) -> int:
    """The input pixels under a tile."""
    y, x = shape.geometry.y, shape.geometry.x
    return ((height - 1) * y.stride + y.size) * ((width - 1) * x.stride + x.size)


def local_bytes(shape: BlockShape, tile: BlockTile) -> int:
    """As the two arrays of fused_block.cl."""
    pixels = tile.height * tile.width
    patch = _patch(shape, tile.height, tile.width) if shape.kind == "inverted_residual" else 0
    left = max(pixels * (shape.k + VECTOR), patch * (shape.geometry.channels + VECTOR))
    partials = tile.slices * pixels * tile.columns if tile.slices > 1 else VECTOR
    return 4 * (left + max(patch * shape.k, partials))


def _cycles(
    device: DeviceInfo, shape: BlockShape, tile: BlockTile, config: dict[str, Any]
) -> float:
    geometry, pixels = shape.geometry, tile.height * tile.width
    groups = geometry.batch * ceil_div(shape.n, tile.columns)
    groups *= ceil_div(geometry.y.outputs, tile.height) * ceil_div(geometry.x.outputs, tile.width)
    patch = _patch(shape, tile.height, tile.width)
    products = pixels * shape.k * (tile.columns + 3 * geometry.taps)
    loads = patch * geometry.channels + shape.k * tile.columns
    if shape.kind == "inverted_residual":
        products += patch * geometry.channels * shape.k
        loads += geometry.channels * shape.k
    each = products / 80 + loads / 12 + 500
    return ceil_div(groups, device.compute_units) * each
