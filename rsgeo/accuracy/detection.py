"""Scores found objects against reference polygons."""

from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rsgeo.accuracy.truth import read_truth
from rsgeo.core.errors import InputError
from rsgeo.core.legend import OTHER, name_key
from rsgeo.core.spreadsheet import write_csv
from rsgeo.core.staging import same_file
from rsgeo.labels.corrections import saved_legend
from rsgeo.labels.entries import with_other
from rsgeo.labels.inputs import LabelInput
from rsgeo.labels.legends import extend_legend
from rsgeo.labels.matching import label_texts, match_labels, quoted
from rsgeo.vectors import Source, read_vector, repaired

LAYER = "objects"
MIN_IOU = 0.5
BOX_FILL = 0.99
"""References that fill so much of their bounding boxes were drawn as boxes."""


@dataclass(frozen=True)
class ObjectScore:
    """Counts of objects, and figures in percent. None is undefined."""

    name: str
    found: int
    reference_count: int
    matched: int
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, name: str, found: int, reference: int, matched: int) -> ObjectScore:
        wholes = found, reference, (found + reference) / 2
        return cls(name, found, reference, matched, *(100 * matched / n if n else None for n in wholes))


@dataclass(frozen=True)
class ObjectAssessment:
    """An object matches at most one reference polygon: one of its class, with an IoU over 0.5."""

    map: Path
    reference: str
    total: ObjectScore
    classes: list[ObjectScore]
    notes: list[str]
    tables: tuple[Path, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The object that `rsgeo assess --json` prints, with the figures of all classes at the top."""
        plain = asdict(self)
        del plain["total"]["name"]
        return plain.pop("total") | plain

    def write_figures(self, path: Path) -> None:
        write_csv(
            path, [field.name for field in fields(ObjectScore)], map(astuple, [*self.classes, self.total])
        )


def holds_objects(path: object) -> bool:
    source = Source.parse(path) if isinstance(path, str | Path) and ".gpkg" in str(path).lower() else None
    return source is not None and source.path.suffix.lower() == ".gpkg" and LAYER in source.layers()


def score_objects(path: str | Path, reference: LabelInput, name: str, field: str | None) -> ObjectAssessment:
    """`name` stands for the reference in messages."""
    source = Source.parse(path)
    if isinstance(reference, str | Path) and same_file(Source.parse(reference).path, source.path):
        raise InputError(f"{name} holds the objects themselves. Give independent reference polygons.")
    found = read_vector(source, layer=LAYER)
    if "class" not in found:
        raise InputError(
            f"The layer {LAYER} of {path} has no field 'class'. Pass what `rsgeo objects` wrote."
        )
    names = label_texts(found["class"])
    reviews = (
        label_texts(found["review"].astype("string").str.lower())
        if "review" in found
        else np.full(len(found), "")
    )
    counted = (reviews != "rejected") & (names != OTHER)
    found, names, is_example = found[counted], names[counted], reviews[counted] == "example"
    listed = saved_legend(source.metadata(LAYER), str(path)) or ()
    legend = with_other(extend_legend(listed, names[names != ""], str(path)))
    truth = read_truth(reference, field, legend)
    if legend and (match_labels(truth.texts, legend) < 0).all():
        raise InputError(
            f"The classes in {name} ({quoted(sorted({*truth.texts} - {''}))}) are not those of the objects "
            f"({quoted([entry.name for entry in legend])}). Rename them, or choose another `field`."
        )
    placed = truth.geometry.to_crs(found.crs) if truth.geometry.crs and found.crs else truth.geometry
    ours, theirs = found.geometry.to_numpy(), repaired(placed.to_numpy())
    places = match_labels(truth.texts, legend)
    classes = np.array(
        [legend[k].name if k >= 0 else text for k, text in zip(places, truth.texts, strict=True)]
    )
    wanted = ~np.isin([name_key(text) for text in classes], ["", OTHER])
    kept = wanted & (shapely.area(theirs) > 0)
    if not kept.any():
        raise InputError(f"{name} has no polygons. Objects are scored against outlines or boxes.")
    notes = [f"Features that are no polygons are left out: {np.sum(wanted & ~kept):,}."] * any(wanted & ~kept)
    theirs, classes = theirs[kept], classes[kept]
    if len(ours) and not shapely.box(*found.total_bounds).intersects(
        shapely.box(*shapely.total_bounds(theirs))
    ):
        raise InputError(f"{name} lies apart from all the objects. Check its place and coordinate system.")
    if (shapely.area(theirs) > BOX_FILL * shapely.area(shapely.envelope(theirs))).all():
        ours = shapely.envelope(ours)
        notes.append("The references are boxes, so they are compared with the objects' bounding boxes.")
    if is_example.any():
        unseen = ~np.isin(np.arange(len(theirs)), _close_pairs(ours[is_example], theirs)[1])
        ours, names, theirs, classes = ours[~is_example], names[~is_example], theirs[unseen], classes[unseen]
        notes.append(
            f"Examples that taught the search are left out, with their references: {is_example.sum():,}."
        )
    counts = {
        text: (len(a := ours[names == text]), len(b := theirs[classes == text]), _matches(a, b))
        for text in sorted({*names, *classes.tolist()} - {""})
    }
    total = ObjectScore.of("all", *np.sum([(0, 0, 0), *counts.values()], axis=0).tolist())
    return ObjectAssessment(
        source.path, name, total, [ObjectScore.of(k, *v) for k, v in counts.items()], notes
    )


def _matches(found: np.ndarray, reference: np.ndarray) -> int:
    """The most pairs that can be made, so that of two objects on one reference only one is right."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    i, j = _close_pairs(found, reference)
    pairs = csr_array((np.ones(len(i)), (i, j)), shape=(len(found), len(reference)))
    return int(np.sum(maximum_bipartite_matching(pairs) >= 0))


def _close_pairs(found: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    i, j = shapely.STRtree(reference).query(found)
    shared = shapely.area(shapely.intersection(found[i], reference[j]))
    close = shared > MIN_IOU * (shapely.area(found[i]) + shapely.area(reference[j]) - shared)
    return i[close], j[close]
