"""The parts of a scene that `aoi` and `mask` name, as polygons or as a raster."""

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from affine import Affine
from rasterio.errors import NotGeoreferencedWarning
from rasterio.features import rasterize
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid, thinned_shape
from rsgeo.scene.locations import RASTER_SUFFIXES, public_path

if TYPE_CHECKING:
    from geopandas import GeoSeries

# rasterize silences this about its own scratch raster, in a way that fails when threads call it at once.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=r"rasterio\.features")


@dataclass(frozen=True)
class Polygons:
    """Polygons in a grid's pixel coordinates. A pixel is inside if its centre is."""

    tree: shapely.STRtree

    @classmethod
    def on(cls, grid: Grid, shapes: GeoSeries) -> Polygons:
        from rsgeo.vectors import in_pixels  # brings in pandas, which most runs do not need here

        parts = shapely.get_parts(in_pixels(_bendable(shapes, grid.crs), grid))
        parts = shapely.clip_by_rect(parts, 0, 0, grid.width, grid.height)
        return cls(shapely.STRtree(parts[shapely.area(parts) > 0]))

    @property
    def on_scene(self) -> bool:
        return len(self.tree.geometries) > 0

    def bounds(self) -> Window | None:
        """The whole pixels around the polygons, or None if none is on the grid."""
        if not self.on_scene:
            return None
        # Rounded first, so that an edge on a pixel boundary does not take in one more row.
        left, top, right, bottom = shapely.total_bounds(self.tree.geometries).round(1)
        rows, cols = (math.floor(top), math.ceil(bottom)), (math.floor(left), math.ceil(right))
        return Window.from_slices(rows, cols) if rows[0] < rows[1] and cols[0] < cols[1] else None

    def touching(self, window: Window) -> np.ndarray:
        (top, bottom), (left, right) = window.toranges()
        return self.tree.geometries[self.tree.query(shapely.box(left, top, right, bottom), "intersects")]

    def covers(self, window: Window, step: int = 1) -> np.ndarray:
        """Which of every `step`-th pixel of a window are inside."""
        shape, shapes = thinned_shape(window, step), self.touching(window)
        if not len(shapes):
            return np.zeros(shape, bool)
        shift = Affine.translation(window.col_off + (1 - step) / 2, window.row_off + (1 - step) / 2)
        return rasterize(shapes, shape, transform=shift @ Affine.scale(step), dtype="uint8").view(bool)


def is_raster(path: str | Path) -> bool:
    return public_path(str(path)).suffix.lower() in RASTER_SUFFIXES


def read_polygons(inputs: Any, option: str, grids: Sequence[Grid]) -> GeoSeries:
    """The polygons of a file, a GeoDataFrame, a GeoSeries or a list of them, in the first one's CRS."""
    import pandas as pd  # slow to import, and most runs do not need it here

    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    parts = [_polygons(one, option, grids) for one in given]
    if not parts:
        raise InputError(f"{option} is an empty list. Give a file or a GeoDataFrame of polygons.")
    crs = parts[0].crs
    parts = [
        _bendable(part, crs).to_crs(crs) if part.crs and crs else part.set_crs(crs, allow_override=True)
        for part in parts
    ]
    return pd.concat(parts, ignore_index=True)


def _bendable(shapes: GeoSeries, crs: Any) -> GeoSeries:
    """Shapes with vertices enough for another CRS, in which an edge that was straight may curve."""
    if not shapes.crs or not crs or shapes.crs == crs:
        return shapes
    lengths = np.maximum(shapely.length(shapes.to_numpy()) / 200, 1e-12)
    west, _, east, _ = shapes.bounds.to_numpy().T
    # Filled in, an edge across the antimeridian would run the long way round.
    return shapes.segmentize(np.where(shapes.crs.is_geographic & (east - west > 180), 720, lengths))


def _polygons(given: Any, option: str, grids: Sequence[Grid]) -> GeoSeries:
    import geopandas as gpd

    from rsgeo.vectors import place, plain_frame, read_vector, repaired

    if isinstance(given, str | os.PathLike):
        shapes, name = read_vector(os.fspath(given), grids=grids).geometry, f"{option} {given}"
    elif isinstance(given, gpd.GeoDataFrame | gpd.GeoSeries):
        frame = gpd.GeoDataFrame(geometry=given) if isinstance(given, gpd.GeoSeries) else given
        placed = place(plain_frame(frame, option), option, grids)
        shapes, name = gpd.GeoSeries(repaired(placed.geometry.to_numpy()), crs=placed.crs), option
    else:
        raise InputError(f"{option} takes a path, a GeoDataFrame or a GeoSeries, not {type(given).__name__}.")
    shapes = shapes.explode().explode()
    polygons = shapes[(shapes.geom_type == "Polygon") & ~shapes.is_empty]
    if polygons.empty and (option == "`aoi`" or not shapes.empty):  # a cloud mask may find no cloud
        raise InputError(f"{name} holds no polygons. Draw the area as a polygon.")
    return polygons
