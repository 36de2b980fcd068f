"""Zonal statistics: how much of each class lies in each district or parcel."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.errors import InputError, in_python_terms
from rsgeo.core.spreadsheet import write_csv
from rsgeo.core.staging import staged
from rsgeo.products.areas import Ground
from rsgeo.products.geopackage import unique_name, write_layer
from rsgeo.products.paths import check_geopackage_path, output_path
from rsgeo.products.previous import keep_edits
from rsgeo.products.reader import MapFile, class_indices, open_raster, read_map
from rsgeo.products.styles import zones_style
from rsgeo.vectors import Source, in_pixels, place, read_vector

log = logging.getLogger(__name__)

BLOCK = 2048
LEVELS = 256  # of confidence
STATISTICS = ("unique", "weighted_frac", "weighted_sum", "weighted_mean", "count")
MOST_CLASSES = 900  # two columns each, of the 2,000 that a GeoPackage can have
MOST_CELLS = 50_000_000


@in_python_terms
def zones(
    map: str | Path,
    zones: str | Path | gpd.GeoDataFrame,
    *,
    output: str | Path | None = None,
    csv: str | Path | None = None,
    overwrite: bool = False,
) -> gpd.GeoDataFrame:
    """Add the area and share of each class of a map to each polygon of `zones`, a file or a GeoDataFrame.

    The result keeps the zones' rows and columns, and gains `majority`, `confidence`, `unclassified_share`,
    and `NAME_m2` and `NAME_share` for each class. A pixel on a border counts by the part that is inside.
    `output` saves it as a GeoPackage, and `csv` as a table without the geometry.
    """
    file = read_map(map)
    package, sheet = output_path(output, "-o", ".gpkg"), output_path(csv, "--csv", ".csv")
    if package:
        check_geopackage_path(package)
    if isinstance(zones, gpd.GeoDataFrame):
        name, inputs = "The zones table", file.files
        if zones.active_geometry_name not in zones.columns:
            raise InputError(f"{name} has no geometry column. Choose one with set_geometry.")
        table = place(zones, name, [file.grid])
    elif isinstance(zones, str | Path):
        source, name = Source.parse(zones), str(zones)
        table = _with_ids(read_vector(zones, grids=[file.grid], repair=False), source)
        inputs = (*file.files, *source.files)
    else:
        raise InputError(f"zones is a {type(zones).__name__}. Give a GeoDataFrame or a vector file's path.")

    with staged([path for path in (package, sheet) if path], overwrite=overwrite, inputs=inputs) as drafts:
        taken = {str(column).lower() for column in table.columns}
        figures = _figures(file, _polygons(table, name, file))
        names = {column: unique_name(column, taken) for column in figures}
        added = pd.DataFrame({names[column]: values for column, values in figures.items()}, table.index)
        table = pd.concat([table, added], axis=1)
        if sheet:
            fields = table.drop(columns=table.geometry.name)
            rows = fields.astype(object).where(fields.notna(), None).itertuples(index=False, name=None)
            write_csv(drafts[-1], list(fields.columns), rows)
        if package:
            style = zones_style(file.legend, names["majority"])
            write_layer(drafts[0], "zones", table, f"The classes of {file.path.name} by zone.", style)
            keep_edits(package, "zones")
    return table


def _with_ids(table: gpd.GeoDataFrame, source: Source) -> gpd.GeoDataFrame:
    """A database's key, such as OBJECTID, is one of its columns to people, but GDAL keeps it apart."""
    if source.path.suffix.lower() in (".gpkg", ".gdb", ".sqlite"):
        layer = source.layers()[0] if source.layer is None else source.layer
        key = pyogrio.read_info(source.path, layer=layer)["fid_column"]
        ids = pyogrio.read_bounds(source.path, layer=layer, where=source.subset)[0]
        numbered = key == "fid" and np.array_equal(ids, np.arange(len(ids)) + 1)  # as it will be again
        if key and key not in table and not numbered:
            table.insert(0, key, ids)
    return table


def _polygons(table: gpd.GeoDataFrame, name: str, file: MapFile) -> np.ndarray:
    """The zones in the map's pixels, with None for a row that has no area."""
    grid = file.grid
    if len(file.legend) > MOST_CLASSES or len(table) * len(file.legend) > MOST_CELLS:
        raise InputError(
            f"{len(table):,} zones by {len(file.legend):,} classes is too large a table. The limits are "
            f"{MOST_CLASSES} classes and {MOST_CELLS:,} zones times classes. Split the zones."
        )
    file.check_placeable(table, name)
    shapes = in_pixels(table.geometry, grid)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    flat = ~(shapely.area(shapes) > 0)
    shapes[flat] = None
    if not shapely.intersects(shapely.box(0, 0, grid.width, grid.height), shapes).any():
        raise InputError(
            f"{name} has no polygons on the map. Give the outlines of districts or parcels in it."
        )
    if flat.any():
        log.warning("%s has rows that are not polygons, and so get no figures: %d.", name, flat.sum())
    return shapes


