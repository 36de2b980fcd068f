"""The file of labels: a GeoPackage with one table, whose metadata holds the class list."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any, Dict, List

from osgeo import gdal, ogr, osr
from qgis.core import QgsCoordinateReferenceSystem, QgsProcessingException

from ..vectors import wkt

TABLE, FIELD, SKIP = "labels", "class", "skip"
FLAGS = ("override", "agreed", "outline")
"""Whether a label is burnt into the map, is an answer that the map foresaw, or is one whole object."""
REJECTED = "rejected"
"""The code of the class that a skipped shape was wrongly found to be an object of."""
COLUMNS = (FIELD, *FLAGS, REJECTED)
TAG, VERSION = "RSGEO_LIVE", 1

Legend = List[Dict[str, Any]]
"""Each class's `name`, `code`, `colour`, `texts` and, if it has one, `group`."""


def create(path: Path, crs: QgsCoordinateReferenceSystem) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # No stored count of rows: QGIS 3.44 leaves it too low here, and readers that trust it stop early.
        dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(path), ["ADD_GPKG_OGR_CONTENTS=NO"])
    except (OSError, RuntimeError):
        dataset = None
    if dataset is None:
        raise QgsProcessingException(f"{path} cannot be written. Choose another folder for the labels.")
    table = dataset.CreateLayer(TABLE, osr.SpatialReference(wkt(crs)) if crs.isValid() else None)
    _add_columns(table)
    table.SetMetadataItem(TAG, json.dumps({"version": VERSION, "classes": []}))


def upgrade(path: Path) -> None:
    """Add the columns that the first release did not have. It still opens such a file."""
    _dataset, table = _open(path, gdal.OF_UPDATE)
    _add_columns(table)


def _add_columns(table: ogr.Layer) -> None:
    for name in COLUMNS:
        if table.FindFieldIndex(name, True) < 0:
            column = ogr.FieldDefn(name, ogr.OFTString if name == FIELD else ogr.OFTInteger)
            column.SetSubType(ogr.OFSTBoolean if name in FLAGS else ogr.OFSTNone)
            table.CreateField(column)


def read_record(path: Path) -> dict[str, Any]:
    """The `classes`, and the `map` that Finish last wrote. They outlive a project that was never saved."""
    _dataset, table = _open(path)
    try:
        record = json.loads(table.GetMetadataItem(TAG))
        if record["version"] == VERSION and isinstance(record["classes"], list):
            return record
    except (ValueError, KeyError, TypeError):
        pass
    raise QgsProcessingException(f"The class list in {path.name} is damaged, or from a newer plugin.")


def update_record(path: Path, **changes: Any) -> None:
    record = {**read_record(path), **changes}
    _dataset, table = _open(path, gdal.OF_UPDATE)
    table.SetMetadataItem(TAG, json.dumps(record))


def tally(path: Path, answers: int) -> tuple[Counter[str], list[bool]]:
    """The number of labels of each class, and whether the map had foreseen each of the last `answers`."""
    dataset, _table = _open(path)

    def select(query: str) -> list[Any]:
        result = dataset.ExecuteSQL(query)
        rows = [list(row.items().values()) for row in result]
        dataset.ReleaseResultSet(result)
        return rows

    counts = select(f"SELECT {FIELD}, count(*) FROM {TABLE} GROUP BY 1")
    agreed = select(f"SELECT agreed FROM {TABLE} WHERE agreed NOT NULL ORDER BY fid DESC LIMIT {answers}")
    return Counter(dict(counts)), [bool(flag) for (flag,) in agreed]


def class_lines(legend: Legend) -> list[str]:
    """The classes as the lines of a class list, in which those of a group are indented under its name."""
    groups = {entry["group"].casefold(): entry["group"] for entry in legend if entry.get("group")}
    blocks: dict[str, list[str]] = {}
    for entry in legend:
        name = [] if entry["name"] == str(entry["code"]) else [entry["name"]]
        line = " | ".join([*name, str(entry["code"]), entry["colour"], *entry["texts"]])
        # A class that is named as a group joins it, or it would be read as the group's heading.
        key = (entry.get("group") or entry["name"]).casefold()
        if key in groups:
            blocks.setdefault(key, [groups[key]]).append(f"  {line}")
        else:
            blocks[key] = [line]
    return [line for block in blocks.values() for line in block]


def _open(path: Path, mode: int = 0) -> tuple[gdal.Dataset, ogr.Layer]:
    try:
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | mode, ["GPKG"])
    except RuntimeError:  # GDAL raises or returns None, as other plugins have set it
        dataset = None
    if dataset is None:
        raise QgsProcessingException(f"{path} cannot be opened as a GeoPackage to write labels in.")
    table = dataset.GetLayerByName(TABLE)
    if table is None or table.GetMetadataItem(TAG) is None:
        raise QgsProcessingException(
            f"{path.name} was not made by live mapping. Name a new file, and paste any labels into it."
        )
    return dataset, table
