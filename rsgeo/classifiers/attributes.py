"""What a DSVA model adds to a map: a prior, each polygon's strongest attributes, and attention pictures."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import shapely

from rsgeo.classifiers.units import Runtime
from rsgeo.core.legend import Legend
from rsgeo.features.chips import ChipReader, Chips, chip_size
from rsgeo.features.sites import Site

if TYPE_CHECKING:
    from rsgeo.dsva.mapping import Run

MOST_ROWS = 12
"""Classes in an attention picture."""


@dataclass(frozen=True)
class Attributes:
    run: Run
    site: Site
    reader: ChipReader
    chips: Chips

    @classmethod
    def read(cls, site: Site, runtime: Runtime) -> Attributes:
        """Of the chips of a site's first date."""
        assert runtime.models.run
        site, reader = (
            site.on_dates([0]),
            ChipReader((), runtime.models.run, runtime.cache, chip_size(site.grid), False),
        )
        return cls(runtime.models.run, site, reader, reader.read_all(site, runtime.workers))

    @property
    def predicted(self) -> np.ndarray:
        return self.chips.layout.split(self.chips.features).attributes

    def name_logits(self, places: np.ndarray, legend: Legend) -> np.ndarray:
        """[N, K] what the attributes of the chip around each place say, weighted to be added to CLIP's."""
        prior = self.run.log_prior(self.predicted, legend, self.predicted[:0], np.empty(0, int))
        return self.run.weight * prior[self._chips_at(places)]

    def describe(self, polygons: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """Add the attributes that stand out in the chips of each polygon."""
        grid, shapes = self.site.grid, polygons.geometry.to_numpy()
        cols, rows = ~grid.transform @ tuple(shapely.get_coordinates(shapely.point_on_surface(shapes)).T)
        totals = self.predicted[self._chips_at(np.column_stack([rows, cols]))]
        polygon, chip = shapely.STRtree(shapely.points(*grid.xy(*self.chips.places.T))).query(
            shapes, "contains"
        )
        np.add.at(totals, polygon, self.predicted[chip])
        means = totals / (1 + np.bincount(polygon, minlength=len(shapes)))[:, None]
        return polygons.assign(attributes=self.run.strongest(means, self.predicted))

    def save_attention(
        self, places: np.ndarray, probabilities: np.ndarray, legend: Legend, path: Path
    ) -> None:
        """A row for each of the commonest classes, showing the chip in which it is likeliest."""
        totals = np.zeros((len(self.predicted), len(legend)))
        np.add.at(totals, self._chips_at(places), probabilities)
        totals /= totals.sum(1, keepdims=True) + 1
        wins = np.bincount(probabilities.argmax(1), minlength=len(legend))
        shown = sorted(k for k in np.argsort(-wins, kind="stable")[:MOST_ROWS] if wins[k])
        chosen = self.chips.places[totals[:, shown].argmax(0)]
        images = np.stack([self.reader.image(self.site.scenes[0], row, col) for row, col in chosen])
        self.run.save_attention(images, [legend[k].name for k in shown], path, self.predicted)

    def _chips_at(self, places: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        return KDTree(self.chips.places).query(places, p=np.inf)[1]
