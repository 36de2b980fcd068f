"""How results look. The engine stores the colours and drop-downs of its vector layers in their GeoPackage."""

from __future__ import annotations

import json
from typing import Any, Mapping

from osgeo import gdal
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsColorRampShader,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsMarkerSymbol,
    QgsPalettedRasterRenderer,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRendererCategory,
    QgsSingleBandPseudoColorRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from . import enums

PERCENT_RAMP = {0: "#440154", 25: "#3b528b", 50: "#21918c", 75: "#5ec962", 100: "#fde725"}
"""Viridis."""
BOOKKEEPING = ("fid", "revision", "rsgeo_row", "agreed", "outline", "rejected")
GUESSES = ("first", "second", "confidence", "rank")


def style_classes(layer: QgsRasterLayer, transparent: int | None = None) -> None:
    """List a map's own classes, where QGIS would list every entry of its colour table."""
    legend = json.loads(gdal.Open(layer.source()).GetMetadataItem("RSGEO_LEGEND"))
    classes = []
    for entry in legend:
        colour = QColor(entry["colour"])
        colour.setAlpha(0 if entry["code"] == transparent else 255)
        classes.append(QgsPalettedRasterRenderer.Class(entry["code"], colour, entry["name"]))
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))


def style_percent(layer: QgsRasterLayer) -> None:
    stops = [QgsColorRampShader.ColorRampItem(p, QColor(c), f"{p}%") for p, c in PERCENT_RAMP.items()]
    ramp = QgsColorRampShader(0, 100)
    ramp.setColorRampItemList(stops)
    ramp.setSourceColorRamp(ramp.createColorRamp())
    shader = QgsRasterShader(0, 100)
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(0)
    renderer.setClassificationMax(100)
    layer.setRenderer(renderer)


def simplify_form(layer: QgsVectorLayer) -> None:
    """Leave a person only the fields that are theirs to fill in."""
    form = layer.editFormConfig()
    for index, name in enumerate(layer.fields().names()):
        form.setReadOnly(index, name in GUESSES)
        if name in BOOKKEEPING:
            layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup("Hidden", {}))
    layer.setEditFormConfig(form)


def style_examples(layer: QgsVectorLayer, field: str, colours: Mapping[str, str]) -> None:
    """Give a layer of points or polygons a drop-down of the classes, and their colours."""
    index = layer.fields().indexOf(field)
    layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup("ValueMap", {"map": [{n: n} for n in colours]}))
    form = layer.editFormConfig()
    form.setReuseLastValue(index, True)
    layer.setEditFormConfig(form)

    def symbol(colour: str) -> Any:
        if layer.geometryType() == enums.POLYGON_GEOMETRY:
            fill = QColor(colour)
            fill.setAlpha(130)
            look = {"color": fill.name(QColor.NameFormat.HexArgb), "outline_width": "0.4"}
            return QgsFillSymbol.createSimple({**look, "outline_color": "white"})
        look = {"color": colour, "size": "2.8", "outline_width": "0.5"}
        return QgsMarkerSymbol.createSimple({**look, "outline_color": "white"})

    categories = [QgsRendererCategory(name, symbol(colour), name) for name, colour in colours.items()]
    categories.append(QgsRendererCategory("", symbol("gray"), "no class"))  # takes every other value
    layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))
