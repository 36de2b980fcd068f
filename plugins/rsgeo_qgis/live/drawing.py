"""From what the map tools draw, and the keys that go with them, to changes of the labels."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qgis.core import QgsGeometry, QgsProcessingException
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QToolButton

from .classlist import KEYS
from .keys import Actions
from .labelfile import FIELD
from .tools import REACH, Brush, Eraser, Polygon, Tool

if TYPE_CHECKING:
    from .session import Session

SIZE_STEP = 1.4
"""The factor by which one key changes the brush."""


class Drawing:
    def __init__(self, session: Session) -> None:
        self.session, self.canvas, self.labels = session, session.canvas, session.labels
        panel = self.panel = session.panel
        self.tools: dict[Tool, QToolButton] = {}
        self.brush, self.polygon, self.eraser = Brush(self.canvas), Polygon(self.canvas), Eraser(self.canvas)
        for tool, button in (
            (self.brush, panel.brush),
            (self.polygon, panel.polygon),
            (self.eraser, panel.eraser),
        ):
            self.add_tool(tool, button)
            tool.drawn.connect(partial(session.edit, self._erase if tool is self.eraser else self._label))
        panel.undo.clicked.connect(lambda: session.edit(self.labels.undo))
        panel.redo.clicked.connect(lambda: session.edit(self.labels.redo))
        panel.classes.itemClicked.connect(lambda: self.choose(panel.classes.chosen()))
        for signal in (panel.classes.currentItemChanged, panel.brush_size.valueChanged, session.read):
            signal.connect(self._dress_tools)

    def add_tool(self, tool: Tool, button: QToolButton) -> None:
        self.tools[tool] = button
        tool.setButton(button)
        button.clicked.connect(lambda: self.take_up(tool))

    def take_up(self, tool: Tool) -> None:
        self.canvas.setMapTool(tool)
        self.tools[tool].setChecked(True)
        self.canvas.setFocus()

    def put_down(self) -> None:
        for tool in self.tools:
            self.canvas.unsetMapTool(tool)

    def choose(self, row: int) -> None:
        self.panel.classes.choose(row)
        if self.canvas.mapTool() is self.eraser or self.canvas.mapTool() not in self.tools:
            self.canvas.setMapTool(self.brush)

    def keys(self) -> Actions:
        """QGIS's other tools keep Undo and Backspace."""
        panel, tool = self.panel, self.canvas.mapTool()
        actions: Actions = {
            "B": panel.brush.click,
            "P": panel.polygon.click,
            "O": panel.outline.click,
            "E": panel.eraser.click,
            "R": partial(self.session.edit, self._relabel),
            "[": partial(self._resize, 1 / SIZE_STEP),
            "]": partial(self._resize, SIZE_STEP),
            **{key: partial(self.choose, row) for row, key in enumerate(KEYS[: len(self.labels.legend)])},
        }
        if tool in self.tools:
            # Left to QGIS, these would offer to delete the selected features of some other layer.
            actions.update(dict.fromkeys(("Backspace", "Del"), lambda: None))
            actions.update(
                {"Ctrl+Z": panel.undo.click, "Ctrl+Shift+Z": panel.redo.click, "Ctrl+Y": panel.redo.click}
            )
            actions.update(tool.keys())
        return actions

    def _label(self, shape: QgsGeometry, clicked: bool) -> None:
        """Give a shape on the canvas the chosen class."""
        session = self.session
        place = session.places.from_canvas(shape)
        if not place.intersects(session.image.extent):
            raise QgsProcessingException("That is outside the image.")
        session.guide.end()
        overrules = self.panel.override.isChecked() and not clicked
        session.add_labels([(place, {FIELD: session.legend.chosen()["name"], "override": overrules})])

    def _resize(self, factor: float) -> None:
        self.panel.brush_size.setValue(round(self.panel.brush_size.value() * factor))

    def _dress_tools(self) -> None:
        self.brush.width = self.panel.brush_size.value()
        if self.session.legend.is_ready:
            for tool in self.tools.keys() - {self.eraser}:
                tool.colour = QColor(self.session.legend.chosen()["colour"])

    def _on_labels(self, shape: QgsGeometry) -> QgsGeometry:
        return self.session.places.from_canvas(shape, self.labels.points.crs())

    def _erase(self, shape: QgsGeometry, clicked: bool) -> None:
        self.labels.erase(self._on_labels(shape), only_top=clicked)

    def _relabel(self) -> None:
        """Give the chosen class to the label under the pointer or, with none there, to the map's patch."""
        session, name = self.session, self.session.legend.chosen()["name"]
        if (pointer := session.places.pointer()) is None:
            raise QgsProcessingException("Point at a label, or at a patch of the map, and press R.")
        if rows := self.labels.at(self._on_labels(pointer.buffer(self.brush.on_ground(REACH), 4))):
            self.labels.relabel(rows[-1], name)
            return

        def overrule(patch: str) -> None:
            session.add_labels([(QgsGeometry.fromWkt(patch), {FIELD: name, "override": True})])

        session.ask("patch", overrule, point=session.places.from_canvas(pointer).asWkt())
