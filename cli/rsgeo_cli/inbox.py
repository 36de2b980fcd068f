"""The requests that wait for `rsgeo live`. One thread fills it, and another answers."""

import json
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import click

Request = dict[str, Any]


class Interrupted(BaseException):
    """Leaves slow work that was cancelled, or for a more urgent request."""


class Inbox:
    """The newest unanswered request of each kind, and the newest `state`. `asks` go by urgency."""

    def __init__(self, asks: Sequence[str]) -> None:
        self.state: dict[str, Any] = {}
        self._urgency = asks.index
        self._waiting: dict[str, Request] = {}
        self._cancelled: set[str] = set()
        self._changed = threading.Condition()

    def fill(self, lines: Iterable[str]) -> None:
        for line in lines:
            try:
                request = json.loads(line)
                self._urgency(request["ask"])
                state = self.state if request.get("cancel") else request["state"]
            except ValueError, KeyError, TypeError:
                click.echo("Warning: a request is a JSON object with a known ask, and a state.", err=True)
                continue
            with self._changed:
                self.state, self._waiting[request["ask"]] = state, request
                if request.get("cancel"):
                    self._cancelled.add(self._waiting.pop(request["ask"])["ask"])
                self._changed.notify()

    def take(self) -> Request:
        with self._changed:
            while not self._waiting:
                self._changed.wait(0.5)  # a signal may reach another thread, and then cannot end the wait
            self._cancelled.clear()
            return self._waiting.pop(min(self._waiting, key=self._urgency))

    def give_way(self, request: Request, patient: bool) -> None:
        """Interrupt a request that was cancelled. One that is `patient` also steps back in the queue.

        It does so for a more urgent one, and for a newer one of its kind with other arguments.
        """
        ask = request["ask"]
        with self._changed:
            if ask in self._cancelled:
                raise Interrupted
            is_outdated = self._waiting.get(ask, request).get("arguments") != request.get("arguments")
            if patient and (is_outdated or min([ask, *self._waiting], key=self._urgency) != ask):
                self._waiting.setdefault(ask, request)
                raise Interrupted
