"""The examples that people gave, whatever file they came in."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend
from rsgeo.core.pictures import read_image
from rsgeo.labels import dates
from rsgeo.labels.footprints import Footprint, cover
from rsgeo.labels.matching import label_texts, match_labels
from rsgeo.labels.rasters import border_others, is_sample, point_weights
from rsgeo.vectors import in_pixels, repaired, touches


class Unused(StrEnum):
    """Each value is the text in the `note` field of a map's shots. A rerun knows rows by it, so it stays."""

    NO_CLASS = "no class"
    NO_GEOMETRY = "no geometry"
    NO_IMAGE = "its image file is missing"
    UNLISTED = "its class is not in the list"
    SKIPPED = "skipped"
    SWITCHED_OFF = "switched off; set used to true to use it again"
    UNCONFIRMED = "picked by the model; set source to user to confirm it"
    OVERRIDE = "an override: drawn onto the map, and not learnt from"
    OVERRIDE_WITHOUT_AREA = "marked as an override, which only a polygon can be"
    SUPERSEDED = "a newer label gives this spot another class"
    DISPUTED = "another label gives this spot another class"
    OTHER_SCENE = "for another date or scene"
    OUTSIDE = "outside the image"
    ON_NODATA = "on nodata or masked pixels"
    OVER_LIMIT = "left out by the limit on shots"


@dataclass(frozen=True)
class Labels:
    """One row of `table` for each example that a person made or changed, usable or not.

    Beside the person's own columns it has `class`, `source`, `revision` (higher is newer), `override`,
    `image` (the path of an example image) and `note` (why it is `Unused`). `indices` gives each
    row's place in `legend`, or -1 where it does not teach. `field` is the file's own name for `class`.
    `picks` is the most unchanged model picks that one class had in an earlier map; they are not rows.
    `origin` names the inputs in messages. `holds` [rows, scenes] is false where the imagery shows that a
    label's ground has changed.
    """

    legend: Legend
    table: gpd.GeoDataFrame
    indices: np.ndarray
    files: tuple[Path, ...]
    field: str = "class"
    picks: int = 0
    origin: str = "the labels"
    holds: np.ndarray | None = None

    @property
    def dated(self) -> np.ndarray:
        """Whether each row names a date or a scene."""
        return dates.when(self.table) != ""

    @property
    def sampled(self) -> np.ndarray:
        """Whether each row is a multipoint that samples one class of a raster, and not a person's clicks."""
        return is_sample(self.table)

    def slivers(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of these small rows is a polygon among others, as in a finished map, and no click."""
        shapes = self.table.geometry.to_numpy()
        found = shapely.get_dimensions(shapes[rows]) == 2
        if found.any():
            found[found] = border_others(repaired(shapes), rows[found])
        return found

    @property
    def overrides(self) -> gpd.GeoDataFrame:
        """The polygons to draw onto the map, oldest first, by row. `index` is the place in the legend."""
        rows = self.table[self.table["note"] == Unused.OVERRIDE].sort_values("revision", kind="stable")
        indices = match_labels(label_texts(rows["class"]), self.legend)
        shapes = repaired(rows.geometry.to_numpy())
        return gpd.GeoDataFrame({"index": indices}, rows.index, geometry=shapes, crs=rows.crs)

    @property
    def skipped(self) -> gpd.GeoSeries:
        """The places that a person could not judge."""
        return self.table.geometry[self.table["note"] == Unused.SKIPPED]

    def scene_matrix(
        self, scenes: Sequence[tuple[str, dt.date | None]], grids: Sequence[Grid] = ()
    ) -> np.ndarray:
        """Whether each row applies to each scene, given as its name and date: bool [rows, scenes].

        A label whose date matches no scene applies to the nearest in time, of those whose grid it lies on.
        It applies to none if it is of another season, and that scene has its own labels of the class.
        """
        reached = np.ones((len(self.table), len(scenes)), bool)
        dated = self.dated
        holds = reached.copy() if self.holds is None else self.holds
        if not dated.any():
            return holds
        for scene, grid in enumerate(grids):
            reached[dated, scene] = touches(self.table.geometry[dated], grid)
        return holds & dates.scene_matrix(self.table, self.indices, scenes, reached, self.origin)

    def footprints(self, grid: Grid, rows: np.ndarray | None = None) -> list[Footprint]:
        """The pixels of each usable row that is on the grid, thinned evenly where they are very many.

        `rows` is true for the rows to consider, such as a column of `scene_matrix`.
        """
        geometries = in_pixels(self.table.geometry, grid)
        geometries[self.indices < 0] = None
        if rows is not None:
            geometries[~rows] = None
        revisions = self.table["revision"].to_numpy(int)
        return cover(geometries, grid.shape, self.indices, revisions, point_weights(self.table, grid))

    def read_image(self, row: int) -> np.ndarray:
        """A row's example image as uint8 [H, W, 3]."""
        return read_image(self.table["image"].iloc[row])
