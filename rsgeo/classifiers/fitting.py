"""Fits a classifier to each site: from its own labels if they suffice, and else from the others' too."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rsgeo.classifiers import support as labelled
from rsgeo.classifiers.base import Classifier, Runtime
from rsgeo.classifiers.chips import ChipClassifier
from rsgeo.classifiers.pixels import PixelClassifier
from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.classifiers.suggestions import Picks, pick_shots
from rsgeo.classifiers.support import Examples, Placed
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, is_search
from rsgeo.features.brightness import Brightness
from rsgeo.features.sites import Site
from rsgeo.labels import Labels
from rsgeo.labels.entries import quoted
from rsgeo.options import MOST_PICKS
from rsgeo.scene import Failure
from rsgeo.solvers.adaptation import adapt, are_alike
from rsgeo.solvers.support import GUESS, Support

log = logging.getLogger(__name__)

ENOUGH = 2
"""A site with so many labels of each class borrows none, since those of other scenes can then do harm."""


@dataclass(frozen=True)
class Fitted:
    """A site's classifier, the support that it was given, and the shots that the model picked."""

    classifier: Classifier
    support: Support
    picks: Picks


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


class _Pool(NamedTuple):
    """Examples to borrow, and the cells of the scene that they look like."""

    examples: Examples
    home: np.ndarray


