"""Zonal statistics: how much of each class, or how many objects, lie in each district or parcel."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio

from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.grid import Grid
from rsgeo.core.mapfile import MapFile, maps_in, read_map
from rsgeo.core.spreadsheet import write_csv
from rsgeo.core.staging import staged
from rsgeo.products.geopackage import unique_name, write_layer
from rsgeo.products.paths import check_geopackage_path, output_path
from rsgeo.products.previous import keep_edits
from rsgeo.products.styles import outline_style, zones_style
from rsgeo.products.zone_columns import class_figures, object_counts
from rsgeo.vectors import Source, place, read_vector

MOST_COLUMNS = 1998  # in a GeoPackage, beside the key and the geometry


@hiding_credentials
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
    and `NAME_m2` and `NAME_share` for each class and group. `map` may be a folder of maps. If it is a
    GeoPackage of objects, the zones gain `objects`, `NAME_count` and `NAME_m2` instead.
    `output` saves the result as a GeoPackage, and `csv` as a table without the geometry.
    """
    package, sheet = output_path(output, "`output`", ".gpkg"), output_path(csv, "`csv`", ".csv")
    if package:
        check_geopackage_path(package)
    objects = _objects_file(map)
    maps = [] if objects else _read_maps(map)
    table, name, inputs = read_zones(zones, [file.grid for file in maps])
    inputs += [objects] if objects else [path for file in maps for path in file.files]
    with staged([path for path in (package, sheet) if path], overwrite=overwrite, inputs=inputs) as drafts:
        legend = tuple({c.name: c for file in maps for c in file.legend}.values())
        figures = object_counts(objects, table, name) if objects else class_figures(maps, legend, table, name)
        taken = {str(column).lower() for column in table.columns}
        names = {column: unique_name(column, taken) for column in figures}
        added = pd.DataFrame({names[column]: values for column, values in figures.items()}, table.index)
        table = pd.concat([table, added], axis=1)
        fields = table.drop(columns=table.geometry.name)
        if sheet:
            rows = fields.astype(object).where(fields.notna(), None).itertuples(index=False, name=None)
            write_csv(drafts[-1], list(fields.columns), rows)
        if package:
            if len(fields.columns) > MOST_COLUMNS:
                raise InputError(f"{len(fields.columns):,} columns are too many for a GeoPackage. Use `csv`.")
            style = outline_style() if objects else zones_style(legend, names["majority"])
            write_layer(drafts[0], "zones", table, f"The classes of {Path(map).name} by zone.", style)
            keep_edits(package, "zones")
    return table


def _read_maps(map: Any) -> list[MapFile]:
    is_folder = isinstance(map, str | Path) and Path(map).expanduser().is_dir()
    return [read_map(path) for path in (maps_in(Path(map).expanduser()) if is_folder else [map])]


def _objects_file(map: Any) -> Path | None:
    if isinstance(map, str | Path) and str(map).partition("|")[0].lower().endswith(".gpkg"):
        source = Source.parse(map)
        if "objects" in source.layers():
            return source.path
    return None


def read_zones(zones: Any, grids: Sequence[Grid]) -> tuple[gpd.GeoDataFrame, str, list[Path]]:
    """The table, its name for messages, and its files."""
    if isinstance(zones, str | Path):
        source = Source.parse(zones)
        return _with_ids(read_vector(zones, grids=grids, repair=False), source), str(zones), [*source.files]
    if not isinstance(zones, gpd.GeoDataFrame):
        raise InputError(f"zones is a {type(zones).__name__}. Give a GeoDataFrame or a vector file's path.")
    name = "The zones table"
    if zones.active_geometry_name not in zones.columns:
        raise InputError(f"{name} has no geometry column. Choose one with set_geometry.")
    return place(zones, name, grids), name, []


def _with_ids(table: gpd.GeoDataFrame, source: Source) -> gpd.GeoDataFrame:
    """A feature's key, such as OBJECTID or GeoJSON's id, is a column to people, but GDAL keeps it apart."""
    suffix = source.path.suffix.lower()
    if suffix in (".gpkg", ".gdb", ".sqlite"):
        layer = source.layers()[0] if source.layer is None else source.layer
        key = pyogrio.read_info(source.path, layer=layer)["fid_column"]
        ids = pyogrio.read_bounds(source.path, layer=layer, where=source.subset)[0]
        numbered = key == "fid" and np.array_equal(ids, np.arange(len(ids)) + 1)  # as it will be again
        if key and key not in table and not numbered:
            table.insert(0, key, ids)
    elif suffix in (".geojson", ".json"):
        ids = _geojson_ids(source, len(table))
        if ids is not None and not (
            "id" in table and table["id"].astype("string").equals(ids.astype("string"))
        ):
            table.insert(0, unique_name("id", {str(column).lower() for column in table.columns}), ids)
    return table


def _geojson_ids(source: Source, count: int) -> pd.Series | None:
    """GDAL numbers features that have no id, and renumbers those that share one, so the text is read."""
    try:
        document = json.loads(source.path.read_bytes())
        ids = [feature.get("id") for feature in document.get("features", [document])]
    except ValueError:  # GDAL is more lenient, and also reads one feature a line
        ids = []
    if len(ids) != count:  # as with a filter
        ids = pyogrio.read_bounds(source.path, where=source.subset)[0].tolist()
    if all(one is None for one in ids):
        return None
    whole = all(one is None or (isinstance(one, int) and abs(one) < 2**63) for one in ids)
    return pd.Series(ids, dtype="Int64" if whole else "string")
