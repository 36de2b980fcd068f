"""The accuracy statement of a map, and its exports."""

import math
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rsgeo.accuracy.mapset import MapSet
from rsgeo.accuracy.metrics import compute_metrics
from rsgeo.accuracy.references import REASONS, Comparison
from rsgeo.accuracy.report import format_area
from rsgeo.core.legend import Legend, grouped, name_key
from rsgeo.core.spreadsheet import write_csv
from rsgeo.products.areas import ClassArea, area_unit, group_areas

NO_CHANGE = "no change"


@dataclass(frozen=True)
class ClassAccuracy:
    """Accuracies and shares are in percent; a margin is half a 95% interval; None is undefined or unknown.

    `code` is None for a class of the reference that the map lacks.
    """

    name: str
    code: int | None
    map_count: int
    reference_count: int
    mapped_area_m2: float | None
    mapped_share: float | None
    users_accuracy: float | None
    producers_accuracy: float | None
    f1: float | None
    iou: float | None
    users_accuracy_margin: float | None
    producers_accuracy_margin: float | None
    adjusted_area_m2: float | None
    adjusted_area_margin_m2: float | None
    adjusted_share: float | None
    adjusted_share_margin: float | None


@dataclass(frozen=True)
class Assessment:
    """How well a map agrees with a reference, in percent. Without a reference the figures are None.

    With `weighting` "area", figures are estimates for the whole map from a stratified sample. With "count"
    they describe only the places compared. `counts` has a row for each map class and a column for each
    reference class, both in the order of `classes`. `changed_area_m2` is the error-adjusted area of all
    changes in a change map. `groups` holds the same figures for the upper level of a legend that has one.
    """

    map: Path
    reference: str | None
    overall_accuracy: float | None
    overall_accuracy_margin: float | None
    mean_iou: float | None
    weighting: Literal["area", "count"]
    unit: Literal["points", "pixels"]
    compared: int
    left_out: dict[str, int]
    classes: list[ClassAccuracy]
    counts: np.ndarray
    no_estimates_because: str | None
    notes: list[str]
    changed_area_m2: float | None = None
    changed_area_margin_m2: float | None = None
    groups: Assessment | None = None
    method: str = ""
    report: Path | None = None
    tables: tuple[Path, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The object that `rsgeo assess --json` prints."""
        plain = asdict(self)
        matrix = {"rows": "map", "columns": "reference", "classes": [entry.name for entry in self.classes]}
        matrix["counts"] = plain.pop("counts").tolist()
        return plain | {"confusion_matrix": matrix, "groups": self.groups and self.groups.as_dict()}

    def write_figures(self, path: Path) -> None:
        headings, rows = [field.name for field in fields(ClassAccuracy)], list(map(astuple, self.classes))
        if self.groups:
            headings.append("level")
            rows = [(*row, "class") for row in rows] + [(*astuple(c), "group") for c in self.groups.classes]
        write_csv(path, headings, rows)

    def write_matrix(self, path: Path) -> None:
        names = [entry.name for entry in self.classes]
        rows = ([name, *row] for name, row in zip(names, self.counts.tolist(), strict=True))
        write_csv(path, ["map (rows) / reference (columns)", *names], rows)


def summarise(maps: MapSet, comparison: Comparison, reference: str | None) -> Assessment:
    legend, areas = maps.legend, maps.census.areas
    classes = _summarise_level(maps, legend, areas, comparison, reference)
    if not any(entry.group for entry in legend):
        return classes
    upper = grouped(legend)[0], group_areas(legend, areas), comparison.by_group(legend)
    groups = _summarise_level(maps, *upper, reference)
    if {name_key(entry.group) for entry in legend} & set(map(name_key, comparison.names[len(legend) :])):
        return replace(
            groups, notes=[*groups.notes, "The reference names groups, so only groups are compared."]
        )
    return replace(classes, groups=replace(groups, notes=[]))


def _summarise_level(
    maps: MapSet, legend: Legend, areas: list[ClassArea], comparison: Comparison, reference: str | None
) -> Assessment:
    counts, estimates = comparison.counts, comparison.estimates
    metrics = compute_metrics(estimates.matrix if estimates else counts)
    notes = [*maps.notes, *comparison.notes]
    if left_out := comparison.describe_left_out():
        notes.append(f"Left out: {left_out}.")
    if unclassified := comparison.left_out["unclassified"]:
        strict = counts.trace() / (counts.sum() + unclassified)
        notes.append(f"With the unclassified {comparison.unit} counted as errors, {strict:.1%} are right.")

    measured = np.zeros((2, len(counts)))
    measured[:, : len(legend)] = np.transpose([(a.area_m2 or 0, 100 * a.share) for a in areas])
    margins, adjusted, shares = np.full((3, 2, len(counts)), np.nan)
    if estimates:
        margins[:] = estimates.users_margins, estimates.producers_margins
        adjusted[:] = estimates.areas, estimates.area_margins
        shares[:] = 100 * adjusted / estimates.areas.sum()
    if maps.grids[0].resolution is None:
        measured[0] = adjusted[:] = np.nan
    accuracies = metrics.users_accuracy, metrics.producers_accuracy, metrics.f1, metrics.iou
    table = np.transpose([*measured, *accuracies, *margins, *adjusted, *shares])
    codes = dict(enumerate(c.code for c in legend))
    classes = [
        ClassAccuracy(
            name, codes.get(k), int(counts[k].sum()), int(counts[:, k].sum()), *map(_known, table[k])
        )
        for k, name in enumerate(comparison.names)
    ]
    changed = margin = None
    unchanged = next((entry for entry in classes if name_key(entry.name) == NO_CHANGE), None)
    if unchanged and unchanged.adjusted_area_m2 is not None and (unit := area_unit([adjusted[0].sum()])):
        changed = float(adjusted[0].sum() - unchanged.adjusted_area_m2)
        margin = unchanged.adjusted_area_margin_m2  # the total is known, so both parts are equally unsure
        notes.append(f"Error-adjusted area of all changes: {format_area(changed, unit, margin)} {unit.name}.")
    return Assessment(
        map=maps.path,
        reference=reference,
        overall_accuracy=_known(metrics.overall_accuracy),
        overall_accuracy_margin=_known(estimates.overall_margin) if estimates else None,
        mean_iou=_known(metrics.mean_iou),
        weighting="area" if estimates else "count",
        unit=comparison.unit,
        compared=int(counts.sum()),
        left_out={reason: comparison.left_out[reason] for reason in REASONS},
        classes=classes,
        counts=counts,
        no_estimates_because=comparison.no_estimates_because,
        notes=notes,
        changed_area_m2=changed,
        changed_area_margin_m2=margin,
    )


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
