"""Units and a solver, fitted to a legend and a support set."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsgeo.classifiers.pixels import Pixels
from rsgeo.classifiers.units import Clicks, Old, Painter, Units
from rsgeo.core.legend import Legend, is_search
from rsgeo.core.windows import holds
from rsgeo.features import glossary
from rsgeo.features.sites import Cells
from rsgeo.features.tiles import TILE
from rsgeo.features.translation import in_english
from rsgeo.refine.guided_filter import GuidedFilter
from rsgeo.solvers.kernel_tim import SHOT_ANCHORS, KernelTIM
from rsgeo.solvers.papers import Imitation
from rsgeo.solvers.problem import Problem, Solver, column_weights
from rsgeo.solvers.search import OneClass
from rsgeo.solvers.support import Support, ranks_within

MOST_CANDIDATES = 4000
CLIP = 0.5
"""An image is a clip if it is narrower than this share of a tile, and of the scene that taught."""
CLIP_SHOTS, CLIP_ANCHORS = 16, 512
SOUGHT_RARITY_COST = 0.9
"""Further logits, for each step of rarity, by which one class of interest must lead the common ground."""


class Home(NamedTuple):
    """Queries of the scene that taught a saved classifier, and what the names said of them."""

    queries: np.ndarray
    name_logits: np.ndarray

    def with_queries_of(self, problem: Problem) -> Home:
        """These and another scene's, in turns, since a solver takes the first."""
        turns = np.argsort(np.r_[: len(self.queries), : len(problem.queries)], kind="stable")
        pairs = zip(self, (problem.queries, problem.name_logits), strict=True)
        return Home(*(np.concatenate(pair)[turns] for pair in pairs))


@dataclass
class Classifier:
    """One site's units, which are kept while the labels change. `solver` and `smoothing` may be replaced."""

    units: Units
    solver: Solver
    smoothing: GuidedFilter = field(default_factory=GuidedFilter)

    def fit(
        self,
        legend: Legend,
        support: Support,
        clicks: Clicks,
        home: Home | None = None,
        old: Old | None = None,
        home_side: int = 0,
    ) -> Posterior:
        """With a `home`, its queries stand in for the scene's, so no class depends on its surroundings.

        `home_side` is the shorter side of that scene, in pixels, if it is known.
        """
        search, named = is_search(legend), legend
        if len(np.setdiff1d(np.arange(1 if search else len(legend)), support.given.labels)):
            named = in_english(legend)
        if search:
            named = glossary.with_background(named[0], self.units.site.grid.resolution)
        problem = self.units.problem(named, support)
        if search:
            cost = SOUGHT_RARITY_COST * glossary.rarity(named)[0] * (np.arange(len(named)) == 0)
            problem = problem._replace(name_logits=np.float32(problem.name_logits - cost))
        own = problem.queries
        if home and 0 < len(np.unique(support.given.labels)) < len(legend) and not search:
            home = home.with_queries_of(problem)  # a class without examples may not have occurred at home
        if home:
            problem = problem._replace(queries=home.queries, name_logits=home.name_logits)
        solver: Solver = OneClass() if search else copy.copy(self.solver)
        if old and isinstance(solver, KernelTIM):  # a supple fit would learn the old map's errors too
            solver.anchors = min(solver.anchors, SHOT_ANCHORS)
        solver = solver.fit(problem)
        probabilities = solver.predict_proba(own) if home else solver.probabilities
        answering = solver
        if home and isinstance(self.units, Pixels):
            answering = _for_a_clip(solver, problem, self.units, home_side)
        paint = self.units.painter(answering, clicks, self.smoothing, old)
        return Posterior(self.units, legend, support, problem, solver, probabilities, paint)


def _for_a_clip(solver: Solver, problem: Problem, units: Pixels, home_side: int) -> Any:
    """The tokens of a small clip lack their surroundings, so they count for less the smaller it is."""
    describer = units.describer
    share = min(units.site.grid.shape) / max(min(home_side, TILE * describer.token), 1)
    if share >= CLIP or not describer.deep:
        return solver
    weights = np.array([group.usual for group in problem.groups])
    weights[1] *= share
    shots = problem.support.features[problem.support.draw(CLIP_SHOTS)]
    # Each class has queries of its own among the first, which become anchors, so that a rare one shows.
    winners = solver.probabilities.argmax(1)
    turns = ranks_within(winners, np.arange(len(winners)))
    known = np.concatenate([shots, problem.queries[np.argsort(turns, kind="stable")]])
    anchors, scale = known[: len(shots) + CLIP_ANCHORS], column_weights(problem.groups, weights)
    return Imitation(anchors, scale, known, solver.predict_proba(known))


@dataclass(frozen=True, eq=False)
class Posterior:
    """What one fit taught. Later fits leave it as it is. `probabilities` are those of the units' sample."""

    units: Units
    legend: Legend
    support: Support
    problem: Problem
    solver: Solver
    probabilities: np.ndarray
    paint: Painter

    def candidates(self, area: Window | None = None) -> tuple[Cells, np.ndarray]:
        """A sample of the units in an area, in random order, and their probabilities."""
        area, sample = area or self.units.site.grid.window, self.units.sample
        if area != self.units.site.grid.window and (cells := self.units.within(area)):
            return cells, self.solver.predict_proba(self.units.solvable(cells.features))
        rows = np.flatnonzero(holds(area, sample.places))[:MOST_CANDIDATES]
        return sample.at(rows), self.probabilities[rows]

    def covariance_root(self, cells: Cells) -> np.ndarray:
        """[N, A] whose inner products are the units' posterior covariance."""
        return self._process.covariance_root(self.units.solvable(cells.features))

    @cached_property
    def _process(self) -> KernelTIM:
        """Other solvers give no covariance, so for them it is that of the same labels under the kernel."""
        return self.solver if isinstance(self.solver, KernelTIM) else KernelTIM().fit(self.problem)
