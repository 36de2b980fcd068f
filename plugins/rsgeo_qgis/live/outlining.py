"""The outline tool: clicks or a box give a preview of one object, which counts only once it is accepted."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qgis.core import QgsGeometry, QgsProcessingException, QgsRectangle
from qgis.gui import QgsMapMouseEvent, QgsRubberBand
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtGui import QColor

from .keys import Actions
from .labelfile import FIELD
from .tools import Dragged

if TYPE_CHECKING:
    from .session import Session

REST = 400
"""Milliseconds for which the canvas must stand still before its view is encoded."""
MARKS = {"points": "lime", "exclude": "red", "box": "white"}
"""The kinds of prompt, and their colours."""


class Outliner(Dragged):
    def __init__(self, session: Session) -> None:
        super().__init__(session.canvas)
        self.session = session
        self.prompts: list[tuple[str, QgsGeometry, QgsRubberBand]] = []
        self.outlines: list[QgsGeometry] = []
        self.rank = 0
        self._preview: QgsRubberBand | None = None
        self._resting = QTimer(self, singleShot=True, interval=REST, timeout=self._encode)
        self.drawn.connect(
            lambda shape, clicked: session.edit(self._prompt, "points" if clicked else "box", shape)
        )
        session.canvas.extentsChanged.connect(self._resting.start)
        self.activated.connect(self._resting.start)
        self.deactivated.connect(self._clear)
        session.drawing.add_tool(self, session.panel.outline)

    def trace(self) -> QgsGeometry:
        return QgsGeometry.fromRect(QgsRectangle(self.points[0], self.points[-1]))

    def shape(self, clicked: bool) -> QgsGeometry:
        return QgsGeometry.fromPointXY(self.points[0]) if clicked else self.trace()

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton and self.prompts:
            self.session.edit(self._prompt, "exclude", QgsGeometry.fromPointXY(event.mapPoint()))
        super().canvasReleaseEvent(event)

    def keys(self) -> Actions:
        if not self.prompts:
            return super().keys()
        accept = partial(self.session.edit, self._accept)
        return {
            **dict.fromkeys(("Return", "Enter"), lambda: accept(self.session.panel.override.isChecked())),
            **dict.fromkeys(("Backspace", "Del", "Ctrl+Z"), self._take_back),
            "X": partial(accept, True),
            "Tab": lambda: self._show(self.outlines, self.rank + 1),
            "Esc": self._clear,
        }

    def _encode(self) -> None:
        if self.canvas().mapTool() is self and self.session.legend.is_ready and self.session.places.bounds():
            self.session.ask("encode", lambda _: None, bounds=self.session.places.bounds())

    def _prompt(self, kind: str, shape: QgsGeometry) -> None:
        place = self.session.places.from_canvas(shape)
        if not place.intersects(self.session.image.extent):
            raise QgsProcessingException("That is outside the image.")
        if kind == "box":
            self._clear()
        self.session.guide.end()
        self.prompts.append((kind, place, self._band(shape, QColor(MARKS[kind]), filled=kind != "box")))
        self._ask()

    def _ask(self) -> None:
        shapes = {kind: [shape.asWkt() for own, shape, _ in self.prompts if own == kind] for kind in MARKS}
        self.outlines = []
        self.session.ask("outline", self._take, bounds=self.session.places.bounds(), **shapes)

    def _take(self, outlines: list[str]) -> None:
        self._show(list(map(QgsGeometry.fromWkt, outlines)), 0)
        if not outlines:
            self.session.said.emit(
                "No object was found there. Click again, drag a box around it, or press Esc."
            )

    def _show(self, outlines: list[QgsGeometry], rank: int) -> None:
        self.outlines, self.rank = outlines, rank % max(len(outlines), 1)
        if self._preview is not None:
            self.canvas().scene().removeItem(self._preview)
        self._preview = None
        if outlines:
            self._preview = self._band(
                self.session.places.to_canvas(outlines[self.rank]), QColor("yellow"), filled=False
            )
            self._preview.setFillColor(QColor(*self.colour.getRgb()[:3], 70))
            self.session.said.emit(
                f"Outline {self.rank + 1} of {len(outlines)}; Tab shows the next. Click to add a part, and "
                "right-click to remove one. Enter accepts it, X makes it exact in the map, and Esc drops it."
            )

    def _band(self, shape: QgsGeometry, colour: QColor, *, filled: bool) -> QgsRubberBand:
        band = QgsRubberBand(self.canvas(), shape.type())
        band.setToGeometry(shape, None)
        band.setWidth(2)
        band.setIconSize(8)
        band.setStrokeColor(colour)
        band.setFillColor(colour if filled else QColor("transparent"))
        return band

    def _take_back(self) -> None:
        if len(self.prompts) == 1:
            self._clear()
        else:
            self.canvas().scene().removeItem(self.prompts.pop()[2])
            self._ask()

    def _clear(self) -> None:
        if self.prompts:
            for _, _, mark in self.prompts:
                self.canvas().scene().removeItem(mark)
            self.prompts = []
            self._show([], 0)
            self.session.cancel("outline")
            self.session.said.emit("")

    def _accept(self, exact: bool) -> None:
        if not self.outlines:
            raise QgsProcessingException("There is no outline to accept yet.")
        session, outline, name = self.session, self.outlines[self.rank], self.session.legend.chosen()["name"]
        if not exact:
            session.add_labels([(outline, {FIELD: name, "outline": True})])
        elif session.may_ask("exact"):
            session.ask("exact", self._overrule, outline=outline.asWkt(), name=name)
        else:
            raise QgsProcessingException("The last object is still being made exact. Press the key again.")
        self._clear()

    def _overrule(self, shapes: list[tuple[str, str]]) -> None:
        rows = [(QgsGeometry.fromWkt(shape), {FIELD: name, "override": True}) for shape, name in shapes]
        rows[-1][1]["outline"] = True
        self.session.add_labels(rows)
