"""How labels look: filled if they teach, hatched if they overrule the map, and grey if skipped."""

from __future__ import annotations

from qgis.core import QgsFillSymbol, QgsMarkerSymbol, QgsRuleBasedRenderer, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from .. import enums, styles
from .labelfile import FIELD, SKIP, Legend

CROSS = {"name": "cross_fill", "angle": "45", "size": "3.4", "color": "silver", "outline_color": "black"}
DOTTED = {"style": "no", "outline_style": "dot", "outline_color": "silver", "outline_width": "0.5"}


def style_labels(layer: QgsVectorLayer, legend: Legend) -> None:
    styles.style_examples(layer, FIELD, {entry["name"]: entry["colour"] for entry in legend})
    renderer = QgsRuleBasedRenderer.convertFromRenderer(layer.renderer())
    root = renderer.rootRule()
    *classes, unlisted = root.children()
    unlisted.setFilterExpression("ELSE")
    if layer.geometryType() == enums.POLYGON_GEOMETRY:
        for rule in classes:
            overruling = rule.clone()
            overruling.setFilterExpression(f'{rule.filterExpression()} AND "override"')
            overruling.setLabel(f"{rule.label()}, overruling")
            fill = overruling.symbol().symbolLayer(0)
            fill.setBrushStyle(Qt.BrushStyle.BDiagPattern)
            fill.setFillColor(QColor("black"))
            fill.setStrokeColor(QColor(rule.symbol().color().name()))
            fill.setStrokeWidth(0.6)
            root.appendChild(overruling)
            rule.setFilterExpression(f'{rule.filterExpression()} AND NOT coalesce("override", false)')
        skipped, title = QgsFillSymbol.createSimple(DOTTED), "rejected"
    else:
        skipped, title = QgsMarkerSymbol.createSimple(CROSS), "skipped"
    root.appendChild(QgsRuleBasedRenderer.Rule(skipped, 0, 0, f"\"{FIELD}\" = '{SKIP}'", title))
    layer.setRenderer(renderer)
