"""`--detail pixel`: solve a sample of small cells jointly, then apply the solution to any window."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsgeo.classifiers.attributes import Attributes
from rsgeo.classifiers.base import Painted, Runtime, Space
from rsgeo.core.errors import InputError
from rsgeo.core.grid import overlap, thinned_shape
from rsgeo.core.legend import Legend, is_search
from rsgeo.core.windows import coarsened, grown, scaled, slices, squares_over
from rsgeo.features import glossary, names
from rsgeo.features.cells import CELLS, Describer
from rsgeo.features.sites import Cells, Marked, Site, gather
from rsgeo.features.survey import fit_describer, survey
from rsgeo.features.tiles import STRIDE, TileReader, token_size
from rsgeo.options import ADAPTIVE
from rsgeo.refine.clicks import PATCH_CELLS, Clicks
from rsgeo.refine.guided_filter import GuidedFilter
from rsgeo.solvers import Task, name_prior, solve
from rsgeo.solvers.arrays import softmax, unit
from rsgeo.solvers.dense import DenseSolver, Model, Queries
from rsgeo.solvers.relevance import Group
from rsgeo.solvers.search import fit_search
from rsgeo.solvers.support import Support, draw

QUERIES = 4000
OFFSET = STRIDE // 2
"""Squares that start mid-tile need the fewest tiles beyond their own."""
RIM = 2
"""Tokens read around a window, as far as smoothing reaches."""
SQUARE_VALUES = 12_000_000
LABEL_CELLS, ALL_LABEL_CELLS = 256, 20_000
SURE = 0.9
JUDGED_POINTS = 2000
AROUND = np.array([(-2, 0), (2, 0), (0, -2), (0, 2)])
BORROWED: dict[str, Any] = {"noise": 0.25, "trust": 0.4}
"""Shots from another scene are followed less closely, and the names count for more."""
OVERVIEW_ANCHORS = 64


class PixelClassifier:
    """Encodes a bounded sample of a site when it is made, and other tiles when they are asked for.

    `bands` is "all", "rgb" or "embedding". With a `space`, the features are those of another classifier.
    `solver` and `smoothing` may be replaced before `fit`.
    """

    def __init__(self, site: Site, runtime: Runtime, bands: str, space: Space | None = None) -> None:
        self.site, self._runtime = site, runtime
        self.solver, self.smoothing = DenseSolver(), GuidedFilter()
        models, workers = runtime.models, runtime.workers
        token = space.settings["token_size"] if space else token_size(site.grid)
        tiles = TileReader(models.second or models.first, runtime.cache, token)
        self._survey, dates = survey(site, site.grid.window, tiles, bands, workers)
        if not self._survey.windows:
            raise InputError(
                f"{site.scenes[0].source} has no valid pixel. Check its nodata value and --mask."
            )
        self.describer = (
            Describer.from_arrays(tiles, bands, space.arrays)
            if space
            else fit_describer(site, self._survey, dates, tiles, bands, workers)
        )
        count = max([len(scene.band_names) for scene in site.scenes] + [layer.count for layer in site.layers])
        side = math.sqrt(SQUARE_VALUES / (count + len(site.dates))) / token
        # On a cluster, larger squares share fewer border tiles between workers.
        self._square = STRIDE * int(np.clip(side // STRIDE, 1, 3 if workers.local else 6))
        sample, _ = self._describe("Sampling the scene", [Marked(site, np.concatenate(self._survey.places))])
        self._unseeded = sample.at(np.random.default_rng(0).permutation(len(sample.places))[:QUERIES])
        self.cells = sample.at(
            np.random.default_rng(runtime.options.seed).permutation(len(sample.places))[:QUERIES]
        )
        self.attributes = Attributes.read(site, runtime) if models.run else None
        self._names: tuple[tuple, np.ndarray] | None = None
        self._overview: tuple[tuple, tuple[np.ndarray, ...]] | None = None

    @property
    def space(self) -> Space:
        return Space(
            {"token_size": self.describer.token, "bands": self.describer.bands}, self.describer.arrays()
        )

    @property
    def cell(self) -> int:
        return self.describer.cell

    def examples(self, marked: Sequence[Marked]) -> tuple[Cells, np.ndarray]:
        """Of a large polygon, a random part of its cells."""
        items = np.repeat(np.arange(len(marked)), [len(item.places) for item in marked])
        places = np.concatenate([np.empty((0, 2), int), *(item.places for item in marked)])
        keys = np.column_stack([items, places // self.cell])
        order = np.lexsort(keys.T[::-1])
        kept = order[np.diff(keys[order], axis=0, prepend=-1).any(1)]
        sizes, most = np.bincount(items[kept], minlength=len(marked)), LABEL_CELLS
        while most > 1 and np.minimum(sizes, most).sum() > ALL_LABEL_CELLS:
            most = int(0.8 * most)
        # Drawn by place, so that a polygon keeps its cells when other labels come and go.
        luck = (places[kept] // self.cell @ [0.7548776662, 0.5698402910]) % 1
        kept = kept[np.lexsort([luck, items[kept]])]
        kept = kept[np.arange(len(kept)) - np.searchsorted(items[kept], items[kept]) < most]
        parts = np.split(places[kept], np.cumsum(np.minimum(sizes, most))[:-1])
        thinned = [Marked(item.site, part) for item, part in zip(marked, parts, strict=False)]
        cells, found = self._describe("Reading the examples", thinned)
        return cells, items[kept][found]

    def comparable(self, features: np.ndarray) -> np.ndarray:
        return features * self.describer.usual_weights

    def fit(self, legend: Legend, support: Support, clicked: np.ndarray, home: np.ndarray | None) -> None:
        named, logits = self._read_names(legend)
        queries = Queries(self.cells.features, self.describer.groups, named, logits, home)
        if is_search(legend):
            self._model = fit_search(queries, support)
        elif self._runtime.options.method == ADAPTIVE:
            solver = self.solver if home is None else replace(self.solver, **BORROWED)
            self._model = solver.fit(queries, support).model
        else:
            self._model = self._by_paper(queries, support)
        self._probabilities = self._model.predict_proba(self.cells.features)
        own = clicked[:, 0] >= 0
        shots = support[own]
        sure = self._model.predict_proba(shots.features)[np.arange(len(shots)), shots.labels]
        # A point can be fitted with a spike, so the ground around it must be sure too.
        points = np.flatnonzero(shots.weights == 1)[-JUDGED_POINTS:]
        around = (clicked[own][points, None] + self.cell * AROUND).clip(
            0, np.subtract(self.site.grid.shape, 1)
        )
        cells, found = self._describe("Reading the examples", [Marked(self.site, around.reshape(-1, 2))])
        beside = points[found // len(AROUND)]
        best = np.zeros(len(shots), np.float32)
        np.maximum.at(
            best,
            beside,
            self._model.predict_proba(cells.features)[np.arange(len(beside)), shots.labels[beside]],
        )
        sure[points] = np.minimum(sure, best)[points]
        pull = ((SURE - sure) / (SURE - 0.5)).clip(0, 1)
        self._clicks = Clicks(clicked[own], shots.features, shots.labels, pull, shots.weights == 1)

    def candidates(self, area: Window | None = None) -> tuple[Cells, np.ndarray]:
        if area is None or area == self.site.grid.window:
            return self.cells, self._probabilities
        describer = self.describer
        places = survey(self.site, area, describer.tiles, describer.bands, self._runtime.workers)[0].places
        cells, _ = self._describe("Sampling the scene", [Marked(self.site, part[::2]) for part in places])
        cells = cells.at(np.random.default_rng(0).permutation(len(cells.places)))
        return cells, self._model.predict_proba(cells.features)

    def paint(self, window: Window, step: int = 1, probabilities: bool = False) -> Iterator[Painted]:
        if step > 1 and not self._survey.whole and not probabilities:
            yield self._paint_overview(window, step)
            return
        token, tasks = self.describer.token, []
        for square in squares_over(coarsened(window, token), self._square, OFFSET):
            part = scaled(square, token).intersection(window)
            if not self.site.is_empty(part) and (found := overlap(window, part, step)):
                first = part.col_off + found[0].col_off, part.row_off + found[0].row_off
                clicks = self._clicks.near(part, (RIM * CELLS + PATCH_CELLS) * self.cell)
                tasks.append(
                    (
                        self._clipped(square, self.site),
                        Window(*first, found[0].width, found[0].height),
                        clicks,
                    )
                )
        paint = partial(_paint, self.describer, self._model, self.smoothing, self.site, step, probabilities)
        yield from self._runtime.workers.map("Classifying pixels", paint, tasks)

    def _clipped(self, square: Window, site: Site) -> Window:
        """The tokens that are described for a square."""
        return grown(square.intersection(coarsened(site.grid.window, self.describer.token)), RIM)

    def _describe(self, step: str, marked: Sequence[Marked]) -> tuple[Cells, np.ndarray]:
        """The cells of the valid pixels, and where these stand among all that were marked."""
        token, whole = self.describer.token, self._survey.whole
        groups = gather(marked, *((self._square * token, OFFSET * token) if whole else (STRIDE * token, 0)))
        tasks = []
        for (site, places), _ in groups:
            (top, left), (bottom, right) = places.min(0).tolist(), places.max(0).tolist()
            window = coarsened(Window(left, top, right + 1 - left, bottom + 1 - top), token)
            if whole:  # the very window that is painted, so that it is described once
                window = self._clipped(next(squares_over(window, self._square, OFFSET)), site)
            tasks.append((site, window, places))
        width = sum(group.width for group in self.describer.groups)
        parts = [Cells(np.empty((0, width), np.float32), np.empty((0, 2), int), np.empty(0))]
        found = [np.empty(0, int)]
        results = self._runtime.workers.map(step, partial(_sample, self.describer), tasks)
        for (cells, valid), (_, positions) in zip(results, groups, strict=True):
            parts.append(cells.at(valid))
            found.append(positions[valid])
        order = np.argsort(np.concatenate(found))
        return Cells(*map(np.concatenate, zip(*parts, strict=True))).at(order), np.concatenate(found)[order]

    @cached_property
    def _patches(self) -> tuple[np.ndarray, names.Patches]:
        """The patches at which names are read, within the sampled tiles, and the cell of each."""
        runtime, (features, places, _) = self._runtime, self._unseeded
        spectra = features[:, : self.describer.groups[0].width]
        patches = names.read_patches(
            self.site, runtime.models.first, runtime.cache, spectra, places, runtime.workers
        )
        kept = np.flatnonzero(self._survey.holds(patches.places // self.describer.token))
        kept = np.random.default_rng(0).permutation(kept)[:QUERIES]
        cells, found = self._describe("Sampling the scene", [Marked(self.site, patches.places[kept])])
        return cells.features, patches.at(kept[found])

    def _read_names(self, legend: Legend) -> tuple[np.ndarray, np.ndarray]:
        """The cells at which the names were read, and their logits. Common ground stands for "other"."""
        if search := is_search(legend):
            legend = glossary.with_background(legend[0], self.site.grid.resolution)
        if self.describer.bands == "embedding":
            return self.cells.features[:0], np.empty((0, len(legend)), np.float32)
        named, patches = self._patches
        if self._names is None or self._names[0] != legend:
            logits = patches.logits(self._runtime.models.first, legend)
            if self.attributes:
                logits += self.attributes.name_logits(patches.places, legend)
            if not search and (rarity := glossary.rarity(legend)).any():
                queries = Queries(self._unseeded.features, self.describer.groups, named, logits)
                logits -= name_prior.rarity_costs(self.solver.name_logits(queries), rarity)
            self._names = legend, logits
        return named, self._names[1]

    def _by_paper(self, queries: Queries, support: Support) -> Model:
        """Follow one of the papers' methods, in which a class's text is the mean of the cells it names."""
        log_prior, centre = self.solver.name_logits(queries), queries.cells.mean(0)
        cells = unit(queries.cells - centre)
        task = Task(
            cells,
            unit(support.features - centre),
            support.labels,
            unit(softmax(log_prior).T @ cells),
            log_prior,
        )
        return self.solver.imitate(queries.cells, queries.groups, solve(self._runtime.options.method, task))

    def _paint_overview(self, window: Window, step: int) -> Painted:
        """From the spectrum alone, imitating the solution at the sampled cells."""
        if self._overview is None or self._overview[0] != (window, step):
            self._overview = (window, step), self.describer.overview(self.site, window, step)
        spectra, rgb, valid = self._overview[1]
        cells = self.cells.features[:, : spectra.shape[1]]
        # Each class has anchors of its own, so that a rare one shows.
        winners, classes = self._probabilities.argmax(1), self._probabilities.shape[1]
        anchors = draw(winners, np.ones(len(cells)), np.full(classes, OVERVIEW_ANCHORS // classes + 2), 0)
        model = self.solver.imitate(cells, (Group(cells.shape[1]),), self._probabilities, cells[anchors])
        parts = np.array_split(spectra, len(spectra) // 2**18 + 1)
        best = list(self._runtime.workers.map("Classifying pixels", partial(_likeliest, model), parts))
        indices, confidence = (
            np.concatenate(one).reshape(thinned_shape(window, step)) for one in zip(*best, strict=True)
        )
        return Painted(window, indices, confidence, rgb, valid)


def _sample(describer: Describer, task: tuple[Site, Window, np.ndarray]) -> tuple[Cells, np.ndarray]:
    return describer.sample(*task)


def _likeliest(model: Model, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    probabilities = model.predict_proba(cells)
    return probabilities.argmax(1).astype(np.uint16), probabilities.max(1)


def _paint(
    describer: Describer,
    model: Model,
    smoothing: GuidedFilter,
    site: Site,
    step: int,
    probabilities: bool,
    task: tuple[Window, Window, Clicks],
) -> Painted:
    square, window, clicks = task
    tokens = grown(coarsened(window, describer.token), RIM)
    described, pixels = describer.describe(site, square).cut(tokens, square), scaled(tokens, describer.token)
    scores = model.predict_proba(described.cells.reshape(described.cover.size, -1)).T
    scores = np.ascontiguousarray(scores).reshape(-1, *described.cover.shape)
    clicks = clicks.counted_from(pixels)
    clicks.attract(scores, described.cells, model.kernel.scale, describer.cell)
    percent = np.zeros((len(scores), *described.valid.shape), np.uint8) if probabilities else None
    classes, confidence = smoothing.classify(scores, described.guide, described.cover, percent)
    clicks.pin(classes, confidence, described.guide, 2 * describer.cell)
    inner = tuple(slice(axis.start, axis.stop, step) for axis in slices(window, pixels))
    return Painted(
        window,
        classes[inner],
        confidence[inner],
        described.rgb[inner],
        described.valid[inner],
        None if percent is None else percent[:, *inner],
    )
