"""Fits a classifier to each site: from its own labels if they suffice, and else from the others' too."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rsgeo.classifiers import examples as labelled
from rsgeo.classifiers.chips import ChipUnits
from rsgeo.classifiers.classifier import Classifier, Posterior
from rsgeo.classifiers.examples import Examples, Placed
from rsgeo.classifiers.lessons import Lesson, Lessons
from rsgeo.classifiers.pixels import Pixels
from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.classifiers.suggestions import Picks, pick_shots
from rsgeo.classifiers.units import Clicks, Old, Runtime, Units
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, is_search
from rsgeo.features.brightness import Brightness
from rsgeo.features.sites import Site
from rsgeo.labels import Labels, OldMap, Unused, read_labels
from rsgeo.labels.entries import quoted
from rsgeo.options import MOST_PICKS
from rsgeo.scene import Failure
from rsgeo.solvers.adaptation import adapt, needs_adapting
from rsgeo.solvers.support import Support

log = logging.getLogger(__name__)

ENOUGH = 2
"""A site with so many labels of each class borrows none, since those of other scenes can then do harm."""
BORROWED = 0.25
"""The weight of a point on a scene that looks different."""
LEAST_OLD = 10
"""The points that even a small map to update is worth."""
OUTDATED = 0.01
"""The weight of a label from the map to update, which may be wrong."""


@dataclass(frozen=True)
class Fitted:
    """A site's classifier, what it was taught, the shots that the model picked, and each shot's run."""

    classifier: Classifier
    posterior: Posterior
    picks: Picks
    lessons: Lessons


@dataclass
class Solution:
    """`solved` are the places in the labels' legend of the classifiers' classes. `notes` go by row."""

    labels: Labels
    solved: np.ndarray
    applies: np.ndarray
    notes: dict[int, str]
    used: np.ndarray
    doubtful: int = 0
    sites: dict[int, Fitted] = field(default_factory=dict)

    @property
    def legend(self) -> Legend:
        """The classifiers' classes."""
        return tuple(self.labels.legend[place] for place in self.solved)

    @property
    def classes(self) -> np.ndarray:
        """The classifiers' class for each place in the labels' legend, or -1."""
        classes = np.full(len(self.labels.legend), -1)
        classes[self.solved] = np.arange(len(self.solved))
        return classes


class _Pool(NamedTuple):
    """Examples to borrow, and the cells of the scene that they look like."""

    examples: Examples
    home: np.ndarray


