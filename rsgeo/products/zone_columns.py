"""The columns that zones gain: the areas of classes, or the counts of objects."""

import logging
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS, Legend, grouped
from rsgeo.core.mapfile import MapFile
from rsgeo.products.coverage import class_cover, ground_areas
from rsgeo.products.geopackage import unique_name
from rsgeo.products.objects import wanted
from rsgeo.vectors import in_pixels, read_vector, touches

log = logging.getLogger(__name__)

MOST_CELLS = 50_000_000
MOST_CLASSES = 900
"""Of a longer legend, as that of a change map can be, only the classes that occur get columns."""


def class_figures(maps: list[MapFile], legend: Legend, table: gpd.GeoDataFrame, name: str) -> dict[str, Any]:
    """Shares are of the whole zone, so ground beyond the maps' edges is unclassified."""
    polygons, count = _has_area(table, name), len(table)
    cover, whole = _cover(maps, legend, table, name)
    if len(legend) > MOST_CLASSES or count * len(legend) > MOST_CELLS:
        present, cover["class"] = np.unique(cover["class"], return_inverse=True)
        legend = tuple(legend[index] for index in present) or legend[:1]
    if count * len(legend) > MOST_CELLS:
        raise InputError(
            f"{count:,} zones by {len(legend):,} classes is over {MOST_CELLS:,}. Split the zones."
        )
    areas = np.zeros((count, len(legend)))
    np.add.at(areas, (cover["zone"], cover["class"]), cover["area"])
    areas[~polygons] = np.nan
    classified, names = areas.sum(axis=1), [c.name for c in legend]
    whole = np.fmax(whole, classified)
    whole[whole == 0] = 1
    with np.errstate(invalid="ignore", divide="ignore"):
        confidence = np.bincount(cover["zone"], cover["percent"], count) / classified / 100
    columns = {
        "majority": np.where(classified > 0, np.array(names, object)[areas.argmax(axis=1)], np.array(None)),
        "confidence": confidence.round(3) if all(f.confidence for f in maps) else np.full(count, np.nan),
        "unclassified_share": (1 - classified / whole).round(6),
    }
    groups, places = grouped(legend)
    headings = {c.group for c in legend}
    sums = [
        (g.name, areas[:, np.equal(places, n)].sum(axis=1))
        for n, g in enumerate(groups)
        if g.name in headings
    ]
    taken, unit = set(columns), "m2" if maps[0].grid.resolution else "pixels"
    for title, area in [*zip(names, areas.T, strict=True), *sums]:
        columns[unique_name(f"{title}_{unit}", taken)] = area.round(4)
        columns[unique_name(f"{title}_share", taken)] = (area / whole).round(6)
    return columns


def object_counts(path: Path, table: gpd.GeoDataFrame, name: str) -> dict[str, Any]:
    """An object counts whole in the zone that holds its middle, so that neighbours do not share it."""
    objects, polygons = read_vector(path, layer="objects"), _has_area(table, name)
    if not polygons.any():
        raise InputError(f"{name} has no polygons. Give the outlines of districts or parcels.")
    if not {"class", "area_m2"} <= {*objects.columns}:
        raise InputError(f"The objects in {path} lack the field class or area_m2.")
    if (objects.crs is None) != (table.crs is None):
        raise InputError(f"Only one of {path} and {name} has a coordinate system. Assign one to the other.")
    objects = objects[wanted(objects)]
    middles = objects.representative_point()
    middles = middles.to_crs(table.crs) if table.crs else middles
    # A slant step of a hair takes a middle off a shared border.
    middles = middles.transform(
        lambda xy: xy + 1e3 * np.spacing(np.abs(xy).max(initial=1)) * np.array([1, np.pi])
    )
    rows, held = middles.sindex.query(table.geometry.make_valid(), "contains")
    if len(objects) and not len(held):
        log.warning("None of the objects in %s lies in a zone.", path)
    classes, areas = objects["class"].to_numpy()[held], objects["area_m2"].to_numpy(float)[held]

    def total(chosen: Any, weights: np.ndarray | None = None) -> Any:
        sums = np.bincount(rows[chosen], None if weights is None else weights[chosen], len(table))
        return pd.Series(sums.round(4), dtype="Int64" if weights is None else float).where(polygons).array

    columns, taken = {"objects": total(...)}, {"objects"}
    for kind in objects["class"].unique():
        columns[unique_name(f"{kind}_count", taken)] = total(classes == kind)
        columns[unique_name(f"{kind}_m2", taken)] = total(classes == kind, areas)
    return columns


def _has_area(table: gpd.GeoDataFrame, name: str) -> np.ndarray:
    polygons = shapely.area(shapely.make_valid(table.geometry.to_numpy())) > 0
    if polygons.any() and not polygons.all():
        log.warning("%s has rows that are not polygons, and so get no figures: %d.", name, (~polygons).sum())
    return polygons


def _cover(
    maps: list[MapFile], legend: Legend, table: gpd.GeoDataFrame, name: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of `class_cover` for all maps, with classes as places in `legend`, and the zones' areas."""
    places, parts = {c.name: index for index, c in enumerate(legend)}, []
    whole, reached = np.full(len(table), np.nan), np.zeros(len(table), bool)
    for number, file in enumerate(maps):
        grid = file.grid
        if len(maps) > 1 and not grid.resolution:
            raise InputError(f"{file.path} has no place on Earth, so it cannot be summed with other maps.")
        file.check_placeable(table, name)
        shapes, frame = in_pixels(table.geometry, grid), shapely.box(0, 0, grid.width, grid.height)
        mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
        shapes[mixed] = shapely.buffer(shapes[mixed], 0)
        shapes[~(shapely.area(shapes) > 0)] = None
        earlier = [other for other in maps[:number] if _overlap(other.grid, grid)]
        if earlier:
            log.warning("Where %s overlaps %s, the first counts.", earlier[0].path.name, file.path.name)
        part = class_cover(file, shapes, earlier)
        reached[part["zone"]] = True
        inside = shapely.covers(frame, shapes)
        whole[inside] = np.bincount(part["zone"], part["area"], len(table))[inside]
        if not grid.resolution:
            whole = shapely.area(shapes)
        part = part[part["class"] != NO_CLASS]
        part["class"] = np.take([places[c.name] for c in file.legend], part["class"])
        parts.append(part)
    if not reached.any():
        raise InputError(
            f"{name} has no polygons on the map. Give the outlines of districts or parcels in it."
        )
    if (overhanging := reached & np.isnan(whole)).any():
        whole[overhanging] = ground_areas(table.geometry[overhanging])
    return pd.concat(parts), whole


def _overlap(one: Grid, other: Grid) -> bool:
    """Whether two grids share more than a border."""
    inner = shapely.segmentize(shapely.box(0.5, 0.5, one.width - 0.5, one.height - 0.5), max(one.shape) / 16)
    return bool(
        touches(gpd.GeoSeries([inner], crs=one.crs).affine_transform(one.transform.to_shapely()), other)[0]
    )
