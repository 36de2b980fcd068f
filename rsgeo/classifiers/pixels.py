"""Units of a per-pixel map: cells of a few pixels, of which a sample is solved jointly."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from rsgeo.classifiers.attributes import Attributes
from rsgeo.classifiers.painting import CellPainter
from rsgeo.classifiers.units import Clicks, Old, Runtime, Space
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend
from rsgeo.features import glossary, names
from rsgeo.features.cells import Describer
from rsgeo.features.field import Field
from rsgeo.features.sites import Cells, Marked, Site, place_keys
from rsgeo.features.survey import fit_describer, survey
from rsgeo.features.tiles import TileReader, token_size
from rsgeo.options import ADAPTIVE
from rsgeo.refine.guided_filter import GuidedFilter
from rsgeo.solvers import name_prior
from rsgeo.solvers.kernel_tim import KernelTIM
from rsgeo.solvers.papers import TaskSolver
from rsgeo.solvers.problem import Problem, Solver
from rsgeo.solvers.support import Support, ranks_within, uniform

SAMPLE = 4000
POINT_CELLS = 4
"""Neighbouring cells are much alike, so in a polygon so many count as one point."""
PATCHES = 20
LEAST_CELLS, MOST_CELLS = 32, 24_000
"""Read of one polygon, and of all the labels together."""
ENOUGH_SURVEYED = 256
"""A label with so many cells in the tiles that are encoded already needs no others."""


class Pixels:
    """Encodes a bounded sample of a site when it is made, and other tiles when they are asked for.

    `bands` is "all", "rgb" or "embedding". With a `space`, the features are those of another scene's units.
    """

    def __init__(self, site: Site, runtime: Runtime, bands: str, space: Space | None = None) -> None:
        self.site, self._runtime = site, runtime
        models, workers = runtime.models, runtime.workers
        token = space.settings["token_size"] if space else token_size(site.grid)
        tiles = TileReader(models.second or models.first, runtime.cache, token)
        self._survey, dates = survey(site, site.grid.window, tiles, bands, workers)
        if not self._survey.windows:
            raise InputError(
                f"{site.scenes[0].source} has no valid pixel. Check its nodata value and `mask`."
            )
        self.describer = (
            Describer.from_arrays(tiles, bands, space.arrays, space.settings.get("texture", False))
            if space
            else replace(fit_describer(site, self._survey, dates, tiles, bands, workers), texture=True)
        )
        self.field = Field(site, self.describer, workers, self._survey.whole)
        cells, _ = self.field.cells([Marked(site, np.concatenate(self._survey.places))])
        self._unseeded, self.sample = (cells.shuffled(seed, SAMPLE) for seed in (0, runtime.options.seed))
        self.attributes = Attributes.read(site, runtime) if models.run else None
        self._names: tuple[Legend, np.ndarray] | None = None

    @property
    def space(self) -> Space:
        describer = self.describer
        settings = {"token_size": describer.token, "bands": describer.bands, "texture": describer.texture}
        return Space(settings, describer.arrays())

    @property
    def side(self) -> int:
        return self.describer.cell

    @property
    def estimates(self) -> bool:
        return not self._survey.whole

    def solver(self) -> Solver:
        method = self._runtime.options.method
        return KernelTIM() if method == ADAPTIVE else TaskSolver(method)

    def under(self, marked: Sequence[Marked], areas: np.ndarray) -> tuple[Cells, np.ndarray, np.ndarray]:
        """The cells under a random part of each label's pixels, drawn by place so that it stays."""
        items = np.repeat(np.arange(len(marked)), [len(item.places) for item in marked])
        places = np.concatenate([np.empty((0, 2), int), *(item.places for item in marked)])
        kept = np.arange(len(items))
        if self.estimates:
            surveyed = self._survey.holds(places[kept] // self.describer.token)
            enough = np.bincount(items[kept], surveyed, len(marked)) >= ENOUGH_SURVEYED
            kept = kept[surveyed | ~enough[items[kept]]]
        # A small label counts as a point, unless it is one of many patches that cover the ground.
        least = 1 / (1 + areas[areas > 1].sum() / math.prod(self.site.grid.shape) * len(areas) / PATCHES)
        points = np.maximum(areas / (POINT_CELLS * self.side**2), least)
        most = np.minimum(
            np.bincount(items[kept], minlength=len(marked)), np.maximum(POINT_CELLS * points, LEAST_CELLS)
        )
        if most.sum() > MOST_CELLS:  # by the root of their size, so that rare classes keep enough
            most = np.minimum(most, MOST_CELLS * np.sqrt(points) / np.sqrt(points).sum())
        kept = kept[ranks_within(items[kept], uniform(place_keys(places[kept]))) < most[items[kept]]]
        sites = {site: number for number, site in enumerate(dict.fromkeys(item.site for item in marked))}
        numbers = np.array([sites[item.site] for item in marked], int)[items[kept]]
        kept, numbers = kept[np.argsort(numbers, kind="stable")], np.sort(numbers)
        thinned = [Marked(site, places[kept[numbers == number]]) for site, number in sites.items()]
        cells, found = self.field.cells(thinned, "Reading the examples")
        items = items[kept][found]
        # However much ground the labels cover, a cell counts on average as no more than a point.
        points = np.maximum(points * min(1, len(items) / max(points[np.unique(items)].sum(), 1)), least)
        return cells, items, points[items] / np.bincount(items)[items]

    def within(self, area: Window) -> Cells:
        describer = self.describer
        places = survey(self.site, area, describer.tiles, describer.bands, self._runtime.workers)[0].places
        return self.field.cells([Marked(self.site, part[::2]) for part in places])[0].shuffled(0, SAMPLE)

    def comparable(self, features: np.ndarray) -> np.ndarray:
        return features * self.describer.usual_weights

    def solvable(self, features: np.ndarray) -> np.ndarray:
        return features

    def problem(self, legend: Legend, support: Support) -> Problem:
        if self._names is None or self._names[0] != legend:
            self._names = legend, self._name_logits(legend)
        return Problem(self.sample.features, self.describer.groups, self._names[1], support)

    def painter(
        self, solver: Solver, clicks: Clicks, smoothing: GuidedFilter, old: Old | None
    ) -> CellPainter:
        return CellPainter(self.field, self.sample.features, solver, clicks, smoothing, old)

    def _name_logits(self, legend: Legend) -> np.ndarray:
        if self.describer.bands == "embedding" or len({entry.phrases for entry in legend}) == 1:
            return np.zeros((len(self.sample.places), len(legend)), np.float32)
        named, patches = self._patches
        logits = patches.logits(self._runtime.models.first, legend)
        if self.attributes:
            logits += self.attributes.name_logits(patches.places, legend)
        scale = KernelTIM.decay * self.describer.usual_weights
        logits = name_prior.carried(named, logits, self.sample.features, scale)
        return logits - name_prior.rarity_costs(logits, glossary.rarity(legend))

    @cached_property
    def _patches(self) -> tuple[np.ndarray, names.Patches]:
        """The patches at which names are read, within the sampled tiles, and the cell of each."""
        runtime, (features, places, _) = self._runtime, self._unseeded
        spectra = features[:, : self.describer.groups[0].width]
        patches = names.read_patches(
            self.site, runtime.models.first, runtime.cache, spectra, places, runtime.workers
        )
        kept = np.flatnonzero(self._survey.holds(patches.places // self.describer.token))
        kept = np.random.default_rng(0).permutation(kept)[:SAMPLE]
        cells, found = self.field.cells([Marked(self.site, patches.places[kept])])
        return cells.features, patches.at(kept[found])
