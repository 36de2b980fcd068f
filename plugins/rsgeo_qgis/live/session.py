"""One image being mapped: joins the panel and its tabs, the canvas, the labels and the engine."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, Callable, Mapping, Sequence

from qgis.core import QgsCsException, QgsGeometry, QgsProcessingException, QgsProject
from qgis.gui import QgsMapCanvas, QgsMapTool
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..rasters import Raster
from . import labelfile
from .check import Check
from .connection import Connection
from .counting import Counting
from .display import Display
from .drawing import Drawing
from .finish import Finish
from .guide import Guide
from .keys import Actions, Keys
from .labels import Labels
from .legend import LegendEditor
from .outlining import Outliner
from .panel import Panel
from .places import Places, moved
from .spectra import Spectra

RECENT_ANSWERS = 10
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

        self._keys = Keys(self._key_actions)
        self.panel, self.engine = Panel(), Connection(command)
        self.places = Places(canvas, image)
        self.display = Display(self)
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
        panel.tabs.currentChanged.connect(lambda: self.check.end())
        self.engine.answered.connect(self._take_answer)
        self.engine.failed.connect(self.fail)
        self.engine.restarted.connect(self.reread)  # so that it opens the image now, not at the next label
        self.engine.progressed.connect(self._note_progress)
        self.labels.changed.connect(self._note_change)
        for widget in (self.canvas, panel, panel.classes, panel.choices):
            widget.installEventFilter(self._keys)

    def set_active(self, active: bool) -> None:
        """While the dock is hidden, it leaves the canvas, the keys and the processor alone."""
        self.active = active
        self.display.set_active(active)
        if active:
            self.drawing.take_up(self.drawing.brush)
        else:
            self.check.end()
            self.drawing.put_down()

    def close(self) -> None:
        self.set_active(False)
        self.engine.close()
        self.display.close()
        self.labels.changed.disconnect(self._note_change)
        self.canvas.removeEventFilter(self._keys)
        self.panel.hide()
        self.panel.deleteLater()
        for tool in self.drawing.tools:
            tool.deleteLater()

    def _key_actions(self) -> Actions:
        """QGIS's digitising tools keep their own keys."""
        tool = self.canvas.mapTool()
        if not self.active or (tool is not None and tool.flags() & QgsMapTool.Flag.EditTool):
            return {}
        if self.check.place is not None:
            return self.check.keys()
        showing = {"M": self.panel.shown.click, "U": self.panel.doubt.click}
        return {**showing, **self.counting.keys(), **self.drawing.keys(), **self.guide.keys()}

    def add_labels(self, shapes: Sequence[tuple[QgsGeometry, Mapping[str, Any]]]) -> None:
        """Add shapes in the image's CRS, each with the values of its columns."""
        crs = self.labels.points.crs()
        self.labels.add([(moved(shape, self.image.crs, crs), values) for shape, values in shapes])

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
        self.display.ask_soon()

    def fail(self, ask: str, message: str) -> None:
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
            steps.append(("Replacing the estimate", *self.display.refined))
        self.working.emit(*(steps[0] if steps else ("", 0, 0)))