def _figures(file: MapFile, shapes: np.ndarray) -> dict[str, Any]:
    """The columns to add. Shares are of the whole zone, so ground beyond the map's edge is unclassified."""
    ground = Ground(file.grid)
    areas, pixels, percent = np.zeros((len(shapes), len(file.legend) + 1)), *np.zeros((2, len(shapes)))
    for rows, found in _extract(file, shapes, ground):
        owners = np.repeat(np.arange(len(rows)), found["unique"].map(len))
        classes, sure = np.divmod(np.concatenate(found["unique"]).astype(int) - 1, LEVELS)
        totals = found["weighted_sum"] / found["weighted_mean"]
        parts = np.concatenate(found["weighted_frac"]) * totals.to_numpy()[owners]
        np.add.at(areas, (rows[owners], classes), parts)
        np.add.at(percent, rows[owners], parts * sure * (classes > 0))
        pixels[rows] += found["count"]
    on_map, areas = areas.sum(axis=1), areas[:, 1:]
    areas[shapely.is_missing(shapes)] = np.nan
    classified = areas.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = areas * np.nan_to_num(pixels / shapely.area(shapes) / on_map)[:, None]
        confidence = percent / classified / 100 if file.confidence else np.full(len(shapes), np.nan)
    names = np.array([c.name for c in file.legend], object)
    columns = {
        "majority": np.where(classified > 0, names[areas.argmax(axis=1)], np.array(None)),
        "confidence": confidence.round(3),
        "unclassified_share": (1 - shares.sum(axis=1)).clip(0).round(6),
    }
    taken = set(columns)
    for name, area, share in zip(names, areas.T, shares.T, strict=True):
        columns[unique_name(f"{name}_{'m2' if ground.known else 'pixels'}", taken)] = area.round(4)
        columns[unique_name(f"{name}_share", taken)] = share.clip(0, 1).round(6)
    return columns


def _extract(file: MapFile, shapes: np.ndarray, ground: Ground) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """For each block of the map, the zones that reach it and exactextract's sums over their parts in it."""
    try:
        from exactextract import Operation, exact_extract
        from exactextract.raster import NumPyRasterSource
    except ImportError as error:  # it has no wheel for Linux on ARM
        raise InputError("Zones need exactextract. Install it with `pip install exactextract`.") from error

    tree, windows = shapely.STRtree(shapes), file.grid.windows(BLOCK)
    with ExitStack() as stack:
        codes = stack.enter_context(open_raster(file.path))
        percents = stack.enter_context(open_raster(file.confidence)) if file.confidence else None
        for window in progress.track(windows, "Measuring the zones", len(windows)):
            bounds = _bounds(window)
            if not len(rows := tree.query(shapely.box(*bounds), "intersects")):
                continue
            indices = class_indices(codes.read(1, window=window, masked=True), file.legend) + 1
            # One raster of both takes half the time of two. No value is 0, as the mean is a divisor later.
            both = LEVELS * indices + (percents.read(1, window=window) if percents else 0) + 1
            # Rows count downwards in the shapes, and upwards for exactextract.
            values, weights = (
                NumPyRasterSource(np.ascontiguousarray(block[::-1]), *bounds, name=name)
                for name, block in {"values": both, "weights": ground.pixel_areas(window)}.items()
            )
            operations = [Operation(name, name, values, weights) for name in STATISTICS]
            yield rows, exact_extract(values, _features(shapes[rows]), operations, output="pandas")


def _bounds(window: Window) -> tuple[int, int, int, int]:
    left, top, width, height = window.flatten()
    return left, top, left + width, top + height


def _features(shapes: np.ndarray) -> Any:
    """The shapes as WKB. exactextract would take a GeoDataFrame through GeoJSON, several times slower."""
    from exactextract import Feature, FeatureSource

    class Shape(Feature):
        def __init__(self, wkb: bytes) -> None:
            super().__init__()
            self.wkb = wkb

        def geometry(self) -> bytes:
            return self.wkb

    class Shapes(FeatureSource):
        def __iter__(self) -> Iterator[Shape]:
            return map(Shape, shapely.to_wkb(shapes))

        def count(self) -> int:
            return len(shapes)

        def srs_wkt(self) -> None:
            return None

    return Shapes()
