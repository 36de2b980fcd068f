"""The pixels that points, lines and polygons cover, for all features at once.

Shapes become runs of pixels along rows, so the cost follows their outlines and not their areas.
"""

import logging
from typing import NamedTuple

import numpy as np
import shapely

from rsgeo.core.mapfile import GOLDEN_RATIO
from rsgeo.vectors import single_parts

log = logging.getLogger(__name__)

FEATURE_PIXELS = 20_000
TOTAL_PIXELS = 2_000_000


class Footprint(NamedTuple):
    """An even sample of the pixels of the label at position `row` of its table.

    `area` is how many of the grid's pixels the label covers, which is 1 for a point.
    """

    row: int
    rows: np.ndarray
    cols: np.ndarray
    area: float


class Runs(NamedTuple):
    """Pixels from `start` up to `stop`, numbered in reading order, under the geometry `owner`."""

    owner: np.ndarray
    start: np.ndarray
    stop: np.ndarray


def cover(
    geometries: np.ndarray,
    shape: tuple[int, int],
    classes: np.ndarray,
    revisions: np.ndarray,
    weights: np.ndarray,
) -> list[Footprint]:
    """Footprints of valid geometries in pixel coordinates. None, and whatever is off the grid, has none.

    `weights` says how many pixels each pixel of a geometry stands for: over 1 if it is itself a sample.
    """
    parts, owners = _parts_on(geometries, shape)
    is_area = shapely.get_dimensions(parts) == 2
    filled = _fill(parts[is_area], owners[is_area], shape[1])
    # A polygon between pixel centres still marks the pixel that it lies in.
    missed = is_area & ~np.isin(owners, filled.owner)
    sizes = np.bincount(owners, np.where(is_area, shapely.area(parts), shapely.length(parts)), len(classes))
    sizes = np.where(weights > 1, weights * shapely.get_num_geometries(geometries), sizes)
    parts[missed] = shapely.point_on_surface(parts[missed])
    traced = _trace(parts[missed | ~is_area], owners[missed | ~is_area], shape)
    runs = Runs(*map(np.concatenate, zip(filled, traced, strict=True)))
    if not len(runs.owner):
        return []
    standing = np.column_stack([-revisions, sizes.round(3)])
    ranks = np.unique(standing, axis=0, return_inverse=True)[1].ravel()
    return _sample(_undisputed(runs, classes, ranks), shape[1], weights)


