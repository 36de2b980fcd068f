"""A register of parcels: its table, each site's answers, and the `parcels` layer."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rsgeo.classifiers.fitting import Solution
from rsgeo.classifiers.parcels import Parcels, Verdicts
from rsgeo.classifiers.pixels import Pixels
from rsgeo.classifiers.stencil import on_grid
from rsgeo.classifiers.units import Units
from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS
from rsgeo.core.staging import same_file
from rsgeo.features.extents import Extent
from rsgeo.products.geopackage import unique_name
from rsgeo.products.zonal import read_zones
from rsgeo.vectors import Source

log = logging.getLogger(__name__)


class Register:
    """Keeps the parcels' pooled features while the labels change."""

    def __init__(self, source: Any, grids: Sequence[Grid]) -> None:
        if not isinstance(source, str | Path | gpd.GeoDataFrame):
            raise InputError(f"`parcels` takes a path or a GeoDataFrame, not {type(source).__name__}.")
        if isinstance(source, gpd.GeoDataFrame) and source.active_geometry_name not in source.columns:
            raise InputError("`parcels` has no geometry column. Choose one with set_geometry.")
        self._source, self._parcels = source, dict[Units, Parcels]()
        self._table, name, self.files = read_zones(source, grids)
        if not any((shapely.area(on_grid(self._table.geometry, grid)) > 0).any() for grid in grids):
            raise InputError(
                f"{name if self.files else '`parcels`'} has no polygons on the image. "
                "Check that it holds the outlines of parcels of this place, and its coordinate system."
            )

    def is_among(self, labels: Sequence[Any]) -> bool:
        paths = [Source.parse(os.fspath(one)).path for one in labels if isinstance(one, str | os.PathLike)]
        return any(one is self._source for one in labels) or any(
            same_file(path, file) for path in paths for file in self.files
        )

    def solve(self, solution: Solution, site: int, check: bool) -> Verdicts:
        """With `check`, labels that are parcels are judged however few they are."""
        labels, posterior = solution.labels, solution.sites[site].posterior
        units = posterior.units
        assert isinstance(units, Pixels)
        if units not in self._parcels:
            self._parcels[units] = Parcels(self._table.geometry, units.field)
        table = labels.table[["revision", "geometry"]].assign(
            label=np.searchsorted(solution.solved, labels.indices), teaches=solution.used
        )
        usable = (labels.indices >= 0) & solution.applies[:, site] & ~labels.sampled
        return self._parcels[units].solve(posterior, table[usable], check)

    def layer(
        self,
        verdicts: Verdicts,
        solution: Solution,
        extent: Extent,
        overrides: gpd.GeoDataFrame | None,
        min_confidence: float | None,
        whole: bool,
    ) -> gpd.GeoDataFrame:
        """The register with our columns added: the `whole` of it, or else its rows on the map."""
        parcels, places = verdicts.parcels, np.append(solution.solved, NO_CLASS)
        classes, confidence = places[verdicts.classes], verdicts.odds.max(1).astype(float)
        classes[confidence < (min_confidence or 0), 0] = NO_CLASS
        if overrides is not None:
            shapes = on_grid(overrides.geometry, parcels.field.site.grid)
            for shape, index in zip(shapes, overrides["index"], strict=True):
                under = parcels.covered(shape)
                other = under[classes[under, 0] != index]
                classes[other, 1], classes[under, 0], confidence[under] = classes[other, 0], index, 1
        names = np.array([*(entry.name for entry in solution.labels.legend), None], object)
        ours = pd.DataFrame(
            {
                "class": names[classes[:, 0]],
                "runner_up": names[classes[:, 1]],
                "confidence": np.where(classes[:, 0] >= 0, confidence.round(3), np.nan),
                "declared": names[places[verdicts.declared]],
                "doubt": verdicts.doubt.astype(float),
            },
            parcels.rows,
        ).iloc[parcels.within(extent)]
        ours["rank"] = ours["doubt"].rank(method="first", ascending=False).astype("Int64")
        ours["doubt"] = ours["doubt"].round(3)
        if judged := ours["rank"].count():
            differing = (ours["class"].fillna(ours["declared"]) != ours["declared"])[
                ours["rank"].notna()
            ].sum()
            log.info(
                "%s of %s declared parcels look like another class. Sort the parcels layer by rank.",
                f"{differing:,}",
                f"{judged:,}",
            )
        else:
            ours = ours.drop(columns=["declared", "doubt", "rank"])
        taken = {str(column).lower() for column in self._table.columns}
        ours.columns = [unique_name(column, taken) for column in ours.columns]
        return self._table.reset_index(drop=True).join(ours, how="left" if whole else "inner")
