"""`--detail chip`: one class for each chip, all chips solved jointly."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from rasterio.windows import Window

from rsgeo.classifiers.attributes import Attributes
from rsgeo.classifiers.base import Painted, Runtime, Space
from rsgeo.classifiers.chip_patches import ChipPatches
from rsgeo.core.legend import Legend, is_search
from rsgeo.core.windows import squares_over
from rsgeo.encoders.devices import resolve_device
from rsgeo.features import glossary, names, prompts
from rsgeo.features.chips import ChipReader, chip_size
from rsgeo.features.models import CHIP_MODEL
from rsgeo.features.sites import Cells, Marked, Picture, Site, gather
from rsgeo.options import ADAPTIVE
from rsgeo.scene import Scene
from rsgeo.solvers import Task, solve
from rsgeo.solvers.arrays import Array, to_numpy, unit
from rsgeo.solvers.axes import Axes, token_axes
from rsgeo.solvers.dense import Queries
from rsgeo.solvers.relevance import Group
from rsgeo.solvers.search import fit_search
from rsgeo.solvers.support import Support
from rsgeo.solvers.task import CLIP_LOGIT_SCALE

QUERIES = 4000


class ChipClassifier:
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
        self.cells = Cells(self._chips.features, self._chips.places, np.zeros(len(self._chips.places)))
        self.attributes = Attributes(models.run, site, self._reader, self._chips) if models.run else None

    @property
    def space(self) -> Space:
        return Space({"chip_size": self.cell, "bands": "rgb"}, {})

    @property
    def cell(self) -> int:
        return self._reader.size

    def examples(self, marked: Sequence[Marked]) -> tuple[Cells, np.ndarray]:
        """A polygon counts for the chips of which it covers most; a picture is one chip."""
        marked = [Marked(site, at[:1] if isinstance(site.dates[0], Picture) else at) for site, at in marked]
        owners = np.repeat(np.arange(len(marked)), [len(item.places) for item in marked])
        groups = gather(marked, self._reader.square)
        found = [(self.cells.features[:0], np.empty((0, 2), int), np.empty(0, int), np.empty(0, int))]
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
        return Cells(features[kept], places[kept], np.zeros(len(kept))), item[kept]

    def comparable(self, features: np.ndarray) -> np.ndarray:
        return unit(self._axes(features))

    def fit(self, legend: Legend, support: Support, clicked: np.ndarray, home: np.ndarray | None) -> None:
        if is_search(legend):
            self._probabilities = self._search(legend, support, home)
        else:
            self._probabilities = self._solve(legend, support)
        shape = [-(-length // self.cell) for length in self.site.grid.shape]
        self._classes, self._confidence = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
        chips = tuple(self.cells.places.T // self.cell)
        self._classes[chips], self._confidence[chips] = (
            self._probabilities.argmax(1),
            self._probabilities.max(1),
        )
        self._percent = np.zeros((len(legend), *shape), np.uint8)
        self._percent[:, *chips] = np.rint(100 * self._probabilities.T)
        # A labelled chip has its label's class; of two labels, the newer's.
        own = clicked[:, 0] >= 0
        chips = tuple(clicked[own].T // self.cell)
        changed = self._classes[chips] != support.labels[own]
        self._classes[chips] = support.labels[own]
        self._confidence[chips] = np.where(changed, 0.5, self._confidence[chips])

    def candidates(self, area: Window | None = None) -> tuple[Cells, np.ndarray]:
        low, high = np.transpose((area or self.site.grid.window).toranges())
        inside = np.flatnonzero(((self.cells.places >= low) & (self.cells.places < high)).all(1))
        inside = np.random.default_rng(0).permutation(inside)[:8000]
        return self.cells.at(inside), self._probabilities[inside]

    def paint(self, window: Window, step: int = 1, probabilities: bool = False) -> Iterator[Painted]:
        (scene,) = self.site.scenes
        parts = (square.intersection(window) for square in squares_over(window, self._reader.square))
        windows = [window] if step > 1 else [part for part in parts if not scene.is_empty(part)]
        results = self._runtime.workers.map("Drawing the map", partial(_read, scene, step), windows)
        for (rgb, valid), part in zip(results, windows, strict=True):
            chips = np.ix_(*(np.arange(start, stop, step) // self.cell for start, stop in part.toranges()))
            yield Painted(
                part,
                self._classes[chips],
                self._confidence[chips],
                rgb,
                valid,
                self._percent[:, *chips] if probabilities else None,
            )

    def _solve(self, legend: Legend, support: Support) -> np.ndarray:
        options, models = self._runtime.options, self._runtime.models
        texts = prompts.legend_texts(models.first, legend, ensemble=options.method == ADAPTIVE)
        queries, known = (self._chips.layout.split(rows) for rows in (self.cells.features, support.features))
        arrays = {
            "queries": queries.embedding,
            "shots": known.embedding,
            "labels": support.labels,
            "texts": texts,
            "second": queries.second,
            "rich_queries": queries.rich,
            "rich_shots": known.rich,
            "log_prior": self._name_logits(legend, texts, support),
        }
        device = "cpu" if options.precision == "int8" or options.method == ADAPTIVE else options.device
        task = Task(**{name: _on(device, values) for name, values in arrays.items() if values is not None})
        return to_numpy(solve(options.method, task))

    def _search(self, legend: Legend, support: Support, home: np.ndarray | None) -> np.ndarray:
        legend = glossary.with_background(legend[0], self.site.grid.resolution)
        texts = prompts.legend_texts(self._runtime.models.first, legend, ensemble=True)
        logits = self._name_logits(legend, texts, support[np.empty(0, int)])
        logits -= names.BIAS * logits.mean(0)
        cells = self.comparable(self.cells.features)
        sample = np.random.default_rng(0).permutation(len(cells))[:QUERIES]
        home = None if home is None else self.comparable(home)
        queries = Queries(cells[sample], (Group(cells.shape[1]),), cells[sample], logits[sample], home)
        shots = replace(support, features=self.comparable(support.features))
        return fit_search(queries, shots).predict_proba(cells)

    def _name_logits(self, legend: Legend, texts: np.ndarray, support: Support) -> np.ndarray:
        """[N, K] what the names say of each chip: as a whole, by its patches, and by its attributes."""
        queries, known = (self._chips.layout.split(rows) for rows in (self.cells.features, support.features))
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
        cells = self.cells._replace(features=self.comparable(self.cells.features))
        return ChipPatches(self.site, self._runtime, cells, self.cell)

    @cached_property
    def _axes(self) -> Axes:
        return token_axes(self.cells.features[:: len(self.cells.features) // 1000 + 1])


def _read(scene: Scene, step: int, window: Window) -> tuple[np.ndarray, np.ndarray]:
    block = scene.read(window, step)
    return block.rgb, block.valid


def _on(device: str, values: np.ndarray) -> Array:
    """As they are for the CPU, or as a tensor on a GPU."""
    if (device := resolve_device(device)) == "cpu":
        return values
    import torch

    return torch.from_numpy(values).to(device)
