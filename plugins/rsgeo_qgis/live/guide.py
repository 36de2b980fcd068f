"""The tab “Next”: go to the place most worth labelling, ask what is there, and go on."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from qgis.core import QgsGeometry, QgsPointXY
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QPushButton, QSizePolicy, QWidget

from .classlist import KEYS
from .keys import Actions
from .labelfile import FIELD, SKIP
from .widgets import lay_out, plain_label

if TYPE_CHECKING:
    from .session import Session

HINT = "Press a class's number, and click where the map is wrong. Or let Next choose the places."


class Guide(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.question: dict[str, Any] | None = None
        self.next = QPushButton("Next (N)", toolTip="Go to the place most worth labelling.")
        self.answers = (QPushButton(), QPushButton())
        self.skip = QPushButton("Skip", toolTip="This place is never offered again (S).")
        self.agreement = plain_label()
        lay_out(self, (self.next, *self.answers, self.skip), (self.agreement,)).addStretch()
        self.skip.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._offer([])

        self.next.clicked.connect(self._ask)
        self.skip.clicked.connect(lambda: self.answer(SKIP))
        for number, button in enumerate(self.answers):
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            button.clicked.connect(partial(self._answer_as_offered, number))
        session.read.connect(self._show_agreement)
        session.working.connect(lambda: self.next.setEnabled(session.may_ask("suggest")))

    def is_on(self) -> bool:
        return self.question is not None or "suggest" in self.session.engine.pending

    def keys(self) -> Actions:
        if not self.is_on():
            return {"N": self.next.click}
        legend = self.session.labels.legend
        answers = {key: partial(self.answer, entry["name"]) for key, entry in zip(KEYS, legend)}
        return {**answers, "N": self.next.click, "S": self.skip.click, "Esc": self.end}

    def answer(self, name: str) -> None:
        """A key pressed while the next place is being chosen answers nothing."""
        if self.question:
            self.session.edit(self._label, self.question, name)

    def end(self) -> None:
        if self.is_on() or not self.skip.isHidden():
            self.question = None
            self.session.cancel("suggest")
            self.session.display.go_to(None)
            self._offer([])
            self.session.said.emit("")

    def _ask(self) -> None:
        self.session.panel.tabs.setCurrentWidget(self)
        self.session.canvas.setFocus()
        self.session.ask("suggest", self._visit)

    def _visit(self, place: dict[str, Any] | None) -> None:
        session = self.session
        if place is None:
            self.end()
            session.said.emit("No place is left to ask about.")
            return
        self.question = place
        session.display.go_to(QgsPointXY(place["x"], place["y"]))
        keys = {entry["name"]: f"{key}: " for key, entry in zip(KEYS, session.labels.legend)}
        self._offer([keys.get(name, "") + name for name in place["classes"]])
        session.said.emit("What is in the ring? Press the number of any class, S to skip, or Esc to stop.")

    def _answer_as_offered(self, number: int, *_: object) -> None:
        if self.question:
            self.answer(self.question["classes"][number])

    def _label(self, question: dict[str, Any], name: str) -> None:
        point = QgsGeometry.fromPointXY(QgsPointXY(question["x"], question["y"]))
        flags = {} if name == SKIP else {"agreed": name == question["classes"][0]}
        self.session.add_labels([(point, {FIELD: name, **flags})])
        self.question = None
        self._ask()

    def _offer(self, choices: list[str]) -> None:
        """Show the buttons that answer a question or, given no choices, the one that asks for it."""
        self.next.setVisible(not choices)
        for button in (*self.answers, self.skip):
            button.setVisible(bool(choices))
        for button, text in zip(self.answers, choices):
            room = (self.width() - self.skip.sizeHint().width()) // 2 - 20
            short = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, room)
            button.setText(short.replace("&", "&&"))

    def _show_agreement(self) -> None:
        recent = self.session.agreed
        text = f"Answers that the map foresaw: {sum(recent)} of the last {len(recent)}."
        self.agreement.setText(text if recent else HINT)
