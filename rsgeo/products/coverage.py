"""How much of each class of a map lies in each of many polygons, as exactextract measures it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.errors import InputError
from rsgeo.core.legend import NO_CLASS
from rsgeo.core.mapfile import MapFile, class_indices, open_raster
from rsgeo.products.areas import Ground

BLOCK = 2048
LEVELS = 256  # of confidence
STATISTICS = ("unique", "weighted_frac", "weighted_sum", "weighted_mean")
BORDER_PIECES = 200
"""A straight border is cut so many times across its zone, so that it keeps its course on the globe."""


def class_cover(file: MapFile, shapes: np.ndarray, earlier: Sequence[MapFile] = ()) -> pd.DataFrame:
    """The `area` of each `class` (NO_CLASS too) in each `zone`, and `percent`: area times confidence.

    `shapes` are in the map's pixels. A pixel that one of the `earlier` maps classifies is left to that map.
    """
    parts = [pd.DataFrame({"zone": [], "class": []}, dtype=int).assign(area=0.0, percent=0.0)]
    for rows, found in _extract(file, shapes, earlier):
        owners = np.repeat(np.arange(len(rows)), found["unique"].map(len))
        classes, percent = np.divmod(np.concatenate(found["unique"]).astype(int) - 1, LEVELS)
        totals = found["weighted_sum"] / found["weighted_mean"]
        area = np.concatenate(found["weighted_frac"]) * totals.to_numpy()[owners]
        part = pd.DataFrame({"zone": rows[owners], "class": classes - 1, "area": area})
        part["percent"] = area * percent
        parts.append(part.groupby(["zone", "class"], as_index=False).sum())
    return pd.concat(parts)


def ground_areas(zones: gpd.GeoSeries) -> np.ndarray:
    """Square metres on the ellipsoid, or NaN for a zone that leaves the globe."""
    shapes = shapely.make_valid(zones.to_numpy(), method="structure", keep_collapsed=False)
    left, bottom, right, top = shapely.bounds(shapes).T
    x, y = (left + right) / 2, (bottom + top) / 2
    spacing, geod, areas = np.hypot(right - left, top - bottom) / BORDER_PIECES, zones.crs.get_geod(), []
    # A ring round more than half of the globe would count as the rest, so each quarter is measured alone.
    for corner in ((left, bottom), (left, top), (right, bottom), (right, top)):
        quarters = shapely.segmentize(shapely.buffer(shapes & shapely.box(x, y, *corner), 0), spacing)
        placed = gpd.GeoSeries(shapely.orient_polygons(quarters), crs=zones.crs).to_crs(
            zones.crs.geodetic_crs
        )
        areas.append([abs(geod.geometry_area_perimeter(one)[0]) if one else 0 for one in placed])
    return np.sum(areas, axis=0)


def _extract(
    file: MapFile, shapes: np.ndarray, earlier: Sequence[MapFile]
) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """For each block of the map, the zones that reach it and exactextract's sums over their parts in it."""
    try:
        from exactextract import Operation, exact_extract
        from exactextract.raster import NumPyRasterSource
    except ImportError as error:  # it has no wheel for Linux on ARM
        raise InputError("Zones need exactextract. Install it with `pip install exactextract`.") from error

    grid, ground = file.grid, Ground(file.grid)
    tree, windows = shapely.STRtree(shapes), grid.windows(BLOCK)
    place = {"crs": grid.crs, "transform": grid.transform, "width": grid.width, "height": grid.height}
    with ExitStack() as stack:
        codes = stack.enter_context(open_raster(file.path))
        percents = stack.enter_context(open_raster(file.confidence)) if file.confidence else None
        sources = [stack.enter_context(open_raster(other.path)) for other in earlier]
        warped = [
            stack.enter_context(WarpedVRT(one, add_alpha=one.nodata is None, **place)) for one in sources
        ]
        for window in progress.track(windows, "Measuring the zones", len(windows)):
            bounds = _bounds(window)
            if not len(rows := tree.query(shapely.box(*bounds), "intersects")):
                continue
            indices = class_indices(codes.read(1, window=window, masked=True), file.legend)
            for other, source in zip(earlier, warped, strict=True):
                taken = class_indices(source.read(1, window=window, masked=True), other.legend) != NO_CLASS
                indices[taken] = NO_CLASS
            # One raster of both takes half the time of two. No value is 0, as the mean is a divisor later.
            both = LEVELS * (indices + 1) + (percents.read(1, window=window) if percents else 0) + 1
            # Rows count downwards in the shapes, and upwards for exactextract.
            values, weights = (
                NumPyRasterSource(np.ascontiguousarray(block[::-1]), *bounds, name=name)
                for name, block in {"values": both, "weights": ground.pixel_areas(window)}.items()
            )
            operations = [Operation(name, name, values, weights) for name in STATISTICS]
            yield rows, exact_extract(values, _features(shapes[rows]), operations, output="pandas")


def _bounds(window: Window) -> tuple[int, int, int, int]:
    left, top, width, height = window.flatten()
    return left, top, left + width, top + height


def _features(shapes: np.ndarray) -> Any:
    """The shapes as WKB. exactextract would take a GeoDataFrame through GeoJSON, several times slower."""
    from exactextract import Feature, FeatureSource

    class Shape(Feature):
        def __init__(self, wkb: bytes) -> None:
            super().__init__()
            self.wkb = wkb

        def geometry(self) -> bytes:
            return self.wkb

    class Shapes(FeatureSource):
        def __iter__(self) -> Iterator[Shape]:
            return map(Shape, shapely.to_wkb(shapes))

        def count(self) -> int:
            return len(shapes)

        def srs_wkt(self) -> None:
            return None

    return Shapes()
