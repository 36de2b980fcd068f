"""Turn any vector layer, as QGIS shows it, into a file that the engine can read."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterable

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProviderRegistry,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from . import enums
from .child import redact
from .scratch import scratch_file

ENGINE_SUFFIXES = {".gpkg", ".shp", ".geojson", ".json", ".fgb", ".csv"}


def file_and_table(layer: Any) -> tuple[Path | None, str | None]:
    """The local file behind a layer and the layer's name in it, where it has them."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    is_file = layer.providerType() in ("ogr", "gdal") and Path(parts.get("path", "")).is_file()
    return Path(parts["path"]).resolve() if is_file else None, parts.get("layerName") or None


def table_names(geopackage: Path | str) -> list[str]:
    dataset = gdal.OpenEx(str(geopackage), gdal.OF_VECTOR)
    return [dataset.GetLayer(number).GetName() for number in range(dataset.GetLayerCount())]


def table_name(layer: QgsVectorLayer) -> str | None:
    """The layer's table in its GeoPackage. QGIS does not name the first."""
    path, table = file_and_table(layer)
    return (table or table_names(path)[0]) if path and path.suffix.lower() == ".gpkg" else None


def _tags(geopackage: Path, table: str) -> dict[str, str]:
    dataset = gdal.OpenEx(str(geopackage), gdal.OF_VECTOR)
    found = dataset.GetLayerByName(table)
    tags = {} if found is None else found.GetMetadata()
    return {name: value for name, value in tags.items() if name.startswith("RSGEO_")}


def stored_tags(layer: QgsVectorLayer) -> dict[str, str]:
    """What rsgeo noted about a layer in its file, such as its class list. A map keeps that on `classes`."""
    path, table = file_and_table(layer)[0], table_name(layer)
    if path is None or table is None:
        return {}
    of_map = {name: value for name, value in _tags(path, "classes").items() if name == "RSGEO_LEGEND"}
    return {**of_map, **_tags(path, table)}


def wkt(crs: QgsCoordinateReferenceSystem) -> str | None:
    return crs.toWkt(enums.WKT2) or None


def equals_its_file(layer: QgsVectorLayer) -> bool:
    path, _ = file_and_table(layer)
    provider = layer.dataProvider()
    return (
        path is not None
        and path.suffix.lower() in ENGINE_SUFFIXES
        and not layer.isModified()
        and not layer.subsetString()
        and "|geometrytype=" not in layer.source()
        and layer.crs() == provider.crs()
        and layer.fields().count() == provider.fields().count()  # no joined or virtual fields
    )


def _write(
    name: str,
    table: str,
    fields: QgsFields,
    shape: Any,
    crs: QgsCoordinateReferenceSystem,
    rows: Iterable[QgsFeature],
) -> str:
    path = scratch_file(name, ".gpkg")
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerName = table
    options.layerOptions = ["FID=exported_fid"]  # a field named fid repeats after merging or pasting
    writer = QgsVectorFileWriter.create(path, fields, shape, crs, QgsCoordinateTransformContext(), options)
    if not all(writer.addFeature(row) for row in rows) or writer.errorMessage():
        raise QgsProcessingException(f"Exporting “{name}” failed: {writer.errorMessage()}")
    return path


def export(source: QgsProcessingFeatureSource, layer: QgsVectorLayer) -> str:
    """Write a layer's chosen features as they are now, with its tags. The engine repairs invalid geometry."""
    rows = list(source.getFeatures(QgsFeatureRequest(), enums.KEEP_INVALID_GEOMETRY))
    name = redact(source.sourceName())
    if not rows:
        raise QgsProcessingException(
            f"“{name}” has no features to use. Add or select some, or choose another layer."
        )
    # The engine knows found objects by the name of their table.
    table = "objects" if table_name(layer) == "objects" else "features"
    path = _write(name, table, source.fields(), source.wkbType(), source.sourceCrs(), rows)
    if tags := stored_tags(layer):
        exported = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_UPDATE)
        exported.GetLayer(0).SetMetadata(tags)
    return path


def export_extent(extent: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> str:
    box = QgsFeature()
    box.setGeometry(QgsGeometry.fromRect(extent))
    return _write("extent", "extent", QgsFields(), box.geometry().wkbType(), crs, [box])
