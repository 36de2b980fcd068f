"""Parcels as units: each gets one class from the mean of its cells' features."""

import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window

from rsgeo.classifiers.classifier import Posterior
from rsgeo.classifiers.stencil import Stencil, burn, near, on_grid
from rsgeo.core.legend import NO_CLASS
from rsgeo.core.windows import holds, scaled
from rsgeo.features.cells import Describer
from rsgeo.features.extents import Extent
from rsgeo.features.field import Field
from rsgeo.features.sites import Marked, Site, place_keys
from rsgeo.solvers import name_prior
from rsgeo.solvers.kernel_tim import QUERIES, KernelTIM
from rsgeo.solvers.problem import Problem
from rsgeo.solvers.support import Support, ranks_within, uniform
from rsgeo.vectors import single_parts

PURITY = 4
"""A cell counts by this power of its share in the parcel, so that the neighbours hardly show."""
SHOTS, MOST_TEACHERS = 16, 1500
"""The cells that stand for a labelled parcel, and the most such parcels that teach."""
FOLDS = 5
FEWEST_CELLS = 50
"""Among the queries."""
SAME_AREA = 0.02
"""How far a label's area may differ from a parcel's, and still be that parcel."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Each parcel's probabilities [N, K], which are 0 if the image shows none of it, and `declared` class."""

    parcels: Parcels
    odds: np.ndarray
    declared: np.ndarray

    @cached_property
    def classes(self) -> np.ndarray:
        """[N, 2] the likeliest class and the runner-up, or NO_CLASS."""
        best = np.argsort(-self.odds, axis=1, kind="stable")[:, :2]
        return np.where(self.parcels.seen[:, None], best, NO_CLASS)

    @property
    def doubt(self) -> np.ndarray:
        """The probability that the declared class is wrong, or NaN."""
        own = self.odds[np.arange(len(self.odds)), self.declared]
        return np.where(self.declared >= 0, 1 - own / (self.odds.sum(1) + 1e-30), np.nan)

    @cached_property
    def stencil(self) -> Stencil:
        return Stencil(self.parcels.shapes[self.parcels.seen], self.odds[self.parcels.seen])


