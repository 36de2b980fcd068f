"""The map tools that draw and erase labels. Each reports a shape in the canvas's CRS."""

from __future__ import annotations

from qgis.core import QgsGeometry, QgsPointLocator, QgsPointXY, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand, QgsSnapIndicator
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

from .keys import Actions

REACH = 8
"""How near to a label, in screen pixels, the pointer counts as on it."""
WOBBLE = 5
"""A press that moves fewer screen pixels than this is a click."""


class Tool(QgsMapTool):
    drawn = pyqtSignal(QgsGeometry, bool)
    """The shape, and whether it came from a single click."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.colour, self.width = QColor("white"), 2
        self.snap_mark = QgsSnapIndicator(canvas)
        self.points: list[QgsPointXY] = []
        self.band: QgsRubberBand | None = None

    def sketch(self, shape: QgsGeometry) -> None:
        if self.band is None:
            self.band = QgsRubberBand(self.canvas())
            self.band.setWidth(self.width)
            self.band.setStrokeColor(self.colour)
            self.band.setFillColor(QColor(*self.colour.getRgb()[:3], 90))
        self.band.setToGeometry(shape, None)

    def abandon(self) -> None:
        if self.band is not None:
            self.canvas().scene().removeItem(self.band)
        self.points, self.band = [], None

    def finish(self, shape: QgsGeometry, clicked: bool = False) -> None:
        self.abandon()
        if not shape.isEmpty():
            self.drawn.emit(shape, clicked)

    def deactivate(self) -> None:
        self.abandon()
        self.snap_mark.setMatch(QgsPointLocator.Match())
        super().deactivate()

    def keys(self) -> Actions:
        """Those that act on the shape under way."""
        return dict.fromkeys(("Esc", "Ctrl+Z", "Backspace"), self.abandon) if self.points else {}

    def snapped(self, event: QgsMapMouseEvent) -> QgsPointXY:
        """The event's place under the project's snapping settings, marked as QGIS's own tools mark it."""
        point = event.snapPoint()
        self.snap_mark.setMatch(event.mapPointMatch())
        return point

    def on_ground(self, screen_pixels: float) -> float:
        return screen_pixels * self.canvas().mapUnitsPerPixel()


class Dragged(Tool):
    """A tool whose shape is made between pressing and releasing the left button."""

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.points = [event.mapPoint()]

    def canvasDoubleClickEvent(self, event: QgsMapMouseEvent) -> None:
        self.canvasPressEvent(event)  # Qt reports the second of two quick clicks this way

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self.points:
            self.points.append(event.mapPoint())
            self.sketch(self.trace())

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self.points and event.button() == Qt.MouseButton.LeftButton:
            self.points.append(event.mapPoint())
            clicked = max(map(self.points[0].distance, self.points)) < self.on_ground(WOBBLE)
            self.finish(self.shape(clicked), clicked)

    def trace(self) -> QgsGeometry:
        """What is shown during a drag."""
        raise NotImplementedError

    def shape(self, clicked: bool) -> QgsGeometry:
        raise NotImplementedError


class Brush(Dragged):
    """A click is a point, and a drag is the area of a stroke."""

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        super().canvasPressEvent(event)
        self._point = self.snapped(event)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        super().canvasMoveEvent(event)
        if not self.points:
            self.snapped(event)

    def trace(self) -> QgsGeometry:
        return QgsGeometry.fromPolylineXY(self.points)

    def shape(self, clicked: bool) -> QgsGeometry:
        if clicked:
            return QgsGeometry.fromPointXY(self._point)
        return self.trace().simplify(self.on_ground(1)).buffer(self.on_ground(self.width / 2), 3)


class Eraser(Dragged):
    """A click reaches what is near it, and a drag what is in its box."""

    def trace(self) -> QgsGeometry:
        return QgsGeometry.fromRect(QgsRectangle(self.points[0], self.points[-1]))

    def shape(self, clicked: bool) -> QgsGeometry:
        box = QgsRectangle(self.points[0], self.points[-1])
        return QgsGeometry.fromRect(box.buffered(self.on_ground(REACH if clicked else 1)))


class Polygon(Tool):
    """Click the corners, and end with a right click, a double click or Enter."""

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        self._pointer = self.snapped(event)
        self._preview()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pointer = self.snapped(event)
            self.points.append(self._pointer)
        elif event.button() == Qt.MouseButton.RightButton:
            self._close()

    def canvasDoubleClickEvent(self, event: QgsMapMouseEvent) -> None:
        self._close()

    def keys(self) -> Actions:
        if not self.points:
            return {}
        back = dict.fromkeys(("Backspace", "Del", "Ctrl+Z"), self._take_back)
        return {**back, "Return": self._close, "Enter": self._close, "Esc": self.abandon}

    def _take_back(self) -> None:
        self.points.pop()
        self._preview()

    def _preview(self) -> None:
        if self.points:
            self.sketch(QgsGeometry.fromPolygonXY([[*self.points, self._pointer]]))
        else:
            self.abandon()

    def _close(self) -> None:
        shape = (
            QgsGeometry.fromPolygonXY([self.points]).makeValid() if len(self.points) > 2 else QgsGeometry()
        )
        self.finish(shape.buffer(0, 1))  # which drops the lines that mending may leave
