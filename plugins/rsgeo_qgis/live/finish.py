"""The tab “Finish”: write the map of the whole image, and put it in the project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsRasterLayer
from qgis.PyQt.QtWidgets import QCheckBox, QDoubleSpinBox, QLabel, QPushButton, QWidget

from .. import results
from ..project import layers_of, unused
from . import labelfile
from .widgets import file_field, lay_out

if TYPE_CHECKING:
    from .session import Session

UNGROUPED = ".ungrouped.tif"
"""The ending of the map of every class, which goes beside a map of groups."""
BESIDE = (*results.BESIDE, UNGROUPED, *(f".ungrouped{ending}" for ending in results.BESIDE))


class Finish(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.project, self.labels = session, session.project, session.labels
        self._is_on_show = False
        self.min_area = QDoubleSpinBox(maximum=1e9, decimals=1, suffix=" m²", specialValueText="any")
        self.min_area.setToolTip("Smaller patches are merged into their surroundings.")
        self.smooth = QCheckBox("Smooth polygons", toolTip="Neighbours keep sharing their borders.")
        self.by_group = QCheckBox("Map the groups", checked=True, toolTip="Each group becomes one class.")
        self.output = file_field("GeoTIFF (*.tif *.tiff)", new=True)
        self.replace = QCheckBox("Replace my last result", checked=True)
        self.replace.setToolTip("Any other file is kept, and the map then gets a new name.")
        self.finish = QPushButton("Finish", toolTip="Write the map of the whole image to this file.")
        lay_out(
            self,
            (QLabel("Smallest patch"), self.min_area),
            (self.smooth, self.by_group),
            (self.output,),
            (self.replace, self.finish),
        ).addStretch()

        last = self.last_map()
        self.output.setFilePath(last["classes"] if last else str(self.beside_labels(".classes.tif")))
        if last:
            self.min_area.setValue(last["min_area"])
            self.smooth.setChecked(last["smooth"])
        self.finish.clicked.connect(lambda: session.edit(self._write))
        session.working.connect(lambda: self.finish.setEnabled(session.may_ask("write")))
        session.read.connect(
            lambda: self.by_group.setEnabled(any(c.get("group") for c in self.labels.legend))
        )
        session.failed.connect(self._restore)

    def beside_labels(self, ending: str) -> Path:
        stem = self.labels.path.stem
        return self.labels.path.with_name(
            (stem[: -len(".labels")] if stem.endswith(".labels") else stem) + ending
        )

    def last_map(self) -> dict[str, Any] | None:
        """The files and legend of the map last written from these labels, unless another has replaced it."""
        last = labelfile.read_record(self.labels.path).get("map")
        return last if last and _stamp(Path(last["classes"])) == last["stamp"] else None

    def put_away(self) -> None:
        """Once the labels change, the written map is out of date, and would hide the image."""
        if self._is_on_show and (last := self.last_map()):
            results.put_away(self.project, Path(last["classes"]))
            self.session.panel.shown.setChecked(True)
        self._is_on_show = False

    def _write(self) -> None:
        session, last = self.session, self.last_map()
        path = self.labels.path.parent / Path(self.output.filePath().strip() or "map.tif").expanduser()
        if path.suffix.lower() not in (".tif", ".tiff"):
            path = path.with_name(f"{path.name}.tif")
        session.guide.end()
        session.check.end()
        self.labels.save_edits()
        replaces = self.replace.isChecked() and last is not None and last["classes"] == str(path)
        if replaces:
            replaces = self._unload(path)
        path = path if replaces else unused(path, BESIDE)
        is_grouped = self.by_group.isEnabled() and self.by_group.isChecked()
        self._settings = {"min_area": self.min_area.value(), "smooth": self.smooth.isChecked()}
        ungrouped = str(path.with_suffix(UNGROUPED)) if is_grouped else None
        session.ask(
            "write", self._take, output=str(path), ungrouped=ungrouped, overwrite=replaces, **self._settings
        )

    def _unload(self, path: Path) -> bool:
        """Take a map out of the project, as Windows cannot replace open files. One being edited stays."""
        layers, root = (
            layers_of(self.project, [path, *map(path.with_suffix, BESIDE)]),
            self.project.layerTreeRoot(),
        )
        if any(layer.isEditable() for layer in layers):
            return False
        groups = {node.parent() for node in filter(None, map(root.findLayer, layers))} - {root}
        self.project.removeMapLayers([layer.id() for layer in layers])
        for group in [group for group in groups if not group.children()]:
            group.parent().removeChildNode(group)
        self.session.canvas.refresh()
        return True

    def _take(self, result: dict[str, Any]) -> None:
        (files,) = result["maps"]
        path = Path(files["classes"])
        if earlier := self.last_map():  # it was kept, and would lie under the new one
            results.put_away(self.project, Path(earlier["classes"]))
        paths = {
            kind: file for kind, file in files.items() if kind in ("classes", "confidence", "geopackage")
        }
        last = {**paths, **self._settings, "legend": result["legend"], "stamp": _stamp(path)}
        labelfile.update_record(self.labels.path, map=last)
        self.output.setFilePath(str(path))
        self._show(last)
        self.session.said.emit(f"Wrote {path.name}, with its polygons, areas and picture, in {path.parent}.")

    def _show(self, files: dict[str, Any]) -> None:
        path = Path(files["classes"])
        classes = self.project.addMapLayer(QgsRasterLayer(str(path)))
        results.show(
            classes, self.project, name=path.stem, files=files, editable=False, tables=("classes", "areas")
        )
        self._is_on_show = True
        self.session.panel.shown.setChecked(False)

    def _restore(self, ask: str) -> None:
        """A map that could not be replaced comes back into the project."""
        last = self.last_map() if ask == "write" else None
        if last and not layers_of(self.project, [Path(last["classes"])]):
            self._show(last)


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.is_file() else None
