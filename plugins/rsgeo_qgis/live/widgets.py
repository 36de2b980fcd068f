"""Small widgets that several parts of the dock use."""

from __future__ import annotations

from typing import Sequence

from qgis.core import QgsApplication
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QToolButton, QVBoxLayout, QWidget


def plain_label(text: str = "") -> QLabel:
    """Its text is never read as markup, and never widens the dock."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.setWordWrap(True)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def tool_button(icon: str, tip: str, text: str = "") -> QToolButton:
    button = QToolButton(text=text, toolTip=tip, checkable=bool(text), autoRaise=True)
    button.setIcon(QgsApplication.getThemeIcon(f"/{icon}.svg"))
    if text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    return button


def file_field(pattern: str, *, new: bool) -> QgsFileWidget:
    field = QgsFileWidget()
    field.setFilter(pattern)
    if new:
        field.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        field.setConfirmOverwrite(False)  # the dock replaces only what it wrote itself
    return field


def lay_out(parent: QWidget, *rows: Sequence[QWidget]) -> QVBoxLayout:
    column = QVBoxLayout(parent)
    column.setContentsMargins(4, 4, 4, 4)
    column.setSpacing(4)
    for widgets in rows:
        row = QHBoxLayout()
        column.addLayout(row)
        for widget in widgets:
            row.addWidget(widget)
    return column
