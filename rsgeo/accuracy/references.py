"""Compares a map with reference points, polygons or a raster."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import geopandas as gpd
import numpy as np
import shapely

from rsgeo.accuracy import design
from rsgeo.accuracy.estimates import Estimates, StratifiedSample, estimate
from rsgeo.accuracy.mapped import SHOT_MARGIN, Mapped
from rsgeo.accuracy.mapset import MapSet
from rsgeo.accuracy.metrics import cross_tabulate
from rsgeo.accuracy.truth import Truth, read_truth
from rsgeo.core.errors import InputError
from rsgeo.core.legend import NO_CLASS, Legend, grouped, has_names, name_key
from rsgeo.core.staging import same_file
from rsgeo.labels.inputs import LabelInput, raster_path
from rsgeo.labels.matching import as_code, match_labels, nearest_name, refuse_shifted
from rsgeo.labels.rasters import ClassRaster
from rsgeo.vectors import Source, in_pixels
from rsgeo.vectors.overlay import Overlay

MOST_CLASSES = 3000
DISPUTED = -2
COPY_AGREEMENT = 0.95
"""A copy of the `classes` layer differs from the map only where it was smoothed or generalised."""
OWN_LAYERS = (None, "classes", "shots")
REASONS = {
    "no_class": "features without a class",
    "no_geometry": "features without a geometry",
    "outside": "features outside the map",
    "disputed": "{unit} that the reference gives two classes",
    "shots": f"{{unit}} within {SHOT_MARGIN} pixels of a shot, or in a polygon that holds one",
    "unclassified": "{unit} that the map leaves unclassified",
}


@dataclass
class Comparison:
    """Counts of map (rows) against reference (columns).

    `names` starts with the map's classes and goes on with those that it lacks. `left_out` counts, by the
    keys of REASONS, what the reference has and the matrix does not. `drawn` is a random sample, with its
    points' classes in the map and in the reference.
    """

    names: list[str]
    unit: Literal["points", "pixels"] = "pixels"
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    drawn: tuple[StratifiedSample, np.ndarray, np.ndarray] | None = None
    no_estimates_because: str | None = design.NOT_A_SAMPLE

    def __post_init__(self) -> None:
        self.counts = np.zeros((len(self.names),) * 2, int)

    def add(self, mapped: np.ndarray, reference: np.ndarray, taught: np.ndarray) -> np.ndarray:
        """Count these places, and return which of them entered the matrix."""
        kept = reference != NO_CLASS
        for reason, out in [
            ("disputed", reference == DISPUTED),
            ("shots", taught),
            ("unclassified", mapped == NO_CLASS),
        ]:
            self.left_out[reason] += int(np.count_nonzero(kept & out))
            kept &= ~out
        self.counts += cross_tabulate(mapped[kept], reference[kept], len(self.names))
        return kept

    @property
    def estimates(self) -> Estimates | None:
        return estimate(*self.drawn, len(self.names)) if self.drawn else None

    def by_group(self, legend: Legend) -> Comparison:
        """The same comparison at the upper level of the map's legend."""
        groups, places = grouped(legend)
        names = [entry.name for entry in groups]
        for name in self.names[len(legend) :]:
            keys = [*map(name_key, names), name_key(name)]
            places.append(keys.index(keys[-1]))
            names += [name] * (places[-1] == len(names))
        to = np.array(places)
        drawn = (self.drawn[0], to[self.drawn[1]], to[self.drawn[2]]) if self.drawn else None
        merged = replace(self, names=names, drawn=drawn)
        np.add.at(merged.counts, np.ix_(to, to), self.counts)
        return merged

    def describe_left_out(self) -> str:
        counted = ((self.left_out[key], text.format(unit=self.unit)) for key, text in REASONS.items())
        return "; ".join(f"{text}: {count:,}" for count, text in counted if count)


def compare(maps: MapSet, reference: LabelInput, name: str, class_field: str | None) -> Comparison:
    """`name` stands for the reference in messages."""
    if not isinstance(reference, gpd.GeoDataFrame):
        source = Source.parse(reference)
        if any(_made_with(mapped, source) for mapped in maps.maps):
            raise _own_reference(name)
    if not raster_path(reference):
        truth = read_truth(reference, class_field, maps.legend, maps.grids, partial(_classes_at, maps))
        comparison = _compare_features(maps, truth, name)
    elif class_field in (None, "value"):
        raster = ClassRaster(reference, maps.legend, whole=True)
        comparison = _compare_raster(maps, raster, by_value=class_field is not None)
    else:
        raise InputError(f"{name} is a raster, so its only `field` is 'value', which matches by value.")
    if not comparison.counts.any():
        why = comparison.describe_left_out() or "it has no class on any pixel of the map"
        raise InputError(
            f"Nothing in {name} can be compared with the map ({why}). Give reference data that lies on "
            "the map and was not used to make it."
        )
    return comparison


