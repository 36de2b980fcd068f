"""The tab “Accuracy”: answer a random sample of the finished map, point by point, without seeing the map.

The answers go to the sample's own file, so they never teach.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsFeature, QgsProcessingException, QgsVectorLayer
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QPushButton, QSpinBox, QWidget

from .. import results
from ..project import unused
from . import labelfile
from .classlist import KEYS
from .keys import Actions
from .labelfile import FIELD
from .places import moved
from .widgets import lay_out, plain_label

if TYPE_CHECKING:
    from .session import Session

UNLISTED = "none of these"
"""An answer that counts against the map. Skipping such places would flatter it."""
HINT = "Finish the map, then answer random points to learn how accurate it is."


class Check(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.labels = session, session.labels
        self.place: int | None = None
        """The point in question, as its place in the sample."""
        self.size = QSpinBox(minimum=20, maximum=10_000, value=300, singleStep=50, suffix=" points")
        self.draw = QPushButton("New sample", toolTip="An earlier sample keeps its file and its answers.")
        self.resume = QPushButton("Continue", toolTip="Go on with the last sample, on the last map.")
        self.report = QPushButton("Open the report", visible=False)
        self.choices = session.panel.choices
        self.estimate = plain_label(HINT)
        lay_out(self, (self.size, self.draw, self.resume), (self.estimate,), (self.report,)).addStretch()

        self.draw.clicked.connect(lambda: session.edit(self._draw))
        self.resume.clicked.connect(lambda: session.edit(self._begin))
        self.report.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self._report_path())))
        self.choices.itemClicked.connect(lambda item: self._answer(self._names[self.choices.row(item)]))
        session.working.connect(lambda: self.draw.setEnabled(session.may_ask("sample")))

    def keys(self) -> Actions:
        assert self.place is not None
        answers = {key: partial(self._answer, name) for key, name in zip(KEYS, self._names[:-1])}
        back = dict.fromkeys(("Backspace", "Ctrl+Z"), partial(self._visit, max(self.place - 1, 0)))
        skip = partial(self._answer, None)
        return {**answers, **back, "X": partial(self._answer, UNLISTED), "S": skip, "Esc": self.end}

    def end(self) -> None:
        if self.place is None:
            return
        self.place = None
        self._set_asking(False)
        self.session.display.go_to(None)
        self.session.said.emit("")
        self._assess(report=self._report_path())
        del self._layer

    def _map(self) -> dict[str, Any]:
        if (last := self.session.finish.last_map()) is None:
            raise QgsProcessingException("Finish the map first. Accuracy is checked on the written map.")
        return last

    def _report_path(self) -> str:
        return str(self._file.with_suffix(".html"))

    def _draw(self) -> None:
        self.end()
        last = self._map()
        path = str(unused(Path(last["classes"]).with_suffix(".sample.gpkg"), [".html"]))

        def begin(_: object) -> None:
            labelfile.update_record(self.labels.path, sample={"file": path, "legend": last["legend"]})
            self._begin()

        self.session.ask("sample", begin, map=last["classes"], points=self.size.value(), output=path)

    def _begin(self) -> None:
        last, sample = self._map(), labelfile.read_record(self.labels.path).get("sample")
        if not sample or not Path(sample["file"]).is_file():
            raise QgsProcessingException("There is no sample yet. Press “New sample”.")
        self._checked, self._file = last["classes"], Path(sample["file"])
        self._layer = QgsVectorLayer(f"{self._file}|layername=sample")
        self._points = sorted(self._layer.getFeatures(), key=lambda point: point["number"])
        self._names = [*(entry["name"] for entry in last["legend"]), UNLISTED]
        self._follow_renames(sample, last["legend"])

        self.session.guide.end()
        results.put_away(self.session.project, Path(self._checked))
        keys = KEYS.ljust(len(last["legend"]))[: len(last["legend"])] + "X"
        self.choices.clear()
        self.choices.addItems([f"{key}    {name}" for key, name in zip(keys, self._names)])
        self._set_asking(True)
        self.place = 0
        self._assess()
        self._visit(next((n for n, point in enumerate(self._points) if not point[FIELD]), len(self._points)))

    def _follow_renames(self, sample: dict[str, Any], legend: labelfile.Legend) -> None:
        """A class that kept its code and colour keeps its answers. Others would count as errors."""
        now = {(entry["code"], entry["colour"]): entry["name"] for entry in legend}
        heirs = {entry["name"]: now.get((entry["code"], entry["colour"])) for entry in sample["legend"]}
        stale = [point for point in self._points if point[FIELD] and point[FIELD] not in self._names]
        if lost := sorted({point[FIELD] for point in stale if not heirs.get(point[FIELD])}):
            raise QgsProcessingException(
                f"The map has no class “{lost[0]}”, which answers in {self._file} name. Draw a new sample."
            )
        for point in stale:
            self._store(point, heirs[point[FIELD]])
        labelfile.update_record(self.labels.path, sample={**sample, "legend": legend})

    def _set_asking(self, asking: bool) -> None:
        """Meanwhile nothing can be drawn, and the map is hidden with the labels, which would give it away."""
        session, panel = self.session, self.session.panel
        panel.choices.setVisible(asking)
        panel.labelling.setVisible(not asking)
        panel.shown.setChecked(not asking)
        for node in filter(
            None, map(session.project.layerTreeRoot().findLayer, session.display.overlay.on_top)
        ):
            node.setItemVisibilityChecked(not asking)
        if asking:
            session.drawing.put_down()
            session.canvas.setFocus()
        elif session.active:
            session.drawing.take_up(session.drawing.brush)

    def _visit(self, place: int) -> None:
        if place == len(self._points):
            self.end()
            return
        self.place, session = place, self.session
        point = moved(self._points[place].geometry(), self._layer.crs(), session.image.crs)
        session.display.go_to(point.asPoint())
        session.said.emit(
            f"Point {place + 1} of {len(self._points)}. What is at the centre of the ring? Press its number, "
            "S if you cannot tell, Backspace to go back, or Esc to stop."
        )

    def _answer(self, name: str | None) -> None:
        def record(place: int) -> None:
            self._store(self._points[place], name)
            self._assess()
            self._visit(place + 1)

        self.session.edit(record, self.place)

    def _store(self, point: QgsFeature, name: str | None) -> None:
        field = self._layer.fields().indexOf(FIELD)
        if not self._layer.dataProvider().changeAttributeValues({point.id(): {field: name}}):
            raise QgsProcessingException(f"The answer cannot be saved in {self._file}.")
        point[FIELD] = name

    def _assess(self, report: str | None = None) -> None:
        self.report.hide()
        if any(point[FIELD] for point in self._points):
            self.session.ask("assess", self._show, map=self._checked, sample=str(self._file), report=report)
        else:
            self.estimate.setText("")

    def _show(self, result: dict[str, Any]) -> None:
        answers = f"{result['compared']} answer{'s' * (result['compared'] != 1)}"
        if result["overall_accuracy_margin"] is None:
            self.estimate.setText(
                f"No estimate from {answers}: {result['no_estimates_because']}".replace("`", "")
            )
        else:
            figure = "{overall_accuracy:.1f} ± {overall_accuracy_margin:.1f}%".format(**result)
            self.estimate.setText(f"Overall accuracy {figure}, from {answers}. That is a 95% interval.")
        if result["report"]:
            self.report.show()
            self.session.said.emit(f"Wrote {result['report']}. The answers are in {self._file.name}.")
