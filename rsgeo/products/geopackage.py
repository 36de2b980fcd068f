"""The GeoPackage: `classes`, `groups` and the layers in ABOUT, with their QGIS styles."""

import errno
import sqlite3
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from rsgeo.products.polygons import ClassLayer
from rsgeo.products.previous import (
    CHECKSUMS,
    LABEL_LAYERS,
    STYLE_NAME,
    STYLES,
    TAG_DOCUMENTS,
    WRITTEN,
    Previous,
    checksum,
    timestamp,
)
from rsgeo.products.styles import classes_style, labelling_style, outline_style, zones_style

VERSION = "1.2"
"""GDAL before 3.7, as in QGIS 3.22, warns about files of version 1.4."""

STYLE_TABLE = f"""CREATE TABLE IF NOT EXISTS {STYLES} (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256),
    f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), update_time DATETIME)"""
GEOMETRY_COLUMN = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
_LATER = {WRITTEN: "-", CHECKSUMS: "-"}  # tags that are filled in once the layers are written
ABOUT = {
    "areas": "The area of each class and group, from the raster.",
    "shots": "The examples. Correct them or add more.",
    "review": "Where to label next.",
    "aoi": "The area that was mapped.",
    "mask": "What was left out of the map.",
    "changes": "Where the image contradicts the earlier map.",
    "examples": "What teaches the next run, beside the reviewed objects.",
    "parcels": "The parcels, each with its class.",
}


def write_geopackage(
    path: Path,
    outlines: Mapping[str, ClassLayer],
    layers: Mapping[str, pd.DataFrame],
    tags: Mapping[str, str],
    base: Previous | None = None,
) -> None:
    """`outlines` are the `classes` and any `groups`, and `layers` are named as in ABOUT.

    Everything in `base` that rsgeo did not write is carried over.
    """
    legend, styles = outlines["classes"].legend, {}
    with _explaining(path):
        if base:
            base.copy_to(path)
            _drop_layers(path, base.layers.keys() - {*outlines, *layers})
        for name, layer in outlines.items():
            about = f"Generalised: {layer.changes}." if layer.changes else "The raster's exact outlines."
            own = {**tags, **_LATER, "RSGEO_POLYGONS": layer.changes or "exact"}
            _add_layer(path, name, layer.table, "Polygon", about, own if name == "classes" else None)
            styles[name] = classes_style(layer.legend)
        for name, table in layers.items():
            labelling = name in LABEL_LAYERS
            _add_layer(path, name, table, _labelling_type(table) if labelling else None, ABOUT[name])
            if labelling:
                blank = "to label" if name == "review" else "other"
                styles[name] = labelling_style(legend, points=_only_points(table), blank=blank)
            elif isinstance(table, gpd.GeoDataFrame):
                # Ours comes last, and has an underscore more if the user's table has a column of its name.
                shown = [column for column in table if str(column).rstrip("_") in ("class", "after")]
                styles[name] = zones_style(legend, shown[-1]) if shown else outline_style()
        same_legend = base is not None and base.tags.get("RSGEO_LEGEND") == tags["RSGEO_LEGEND"]
        tables = {name: layer.table for name, layer in outlines.items()} | dict(layers)
        _complete(path, tables, styles, keep_default=same_legend)
        if base:
            with closing(sqlite3.connect(path)) as db:
                db.execute("VACUUM")


def write_layer(
    path: Path,
    name: str,
    table: gpd.GeoDataFrame,
    about: str,
    style: str,
    *,
    kind: str | None = None,
    tags: Mapping[str, str] = {},
    more: Mapping[str, gpd.GeoDataFrame] = {},
) -> None:
    """A GeoPackage of a `sample`, `zones` or `objects`, and any `more` layers that are named in ABOUT."""
    with _explaining(path):
        _add_layer(path, name, table, kind, about, {**tags, **_LATER})
        for other, rows in more.items():
            _add_layer(path, other, rows, "Unknown", ABOUT[other])
        _complete(path, {name: table, **more}, {name: style})


def _complete(
    path: Path, layers: Mapping[str, pd.DataFrame], styles: dict[str, str], *, keep_default: bool = False
) -> None:
    """Check the layers, and store their styles and the checksums by which edits are noticed later."""
    now = timestamp(time.time())
    with closing(sqlite3.connect(path)) as db, db:
        _verify(db, {name: len(table) for name, table in layers.items()})
        _store_styles(db, styles, now, keep_default=keep_default)
        tags = {WRITTEN: now, CHECKSUMS: " ".join(f"{name}={checksum(db, name)}" for name in layers)}
        number, document = db.execute(f"{TAG_DOCUMENTS} AND table_name = ?", [next(iter(layers))]).fetchone()
        tree = ElementTree.fromstring(document)
        for key, value in tags.items():
            tree.find(f".//MDI[@key='{key}']").text = value  # type: ignore[union-attr]
        db.execute(
            "UPDATE gpkg_metadata SET metadata = ? WHERE id = ?",
            [ElementTree.tostring(tree, "unicode"), number],
        )