def _made_with(mapped: Mapped, source: Source) -> bool:
    """Whether a file is the map, a part of it, or the labels that taught all of its ground."""
    own = [mapped.path]
    if mapped.file.version and source.layer in OWN_LAYERS:
        own.append(mapped.paths.geopackage)
    if mapped.taught_everywhere:
        own += [Path(str(labels)) for labels in mapped.file.settings.get("run", {}).get("labels", ())]
    return any(same_file(source.path, path) for path in own)


def _own_reference(reference: str | Path) -> InputError:
    return InputError(
        f"{reference} is this map, or one was made from the other, so it says nothing of the map's accuracy. "
        "Give independent reference data. `rsgeo sample` draws points to fill in."
    )


def _classes_at(maps: MapSet, points: gpd.GeoSeries) -> np.ndarray:
    classes = np.full(len(points), NO_CLASS)
    for mapped in maps.maps:
        xy = shapely.bounds(in_pixels(points, mapped.grid))[:, :2]
        if (on_map := _is_on(mapped, xy)).any():
            classes[on_map] = mapped.at(xy[on_map])[0]
    return classes


def _is_on(mapped: Mapped, points: np.ndarray) -> np.ndarray:
    return ((points >= 0) & (points < mapped.grid.shape[::-1])).all(axis=1)


def _compare_features(maps: MapSet, truth: Truth, name: str) -> Comparison:
    labelled, placed = truth.texts != "", truth.geometry.notna().to_numpy()
    reached, shapes = [], []  # for each map, the features on it and their shapes in its pixels
    for mapped in maps.maps:
        mapped.file.check_placeable(truth.geometry, name)
        # A pixel holds its top and left edges, so the map stops just short of its other two.
        frame = shapely.box(0, 0, mapped.grid.width - 1e-9, mapped.grid.height - 1e-9)
        every = in_pixels(truth.geometry, mapped.grid)
        reached.append(np.flatnonzero(labelled & shapely.intersects(frame, every)))
        shapes.append(every[reached[-1]])
    used, labels = (
        np.isin(np.arange(len(labelled)), np.concatenate(reached)),
        np.full(len(labelled), NO_CLASS),
    )
    comparison, labels[used] = _match(truth.texts[used], maps.legend, f"the field '{truth.field}' of {name}")
    comparison.left_out.update(
        no_class=int(np.sum(~labelled)),
        no_geometry=int(np.sum(labelled & ~placed)),
        outside=int(np.sum(labelled & placed & ~used)),
    )
    if (shapely.get_dimensions(np.concatenate(shapes)) == 0).all():
        _compare_points(comparison, maps, reached, shapes, labels, truth.draws)
        return comparison
    for mapped, rows, own in zip(maps.maps, reached, shapes, strict=True):
        overlay = Overlay(own, labels[rows])
        holders = Overlay(_holding(shapely.get_parts(own), mapped.taught))
        for window, strip in mapped.strips("Comparing"):
            highest, lowest = overlay.burn(window), overlay.burn(window, lowest=True)
            taught = mapped.near_shots.covers(window) | holders.covers(window)
            comparison.add(strip, np.where(highest == lowest, highest, DISPUTED), taught)
    if truth.is_map_layer and comparison.counts.trace() >= COPY_AGREEMENT * comparison.counts.sum():
        raise _own_reference(name)
    return comparison


