"""The points that a map suggests: the model's own shots, and the places to label next."""

import logging
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from rsgeo.classifiers.base import Classifier
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, is_search
from rsgeo.features.extents import Extent
from rsgeo.features.glossary import traits
from rsgeo.features.sites import Cells
from rsgeo.labels.entries import quoted
from rsgeo.solvers.name_prior import look_alikes
from rsgeo.solvers.picking import confident
from rsgeo.solvers.review import clear_of_edges, worth_labelling
from rsgeo.solvers.search import likeliest_finds
from rsgeo.solvers.support import Support
from rsgeo.vectors import in_pixels

log = logging.getLogger(__name__)

NOT_FOUND = "the nearest thing to this class that the model found; if it is one, set used to true"
CLEARANCE = 4
"""In cells. A place this near to one that was answered or skipped is the same place."""


@dataclass(frozen=True)
class Picks:
    """Cells that the model picked as shots. One is `used` only if its class is the likeliest there."""

    cells: Cells
    classes: np.ndarray
    used: np.ndarray

    def table(self, legend: Legend, grid: Grid) -> gpd.GeoDataFrame:
        notes = np.array([None if used else NOT_FOUND for used in self.used], object)
        return _points(
            {"class": _names(legend)[self.classes], "used": self.used, "note": notes}, self.cells, grid
        )


def pick_shots(classifier: Classifier, wanted: np.ndarray, legend: Legend) -> Picks:
    """`wanted[k]` sure and varied places of each class k, away from edges."""
    if not wanted.any():
        return Picks(classifier.cells.at(np.empty(0, int)), np.empty(0, int), np.empty(0, bool))
    cells, probabilities = classifier.candidates()
    clear = np.flatnonzero(clear_of_edges(cells.contrast, probabilities.argmax(1)))
    picked, classes = confident(classifier.comparable(cells.features[clear]), probabilities[clear], wanted)
    used = probabilities[clear[picked]].argmax(1) == classes
    log.info(
        "The model picked %d shots itself (source=model). Check them in the GeoPackage's shots layer, "
        "correct the wrong ones, and pass that file as --labels.",
        used.sum(),
    )
    if len(missing := np.setdiff1d(classes, classes[used])):
        log.info("It found no clear example of: %s.", ", ".join(_names(legend)[missing[:20]]))
    return Picks(cells.at(clear[picked]), classes, used)


def suggest(
    classifier: Classifier,
    extent: Extent,
    legend: Legend,
    support: Support,
    seen: list[gpd.GeoSeries],
    count: int,
) -> gpd.GeoDataFrame:
    """The places of an extent most worth labelling, best first.

    `seen` are the places that a person has looked at. In a one-class map, the likeliest finds are best.
    """
    grid, (cells, probabilities) = classifier.site.grid, classifier.candidates(extent.window)
    inside = extent.holds(cells.places)
    cells, probabilities = cells.at(inside), probabilities[inside]
    free = clear_of_edges(cells.contrast, probabilities.argmax(1))
    shapes = np.concatenate([in_pixels(series, grid) for series in seen])
    reach = classifier.cell * (CLEARANCE if cells.contrast.any() else 0.75)
    free[shapely.STRtree(shapes).query(shapely.points(cells.places[:, ::-1] + 0.5), "dwithin", reach)[0]] = (
        False
    )
    if is_search(legend):
        taken = shapely.get_coordinates(shapely.centroid(shapes))[:, ::-1]
        chosen = likeliest_finds(cells.places, probabilities[:, 0], free, taken, count)
    else:
        points, known = classifier.comparable(cells.features), classifier.comparable(support.features)
        groups = look_alikes(probabilities, support.labels, traits(legend))
        chosen = _look_alikes_first(points, probabilities, known, groups, free, count)
    likeliest = _names(legend)[np.argsort(-probabilities[chosen], axis=1, kind="stable")[:, :2]]
    columns = {
        "first": likeliest[:, 0],
        "second": likeliest[:, -1],
        "confidence": probabilities[chosen].max(1).astype(float).round(2),
        "rank": np.arange(1, len(chosen) + 1),
    }
    return _points(columns, cells.at(chosen), grid)


def report_look_alikes(probabilities: np.ndarray, legend: Legend, support: Support) -> None:
    if not is_search(legend) and (groups := look_alikes(probabilities, support.labels, traits(legend))):
        log.warning(
            "These names cannot be told apart here without labels: %s. The review layer leads with them.",
            "; ".join(quoted(list(_names(legend)[group]), 12) for group in groups[:10]),
        )


def _look_alikes_first(
    points: np.ndarray,
    probabilities: np.ndarray,
    known: np.ndarray,
    groups: list[np.ndarray],
    free: np.ndarray,
    count: int,
) -> np.ndarray:
    """A place for each class whose name fits another's ground, and then the others worth labelling."""
    alike = np.concatenate([np.empty(0, int), *groups])
    theirs = free & np.isin(probabilities.argmax(1), alike)
    first = worth_labelling(points, probabilities, known, theirs, min(count, len(alike)))
    known, free = np.concatenate([known, points[first]]), free & ~np.isin(np.arange(len(free)), first)
    return np.r_[first, worth_labelling(points, probabilities, known, free, count - len(first))]


def _names(legend: Legend) -> np.ndarray:
    return np.array([entry.name for entry in legend], object)


def _points(columns: dict[str, np.ndarray], cells: Cells, grid: Grid) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(*grid.xy(*cells.places.T)), crs=grid.crs)
