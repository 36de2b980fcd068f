"""The points that a map suggests: the model's own shots, and the places to label next."""

import logging
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from rsgeo.classifiers.classifier import Posterior
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, is_search
from rsgeo.features.extents import Extent
from rsgeo.features.glossary import traits
from rsgeo.features.sites import Cells, place_keys
from rsgeo.labels.entries import quoted
from rsgeo.solvers.name_prior import look_alikes
from rsgeo.solvers.picking import confident
from rsgeo.solvers.review import clear_of_edges, worth_labelling
from rsgeo.solvers.search import likeliest_finds
from rsgeo.solvers.support import GUESS, Support
from rsgeo.vectors import in_pixels

log = logging.getLogger(__name__)

NOT_FOUND = "the nearest thing to this class that the model found; if it is one, set used to true"
STRANGE_SHARE = 0.01
PICK_WEIGHT = 0.1
"""In points."""
CLEARANCE = 4
"""In cells. A place this near to one that was answered or skipped is the same place."""


@dataclass(frozen=True)
class Picks:
    """Cells that the model picked as shots. One is `used` only if its class is the likeliest there."""

    cells: Cells
    classes: np.ndarray
    used: np.ndarray

    @property
    def support(self) -> Support:
        (features, places, _), count = self.cells, len(self.classes)
        weights, owners = np.full(count, PICK_WEIGHT), np.full(count, GUESS)
        return Support(features, self.classes, weights, owners, place_keys(places))[self.used]

    def table(self, legend: Legend, grid: Grid) -> gpd.GeoDataFrame:
        notes = np.array([None if used else NOT_FOUND for used in self.used], object)
        return _points(
            {"class": _names(legend)[self.classes], "used": self.used, "note": notes}, self.cells, grid
        )


def pick_shots(posterior: Posterior, wanted: np.ndarray) -> Picks:
    """`wanted[k]` sure and varied places of each class k, away from edges."""
    units, legend = posterior.units, posterior.legend
    if not wanted.any():
        return Picks(units.sample.at(np.empty(0, int)), np.empty(0, int), np.empty(0, bool))
    cells, probabilities = posterior.candidates()
    clear = np.flatnonzero(clear_of_edges(cells.contrast, probabilities.argmax(1)))
    picked, classes = confident(units.comparable(cells.features[clear]), probabilities[clear], wanted)
    used = probabilities[clear[picked]].argmax(1) == classes
    log.info(
        "The model picked %d shots itself (source=model). Check them in the GeoPackage's shots layer, "
        "correct the wrong ones, and pass that file as `labels`.",
        used.sum(),
    )
    if len(missing := np.setdiff1d(classes, classes[used])):
        log.info("It found no clear example of: %s.", ", ".join(_names(legend)[missing[:20]]))
    return Picks(cells.at(clear[picked]), classes, used)


def suggest(posterior: Posterior, extent: Extent, seen: list[gpd.GeoSeries], count: int) -> gpd.GeoDataFrame:
    """The places of an extent most worth labelling, best first.

    `seen` are the places that a person has looked at. In a one-class map, the likeliest finds are best.
    """
    units, legend = posterior.units, posterior.legend
    grid, (cells, probabilities) = units.site.grid, posterior.candidates(extent.window)
    inside = extent.holds(cells.places)
    cells, probabilities = cells.at(inside), probabilities[inside]
    free = clear_of_edges(cells.contrast, probabilities.argmax(1))
    shapes = np.concatenate([in_pixels(series, grid) for series in seen])
    reach = units.side * (CLEARANCE if cells.contrast.any() else 0.75)
    free[shapely.STRtree(shapes).query(shapely.points(cells.places[:, ::-1] + 0.5), "dwithin", reach)[0]] = (
        False
    )
    if is_search(legend):
        taken = shapely.get_coordinates(shapely.centroid(shapes))[:, ::-1]
        chosen = likeliest_finds(cells.places, probabilities[:, 0], free, taken, count)
    else:
        first = _unlabelled_first(posterior, units.comparable(cells.features), probabilities, free)
        chosen = worth_labelling(posterior.covariance_root(cells), probabilities, free, count, first)
    likeliest = _names(legend)[np.argsort(-probabilities[chosen], axis=1, kind="stable")[:, :2]]
    columns = {
        "first": likeliest[:, 0],
        "second": likeliest[:, -1],
        "confidence": probabilities[chosen].max(1).astype(float).round(2),
        "rank": np.arange(1, len(chosen) + 1),
    }
    return _points(columns, cells.at(chosen), grid)


def report_doubts(posterior: Posterior, extent: Extent) -> None:
    """Warn of ground that is unlike every example, and of names that point at the same ground."""
    (cells, probabilities), legend = posterior.candidates(extent.window), posterior.legend
    strange = probabilities[extent.holds(cells.places)].sum(1) < 0.5
    if strange.sum() > STRANGE_SHARE * len(strange):
        log.warning(
            "About %.0f%% of %s is unlike every example, and has low confidence. It may be of a class "
            "that is not listed. The review layer leads with it.",
            100 * np.mean(strange),
            extent.part.source,
        )
    taught = posterior.support.given.labels
    if not is_search(legend) and (groups := look_alikes(probabilities, taught, traits(legend))):
        log.warning(
            "These names cannot be told apart here without labels: %s. The review layer leads with them.",
            "; ".join(quoted(list(_names(legend)[group]), 12) for group in groups[:10]),
        )


def _unlabelled_first(
    posterior: Posterior, points: np.ndarray, probabilities: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """A typical place of each class that has no label, led by those whose names fit the same ground."""
    classes, rows, taught = probabilities.shape[1], np.flatnonzero(free), posterior.support.given.labels
    alike = np.concatenate([rows[:0], *look_alikes(probabilities, taught, traits(posterior.legend))])
    wanted = np.bincount(taught, minlength=classes) == 0
    if wanted.all():  # the list may name classes that the scene lacks
        wanted = np.isin(np.arange(classes), np.r_[probabilities.argmax(1), alike])
    picked, of = confident(points[rows], probabilities[rows], wanted.astype(int))
    return rows[picked[np.argsort(~np.isin(of, alike), kind="stable")]]


def _names(legend: Legend) -> np.ndarray:
    return np.array([entry.name for entry in legend], object)


def _points(columns: dict[str, np.ndarray], cells: Cells, grid: Grid) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(*grid.xy(*cells.places.T)), crs=grid.crs)
