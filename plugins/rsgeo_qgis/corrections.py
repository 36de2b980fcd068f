"""Hand a whole GeoPackage of rsgeo's back to the engine, with the edits in its layers, saved or not."""

from __future__ import annotations

import re

from osgeo import gdal
from qgis.core import QgsFeature, QgsProcessingException, QgsProject, QgsVectorLayer

from .project import layers_of
from .scratch import scratch_file
from .vectors import file_and_table, stored_tags, table_name, table_names

EDITABLE = ("review", "shots")


def is_correctable(layer: QgsVectorLayer) -> bool:
    """Whether the engine wrote this layer as part of a map."""
    path, table = file_and_table(layer)
    is_ours = path is not None and "RSGEO_LEGEND" in stored_tags(layer) and "classes" in table_names(path)
    return is_ours and table in (*EDITABLE, "classes", None)


def stands_for_its_file(layer: QgsVectorLayer) -> bool:
    """The dock's points come with its areas, and found objects with their examples, unless filtered."""
    is_ours = "RSGEO_LIVE" in stored_tags(layer) or table_name(layer) == "objects"
    return is_ours and not layer.subsetString()


def with_unsaved_edits(layer: QgsVectorLayer, project: QgsProject | None) -> str:
    """The layer's GeoPackage, or a copy with the edits pending in any of its layers. Nothing is saved."""
    path, _ = file_and_table(layer)
    assert path
    tables = {other: table_name(other) for other in (layer, *layers_of(project, [path]))}
    pending = {other: table for other, table in tables.items() if table != "classes" and other.isModified()}
    if not pending:
        return str(path)
    names, copy = table_names(path), scratch_file(path.stem, ".gpkg")
    others = [name for name in names if name != "classes"]
    gdal.VectorTranslate(copy, str(path), options=["-f", "GPKG", "-preserve_fid", *others])
    if "classes" in names:  # of the polygons, the engine needs only their tags, which hold the legend
        gdal.VectorTranslate(copy, str(path), options=["-update", "-limit", "0", "classes"])
    for edited, table in pending.items():
        kind = "".join(re.findall(r"\|geometrytype=\w+", edited.source()))
        _replay(edited, QgsVectorLayer(f"{copy}|layername={table}{kind}"))
    return copy


def _replay(layer: QgsVectorLayer, copy: QgsVectorLayer) -> None:
    """Repeat the edits, rather than export the layer, so that rows hidden by a filter stay."""
    edits = layer.editBuffer()
    copy.startEditing()
    for field in edits.addedAttributes():
        copy.addAttribute(field)
    places = {name: copy.fields().indexOf(name) for name in layer.fields().names()}
    places = {
        name: place for name, place in places.items() if place not in (-1, *copy.primaryKeyAttributes())
    }

    added, deleted = set(edits.addedFeatures()), set(edits.deletedFeatureIds())
    copy.deleteFeatures(list(deleted))
    for number in {*edits.changedGeometries(), *edits.changedAttributeValues()} - added - deleted:
        row = layer.getFeature(number)
        copy.changeGeometry(number, row.geometry())
        copy.changeAttributeValues(number, {place: row[name] for name, place in places.items()})
    for number in sorted(added, key=abs):  # unsaved features count down from -1
        row, new = layer.getFeature(number), QgsFeature(copy.fields())
        new.setGeometry(row.geometry())
        for name, place in places.items():
            new[place] = row[name]
        copy.addFeature(new)
    if not copy.commitChanges():
        raise QgsProcessingException(
            f"The unsaved edits of “{layer.name()}” cannot be read. Save them first."
        )
