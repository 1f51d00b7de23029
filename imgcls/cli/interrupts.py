"""Ctrl-C, or the SIGTERM of a cancelled CI job, ends a command with one line, wherever it lands.

Libraries are not written to be stopped between any two steps. They may turn the `KeyboardInterrupt` into
another error, lose it in a finaliser, keep a lock, or leave objects that fail when they are collected.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

INTERRUPTED = 130
_SECONDS_TO_TIDY_UP = 10.0


def end_quietly_on_ctrl_c() -> None:
    """For the time outside `interruptible`, when there is nothing to tidy up."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def interruptible(report: Callable[[], object]) -> Iterator[None]:
    """After a stop signal, let the block unwind, call `report` once, and exit with `INTERRUPTED`."""
    outside = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    stopped, unreported = threading.Event(), threading.Lock()

    def restore_handlers() -> None:
        for number, handler in outside.items():
            signal.signal(number, handler)

    def report_once() -> None:
        if unreported.acquire(blocking=False):
            report()

    def exit_untidily() -> NoReturn:
        """As safe as `kill -9`: files are written whole, and a run whose writer is gone is interrupted."""
        try:
            report_once()
        finally:
            os._exit(INTERRUPTED)

    def on_finaliser_error(error: "sys.UnraisableHookArgs") -> None:
        if error.exc_type is KeyboardInterrupt:  # Python would drop it here, and carry on
            exit_untidily()

    def on_signal(_number: int, _frame: object) -> NoReturn:
        stopped.set()
        restore_handlers()  # so that a second signal does not wait
        sys.unraisablehook = on_finaliser_error
        deadline = threading.Timer(_SECONDS_TO_TIDY_UP, exit_untidily)
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    try:
        for number, handler in outside.items():
            if handler is not signal.SIG_IGN:  # as a script's background job has it
                signal.signal(number, on_signal)
        yield
        restore_handlers()
    except BaseException as failure:
        restore_handlers()
        if stopped.is_set() or isinstance(failure, KeyboardInterrupt):
            report_once()
            sys.exit(INTERRUPTED)
        raise
