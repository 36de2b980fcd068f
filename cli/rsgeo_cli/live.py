"""`rsgeo live`: one long-lived Mapper behind JSON lines on standard input and output, for the QGIS dock.

The first line out is `{"protocol": 2}`. A request has an `id`, an `ask`, which names a method of `Answers`,
that method's `arguments`, and the `state` of the work. Its reply repeats the first two, with a `result` or an
`error`. Meanwhile come `{"progress": [step, done, total]}` and `{"warnings": [stage, texts]}`, which replace
the earlier warnings of that stage. `{"ask": ask, "cancel": true}` withdraws a request, and gets no reply.

The state is whole each time. So a newer request replaces a waiting one of its kind, and a new process needs
only the last requests to carry on.
"""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TextIO

import click

import rsgeo
from rsgeo import progress
from rsgeo.core.redact import redact
from rsgeo_cli.inbox import Inbox, Interrupted, Request

PROTOCOL = 2
ASKS = (
    *("legend", "outline", "exact", "patch", "write", "sample", "suggest", "view"),
    *("assess", "signatures", "encode", "objects", "refine"),
)
"""In the order in which they are answered."""
PATIENT = ("view", "encode", "refine")
"""These make way for more urgent requests."""


class Engine(logging.Handler):
    """Answers requests, repeats only the work whose inputs have changed, and gathers warnings."""

    def __init__(self, replies: TextIO) -> None:
        super().__init__(logging.WARNING)
        self.inbox = Inbox(ASKS)
        self._replies = replies
        self._opened: object = None
        self._fitted: object = None
        self._warnings: list[str] = []

    def serve(self) -> None:
        self._send(protocol=PROTOCOL)
        from rsgeo_cli.answers import Answers

        answers = Answers(self._open, self._fit)
        while True:
            request = self.inbox.take()
            ask, heading = request["ask"], {"id": request.get("id"), "ask": request["ask"]}
            answers.crs = self.inbox.state["crs"]
            try:
                with (
                    suppress(Interrupted),
                    self._stage(ask),
                    progress.listening(partial(self._watch, request)),
                ):
                    self._send(**heading, result=getattr(answers, ask)(**request.get("arguments", {})))
            except rsgeo.RsgeoError as error:
                self._send(**heading, error=str(error))

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(redact(record.getMessage()))

    def _open(self) -> rsgeo.Mapper:
        source = self.inbox.state["scene"], self.inbox.state["options"]
        if source != self._opened:
            with self._stage("image"):
                self._mapper = rsgeo.Mapper(source[0], **source[1])
            self._opened, self._fitted = source, None
        return self._mapper

    def _fit(self) -> rsgeo.Mapper:
        """`classes` and `labels` name files, and `revision` changes with their contents."""
        mapper, state = self._open(), self.inbox.state
        if state != self._fitted:
            self._fitted = None
            with self._stage("labels"):
                mapper.fit(state["labels"], state["classes"])
            self._fitted = state
        return mapper

    @contextmanager
    def _stage(self, stage: str) -> Iterator[None]:
        """Work that is not interrupted, and whose warnings are sent together."""
        outer, self._warnings = self._warnings, []
        try:
            with progress.listening(self._report):
                yield
        finally:
            if self._warnings or stage not in PATIENT:  # those repeat, and may warn only the first time
                self._send(warnings=[stage, self._warnings])
            self._warnings = outer

    def _watch(self, request: Request, step: str, done: int, total: int) -> None:
        self._report(step, done, total)
        if done < total:
            self.inbox.give_way(request, request["ask"] in PATIENT)

    def _report(self, step: str, done: int, total: int) -> None:
        self._send(progress=[redact(step), done, total])

    def _send(self, **message: Any) -> None:
        self._replies.write(json.dumps(message, default=str) + "\n")
        self._replies.flush()


@click.command(hidden=True)
def command() -> None:
    """Serve the QGIS dock on standard input and output, until the input closes."""
    # The protocol gets private copies of both streams. A library that prints cannot spoil a reply, and on
    # Windows one that inspects standard input while it loads does not wait for the thread that reads it.
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    engine = Engine(replies)
    logging.getLogger("rsgeo").addHandler(engine)

    def listen() -> None:
        try:
            engine.inbox.fill(requests)
        finally:  # QGIS has closed or crashed
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=listen, daemon=True).start()
    engine.serve()
