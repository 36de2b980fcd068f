"""Messages and progress on standard error, results on standard output."""

import io
import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from rsgeo import progress
from rsgeo.core.redact import redact
from rsgeo_cli.flags import with_flags


class _Redacting(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(redact(text))
        return len(text)


def prepare_streams() -> None:
    """Keep credentials out of all that is written to standard error: errors, tracebacks, warnings, logs."""
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr = _Redacting(
            sys.stderr.buffer, sys.stderr.encoding, "backslashreplace", line_buffering=True
        )
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it lacks most scripts
        sys.stdout.reconfigure(errors="backslashreplace")


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + with_flags(record.getMessage()), file=sys.stderr, flush=True)


def _print_progress(step: str, done: int, total: int) -> None:
    print(f"progress: {done}/{total} {step}", file=sys.stderr, flush=True)


@contextmanager
def _progress_bars() -> Iterator[progress.Listener]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}

    def show(step: str, done: int, total: int) -> None:
        if step not in tasks:
            tasks[step] = bars.add_task(escape(step))
            bars.start()
        bars.update(tasks[step], completed=done, total=total)
        if done >= total:
            bars.remove_task(tasks.pop(step))
        if not tasks:
            bars.stop()

    try:
        yield show
    finally:
        bars.stop()


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's messages, and its progress as bars or, with RSGEO_PROGRESS=lines, as lines."""
    logger, handler = logging.getLogger("rsgeo"), Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    with ExitStack() as stack:
        stack.callback(logger.removeHandler, handler)
        stack.callback(setattr, logger, "propagate", True)
        if os.environ.get("RSGEO_PROGRESS") == "lines":
            stack.enter_context(progress.listening(_print_progress))
        elif sys.stderr.isatty():
            stack.enter_context(progress.listening(stack.enter_context(_progress_bars())))
        yield


def print_json(result: Any) -> None:
    click.echo(json.dumps(result, default=str, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` are words and the rest figures."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, column in enumerate(columns):
        table.add_column(Text(column), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
