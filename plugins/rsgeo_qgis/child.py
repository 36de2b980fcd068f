"""Run a program, with its messages in the log, its progress on the bar, and Cancel stopping it."""

from __future__ import annotations

import queue
import re
import subprocess
import tempfile
import threading
from collections import deque
from contextlib import suppress
from typing import IO, Callable, Mapping, NamedTuple, Sequence

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback

PROGRESS = re.compile(r"progress: (\d+)/(\d+) (.*)")
SECRETS = re.compile(
    r"(?<=://)\S*@"  # a URL's login,
    r"|(?<=[\w/])\?[\w%.-]+=[^\s'\"”]*"  # its query,
    r"|(?<=[\w/]);[\w.$-]+=[^\s/?;'\"”]*[\w=-]|/\((?:[A-Z]\([\w-]+\))+\)"  # and a session in its path
)
REINSTALL = "Run “Set up or check the engine” with Reinstall."
SECONDS_TO_CLEAN_UP = 10
Reword = Callable[[str], str]
"""Applied to each message before the user sees it."""


def redact(message: str) -> str:
    """The engine hides credentials itself, but uv and QGIS's GDAL may not."""
    return SECRETS.sub("", message)


class Finished(NamedTuple):
    status: int
    output: str
    last_messages: str


class Relay:
    """Passes lines of standard error to QGIS, up to the final error, which the caller reports."""

    def __init__(self, feedback: QgsProcessingFeedback, reword: Reword) -> None:
        self.feedback, self.reword = feedback, reword
        self.step = ""
        self.failed = False
        self.last_messages: deque[str] = deque(maxlen=30)

    def __call__(self, line: str) -> None:
        line = self.reword(redact(line))
        if progress := PROGRESS.fullmatch(line):
            done, total, step = progress.groups()
            if step != self.step:
                self.step = step
                self.feedback.setProgressText(step)
            self.feedback.setProgress(100 * int(done) / max(int(total), 1))
        elif line.startswith("Warning: "):
            self.feedback.pushWarning(line.partition(" ")[2])
        elif line:
            self.last_messages.append(line)
            self.failed = self.failed or line.startswith(("Error: ", "Usage: "))
            if not self.failed:
                self.feedback.pushInfo(line)


def _read_lines(stream: IO[str], lines: queue.Queue[str | None]) -> None:
    with stream:
        for line in stream:
            lines.put(line.rstrip())
    lines.put(None)


def _follow(lines: queue.Queue[str | None], relay: Relay) -> None:
    while not relay.feedback.isCanceled():
        with suppress(queue.Empty):
            if (line := lines.get(timeout=0.1)) is None:
                return
            relay(line)
        if QgsApplication.platform() == "qgis_process":
            QgsApplication.processEvents()  # the only way that its Ctrl-C becomes a Cancel
    raise QgsProcessingException("Cancelled.")


def _stop(process: subprocess.Popen) -> None:
    process.terminate()
    try:
        process.wait(SECONDS_TO_CLEAN_UP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def run(
    command: Sequence[object],
    environment: Mapping[str, str],
    feedback: QgsProcessingFeedback,
    reword: Reword = str,
) -> Finished:
    relay = Relay(feedback, reword)
    lines: queue.Queue[str | None] = queue.Queue()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        try:
            process = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=environment,
                encoding="utf-8",
                errors="replace",
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise QgsProcessingException(
                f"Cannot start {command[0]}: {error.strerror}. {REINSTALL}"
            ) from None
        threading.Thread(target=_read_lines, args=(process.stderr, lines), daemon=True).start()
        try:
            _follow(lines, relay)
            process.wait()
        finally:
            _stop(process)
        output.seek(0)
        return Finished(process.returncode, output.read(), "\n".join(relay.last_messages))
