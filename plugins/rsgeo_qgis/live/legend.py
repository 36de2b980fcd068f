"""Add, rename, group, recolour, merge and remove classes. The engine reads the names, and gives codes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingException

from .. import classnames
from .labelfile import Legend, class_lines

if TYPE_CHECKING:
    from .session import Session

OTHER = "other"


class LegendEditor:
    def __init__(self, session: Session) -> None:
        self.session, self.panel, self.labels = session, session.panel, session.labels
        self.is_ready = False
        """Whether the engine has read the list that the work began with."""
        self.panel.classes.typed.connect(self._retype)
        self.panel.classes.recoloured.connect(partial(session.edit, self._recolour))
        self.panel.new_class.returnPressed.connect(self._add)
        self.panel.merge.activated.connect(partial(session.edit, self._merge))
        self.panel.remove.clicked.connect(lambda: session.edit(self._drop, None))
        session.read.connect(self._fill)
        session.working.connect(self._enable)

    def propose(self, lines: list[str]) -> None:
        earlier, labelled = class_lines(self.labels.legend), sorted(self.labels.names())
        self.session.ask("legend", self._adopt, lines=lines, earlier=earlier, labelled=labelled)

    def chosen(self) -> dict[str, Any]:
        if not self.is_ready:
            raise QgsProcessingException("The classes are still being read.")
        return self.labels.legend[self.panel.classes.chosen()]

    def _adopt(self, answer: dict[str, Any]) -> None:
        legend, renamed = answer["legend"], answer["renamed"]
        known = {renamed.get(entry["name"], entry["name"]) for entry in self.labels.legend}
        chosen = self.chosen()["code"] if self.is_ready else None
        self.labels.set_legend(legend, renamed)
        self.session.current_state()
        if self.is_ready:  # a new class is chosen, and else the same one, wherever its group has taken it
            ranks = [
                (entry["name"] not in known, entry["code"] == chosen, n) for n, entry in enumerate(legend)
            ]
            self.session.drawing.choose(max(ranks)[-1])
        else:
            self.is_ready = True
            self.labels.done.clear()
            self.session.reread()
        self.panel.new_class.clear()
        self.session.canvas.setFocus()

    def _fill(self) -> None:
        self.panel.classes.fill(self.labels.legend, self.session.counts)
        self.panel.merge.clear()
        self.panel.merge.addItems(["Merge into…", *(entry["name"] for entry in self.labels.legend)])

    def _enable(self) -> None:
        panel, is_idle = self.panel, "legend" not in self.session.engine.pending
        panel.classes.setEnabled(is_idle)
        for widget in (panel.new_class, panel.merge, panel.remove):
            widget.setEnabled(is_idle and not self.session.is_change)

    def _changed(self, row: int, **changes: str) -> Legend:
        return [{**old, **changes} if number == row else old for number, old in enumerate(self.labels.legend)]

    def _add(self) -> None:
        if lines := classnames.typed_lines(self.panel.new_class.text()):
            legend = self.labels.legend
            # The engine adds "other" to a single class. It goes again unless labels have made it the user's.
            if len(legend) == 2 and legend[1]["name"] == OTHER and OTHER not in self.labels.names():
                legend = legend[:1]
            self.propose(class_lines(legend) + lines)

    def _retype(self, row: int, part: str, text: str) -> None:
        legend = self._changed(row, **{part: text})
        if self.session.is_change:
            self.session.fail("legend", "A map of change has just these two classes.")
        elif len({entry["name"].casefold() for entry in legend} - {""}) < len(legend):
            self.session.fail("legend", "Each class needs a name of its own. To join two, use “Merge into”.")
        else:
            self.propose(class_lines(legend))

    def _recolour(self, row: int, colour: str) -> None:
        self.labels.set_legend(self._changed(row, colour=colour), {})

    def _merge(self, index: int) -> None:
        name = self.panel.merge.itemText(index)
        self.panel.merge.setCurrentIndex(0)
        self.session.canvas.setFocus()
        if index and name != self.chosen()["name"]:
            self._drop(name)

    def _drop(self, successor: str | None) -> None:
        """Take the chosen class off the list. Its labels pass to `successor`, or go with it."""
        if len(self.labels.legend) < 3:
            raise QgsProcessingException(
                "A map needs two classes. To find just one, call the second “other”."
            )
        chosen = self.chosen()
        others = [entry for entry in self.labels.legend if entry is not chosen]
        self.labels.set_legend(others, {chosen["name"]: successor})
