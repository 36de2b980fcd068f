"""The tab “Spectra”: each class's median in each band, and the range of the middle half of its pixels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget

if TYPE_CHECKING:
    from .session import Session

MOST_NAMED_BANDS = 6
MARGIN = 8


class Spectra(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(toolTip="Classes whose ribbons overlap in every band are hard to tell apart.")
        self.session = session
        self.rows: list[dict[str, Any]] = []
        session.read.connect(self._ask)
        session.panel.classes.currentItemChanged.connect(lambda: self.update())

    def showEvent(self, event: object) -> None:
        self._ask()

    def _ask(self) -> None:
        if self.isVisible() and self.session.legend.is_ready:
            self.session.ask("signatures", self._take)

    def _take(self, rows: list[dict[str, Any]]) -> None:
        self.rows = rows
        self.update()

    def paintEvent(self, event: object) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.rows:
                self._plot(painter)
            else:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Label some classes first.")

    def _plot(self, painter: QPainter) -> None:
        bands = {band: n for n, band in enumerate(dict.fromkeys(row["band"] for row in self.rows))}
        line = self.fontMetrics().lineSpacing()
        frame = QRectF(self.rect()).adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN - line)
        low, high = min(row["low"] for row in self.rows), max(row["high"] for row in self.rows)
        slot = frame.width() / len(bands)

        def curve(rows: list[dict[str, Any]], quartile: str) -> list[QPointF]:
            """The outer bands run on to the frame, so that a single band shows too."""
            xs = [frame.left() + (bands[row["band"]] + 0.5) * slot for row in rows]
            ys = [frame.bottom() - frame.height() * (row[quartile] - low) / (high - low or 1) for row in rows]
            return list(map(QPointF, [xs[0] - slot / 4, *xs, xs[-1] + slot / 4], [ys[0], *ys, ys[-1]]))

        every = -(-len(bands) // MOST_NAMED_BANDS)
        for band in list(bands)[every // 2 :: every]:
            box = QRectF(0, frame.bottom() + MARGIN / 2, every * slot, line)
            box.moveLeft(frame.left() + (bands[band] + 0.5 - every / 2) * slot)
            name = self.fontMetrics().elidedText(band, Qt.TextElideMode.ElideLeft, int(box.width()))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, name)
        for number, entry in enumerate(self.session.labels.legend):
            if rows := [row for row in self.rows if row["class"] == entry["name"]]:
                colour, is_chosen = QColor(entry["colour"]), number == self.session.panel.classes.chosen()
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(*colour.getRgb()[:3], 110 if is_chosen else 40))
                painter.drawPolygon(QPolygonF(curve(rows, "low") + curve(rows, "high")[::-1]))
                painter.setPen(QPen(colour, 3 if is_chosen else 1.5))
                painter.drawPolyline(QPolygonF(curve(rows, "median")))
