"""An earlier map of the place, from any program, on any grid."""

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS, Legend, has_names
from rsgeo.labels.entries import join_namesakes, make_legend, with_other
from rsgeo.labels.fields import find_class_field
from rsgeo.labels.inputs import LabelInput, open_inputs, raster_path
from rsgeo.labels.legends import extend_legend, join_legends, refuse_unlisted, with_stated
from rsgeo.labels.matching import label_texts, match_labels
from rsgeo.labels.merging import merge
from rsgeo.labels.rasters import ClassRaster, sample_classes
from rsgeo.vectors import in_pixels
from rsgeo.vectors.overlay import Overlay


class OldMap:
    """A raster or polygons of classes, matched to `legend` by name or code, as labels are.

    Without `legend`, the map's own is used. `field` names the polygons' class field, and `grids` place
    polygons that name no CRS. A raster is read window by window, and polygons are held in memory.
    """

    legend: Legend
    _places: np.ndarray

    def __init__(
        self,
        source: LabelInput,
        legend: Legend | None = None,
        *,
        field: str | None = None,
        grids: Sequence[Grid] = (),
    ) -> None:
        self._raster: ClassRaster | None = None
        self._overlays: dict[Grid, Overlay] = {}
        if path := raster_path(source):
            self._raster = ClassRaster(path, legend, whole=True)
            table, self.origin, self.files = self._raster.table, str(path), self._raster.file.files
            texts = label_texts(table[find_class_field(table, self.origin, None, legend)])
            own = () if legend else make_legend(join_namesakes(self._raster.entries), self.origin)
        else:
            opened = open_inputs(source, field, legend, grids, as_map=True)
            self.origin, own = opened[0].origin, opened[0].legend or ()
            self.files = tuple(file for given in opened for file in given.files)
            table = merge(opened, field, legend or own).table
            table = table[(shapely.get_dimensions(table.geometry) == 2) & (table["class"] != "")]
            if table.empty:
                raise InputError(f"{self.origin} has no polygons with a class. Give points as `labels`.")
            texts, self._polygons = table["class"].to_numpy(object), table.geometry
        self._texts = texts
        self.match(with_other(legend or own or extend_legend((), texts, self.origin)))
        # Whatever labels come with the map, they do not renumber its classes.
        stated = with_stated(self.legend, table, self._places, self.origin)
        self.legend = tuple(replace(entry, defaults=()) for entry in stated)

    @property
    def grid(self) -> Grid | None:
        """The raster's own grid. Polygons have none."""
        return self._raster.file.grid if self._raster else None

    def match(self, legend: Legend) -> None:
        """Give classes by their places in this legend from now on. It must have them all."""
        places = match_labels(self._texts, legend)
        refuse_unlisted(self._texts[places < 0], legend, self.origin)
        self.legend, self._places, self._overlays = legend, places, {}

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        """The place in `legend` of the class at the centre of each pixel of a window, or NO_CLASS."""
        if self._raster:
            rows = self._raster.read(grid, window)
            return np.append(self._places, NO_CLASS).astype(np.int16)[rows]
        if grid not in self._overlays:
            self._overlays[grid] = Overlay(in_pixels(self._polygons, grid), self._places)
        highest, lowest = (self._overlays[grid].burn(window, lowest=lowest) for lowest in (False, True))
        return np.where(highest == lowest, highest, NO_CLASS).astype(np.int16)

    def sample(self, grids: Sequence[Grid]) -> gpd.GeoDataFrame:
        """Random pixels of each class on these grids, to pass to `read_labels`."""
        return sample_classes(self.read, pd.DataFrame({"class": [c.name for c in self.legend]}), grids)


def share_legend(maps: Sequence[OldMap]) -> Legend:
    """Give the maps one legend: joined by name, and matched by code for maps that have no names."""
    named = [old.legend for old in maps if has_names(old.legend)]
    legend = join_legends(named or [old.legend for old in maps], "the maps")
    for old in maps:
        old.match(legend)
    return legend
