"""The dock's first page: what to map, and where the labels go."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProject, QgsRasterLayer, QgsRectangle
from qgis.gui import QgsCheckableComboBox, QgsCollapsibleGroupBoxBasic, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QFormLayout, QLineEdit, QPlainTextEdit, QPushButton, QVBoxLayout, QWidget

from .. import classnames, enums, installer
from ..scratch import is_scratch, safe_stem
from ..vectors import file_and_table
from .labelfile import class_lines, read_record
from .widgets import file_field

ENTRY, VERSION = ("rsgeo", "live"), 1
"""Where a project keeps these choices."""
CHANGE_CLASSES = ("unchanged", "changed | #ff2828")
EXAMPLE = "One class a line. Indent those of a group:\nwater\nforest\nbuilding\n  dark roof\n  white roof"


class StartPage(QWidget):
    def __init__(self, project: QgsProject) -> None:
        super().__init__()
        self.project = project
        self.image = QgsMapLayerComboBox()
        self.image.setFilters(enums.RASTER_FILTER)
        self.before = QgsMapLayerComboBox(allowEmptyLayer=True)
        self.before.setFilters(enums.RASTER_FILTER)
        self.before.setLayer(None)
        self.before.setToolTip("To map what changed, choose an earlier image of the same place.")
        self.names = QPlainTextEdit(placeholderText=EXAMPLE)
        self.names.setTabChangesFocus(True)
        self.labels = file_field("GeoPackage (*.gpkg)", new=True)
        self.labels.setToolTip(
            "Each label is saved here at once. Choose an earlier file to carry on with it."
        )
        self.dates, self.layers = QgsCheckableComboBox(), QgsCheckableComboBox()
        self.dates.setToolTip("Images of the same place on other dates.")
        self.layers.setToolTip("Height, an index, radar or embeddings.")
        self.classifier = file_field("Classifiers (*.rsgeo)", new=False)
        self.classifier.setToolTip("Start from what an earlier map learnt. It brings its own classes.")
        self.bands = QLineEdit(placeholderText="found by the engine, or such as 3,2,1")
        self.start = QPushButton("Start")

        self.more = QgsCollapsibleGroupBoxBasic("Dates, layers and a saved classifier")
        rare = QFormLayout(self.more)
        rare.addRow("Other dates", self.dates)
        rare.addRow("Extra layers", self.layers)
        rare.addRow("Classifier", self.classifier)
        rare.addRow("RGB bands", self.bands)
        self.more.setCollapsed(True)
        usual = QFormLayout()
        usual.addRow("Image", self.image)
        usual.addRow("Change since", self.before)
        usual.addRow("Classes", self.names)
        usual.addRow("Labels", self.labels)
        column = QVBoxLayout(self)
        column.addLayout(usual)
        column.addWidget(self.more)
        column.addWidget(self.start)

        self.image.layerChanged.connect(self._propose_labels)
        self.before.layerChanged.connect(self._propose_labels)
        self.labels.fileChanged.connect(self.recall_classes)
        self.image.model().rowsInserted.connect(self._list_rasters)
        self.image.model().rowsRemoved.connect(self._list_rasters)
        self._propose_labels()

    def labels_path(self) -> Path:
        typed = Path(self.labels.filePath().strip()).expanduser()
        if not typed.name:
            raise QgsProcessingException("Name a file for the labels.")
        whole = Path(self.project.homePath() or Path.home(), typed).resolve()
        return whole if whole.suffix.lower() == ".gpkg" else whole.with_name(f"{whole.name}.gpkg")

    def class_lines(self) -> list[str]:
        is_typed = self.before.currentLayer() is None
        return classnames.typed_lines(self.names.toPlainText()) if is_typed else list(CHANGE_CLASSES)

    def ticked(self, box: QgsCheckableComboBox) -> list[QgsRasterLayer]:
        return list(filter(None, map(self.project.mapLayer, box.checkedItemsData())))

    def recall_classes(self) -> None:
        with suppress(QgsProcessingException):  # Start says what is wrong with the file
            if (
                self.before.currentLayer() is None
                and self.labels_path().is_file()
                and (legend := read_record(self.labels_path())["classes"])
            ):
                self.names.setPlainText("\n".join(class_lines(legend)))

    def _propose_labels(self) -> None:
        """Beside the image where that can be, so that choosing the image again finds its labels."""
        self._list_rasters()
        is_change = self.before.currentLayer() is not None
        for widget in (self.names, self.dates, self.classifier):
            widget.setEnabled(not is_change)
        ending = ".change.labels.gpkg" if is_change else ".labels.gpkg"
        if (image := self.image.currentLayer()) is None:
            return
        file = file_and_table(image)[0]
        if file and os.access(file.parent, os.W_OK) and not is_scratch(file.as_posix()):
            path = file.with_suffix(ending)
        else:
            folder = Path(self.project.homePath() or installer.home() / "labels")
            path = folder / f"{safe_stem(image.name())}{ending}"
        self.labels.setFilePath(str(path))

    def _list_rasters(self) -> None:
        for box in (self.dates, self.layers):
            self._fill(box, box.checkedItemsData())

    def _fill(self, box: QgsCheckableComboBox, ticked: list[str]) -> None:
        box.clear()
        for layer in map(self.image.layer, range(self.image.count())):
            if layer is not None and layer != self.image.currentLayer():
                state = Qt.CheckState.Checked if layer.id() in ticked else Qt.CheckState.Unchecked
                box.addItemWithCheckState(layer.name(), state, layer.id())

    def save(self, extent: QgsRectangle) -> None:
        """Keep the choices in the project, with the extent to which a web layer is cut."""
        record = {
            "version": VERSION,
            "image": self.image.currentLayer().id(),
            "before": self.before.currentLayer().id() if self.before.currentLayer() else None,
            "extent": extent.asWktPolygon(),
            "dates": self.dates.checkedItemsData(),
            "layers": self.layers.checkedItemsData(),
            "labels": self.project.writePath(self.labels_path().as_posix()),
            "classifier": self.project.writePath(self.classifier.filePath()),
            "bands": self.bands.text(),
        }
        self.project.writeEntry(*ENTRY, json.dumps(record))

    def restore(self) -> QgsRectangle | None:
        """Fill in the choices that the project was saved with, and return the extent if work can go on."""
        record = json.loads(self.project.readEntry(*ENTRY)[0] or "{}")
        if record.get("version") != VERSION or not all(
            map(self.project.mapLayer, filter(None, (record["image"], record.get("before"))))
        ):
            return None
        self.image.setLayer(self.project.mapLayer(record["image"]))
        self.before.setLayer(self.project.mapLayer(record.get("before") or ""))
        self._fill(self.dates, record["dates"])
        self._fill(self.layers, record["layers"])
        self.classifier.setFilePath(self.project.readPath(record["classifier"]))
        self.bands.setText(record["bands"])
        # A path noted before the project's first save is whole, and stays behind when the folder is copied.
        noted = Path(self.project.readPath(record["labels"]))
        files = [Path(layer.source().partition("|")[0]) for layer in self.project.mapLayers().values()]
        namesakes = [file for file in files if file.name == noted.name]
        self.labels.setFilePath(str(namesakes[0] if namesakes and noted not in namesakes else noted))
        self.recall_classes()
        return QgsRectangle.fromWkt(record["extent"]) if self.labels_path().is_file() else None
