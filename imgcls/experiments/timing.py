"""Timing a search that may be too slow to run on every query."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Answer = TypeVar("Answer")

_FULL_SECONDS = 2.0  # whatever should take no longer is timed in full
_SAMPLE_SECONDS = 0.25
_REPEAT_SECONDS = 1.0
_MOST_REPEATS = 9


@dataclass(frozen=True)
class Timed(Generic[Answer]):
    seconds: float
    """For all the queries: the median of the repeats, or projected from the least."""
    spread: float
    queries: int
    """How many were timed."""
    repeats: int
    answer: Answer


def time_search(search: Callable[[int], Answer], total: int, full: bool) -> Timed[Answer]:
    """`search(count)` answers the first `count` of `total` queries.

    A search costs something once, such as the training rows' norms, and something for each query. Only the
    second part may be multiplied, and only when it clearly outweighs the first.
    """
    answers: dict[int, Answer] = {}
    times: dict[int, list[float]] = {}

    def least(count: int, repeats: int = 2) -> float:
        """A busy machine only ever adds time, so decisions go by the least."""
        while len(times.setdefault(count, [])) < repeats:
            start = time.perf_counter()
            answers[count] = search(count)
            times[count].append(time.perf_counter() - start)
        return min(times[count])

    def projected(seconds: float, count: int) -> float:
        return seconds + (seconds - fixed) * (total - count) / (count - 1)

    fixed, count = least(1, repeats=3), total if full else min(4, total)
    while count < total:
        if projected(least(count), count) < _FULL_SECONDS:
            count = total
        elif least(count) > max(_SAMPLE_SECONDS, 8 * fixed, 2.5 * least(count // 4)):
            break
        else:
            count = min(4 * count, total)
    least(count, repeats=1)
    least(
        count,
        min(
            _MOST_REPEATS,
            max(
                3 if min(times[count]) < _FULL_SECONDS else 1, int(_REPEAT_SECONDS / (min(times[count]) or 1))
            ),
        ),
    )
    median = statistics.median(times[count])
    spread = (max(times[count]) - min(times[count])) / 2 / median
    seconds = median if count == total else projected(min(times[count]), count)
    return Timed(seconds, spread, count, len(times[count]), answers[count])
