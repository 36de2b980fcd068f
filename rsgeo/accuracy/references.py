"""Compares a map with reference points, polygons or a raster."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import geopandas as gpd
import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from rsgeo.accuracy import design
from rsgeo.accuracy.estimates import Estimates, estimate
from rsgeo.accuracy.mapped import SHOT_MARGIN, Mapped
from rsgeo.accuracy.metrics import cross_tabulate
from rsgeo.core.errors import InputError
from rsgeo.core.legend import NO_CLASS, Legend, name_key
from rsgeo.core.mapfile import MapFile, class_indices, open_raster, read_map
from rsgeo.core.staging import same_file
from rsgeo.labels import find_class_field, label_texts, match_labels, nearest_name
from rsgeo.labels.matching import as_code
from rsgeo.scene.regions import is_raster
from rsgeo.vectors import Source, in_pixels, place, plain_frame, read_vector
from rsgeo.vectors.overlay import Overlay

MOST_CLASSES = 3000
DISPUTED = -2
IN_MEMORY = "the reference table"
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
    keys of REASONS, what the reference has and the matrix does not.
    """

    names: list[str]
    unit: Literal["points", "pixels"] = "pixels"
    notes: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    estimates: Estimates | None = None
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

    def describe_left_out(self) -> str:
        counted = ((self.left_out[key], text.format(unit=self.unit)) for key, text in REASONS.items())
        return "; ".join(f"{text}: {count:,}" for count, text in counted if count)


def compare(mapped: Mapped, reference: str | Path | gpd.GeoDataFrame, class_field: str | None) -> Comparison:
    if isinstance(reference, gpd.GeoDataFrame):
        table, reference = place(plain_frame(reference, IN_MEMORY), IN_MEMORY, [mapped.grid]), IN_MEMORY
        comparison = _compare_features(mapped, table, reference, class_field)
    elif not is_raster(reference):
        source = Source.parse(reference)
        if (
            mapped.file.version
            and same_file(source.path, mapped.paths.geopackage)
            and source.layer in OWN_LAYERS
        ):
            raise _own_reference(reference)
        comparison = _compare_features(
            mapped, read_vector(reference, grids=[mapped.grid]), reference, class_field
        )
    elif class_field in (None, "value"):
        file = read_map(reference, codes=[c.code for c in mapped.legend])
        comparison = _compare_raster(mapped, file, by_value=class_field is not None)
        alike = file.version and (file.settings, file.legend) == (mapped.file.settings, mapped.legend)
        if same_file(file.path, mapped.path) or (
            alike and comparison.counts.trace() == comparison.counts.sum()
        ):
            raise _own_reference(reference)
    else:
        raise InputError(f"{reference} is a raster, so its only --field is 'value', which matches by value.")
    if not comparison.counts.any():
        why = comparison.describe_left_out() or "it has no class on any pixel of the map"
        raise InputError(
            f"Nothing in {reference} can be compared with the map ({why}). Give reference data that lies on "
            "the map and was not used to make it."
        )
    return comparison


def _own_reference(reference: str | Path) -> InputError:
    return InputError(
        f"{reference} is this map, or was made from it, so it says nothing of its accuracy. Give independent "
        "reference data. `rsgeo sample` draws points to fill in."
    )


def _compare_features(
    mapped: Mapped, table: gpd.GeoDataFrame, path: str | Path, class_field: str | None
) -> Comparison:
    grid = mapped.grid
    mapped.file.check_placeable(table, path)
    column = find_class_field(table, str(path), class_field, mapped.legend, "--field")
    texts, shapes = label_texts(table[column]), in_pixels(table.geometry, grid)
    labelled = texts != ""
    if {"source", "used", "revision"} <= {*table.columns}:  # in `shots`, the model's picks are no truth
        labelled &= label_texts(table["source"]) != "model"
    if not labelled.any():
        raise InputError(f"{path} has no labels. Fill in the field '{column}' and save the edits.")
    # A pixel holds its top and left edges, so the map stops just short of its other two.
    used = labelled & shapely.intersects(shapely.box(0, 0, grid.width - 1e-9, grid.height - 1e-9), shapes)
    comparison, labels = _match(texts[used], mapped.legend, f"the field '{column}' of {path}")
    placed = table.geometry.notna().to_numpy()
    comparison.left_out.update(
        no_class=int(np.sum(~labelled)),
        no_geometry=int(np.sum(labelled & ~placed)),
        outside=int(np.sum(labelled & placed & ~used)),
    )
    if (shapely.get_dimensions(shapes[used]) == 0).all():
        draws = label_texts(table[design.FIELD]) if design.FIELD in table else np.full(len(table), "")
        _compare_points(comparison, mapped, shapes[used], labels, draws[used])
    else:
        overlay = Overlay(shapes[used], labels)
        holders = Overlay(_holding(shapely.get_parts(shapes[used]), mapped.taught))
        for window, strip in mapped.strips("Comparing"):
            highest, lowest = overlay.burn(window), overlay.burn(window, lowest=True)
            taught = mapped.near_shots.covers(window) | holders.covers(window)
            comparison.add(strip, np.where(highest == lowest, highest, DISPUTED), taught)
        # A copy of the `classes` layer differs from the map only where it was smoothed or generalised.
        is_layer = {"name", "code", "area_m2", "confidence"} <= {*table.columns}
        if is_layer and comparison.counts.trace() >= 0.95 * comparison.counts.sum():
            raise _own_reference(path)
    return comparison