class Parcels:
    """The parcels that reach a site. `rows` are theirs in the register. Of two, the smaller lies on top."""

    def __init__(self, register: gpd.GeoSeries, field: Field) -> None:
        shapes = on_grid(register, field.site.grid)
        areas = np.where(shapely.get_dimensions(shapes) == 2, shapely.area(shapes), 0)
        self.rows = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
        self.field, self.shapes = field, shapes[self.rows]
        middles = shapely.point_on_surface(self.shapes)
        self.tree, self._middle_tree = shapely.STRtree(self.shapes), shapely.STRtree(middles)
        self._places = _pixels(middles)
        self._lots = uniform(place_keys(self._places))
        """Random numbers that go by place, so that the register's order plays no part."""

    def solve(self, posterior: Posterior, labels: gpd.GeoDataFrame, check: bool) -> Verdicts:
        """Solve all parcels as the pixels were. `labels` have a `label`, a `revision` and if each `teaches`.

        A parcel keeps the class of a label in it. But to `check` a register, or if most parcels are labels
        themselves, those are declarations: each is judged by a fit that saw neither it nor its cells.
        """
        claims = self._claims(labels)
        if not check and 2 * claims["parcel"][claims["outline"]].nunique() <= self.seen.sum():
            claims["outline"] = False
        declared = self._agreed(claims[claims["outline"]])
        marked = self._agreed(claims[~claims["outline"] & claims["teaches"]])
        taught = np.where(marked >= 0, marked, self._agreed(claims[claims["outline"] & claims["teaches"]]))
        problem, owners = self._problem(posterior, taught)

        folds = np.where(declared >= 0, ranks_within(declared, self._lots) % FOLDS, FOLDS)
        odds = np.zeros((len(folds), len(posterior.legend)), np.float32)
        for fold in np.unique(folds[self.seen]):
            others = problem.support[(np.append(folds, FOLDS)[owners] != fold) | (fold == FOLDS)]
            solver = copy.copy(posterior.solver).fit(problem._replace(support=others))
            rows = self.seen & (folds == fold)
            odds[rows] = solver.predict_proba(self._pooled[rows, 1:])
        # One draw of few labels can mislead either solution, so an undeclared parcel gets the mean of both.
        rows = self.seen & (folds == FOLDS)
        odds[rows] = (odds[rows] + posterior.solver.predict_proba(self._pooled[rows, 1:])) / 2
        odds[marked >= 0] *= 1e-4  # enough to tell the runner-up
        odds[marked >= 0, marked[marked >= 0]] = 1
        return Verdicts(self, odds, declared)

    @cached_property
    def seen(self) -> np.ndarray:
        """Whether the image shows any of each parcel."""
        return self._pooled[:, 0] > 0

    def covered(self, shape: shapely.Geometry) -> np.ndarray:
        """The parcels whose middle lies in a shape."""
        return self._middle_tree.query(shape, "contains")

    def within(self, extent: Extent) -> np.ndarray:
        """The parcels that reach a map."""
        rows = near(self.tree, extent.window)
        if extent.area:
            return rows[np.unique(extent.area.tree.query(self.shapes[rows], "intersects")[0])]
        return rows

    @cached_property
    def _pooled(self) -> np.ndarray:
        """For each parcel, the weight of its cells, then their mean features."""
        field, describer, tasks = self.field, self.field.describer, []
        for square in field.squares(field.site.grid.window):
            window = scaled(square, describer.token).intersection(field.site.grid.window)
            if len(rows := near(self.tree, window)) and not field.site.is_empty(window):
                tokens = field.described(square)
                tasks.append(_Square(tokens, window, rows, self.shapes[rows], self._places[rows]))
        sums = np.zeros((len(self.rows), 1 + sum(group.width for group in describer.groups)), np.float32)
        parts = field.workers.map("Reading the parcels", partial(_pool, describer, field.site), tasks)
        for part, task in zip(parts, tasks, strict=True):
            sums[task.parcels] += part
        sums[:, 1:] /= sums[:, :1] + 1e-30
        return sums

    def _claims(self, labels: gpd.GeoDataFrame) -> pd.DataFrame:
        """A row for each label and `parcel` that it lies in or over, and whether it is its very `outline`."""
        shapes = on_grid(labels.geometry, self.field.site.grid)
        parts, owners = single_parts(shapes)
        part, around = self.tree.query(shapely.point_on_surface(parts), "intersects")
        over, under = self._middle_tree.query(shapes, "contains")
        label, parcel = np.r_[owners[part], over], np.r_[around, under]
        same = np.isclose(shapely.area(shapes)[label], shapely.area(self.shapes)[parcel], rtol=SAME_AREA)
        # The outline of one parcel says nothing of another that overlaps it.
        kept = (same | ~np.isin(label, label[same])) & self.seen[parcel]
        claims = pd.DataFrame(labels[["label", "revision", "teaches"]]).iloc[label[kept]]
        return claims.reset_index(drop=True).assign(parcel=parcel[kept], outline=same[kept])

    def _agreed(self, claims: pd.DataFrame) -> np.ndarray:
        """Each parcel's class by its newest labels, or NO_CLASS if it has none or they disagree."""
        newest = claims[claims["revision"] == claims.groupby("parcel")["revision"].transform("max")]
        agreed = newest.drop_duplicates(["parcel", "label"]).drop_duplicates("parcel", keep=False)
        classes = np.full(len(self.rows), NO_CLASS)
        classes[agreed["parcel"]] = agreed["label"]
        return classes

    def _problem(self, posterior: Posterior, classes: np.ndarray) -> tuple[Problem, np.ndarray]:
        """The pixels' problem with parcels for queries, and the parcel of each shot, or -1.

        A parcel with one of `classes` counts as one point, which is spread over its inner cells.
        """
        seen, problem, describer = self.seen, posterior.problem, self.field.describer
        known = np.flatnonzero(classes >= 0)
        points = shapely.points(np.column_stack(np.divmod(problem.support.keys, 2**24))[:, ::-1] + 0.5)
        shot, parcel = self.tree.query(points, "intersects")
        outside = problem.support[~np.isin(np.arange(len(points)), shot[classes[parcel] >= 0])]

        counts = np.bincount(classes[known])
        quotas = np.minimum(counts, np.ceil(MOST_TEACHERS * counts**0.5 / max(np.sum(counts**0.5), 1)))
        known = known[ranks_within(classes[known], self._lots[known]) < quotas[classes[known]]]
        known = known[np.argsort(self._lots[known])]
        inner = shapely.buffer(self.shapes[known], -describer.cell / 2)
        inner = gpd.GeoSeries(np.where(shapely.is_empty(inner), self.shapes[known], inner))
        places = _pixels(inner.sample_points(SHOTS, rng=np.random.default_rng(0)).to_numpy())
        cells, found = self.field.cells([Marked(self.field.site, places)], "Reading the examples")
        owners = known[found // SHOTS]
        shares = counts[classes[owners]] / quotas[classes[owners]] * quotas.sum() / max(counts.sum(), 1)
        weights = shares / np.bincount(owners)[owners]
        spread = Support(cells.features, classes[owners], weights, owners, place_keys(cells.places))

        # Some cells stay among the queries, so that ground outside the parcels can answer to its own names.
        drawn = np.flatnonzero(seen)[np.argsort(self._lots[seen])[:QUERIES]]
        ground = problem.queries[: max(len(drawn) // 3, FEWEST_CELLS)]
        queries = np.concatenate([self._pooled[drawn, 1:], ground])
        queries = queries[np.random.default_rng(0).permutation(len(queries))]
        scale = KernelTIM.decay * describer.usual_weights
        logits = name_prior.carried(problem.queries, problem.name_logits, queries, scale)
        problem = Problem(queries, problem.groups, logits, Support.joined([outside, spread]))
        return problem, np.r_[np.full(len(outside), -1), owners]


class _Square(NamedTuple):
    """The tokens to describe, the pixels to pool, and the parcels there, each with a pixel of its own."""

    tokens: Window
    window: Window
    parcels: np.ndarray
    shapes: np.ndarray
    places: np.ndarray


def _pool(describer: Describer, site: Site, square: _Square) -> np.ndarray:
    """For each parcel, the weight of its cells in a square, then the weighted sum of their features."""
    from scipy.sparse import coo_array

    described, window = describer.describe(site, square.tokens), square.window
    burnt = burn(square.shapes, window)
    # A parcel that holds no pixel's centre, or lies under others, still has the pixel at its middle.
    own, corner = np.flatnonzero(holds(window, square.places)), (window.row_off, window.col_off)
    places = np.concatenate([np.argwhere(burnt >= 0) + corner, square.places[own]])
    places -= np.multiply((square.tokens.row_off, square.tokens.col_off), describer.token)
    cells = np.ravel_multi_index(tuple(places.T // describer.cell), described.cover.shape)
    shares = described.valid[*places.T] / np.float32(describer.cell**2)
    shape = len(square.shapes), described.cover.size
    weights = coo_array((shares, (np.r_[burnt[burnt >= 0], own], cells)), shape).tocsr().power(PURITY)
    return np.column_stack([weights.sum(1), weights @ described.cells.reshape(shape[1], -1)])


def _pixels(points: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(points)[:, ::-1].astype(int)
