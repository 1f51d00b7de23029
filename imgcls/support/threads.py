"""One thread pool for GIL-free work."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS_VARIABLE = "IMGCLS_THREADS"
_LIBRARY_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_this_thread = threading.local()


def cap_threads(count: int) -> None:
    """Cap our threads, and those of every library that is loaded from now on."""
    os.environ.update(dict.fromkeys((THREADS_VARIABLE, *_LIBRARY_VARIABLES), str(count)))


def thread_count() -> int:
    """Threads that the caller may use: one inside `map_threads`, whose pool is already full."""
    if getattr(_this_thread, "in_pool", False):
        return 1
    if (cap := os.environ.get(THREADS_VARIABLE, "")).isdecimal():
        return max(1, int(cap))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, with BLAS held to one thread meanwhile.

    Keep each call short (under a second): Ctrl-C waits for those that have started.
    """
    work = list(items)
    if len(work) < 2 or thread_count() == 1:
        return [function(item) for item in work]
    with single_threaded_blas():
        futures = [_pool(thread_count(), os.getpid()).submit(function, item) for item in work]
        try:
            return [future.result() for future in futures]
        finally:
            wait([future for future in futures if not future.cancel()])


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` rows."""
    size = max(1, size)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def single_threaded_blas() -> AbstractContextManager[object]:
    controller = _blas_controller("numpy" in sys.modules, "scipy.linalg" in sys.modules)
    return cast(AbstractContextManager[object], controller.limit(limits=1, user_api="blas"))


@cache
def _blas_controller(*_loaded: bool) -> Any:
    """Finding the libraries takes milliseconds, so look again only when another BLAS has been loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, "imgcls", initializer=lambda: setattr(_this_thread, "in_pool", True))
