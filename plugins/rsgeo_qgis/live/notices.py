"""The engine's warnings. Each stays until it no longer holds, or is dismissed."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QListWidget, QWidget

from .widgets import lay_out, tool_button

LINES = 3


class Notices(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.list = QListWidget(wordWrap=True, styleSheet="background: #fff3cd; color: black")
        self.list.setFixedHeight(LINES * self.fontMetrics().lineSpacing() + 6)
        self.dismiss = tool_button("mIconClose", "Dismiss these warnings. QGIS's log keeps them.")
        self.dismiss.clicked.connect(self._dismiss)
        lay_out(self, (self.list, self.dismiss)).setContentsMargins(0, 0, 0, 0)
        self.clear()

    def clear(self) -> None:
        self._stages: dict[str, list[str]] = {}
        self._dismissed: set[str] = set()
        self.hide()

    def texts(self) -> list[str]:
        """The latest stage's come first."""
        every = (text for texts in reversed(self._stages.values()) for text in texts)
        return [text for text in dict.fromkeys(every) if text not in self._dismissed]

    def replace(self, stage: str, texts: list[str]) -> None:
        if texts != self._stages.get(stage, []):
            self._stages.pop(stage, None)
            self._stages[stage] = texts
            self.list.clear()
            self.list.addItems(self.texts())
            self.setVisible(bool(self.texts()))

    def _dismiss(self) -> None:
        self._dismissed.update(self.texts())
        self.hide()