class Fitter:
    """Keeps each site's classifier, and so its features, while the labels change."""

    def __init__(
        self,
        sites: Sequence[Site],
        failures: list[Failure],
        runtime: Runtime,
        saved: SavedClassifier | None,
        old: OldMap | None,
    ) -> None:
        self.sites, self.failures, self.runtime, self._saved = sites, failures, runtime, saved
        self._old = old
        self._old_examples: dict[tuple[Units, Legend], tuple[Labels, Examples]] = {}
        self._failed: set[int] = set()
        self._kept: dict[tuple[int, str, int], Classifier] = {}

    @contextmanager
    def attempt(self, number: int) -> Iterator[None]:
        """Of several sites, one that cannot be read is set aside, and the others go on."""
        try:
            yield
        except InputError as error:
            if len(self._failed | {number}) == len(self.sites):
                raise InputError(
                    "\n".join([*(failure.error for failure in self.failures), str(error)])
                ) from error
            self._failed.add(number)
            self.failures.append(Failure(self.sites[number].scenes[0].source, str(error)))

    def fit(self, labels: Labels, solved: np.ndarray, mapped: set[int], paths: Sequence[str]) -> Solution:
        """Fit the sites that are `mapped`, and others with labels to lend. `paths` are the labels' files."""
        limit = self.runtime.options.shots
        placed = labelled.place(labels, self.sites, limit)
        solution = Solution(labels, solved, placed.applies, placed.notes, np.zeros(len(labels.indices), bool))
        rows: list[Sequence[int] | np.ndarray] = [footprints.rows for footprints in placed.sites]
        sizes = [len(one) for one in rows]
        lenders = [int(n) for n in np.argsort(np.negative(sizes), kind="stable") if sizes[n]]
        borrowing, classifiers, own = np.zeros(len(rows), bool), {}, {}
        # A second round is for sites that turn out to need others' labels, as their own lie under cloud.
        for first in (True, False):
            counts = np.array(
                [np.bincount(labels.indices[one], minlength=len(labels.legend)) for one in rows]
            )
            wanting = (counts < np.minimum(counts.max(0), ENOUGH)).any(1) & ~borrowing
            borrowing |= wanting
            for number in dict.fromkeys([*lenders, *sorted(mapped)]):
                with self.attempt(number):
                    if number not in self._failed and (first or wanting[number]):
                        teachers = [n for n in lenders if n not in self._failed] if borrowing[number] else []
                        classifiers[number] = self._classifier(number, teachers, bool(placed.pictures.rows))
                        own[number] = self._examples(number, classifiers[number].units, placed)
                        rows[number] = np.unique(own[number].rows)
        pools: dict[str, _Pool] = {}
        for number in own:
            with self.attempt(number):
                pool, bands = None, classifiers[number].units.space.settings["bands"]
                if borrowing[number] and (teachers := [n for n in lenders if n in own]):
                    pool = pools[bands] = pools.get(bands) or self._pool(teachers, bands, own, placed)
                used = self._examples_used(classifiers[number].units, own[number], pool, placed, solution)
                solution.sites[number] = self._fit_site(classifiers[number], *used, solution, paths)
        if not mapped & solution.sites.keys():
            raise InputError("\n".join(failure.error for failure in self.failures))
        self._report(solution)
        return solution

    def _classifier(self, number: int, teachers: Sequence[int], pictured: bool) -> Classifier:
        """With `teachers`, it shares the features of the first."""
        sensors = {self.sites[n].scenes[0].sensor for n in (number, *teachers)}
        bands = "embedding" if self.sites[number].scenes[0].kind == "embedding" else "all"
        if self._saved:
            bands = self._saved.space.settings["bands"]
        elif pictured or len(sensors) > 1:
            bands = "rgb"
        if pictured and bands != "rgb":
            raise InputError(
                "Example pictures show only red, green and blue, so they cannot add to a `classifier` of an "
                "image's bands. Mark the examples on the image."
            )
        return self._made(number, bands, teachers[0] if teachers else number)

    def _made(self, number: int, bands: str, lead: int) -> Classifier:
        """The classifier of a site, with the features of the site `lead`, or of the saved classifier."""
        key = number, bands, number if self._saved else lead
        if key not in self._kept:
            site, chips = self.sites[number], self.runtime.options.level == "chip"
            scene, space = site.scenes[0], self._saved.space if self._saved else None
            if scene.kind == "embedding" and (bands != "embedding" or chips):
                raise InputError(
                    f"{scene.source} holds embeddings, which are mapped per pixel, from labels on "
                    "embeddings. Map it apart from pictures and other imagery."
                )
            if bands == "rgb" and not chips and len(scene.band_names) > 3:
                log.info(
                    "Using only red, green and blue of %s, since its examples share no more.", scene.source
                )
            if key[2] != number:
                space, other = self._made(lead, bands, lead).units.space, self.sites[lead].scenes[0]
                if other.sensor == scene.sensor:
                    site = Site(site.grid, {0: Brightness.of(other).matched(scene)}, site.layers)
            units = (ChipUnits if chips else Pixels)(site, self.runtime, bands, space)
            self._kept[key] = Classifier(units, units.solver())
        return self._kept[key]

    def _examples(self, number: int, units: Units, placed: Placed) -> Examples:
        footprints = placed.sites[number]
        if units.site is not self.sites[number]:  # it is under another scene's stretch
            footprints = footprints._replace(marked=[m._replace(site=units.site) for m in footprints.marked])
        return Examples.read(units, footprints)

    def _pool(self, teachers: Sequence[int], bands: str, own: dict[int, Examples], placed: Placed) -> _Pool:
        """The examples of all the teachers, as they would look on the first."""
        lead, parts = self._made(teachers[0], bands, teachers[0]).units, list[Examples]()
        seen = np.zeros(len(placed.applies), bool)
        for teacher in teachers:
            units = self._made(teacher, bands, teachers[0]).units
            examples = self._examples(teacher, units, placed).of_rows(own[teacher].rows)
            shots = Support.of_points(examples.cells.features, examples.rows)
            features = _carried(shots, units.sample.features, lead).features
            examples = examples._replace(cells=examples.cells._replace(features=features))
            parts.append(examples.of_rows(examples.rows[~seen[examples.rows]]))
            seen[examples.rows] = True
        return _Pool(Examples.joined(parts), lead.sample.features)

    def _examples_used(
        self, units: Units, own: Examples, pool: _Pool | None, placed: Placed, solution: Solution
    ) -> tuple[Support, Clicks]:
        """A site's own examples, those that it borrows and the pictures, within the limit on shots."""
        labels, notes, classes = solution.labels, solution.notes, solution.classes

        def taken(examples: Examples) -> Examples:
            for row in np.unique(examples.rows).tolist():
                notes[row] = Unused.OVER_LIMIT if notes[row] == Unused.ON_NODATA else notes[row]
            examples = labelled.within_limit(examples, labels, self.runtime.options.shots)
            solution.used[examples.rows] = True
            return examples

        borrowed = []
        if pool:
            others = taken(pool.examples.of_rows(np.setdiff1d(pool.examples.rows, own.rows)))
            borrowed.append(_carried(others.support(labels, classes), pool.home, units))
        if self._old:
            borrowed.append(self._taught_by(Old(self._old, classes), units))
        if placed.pictures.rows:
            borrowed.append(taken(Examples.read(units, placed.pictures)).support(labels, classes))
        own = taken(own)
        notes |= labelled.mislabels(own, labels)
        return Support.joined([own.support(labels, classes), *borrowed]), own.clicks(labels, classes)

    def _fit_site(
        self,
        classifier: Classifier,
        support: Support,
        clicks: Clicks,
        solution: Solution,
        paths: Sequence[str],
    ) -> Fitted:
        labels, legend, units, saved = solution.labels, solution.legend, classifier.units, self._saved
        old = Old(self._old, solution.classes) if self._old else None
        lesson, lessons, home = Lesson.of(units.site, paths), Lessons([], np.empty(0, int)), None
        replaced = saved.lessons.replaced(lesson, saved.origin) if saved else []
        if saved:
            shots, lessons = saved.shots_for(legend, replaced)
            carried = _carried(shots, saved.home.queries, units)
            # A scene may hold few of the classes, unless adaptation, its labels or an old map show more.
            varied = carried is not shots or old or not _lacking(legend, support).size
            support = Support.joined([carried, support])
            home = None if varied else saved.home_for(legend, not _lacking(legend, support).size)
        lacking = _lacking(legend, support)
        if units.site.scenes[0].kind == "embedding" and lacking.size:
            raise InputError("Class names say nothing of embeddings. Give `labels` for every class.")
        home_side = self._saved.about.get("side", 0) if self._saved else 0
        posterior = classifier.fit(legend, support, clicks, home, old, home_side)

        firsts = np.unique(support.owners, return_index=True)[1]
        wanted = self._picks_wanted(labels) - np.bincount(support.labels[firsts], minlength=len(legend))
        picks = pick_shots(posterior, wanted.clip(0))
        if picks.used.any():
            posterior = classifier.fit(
                legend, Support.joined([support, picks.support]), clicks, home, old, home_side
            )
        elif len(support) and lacking.size:
            log.info(
                "These classes have no examples and rely on their names: %s.",
                quoted([legend[k].name for k in lacking], 20),
            )
        lessons = lessons.followed_by(lesson, replaced, len(posterior.support))
        return Fitted(classifier, posterior, picks, lessons)

    def _taught_by(self, old: Old, units: Units) -> Support:
        """A sample of the map to update, as weak labels."""
        if (key := (units, old.map.legend)) not in self._old_examples:
            grids = [units.site.grid]
            if (sample := old.map.sample(grids)).empty:
                raise InputError(
                    f"{old.map.origin} has no class on {units.site.scenes[0].source}. "
                    "Check that it is a map of this place, and its coordinate system."
                )
            labels = read_labels(sample, legend=old.map.legend, grids=grids)
            self._old_examples[key] = (
                labels,
                Examples.read(units, labelled.place(labels, [units.site], None).sites[0]),
            )
        labels, examples = self._old_examples[key]
        shots = examples.support(labels, old.classes)
        return replace(shots, weights=max(OUTDATED, min(1, LEAST_OLD / shots.weights.sum())) * shots.weights)

    def _picks_wanted(self, labels: Labels) -> int:
        """Beside labels, the model picks afresh only where it had picked before."""
        shots = self.runtime.options.shots
        if labels.picks or len(labels.table) or self._old:
            return labels.picks if shots is None or not labels.picks else min(shots, MOST_PICKS)
        if (shots or 0) > MOST_PICKS:
            raise InputError(f"The model picks at most {MOST_PICKS} shots a class, not {shots}.")
        return shots or 0

    def _report(self, solution: Solution) -> None:
        notes = solution.notes
        if Unused.ON_NODATA in notes.values() and not solution.used.any() and not self._saved:
            raise InputError(
                f"Every label of {solution.labels.origin} on the image lies on nodata, on cloud or under "
                "`mask`. Check those."
            )
        for row in np.flatnonzero(solution.used).tolist():
            if notes[row] == Unused.OVER_LIMIT:
                del notes[row]
        labelled.report(notes)
        solution.doubtful = sum(note.startswith("possible mislabel") for note in notes.values())
        if solution.doubtful:
            some = "1 label looks" if solution.doubtful == 1 else f"{solution.doubtful:,} labels look"
            log.warning("%s like another class. See the note field of the shots layer.", some)


def _lacking(legend: Legend, support: Support) -> np.ndarray:
    """The classes that rely on their names. The `other` of a search needs no shot."""
    return np.setdiff1d(np.arange(1 if is_search(legend) else len(legend)), support.labels)


def _carried(shots: Support, home: np.ndarray, to: Units) -> Support:
    """Shots from among the cells `home`, adapted to another scene. If it needs none, the very same object."""
    if not isinstance(to, Pixels) or not len(shots):
        return shots
    weights, moving = to.describer.usual_weights, to.describer.spectral_columns
    source, target = home * weights, to.sample.features * weights
    if not needs_adapting(source, target, moving):
        return shots
    features = adapt(shots.features * weights, source, target, moving) / weights
    return replace(shots, features=features, weights=BORROWED * shots.weights)
