"""Talk to `rsgeo live` without ever waiting for it, and start it again if it dies."""

from __future__ import annotations

import itertools
import json
from typing import Any

from qgis.core import QgsApplication, QgsMessageLog
from qgis.PyQt.QtCore import QObject, QProcess, QProcessEnvironment, QTimer, pyqtSignal

from .. import child
from ..environment import child_environment

PROTOCOL = 2
RESTARTS = 2
"""How often in a row the engine may die without an answer before the user is told."""


class Connection(QObject):
    """The newest request of each kind is kept until it is answered, and a new engine is sent them again."""

    answered = pyqtSignal(str, object)
    failed = pyqtSignal(str, str)
    """What was asked, which is empty if the engine itself failed, and the reason."""
    restarted = pyqtSignal()
    warned = pyqtSignal(str, list)
    """A stage of the work, and the warnings that now hold for it."""
    progressed = pyqtSignal(str, int, int)

    def __init__(self, command: str) -> None:
        super().__init__()
        self.command = command
        self.pending: dict[str, dict[str, Any]] = {}
        self.process: QProcess | None = None
        self._numbers = itertools.count()
        self._deaths = 0
        self._last_message = ""

    def ask(self, ask: str, **request: Any) -> None:
        self.pending.pop(ask, None)  # so that a new engine gets the newest request last
        self.pending[ask] = {"id": next(self._numbers), "ask": ask, **request}
        if self.process is None:
            self._start()
        else:
            self._write(self.pending[ask])

    def cancel(self, ask: str) -> None:
        if self.pending.pop(ask, None):
            self._write({"ask": ask, "cancel": True})

    def close(self) -> None:
        """Let the engine go. It exits when its input closes, as it does if QGIS crashes."""
        process, self.process = self.process, None
        self.pending.clear()
        if process is None:
            return
        process.blockSignals(True)
        process.closeWriteChannel()
        QTimer.singleShot(child.SECONDS_TO_CLEAN_UP * 1000, process.deleteLater)  # which kills a stuck one

    def _start(self) -> None:
        variables = QProcessEnvironment()
        for name, value in child_environment().items():
            variables.insert(name, value)
        process = self.process = QProcess(QgsApplication.instance())
        process.setProcessEnvironment(variables)
        process.readyReadStandardOutput.connect(self._read_replies)
        process.readyReadStandardError.connect(self._read_messages)
        process.finished.connect(self._restart)
        process.errorOccurred.connect(self._note_error)
        self._unfinished_message = b""
        process.start(self.command, ["live"])
        for request in list(self.pending.values()):
            self._write(request)

    def _write(self, request: dict[str, Any]) -> None:
        if self.process is not None:
            self.process.write(json.dumps(request).encode() + b"\n")

    def _read_replies(self) -> None:
        while self.process is not None and self.process.canReadLine():
            line = bytes(self.process.readLine())
            reply = json.loads(line) if line.startswith(b"{") else {}  # a wrapper script may print too
            if reply.get("protocol", PROTOCOL) != PROTOCOL:
                self._give_up(f"{self.command} is of another version than the plugin. Update the older one.")
            elif "progress" in reply:
                self.progressed.emit(*reply["progress"])
            elif "warnings" in reply:
                self.warned.emit(*reply["warnings"])
            elif reply.get("ask") in self.pending:
                self._deliver(reply)

    def _deliver(self, reply: dict[str, Any]) -> None:
        self._deaths = 0
        is_newest = self.pending[reply["ask"]]["id"] == reply["id"]
        if is_newest:
            del self.pending[reply["ask"]]
        if "error" in reply:
            if is_newest:
                self.failed.emit(reply["ask"], reply["error"])
        elif is_newest or reply["ask"] == "view":  # during a run of clicks, the map keeps changing
            self.answered.emit(reply["ask"], reply["result"])

    def _read_messages(self) -> None:
        assert self.process is not None
        received = self._unfinished_message + bytes(self.process.readAllStandardError())
        *lines, self._unfinished_message = received.split(b"\n")
        for line in filter(None, (child.redact(line.decode(errors="replace").strip()) for line in lines)):
            self._last_message = line
            QgsMessageLog.logMessage(line, "rsgeo", notifyUser=False)

    def _note_error(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._give_up(f"Cannot start {self.command}. {child.REINSTALL}")

    def _restart(self) -> None:
        assert self.process is not None
        self.process.deleteLater()
        self.process = None
        self._deaths += 1
        if self._deaths > RESTARTS:
            self._give_up(
                f"The engine keeps stopping: {self._last_message or 'it may be out of memory'}\n"
                f"Your labels are saved, and the next one tries again. {child.REINSTALL}"
            )
        else:
            self._start()
            self.restarted.emit()

    def _give_up(self, message: str) -> None:
        self._deaths = 0
        self.close()
        self.failed.emit("", message)
