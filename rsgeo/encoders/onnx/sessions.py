"""ONNX Runtime sessions, each on one thread, and the threads that run small batches side by side.

That keeps a batch in one core's cache and no core waits for another, and results do not depend on how many
cores there are.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from rsgeo.core.workers import thread_count

# Importing ONNX Runtime starts its telemetry, before any call could turn that off.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime


class Session:
    def __init__(self, graph: bytes) -> None:
        self._session = onnxruntime.InferenceSession(graph, _options(), providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        return self.outputs(**inputs)[0]

    def outputs(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, inputs)


class Sessions:
    """A converted model's graphs by name, of which a run opens only those it needs."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._open: dict[str, Session] = {}
        self._lock = threading.Lock()

    def __getitem__(self, name: str) -> Session:
        return self._open[name]

    def open(self, names: Sequence[str]) -> None:
        with self._lock:
            for name in names:
                if name not in self._open:
                    self._open[name] = Session(self._read(f"{name}.onnx"))


def in_parallel[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    if len(items) == 1 or thread_count() == 1:
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_count(), "rsgeo-encoder")


@cache
def _options() -> onnxruntime.SessionOptions:
    onnxruntime.disable_telemetry_events()
    # With one arena for all sessions, each block reuses the memory that the last one left in the cache.
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg(0, -1, -1, -1))
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return options
