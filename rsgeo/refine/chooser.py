"""Chooses the candidates that are like a few examples. Everything here is in the scene's pixels.

A candidate's log-odds of being an object of a class are

    QUALITY quality + VOTES log(votes) + SOLIDITY solidity - SIZE log(1 + z² / 4)
    - LIKENESS · log(distance to the class's examples / the examples' usual distance to each other)
    - OTHER max(0, Σ log(distance to the nearest example / distance to the nearest `other`))
    - CAUTION / (1 + n / 2) - OFFSET

where z is the standard score of its log area, and each distance is taken in both parts of an `Appearance`.
Only ratios of distances count, so the weights, from a logistic regression, carry over between scenes.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import shapely
from rasterio.windows import Window

from rsgeo.core.legend import NO_CLASS
from rsgeo.core.workers import Workers
from rsgeo.refine.candidates import Appearance, Tile, Tiling, as_matrix

QUALITY, VOTES, SOLIDITY, SIZE, OTHER, OFFSET = 1.1, 0.7, 3.7, 0.7, 2.5, 4.3
CAUTION = 0.9
"""Stands in for the term of `other`, and fades as its n labels grow."""
LIKENESS = np.array([4.0, 0.5])
USUAL_SPREAD, SPREAD_WEIGHT = 0.3, 2
"""The deviation of log areas that is assumed, and as how many examples that counts."""
CELLS_EACH, MOST_CELLS = 16, 2048
"""How many cells of one example, and of all, tell the ground that is worth prompting."""
CELL_REACH = 1.5
"""How far such ground lies from those cells at most, in their usual distance to another example's."""


class Found(NamedTuple):
    pixels: shapely.Geometry
    place: int  # in the legend
    confidence: float


class _Seen(NamedTuple):
    row: int
    tokens: np.ndarray
    cells: np.ndarray
    sample: np.ndarray  # [n, D] some of its cells


