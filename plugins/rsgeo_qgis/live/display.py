"""Keeps the map on the canvas up to date with the labels and with what is in view."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsGeometry, QgsPointXY, QgsRectangle
from qgis.PyQt.QtCore import QTimer

from .overlay import Overlay

if TYPE_CHECKING:
    from .session import Session

SETTLE = 10
"""Milliseconds in which changes are gathered into one request."""
CLOSE_UP = 200
"""Image pixels across the canvas at the first place in question. Later ones keep the user's scale."""
UNCHANGED = "unchanged"


class Display:
    def __init__(self, session: Session) -> None:
        self.session, self.canvas, self.panel = session, session.canvas, session.panel
        self.overlay = Overlay(self.canvas, {layer.id() for layer in session.labels.layers})
        self.refined = (0, 0)
        """How many pieces of an estimate the real map has replaced, and of how many."""
        self._asked: object = None
        self._timer = QTimer(session, singleShot=True, interval=SETTLE, timeout=self._ask)
        self.canvas.extentsChanged.connect(self._timer.start)
        self.panel.shown.toggled.connect(self._fade)
        self.panel.opacity.valueChanged.connect(self._fade)
        self.panel.doubt.toggled.connect(lambda: self.panel.shown.setChecked(True))
        self.panel.doubt.toggled.connect(self._paint)
        session.failed.connect(self._forget)

    def ask_soon(self) -> None:
        self._timer.start()

    def set_active(self, active: bool) -> None:
        self.overlay.setVisible(active)
        self.session.cancel("refine")
        self._forget()
        self.ask_soon()

    def close(self) -> None:
        self.canvas.extentsChanged.disconnect(self._timer.start)
        self._timer.stop()
        self.overlay.close()

    def go_to(self, point: QgsPointXY | None) -> None:
        """Centre the canvas on a place in question, and ring it. None takes the ring away."""
        image, to_canvas = self.session.image, self.session.places.to_canvas
        if point is not None:
            if self.overlay.question is None:
                side = CLOSE_UP * (image.pixel_size or image.extent.width() / 2000)
                box = QgsGeometry.fromRect(QgsRectangle.fromCenterAndSize(point, side, side))
                self.canvas.setExtent(to_canvas(box).boundingBox())
            self.canvas.setCenter(to_canvas(QgsGeometry.fromPointXY(point)).asPoint())
            self.canvas.refresh()
        self.overlay.question = None if point is None else (point, image.crs)
        self.overlay.update()

    def _forget(self) -> None:
        self._asked = None

    def _ask(self) -> None:
        session = self.session
        request = session.current_state(), session.places.bounds()
        if session.active and session.legend.is_ready and request[1] and request != self._asked:
            self._asked = request
            session.engine.cancel("refine")
            session.ask("view", self._show, bounds=request[1])

    def _show(self, view: dict[str, Any] | None) -> None:
        self.overlay.set_view(view)
        self._paint()
        done, pieces = self.refined = view["refined"] if view else (0, 0)
        if done < pieces and self.session.active and "view" not in self.session.engine.pending:
            self.session.ask("refine", self._show)

    def _paint(self) -> None:
        clear = UNCHANGED if self.session.is_change else None
        colours = {c["code"]: c["colour"] for c in self.session.labels.legend if c["name"] != clear}
        self.overlay.colour(None if self.panel.doubt.isChecked() else colours)
        self._fade()

    def _fade(self) -> None:
        self.overlay.strength = self.panel.shown.isChecked() * self.panel.opacity.value() / 100
        self.overlay.update()
