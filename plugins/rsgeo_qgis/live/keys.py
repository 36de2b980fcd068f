"""Single keys for the dock, ahead of QGIS's own shortcuts."""

from __future__ import annotations

from typing import Callable, Dict

from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeySequence

Actions = Dict[str, Callable[[], object]]
"""What each key does, by its name, such as `Ctrl+Z`."""


class Keys(QObject):
    """Filters a widget's key presses. `actions` gives those that hold just now."""

    def __init__(self, actions: Callable[[], Actions]) -> None:
        super().__init__()
        self.actions = actions

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        held = event.modifiers()
        name = QKeySequence(event.key()).toString()
        if held & Qt.KeyboardModifier.ControlModifier:
            name = f"Ctrl+Shift+{name}" if held & Qt.KeyboardModifier.ShiftModifier else f"Ctrl+{name}"
        action = None if held & Qt.KeyboardModifier.AltModifier else self.actions().get(name)
        if action is None:
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress and (name.startswith("Ctrl") or not event.isAutoRepeat()):
            action()
        return True
