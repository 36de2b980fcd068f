"""A bounded, repeatable sample of a scene's pixels, for the statistics that all windows share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from rsgeo.core.arrays import spread_order
from rsgeo.core.grid import Grid, thinned_shape
from rsgeo.core.windows import moved, scaled
from rsgeo.scene.ground import TILE, Ground
from rsgeo.scene.raster import Raster, is_number
from rsgeo.scene.stack import Stack
from rsgeo.scene.zeros import Shores, Zeros, shores

_FIRST_TILES = 128
_ENOUGH_TILES = 48
_SAMPLE_VALUES = 1_000_000


@dataclass(frozen=True)
class Sample:
    """Values [B,N] of valid pixels, NaN where a band is missing, and the share of the scene under cloud."""

    values: np.ndarray
    cloud: float


def scattered_tiles(grid: Grid, first: int) -> Iterator[list[Window]]:
    """Every tile once, in batches that double in size and are each spread evenly over the grid."""
    rows, cols = np.indices(thinned_shape(grid.window, TILE)).reshape(2, -1)
    order = spread_order(rows, cols)
    start, stop = 0, first
    while start < len(order):
        batch = np.sort(order[start:stop])  # in row order, which untiled files need
        yield [scaled(Window(cols[i].item(), rows[i].item(), 1, 1), TILE).crop(*grid.shape) for i in batch]
        start, stop = stop, 2 * stop


def stored_sample(raster: Raster, indexes: Sequence[int], area: Window | None = None) -> np.ndarray:
    """Values [B,N] from all over a raster or a window of it, never from overviews. Gaps are NaN."""
    area, parts = area or raster.header.grid.window, []
    for tile in next(scattered_tiles(raster.header.grid.crop(area), _FIRST_TILES)):
        values, inside = raster.read(indexes, moved(tile, area.row_off, area.col_off))
        values = (values.reshape(len(values), -1) if inside is None else values[:, inside])[:, ::7]
        known = is_number(values) & ~raster.header.bands[indexes[0]].is_nodata(values)
        parts.append(np.where(known, values, np.float32(np.nan)))
    return np.hstack(parts)


def glimpse(stack: Stack) -> np.ndarray:
    """A few thousand whole, lit pixels [B,N], to judge what the bands are."""
    parts = [np.empty((len(stack.channels), 0))]
    for batch in scattered_tiles(stack.grid, first=8):
        for window in batch:
            if not stack.is_unwritten(window):
                values, present = (array[:, ::3, ::3] for array in stack.read(window))
                lit = present.all(axis=0) & (values != values[0]).any(axis=0)
                parts += [values[:, lit][:, :: len(values) // 16 + 1]] if lit.any() else []
        if len(parts) > 4 or len(batch) >= _FIRST_TILES:
            break
    return np.hstack(parts)


def draw_sample(ground: Ground, scenes: int) -> tuple[Sample, Ground]:
    """Read tiles until enough hold data. The ground comes back knowing its empty tiles and false zeros."""
    stack, grid, count = ground.stack, ground.grid, len(ground.stack.channels)
    pixels = min(grid.width * grid.height, _FIRST_TILES * TILE**2)
    budget = max(_SAMPLE_VALUES // math.ceil(scenes / 16), 20_000)  # all samples are held at once
    step = math.ceil(pixels * max(count, 4) / budget) | 1  # odd, so columns take turns
    empty = np.zeros(thinned_shape(grid.window, TILE), bool)
    clouded, measured = replace(ground, clouds=()), stack.kind == "reflectance" and not stack.photo
    parts, seen, clear = [np.empty((count, 0), np.float32)], 0, 0
    edges: list[Shores] = []
    for batch in scattered_tiles(grid, _FIRST_TILES):
        for window in batch:
            if tile := clouded.read(window):
                values, present, valid = tile
                seen += int(np.count_nonzero(valid))
                for clouds in ground.clouds:
                    valid &= ~clouds.covers(window)
            if not tile or not valid.any():
                empty[window.row_off // TILE, window.col_off // TILE] = True
                continue
            clear += int(np.count_nonzero(valid))
            edges += shores(values, present, valid) if measured else []
            chosen = np.flatnonzero(valid)[::step]
            values, present = (array.reshape(count, -1)[:, chosen] for array in (values, present))
            parts.append(np.where(present, values, np.nan).astype(np.float32))
        if len(parts) > _ENOUGH_TILES:
            break
    values = np.hstack(parts)
    zeros = Zeros.fit(values, edges) if measured else None
    if zeros:
        values[zeros.missing(values)] = np.nan
    return Sample(values, 1 - clear / seen if seen else 0), replace(ground, zeros=zeros, empty_tiles=empty)