def _holding(polygons: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """The polygons that a shot lies in or overlaps. A sliver along a shared border does not count."""
    cores = shapely.buffer(shots, -0.5)
    cores = np.where(shapely.is_empty(cores), shots, cores)
    return polygons[np.unique(shapely.STRtree(cores).query(polygons, "intersects")[0])]


def _compare_points(
    comparison: Comparison, mapped: Mapped, shapes: np.ndarray, labels: np.ndarray, draws: np.ndarray
) -> None:
    comparison.unit = "points"
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    on_map = ((points >= 0) & (points < mapped.grid.shape[::-1])).all(axis=1)  # a multipoint may straddle it
    comparison.left_out["outside"] += int(np.sum(~on_map))
    points, owners = points[on_map], owners[on_map]
    classes, taught = mapped.at(points)
    # A point of a random sample is a fair test wherever it fell.
    chosen = np.array([not draw.startswith("rsgeo") for draw in draws[owners]], bool)
    taught |= chosen & mapped.near_shots.touches(points)
    kept = np.flatnonzero(comparison.add(classes, labels[owners], taught))
    try:
        drawn, sample = design.recover_sample(draws[owners[kept]], points[kept], mapped)
    except design.Unsupported as reason:
        comparison.no_estimates_because = str(reason)
        return
    if strays := len(kept) - len(drawn):
        comparison.notes.append(
            f"Points that were added, moved or copied, and so have no weight: {strays:,}."
        )
    kept = kept[drawn]
    comparison.estimates = estimate(sample, classes[kept], labels[owners[kept]], len(comparison.names))
    comparison.no_estimates_because = None


def _compare_raster(mapped: Mapped, reference: MapFile, *, by_value: bool) -> Comparison:
    by_name = not by_value and _has_names(mapped.legend) and _has_names(reference.legend)
    texts = np.array([c.name if by_name else str(c.code) for c in reference.legend], object)
    comparison, labels = _match(texts, mapped.legend, str(reference.path))
    lookup = np.append(labels, NO_CLASS)
    with _on_grid(reference, mapped) as read:
        for window, strip in mapped.strips("Comparing"):
            comparison.add(
                strip, lookup[class_indices(read(window), reference.legend)], mapped.near_shots.covers(window)
            )
    return comparison


@contextmanager
def _on_grid(reference: MapFile, mapped: Mapped) -> Iterator[Callable[[Window], np.ndarray]]:
    """Reads the reference's value at the centre of each pixel of the map."""
    ours, theirs = mapped.grid, reference.grid
    unplaced = any(grid.is_picture or grid.transform.is_identity for grid in (ours, theirs))
    if unplaced and ours.shape != theirs.shape:
        raise InputError(
            f"{reference.path} and the map differ in size, and one of them is not georeferenced. "
            "Georeference it, or give a reference on the map's own grid."
        )
    with open_raster(reference.path) as source:
        if unplaced or ours == theirs:
            yield lambda window: source.read(1, window=window, masked=True)
            return
        crs = ours.crs or theirs.crs or CRS.from_epsg(3857)  # between two equal CRSs, any will do
        target = {"crs": crs, "transform": ours.transform, "width": ours.width, "height": ours.height}
        with WarpedVRT(
            source, src_crs=theirs.crs or crs, dtype="float64", nodata=np.nan, tolerance=1e-3, **target
        ) as warped:
            yield lambda window: warped.read(1, window=window)


def _has_names(legend: Legend) -> bool:
    return any(c.name != str(c.code) for c in legend)


def _match(texts: np.ndarray, legend: Legend, origin: str) -> tuple[Comparison, np.ndarray]:
    """An empty comparison over the classes of both sides, and the index in it of each text."""
    labels = match_labels(texts, legend)
    foreign = {name_key(text): text for text in sorted(set(texts[labels < 0]), reverse=True)}
    extra = sorted(foreign.values())
    if len(extra) + len(legend) > MOST_CLASSES or (extra and (labels < 0).all()):
        listed = [f"{c.code} ({c.name})" if _has_names(legend) else c.name for c in legend]
        raise InputError(
            f"The classes in {origin} ({_some(extra)}) are not the map's ({_some(listed)}). Give them the "
            "map's names or values, or choose another --field (for a raster with names, 'value')."
        )
    places = {name_key(text): index for index, text in enumerate(extra, len(legend))}
    by_value = {text: legend[k].name for text, k in zip(texts, labels, strict=True) if k >= 0}
    labels[labels < 0] = [places[name_key(text)] for text in texts[labels < 0]]
    comparison = Comparison([c.name for c in legend] + extra)
    if pairs := [f"{text} = {name}" for text, name in by_value.items() if name_key(text) != name_key(name)]:
        comparison.notes.append(f"Classes were matched by value: {_some(sorted(pairs))}.")
    if extra:
        hints = [
            f"'{text}'"
            if as_code(text) is not None
            else f"'{text}' (nearest: '{nearest_name(text, legend)}')"
            for text in extra[:13]
        ]
        comparison.notes.append(
            f"The map lacks these reference classes, so they count as errors: {_some(hints)}."
        )
    return comparison, labels


def _some(texts: list[str]) -> str:
    return ", ".join(text[:80] for text in texts[:12]) + ", ..." * (len(texts) > 12)
