"""Joins the stages of a map: scenes, features, labels and solver."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress, pairwise, starmap
from operator import attrgetter
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from rsgeo.classifiers.classifier import Posterior
from rsgeo.classifiers.fitting import Fitter, Solution
from rsgeo.classifiers.matching import matched
from rsgeo.classifiers.parcels import Verdicts
from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.classifiers.stencil import Stencil, on_grid
from rsgeo.classifiers.suggestions import suggest
from rsgeo.classifiers.units import Painted, Runtime
from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, has_names, name_key
from rsgeo.core.windows import moved
from rsgeo.core.workers import one_blas_thread, open_workers
from rsgeo.encoders import FeatureCache
from rsgeo.features.alignment import aligned, common_grid
from rsgeo.features.alteration import Alteration
from rsgeo.features.changed import QUIET, WHERE_CHANGED, as_where, asks_where, with_guesses
from rsgeo.features.extents import Extent, find_extents, make_sites
from rsgeo.features.label_dates import with_dates
from rsgeo.features.models import load_models
from rsgeo.features.sites import Site
from rsgeo.labels import Labels, OldMap, read_classes, read_labels
from rsgeo.options import Options
from rsgeo.products import check_min_area
from rsgeo.products.changes import MOST_UPDATED_CLASSES
from rsgeo.register import Register
from rsgeo.rerun import earlier_runs
from rsgeo.scene import Empty, Failure, Scene, open_scenes
from rsgeo.scene.masks import Masks
from rsgeo.scene.regions import read_polygons

log = logging.getLogger(__name__)

OVERCAST = 0.99
"""A date with more cloud shows too little ground to learn its part in a stack."""


class Job:
    """The opened inputs of one or several maps, and what their latest labels taught."""

    def __init__(self, inputs: list[Any], classes: Any, options: Options, change: bool = False) -> None:
        self.inputs, self.classes, self.options, self.change = inputs, classes, options, change
        self._listed = None if classes is None else read_classes(classes)
        self._saved = SavedClassifier.open(options.classifier) if options.classifier else None
        settled = self._saved.settle(options) if self._saved else options
        opened = partial(open_scenes, rgb=settled.rgb, mask=settled.mask, keep_clouds=settled.keep_clouds)
        self.scenes, self._failures = opened(inputs)
        if change and len(self.scenes) == 1 < len(inputs) and not self._failures:
            # Dates of a single band were taken for the bands of one image.
            self.scenes = [scene for one in inputs for scene in opened([one])[0]]
        stack = options.stack or (not change and settled.level == "pixel" and _are_one_stack(self.scenes))
        if stack or change:
            self.scenes, self._failures = _clear_dates(self.scenes, self._failures), []
        if change:
            self.scenes = _to_compare(self.scenes, options, in_order=len(inputs) > 1)
        sites = make_sites(self.scenes, options.layer, stack)
        grids = [site.grid for site in sites]
        self.shapes = {
            name: read_polygons(given, f"--{name}", grids)
            for name, given in (("aoi", options.aoi), ("mask", Masks(options.mask).vectors))
            if given
        }
        self.old_source = options.update
        self.old = self._read_old(grids) if options.update else None
        if self.old and (change or settled.level == "chip"):
            raise InputError(
                "`update` brings one map up to date, pixel by pixel. It takes neither chips nor change."
            )
        if options.parcels is not None and (change or settled.level == "chip" or self.old):
            raise InputError(
                "`parcels` takes neither chips, change nor `update`. "
                "To check the classes that parcels had before, give those as `labels`."
            )
        self.register = None if options.parcels is None else Register(options.parcels, grids)
        self._verdicts: WeakKeyDictionary[Posterior, Verdicts] = WeakKeyDictionary()
        self._runtime = Runtime(
            settled, load_models(settled), FeatureCache(), open_workers(options.scheduler)
        )
        if self._saved:
            self._saved.check_models(self._runtime)
        self._sites, self._unguided = sites, False
        self._use(change and self._saved is not None and asks_where(self._saved.legend))
        self.labels: list[Any] = []
        self.read_at = time.time()
        self._solution: Solution | None = None

    def _read_old(self, grids: Sequence[Grid]) -> OldMap:
        """`label_field` may name the field of the old map's polygons, of the labels, or of both."""
        read = partial(OldMap, self.old_source, self._listed, grids=grids)
        if self.options.label_field:
            with suppress(InputError):
                return read(field=self.options.label_field)
        return read()

    def move_old(self, source: str) -> None:
        """Read the map to update from a copy from now on."""
        self.old_source, self._solution = source, None
        self.old = self._read_old([site.grid for site in self._sites])
        self._use(False)

    def _use(self, maps_where: bool) -> None:
        """Map each site or, for where the ground changed, one site of all the dates and their alteration."""
        sites, options = self._sites, self._runtime.options
        if maps_where:
            if options.level == "chip":
                raise InputError("Where the ground changed is mapped by pixel. Set `detail` to pixel.")
            layers: Any = (*sites[0].layers, self.alteration)
            sites = [Site(sites[0].grid, dict(enumerate(self.scenes)), layers)]
        if self._saved:
            sites = [matched(self._saved, site, chosen_rgb=options.rgb is not None) for site in sites]
        self.extents = find_extents(sites, self.shapes.get("aoi"), self._failures)
        for extent in self.extents:
            check_min_area(extent.grid, options.min_area)
        self.several = len(self.extents) + len(self._failures) > 1
        self.fitter, self.maps_where = (
            Fitter(sites, self._failures, self._runtime, self._saved, self.old),
            maps_where,
        )

    @cached_property
    def steps(self) -> list[Alteration | None]:
        """How each scene differs from the next, if they share a grid."""
        return [*starmap(Alteration.fit, pairwise(self.scenes))]

    @cached_property
    def alteration(self) -> Alteration:
        """How the last date differs from the first."""
        first, *between, last = self.scenes
        if found := Alteration.fit(first, last) if between else self.steps[0]:
            return found
        raise InputError(
            f"{first.source} and {last.source} have next to no clear ground in common. "
            "Check that they show one place, or choose a date with less cloud."
        )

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
        files += self.old.files if self.old else ()
        files += self.register.files if self.register else ()
        return files + list(self._solution.labels.files if self._solution else ())

    def fit(self, labels: list[Any], classes: Any = None) -> Solution:
        legend, read_at = self._listed if classes is None else read_classes(classes), time.time()
        saved = self.old.legend if self.old else self._saved.legend if self._saved else None
        if self.old and any(
            "update" in settings.get("run", {}).get("options", {}) or not has_names(self.old.legend)
            for _, settings, _ in earlier_runs(labels)
        ):
            saved = None  # the labels' map has the legend that names the old map's classes
        if not (labels or legend or saved or self.change):
            raise InputError("Name the classes with `classes`, or give `labels` or a `classifier`.")
        if self.options.label_field and not (labels or self.old):
            raise InputError("`label_field` names a field of `labels`, which is missing.")
        grids = [site.grid for site in self.fitter.sites]
        listed = legend if labels or legend or saved else WHERE_CHANGED
        table = read_labels(labels, field=self.options.label_field, legend=listed, grids=grids, saved=saved)
        if self.change and asks_where(table.legend) != self.maps_where:
            self._solution = None
            self._use(not self.maps_where)
        if self.maps_where:
            table = as_where(table)
            self._unguided = not (saved or (table.indices == 1).any())
            table = table if saved else with_guesses(table, self.alteration)
        elif labels and len(grids) > 1 and len(set(grids)) == 1:
            table = with_dates(table, self.scenes, self.steps)
        if self.old:
            if len(table.legend) > MOST_UPDATED_CLASSES:
                raise InputError(
                    f"`update` takes at most {MOST_UPDATED_CLASSES} classes, not {len(table.legend):,}. "
                    f"Check that {self.old.origin} is a map of classes, or merge some."
                )
            self.old.match(table.legend)
        solved = _solved_classes(table, labels, legend or saved)
        with one_blas_thread():
            self._solution = self.fitter.fit(
                table, solved, {extent.site for extent in self.extents}, paths_among(labels)
            )
        if table.holds is not None:
            for row in np.flatnonzero(~table.holds.all(1)).tolist():
                others = ", ".join(scene.name for scene in compress(self.scenes, ~table.holds[row]))
                self._solution.notes[row] = f"fits another date, so not used on {others}"
        self.labels, self.read_at = labels, read_at
        if classes is not None:
            self.classes, self._listed = classes, legend
        return self._solution

    @property
    def checks_parcels(self) -> bool:
        """Whether the register is among the labels, or was among those of the labels' map."""
        return self.register is not None and (
            self.register.is_among(self.labels)
            or any(settings.get("checks_parcels") for _, settings, _ in earlier_runs(self.labels))
        )

    def verdicts(self, solution: Solution, site: int) -> Verdicts:
        """The classes of a site's parcels."""
        assert self.register
        if (posterior := solution.sites[site].posterior) not in self._verdicts:
            with one_blas_thread():
                self._verdicts[posterior] = self.register.solve(solution, site, self.checks_parcels)
        return self._verdicts[posterior]

    def paint(
        self,
        extent: Extent,
        window: Window,
        step: int = 1,
        probabilities: bool = False,
        solution: Solution | None = None,
    ) -> Iterator[Painted]:
        """The parts of a window of a map, whose `classes` are places in the legend + 1, or 0 for none."""
        solution, top, left = solution or self.solution, extent.window.row_off, extent.window.col_off
        values = (solution.solved + 1).astype(np.uint16)
        stencil = self.verdicts(solution, extent.site).stencil if self.register else None
        if self.old:
            stencil = _corrections(solution, extent.site)
        for part in solution.sites[extent.site].posterior.paint(
            moved(window, top, left), step, probabilities
        ):
            if stencil:
                part = stencil.over(part, step)
            if self.maps_where and self._unguided:
                part = _unchanged(part, self.alteration.ratio(part.window, step) < QUIET)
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
        drawn = solution.applies[:, extent.site] & ~solution.labels.sampled
        seen = [solution.labels.table.geometry[drawn], *skip]
        with one_blas_thread():
            points = suggest(solution.sites[extent.site].posterior, extent, seen, count)
        return points.assign(scene=sites[extent.site].scenes[0].name) if len(sites) > 1 else points

    def overrides(self, extent: Extent) -> gpd.GeoDataFrame | None:
        solution = self.solution
        if not solution.labels.table["override"].any():
            return None
        overrides = solution.labels.overrides
        return overrides[solution.applies[overrides.index, extent.site]]


