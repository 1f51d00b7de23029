"""Progress and messages, on standard error: bars in a terminal, a few plain lines elsewhere."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[int], object]

_SECONDS_BEFORE_BAR = 0.5
_SECONDS_BETWEEN_LINES = 10.0
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)


def printable(text: str) -> str:
    """Spell out control characters, so that a file or class name cannot steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def saying_once() -> Iterator[None]:
    """Within one command, say nothing twice, however often it reads the data."""
    said = _said.get()
    token = _said.set(set() if said is None else said)
    try:
        yield
    finally:
        _said.reset(token)


def say(message: str) -> None:
    """Tell the user something that is not the result."""
    if (said := _said.get()) is not None:
        if message in said:
            return
        said.add(message)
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
    start = time.monotonic()
    due = start + wait

    def advance(count: int) -> None:
        nonlocal done, due, wait
        with lock:
            done += count
            if time.monotonic() >= due:
                line = f"{title}: {done:,}{f' of {total:,}' if total else ''} {unit}"
                if total and total / 20 < done < total:  # any sooner, and start-up would set the pace
                    line += f", about {(time.monotonic() - start) * (total / done - 1):,.0f} s left"
                say(line)
                wait *= 1.5
                due = time.monotonic() + wait

    return advance
