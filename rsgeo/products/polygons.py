"""The `classes` layer: the map's own outlines, or generalised ones where those would be too many."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import rasterio.features
import shapely
from affine import Affine
from rasterio.enums import Resampling
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend
from rsgeo.core.plane import Plane
from rsgeo.products.areas import Ground
from rsgeo.refine.sieving import sieve
from rsgeo.refine.smoothing import smoothed

MOST_VERTICES = 2_000_000
SMALLEST_PATCH = 5
"""Cells in the smallest patch of a generalised layer."""

POLYGON = shapely.GeometryType.POLYGON

Strips = Iterable[tuple[int, np.ndarray]]


@dataclass(frozen=True)
class ClassLayer:
    """`generalised` says how the polygons were cut down to MOST_VERTICES, and is None if they were not."""

    table: gpd.GeoDataFrame
    legend: Legend
    generalised: str | None
    smooth: bool

    @property
    def changes(self) -> str:
        """How the polygons differ from the raster, in words."""
        return "; ".join(filter(None, [self.generalised, "outlines are smoothed" * self.smooth]))


def class_layer(classes: Plane, confidence: Plane, legend: Legend, *, smooth: bool = False) -> ClassLayer:
    codes, percent, cell, generalised = classes, confidence, 0, None
    while (excess := _count_vertices(codes) / MOST_VERTICES) > 1:
        # Sieving alone saves about a quarter of the vertices.
        cell = math.ceil(cell * math.sqrt(excess) or math.sqrt(0.75 * excess))
        codes, percent = _coarsen(classes, confidence, cell)
        sieve(codes, percent, SMALLEST_PATCH, thorough=False)
        generalised = f"most patches under {SMALLEST_PATCH * cell**2:,} pixels join their neighbours"
        if cell > 1:
            generalised = f"outlines follow cells of {cell} x {cell} pixels, and {generalised}"
    with codes.open() as source:
        table = polygonize(rasterio.band(source, 1), percent.strips(), codes.grid, legend, smooth=smooth)
    return ClassLayer(table, legend, generalised, smooth)


def polygonize(
    classes: np.ndarray | rasterio.Band,
    confidence: Strips,
    grid: Grid,
    legend: Legend,
    *,
    smooth: bool = False,
) -> gpd.GeoDataFrame:
    """A row for each patch of pixels that share sides, with its class, true area and mean confidence."""
    corners, ring_starts, shells, codes = _trace(classes)
    ground, names = Ground(grid), {c.code: c.name for c in legend}
    sums = _ring_sums(corners, ring_starts, confidence, ground)
    percent, areas, pixels = 2 * sums[:, shells[:-1]] - np.add.reduceat(sums, shells[:-1], axis=1)
    classified = np.isin(codes, list(names))

    def placed(xy: np.ndarray) -> np.ndarray:
        return np.column_stack(grid.transform @ tuple(xy.T))

    if smooth:
        polygons = smoothed(
            shapely.from_ragged_array(POLYGON, corners, (ring_starts, shells)), codes, classified
        )
        areas *= shapely.area(polygons) / pixels
        polygons = shapely.transform(polygons, placed)
    else:
        polygons = shapely.from_ragged_array(POLYGON, placed(corners), (ring_starts, shells))
    columns = {
        "name": np.array([names.get(code) for code in codes.tolist()], object),
        "code": codes,
        "area_m2": areas if ground.known else np.full(len(codes), np.nan),
        "confidence": np.round(percent / pixels / 100, 3),
    }
    if any(c.group for c in legend):
        groups = {c.code: c.group or c.name for c in legend}
        columns["group"] = np.array([groups.get(code) for code in codes.tolist()], object)
    return gpd.GeoDataFrame(
        {name: column[classified] for name, column in columns.items()},
        geometry=polygons[classified],
        crs=grid.crs.to_wkt(version="WKT2_2019") if grid.crs else None,
    )


def _trace(classes: np.ndarray | rasterio.Band) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """All corners in pixels, each ring's first corner, and each polygon's first ring and code."""
    sizes, shells, codes = [0], [0], []

    # One polygon at a time, as millions of live tuples would keep the garbage collector busy.
    def rings() -> Iterator[list[tuple[float, float]]]:
        for shape, code in rasterio.features.shapes(classes):
            yield from shape["coordinates"]
            sizes.extend(map(len, shape["coordinates"]))
            shells.append(len(sizes) - 1)
            codes.append(code)

    corners = np.fromiter(chain.from_iterable(chain.from_iterable(rings())), float).reshape(-1, 2)
    return corners, np.cumsum(sizes), np.array(shells), np.array(codes, np.int32)


def _ring_sums(corners: np.ndarray, starts: np.ndarray, confidence: Strips, ground: Ground) -> np.ndarray:
    """Three rows: the sum of the confidence, the area and the pixels inside each ring of pixel corners.

    By Green's theorem, such a sum is that of the summed-area table's steps along the ring's level edges.
    """
    x, y = corners.T.astype(np.intp, order="C")
    order = np.argsort(y.astype(np.min_scalar_type(y.max())), kind="stable")  # small types sort by radix
    rows, summed, above = y[order], np.zeros(len(x)), np.zeros(x.max() + 1)
    for top, percent in confidence:
        table = cv2.integral(percent)  # in int32, which a strip cannot overflow
        here = order[slice(*np.searchsorted(rows, [top + 1, top + len(percent) + 1]))]
        summed[here] = table[y[here] - top, x[here]] + above[x[here]]
        above += table[-1]
    level = np.diff(y, append=0) == 0
    level[starts[1:] - 1] = False  # from one ring to the next
    tables = summed, ground.summed(y, x), x * y
    return np.abs([np.add.reduceat(np.diff(table, append=0) * level, starts[:-1]) for table in tables])


def _count_vertices(classes: Plane) -> int:
    """About how many vertices the polygons would have: two for each corner at which borders bend or meet."""
    count = 0
    for top, strip in classes.strips():
        rows = classes.read(top, len(strip) + 1)
        upright, level = rows[:, 1:] != rows[:, :-1], rows[1:] != rows[:-1]
        count += 2 * int(np.count_nonzero((upright[1:] | upright[:-1]) & (level[:, 1:] | level[:, :-1])))
    return count


def _coarsen(classes: Plane, confidence: Plane, cell: int) -> tuple[Plane, Plane]:
    """The commonest class and mean confidence in each cell; nodata where the cell's centre is."""
    fine = classes.grid
    width, height = math.ceil(fine.width / cell), math.ceil(fine.height / cell)
    across, down = fine.width / width, fine.height / height
    grid = replace(fine, transform=fine.transform @ Affine.scale(across, down), width=width, height=height)
    coarse_classes, coarse_confidence = (
        Plane(plane.path.with_stem(f"coarse-{plane.path.stem}"), grid, plane.dtype, plane.nodata)
        for plane in (classes, confidence)
    )
    step = max(1, classes.strip_rows // cell)
    with classes.open() as codes, confidence.open() as percent:
        for top in range(0, height, step):
            rows = min(step, height - top)
            window = Window(0, top * down, fine.width, min(rows * down, fine.height - top * down))
            centre, mode, mean = (
                source.read(1, window=window, out_shape=(rows, width), resampling=resampling)
                for source, resampling in (
                    (codes, Resampling.nearest),
                    (codes, Resampling.mode),
                    (percent, Resampling.average),
                )
            )
            coarse_classes.write(np.where(centre == classes.nodata, centre, mode), top)
            coarse_confidence.write(mean, top)
    return coarse_classes, coarse_confidence