class Fitter:
    """Keeps each site's classifier, and so its features, while the labels change."""

    def __init__(
        self, sites: Sequence[Site], failures: list[Failure], runtime: Runtime, saved: SavedClassifier | None
    ) -> None:
        self.sites, self.failures, self.runtime, self._saved = sites, failures, runtime, saved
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

    def fit(self, labels: Labels, solved: np.ndarray, mapped: set[int]) -> Solution:
        """Fit the sites that are `mapped`, and any others that have labels to lend."""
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
                        own[number] = self._examples(number, classifiers[number], placed)
                        rows[number] = np.unique(own[number].rows)
        if len(own) > 1:
            self._set_misfits_aside(own, solution)
        pools: dict[str, _Pool] = {}
        for number in own:
            with self.attempt(number):
                pool, bands = None, classifiers[number].space.settings["bands"]
                if borrowing[number] and (teachers := [n for n in lenders if n in own]):
                    pool = pools[bands] = pools.get(bands) or self._pool(teachers, bands, own, placed)
                solution.sites[number] = self._fit_site(
                    classifiers[number], own[number], pool, placed, solution
                )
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
                "Example pictures show only red, green and blue, so they cannot add to a --classifier of an "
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
                space, other = self._made(lead, bands, lead).space, self.sites[lead].scenes[0]
                if other.sensor == scene.sensor:
                    site = Site(site.grid, {0: Brightness.of(other).matched(scene)}, site.layers)
            self._kept[key] = (ChipClassifier if chips else PixelClassifier)(site, self.runtime, bands, space)
        return self._kept[key]

    def _examples(self, number: int, classifier: Classifier, placed: Placed) -> Examples:
        footprints = placed.sites[number]
        if classifier.site is not self.sites[number]:  # it is under another scene's stretch
            footprints = footprints._replace(
                marked=[m._replace(site=classifier.site) for m in footprints.marked]
            )
        return Examples.read(classifier, footprints)

    def _pool(self, teachers: Sequence[int], bands: str, own: dict[int, Examples], placed: Placed) -> _Pool:
        """The examples of all the teachers, as they would look on the first."""
        lead, parts = self._made(teachers[0], bands, teachers[0]), list[Examples]()
        seen = np.zeros(len(placed.applies), bool)
        for teacher in teachers:
            classifier = self._made(teacher, bands, teachers[0])
            examples = self._examples(teacher, classifier, placed).of_rows(own[teacher].rows)
            features = _carried(examples.cells.features, classifier.cells.features, lead)[0]
            examples = examples._replace(cells=examples.cells._replace(features=features))
            parts.append(examples.of_rows(examples.rows[~seen[examples.rows]]))
            seen[examples.rows] = True
        return _Pool(Examples.joined(parts), lead.cells.features)

    def _set_misfits_aside(self, own: dict[int, Examples], solution: Solution) -> None:
        for number, rows in labelled.misfits(own, solution.labels).items():
            if len(rows):
                name = self.sites[number].scenes[0].name
                own[number] = own[number].of_rows(np.setdiff1d(own[number].rows, rows))
                solution.notes |= dict.fromkeys(rows.tolist(), f"fits another date, so not used on {name}")
                log.warning(
                    "%d undated label(s) fit another date but not %s, and are not used there. See the note "
                    "field of the shots layer, or give the labels a date field.",
                    len(rows),
                    name,
                )

    def _fit_site(
        self, classifier: Classifier, own: Examples, pool: _Pool | None, placed: Placed, solution: Solution
    ) -> Fitted:
        labels, legend, notes = solution.labels, solution.legend, solution.notes
        classes = np.full(len(labels.legend), -1)
        classes[solution.solved] = np.arange(len(legend))

        def taken(examples: Examples) -> Examples:
            for row in np.unique(examples.rows).tolist():
                notes[row] = labelled.LEFT_OUT if notes[row] == labelled.ON_NODATA else notes[row]
            examples = labelled.within_limit(examples, labels, self.runtime.options.shots)
            solution.used[examples.rows] = True
            return examples

        lent = []
        if pool:
            others = pool.examples.of_rows(np.setdiff1d(pool.examples.rows, own.rows))
            lent.append((taken(others).support(labels, classes), pool.home))
        if self._saved:
            lent.insert(0, (self._saved.support_for(legend), self._saved.home))
        borrowed, homes = own.of_rows(np.empty(0, int)).support(labels, classes), []
        for shots, cells in lent:
            features, moved = _carried(shots.features, cells, classifier)
            borrowed = borrowed.then(replace(shots, features=features))
            homes += [] if moved is None else [moved]
        if placed.pictures.rows:
            borrowed = borrowed.then(
                taken(Examples.read(classifier, placed.pictures)).support(labels, classes)
            )
        own = taken(own)
        notes |= labelled.mislabels(own, labels)
        shots, elsewhere = own.support(labels, classes), np.full((len(borrowed), 2), -1)
        # The solver trusts the first labels most. A few labels of some classes are likely corrections.
        if np.isin(borrowed.labels, shots.labels).all():
            support, clicked, home = shots.then(borrowed), np.concatenate([own.cells.places, elsewhere]), None
        else:
            support, clicked = borrowed.then(shots), np.concatenate([elsewhere, own.cells.places])
            home = homes[0] if homes else None
        lacking = np.setdiff1d(np.arange(1 if is_search(legend) else len(legend)), support.labels)
        if classifier.site.scenes[0].kind == "embedding" and lacking.size:
            raise InputError("Class names say nothing of embeddings. Give --labels for every class.")
        classifier.fit(legend, support, clicked, home)

        firsts = np.unique(support.owners, return_index=True)[1]
        wanted = self._picks_wanted(labels) - np.bincount(support.labels[firsts], minlength=len(legend))
        picks = pick_shots(classifier, wanted.clip(0), legend)
        if picks.used.any():
            guessed = Support(picks.cells.features, picks.classes, np.full(len(picks.classes), GUESS))[
                picks.used
            ]
            classifier.fit(
                legend, support.then(guessed), np.concatenate([clicked, np.full((len(guessed), 2), -1)]), home
            )
        elif len(support) and lacking.size:
            log.info(
                "These classes have no examples and rely on their names: %s.",
                quoted([legend[k].name for k in lacking], 20),
            )
        return Fitted(classifier, support, picks)

    def _picks_wanted(self, labels: Labels) -> int:
        """Beside labels, the model picks afresh only where it had picked before."""
        shots = self.runtime.options.shots
        if labels.picks or len(labels.table):
            return labels.picks if shots is None or not labels.picks else min(shots, MOST_PICKS)
        if (shots or 0) > MOST_PICKS:
            raise InputError(f"The model picks at most {MOST_PICKS} shots a class, not {shots}.")
        return shots or 0

    def _report(self, solution: Solution) -> None:
        notes = solution.notes
        if labelled.ON_NODATA in notes.values() and not solution.used.any() and not self._saved:
            raise InputError(
                f"Every label of {solution.labels.origin} on the image lies on nodata, on cloud or under "
                "--mask. Check those."
            )
        for row in np.flatnonzero(solution.used).tolist():
            if notes[row] == labelled.LEFT_OUT:
                del notes[row]
        labelled.report(notes)
        solution.doubtful = sum(note.startswith("possible mislabel") for note in notes.values())
        if solution.doubtful:
            some = "1 label looks" if solution.doubtful == 1 else f"{solution.doubtful:,} labels look"
            log.warning("%s like another class. See the note field of the shots layer.", some)


def _carried(shots: np.ndarray, home: np.ndarray, to: Classifier) -> tuple[np.ndarray, np.ndarray | None]:
    """Shots and their scene's cells as they would look on another. The cells are None if it is alike."""
    if not isinstance(to, PixelClassifier) or not len(shots):
        return shots, None
    weights = to.describer.usual_weights
    source, target = home * weights, to.cells.features * weights
    if are_alike(source, target):
        return shots, None
    shots, source = adapt(shots * weights, source, target, to.describer.groups[0].width)
    return shots / weights, source / weights
