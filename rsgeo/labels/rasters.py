"""Rasters of class codes, read as labels, as a reference or as an old map."""

import logging
from collections.abc import Callable, Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.crs import CRS
from rasterio.features import shapes
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS, Legend, has_names, is_search
from rsgeo.core.mapfile import MapFile, class_indices, open_raster, read_map, strips
from rsgeo.core.tags import hex_colour
from rsgeo.labels.entries import Entry, without_nodata
from rsgeo.labels.matching import refuse_shifted

log = logging.getLogger(__name__)

RASTER_SUFFIXES = {".tif", ".tiff", ".vrt", ".img", ".bsq", ".dat", ".asc", ".png", ".jp2"}
MOST_EDGES = 50_000
"""Labels with longer outlines than this, in pixels, are sampled and not traced."""
SAMPLED_PIXELS = 100_000
LEAST_SAMPLED = 100
"""Of each class on each grid, however many classes share SAMPLED_PIXELS."""
POINT_AREA = "rsgeo_m2"
"""The field that marks a row as a sample. It holds the ground for which each of the row's points stands."""
SPARSE = 0.9
"""A value that covers more of a raster than this is the ground between its labels."""


class ClassRaster:
    """A raster's classes, as rows of `table`, and their pixels on any grid.

    `legend` tells whether an unnamed 0 is a class. A `whole` raster is a map, and not scattered labels.
    """

    def __init__(self, path: object, legend: Legend | None, *, whole: bool = False) -> None:
        self.file = read_map(str(path), codes={0, *(entry.code for entry in legend)} if legend else ())
        self.entries = raster_entries(self.file)
        if self.file.zeros and not _zero_is_class(self.file, legend, whole):
            self.entries = [entry for entry in self.entries if entry.code != 0]
        self.table = pd.DataFrame({"class": [entry.name for entry in self.entries]}, dtype=object)
        if any(entry.name != str(entry.code) for entry in self.entries):
            self.table["code"] = [str(entry.code) for entry in self.entries]
        if all(entry.colour for entry in self.entries):
            self.table["colour"] = [hex_colour(entry.colour) for entry in self.entries if entry.colour]

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        """The row of `table` at the centre of each pixel of a grid's window, or NO_CLASS."""
        own = self._grid_beside(grid)
        with open_raster(self.file.path) as source:
            if own == grid and window == window.crop(*grid.shape):
                values = source.read(1, window=window, masked=True)
            else:
                crs = grid.crs or own.crs or CRS.from_epsg(3857)  # between two equal CRSs, any will do
                part = grid.crop(window)
                start = {"src_crs": own.crs or crs, "src_transform": own.transform}
                end = {"crs": crs, "transform": part.transform, "width": part.width, "height": part.height}
                with WarpedVRT(source, dtype="float64", nodata=np.nan, tolerance=1e-3, **start, **end) as vrt:
                    values = vrt.read(1)
        codes = {entry.code for entry in self.entries}
        return class_indices(values, tuple(entry for entry in self.file.legend if entry.code in codes))

    def features(self, grids: Sequence[Grid]) -> gpd.GeoDataFrame:
        """A point for each lone pixel and a polygon for each patch or, if they are many, a sample."""
        own = next((grid for grid in grids if self._is_overlay(grid)), self.file.grid)
        patches, edges = [], 0
        for window in strips(own):
            rows = self.read(own, window)
            edges += sum(int(np.count_nonzero(np.diff(rows, axis=axis))) for axis in (0, 1))
            if edges > MOST_EDGES:
                return sample_classes(self.read, self.table, grids or [own])
            if (labelled := rows != NO_CLASS).any():
                patches += shapes(rows, labelled, transform=own.crop(window).transform)
        outlines = np.array([shapely.geometry.shape(outline) for outline, _ in patches], object)
        single = np.flatnonzero(shapely.area(outlines) < 1.5 * abs(own.transform.determinant))
        lone = single[~border_others(outlines, single)]
        outlines[lone] = shapely.centroid(outlines[lone])
        table = self.table.iloc[[int(row) for _, row in patches]].reset_index(drop=True)
        return gpd.GeoDataFrame(table, geometry=outlines, crs=own.crs)

    def _is_overlay(self, grid: Grid) -> bool:
        """Whether the raster lies on the grid pixel for pixel, for want of georeferencing."""
        return self.file.grid.shape == grid.shape and (_is_unplaced(grid) or _is_unplaced(self.file.grid))

    def _grid_beside(self, grid: Grid) -> Grid:
        own = self.file.grid
        if self._is_overlay(grid):
            return grid
        on_earth = {crs.is_geographic or crs.is_projected for crs in (own.crs, grid.crs) if crs}
        if _is_unplaced(own) or _is_unplaced(grid) or len(on_earth) > 1:
            raise InputError(
                f"{self.file.path} has other pixels than the image or map, and one of the two is not "
                "georeferenced. Georeference it, or put both on one grid."
            )
        return own


