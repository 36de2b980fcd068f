"""A finished map, read strip by strip together with the shots that it was made from."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.legend import NO_CLASS, Legend
from rsgeo.core.mapfile import MapFile, class_indices, open_raster, strips
from rsgeo.labels import match_labels
from rsgeo.labels.rasters import is_sample, point_weights
from rsgeo.products import ClassArea, MapPaths
from rsgeo.products.areas import Ground, tallied_areas
from rsgeo.products.previous import read_previous
from rsgeo.vectors import in_pixels, read_vector
from rsgeo.vectors.overlay import Overlay

SHOT_MARGIN = 3
"""Pixels around a shot in which the map is nearly bound to agree with it."""
EVERYWHERE = 0.75
"""If more of a map than this is near its labels, the rest is too little to judge it by."""
PROBES = 100
"""Along each side of a map, to estimate that share."""


@dataclass(frozen=True)
class Census:
    """By class: the mapped `areas`, and how many pixels are `free` of shots.

    `extent` is a digest of the grid and of which pixels are classified: the population that samples share.
    """

    areas: list[ClassArea]
    free: np.ndarray
    extent: str


class Mapped:
    """Classes are given as indices into `legend`, which has all the file's, and NO_CLASS where there is none.

    `taught` holds the labelled ground, in pixels. A map that was `taught_everywhere` has no other ground to
    test it on, so of its labels only the points are kept there.
    """

    def __init__(self, file: MapFile, legend: Legend) -> None:
        self.file, self.path, self.grid, self.legend = file, file.path, file.grid, legend
        self.paths = MapPaths.beside(self.path)
        self.notes: list[str] = []
        self._places = match_labels(np.array([entry.name for entry in file.legend], object), legend)
        self.shots = self._read_shots()
        # The model's own picks tell it nothing about the truth, so their places remain a fair test.
        labels = self.shots[self.shots["source"] != "model"]
        shapes, sampled = in_pixels(labels.geometry, self.grid), is_sample(labels)
        drawn, weights = shapes[~sampled], point_weights(labels, self.grid)
        squares = map(_squares, shapes[sampled], weights[sampled], strict=True)
        self.taught = np.concatenate([drawn, *squares])
        is_area = shapely.get_dimensions(self.taught) == 2
        self.taught_everywhere = is_area.any() and self._share_near(self.taught[is_area]) > EVERYWHERE
        if self.taught_everywhere:
            self.taught = drawn = self.taught[~is_area]
            self.notes.append(
                "Labels cover most of the map, so the ground under them is not left out. The figures hold "
                "only if the reference was made without those labels."
            )
        self.under_shots = Overlay(drawn)

    @cached_property
    def near_shots(self) -> Overlay:
        return Overlay(shapely.buffer(self.taught, SHOT_MARGIN + 0.5, quad_segs=4))

    def strips(self, step: str) -> Iterator[tuple[Window, np.ndarray]]:
        windows, places = strips(self.grid), np.append(self._places, NO_CLASS).astype(np.int32)
        with open_raster(self.path) as source:
            for window in progress.track(windows, step, len(windows)):
                # Our own nodata is no class's code, and reading GDAL's mask would double the time.
                values = source.read(1, window=window, masked=not self.file.version)
                yield window, places[class_indices(values, self.file.legend)]

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The class at each (column, row) on the grid, and whether a shot covers it."""
        cols, rows = np.floor(points).astype(int).T
        classes, taught = np.full(len(points), NO_CLASS), self.under_shots.touches(points)
        for window, strip in self.strips("Comparing"):
            inside = np.flatnonzero((rows >= window.row_off) & (rows < window.row_off + window.height))
            pixels = rows[inside] - window.row_off, cols[inside]
            classes[inside] = strip[pixels]
            taught[inside] |= self.under_shots.covers(window)[pixels]
        return classes, taught

    @cached_property
    def census(self) -> Census:
        ground, size = Ground(self.grid), len(self.legend) + 1
        tally, taught = np.zeros((2, size)), np.zeros(size, int)
        digest = hashlib.blake2b(repr((self.grid.shape, self.grid.transform[:6])).encode(), digest_size=6)
        for window, strip in self.strips("Measuring the map"):
            tally += ground.tally(strip + 1, window.row_off, size)
            taught += np.bincount(strip[self.under_shots.covers(window)] + 1, minlength=size)
            digest.update(np.packbits(strip != NO_CLASS, axis=1).tobytes())
        free = tally[0].astype(int) - taught
        return Census(tallied_areas(tally[:, 1:], ground, self.legend), free[1:], digest.hexdigest())

    def _share_near(self, shapes: np.ndarray) -> float:
        """About how much of the classified ground is within the margin of some shapes."""
        shape = np.minimum(self.grid.shape, PROBES)
        with open_raster(self.path) as source:
            values = source.read(1, out_shape=tuple(shape), masked=True)
        rows, cols = (np.argwhere(class_indices(values, self.file.legend) >= 0) + 0.5).T
        probes = shapely.points(cols * self.grid.width / shape[1], rows * self.grid.height / shape[0])
        near = shapely.STRtree(probes).query(shapes, "dwithin", SHOT_MARGIN + 0.5)[1]
        return len(np.unique(near)) / max(len(probes), 1)

    def _read_shots(self) -> gpd.GeoDataFrame:
        """The rows of the `shots` layer that were used."""
        if self.file.version:
            package = read_previous(self.paths.geopackage)
            its_own = package and json.loads(package.tags.get("RSGEO_SETTINGS", "0")) == self.file.settings
            if package and its_own and "shots" in package.layers:
                if "shots" in package.edited:
                    self.notes.append(
                        "The shots were edited after the map was made, and are taken as they are now."
                    )
                table = read_vector(package.path, layer="shots")
                if {"class", "source", "used"} <= set(table.columns):
                    return table[table["used"].fillna(False).astype(bool)]
            if not self.file.settings.get("change"):
                self.notes.append(
                    f"The map's shots are unknown, so they cannot be left out: {self.paths.geopackage.name} "
                    "is not beside it, or belongs to another map."
                )
        return gpd.GeoDataFrame({"class": [], "source": []}, geometry=[])


def _squares(sample: shapely.Geometry, weight: float) -> np.ndarray:
    """Squares that cover the ground from which some points were drawn, one from every `weight` pixels."""
    side = np.ceil(3 * np.sqrt(weight))  # so large that hardly one is missed
    left, top = side * np.unique(shapely.get_coordinates(sample) // side, axis=0).T
    return shapely.box(left, top, left + side, top + side)
