"""Applies a fitted solver to every cell of a window, and finds each pixel's class."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window, intersect

from rsgeo.classifiers.units import Clicks, Old, Painted
from rsgeo.core.grid import overlap, thinned_shape
from rsgeo.core.windows import coarsened, grown, scaled, slices
from rsgeo.features.cells import CELLS, Describer
from rsgeo.features.field import RIM, Field
from rsgeo.features.sites import Marked, Site, place_keys
from rsgeo.refine.clicks import PATCH_CELLS, Patch, attract, patch_around, pin
from rsgeo.refine.guided_filter import GuidedFilter
from rsgeo.refine.updating import keep_old
from rsgeo.solvers.papers import Imitation
from rsgeo.solvers.problem import Solver
from rsgeo.solvers.support import ranks_within

SURE = 0.7
"""A click draws its patch to its class unless the ground beside it has this probability already."""
MOST_PATCHES = 64
"""Of more corrections than these, the solver learns enough, and their patches fade away."""
MOST_CLICKS = 1000
"""Among more, the solver needs no help, and each keeps only its own speck."""
BESIDE = np.array([(-2, 0), (2, 0), (0, -2), (0, 2)])
OVERVIEW_ANCHORS = 64


class _Square(NamedTuple):
    """The tokens to describe, the pixels to paint among them, and the clicks' patches there."""

    tokens: Window
    window: Window
    patches: list[Patch]


class CellPainter:
    """`sample` are the features of an even sample of the site's cells."""

    def __init__(
        self,
        field: Field,
        sample: np.ndarray,
        solver: Solver,
        clicks: Clicks,
        smoothing: GuidedFilter,
        old: Old | None,
    ) -> None:
        self._field, self._sample, self._solver, self._smoothing = field, sample, solver, smoothing
        self._old = old
        order = np.argsort(place_keys(clicks.places), kind="stable")
        self._clicks = Clicks(clicks.places[order], clicks.labels[order])

    def __call__(self, window: Window, step: int = 1, probabilities: bool = False) -> Iterator[Painted]:
        field, describer = self._field, self._field.describer
        if step > 1 and not field.whole and not probabilities:
            yield self._estimate(window, step)
            return
        tasks = []
        for square in field.squares(window):
            part = scaled(square, describer.token).intersection(window)
            if not field.site.is_empty(part) and (found := overlap(window, part, step)):
                first = part.col_off + found[0].col_off, part.row_off + found[0].row_off
                tokens = field.described(square)
                patches = [one for one in self._patches if intersect(one.window, scaled(tokens, CELLS))]
                tasks.append(_Square(tokens, Window(*first, found[0].width, found[0].height), patches))
        settings = (
            describer,
            field.site,
            self._solver,
            self._smoothing,
            self._clicks,
            self._old,
            step,
            probabilities,
        )
        yield from field.workers.map("Classifying pixels", partial(_paint, *settings), tasks)

    @cached_property
    def _patches(self) -> list[Patch]:
        """The like ground around each click that the solver fits only with a spike, or not at all."""
        field, (places, labels) = self._field, self._clicks
        if len(labels) > MOST_CLICKS:
            return []
        cell, last = field.describer.cell, np.subtract(field.site.grid.shape, 1)
        beside = (places[:, None] + cell * BESIDE).clip(0, last).reshape(-1, 2)
        cells, found = field.cells([Marked(field.site, beside)], "Reading the examples")
        owners, sure = found // len(BESIDE), np.zeros(len(labels), np.float32)
        np.maximum.at(
            sure, owners, self._solver.predict_proba(cells.features)[np.arange(len(owners)), labels[owners]]
        )
        pulls = (2 * (1 - sure / SURE)).clip(0, 1) * np.clip(2 - np.sum(sure < SURE) / MOST_PATCHES, 0, 1)
        unsure = np.flatnonzero(pulls)
        find = partial(_patch, field.describer, field.site)
        shapes = field.workers.map("Reading the examples", find, [places[row] // cell for row in unsure])
        return [
            Patch(window, shape * pulls[row], int(labels[row]))
            for (window, shape), row in zip(shapes, unsure, strict=True)
        ]

    @cached_property
    def _by_spectrum(self) -> Imitation:
        answers = self._solver.predict_proba(self._sample)
        spectra = self._sample[:, : self._field.describer.groups[0].width]
        # Each class has anchors of its own, so that a rare one shows.
        turns = ranks_within(answers.argmax(1), np.arange(len(answers)))
        anchors = spectra[turns < OVERVIEW_ANCHORS // answers.shape[1] + 2]
        return Imitation(anchors, np.ones(spectra.shape[1], np.float32), spectra, answers)

    def _estimate(self, window: Window, step: int) -> Painted:
        """From the spectrum alone, imitating the solution at the sampled cells."""
        spectra, rgb, valid = self._field.overview(window, step)
        parts = np.array_split(spectra, len(spectra) // 2**18 + 1)
        best = self._field.workers.map("Classifying pixels", partial(_likeliest, self._by_spectrum), parts)
        shape = thinned_shape(window, step)
        classes, confidence = (np.concatenate(one).reshape(shape) for one in zip(*best, strict=True))
        return Painted(window, classes, confidence, rgb, valid)


def _likeliest(model: Imitation, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    probabilities = model.predict_proba(spectra)
    return probabilities.argmax(1).astype(np.uint16), probabilities.max(1)


def _patch(describer: Describer, site: Site, place: np.ndarray) -> tuple[Window, np.ndarray]:
    """The window of cells around a cell, and which of them belong to its patch."""
    window = grown(Window(int(place[1]), int(place[0]), 1, 1), PATCH_CELLS)
    tokens = grown(coarsened(window, CELLS), 1)
    described, inner = describer.describe(site, tokens), slices(window, scaled(tokens, CELLS))
    cells = described.cells[inner] * describer.usual_weights
    distances = np.linalg.norm(cells - cells[PATCH_CELLS, PATCH_CELLS], axis=2)
    return window, patch_around(np.where(described.cover[inner] > 0, distances, np.inf)).astype(np.float32)


def _paint(
    describer: Describer,
    site: Site,
    solver: Solver,
    smoothing: GuidedFilter,
    clicks: Clicks,
    old: Old | None,
    step: int,
    probabilities: bool,
    square: _Square,
) -> Painted:
    tokens = grown(coarsened(square.window, describer.token), RIM)
    described = describer.describe(site, square.tokens).cut(tokens, square.tokens)
    pixels, shape = scaled(tokens, describer.token), described.cover.shape
    scores = solver.predict_proba(described.cells.reshape(described.cover.size, -1)).T
    scores = np.ascontiguousarray(scores).reshape(-1, *shape)
    attract(scores, scaled(tokens, CELLS), square.patches)
    percent = np.zeros((len(scores), *described.valid.shape), np.uint8) if probabilities else None
    classes, confidence = smoothing.classify(scores, described.guide, described.cover, percent)
    if old:
        keep_old(old.read(site.grid, pixels), scores, classes, confidence, percent)
    places = clicks.places - (pixels.row_off, pixels.col_off)
    pin(classes, confidence, described.guide, places, clicks.labels, 3 * describer.cell)
    inner = tuple(slice(axis.start, axis.stop, step) for axis in slices(square.window, pixels))
    rgb, valid, bands = (
        described.rgb[inner],
        described.valid[inner],
        None if percent is None else percent[:, *inner],
    )
    return Painted(square.window, classes[inner], confidence[inner], rgb, valid, bands)