@dataclass(frozen=True, eq=False)
class Chooser:
    tiling: Tiling
    places: np.ndarray  # of each example in the legend
    log_areas: np.ndarray
    wanted: Appearance
    other: Appearance
    cells: np.ndarray
    cell_reach: float
    offset: float

    @classmethod
    def learn(cls, tiling: Tiling, shapes: np.ndarray, places: np.ndarray, workers: Workers) -> Self:
        """From outlines with their places in the legend, and points or polygons of NO_CLASS.

        Some class must have two outlines.
        """
        side = tiling.core_side
        corners = shapely.get_coordinates(shapely.point_on_surface(shapes)) // side * side
        distinct, numbers = np.unique(corners.astype(int), axis=0, return_inverse=True)
        groups = [np.flatnonzero(numbers == number) for number in range(len(distinct))]
        tasks = [
            (Window(*xy, side, side), rows, shapes[rows])
            for xy, rows in zip(distinct.tolist(), groups, strict=True)
        ]
        seen = [
            one for part in workers.map("Reading the examples", partial(_see, tiling), tasks) for one in part
        ]
        looks = Appearance(np.array([one.tokens for one in seen]), np.array([one.cells for one in seen]))
        rows = np.array([one.row for one in seen])
        is_wanted = places[rows] != NO_CLASS
        samples = [one.sample for one in seen if places[one.row] != NO_CLASS]
        stride = sum(map(len, samples)) // MOST_CELLS + 1
        cells = np.concatenate(samples)[::stride]
        owners = np.repeat(np.arange(len(samples)), [*map(len, samples)])[::stride]
        apart = np.where(owners[:, None] == owners, np.inf, _distances(cells, cells)).min(1)
        return cls(
            tiling,
            places[rows[is_wanted]],
            np.log(shapely.area(shapes[rows[is_wanted]])),
            Appearance(*(part[is_wanted] for part in looks)),
            Appearance(*(part[~is_wanted] for part in looks)),
            cells,
            CELL_REACH * float(np.median(apart)),
            OFFSET + CAUTION / (1 + (places == NO_CLASS).sum() / 2),
        )

    def search(self, least_confidence: float, core: Window) -> list[Found]:
        """The likely objects of one tile, which may overlap."""
        tile = Tile(self.tiling, core)
        points, cells = tile.prompts()
        points = points[_distances(cells, self.cells).min(1) <= self.cell_reach]
        if not len(points):
            return []
        candidates = tile.candidates(points)
        odds = self._log_odds(tile.appearance(candidates.pixels), candidates.pixels.sum(1) * tile.step**2)
        places = np.unique(self.places)[odds.argmax(0)]
        odds = odds.max(0) + QUALITY * candidates.quality + VOTES * np.log(candidates.votes) - self.offset
        found = []
        # Tracing is slow, so it is spared those that even a convex outline would not save.
        for number in np.flatnonzero(_logistic(odds + SOLIDITY) >= least_confidence):
            parts = tile.square.trace(candidates.logits[number], candidates.corners[number])
            shape = parts[shapely.area(parts).argmax()]
            confidence = _logistic(odds[number] + SOLIDITY * shape.area / shape.convex_hull.area)
            if confidence >= least_confidence:
                found.append(Found(shape, int(places[number]), float(confidence)))
        return found

    def _log_odds(self, looks: Appearance, areas: np.ndarray) -> np.ndarray:
        """[classes, N] the terms that compare candidates with the examples."""
        classes = [self.places == place for place in np.unique(self.places)]
        distances = _in_both(looks, self.wanted)
        among = _in_both(self.wanted, self.wanted)
        # Sorting puts each example's distance to itself first, which is dropped.
        within = [np.sort(among[:, own][..., own])[..., 1:] for own in classes if own.sum() > 1]
        usual = np.hstack([_log_nearer_half(values) for values in within]).mean(1)
        odds = []
        for own in classes:
            middle = np.median(self.log_areas[own])
            squares = ((self.log_areas[own] - middle) ** 2).sum() + SPREAD_WEIGHT * USUAL_SPREAD**2
            z2 = (np.log(areas) - middle) ** 2 * (own.sum() - 1 + SPREAD_WEIGHT) / squares
            unlike = _log_nearer_half(distances[..., own]) - usual[:, None]
            odds.append(-LIKENESS @ unlike - SIZE * np.log1p(z2 / 4))
        to_other = _in_both(looks, self.other).min(2, initial=np.finfo(float).max)
        return np.array(odds) - OTHER * np.maximum((np.log(distances.min(2)) - np.log(to_other)).sum(0), 0)


def _see(tiling: Tiling, task: tuple[Window, np.ndarray, np.ndarray]) -> list[_Seen]:
    """The examples of one tile. A point stands for each mask that SAM offers there."""
    core, rows, shapes = task
    tile, owners, pixels = Tile(tiling, core), [], []
    for row, shape in zip(rows, shapes, strict=True):
        if shape.area:
            masks = [tile.under(shape)]
        else:
            matrix = tile.candidates(shapely.get_coordinates(shape)).pixels
            masks = np.split(matrix.indices, matrix.indptr[1:])[:-1]
        owners += [row] * len(masks)
        pixels += masks
    samples = [tile.cells[np.random.default_rng(0).permutation(mask)[:CELLS_EACH]] for mask in pixels]
    return [*map(_Seen, owners, *tile.appearance(as_matrix(pixels)), samples, strict=True)]


def _in_both(first: Appearance, second: Appearance) -> np.ndarray:
    """[2, N, M] distances."""
    return np.array([*map(_distances, first, second, strict=True)])


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist

    return cdist(first, second) + 1e-6


def _log_nearer_half(distances: np.ndarray) -> np.ndarray:
    """The nearer half of the examples counts, so that a class may have several looks."""
    return np.log(np.sort(distances)[..., : (distances.shape[-1] + 1) // 2].mean(-1))


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2
