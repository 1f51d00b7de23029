"""Threads that work through many short phases together, without going back to Python in between.

Every phase has the same number of parts, and starts when the one before is complete. A thread takes its own
part first, whose data is in its cache, and then any that is left. So the work ends however few threads come.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from imgcls.kernels.jit import helper
from imgcls.kernels.simd import address, define
from imgcls.support.threads import map_threads

FINISHED, STALLED = -1, -2
_SPINS = 200_000  # reads, or about 0.2 ms; a part that takes longer has probably lost its core
_FIRST_PAUSE, _LONGEST_PAUSE = 5e-5, 0.05  # seconds
_USEFUL_TURN = 1e-3  # seconds between two stalls; a shorter turn is spent largely on spinning


def work_as_team(work: Callable[[NDArray[np.int64], int], int], parts: int) -> None:
    """Call `work(tickets, member)` on a thread for each part, and again whenever it returns `STALLED`.

    A member that keeps stalling sleeps longer each time, which leaves the cores to the others.
    """
    tickets = np.zeros((parts + 1, 16), np.int64)  # each part's next phase, then the parts done
    finished = threading.Event()

    def take_part(member: int) -> None:
        pause, start = _FIRST_PAUSE, time.perf_counter()
        while work(tickets, member) == STALLED:
            useful = time.perf_counter() - start > _USEFUL_TURN
            pause = max(pause / 4, _FIRST_PAUSE) if useful else min(4 * pause, _LONGEST_PAUSE)
            if finished.wait(pause):
                return
            start = time.perf_counter()
        finished.set()

    map_threads(take_part, range(parts))


@intrinsic
def _read(_typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, data: Any, at: Any) -> Any:
        return builder.load_atomic(address(context, builder, array, data, at), "acquire", 8)

    return define(types.int64, (array, types.intp), emit)


@intrinsic
def _increment_from(_typing: Any, array: Any, offset: Any, expected: Any) -> Any:
    """Add one if the counter still holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, data: Any, at: Any, old: Any) -> Any:
        pointer = address(context, builder, array, data, at)
        outcome = builder.cmpxchg(pointer, old, builder.add(old, old.type(1)), "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return define(types.boolean, (array, types.intp, types.int64), emit)


@helper
def claim(tickets: Any, member: int, phases: int) -> tuple[int, int]:
    """Wait for a part to work on, and return its phase and number; or `FINISHED` or `STALLED`, and 0."""
    parts, pitch = len(tickets) - 1, tickets.shape[1]
    for _ in range(_SPINS // parts):
        phase = _read(tickets, parts * pitch) // parts
        if phase == phases:
            return FINISHED, 0
        for turn in range(parts):
            part = (member + turn) % parts
            if _read(tickets, part * pitch) == phase and _increment_from(tickets, part * pitch, phase):
                return phase, part
    return STALLED, 0


@helper
def complete(tickets: Any) -> None:
    """Count the claimed part as done, which also shows its results to the other threads."""
    done = (len(tickets) - 1) * tickets.shape[1]
    while not _increment_from(tickets, done, _read(tickets, done)):
        pass
