"""From a person's labels to the cells that teach each site, and what became of each label."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from rsgeo.classifiers.units import Clicks, Units
from rsgeo.core.errors import InputError
from rsgeo.features.sites import Cells, Marked, Site, place_keys
from rsgeo.labels import Labels, Unused
from rsgeo.solvers.picking import varied
from rsgeo.solvers.review import doubtful
from rsgeo.solvers.support import Support

log = logging.getLogger(__name__)

PICTURE_SIDE = 512
PICTURE_AREA = 16**2
"""A picture counts as much as a polygon of so many pixels, since not all of it shows its class."""
PICTURES_A_SHOT = 8
"""With a limit on shots, how many pictures are encoded for each one that is kept."""


class Footprints(NamedTuple):
    """Pixels under some labels. For each of `marked`: its row of the labels' table, and its whole area."""

    marked: list[Marked]
    rows: list[int]
    areas: list[float]

    def add(self, marked: Marked, row: int, area: float) -> None:
        self.marked.append(marked)
        self.rows.append(row)
        self.areas.append(area)


@dataclass
class Placed:
    """The labels on each site, the example pictures, and why other rows teach nothing."""

    sites: list[Footprints]
    pictures: Footprints
    applies: np.ndarray
    """Whether each row is meant for each site."""
    notes: dict[int, str] = field(default_factory=dict)


