"""The dock: its two pages, the line that reports, and the life of a session."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Sequence

from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsTask,
)
from qgis.gui import QgsDockWidget
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from .. import engine
from ..rasters import Raster
from ..vectors import wkt
from .labels import Labels
from .notices import Notices
from .session import Session
from .start import ENTRY, StartPage
from .widgets import plain_label

FIELDS = {
    "--classes": "class list",
    "--labels": "“Labels”",
    "--rgb": "“RGB bands”",
    "--layer": "“Extra layers”",
    "--stack": "“Other dates”",
    "--classifier": "“Classifier”",
    "--min-area": "“Smallest patch”",
    "--output": "the file's name",
    "-o": "the file's name",
    "-n": "the number of points",
}
REMEDIES = {
    "See the note field of the shots layer": "Look for the orange diamonds",
    "The review layer leads with": "“Next” leads to",
}
PATIENCE = 400
"""Milliseconds of work before the progress bar shows, so that it does not flash at each label."""


class Dock(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__("Live mapping")
        self.setObjectName("rsgeo_live")
        self.canvas, self.project = iface.mapCanvas(), QgsProject.instance()
        self.session: Session | None = None
        self.page, self.message, self.bar = StartPage(self.project), plain_label(), QProgressBar()
        self.notices = Notices()
        self.message.setMinimumHeight(4 * self.fontMetrics().lineSpacing())
        steady = self.bar.sizePolicy()
        steady.setRetainSizeWhenHidden(True)
        self.bar.setSizePolicy(steady)
        self.bar.hide()
        self._patience = QTimer(self, singleShot=True, interval=PATIENCE, timeout=self.bar.show)

        self.setWidget(QWidget())
        self.column = QVBoxLayout(self.widget())
        self.column.addWidget(self.page, 1)
        self.column.addWidget(self.notices)
        self.column.addWidget(self.message)
        self.column.addWidget(self.bar)
        self.page.start.clicked.connect(lambda: self.start())
        self.openedStateChanged.connect(self._note_opened)
        self.project.layersWillBeRemoved["QStringList"].connect(self._note_removal)

    def resume(self) -> None:
        """Carry on with the work that the project was saved in the middle of."""
        if (extent := self.page.restore()) is not None:
            self.setUserVisible(True)
            self.start(extent)

    def start(self, extent: QgsRectangle | None = None) -> None:
        self.stop()
        try:
            self._prepare(extent)
        except QgsProcessingException as error:
            self._say(str(error))

    def stop(self) -> None:
        if self.session is not None:
            self.session.close()
            self.session = None
            self.page.recall_classes()
        self.page.show()
        self.notices.clear()
        self._say("")
        self._show_progress("", 0, 0)

    def _prepare(self, extent: QgsRectangle | None) -> None:
        """Check the choices, and export in the background any image that the engine cannot open."""
        page, command = self.page, str(engine.find_command())
        if (layer := page.image.currentLayer()) is None or not layer.isValid():
            raise QgsProcessingException("Add an image to the project first.")
        lines, before = page.class_lines(), page.before.currentLayer()
        if before is layer:
            raise QgsProcessingException("“Change since” takes another image, of an earlier date.")
        options: dict[str, Any] = (
            {"change": True} if before else {"classifier": page.classifier.filePath().strip() or None}
        )
        if not lines and not options["classifier"]:
            raise QgsProcessingException("Type the names of the classes, or choose a saved classifier.")
        if bands := page.bands.text().strip():
            if not re.fullmatch(r"\d+([, ]+\d+){2}", bands):
                raise QgsProcessingException("“RGB bands” takes three band numbers, such as 3,2,1.")
            options["rgb"] = [int(band) for band in re.split("[, ]+", bands)]
        path = page.labels_path()
        if extent is None:
            extent = self.canvas.mapSettings().mapToLayerCoordinates(layer, self.canvas.extent())
        scenes, layers = (
            [Raster(each, self.project.transformContext()) for each in chosen]
            for chosen in (
                [layer, *([before] if before else page.ticked(page.dates))],
                page.ticked(page.layers),
            )
        )
        if scenes[0].is_web:
            scenes[0].extent = scenes[0].extent.intersect(extent)

        def export(task: QgsTask) -> dict[str, Any]:
            feedback = QgsProcessingFeedback()
            feedback.progressChanged.connect(task.setProgress)
            feedback.progressChanged.connect(lambda _: task.isCanceled() and feedback.cancel())
            area = QgsReferencedRectangle(scenes[0].extent, scenes[0].crs)
            scene, layer = ([r.for_engine(feedback, area) for r in rasters] for rasters in (scenes, layers))
            more = {"stack": len(scene) > 1 and not before, "layer": layer}
            return {
                "scene": scene[::-1] if before else scene,
                "options": {**options, **more},
                "crs": wkt(scenes[0].crs),
            }

        def finished(error: Exception | None, source: dict[str, Any] | None = None) -> None:
            page.setEnabled(True)
            self._show_progress("", 0, 0)
            try:
                if error or source is None:
                    raise QgsProcessingException(str(error or "Cancelled."))
                if self.project.mapLayer(image_id) is not None:
                    self._begin(command, scenes[0], source, path, lines)
                    page.save(extent)
            except QgsProcessingException as refusal:
                self._say(str(refusal))

        image_id = layer.id()
        page.setEnabled(False)
        self._show_progress("Opening the image", 0, 0)
        # The task would swallow an exception in its callback, so the timer takes the call out of it.
        self._task = QgsTask.fromFunction(
            "Opening the image", export, on_finished=lambda *end: QTimer.singleShot(0, lambda: finished(*end))
        )
        QgsApplication.taskManager().addTask(self._task)

    def _begin(
        self, command: str, image: Raster, source: dict[str, Any], path: Path, lines: Sequence[str]
    ) -> None:
        session = self.session = Session(
            self.canvas, command, image, source, Labels(path, image.crs, self.project)
        )
        self._needed = {layer.id() for layer in (self.page.image.currentLayer(), *session.labels.layers)}
        session.panel.stop.clicked.connect(lambda: self._leave())
        session.said.connect(self._say)
        session.engine.warned.connect(
            lambda stage, texts: self.notices.replace(stage, [*map(_in_words, texts)])
        )
        session.refused.connect(self._leave)
        session.working.connect(self._show_progress)
        self.page.hide()
        self.column.insertWidget(0, session.panel, 1)
        session.legend.propose(list(lines))
        session.set_active(not self.isHidden())

    def _leave(self, reason: str = "") -> None:
        self.project.removeEntry(*ENTRY)
        self.stop()
        self._say(reason)

    def _note_opened(self, opened: bool) -> None:
        if self.session is not None and opened != self.session.active:
            self.session.set_active(opened)

    def _note_removal(self, layers: list[str]) -> None:
        if self.session is not None and self._needed.intersection(layers):
            self._leave()

    def _say(self, message: str) -> None:
        self.message.setText(_in_words(message))

    def _show_progress(self, step: str, done: int, total: int) -> None:
        self.bar.setRange(0, max(total, 1))
        self.bar.setValue(done)
        self.bar.setFormat(f"{step}: %p%" if total else f"{step}…")
        if not step:
            self._patience.stop()
            self.bar.hide()
        elif not self._patience.isActive():
            self._patience.start()


def _in_words(message: str) -> str:
    """The engine's messages speak of options and files, and the user sees the dock."""
    for written, shown in REMEDIES.items():
        message = message.replace(written, shown)
    message = re.sub(r"`(\w+)`", lambda name: f"--{name[1]}".replace("_", "-"), message)
    return re.sub(r"(?<![^\s(])--([a-z][a-z-]*)", r"\1", engine.in_words(message, FIELDS))