def _holding(polygons: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """The polygons that a shot lies in or overlaps. A sliver along a shared border does not count."""
    cores = shapely.buffer(shots, -0.5)
    cores = np.where(shapely.is_empty(cores), shots, cores)
    return polygons[np.unique(shapely.STRtree(cores).query(polygons, "intersects")[0])]


def _compare_points(
    comparison: Comparison,
    maps: MapSet,
    reached: list[np.ndarray],
    shapes: list[np.ndarray],
    labels: np.ndarray,
    draws: np.ndarray,
) -> None:
    comparison.unit = "points"
    # A point of a random sample is a fair test wherever it fell, and is meant for the map it was drawn on.
    is_drawn = np.array([draw.startswith("rsgeo") for draw in draws], bool)
    homes = design.homes(draws, maps)
    compared: list[tuple[np.ndarray, ...]] = []
    for number, (mapped, rows) in enumerate(zip(maps.maps, reached, strict=True)):
        points, parts = shapely.get_coordinates(shapes[number], return_index=True)
        on_map = _is_on(mapped, points)  # a multipoint may straddle the edge
        comparison.left_out["outside"] += int(np.sum(~on_map))
        wanted = on_map & np.isin(homes[rows[parts]], (number, -1))
        points, owners = points[wanted], rows[parts[wanted]]
        classes, taught = mapped.at(points)
        taught |= ~is_drawn[owners] & mapped.near_shots.touches(points)
        kept = comparison.add(classes, labels[owners], taught)
        points[:, 1] += maps.first_rows[number]
        compared.append((owners[kept], points[kept], classes[kept]))
    owners, points, classes = (np.concatenate(column) for column in zip(*compared, strict=True))
    try:
        drawn, sample = design.recover_sample(draws[owners], points, maps)
    except design.Unsupported as reason:
        comparison.no_estimates_because = str(reason)
        return
    if strays := len(owners) - len(drawn):
        comparison.notes.append(
            f"Points that were added, moved or copied, and so have no weight: {strays:,}."
        )
    comparison.drawn, comparison.no_estimates_because = (sample, classes[drawn], labels[owners[drawn]]), None


def _compare_raster(maps: MapSet, raster: ClassRaster, *, by_value: bool) -> Comparison:
    file = raster.file
    by_name = not by_value and has_names(maps.legend) and has_names(file.legend)
    texts = np.array([entry.name if by_name else str(entry.code) for entry in raster.entries], object)
    comparison, labels = _match(texts, maps.legend, str(file.path))
    lookup = np.append(labels, NO_CLASS)
    for mapped in maps.maps:
        for window, strip in mapped.strips("Comparing"):
            comparison.add(strip, lookup[raster.read(mapped.grid, window)], mapped.near_shots.covers(window))
    alike = any((file.settings, file.legend) == (m.file.settings, m.file.legend) for m in maps.maps)
    if file.version and alike and comparison.counts.trace() == comparison.counts.sum():
        raise _own_reference(file.path)
    return comparison


def _match(texts: np.ndarray, legend: Legend, origin: str) -> tuple[Comparison, np.ndarray]:
    """An empty comparison over the classes of both sides, and the index in it of each text."""
    refuse_shifted(set(texts), legend, origin)
    labels, groups = match_labels(texts, legend), {name_key(entry.group) for entry in legend}
    foreign = {name_key(text): text for text in sorted(set(texts[labels < 0]), reverse=True)}
    extra = sorted(foreign.values())
    lacking = [text for text in extra if name_key(text) not in groups]
    if len(extra) + len(legend) > MOST_CLASSES or (extra and lacking == extra and (labels < 0).all()):
        listed = [f"{c.code} ({c.name})" if has_names(legend) else c.name for c in legend]
        raise InputError(
            f"The classes in {origin} ({_some(extra)}) are not the map's ({_some(listed)}). Give them the "
            "map's names or values, or choose another `field` (for a raster with names, 'value')."
        )
    places = {name_key(text): index for index, text in enumerate(extra, len(legend))}
    by_value = {text: legend[k].name for text, k in zip(texts, labels, strict=True) if k >= 0}
    labels[labels < 0] = [places[name_key(text)] for text in texts[labels < 0]]
    comparison = Comparison([c.name for c in legend] + extra)
    if pairs := [f"{text} = {name}" for text, name in by_value.items() if name_key(text) != name_key(name)]:
        comparison.notes.append(f"Classes were matched by value: {_some(sorted(pairs))}.")
    if lacking:
        hints = [
            f"'{text}'"
            if as_code(text) is not None
            else f"'{text}' (nearest: '{nearest_name(text, legend)}')"
            for text in lacking[:13]
        ]
        comparison.notes.append(
            f"The map lacks these reference classes, so they count as errors: {_some(hints)}."
        )
    return comparison, labels


def _some(texts: list[str]) -> str:
    return ", ".join(text[:80] for text in texts[:12]) + ", ..." * (len(texts) > 12)
