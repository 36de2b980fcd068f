"""Units of a chip map: one class for each chip, all chips solved jointly."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from rasterio.windows import Window

from rsgeo.classifiers.attributes import Attributes
from rsgeo.classifiers.chip_patches import ChipPatches
from rsgeo.classifiers.units import Clicks, Old, Painted, Painter, Runtime, Space
from rsgeo.core.legend import Legend
from rsgeo.core.windows import squares_over
from rsgeo.encoders.devices import resolve_device
from rsgeo.features import prompts
from rsgeo.features.chips import ChipReader, chip_size
from rsgeo.features.models import CHIP_MODEL
from rsgeo.features.names import BIAS
from rsgeo.features.sites import Cells, Marked, Picture, Site, gather
from rsgeo.options import ADAPTIVE
from rsgeo.refine.guided_filter import GuidedFilter
from rsgeo.scene import Scene
from rsgeo.solvers import Task
from rsgeo.solvers.arrays import unit
from rsgeo.solvers.axes import Axes, token_axes
from rsgeo.solvers.papers import TaskSolver
from rsgeo.solvers.problem import Group, Problem, Solver
from rsgeo.solvers.support import Support
from rsgeo.solvers.task import CLIP_LOGIT_SCALE


class ChipUnits:
    """Encodes every chip of a site when it is made. With a `space`, they are the size of another's."""

    def __init__(self, site: Site, runtime: Runtime, bands: str, space: Space | None = None) -> None:
        self.site, self._runtime = site, runtime
        options, models = runtime.options, runtime.models
        size = space.settings["chip_size"] if space else options.chip_size or chip_size(site.grid)
        encoders = [encoder for encoder in (models.first, models.second) if encoder]
        self._reader = ChipReader.for_method(
            encoders, models.run, runtime.cache, size, options.method == ADAPTIVE
        )
        self._chips = self._reader.read_all(site, runtime.workers)
        self.sample = Cells(
            self._chips.features, self._chips.places, np.zeros(len(self._chips.places))
        ).shuffled(0)
        self.attributes = Attributes(models.run, site, self._reader, self._chips) if models.run else None

    @property
    def space(self) -> Space:
        return Space({"chip_size": self.side, "bands": "rgb"}, {})

    @property
    def side(self) -> int:
        return self._reader.size

    @property
    def estimates(self) -> bool:
        return False

    def solver(self) -> Solver:
        options = self._runtime.options
        on_cpu = options.precision == "int8" or options.method == ADAPTIVE
        return TaskSolver(options.method, "cpu" if on_cpu else resolve_device(options.device))

    def under(self, marked: Sequence[Marked], areas: np.ndarray) -> tuple[Cells, np.ndarray, np.ndarray]:
        """A polygon counts for the chips of which it covers most; a picture is one chip."""
        marked = [Marked(site, at[:1] if isinstance(site.dates[0], Picture) else at) for site, at in marked]
        owners = np.repeat(np.arange(len(marked)), [len(item.places) for item in marked])
        groups = gather(marked, self._reader.square)
        found = [(self.sample.features[:0], np.empty((0, 2), int), np.empty(0, int), np.empty(0, int))]
        results = self._runtime.workers.map(
            "Reading the examples", self._reader.under, [one for one, _ in groups]
        )
        for (features, chips), (group, positions) in zip(results, groups, strict=True):
            pairs = np.column_stack([owners[positions], chips])[chips >= 0]
            pairs, first, count = np.unique(pairs, axis=0, return_index=True, return_counts=True)
            found.append((features[pairs[:, 1]], group.places[chips >= 0][first], pairs[:, 0], count))
        features, places, item, count = map(np.concatenate, zip(*found, strict=True))
        most = np.zeros(len(marked), int)
        np.maximum.at(most, item, count)
        kept = np.flatnonzero(2 * count > most[item])
        kept = kept[np.argsort(item[kept], kind="stable")]
        return Cells(features[kept], places[kept], np.zeros(len(kept))), item[kept], np.ones(len(kept))

    def within(self, area: Window) -> None:
        return None

    def comparable(self, features: np.ndarray) -> np.ndarray:
        return unit(self._axes(features))

    solvable = comparable

    def problem(self, legend: Legend, support: Support) -> Problem:
        options, models = self._runtime.options, self._runtime.models
        texts = prompts.legend_texts(models.first, legend, ensemble=options.method == ADAPTIVE)
        queries, known = (self._chips.layout.split(rows) for rows in (self.sample.features, support.features))
        logits = self._name_logits(legend, texts, support)
        task = Task(
            queries.embedding,
            known.embedding,
            support.labels,
            texts,
            logits,
            queries.second,
            queries.rich,
            known.rich,
        )
        chips, shots = self.comparable(self.sample.features), self.comparable(support.features)
        groups, unbiased = (Group(chips.shape[1]),), logits - BIAS * logits.mean(0)
        return Problem(chips, groups, unbiased, replace(support, features=shots), task)

    def painter(self, solver: Solver, clicks: Clicks, smoothing: GuidedFilter, old: Old | None) -> Painter:
        shape = [-(-length // self.side) for length in self.site.grid.shape]
        answers = np.zeros((*shape, solver.probabilities.shape[1]), np.float32)
        answers[*(self.sample.places.T // self.side)] = solver.probabilities
        classes, confidence = answers.argmax(2).astype(np.uint16), answers.max(2)
        # A labelled chip has its label's class; of two labels, the newer's.
        chips = tuple(clicks.places.T // self.side)
        confidence[chips] = np.where(classes[chips] == clicks.labels, confidence[chips], 0.5)
        classes[chips] = clicks.labels
        return partial(self._paint, classes, confidence, np.rint(100 * answers).astype(np.uint8))

    def _paint(
        self,
        classes: np.ndarray,
        confidence: np.ndarray,
        percent: np.ndarray,
        window: Window,
        step: int = 1,
        probabilities: bool = False,
    ) -> Iterator[Painted]:
        (scene,) = self.site.scenes
        parts = (square.intersection(window) for square in squares_over(window, self._reader.square))
        windows = [window] if step > 1 else [part for part in parts if not scene.is_empty(part)]
        results = self._runtime.workers.map("Drawing the map", partial(_read, scene, step), windows)
        for (rgb, valid), part in zip(results, windows, strict=True):
            chips = np.ix_(*(np.arange(start, stop, step) // self.side for start, stop in part.toranges()))
            bands = np.moveaxis(percent[chips], 2, 0) if probabilities else None
            yield Painted(part, classes[chips], confidence[chips], rgb, valid, bands)

    def _name_logits(self, legend: Legend, texts: np.ndarray, support: Support) -> np.ndarray:
        """[N, K] what the names say of each chip: as a whole, by its patches, and by its attributes."""
        queries, known = (self._chips.layout.split(rows) for rows in (self.sample.features, support.features))
        logits = CLIP_LOGIT_SCALE * queries.embedding @ texts.T
        if len(np.unique(support.labels)) < len(legend) and self._patches:
            logits = (logits + self._patches.logits(legend)) / 2
        if run := self._runtime.models.run:
            logits += run.weight * run.log_prior(queries.attributes, legend, known.attributes, support.labels)
        return logits

    @cached_property
    def _patches(self) -> ChipPatches | None:
        """The papers' methods read whole chips alone, as does a model of the user's own choice."""
        options = self._runtime.options
        if options.method != ADAPTIVE or self._runtime.models.first.name != CHIP_MODEL:
            return None
        cells = self.sample._replace(features=self.comparable(self.sample.features))
        return ChipPatches(self.site, self._runtime, cells, self.side)

    @cached_property
    def _axes(self) -> Axes:
        return token_axes(self.sample.features[:: len(self.sample.features) // 1000 + 1])


def _read(scene: Scene, step: int, window: Window) -> tuple[np.ndarray, np.ndarray]:
    block = scene.read(window, step)
    return block.rgb, block.valid
