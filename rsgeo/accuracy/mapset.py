"""One map, or a folder of them, as the ground that is sampled and assessed."""

import hashlib
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from rsgeo.accuracy.mapped import Census, Mapped
from rsgeo.core.errors import InputError
from rsgeo.core.mapfile import maps_in, read_map
from rsgeo.labels.legends import join_legends
from rsgeo.products.areas import summed_areas
from rsgeo.vectors import DEGREES

OVERLAP = 0.01
"""The share of ground in several maps above which the figures say so."""


class MapSet:
    """Maps with one `legend`, joined by name.

    Their rows are numbered on from one map to the next, so that a row and a column tell a pixel of the set.
    """

    def __init__(self, path: str | Path) -> None:
        folder = Path(path).expanduser() if isinstance(path, str | Path) else None
        self.is_folder = bool(folder and folder.is_dir())
        files = [read_map(one) for one in (maps_in(folder) if folder and self.is_folder else [path])]
        self.path = folder if folder and self.is_folder else files[0].path
        if len({file.grid.resolution is None for file in files}) > 1:
            raise InputError(f"Some maps in {path} have no coordinate system. Keep those in another folder.")
        self.legend = join_legends([file.legend for file in files], str(path))
        self.maps = [Mapped(file, self.legend) for file in files]
        self.grids = [file.grid for file in files]
        self.first_rows = np.cumsum([0, *(grid.height for grid in self.grids[:-1])])
        self.files = [path for file in files for path in file.files]
        self.notes = list(dict.fromkeys(note for mapped in self.maps for note in mapped.notes))
        if self._overlap() > OVERLAP:
            self.notes.append("Some of the maps overlap. Ground that they share counts once for each.")

    @cached_property
    def census(self) -> Census:
        parts = [mapped.census for mapped in self.maps]
        if len(parts) == 1:
            return parts[0]
        areas = summed_areas(self.legend, list(zip(*(part.areas for part in parts), strict=True)))
        digest = hashlib.blake2b("".join(part.extent for part in parts).encode(), digest_size=6)
        return Census(areas, np.sum([part.free for part in parts], axis=0), digest.hexdigest())

    def owners(self, rows: np.ndarray) -> np.ndarray:
        """The map that each row of the set belongs to."""
        return np.searchsorted(self.first_rows, rows, side="right") - 1

    def pixel_areas(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Square metres, or 1 without a CRS."""
        areas, owners = np.ones(len(rows)), self.owners(rows)
        for owner in np.unique(owners):
            own = owners == owner
            areas[own] = self.grids[owner].pixel_area(rows[own] - self.first_rows[owner], cols[own])
        return np.nan_to_num(areas, nan=1)

    def _overlap(self) -> float:
        if len(self.grids) == 1 or self.grids[0].resolution is None:
            return 0
        frames = [gpd.GeoSeries(shapely.box(*g.bounds), crs=g.crs).to_crs(DEGREES)[0] for g in self.grids]
        return 1 - shapely.union_all(shapely.make_valid(frames)).area / shapely.area(frames).sum()
