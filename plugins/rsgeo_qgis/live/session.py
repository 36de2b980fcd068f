"""One image being mapped: joins the panel and its tabs, the canvas, the labels and the engine."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, Callable, Mapping, Sequence

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingException,
    QgsProject,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas, QgsMapTool
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QCursor

from ..rasters import Raster
from . import labelfile
from .check import Check
from .connection import Connection
from .counting import Counting
from .drawing import Drawing
from .finish import Finish
from .guide import Guide
from .keys import Actions, Keys
from .labels import Labels
from .legend import LegendEditor
from .outlining import Outliner
from .overlay import Overlay
from .panel import Panel
from .spectra import Spectra

SETTLE = 10
"""Milliseconds in which changes are gathered into one request."""
CLOSE_UP = 200
"""Image pixels across the canvas at the first place in question. Later ones keep the user's scale."""
RECENT_ANSWERS = 10
UNCHANGED = "unchanged"
STEPS = {
    "legend": "Reading the classes",
    "outline": "Outlining",
    "exact": "Clearing the spill",
    "patch": "Tracing the patch",
    "write": "Writing the map",
    "sample": "Drawing the sample",
    "assess": "Estimating the accuracy",
    "suggest": "Choosing a place",
    "view": "Mapping",
    "signatures": "Reading the spectra",
    "encode": "Preparing outlines",
    "objects": "Finding objects",
}


