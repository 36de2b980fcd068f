"""Joins the stages of a map: scenes, features, labels and solver."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
from rasterio.windows import Window

from rsgeo.classifiers.base import Painted, Runtime
from rsgeo.classifiers.fitting import Fitter, Solution
from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.classifiers.suggestions import suggest
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, name_key
from rsgeo.core.windows import moved
from rsgeo.core.workers import one_blas_thread, open_workers
from rsgeo.encoders import FeatureCache
from rsgeo.features.extents import Extent, find_extents, make_sites
from rsgeo.features.models import load_models
from rsgeo.labels import Labels, read_classes, read_labels
from rsgeo.options import Options
from rsgeo.products import check_min_area
from rsgeo.rerun import earlier_runs
from rsgeo.scene import Failure, Overcast, Scene, open_scenes
from rsgeo.scene.masks import Masks
from rsgeo.scene.regions import read_polygons

log = logging.getLogger(__name__)

OVERCAST = 0.99
"""A date with more cloud shows too little ground to learn its part in a stack."""


class Job:
    """The opened inputs of one or several maps, and what their latest labels taught."""

    VERB = "map"

    def __init__(self, inputs: list[Any], classes: Any, options: Options) -> None:
        self.inputs, self.classes, self.options = inputs, classes, options
        self._listed = None if classes is None else read_classes(classes)
        self._saved = SavedClassifier.open(options.classifier) if options.classifier else None
        settled = self._saved.settle(options) if self._saved else options
        scenes, failures = self.open(settled)
        sites = make_sites(scenes, options.layer, options.stack)
        if self._saved:
            sites = [self._saved.accept(site, chosen_rgb=settled.rgb is not None) for site in sites]
        grids = [site.grid for site in sites]
        self.shapes = {
            name: read_polygons(given, f"--{name}", grids)
            for name, given in (("aoi", options.aoi), ("mask", Masks(options.mask).vectors))
            if given
        }
        self.extents = find_extents(sites, self.shapes.get("aoi"), failures)
        for extent in self.extents:
            check_min_area(extent.grid, options.min_area)
        self.several = len(self.extents) + len(failures) > 1
        runtime = Runtime(settled, load_models(settled), FeatureCache(), open_workers(options.scheduler))
        if self._saved:
            self._saved.check_models(runtime)
        self.fitter = Fitter(sites, failures, runtime, self._saved)
        self.labels: list[Any] = []
        self.read_at = time.time()
        self._solution: Solution | None = None

    def open(self, options: Options) -> tuple[list[Scene], list[Failure]]:
        scenes, failures = open_scenes(
            self.inputs, rgb=options.rgb, mask=options.mask, keep_clouds=options.keep_clouds
        )
        if not options.stack:
            return scenes, failures
        if errors := [failure.error for failure in failures if not isinstance(failure, Overcast)]:
            raise InputError("\n".join(errors))
        clear = [scene for scene in scenes if scene.cloud_share < OVERCAST] or scenes
        for source in [one.source for one in failures] + [one.source for one in scenes if one not in clear]:
            log.info("Leaving %s out of the stack: next to all of it is cloud.", source)
        return clear, []

    @property
    def is_fitted(self) -> bool:
        return self._solution is not None

    @property
    def solution(self) -> Solution:
        """With no call of `fit`, the map is from the names or the classifier."""
        return self._solution or self.fit(self.labels)

    @property
    def files(self) -> list[Path]:
        """Every input, none of which an output may replace."""
        sites = self.fitter.sites
        files = [file for site in sites for scene in site.scenes for file in scene.files]
        files += [file for site in sites for layer in site.layers for file in layer.files]
        named = paths_among([self.classes, self.options.classifier, *self.options.aoi])
        files += [Path(path.partition("|")[0]).expanduser() for path in named]
        return files + list(self._solution.labels.files if self._solution else ())

    def fit(self, labels: list[Any], classes: Any = None) -> Solution:
        legend, read_at = self._listed if classes is None else read_classes(classes), time.time()
        saved = self._saved.legend if self._saved else None
        if not (labels or legend or saved):
            raise InputError("Name the classes with --classes, or give --labels or a --classifier.")
        if self.options.label_field and not labels:
            raise InputError("--label-field names a field of --labels, which is missing.")
        grids = [site.grid for site in self.fitter.sites]
        table = read_labels(labels, field=self.options.label_field, legend=legend, grids=grids, saved=saved)
        solved = _solved_classes(table, labels, legend or saved)
        self._solution = None  # a fit that is cut short leaves the classifiers half changed
        with one_blas_thread():
            self._solution = self.fitter.fit(table, solved, {extent.site for extent in self.extents})
        self.labels, self.read_at = labels, read_at
        if classes is not None:
            self.classes, self._listed = classes, legend
        return self._solution

    def paint(
        self, extent: Extent, window: Window, step: int = 1, probabilities: bool = False
    ) -> Iterator[Painted]:
        """The parts of a window of a map, whose `classes` are places in the legend + 1, or 0 for none."""
        solution, top, left = self.solution, extent.window.row_off, extent.window.col_off
        values = (solution.solved + 1).astype(np.uint16)
        for part in solution.sites[extent.site].classifier.paint(
            moved(window, top, left), step, probabilities
        ):
            classes = values.take(part.classes)
            if self.options.min_confidence:
                classes *= part.confidence >= self.options.min_confidence
            valid = part.valid & extent.area.covers(part.window, step) if extent.area else part.valid
            percent = None
            if part.probabilities is not None:
                percent = np.zeros((len(solution.labels.legend), *valid.shape), np.uint8)
                percent[solution.solved] = part.probabilities * valid
            yield Painted(moved(part.window, -top, -left), classes, part.confidence, part.rgb, valid, percent)

    def suggest(self, extent: Extent, count: int, skip: Sequence[gpd.GeoSeries] = ()) -> gpd.GeoDataFrame:
        """Where a place lies on several scenes, its `scene` keeps the answer from teaching the others."""
        solution, sites = self.solution, self.fitter.sites
        fitted = solution.sites[extent.site]
        seen = [solution.labels.table.geometry[solution.applies[:, extent.site]], *skip]
        with one_blas_thread():
            points = suggest(fitted.classifier, extent, solution.legend, fitted.support, seen, count)
        return points.assign(scene=sites[extent.site].scenes[0].name) if len(sites) > 1 else points

    def overrides(self, extent: Extent) -> gpd.GeoDataFrame | None:
        solution = self.solution
        if not solution.labels.table["override"].any():
            return None
        overrides = solution.labels.overrides
        return overrides[solution.applies[overrides.index, extent.site]]


def label_inputs(labels: Any) -> list[Any]:
    return list(labels) if isinstance(labels, list | tuple) else [] if labels is None else [labels]


def paths_among(inputs: Sequence[Any]) -> list[str]:
    return [str(item) for item in inputs if isinstance(item, str | os.PathLike)]


def _solved_classes(labels: Labels, given: Sequence[Any], listed: Legend | None) -> np.ndarray:
    """The legend's places, less those that only an override names: their names must claim no other ground."""
    drawn = set(labels.overrides["index"]) - set(labels.indices) if labels.table["override"].any() else set()
    if drawn:
        known = [entry.name for entry in listed or ()]
        for _, settings, _ in earlier_runs(given):
            known += settings.get("solved", [entry.name for entry in labels.legend])
        drawn -= {place for place in drawn if name_key(labels.legend[place].name) in map(name_key, known)}
    return np.array([place for place in range(len(labels.legend)) if place not in drawn])
