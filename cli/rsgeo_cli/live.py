"""`rsgeo live`: one long-lived Mapper behind JSON lines on standard input and output, for the QGIS dock.

The first line out is `{"protocol": 1}`. A request has an `id` and an `ask`, which names a method of `Engine`.
Its reply repeats both, with a `result` or an `error`. Meanwhile come `{"progress": [step, done, total]}`.

Every request holds all that it depends on: `scene`, `options`, `classes` and `labels`. So a newer request
replaces a waiting one of its kind, and a new process needs only the last requests to carry on.
"""

import base64
import json
import math
import os
import signal
import sys
import threading
import zlib
from collections.abc import Iterable
from typing import Any, TextIO

import click

import rsgeo
from rsgeo import progress
from rsgeo.core.legend import name_key
from rsgeo.core.redact import redact

PROTOCOL = 1
ASKS = ("legend", "write", "suggest", "view")
"""In the order in which they are answered."""
EXACT_PIXELS, OVERVIEW_PIXELS = 2_000_000, 1_000_000
"""A window larger than the first is shown as an overview of at most the second."""
MAX_CLASSES = 255

Request = dict[str, Any]


class Interrupted(BaseException):
    """Leaves a slow view for a more urgent request."""


class Inbox:
    """The newest unanswered request of each kind."""

    def __init__(self) -> None:
        self._waiting: dict[str, Request] = {}
        self._changed = threading.Condition()

    def fill(self, lines: Iterable[str]) -> None:
        for line in lines:
            try:
                request = json.loads(line)
                ASKS.index(request["ask"])
            except ValueError, KeyError, TypeError:
                click.echo(f"Warning: a request is a JSON object that asks one of {ASKS}.", err=True)
                continue
            with self._changed:
                self._waiting[request["ask"]] = request
                self._changed.notify()

    def take(self) -> Request:
        with self._changed:
            while not self._waiting:
                self._changed.wait(0.5)  # a signal may reach another thread, and then cannot end the wait
            return self._waiting.pop(min(self._waiting, key=ASKS.index))

    def give_way(self, view: Request) -> None:
        """Interrupt a view, unless all that waits is the same place again. It goes back in the queue."""
        with self._changed:
            if any(other.get("bounds") != view["bounds"] for other in self._waiting.values()):
                self._waiting.setdefault("view", view)
                raise Interrupted


