"""The labels as two layers of the project. Each change is written at once, and can be undone."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingException,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .. import styles
from ..project import layers_of
from ..scratch import scratch_file
from . import labelfile
from .labelfile import COLUMNS, FIELD, TABLE, Legend
from .symbols import style_labels

KINDS = {"areas": "Polygon", "points": "Point"}
"""QGIS draws one kind of geometry a layer, so it shows the table as two."""

Step = Callable[[], Any]
"""Makes a change, and returns the step that takes it back."""


class Labels(QObject):
    changed = pyqtSignal()

    def __init__(self, path: Path, crs: QgsCoordinateReferenceSystem, project: QgsProject) -> None:
        super().__init__()
        if not path.exists():
            labelfile.create(path, crs)
        self.path, self.legend = path, labelfile.read_record(path)["classes"]
        labelfile.upgrade(path)
        self.done: list[Step] = []
        self.undone: list[Step] = []
        self.areas, self.points = (self._layer(name, crs, project) for name in KINDS)
        self.layers = (self.areas, self.points)
        for layer in self.layers:  # edits made with QGIS's own tools
            for signal in ("layerModified", "afterRollBack", "afterCommitChanges", "subsetStringChanged"):
                getattr(layer, signal).connect(self.changed)

    def _layer(self, name: str, crs: QgsCoordinateReferenceSystem, project: QgsProject) -> QgsVectorLayer:
        for layer in layers_of(project, [self.path]):
            if f"|geometrytype={KINDS[name]}" in layer.source():
                if not set(COLUMNS) <= set(layer.fields().names()):  # it was opened before the upgrade
                    layer.reload()
                return layer
        layer = _load(self.path, name)
        if not crs.isValid():  # a GeoPackage has a stand-in for none
            layer.setCrs(crs)
        styles.simplify_form(layer)
        project.addMapLayer(layer, False)
        project.layerTreeRoot().insertLayer(0, layer).setExpanded(False)
        return layer

    def as_shown(self) -> Path:
        """The file itself or, while QGIS holds unsaved edits or a filter, a copy of what it shows."""
        if not any(layer.isModified() or layer.subsetString() for layer in self.layers):
            return self.path
        path = Path(scratch_file("labels", ".gpkg"))
        labelfile.create(path, self.points.crs())
        copy = _load(path, "points")
        rows = [row for layer in self.layers for row in layer.getFeatures()]
        rows.sort(key=lambda row: (row.id() < 0, abs(row.id())))  # unsaved rows count down from -1
        rows = [_row(copy, row.geometry(), {name: row[name] for name in COLUMNS}) for row in rows]
        self._require(copy, copy.dataProvider().addFeatures(rows)[0])
        return path

    def add(self, shapes: Sequence[tuple[QgsGeometry, Mapping[str, Any]]]) -> None:
        """Add shapes, each with the values of its columns, as one change."""
        rows = [_row(self.points, shape, {"override": False, **values}) for shape, values in shapes]
        self._do(partial(self._swap, [], rows))

    def names(self) -> set[str]:
        """The classes that have labels, even hidden or unsaved ones."""
        return {name for path in {self.path, self.as_shown()} for name in labelfile.tally(path, 0)[0] if name}

    def at(self, area: QgsGeometry) -> list[QgsFeature]:
        """The labels that reach an area, with the one that is drawn on top last."""
        self.save_edits()
        near = QgsFeatureRequest(area.boundingBox())
        found = (sorted(layer.getFeatures(near), key=QgsFeature.id) for layer in self.layers)
        return [row for rows in found for row in rows if row.geometry().intersects(area)]

    def erase(self, area: QgsGeometry, *, only_top: bool) -> None:
        """Remove the top label whole, or else all that lies in the area."""
        if rows := self.at(area)[-1 if only_top else 0 :]:
            for row in rows:
                row.setGeometry(QgsGeometry() if only_top else row.geometry().difference(area))
            left = [row for row in rows if not row.geometry().isEmpty()]
            self._do(partial(self._swap, [row.id() for row in rows], left))

    def relabel(self, row: QgsFeature, name: str) -> None:
        self._do(partial(self._set_classes, {row.id(): name}))

    def set_legend(self, legend: Legend, successors: Mapping[str, str | None]) -> None:
        """Store a class list. The labels of each class in `successors` pass to another or, given None, go."""
        self.save_edits()
        rows = [row for layer in self._unfiltered() for row in layer.getFeatures()] if successors else []
        fates = {row.id(): successors[row[FIELD]] for row in rows if str(row[FIELD]) in successors}
        steps: list[Step] = [
            partial(self._set_classes, {number: name for number, name in fates.items() if name}),
            partial(self._swap, [number for number, name in fates.items() if not name], []),
            partial(self._store_legend, legend),
        ]
        self._do(partial(_together, steps))

    def undo(self) -> None:
        self._move(self.done, self.undone)

    def redo(self) -> None:
        self._move(self.undone, self.done)

    def save_edits(self) -> None:
        """Steps write to the file, so nothing may wait in QGIS's edit buffers."""
        for layer in self.layers:
            self._require(layer, not layer.isModified() or layer.commitChanges(False))

    def _do(self, step: Step) -> None:
        self.undone.clear()
        self._move([step], self.done)

    def _move(self, source: list[Step], target: list[Step]) -> None:
        if source:
            self.save_edits()
            target.append(source[-1]())
            source.pop()
            for layer in self.layers:
                layer.updateExtents()
                layer.dataChanged.emit()  # for snapping and attribute tables
                layer.triggerRepaint()
            self.changed.emit()

    def _unfiltered(self) -> list[QgsVectorLayer]:
        """A change of a class also reaches the labels that a filter hides."""
        pairs = zip(KINDS, self.layers)
        return [_load(self.path, name) if layer.subsetString() else layer for name, layer in pairs]

    def _require(self, layer: QgsVectorLayer, succeeded: bool) -> None:
        if not succeeded:
            reason = " ".join(layer.dataProvider().errors()[-1:])
            raise QgsProcessingException(f"The change cannot be saved in {self.path}. {reason}")

    def _swap(self, numbers: Sequence[int], rows: Sequence[QgsFeature]) -> Step:
        """Delete some rows and insert others. One that comes back keeps its number, and so its age."""
        deleted, inserted = [], []
        for layer in self._unfiltered():
            if own := _numbered(layer, numbers):
                self._require(layer, layer.dataProvider().deleteFeatures([row.id() for row in own]))
                deleted += own
            if own := [row for row in rows if row.geometry().type() == layer.geometryType()]:
                succeeded, added = layer.dataProvider().addFeatures(own)
                self._require(layer, succeeded)
                inserted += [row.id() for row in added]
        return partial(self._swap, inserted, deleted)

    def _set_classes(self, names: Mapping[int, str]) -> Step:
        before: dict[int, str] = {}
        for layer in self._unfiltered():
            if own := {row.id(): row[FIELD] for row in _numbered(layer, list(names))}:
                changes = {number: {layer.fields().indexOf(FIELD): names[number]} for number in own}
                self._require(layer, layer.dataProvider().changeAttributeValues(changes))
                before.update(own)
        return partial(self._set_classes, before)

    def _store_legend(self, legend: Legend) -> Step:
        labelfile.update_record(self.path, classes=legend)
        for layer in self.layers:
            style_labels(layer, legend)
        before, self.legend = self.legend, legend
        return partial(self._store_legend, before)


def _load(path: Path, kind: str) -> QgsVectorLayer:
    options = QgsVectorLayer.LayerOptions(QgsProject.instance().transformContext())
    options.skipCrsValidation = True
    source = f"{path}|layername={TABLE}|geometrytype={KINDS[kind]}"
    return QgsVectorLayer(source, f"label {kind}", "ogr", options)


def _row(layer: QgsVectorLayer, shape: QgsGeometry, values: Mapping[str, Any]) -> QgsFeature:
    row = QgsFeature(layer.fields())
    row.setGeometry(shape)
    for field, value in values.items():
        row[field] = value
    return row


def _numbered(layer: QgsVectorLayer, numbers: Sequence[int]) -> list[QgsFeature]:
    """Asked by number, QGIS also gives the rows of the other kind of geometry."""
    rows = layer.getFeatures(QgsFeatureRequest().setFilterFids(list(numbers))) if numbers else []
    return [row for row in rows if row.geometry().type() == layer.geometryType()]


def _together(steps: Sequence[Step]) -> Step:
    return partial(_together, [step() for step in steps][::-1])
