"""A map in the project: a group of styled layers."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from qgis.core import (
    Qgis,
    QgsLayerTreeGroup,
    QgsProcessingFeedback,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorLayer,
)

from . import styles
from .corrections import EDITABLE
from .project import layers_of

BESIDE = (".confidence.tif", ".gpkg", ".png", ".rsgeo", ".probabilities.tif")
"""The endings of the files that are written beside a map."""
REVIEW_TITLE = """"rank" || '. ' || coalesce("class", "first" || ' or ' || "second" || '?')"""


def log_areas(files: Mapping[str, Any], feedback: QgsProcessingFeedback) -> None:
    for area in (*files["areas"], *files["groups"]):
        feedback.pushInfo(f"{area['name']}: {area['area']} ({area['share']:.1%})")


def table_layers(geopackage: str, table: str, name: str, project: QgsProject) -> list[QgsVectorLayer]:
    """A table as one layer for each kind of geometry in it, since QGIS draws only one kind a layer."""
    source = f"{geopackage}|layername={table}"
    ogr = QgsProviderRegistry.instance().providerMetadata("ogr")
    kinds = ogr.querySublayers(source, Qgis.SublayerQueryFlag.ResolveGeometryType)
    options = QgsVectorLayer.LayerOptions(project.transformContext())
    title = f"{name} {'polygons' if table == 'classes' else table}"
    layers = [QgsVectorLayer(uri, title, "ogr", options) for uri in [k.uri() for k in kinds] or [source]]
    for layer in layers:
        if table in EDITABLE:
            styles.simplify_form(layer)
        if table == "review":
            layer.setDisplayExpression(REVIEW_TITLE)
    return layers


def put_away(project: QgsProject, file: Path) -> None:
    """Switch off and fold up the group that shows a file."""
    root = project.layerTreeRoot()
    for node in filter(None, map(root.findLayer, layers_of(project, [file]))):
        if node.parent() != root:
            node.parent().setItemVisibilityChecked(False)
            node.parent().setExpanded(False)


def show(
    classes: QgsRasterLayer,
    project: QgsProject,
    *,
    name: str,
    files: Mapping[str, Any],
    editable: bool = True,
    tables: Sequence[str] = (),
) -> QgsLayerTreeGroup:
    """Gather a map's layers, and further `tables` of its GeoPackage, in a new group around `classes`."""
    styles.style_classes(classes)
    classes.setName(name)
    shown = [
        layer
        for table in (*(EDITABLE if editable else ()), *tables)
        for layer in table_layers(files["geopackage"], table, name, project)
    ]
    # The polygons of the groups would cover the classes.
    hidden = (
        table_layers(files["geopackage"], "groups", name, project) if editable and files["groups"] else []
    )
    for kind in ("confidence", "probabilities"):
        if files.get(kind):
            hidden.append(QgsRasterLayer(files[kind], f"{name} {kind}"))
            styles.style_percent(hidden[-1])
    project.addMapLayers([*shown, *hidden], False)
    if editable:
        shown[0].startEditing()

    root = project.layerTreeRoot()
    loose = root.findLayer(classes)
    group = root.insertGroup(0, name)
    for layer in (*shown, *hidden, classes):
        node = group.addLayer(layer)
        node.setExpanded(layer is classes)
        node.setItemVisibilityChecked(layer not in hidden)
    loose.parent().removeChildNode(loose)
    return group