class Engine:
    """Answers requests, and repeats only the work whose inputs have changed."""

    def __init__(self, replies: TextIO) -> None:
        self.inbox = Inbox()
        self._replies = replies
        self._opened: tuple[Any, ...] = ()
        self._fitted: tuple[Any, ...] = ()

    def serve(self) -> None:
        self._send(protocol=PROTOCOL)
        while True:
            request = self.inbox.take()
            heading = {"id": request.get("id"), "ask": request["ask"]}
            try:
                with progress.listening(self._report):
                    self._send(**heading, result=getattr(self, request["ask"])(request))
            except rsgeo.RsgeoError as error:
                self._send(**heading, error=str(error))
            except Interrupted:
                pass

    def _send(self, **message: Any) -> None:
        self._replies.write(json.dumps(message, default=str) + "\n")
        self._replies.flush()

    def _report(self, step: str, done: int, total: int) -> None:
        self._send(progress=[redact(step), done, total])

    def _fit(self, request: Request) -> rsgeo.Mapper:
        import geopandas as gpd

        source = request["scene"], request["options"]
        classes, labels = request["classes"] or None, request["labels"]
        if source != self._opened:
            self._mapper = rsgeo.Mapper(request["scene"], classes, **request["options"])
            self._opened, self._fitted = source, ()
        if (classes, labels) != self._fitted:
            self._fitted = ()
            rows = labels["features"]
            self._mapper.fit(gpd.GeoDataFrame.from_features(rows, labels["crs"]) if rows else None, classes)
            self._fitted = classes, labels
        return self._mapper

    def legend(self, request: Request) -> list[dict[str, Any]]:
        """The `classes` with their codes and colours filled in, or else those of the saved classifier."""
        from rsgeo.labels import read_classes

        legend = read_classes(request["classes"]) if request["classes"] else self._fit(request).legend
        if len(legend) > MAX_CLASSES:
            raise rsgeo.InputError(f"Live mapping takes {MAX_CLASSES} classes at most. Use “Map land cover”.")
        if any(name_key(entry.name) == "skip" for entry in legend):
            raise rsgeo.InputError("“skip” marks the places that were skipped. Give the class another name.")
        return [
            {"name": c.name, "code": c.code, "colour": "#" + bytes(c.colour).hex(), "texts": c.descriptions}
            for c in legend
        ]

    def view(self, request: Request) -> dict[str, Any] | None:
        """The map within `bounds`, a byte a pixel: its class's place in `codes` or 255, and confidence."""
        import numpy as np

        mapper = self._fit(request)
        window = _window(mapper.grid, request["bounds"], request["crs"])
        if window is None:
            return None

        pixels = window.width * window.height
        step = 1 if pixels <= EXACT_PIXELS else math.ceil(math.sqrt(pixels / OVERVIEW_PIXELS))

        def report(stage: str, done: int, total: int) -> None:
            self._report(stage, done, total)
            if done < total:
                self.inbox.give_way(request)

        with progress.listening(report):
            view = mapper.predict(window, step)
        codes = [entry.code for entry in view.legend]
        places = np.full(2**16, 255, np.uint8)
        places[codes] = range(len(codes))
        return {
            "crs": view.grid.crs and view.grid.crs.to_wkt(),
            "transform": view.grid.transform[:6],
            "size": [view.grid.width, view.grid.height],
            "codes": codes,
            "classes": _packed(places[view.classes].tobytes()),
            "confidence": _packed(view.confidence.tobytes()),
        }

    def suggest(self, request: Request) -> dict[str, Any] | None:
        """The place most worth labelling, in `crs`, and its two likeliest classes."""
        places = self._fit(request).suggest(1)
        if places.empty:
            return None
        place = (places.to_crs(request["crs"]) if places.crs and request["crs"] else places).iloc[0]
        return {"x": place.geometry.x, "y": place.geometry.y, "classes": [place["first"], place["second"]]}

    def write(self, request: Request) -> dict[str, Any]:
        """Write the whole map to `output`, and return what `rsgeo map --json` prints."""
        from rsgeo_cli.map import summary

        return summary(self._fit(request).write(request["output"]))


def _window(grid: Any, bounds: list[float], crs: str | None) -> Any:
    """The pixels of a grid that cover a rectangle, or None if it misses them all."""
    import numpy as np
    from rasterio.warp import transform_bounds
    from rasterio.windows import Window

    left, bottom, right, top = transform_bounds(crs, grid.crs, *bounds) if crs and grid.crs else bounds
    corners = ~grid.transform @ (np.array([left, right, right, left]), np.array([top, top, bottom, bottom]))
    first = np.floor(np.min(corners, axis=1)).clip(0, (grid.width, grid.height))
    last = np.ceil(np.max(corners, axis=1)).clip(0, (grid.width, grid.height))
    return Window(*map(int, first), *map(int, last - first)) if (last > first).all() else None


def _packed(pixels: bytes) -> str:
    return base64.b64encode(zlib.compress(pixels, 1)).decode()


@click.command(hidden=True)
def command() -> None:
    """Serve the QGIS dock on standard input and output, until the input closes."""
    # The protocol gets private copies of both streams. A library that prints cannot spoil a reply, and on
    # Windows one that inspects standard input while it loads does not wait for the thread that reads it.
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    engine = Engine(replies)

    def listen() -> None:
        try:
            engine.inbox.fill(requests)
        finally:  # QGIS has closed or crashed
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=listen, daemon=True).start()
    engine.serve()
