"""Puts the dates of one place on one grid, co-registered to a fraction of a pixel."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from rasterio.warp import transform_bounds
from rasterio.windows import Window, union

from rsgeo.core.arrays import spread_order
from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene import Block, Part, Scene

log = logging.getLogger(__name__)

TILE = 128
"""Pixels along one side of the tiles in which dates are compared. Shifts of up to a quarter are found."""
MATCHED_TILES = 16
COARSEST = 4
"""A date with pixels so many times as wide adds no ground: a drone's grid must not span a satellite's."""
LEAST_PEAK = 0.15
"""The lowest peak of a phase correlation that is not chance."""
LEAST_SHIFT = 0.3
"""In pixels. Resampling blurs more than a smaller shift does."""


def aligned(scenes: Sequence[Scene], grid: Grid) -> list[Scene]:
    """The dates on one grid, each moved onto the ground of the finest (of equals, the first clear one)."""
    reference = min(scenes, key=lambda scene: (_coarseness(scene.grid), round(scene.cloud_share, 1)))
    fixed, placed = reference.onto(grid), []
    for scene in scenes:
        right, down = (0, 0) if scene is reference else find_shift(fixed, scene.onto(grid))
        if right or down:
            log.info(
                "Aligning %s, which lies %.1f pixels %s and %.1f %s of %s.",
                scene.source,
                *(abs(right), "right" if right > 0 else "left", abs(down), "down" if down > 0 else "up"),
                fixed.source,
            )
        part = Part(scene.name, scene.source, scene.folder, scene.locations, grid.window)
        placed.append(replace(scene.onto(grid, (right, down)), parts=(part,)))
    return placed


def common_grid(grids: Sequence[Grid], sources: Sequence[str], *, extend: bool) -> Grid:
    """The finest of the grids (of equals, the first). It may `extend` to cover the others."""
    finest = min(grids, key=_coarseness)
    windows = []
    for grid in grids:
        box = transform_bounds(grid.crs, finest.crs, *grid.bounds) if grid.crs and finest.crs else grid.bounds
        corners = np.array([~finest.transform @ corner for corner in itertools.product(box[::2], box[1::2])])
        (left, top), (right, bottom) = np.rint([corners.min(0), corners.max(0)]).clip(-1e9, 1e9).astype(int)
        windows.append(finest.window if grid == finest else Window(left, top, right - left, bottom - top))
    # Dates may reach each other by way of a third, as neighbouring strips do.
    low, high = np.array([window.toranges() for window in windows]).transpose(2, 0, 1)
    meets = ((low[:, None] < high) & (high[:, None] > low)).all(2)
    for apart in np.flatnonzero(~np.linalg.matrix_power(meets, len(grids))[0]).tolist():
        raise InputError(f"{sources[apart]} and {sources[0]} do not overlap. Give dates of one place.")
    alike = [_coarseness(grid) - _coarseness(finest) < np.log(COARSEST) for grid in grids]
    return finest.crop(union(*itertools.compress(windows, alike))) if extend else finest


def shared_tiles(first: Scene, second: Scene) -> Iterator[tuple[Window, Block, Block]]:
    """The tiles that show ground on both dates, in an order whose every beginning is spread evenly."""
    tiles = first.windows(TILE)
    for number in spread_order(*np.reshape([(t.row_off, t.col_off) for t in tiles], (-1, 2)).T // TILE):
        if not second.is_empty(tile := tiles[number]):
            one, other = first.read(tile), second.read(tile)
            if (one.valid & other.valid).any():
                yield tile, one, other


def find_shift(fixed: Scene, scene: Scene) -> tuple[float, float]:
    """How far right and down the ground of `fixed` lies in `scene`. It is 0 unless most tiles agree."""
    shifts: list[Any] = []
    for _, one, other in itertools.islice(shared_tiles(fixed, scene), 4 * MATCHED_TILES):
        if min(one.valid.shape) >= TILE / 2 and np.mean(one.valid & other.valid) > 0.5:
            shifts += filter(None, [_tile_shift(_edges(one), _edges(other))])
        if len(shifts) == MATCHED_TILES:
            break
    if not shifts:
        return 0, 0
    middle = np.median(np.array(shifts), axis=0)
    right, down = middle.tolist()
    scatter = np.median(np.linalg.norm(np.array(shifts) - middle, axis=1))
    return (right, down) if np.hypot(right, down) > max(LEAST_SHIFT, 2 * scatter) else (0, 0)


def _tile_shift(fixed: np.ndarray, moved: np.ndarray) -> tuple[float, float] | None:
    """Phase correlation finds the nearest pixel, and ECC the fraction. None if the tiles do not match."""
    taper = cv2.createHanningWindow(fixed.shape[::-1], cv2.CV_32F)
    (right, down), peak = cv2.phaseCorrelate(fixed * taper, moved * taper)
    if not peak > LEAST_PEAK:
        return None
    start = np.array([[1, 0, right], [0, 1, down]], np.float32)
    try:
        return tuple(cv2.findTransformECC(fixed, moved, start, cv2.MOTION_TRANSLATION)[1][:, 2].tolist())
    except cv2.error:  # it did not converge
        return None


def _coarseness(grid: Grid) -> float:
    """The log of a pixel's side, rounded so that nearly equal pixels count as equal."""
    return round(np.log(grid.resolution or 1), 1)


def _edges(block: Block) -> np.ndarray:
    """Edges stay in place when the season or the sensor reverses a contrast. Those of gaps do not count."""
    steps = [np.hypot(*np.gradient(band)) for band in block.bands]
    inside = cv2.erode(block.valid.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    edges = np.sqrt(np.mean(steps, axis=0))
    return np.where(inside, edges - edges[inside].sum() / max(inside.sum(), 1), 0).astype(np.float32)
