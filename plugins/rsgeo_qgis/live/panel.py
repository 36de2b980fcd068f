"""The widgets of the dock's second page. Each tab brings its own."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLineEdit,
    QListWidget,
    QSlider,
    QSpinBox,
    QTabWidget,
    QWidget,
)

from .classlist import ClassList
from .widgets import lay_out, tool_button


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.brush = tool_button("mActionCapturePoint", "Click a point, or drag a stroke (B)", "Brush")
        self.polygon = tool_button("mActionCapturePolygon", "Click corners, then right-click (P)", "Polygon")
        self.outline = tool_button("mActionSelectFreehand", "Click an object, or drag a box (O)", "Outline")
        self.eraser = tool_button("mActionDeleteSelected", "Click a label, or drag a box to cut (E)", "Erase")
        self.undo = tool_button("mActionUndo", "Undo (Ctrl+Z)")
        self.redo = tool_button("mActionRedo", "Redo (Ctrl+Shift+Z)")
        self.override = QCheckBox("Areas overrule the map")
        self.override.setToolTip("New strokes, polygons and outlines are burnt in, and teach nothing.")
        self.brush_size = QSpinBox(minimum=2, maximum=200, value=8, prefix="Brush ", suffix=" px")
        self.brush_size.setToolTip("The width of a stroke on the screen ([ and ])")

        self.classes = ClassList()
        self.new_class = QLineEdit(placeholderText="Add a class")
        self.merge = QComboBox(toolTip="Give the chosen class's labels to another, and drop it from the list")
        self.merge.setFixedWidth(self.fontMetrics().horizontalAdvance("Merge into…") + 36)
        self.remove = tool_button("symbologyRemove", "Remove the chosen class and its labels")

        self.shown = QCheckBox("Map (M)", checked=True)
        self.opacity = QSlider(Qt.Orientation.Horizontal, minimum=10, maximum=100, value=50)
        self.opacity.setToolTip("Opacity")
        self.doubt = QCheckBox("Uncertainty (U)", toolTip="Pink where the map is unsure.")

        self.tabs = QTabWidget(usesScrollButtons=False, styleSheet="QTabBar::tab { padding: 4px 5px }")
        self.stop = tool_button("mActionArrowLeft", "Back: choose another image or layers. The labels stay.")
        self.tabs.setCornerWidget(self.stop)
        self.labelling, self.choices = QWidget(), QListWidget(visible=False)
        """While accuracy is checked, a list of answers takes the place of all that labels."""
        rows = lay_out(
            self.labelling,
            (self.brush, self.polygon, self.outline, self.eraser, self.undo, self.redo),
            (self.override, self.brush_size),
            (self.classes,),
            (self.new_class, self.merge, self.remove),
            (self.shown, self.opacity, self.doubt),
        )
        column = lay_out(self, (self.labelling, self.choices), (self.tabs,))
        column.setStretch(0, 1)
        for layout in (rows, column):
            layout.setContentsMargins(0, 0, 0, 0)