def _parts_on(geometries: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The points, lines and polygons on the grid, cut at its edge, and the geometry that each came from."""
    frame = shapely.box(0, 0, *shape[::-1])
    shapely.prepare(frame)
    on_grid = np.flatnonzero(shapely.intersects(frame, geometries))
    parts, owners = single_parts(geometries[on_grid])
    crossing, dimensions = ~shapely.covers(frame, parts), shapely.get_dimensions(parts)
    parts[crossing] = shapely.intersection(parts[crossing], frame)
    parts, clipped = single_parts(parts)
    real = (shapely.get_dimensions(parts) == dimensions[clipped]) & ~shapely.is_empty(parts)
    return parts[real], on_grid[owners][clipped][real]


def _fill(polygons: np.ndarray, owners: np.ndarray, width: int) -> Runs:
    """The pixels whose centres are inside, by scan lines.

    rasterio would need a call for each polygon to show overlaps, which is far slower for thousands of them,
    and memory for each one's whole bounding box.
    """
    rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    x, y = xy.T - 0.5
    a = np.flatnonzero(ring[:-1] == ring[1:])
    edge, line = _whole_numbers(np.minimum(y[a], y[a + 1]), np.maximum(y[a], y[a + 1]))
    a = a[edge]
    crossing = x[a] + (line - y[a]) * (x[a + 1] - x[a]) / (y[a + 1] - y[a])
    pixel, polygon = line * width + np.ceil(crossing).astype(int), polygon_of_ring[ring[a]]
    order = np.lexsort((pixel, polygon))
    entering, leaving = order[::2], order[1::2]
    real = pixel[entering] < pixel[leaving]
    return Runs(owners[polygon[entering[real]]], pixel[entering[real]], pixel[leaving[real]])


def _trace(shapes: np.ndarray, owners: np.ndarray, shape: tuple[int, int]) -> Runs:
    """The pixels under points and along lines."""
    spacing = max(shapely.length(shapes).sum() / TOTAL_PIXELS, 0.5)
    xy, part = shapely.get_coordinates(shapely.segmentize(shapes, spacing), return_index=True)
    inside = ((xy >= 0) & (xy < shape[::-1])).all(axis=1)
    col, row = xy[inside].astype(int).T
    return Runs(owners[part[inside]], row * shape[1] + col, row * shape[1] + col + 1)


def _undisputed(runs: Runs, classes: np.ndarray, ranks: np.ndarray) -> Runs:
    """Where classes share a pixel the lowest rank keeps it, and equals both lose it. Ordered by owner."""
    # Cut at every end, any two runs are either the same piece or apart.
    cuts = _distinct(np.concatenate([runs.start, runs.stop]))
    run, piece = _whole_numbers(np.searchsorted(cuts, runs.start), np.searchsorted(cuts, runs.stop))
    owner, piece = np.divmod(_distinct(runs.owner[run] * len(cuts) + piece), len(cuts))
    best = np.full(len(cuts), len(ranks))
    np.minimum.at(best, piece, ranks[owner])
    leading = ranks[owner] == best[piece]
    winner = np.empty(len(cuts), int)
    winner[piece[leading]] = classes[owner[leading]]
    beaten = classes[owner] != winner[piece]
    if beaten.any():
        log.warning(
            "Labels of different classes overlap on %s pixels. The newer counts there, or else the smaller.",
            f"{np.diff(cuts)[np.unique(piece[beaten])].sum():,}",
        )
    kept = ~beaten & ~np.isin(piece, piece[beaten & leading])
    return Runs(owner[kept], cuts[piece[kept]], cuts[piece[kept] + 1])


def _sample(runs: Runs, width: int, weights: np.ndarray) -> list[Footprint]:
    """Each owner's pixels are cut into equal shares in reading order, and one is taken from each share."""
    owners, first = np.unique(runs.owner, return_index=True)
    before = np.concatenate([[0], np.cumsum(runs.stop - runs.start)])
    areas = np.diff(before[first], append=before[-1])
    counts = np.minimum(areas, np.clip(TOTAL_PIXELS // max(len(owners), 1), 1, FEATURE_PIXELS))
    which, share = _whole_numbers(np.zeros_like(counts), counts)
    low, high = ((share + end) * areas[which] // counts[which] for end in (0, 1))
    # A fixed place in each share would fall in step with labels that were made on a coarser grid.
    within = (share + runs.start[first][which]) * GOLDEN_RATIO % 1
    places = before[first][which] + low + (within * (high - low)).astype(int)
    run = np.searchsorted(before, places, side="right") - 1
    rows, cols = np.divmod(runs.start[run] + places - before[run], width)
    ends = np.cumsum(counts)
    columns = (column.tolist() for column in (owners, ends - counts, ends, areas * weights[owners]))
    return [Footprint(row, rows[a:b], cols[a:b], area) for row, a, b, area in zip(*columns, strict=True)]


def _distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, whose hash table is many times slower for millions of distinct numbers."""
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=-1) != 0]


def _whole_numbers(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number in each interval [low, high), with the interval that it came from."""
    first = np.ceil(low).astype(int)
    counts = np.maximum(np.ceil(high).astype(int) - first, 0)
    interval = np.repeat(np.arange(len(counts)), counts)
    return interval, np.arange(len(interval)) - (np.cumsum(counts) - counts - first)[interval]