class Session(QObject):
    said = pyqtSignal(str)
    """What the user should know. It is empty once that is out of date."""
    working = pyqtSignal(str, int, int)
    """A step and its progress. The step is empty when nothing is under way."""
    refused = pyqtSignal(str)
    """Why the work could not begin."""
    read = pyqtSignal()
    """The labels have been read anew, with their `counts` and `agreed`."""
    failed = pyqtSignal(str)
    """What the engine was asked in vain."""

    def __init__(
        self, canvas: QgsMapCanvas, command: str, image: Raster, source: dict[str, Any], labels: Labels
    ) -> None:
        super().__init__()
        self.canvas, self.image, self.source, self.labels = canvas, image, source, labels
        self.project, self.is_change = QgsProject.instance(), bool(source["options"].get("change"))
        self.active = False
        self.counts: Counter[str] = Counter()
        self.agreed: list[bool] = []
        self._state: dict[str, Any] = {}
        self._revisions = itertools.count()
        self._takers: dict[str, Callable[[Any], None]] = {}
        self._asked_view: object = None
        self._refined = (0, 0)
        self._timer = QTimer(self, singleShot=True, interval=SETTLE, timeout=self._ask_for_view)

        self._keys = Keys(self._key_actions)
        self.panel, self.engine = Panel(), Connection(command)
        self.overlay = Overlay(canvas, {layer.id() for layer in labels.layers})
        self.legend, self.drawing = LegendEditor(self), Drawing(self)
        self.guide, self.spectra = Guide(self), Spectra(self)
        self.outliner, self.counting = Outliner(self), Counting(self)
        self.finish, self.check = Finish(self), Check(self)
        tabs = {"Next": self.guide, "Spectra": self.spectra, "Objects": self.counting}
        for title, tab in {**tabs, "Finish": self.finish, "Accuracy": self.check}.items():
            self.panel.tabs.addTab(tab, title)
        self._connect()

    def _connect(self) -> None:
        panel = self.panel
        panel.shown.toggled.connect(self._fade)
        panel.opacity.valueChanged.connect(self._fade)
        panel.doubt.toggled.connect(lambda: panel.shown.setChecked(True))
        panel.doubt.toggled.connect(self._paint)
        panel.tabs.currentChanged.connect(lambda: self.check.end())
        self.engine.answered.connect(self._take_answer)
        self.engine.failed.connect(self.fail)
        self.engine.restarted.connect(self.reread)  # so that it opens the image now, not at the next label
        self.engine.progressed.connect(self._note_progress)
        self.labels.changed.connect(self._note_change)
        self.canvas.extentsChanged.connect(self._timer.start)
        for widget in (self.canvas, panel, panel.classes, panel.choices):
            widget.installEventFilter(self._keys)

    def set_active(self, active: bool) -> None:
        """While the dock is hidden, it leaves the canvas, the keys and the processor alone."""
        self.active = active
        self.overlay.setVisible(active)
        if active:
            self.drawing.take_up(self.drawing.brush)
            self._timer.start()
        else:
            self.check.end()
            self.drawing.put_down()
            self.cancel("refine")
            self._asked_view = None

    def close(self) -> None:
        self.set_active(False)
        self.engine.close()
        self.overlay.close()
        self._timer.stop()
        self.canvas.extentsChanged.disconnect(self._timer.start)
        self.labels.changed.disconnect(self._note_change)
        self.canvas.removeEventFilter(self._keys)
        self.panel.hide()
        for part in (self.panel, *self.drawing.tools):
            part.deleteLater()

    def _key_actions(self) -> Actions:
        """QGIS's digitising tools keep their own keys."""
        tool = self.canvas.mapTool()
        if not self.active or (tool is not None and tool.flags() & QgsMapTool.Flag.EditTool):
            return {}
        if self.check.place is not None:
            return self.check.keys()
        showing = {"M": self.panel.shown.click, "U": self.panel.doubt.click}
        return {**showing, **self.counting.keys(), **self.drawing.keys(), **self.guide.keys()}

    # Places and labels. Shapes are in the image's CRS unless they are said to be on the canvas.

    def moved(
        self, shape: QgsGeometry, source: QgsCoordinateReferenceSystem, target: QgsCoordinateReferenceSystem
    ) -> QgsGeometry:
        moved = QgsGeometry(shape)
        moved.transform(QgsCoordinateTransform(source, target, self.project))
        return moved

    def from_canvas(self, shape: QgsGeometry) -> QgsGeometry:
        return self.moved(shape, self.canvas.mapSettings().destinationCrs(), self.image.crs)

    def to_canvas(self, shape: QgsGeometry) -> QgsGeometry:
        return self.moved(shape, self.image.crs, self.canvas.mapSettings().destinationCrs())

    def pointer(self) -> QgsGeometry | None:
        """The mouse's place on the canvas, if it is over it."""
        pixel = self.canvas.mapFromGlobal(QCursor.pos())
        place = QgsGeometry.fromPointXY(self.canvas.getCoordinateTransform().toMapCoordinates(pixel))
        return place if self.canvas.rect().contains(pixel) else None

    def bounds(self) -> list[float] | None:
        """Those of the part of the image that is in view."""
        settings = self.canvas.mapSettings()
        try:
            to_image = QgsCoordinateTransform(settings.destinationCrs(), self.image.crs, self.project)
            seen = to_image.transformBoundingBox(settings.visibleExtent()).intersect(self.image.extent)
        except QgsCsException:  # zoomed out beyond the reach of the image's CRS
            seen = self.image.extent
        return (
            None if seen.isEmpty() else [seen.xMinimum(), seen.yMinimum(), seen.xMaximum(), seen.yMaximum()]
        )

    def go_to(self, point: QgsPointXY | None) -> None:
        """Centre the canvas on a place in question, and ring it. None takes the ring away."""
        if point is not None:
            if self.overlay.question is None:
                side = CLOSE_UP * (self.image.pixel_size or self.image.extent.width() / 2000)
                box = QgsGeometry.fromRect(QgsRectangle.fromCenterAndSize(point, side, side))
                self.canvas.setExtent(self.to_canvas(box).boundingBox())
            self.canvas.setCenter(self.to_canvas(QgsGeometry.fromPointXY(point)).asPoint())
            self.canvas.refresh()
        self.overlay.question = None if point is None else (point, self.image.crs)
        self.overlay.update()

    def add_labels(self, shapes: Sequence[tuple[QgsGeometry, Mapping[str, Any]]]) -> None:
        crs = self.labels.points.crs()
        self.labels.add([(self.moved(shape, self.image.crs, crs), values) for shape, values in shapes])

    def edit(self, change: Callable[..., None], *arguments: Any) -> None:
        """Make a change, or say why it cannot be made."""
        self.said.emit("")
        try:
            change(*arguments)
        except QgsProcessingException as error:
            self.said.emit(str(error))
        except QgsCsException:
            self.said.emit("That is outside the image.")

    # The engine

    def ask(self, ask: str, then: Callable[[Any], None], **arguments: Any) -> None:
        self._takers[ask] = then
        self.engine.ask(ask, state=self.current_state(), arguments=arguments)
        self._show_waiting()

    def may_ask(self, ask: str) -> bool:
        return self.legend.is_ready and ask not in self.engine.pending

    def cancel(self, ask: str) -> None:
        self.engine.cancel(ask)
        self._show_waiting()

    def current_state(self) -> dict[str, Any]:
        """What every request carries. The engine reads the labels' file, so many cost no more than few."""
        if not self._state:
            path = self.labels.as_shown()
            self.counts, self.agreed = labelfile.tally(path, RECENT_ANSWERS)
            self._state = {
                **self.source,
                "classes": str(self.labels.path) if self.labels.legend else None,
                "labels": str(path) if self.counts else None,
                "revision": next(self._revisions),
            }
            self.panel.undo.setEnabled(bool(self.labels.done))
            self.panel.redo.setEnabled(bool(self.labels.undone))
            self.read.emit()
        return self._state

    def reread(self) -> None:
        self._state = {}
        self._timer.start()

    def fail(self, ask: str, message: str) -> None:
        self._asked_view = None
        self.read.emit()  # which takes back a name that was refused
        self.failed.emit(ask)
        self._show_waiting()
        (self.said if self.legend.is_ready else self.refused).emit(message)

    def _note_change(self) -> None:
        self.reread()
        self.panel.undo.setEnabled(True)  # for a key that comes before the next reading
        self.panel.redo.setEnabled(True)
        self.finish.put_away()

    def _take_answer(self, ask: str, result: Any) -> None:
        try:
            self._takers[ask](result)
        except QgsProcessingException as error:
            self.fail(ask, str(error))
        self._show_waiting()

    def _note_progress(self, step: str, done: int, total: int) -> None:
        if self.engine.pending.keys() & STEPS:
            self.working.emit(step, done, total)

    def _show_waiting(self) -> None:
        steps = [(step, 0, 0) for ask, step in STEPS.items() if ask in self.engine.pending]
        if "refine" in self.engine.pending:
            steps.append(("Replacing the estimate", *self._refined))
        self.working.emit(*(steps[0] if steps else ("", 0, 0)))

    # The map on the canvas

    def _ask_for_view(self) -> None:
        request = self.current_state(), self.bounds()
        if self.active and self.legend.is_ready and request[1] and request != self._asked_view:
            self._asked_view = request
            self.engine.cancel("refine")
            self.ask("view", self._show_view, bounds=request[1])

    def _show_view(self, view: dict[str, Any] | None) -> None:
        self.overlay.set_view(view)
        self._paint()
        if (
            view
            and view["refined"][0] < view["refined"][1]
            and self.active
            and "view" not in self.engine.pending
        ):
            self._refined = view["refined"]
            self.ask("refine", self._show_view)

    def _paint(self) -> None:
        drawn = [entry for entry in self.labels.legend if not (self.is_change and entry["name"] == UNCHANGED)]
        colours = {entry["code"]: entry["colour"] for entry in drawn}
        self.overlay.colour(None if self.panel.doubt.isChecked() else colours)
        self._fade()

    def _fade(self) -> None:
        self.overlay.strength = self.panel.shown.isChecked() * self.panel.opacity.value() / 100
        self.overlay.update()
