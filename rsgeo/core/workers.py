"""Runs the heavy stages' tasks on this machine's cores or on a Dask cluster."""

import os
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from rsgeo import progress
from rsgeo.core.errors import InputError

MOST_THREADS = 8  # each holds a block of the scene; the encoders use every core regardless


@dataclass(frozen=True)
class Workers:
    """`ahead` says how many tasks may be under way, which bounds the memory that waiting results take."""

    submit: Callable[..., Future]
    ahead: Callable[[], int]
    local: bool = True

    def map[T, R](self, step: str, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        """The results in order, with progress reported under the name `step`."""
        return progress.track(self._results(function, tasks), step, len(tasks))

    def _results[T, R](self, function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        pending: deque[Future] = deque()
        with one_blas_thread():
            try:
                for task in tasks:
                    pending.append(self.submit(function, task))
                    if len(pending) >= self.ahead():
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel()


def thread_count() -> int:
    """The cores we may use. OMP_NUM_THREADS limits them, as it does for torch; Dask's workers set it."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    return os.process_cpu_count() or 1


def one_blas_thread() -> Any:
    """Tasks already fill the cores and the solver's matrices are small, so more threads only wait."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def open_workers(scheduler: str | None) -> Workers:
    """This machine's cores, or a cluster. They are released when nothing refers to them any more."""
    if scheduler is None:
        threads = min(thread_count(), MOST_THREADS)
        return Workers(ThreadPoolExecutor(threads, "rsgeo-task").submit, lambda: 2 * threads + 2)
    client = _connect(scheduler)
    submit = client.get_executor(pure=False).submit
    workers = Workers(submit, lambda: 2 * sum(client.nthreads().values()) + 2, local=False)
    weakref.finalize(workers, client.close)
    return workers


def _connect(scheduler: str) -> Any:
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise InputError("`scheduler` needs Dask. Install rsgeo with its extra [cluster].") from error
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. "
            "Check that it is running, and Dask's TLS settings if it uses them."
        ) from error
    try:
        client.wait_for_workers(1, timeout=dask.config.get("distributed.comm.timeouts.connect"))
    except TimeoutError as error:
        client.close()
        raise InputError(
            f"The scheduler at {scheduler} has no workers. Start one with: dask worker {scheduler}"
        ) from error
    return client
