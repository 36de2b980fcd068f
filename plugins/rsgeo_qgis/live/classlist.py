"""The dock's list of classes, with their keys, colours, groups and numbers of labels."""

from __future__ import annotations

from typing import Mapping

from qgis.gui import QgsColorButton
from qgis.PyQt.QtCore import QSignalBlocker, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from .labelfile import Legend

KEYS = "1234567890"
KEY, COLOUR, NAME, GROUP, COUNT = range(5)
TYPED = {NAME: "name", GROUP: "group"}


class ClassList(QTreeWidget):
    typed = pyqtSignal(int, str, str)
    """A row, the part of its class that was typed over, and the text."""
    recoloured = pyqtSignal(int, str)

    def __init__(self) -> None:
        super().__init__()
        self.setHeaderLabels(["Key", "", "Class", "Group", "Labels"])
        self.setRootIsDecorated(False)
        self.setToolTip("Double-click a name or a group to change it. Click a colour to change it.")
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.itemDoubleClicked.connect(lambda item, at: self.editItem(item, at if at in TYPED else NAME))
        self.itemChanged.connect(
            lambda item, at: self.typed.emit(self.chosen(), TYPED[at], item.text(at).strip())
        )

    def chosen(self) -> int:
        return self.currentIndex().row()

    def choose(self, row: int) -> None:
        self.setCurrentItem(self.topLevelItem(row))

    def fill(self, legend: Legend, counts: Mapping[str, int]) -> None:
        with QSignalBlocker(self):
            while self.topLevelItemCount() > len(legend):
                self.takeTopLevelItem(len(legend))
            for row, entry in enumerate(legend):
                item = self.topLevelItem(row) or self._add_row(row)
                item.setText(NAME, entry["name"])
                item.setText(GROUP, entry.get("group", ""))
                item.setText(COUNT, str(counts.get(entry["name"], 0)))
                with QSignalBlocker(self.itemWidget(item, COLOUR)):
                    self.itemWidget(item, COLOUR).setColor(QColor(entry["colour"]))
        self.choose(max(self.chosen(), 0))

    def _add_row(self, row: int) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self, [KEYS[row : row + 1]])
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        item.setTextAlignment(COUNT, Qt.AlignmentFlag.AlignCenter)
        button = QgsColorButton()
        button.setShowMenu(False)
        button.setFixedSize(28, 20)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.colorChanged.connect(lambda colour: self.recoloured.emit(row, colour.name()))
        self.setItemWidget(item, COLOUR, button)
        return item
