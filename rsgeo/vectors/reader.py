"""Read one layer of a vector file, whatever its format."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.vectors.geometry import repaired
from rsgeo.vectors.placing import place
from rsgeo.vectors.source import (
    KML_SUFFIXES,
    PARQUET_SUFFIXES,
    TABLE_SUFFIXES,
    Source,
    check_size,
    reading,
    spatial_layers,
)
from rsgeo.vectors.tables import read_table

EVERY_ROW = "1=1"
"""QGIS can leave a GeoPackage's stored row count too low, and without a filter only so many rows are read."""
_KML_DISPLAY_FIELDS = ["altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon", "snippet"]
_EXACT_IN_FLOAT = 2**53
_NULLABLE = {"bool": "boolean", "int16": "Int16", "int32": "Int32", "int64": "Int64"}


def read_vector(
    path: str | Path | Source, *, layer: str | None = None, grids: Sequence[Grid] = (), repair: bool = True
) -> gpd.GeoDataFrame:
    """Read one layer, in its own CRS. `grids` place a file that names no CRS.

    Geometry comes back flat and valid unless `repair` is off. Rows with no geometry are kept.
    """
    source = path if isinstance(path, Source) else Source.parse(path)
    chosen = source.layer if layer is None else layer
    suffix = source.path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        frame = read_table(source.path, chosen)
    elif suffix in PARQUET_SUFFIXES:
        with reading(source.path):
            frame = gpd.read_parquet(source.path)
        check_size(source.path, len(frame))
        frame = plain_frame(frame, str(source.path))
    elif suffix in KML_SUFFIXES and chosen is None:
        frame = _read_kml_folders(source.path)
    else:
        frame = _read_layer(source.path, _choose_layer(source.path, chosen), source.subset)
    frame = place(frame, source.path, grids)
    if repair:
        frame.geometry = gpd.GeoSeries(repaired(frame.geometry.to_numpy()), frame.index, frame.crs)
    return frame


def plain_frame(frame: gpd.GeoDataFrame, origin: str) -> gpd.GeoDataFrame:
    """A GeoDataFrame as a layer would hold it: rows numbered, fields named by text, and one `geometry`."""
    active = frame.active_geometry_name
    if frame.empty:
        return gpd.GeoDataFrame(geometry=[], crs=frame.crs if active in frame.columns else None)
    if active not in frame.columns or not frame.columns.is_unique:
        raise InputError(f"Give {origin} an active geometry column, and distinct column names.")
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()  # dissolve() leaves the class there
    columns = {
        "user_geometry" if name == "geometry" else str(name): (
            values.to_wkt() if values.dtype.name == "geometry" else values
        ).array
        for name, values in frame.items()
        if name != active
    }
    return gpd.GeoDataFrame(columns | {"geometry": frame.geometry.array})


def _choose_layer(path: Path, wanted: str | int | None) -> str | int:
    names = spatial_layers(path)
    if isinstance(wanted, int):
        return wanted
    matches = [name for name in names if wanted is None or name.casefold() == wanted.casefold()]
    if len(matches) == 1:
        return matches[0]
    problem = "several layers" if wanted is None else f"no layer '{wanted}'"
    raise InputError(
        f'{path} has {problem}. Name one of {", ".join(names)}, as in "{path}|layername={names[0]}".'
    )


def _read_layer(path: Path, layer: str | int, subset: str | None = None) -> gpd.GeoDataFrame:
    with reading(path):
        info = pyogrio.read_info(path, layer=layer)
        if subset is None:
            check_size(path, info["features"])
        where = subset or (EVERY_ROW if path.suffix.lower() == ".gpkg" else None)
        frame = pyogrio.read_dataframe(path, layer=layer, where=where, on_invalid="fix")
    check_size(path, len(frame))
    if not isinstance(frame, gpd.GeoDataFrame):
        raise InputError(f"Layer {layer} of {path} has no geometry. Name another layer.")
    # Whole numbers and booleans arrive as floats when any is null, and would be written back so.
    kinds = dict(zip(info["fields"], info["dtypes"], strict=True))
    rounded = [n for n, kind in kinds.items() if kind == "int64" and frame[n].abs().max() >= _EXACT_IN_FLOAT]
    if rounded:
        with reading(path):
            _, exact = pyogrio.read_arrow(
                path, layer=layer, where=where, columns=rounded, read_geometry=False
            )
        frame = frame.assign(**{name: pd.array(exact[name].to_pylist(), "Int64") for name in rounded})
    return frame.astype({name: _NULLABLE[kind] for name, kind in kinds.items() if kind in _NULLABLE})


def _read_kml_folders(path: Path) -> gpd.GeoDataFrame:
    """Google Earth's folders are layers to GDAL, but one drawing to the person who made them."""
    with reading(path):
        names = [name for name, _ in pyogrio.list_layers(path)]
    folders = [_read_layer(path, number).assign(folder=name) for number, name in enumerate(names)]
    folders = [folder for folder in folders if len(folder)]
    if not folders:
        raise InputError(f"{path} has no placemarks. Save the folder that holds them.")
    frame = pd.concat(folders, ignore_index=True).dropna(axis="columns", how="all")
    return frame.drop(columns=_KML_DISPLAY_FIELDS + ["folder"] * (len(folders) == 1), errors="ignore")
