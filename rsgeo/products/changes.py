"""The `changes` layer of an updated map: each patch whose class differs from the old map's."""

import logging
from collections.abc import Callable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window

from rsgeo.core.legend import NO_CLASS
from rsgeo.core.plane import Plane
from rsgeo.products.maps import MapWriter
from rsgeo.products.polygons import ClassLayer, class_layer
from rsgeo.products.transitions import NO_CHANGE, change_codes, change_legend, with_ends

log = logging.getLogger(__name__)

MOST_UPDATED_CLASSES = 255
"""The codes of their changes fit in 16 bits."""


class UpdateWriter(MapWriter):
    """`before` gives the old class of each pixel of a window, as a place in the legend or NO_CLASS."""

    def __init__(self, *arguments: Any, before: Callable[[Window], np.ndarray], **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._before = before

    def _write_geopackage(
        self, outlines: dict[str, ClassLayer], layers: dict[str, pd.DataFrame], tags: dict[str, str]
    ) -> None:
        layers["changes"] = self._changes()
        super()._write_geopackage(outlines, layers, tags)

    def _changes(self) -> gpd.GeoDataFrame:
        """Of the finished pixels, large and sure first. Ground that either map lacks has not changed."""
        places = np.full(int(self._codes.max()) + 1, NO_CLASS)
        places[self._codes[1:]] = np.arange(len(self.legend))
        codes = change_codes(len(self.legend))
        codes = np.pad(codes * (codes != NO_CHANGE.code), (0, 1))  # NO_CLASS finds the last row and column
        plane, occurring = Plane(self._scratch("changes"), self.grid, codes.dtype), set()
        for top, strip in self._classes.strips():
            changed = codes[self._before(Window(0, top, self.grid.width, len(strip))), places.take(strip)]
            occurring.update(np.flatnonzero(np.bincount(changed.ravel())).tolist())
            plane.write(changed, top)
        layer = class_layer(plane, self._confidence, change_legend(self.legend, occurring))
        if layer.generalised:
            log.info("There are very many changes, so in their layer %s.", layer.generalised)
        table = with_ends(self.legend, layer.table)
        sizes = table["area_m2"] if table["area_m2"].notna().all() else shapely.area(table.geometry.array)
        table = table.iloc[np.argsort(-np.asarray(sizes * table["confidence"]), kind="stable")]
        columns = ["before", "after", "area_m2", "confidence", "geometry"]
        return table[columns].reset_index(drop=True).assign(rank=np.arange(1, len(table) + 1))