class Examples(NamedTuple):
    """Labelled units, with each one's row of the labels' table, weight and comparable features."""

    cells: Cells
    rows: np.ndarray
    weights: np.ndarray
    comparable: np.ndarray

    @classmethod
    def read(cls, units: Units, footprints: Footprints) -> Examples:
        cells, items, weights = units.under(footprints.marked, np.array(footprints.areas, float))
        return cls(cells, np.array(footprints.rows, int)[items], weights, units.comparable(cells.features))

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        cells, *others = zip(*parts, strict=True)
        return cls(Cells(*map(np.concatenate, zip(*cells, strict=True))), *map(np.concatenate, others))

    def of_rows(self, rows: np.ndarray) -> Examples:
        kept = np.isin(self.rows, rows)
        return Examples(self.cells.at(kept), self.rows[kept], self.weights[kept], self.comparable[kept])

    def means(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct rows, and the mean of each one's cells."""
        rows, owner, sizes = np.unique(self.rows, return_inverse=True, return_counts=True)
        means = np.zeros((len(rows), self.comparable.shape[1]), np.float32)
        np.add.at(means, owner, self.comparable / sizes[owner, None])
        return rows, means

    def support(self, labels: Labels, classes: np.ndarray) -> Support:
        """`classes` gives the solver's class for each place in the legend."""
        features, places, _ = self.cells
        return Support(
            features, classes[labels.indices[self.rows]], self.weights, self.rows, place_keys(places)
        )

    def clicks(self, labels: Labels, classes: np.ndarray) -> Clicks:
        """The labels that lie on a single unit, and speak for the ground around it."""
        single = np.flatnonzero((np.bincount(self.rows)[self.rows] == 1) & ~labels.sampled[self.rows])
        single = single[~labels.slivers(self.rows[single])]
        single = single[np.argsort(labels.table["revision"].to_numpy(int)[self.rows[single]], kind="stable")]
        return Clicks(self.cells.places[single], classes[labels.indices[self.rows[single]]])


def place(labels: Labels, sites: Sequence[Site], limit: int | None) -> Placed:
    """Find the labels on the sites. It is quick, so misplaced labels are refused before the long work."""
    scenes = [scene for site in sites for scene in site.scenes]
    matrix = labels.scene_matrix(
        [(scene.name, scene.date) for scene in scenes], [scene.grid for scene in scenes]
    )
    columns = np.split(matrix, np.cumsum([len(site.dates) for site in sites])[:-1], axis=1)
    usable = labels.indices >= 0
    placed = Placed(
        [Footprints([], [], []) for _ in sites],
        Footprints([], [], []),
        np.array([c.any(1) for c in columns]).T,
    )
    if limit == 0:
        placed.notes = dict.fromkeys(np.flatnonzero(usable).tolist(), Unused.OVER_LIMIT)
        return placed
    for site, own, dates in zip(sites, placed.sites, columns, strict=True):
        patterns, pattern = np.unique(dates, axis=0, return_inverse=True)
        for number in np.flatnonzero(patterns.any(1)):
            seen = (
                site if patterns[number].all() else site.on_dates(np.flatnonzero(patterns[number]).tolist())
            )
            for row, rows, cols, area in labels.footprints(site.grid, pattern.ravel() == number):
                own.add(Marked(seen, np.array([rows, cols]).T), row, area)
    pictured = usable & labels.table["image"].notna().to_numpy()
    for index in np.unique(labels.indices[pictured]):
        rows = np.flatnonzero(pictured & (labels.indices == index))
        count = min(len(rows), PICTURES_A_SHOT * (limit or len(rows)))
        placed.notes |= dict.fromkeys(rows.tolist(), Unused.OVER_LIMIT)
        for row in rows[np.linspace(0, len(rows) - 1, count).round().astype(int)].tolist():
            placed.pictures.add(_picture(labels, row), row, PICTURE_AREA)
    found = [row for own in (*placed.sites, placed.pictures) for row in own.rows]
    placed.notes |= dict.fromkeys(np.flatnonzero(usable & ~pictured).tolist(), Unused.OUTSIDE)
    placed.notes |= dict.fromkeys(np.flatnonzero(usable & ~matrix.any(1)).tolist(), Unused.OTHER_SCENE)
    placed.notes |= dict.fromkeys(found, Unused.ON_NODATA)
    if usable.any() and not found:
        raise InputError(
            f"None of the {usable.sum():,} labels of {labels.origin} lies on the image. "
            "Check that they are for this scene, and their coordinate system."
        )
    return placed


def within_limit(examples: Examples, labels: Labels, limit: int | None) -> Examples:
    """At most `limit` labels of each class: the newest, and among equally new ones the most varied."""
    if limit is None:
        return examples
    rows, means = examples.means()
    order = np.lexsort(means.T)  # by content, so that the rows' order does not choose among them
    rows, means = rows[order], means[order]
    classes, revisions = labels.indices[rows], labels.table["revision"].to_numpy()[rows]
    kept = np.zeros(len(rows), bool)
    for index in np.unique(classes):
        own = classes == index
        for revision in np.unique(revisions[own])[::-1]:
            rivals = np.flatnonzero(own & (revisions == revision))
            room = limit - int(np.sum(kept & own))
            if room < len(rivals):
                rivals = rivals[varied(means[rivals], room, means[kept & own])]
            kept[rivals] = True
    return examples.of_rows(rows[kept])


def mislabels(examples: Examples, labels: Labels) -> dict[int, str]:
    """A note for each label that lies among another class's."""
    rows, means = examples.means()
    return {
        int(rows[suspect]): f"possible mislabel: it looks like {labels.legend[other].name}"
        for suspect, other in doubtful(means, labels.indices[rows]).items()
    }


def report(notes: dict[int, str]) -> None:
    reasons = list(notes.values())
    for reason in (Unused.OUTSIDE, Unused.ON_NODATA, Unused.OVER_LIMIT):
        if count := reasons.count(reason):
            level = logging.INFO if reason == Unused.OVER_LIMIT else logging.WARNING
            log.log(level, "%s %s.", "1 label is" if count == 1 else f"{count:,} labels are", reason)


def _picture(labels: Labels, row: int) -> Marked:
    image = Image.fromarray(labels.read_image(row))
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    step = max(image.size) // 32 + 1
    return Marked(
        Site.of_picture(np.asarray(image)),
        np.mgrid[: image.height : step, : image.width : step].reshape(2, -1).T,
    )
