"""A finished map, read strip by strip together with the shots that it was made from."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.legend import NO_CLASS
from rsgeo.core.mapfile import class_indices, open_raster, read_map
from rsgeo.core.plane import STRIP_PIXELS
from rsgeo.products import ClassArea, MapPaths
from rsgeo.products.areas import Ground, tallied_areas
from rsgeo.products.previous import read_previous
from rsgeo.vectors import in_pixels, read_vector
from rsgeo.vectors.overlay import Overlay

SHOT_MARGIN = 3
"""Pixels around a shot in which the map is nearly bound to agree with it."""


@dataclass(frozen=True)
class Census:
    """By class: the mapped `areas`, and how many pixels are `free` of shots.

    `extent` is a digest of the grid and of which pixels are classified: the population that samples share.
    """

    areas: list[ClassArea]
    free: np.ndarray
    extent: str


class Mapped:
    """Classes are given as indices into `legend`, and NO_CLASS where the map has none."""

    def __init__(self, path: str | Path) -> None:
        self.file = read_map(path)
        self.path, self.grid, self.legend = self.file.path, self.file.grid, self.file.legend
        self.paths = MapPaths.beside(self.path)
        self.notes: list[str] = []
        self.shots = self._read_shots()
        # The model's own picks tell it nothing about the truth, so their places remain a fair test.
        self.taught = in_pixels(self.shots.geometry[self.shots["source"] != "model"], self.grid)
        self.under_shots = Overlay(self.taught)

    @cached_property
    def near_shots(self) -> Overlay:
        return Overlay(shapely.buffer(self.taught, SHOT_MARGIN + 0.5, quad_segs=4))

    def strips(self, step: str) -> Iterator[tuple[Window, np.ndarray]]:
        (height, width), rows = self.grid.shape, max(1, STRIP_PIXELS // self.grid.width)
        with open_raster(self.path) as source:
            for top in progress.track(range(0, height, rows), step, math.ceil(height / rows)):
                window = Window(0, top, width, min(rows, height - top))
                # Our own nodata is no class's code, and reading GDAL's mask would double the time.
                values = source.read(1, window=window, masked=not self.file.version)
                yield window, class_indices(values, self.legend)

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
