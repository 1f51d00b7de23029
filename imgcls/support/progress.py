"""Progress and messages, on standard error: bars in a terminal, a few plain lines elsewhere."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]

_SECONDS_BEFORE_BAR = 0.5
_SECONDS_BETWEEN_LINES = 10.0
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a file or class name cannot steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    """Tell the user something that is not the result."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(printable(message), file=sys.stderr)
    else:
        print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int | None, unit: str) -> Iterator[Advance]:
    """Yield a thread-safe `advance(count)`. Short jobs show nothing. Unit `B` shows kB and MB."""
    if not sys.stderr.isatty():
        yield _plain_lines(title, total, unit)
        return
    from tqdm import tqdm

    in_bytes = unit == "B"
    with tqdm(
        desc=printable(title),
        total=total,
        unit=unit if in_bytes else f" {unit}",
        unit_scale=in_bytes,
        delay=_SECONDS_BEFORE_BAR,
        leave=False,
    ) as bar:
        yield bar.update


def _plain_lines(title: str, total: int | None, unit: str) -> Advance:
    lock = threading.Lock()
    done, wait = 0, _SECONDS_BETWEEN_LINES
    due = time.monotonic() + wait

    def advance(count: int) -> None:
        nonlocal done, due, wait
        with lock:
            done += count
            if time.monotonic() >= due:
                say(f"{title}: {done:,}{f' of {total:,}' if total else ''} {unit}")
                wait *= 1.5
                due = time.monotonic() + wait

    return advance