def _corrections(solution: Solution, site: int) -> Stencil:
    """The labels that are polygons, newer and smaller on top. In an update they overrule the old map."""
    labels, grid = solution.labels, solution.sites[site].posterior.units.site.grid
    shapes = on_grid(labels.table.geometry, grid)
    areas = shapely.area(shapes)
    rows = np.lexsort([labels.indices, -areas, labels.table["revision"]])
    rows = rows[(solution.used & solution.applies[:, site] & (areas > 0))[rows]]
    return Stencil(shapes[rows], (labels.indices[rows, None] == solution.solved).astype(np.float32))


def _unchanged(part: Painted, where: np.ndarray) -> Painted:
    part.classes[where], part.confidence[where] = 0, 1
    if part.probabilities is not None:
        part.probabilities[:, where] = [[100], [0]]
    return part


def _are_one_stack(scenes: Sequence[Scene]) -> bool:
    """Dates that are the bands of one file give one map."""
    return len(scenes) > 1 and all(scene.stacked and scene.files == scenes[0].files for scene in scenes)


def _clear_dates(scenes: list[Scene], failures: Sequence[Failure]) -> list[Scene]:
    """Every date must open, but those that show no ground are dropped."""
    if errors := [failure.error for failure in failures if not isinstance(failure, Empty)]:
        raise InputError("\n".join(errors))
    clear = [scene for scene in scenes if scene.cloud_share < OVERCAST] or scenes
    for source in [one.source for one in failures] + [one.source for one in scenes if one not in clear]:
        log.warning("Leaving out %s: next to all of it is cloud or nodata.", source)
    return clear


def _to_compare(scenes: list[Scene], options: Options, in_order: bool) -> list[Scene]:
    """The dates of a change map, aligned. A folder or a cube is not `in_order`, and is sorted."""
    if options.stack:
        raise InputError("`stack` makes one map of several dates, so it cannot show change. Leave it out.")
    if len(scenes) < 2:
        raise InputError(
            f"Change takes two dates or more, and there is only {scenes[0].source}. Add another."
        )
    if not in_order and all(scene.date for scene in scenes):
        scenes = sorted(scenes, key=attrgetter("date"))
    for first, second in pairwise(scenes):
        if first.date and second.date and first.date > second.date:
            raise InputError(
                f"{first.source} is of {first.date}, and {second.source} of {second.date}. "
                "Give the earlier image first."
            )
    grids, sources = [scene.grid for scene in scenes], [scene.source for scene in scenes]
    return aligned(scenes, common_grid(grids, sources, extend=len(scenes) > 2))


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