def raster_entries(file: MapFile) -> list[Entry]:
    """The classes of a raster, with only those colours that the file itself holds."""
    entries = [
        Entry(
            c.name, c.code, None if "colour" in c.defaults else c.colour, c.descriptions, c.group, c.aliases
        )
        for c in file.legend
    ]
    return entries if file.version else without_nodata(entries, str(file.path))


def sample_classes(
    read: Callable[[Grid, Window], np.ndarray], table: pd.DataFrame, grids: Sequence[Grid]
) -> gpd.GeoDataFrame:
    """For each grid and each row of `table` that `read` finds on it, a multipoint of random pixels.

    Rare classes get as many points as common ones, and POINT_AREA keeps their true shares.
    """
    distinct = list(dict.fromkeys(grids))
    crs, parts = distinct[0].crs, []
    for grid in distinct:
        most = max(SAMPLED_PIXELS // len(distinct) // len(table), LEAST_SAMPLED)
        totals, drawn = _draw(read, grid, len(table), most)
        found = np.flatnonzero(totals)
        points = [
            shapely.multipoints(np.column_stack(grid.xy(*np.divmod(drawn[k], grid.width)))) for k in found
        ]
        part = gpd.GeoDataFrame(table.iloc[found].reset_index(drop=True), geometry=points, crs=grid.crs)
        part[POINT_AREA] = [totals[k] / len(drawn[k]) * _pixel_size(grid) for k in found]
        parts.append(part.to_crs(crs) if crs and grid.crs else part.set_crs(crs, allow_override=True))
    if all(part.empty for part in parts):
        raise InputError("The map or raster of labels has no class anywhere on the image. Check its place.")
    return pd.concat(parts, ignore_index=True)


def border_others(outlines: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether the shape of each of these rows meets any other."""
    meeting = shapely.STRtree(outlines).query(outlines[rows], "intersects")[0]
    return np.bincount(meeting, minlength=len(rows)) > 1


def is_sample(table: pd.DataFrame) -> np.ndarray:
    return table[POINT_AREA].notna().to_numpy() if POINT_AREA in table else np.zeros(len(table), bool)


def point_weights(table: pd.DataFrame, grid: Grid) -> np.ndarray:
    """How many of a grid's pixels each point of a row stands for: 1, unless the row is a sample."""
    if POINT_AREA not in table:
        return np.ones(len(table))
    areas = pd.to_numeric(table[POINT_AREA], errors="coerce").to_numpy(float, na_value=np.nan)
    return np.fmax(areas / _pixel_size(grid), 1)


def _pixel_size(grid: Grid) -> float:
    """The unit of POINT_AREA: square metres, or else square units of the grid's coordinates."""
    return metres**2 if (metres := grid.resolution) else abs(grid.transform.determinant)


def _draw(
    read: Callable[[Grid, Window], np.ndarray], grid: Grid, classes: int, most: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each class's count of pixels, and up to `most` of them: those that draw the lowest random lots."""
    rng, totals = np.random.default_rng(0), np.zeros(classes, int)
    kept = pd.DataFrame({"class": [], "pixel": [], "lot": []}).astype({"class": int, "pixel": int})
    bars = np.append(np.ones(classes), 0)  # the last is that of NO_CLASS
    for window in strips(grid):
        found = read(grid, window).ravel()
        totals += np.bincount(found + 1, minlength=classes + 1)[1:]
        lots = rng.random(len(found))
        new = np.flatnonzero(lots < bars[found])
        drawn = pd.DataFrame(
            {"class": found[new], "pixel": new + window.row_off * grid.width, "lot": lots[new]}
        )
        kept = pd.concat([kept, drawn]).sort_values("lot").groupby("class").head(most)
        highest = kept.groupby("class").nth(most - 1)
        bars[highest["class"]] = highest["lot"]
    return totals, [np.sort(kept["pixel"][kept["class"] == k]) for k in range(classes)]


def _zero_is_class(file: MapFile, legend: Legend | None, whole: bool) -> bool:
    """Programs leave 0 on unlabelled ground whatever nodata says, and others count classes from it."""
    is_mask = legend and is_search(legend) and len(file.legend) == 2  # where 0 means "other"
    if legend and not is_mask and all(entry.code for entry in legend):
        if not has_names(file.legend) and (file.has_gaps or file.zeros < SPARSE):
            refuse_shifted([str(entry.code) for entry in file.legend], legend, str(file.path))
        return False
    listed = any(entry.code == 0 for entry in legend or ())
    if whole or file.has_gaps or (listed and file.zeros < 0.5):
        return True
    if listed or file.zeros < SPARSE:
        log.warning(
            "0 is taken as unlabelled in %s. If it is a class, give the file another nodata.", file.path
        )
    return False


def _is_unplaced(grid: Grid) -> bool:
    return grid.is_picture or grid.transform.is_identity
