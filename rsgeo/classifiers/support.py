"""From a person's labels to the cells that teach each site, and what became of each label."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from rsgeo.classifiers.base import Classifier
from rsgeo.core.errors import InputError
from rsgeo.features.sites import Cells, Marked, Site
from rsgeo.labels import OTHER_SCENE, Labels
from rsgeo.solvers.picking import squared_distances, varied
from rsgeo.solvers.review import doubtful
from rsgeo.solvers.support import Support

log = logging.getLogger(__name__)

OUTSIDE = "outside the image"
ON_NODATA = "on nodata or masked pixels"
LEFT_OUT = "left out by --shots"
PICTURE_SIDE = 512
PICTURES_A_SHOT = 8
"""With --shots, how many pictures are encoded for each one that is kept."""
MISFIT = 1.3
"""How much nearer to another class than to its own a label is on one date, and the reverse on another."""
MOST_COMPARED = 3000


class Footprints(NamedTuple):
    """The pixels under some labels. `rows[i]` is the row of the labels' table that marked `marked[i]`."""

    marked: list[Marked]
    rows: list[int]


@dataclass
class Placed:
    """The labels on each site, the example pictures, and why other rows teach nothing."""

    sites: list[Footprints]
    pictures: Footprints
    applies: np.ndarray
    """Whether each row is meant for each site."""
    notes: dict[int, str] = field(default_factory=dict)


class Examples(NamedTuple):
    """Labelled cells, the row of the labels' table that each lies under, and their comparable features."""

    cells: Cells
    rows: np.ndarray
    comparable: np.ndarray

    @classmethod
    def read(cls, classifier: Classifier, footprints: Footprints) -> Examples:
        cells, items = classifier.examples(footprints.marked)
        return cls(cells, np.array(footprints.rows, int)[items], classifier.comparable(cells.features))

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        cells, rows, comparable = zip(*parts, strict=True)
        return cls(
            Cells(*map(np.concatenate, zip(*cells, strict=True))), *map(np.concatenate, (rows, comparable))
        )

    def of_rows(self, rows: np.ndarray) -> Examples:
        kept = np.isin(self.rows, rows)
        return Examples(self.cells.at(kept), self.rows[kept], self.comparable[kept])

    def means(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct rows, and the mean of each one's cells."""
        rows, owner, sizes = np.unique(self.rows, return_inverse=True, return_counts=True)
        means = np.zeros((len(rows), self.comparable.shape[1]), np.float32)
        np.add.at(means, owner, self.comparable / sizes[owner, None])
        return rows, means

    def support(self, labels: Labels, classes: np.ndarray) -> Support:
        """`classes` gives the solver's class for each place in the legend."""
        age = labels.table["revision"].to_numpy(int)[self.rows] * len(labels.table) + self.rows
        return Support(
            self.cells.features, classes[labels.indices[self.rows]], np.unique(age, return_inverse=True)[1]
        )


def place(labels: Labels, sites: Sequence[Site], limit: int | None) -> Placed:
    """Find the labels on the sites. It is quick, so misplaced labels are refused before the long work."""
    scenes = [scene for site in sites for scene in site.scenes]
    matrix = labels.scene_matrix(
        [(scene.name, scene.date) for scene in scenes], [scene.grid for scene in scenes]
    )
    columns = np.split(matrix, np.cumsum([len(site.dates) for site in sites])[:-1], axis=1)
    usable = labels.indices >= 0
    placed = Placed(
        [Footprints([], []) for _ in sites], Footprints([], []), np.array([c.any(1) for c in columns]).T
    )
    if limit == 0:
        placed.notes = dict.fromkeys(np.flatnonzero(usable).tolist(), LEFT_OUT)
        return placed
    for site, own, dates in zip(sites, placed.sites, columns, strict=True):
        patterns, pattern = np.unique(dates, axis=0, return_inverse=True)
        for number in np.flatnonzero(patterns.any(1)):
            seen = (
                site if patterns[number].all() else site.on_dates(np.flatnonzero(patterns[number]).tolist())
            )
            for row, rows, cols, _ in labels.footprints(site.grid, pattern.ravel() == number):
                own.marked.append(Marked(seen, np.column_stack([rows, cols])))
                own.rows.append(row)
    pictured = usable & labels.table["image"].notna().to_numpy()
    for index in np.unique(labels.indices[pictured]):
        rows = np.flatnonzero(pictured & (labels.indices == index))
        count = min(len(rows), PICTURES_A_SHOT * (limit or len(rows)))
        placed.notes |= dict.fromkeys(rows.tolist(), LEFT_OUT)
        for row in rows[np.linspace(0, len(rows) - 1, count).round().astype(int)].tolist():
            placed.pictures.marked.append(_picture(labels, row))
            placed.pictures.rows.append(row)
    found = [row for own in (*placed.sites, placed.pictures) for row in own.rows]
    placed.notes |= dict.fromkeys(np.flatnonzero(usable & ~pictured).tolist(), OUTSIDE)
    placed.notes |= dict.fromkeys(np.flatnonzero(usable & ~matrix.any(1)).tolist(), OTHER_SCENE)
    placed.notes |= dict.fromkeys(found, ON_NODATA)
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


def misfits(examples: dict[int, Examples], labels: Labels) -> dict[int, np.ndarray]:
    """For each site, the undated labels that look like another class there, but like their own on another."""
    fits = np.full((len(labels.indices), max(examples) + 1), np.nan)
    for number, own in examples.items():
        rows, means = own.means()
        judges = np.arange(0, len(rows), len(rows) // MOST_COMPARED + 1)
        for part in np.array_split(np.arange(len(rows)), len(rows) // MOST_COMPARED + 1):
            squares = squared_distances(means[part], means[judges]) + np.where(
                part[:, None] == judges, np.inf, 1e-9
            )
            same = labels.indices[rows[part], None] == labels.indices[rows[judges]]
            fellow, other = (np.where(kind, squares, np.inf).min(1, initial=np.inf) for kind in (same, ~same))
            known = np.isfinite(fellow + other)
            fits[rows[part[known]], number] = np.sqrt(other[known] / fellow[known])
    elsewhere = (fits > MISFIT).any(1) & ~labels.dated
    return {number: np.flatnonzero(elsewhere & (fits[:, number] < 1 / MISFIT)) for number in examples}


def report(notes: dict[int, str]) -> None:
    reasons = list(notes.values())
    for reason in (OUTSIDE, ON_NODATA, LEFT_OUT):
        if count := reasons.count(reason):
            level = logging.INFO if reason == LEFT_OUT else logging.WARNING
            log.log(level, "%s %s.", "1 label is" if count == 1 else f"{count:,} labels are", reason)


def _picture(labels: Labels, row: int) -> Marked:
    image = Image.fromarray(labels.read_image(row))
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    step = max(image.size) // 32 + 1
    return Marked(
        Site.of_picture(np.asarray(image)),
        np.mgrid[: image.height : step, : image.width : step].reshape(2, -1).T,
    )
