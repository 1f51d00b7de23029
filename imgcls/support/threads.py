"""One thread pool for GIL-free work."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar, cast

from imgcls.support.cgroups import core_limit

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
    return core_count()


def core_count() -> int:
    """The cores that this process may run on, or fewer where a container's quota says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, core_limit()))


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, with BLAS held to one thread meanwhile.

    Keep each call short (under a second): Ctrl-C waits for those that have started.
    """
    work = list(items)
    if len(work) < 2 or thread_count() == 1:
        return [function(item) for item in work]

    def task(item: Item) -> Result:
        with _limit_from_this_thread(libraries):
            return function(item)

    with single_threaded_blas():
        libraries, pool = _blas_libraries(), _pool(thread_count(), os.getpid())
        futures = [pool.submit(task, item) for item in work]
        try:
            return [future.result() for future in futures]
        finally:
            wait([future for future in futures if not future.cancel()])


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` rows."""
    size = max(1, size)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, and leave it as it was found, however many threads do so at once.

    Some builds have one limit for the process, and others (MKL, OpenBLAS on OpenMP) one for each thread.
    """
    libraries = _blas_libraries()
    with _process_limit(os.getpid()).held(libraries), _limit_from_this_thread(libraries):
        yield


def _limit_from_this_thread(libraries: Any) -> AbstractContextManager[object]:
    if all(library.num_threads == 1 for library in libraries.lib_controllers):
        return nullcontext()
    return cast(AbstractContextManager[object], libraries.limit(limits=1))


class _ProcessLimit:
    """Set for the first holder, and lifted after the last.

    A thread of its own does both: threadpoolctl lets only the thread that set such a limit lift it.
    """

    def __init__(self) -> None:
        self._keeper, self._lock = ThreadPoolExecutor(1, "imgcls-blas"), threading.Lock()
        self._holders, self._limits = 0, ExitStack()
        self._limited: list[Any] = []

    @contextmanager
    def held(self, libraries: Any) -> Iterator[None]:
        try:
            with self._lock:
                self._holders += 1
                if libraries not in self._limited:
                    self._limited.append(libraries)
                    self._keeper.submit(
                        lambda: self._limits.enter_context(libraries.limit(limits=1))
                    ).result()
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limited.clear()
                    self._keeper.submit(self._limits.close).result()


_process_limits: dict[int, _ProcessLimit] = {}


def _process_limit(process: int) -> _ProcessLimit:
    return _process_limits.get(process) or _process_limits.setdefault(process, _ProcessLimit())


def _blas_libraries() -> Any:
    return _find_blas("numpy" in sys.modules, "scipy.linalg" in sys.modules)


@cache
def _find_blas(*_loaded: bool) -> Any:
    """Finding the libraries takes milliseconds, so look again only when another BLAS has been loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, "imgcls", initializer=lambda: setattr(_this_thread, "in_pool", True))
