"""How the process ends: at once when it is stopped, and without a slow teardown when it is done."""

import atexit
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
_SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it


def exit_on_signals() -> None:
    """On Ctrl-C or SIGTERM, remove unfinished outputs and exit with 128 plus the signal's number.

    A thread does this. A handler would wait for the main thread to leave a long library call, and an
    exception raised from one can leave a lock held for good.
    """
    stops = [number for number in _STOPS if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    for number in stops:
        signal.signal(number, lambda *_: None)

    def watch() -> None:
        while (number := receiver.recv(1)[0]) not in stops:
            pass
        try:
            _clean_up()
        finally:
            os._exit(128 + number)

    def forget() -> None:
        signal.set_wakeup_fd(-1)
        for number in stops:
            signal.signal(number, signal.SIG_DFL)

    threading.Thread(target=watch, name="rsgeo-signals", daemon=True).start()
    if hasattr(os, "register_at_fork"):  # a signal to a forked worker must not stop this process
        os.register_at_fork(after_in_child=forget)


def _clean_up() -> None:
    # Importing here could wait for the main thread, and a module that is not loaded has left nothing.
    if multiprocessing := sys.modules.get("multiprocessing"):
        for child in multiprocessing.active_children():
            child.kill()
    if staging := sys.modules.get("rsgeo.core.staging"):
        staging.abandon()
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR)


@contextmanager
def quick_exit() -> Iterator[None]:
    """Skip the interpreter's teardown after `sys.exit` in the block. Libraries' exit handlers still run."""
    status = 1

    @atexit.register  # before the libraries register theirs, so that it runs after them
    def leave() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(BrokenPipeError, ValueError):
                stream.flush()
        os._exit(status)

    try:
        yield
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise
