"""Draw the newest view over the canvas. It is no layer, so showing it redraws nothing else."""

from __future__ import annotations

import base64
import zlib
from contextlib import suppress
from itertools import product
from typing import Any, Mapping

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsMapRendererParallelJob,
    QgsMapSettings,
    QgsPointXY,
    QgsProject,
)
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt.QtCore import QPointF, QRect, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QRegion, QTransform

DOUBT = [QColor(255, 0, 200, min(255, (100 - percent) ** 2 // 14)).rgba() for percent in range(101)]
"""By confidence: clear where the map is sure."""
MESH = 8
"""On a canvas in another CRS, the view is bent into place in this many pieces a side."""
PEEPHOLE = 0.3
"""The radius left clear around a place in question, as a share of the canvas. The image gives the answer."""
MOST_CAPTIONS = 8
"""More doubtful labels than this in view are marked without the reason."""


class Overlay(QgsMapCanvasItem):
    def __init__(self, canvas: QgsMapCanvas, on_top: set[str]) -> None:
        super().__init__(canvas)
        self.canvas, self.on_top = canvas, on_top
        """The ids of the layers that are drawn over the view: labels, and objects that were found."""
        self.view: dict[str, Any] | None = None
        self.picture = QImage()
        self.strength = 0.0
        self.question: tuple[QgsPointXY, QgsCoordinateReferenceSystem] | None = None
        self._frame = QRectF()
        self._marks: QImage | None = None
        self._job: QgsMapRendererParallelJob | None = None
        self.updatePosition()
        canvas.mapCanvasRefreshed.connect(self._redraw_labels)

    def close(self) -> None:
        self.canvas.mapCanvasRefreshed.disconnect(self._redraw_labels)
        self._stop_drawing_labels()
        self.canvas.scene().removeItem(self)

    def _redraw_labels(self) -> None:
        """The view lies over every layer, so the labels are drawn once more on top of it."""
        settings = QgsMapSettings(self.canvas.mapSettings())
        settings.setLayers([layer for layer in settings.layers() if layer.id() in self.on_top])
        settings.setBackgroundColor(QColor("transparent"))
        self._stop_drawing_labels()
        self._job = QgsMapRendererParallelJob(settings)
        self._job.finished.connect(self._take_labels)
        self._job.start()

    def _stop_drawing_labels(self) -> None:
        if self._job is not None:
            self._job.finished.disconnect()
            self._job.cancel()

    def _take_labels(self) -> None:
        assert self._job is not None
        self._marks, self._marked_extent = self._job.renderedImage(), self._job.mapSettings().visibleExtent()
        self.update()

    def set_view(self, view: dict[str, Any] | None) -> None:
        self.view = view and {
            **view,
            **{band: zlib.decompress(base64.b64decode(view[band])) for band in ("classes", "confidence")},
            "crs": QgsCoordinateReferenceSystem.fromWkt(view["crs"] or ""),
        }

    def colour(self, colours: Mapping[int, str] | None) -> None:
        """Show the classes in the colours of their codes or, given None, the uncertainty."""
        self.picture = QImage()
        if self.view:
            width, height = self.view["size"]
            pixels = self.view["confidence" if colours is None else "classes"]
            table = (
                DOUBT
                if colours is None
                else [QColor(colours.get(code, "transparent")).rgba() for code in self.view["codes"]]
            )
            indexed = QImage(pixels, width, height, width, QImage.Format.Format_Indexed8)
            indexed.setColorTable(table + [0] * (256 - len(table)))
            self.picture = indexed.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
        self.update()

    def updatePosition(self) -> None:
        self.prepareGeometryChange()
        width, height = self.canvas.width(), self.canvas.height()
        self._frame = QRectF(-width, -height, 3 * width, 3 * height)  # dragging the map moves the scene

    def boundingRect(self) -> QRectF:
        return self._frame

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.save()
        with suppress(QgsCsException):  # the canvas's CRS does not reach the image
            if self.question:
                self._paint_question(painter, *self.question)
            if self.view and self.strength:
                self._paint_view(painter, self.view)
        painter.restore()
        if self.strength and self._marks and self._marked_extent == self.canvas.mapSettings().visibleExtent():
            painter.drawImage(0, 0, self._marks)
        if self.view and not self.question:
            with suppress(QgsCsException):
                self._paint_doubts(painter, self.view)

    def _paint_doubts(self, painter: QPainter, view: dict[str, Any]) -> None:
        """An orange diamond around each label that the engine doubts or cannot use, and why."""
        to_canvas = self._to_canvas(view["crs"])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for x, y, note in view["doubts"]:
            centre = self.toCanvasCoordinates(to_canvas.transform(x, y))
            diamond = [centre + QPointF(*corner) for corner in ((0, -13), (13, 0), (0, 13), (-13, 0))]
            for colour, width in (("black", 5), ("orange", 3)):
                painter.setPen(QPen(QColor(colour), width))
                painter.drawPolygon(QPolygonF(diamond))
            if len(view["doubts"]) <= MOST_CAPTIONS:
                box = QRectF(painter.fontMetrics().boundingRect(note)).adjusted(-4, -1, 4, 1)
                box.moveCenter(centre + QPointF(0, 26))
                if 0 <= centre.x() <= self.canvas.width():
                    box.moveLeft(max(min(box.left(), self.canvas.width() - box.width()), 0))
                painter.fillRect(box, QColor("orange"))
                painter.setPen(QColor("black"))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, note)

    def _to_canvas(self, crs: QgsCoordinateReferenceSystem) -> QgsCoordinateTransform:
        return QgsCoordinateTransform(crs, self.canvas.mapSettings().destinationCrs(), QgsProject.instance())

    def _paint_question(self, painter: QPainter, place: QgsPointXY, crs: Any) -> None:
        centre = self.toCanvasCoordinates(self._to_canvas(crs).transform(place))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in (("black", 5), ("yellow", 2)):
            painter.setPen(QPen(QColor(colour), width))
            painter.drawEllipse(centre, 11, 11)
        side = int(2 * PEEPHOLE * min(self.canvas.width(), self.canvas.height()))
        hole = QRect(0, 0, side, side)
        hole.moveCenter(centre.toPoint())
        outside = QRegion(self._frame.toRect()) - QRegion(hole, QRegion.RegionType.Ellipse)
        painter.setClipRegion(outside, Qt.ClipOperation.IntersectClip)

    def _paint_view(self, painter: QPainter, view: dict[str, Any]) -> None:
        a, b, c, d, e, f = view["transform"]
        to_canvas, start = self._to_canvas(view["crs"]), painter.transform()

        def on_screen(pixel: QPointF) -> QPointF:
            x, y = pixel.x(), pixel.y()
            return self.toCanvasCoordinates(to_canvas.transform(a * x + b * y + c, d * x + e * y + f))

        painter.setOpacity(self.strength)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        pieces = 1 if to_canvas.isShortCircuited() else MESH
        width, height = (-(-side // pieces) for side in view["size"])
        for left, top in product(range(0, view["size"][0], width), range(0, view["size"][1], height)):
            piece = QRectF(QRect(left, top, width, height) & self.picture.rect())
            corners = [piece.topLeft(), piece.topRight(), piece.bottomRight(), piece.bottomLeft()]
            bend = QTransform()
            if QTransform.quadToQuad(QPolygonF(corners), QPolygonF(list(map(on_screen, corners))), bend):
                painter.setTransform(bend * start)
                painter.drawImage(piece, self.picture, piece)
