"""The tab “Objects”: find and count all objects like the outlined ones, and accept or reject each."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from qgis.core import (
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsProcessingException,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtWidgets import QCheckBox, QPushButton, QWidget

from ..project import unused
from ..scratch import safe_stem, scratch_file
from .keys import Actions
from .labelfile import FIELD, SKIP
from .places import moved
from .widgets import lay_out, plain_label

if TYPE_CHECKING:
    from .session import Session

HINT = "Outline a few objects of the chosen class (O), then find the others like them."
FOUND = {"style": "no", "outline_color": "cyan", "outline_width": "0.5"}


class Counting(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.project = session, session.project
        self._layer_id, self._code, self._sought, self._is_trial = "", 0, "", False
        self.find_here = QPushButton("Find in view", toolTip="A quick trial. Nothing is saved.")
        self.find_all = QPushButton("Find all", toolTip="Search the whole image, and save the objects.")
        self.cancel = QPushButton("Stop", enabled=False)
        self.square = QCheckBox("Straight walls", toolTip="For buildings: straight edges and true corners.")
        self.count = plain_label(HINT)
        lay_out(
            self, (self.find_here, self.find_all, self.cancel), (self.square,), (self.count,)
        ).addStretch()
        self.find_here.clicked.connect(lambda: session.edit(self._find, True))
        self.find_all.clicked.connect(lambda: session.edit(self._find, False))
        self.cancel.clicked.connect(lambda: session.cancel("objects"))
        session.working.connect(self._enable)

    def layer(self) -> QgsVectorLayer | None:
        return self.project.mapLayer(self._layer_id)

    def keys(self) -> Actions:
        judge = partial(self.session.edit, self._judge)
        return {} if self.layer() is None else {"A": partial(judge, True), "D": partial(judge, False)}

    def _enable(self) -> None:
        for button in (self.find_here, self.find_all):
            button.setEnabled(self.session.may_ask("objects"))
        self.cancel.setEnabled("objects" in self.session.engine.pending)

    def _find(self, in_view: bool) -> None:
        session, chosen = self.session, self.session.legend.chosen()
        if in_view and not session.places.bounds():
            raise QgsProcessingException("The image is out of view. Move the canvas to it.")
        session.labels.save_edits()
        sought = chosen.get("group") or chosen["name"]
        whole = unused(session.finish.beside_labels(f".{safe_stem(sought)}.objects.gpkg"), [])
        path = Path(scratch_file(f"{sought} in view", ".gpkg")) if in_view else whole
        session.canvas.setFocus()
        session.ask(
            "objects",
            lambda _: self._show(path, chosen["code"], sought, in_view),
            name=chosen["name"],
            square=self.square.isChecked(),
            output=str(path),
            bounds=session.places.bounds() if in_view else None,
        )

    def _show(self, path: Path, code: int, sought: str, in_view: bool) -> None:
        """A trial gives way to the next search. A saved result stays in the project."""
        if self.layer() is not None and (self._is_trial or (self._code == code and not in_view)):
            self.project.removeMapLayer(self._layer_id)
        self._code, self._sought, self._is_trial = code, sought, in_view
        layer = QgsVectorLayer(f"{path}|layername=objects", path.stem)
        layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(FOUND)))
        self.project.addMapLayer(layer, False)
        self.project.layerTreeRoot().insertLayer(0, layer)
        self._layer_id = layer.id()
        self.session.display.overlay.on_top.add(layer.id())
        self._show_count(layer)
        self.session.said.emit("" if in_view else f"Wrote {path}.")

    def _show_count(self, layer: QgsVectorLayer) -> None:
        self.count.setText(
            f"{self._sought}: {layer.featureCount():,} {'in that view' if self._is_trial else 'in all'}. "
            "Point at one, and press A to accept it or D to drop it. Both teach the next search."
        )

    def _judge(self, accepted: bool) -> None:
        session, layer, pointer = self.session, self.layer(), self.session.places.pointer()
        assert layer is not None
        place = pointer and session.places.from_canvas(pointer, layer.crs())
        near = layer.getFeatures(QgsFeatureRequest(place.boundingBox())) if place else []
        if (found := next((row for row in near if row.geometry().intersects(place)), None)) is None:
            raise QgsProcessingException("Point at one of the objects that were found.")
        shape, chosen = (
            moved(found.geometry(), layer.crs(), session.image.crs),
            session.legend.chosen(),
        )
        if found["review"]:
            raise QgsProcessingException("That is one of your examples already. The eraser removes those.")
        if not accepted:
            session.add_labels([(shape, {FIELD: SKIP, "rejected": self._code})])
            layer.dataProvider().deleteFeatures([found.id()])
            layer.triggerRepaint()
            self._show_count(layer)
        elif self._sought in (chosen["name"], chosen.get("group")):
            session.add_labels([(shape, {FIELD: chosen["name"], "outline": True})])
            review = {found.id(): {layer.fields().indexOf("review"): "accepted"}}
            layer.dataProvider().changeAttributeValues(review)
        else:
            raise QgsProcessingException(f"Choose the class “{self._sought}”, or one in that group, first.")
