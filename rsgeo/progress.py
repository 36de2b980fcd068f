"""Progress of long steps, reported to whoever listens. Messages go to the `rsgeo` logger instead."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]
"""Called with a step's name, the units done and the units in all."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of everything inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(step: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(step, done, total)


def track[T](items: Iterable[T], step: str, total: int) -> Iterator[T]:
    """Yield `items`, counting each as done once the caller asks for the next."""
    report(step, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(step, done, total)