def _drop_layers(path: Path, names: set[str]) -> None:
    """pyogrio cannot delete a layer."""
    with closing(sqlite3.connect(path)) as db, db:
        for name in names & {*ABOUT, "groups"}:
            for (column,) in db.execute(GEOMETRY_COLUMN, [name]).fetchall():
                db.execute(f'DROP TABLE IF EXISTS "rtree_{name}_{column}"')
            db.execute(f"DROP TABLE {name}")
            for registry in (
                "geometry_columns",
                "extensions",
                "ogr_contents",
                "metadata_reference",
                "contents",
            ):
                db.execute(f"DELETE FROM gpkg_{registry} WHERE table_name = ?", [name])
            db.execute(f"DELETE FROM {STYLES} WHERE f_table_name = ?", [name])


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except (DataLayerError, DataSourceError, sqlite3.DatabaseError) as error:
        raise OSError(
            errno.EIO, f"{path.name} could not be finished ({str(error).rpartition(': ')[2]})"
        ) from error


def _only_points(table: gpd.GeoDataFrame) -> bool:
    return bool((table.geom_type.dropna() == "Point").all())


def _labelling_type(table: gpd.GeoDataFrame) -> str:
    """QGIS offers no drawing tools on an empty layer of unknown type, so say `Point` whenever it is true."""
    return "Point" if _only_points(table) and not table.has_z.any() else "Unknown"


def _add_layer(
    path: Path,
    name: str,
    table: pd.DataFrame,
    kind: str | None,
    about: str,
    tags: dict[str, str] | None = None,
) -> None:
    # SQLite's column names ignore case, and a user's own `fid` or `geom` must stay an ordinary field.
    taken: set[str] = set()
    geometry = table.geometry if isinstance(table, gpd.GeoDataFrame) else None
    fields = table.drop(columns=[] if geometry is None else geometry.name)
    fields.columns = [unique_name(str(column), taken) for column in fields.columns]
    options = {
        "FID": unique_name("fid", taken),
        "GEOMETRY_NAME": unique_name("geom", taken),
        "DESCRIPTION": about,
    }
    fields = pd.DataFrame({column: _storable(values) for column, values in fields.items()}, table.index)
    if geometry is not None:
        fields = gpd.GeoDataFrame(fields, geometry=geometry.rename(options["GEOMETRY_NAME"]))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.write_dataframe(
            fields,
            path,
            layer=name,
            driver="GPKG",
            geometry_type=kind,
            promote_to_multi=False if kind else None,
            # Tags on the file as a whole make GDAL 3.12 leave an .aux.xml beside it at every reading.
            layer_metadata=tags,
            dataset_options={"VERSION": VERSION},
            layer_options=options,
        )


def unique_name(name: str, taken: set[str]) -> str:
    """A column name that is not in `taken`, which is in lower case and gains it."""
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name


def _storable(values: pd.Series) -> Any:
    """Types that a GeoPackage lacks become text."""
    if values.dtype.kind in "mc" or isinstance(values.dtype, pd.CategoricalDtype):
        return values.astype("string")
    if values.dtype.kind == "u" and (values >= 2**63).any():
        return values.astype("string")
    return values


def _store_styles(db: sqlite3.Connection, styles: dict[str, str], now: str, *, keep_default: bool) -> None:
    """A person's own styles stay, but stop being the default once the legend they were made for changes."""
    db.execute(STYLE_TABLE)
    db.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier) VALUES (?, 'attributes', ?)",
        [STYLES, STYLES],
    )
    for layer, style in styles.items():
        db.execute(f"DELETE FROM {STYLES} WHERE styleName = ? AND f_table_name = ?", [STYLE_NAME, layer])
        # GDAL renews this time whenever it saves a layer.
        db.execute("UPDATE gpkg_contents SET last_change = ? WHERE table_name = ?", [now, layer])
        if not keep_default:
            db.execute(f"UPDATE {STYLES} SET useAsDefault = 0 WHERE f_table_name = ?", [layer])
        db.execute(
            f"""INSERT INTO {STYLES} (f_table_catalog, f_table_schema, f_table_name, f_geometry_column,
                styleName, styleQML, useAsDefault, update_time)
            SELECT '', '', table_name, column_name, ?, ?,
                NOT EXISTS (SELECT 1 FROM {STYLES} WHERE f_table_name = table_name AND useAsDefault), ?
            FROM gpkg_geometry_columns WHERE table_name = ?""",
            [STYLE_NAME, style, now, layer],
        )
    # GDAL's cached count, if there is one, is renewed when it is null.
    db.execute("UPDATE gpkg_ogr_contents SET feature_count = NULL WHERE table_name = ?", [STYLES])


def _verify(db: sqlite3.Connection, rows: dict[str, int]) -> None:
    """GDAL builds the spatial index while closing the file, and does not report a failure there."""
    for layer, expected in rows.items():
        indexes = [f"rtree_{layer}_{column}" for (column,) in db.execute(GEOMETRY_COLUMN, [layer])]
        stored, *indexed = (
            db.execute(f'SELECT count(*) FROM "{t}"').fetchone()[0] for t in (layer, *indexes)
        )
        if stored != expected or (layer == "classes" and indexed != [expected]):
            raise sqlite3.DatabaseError(f"rows of {layer} are missing")
