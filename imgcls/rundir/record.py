"""What run.json holds."""

import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from imgcls.evaluation.metrics import Metric

FORMAT = 2


class _Saved(BaseModel):
    model_config = ConfigDict(defer_build=True)


class DataRecord(_Saved):
    source: str
    fingerprint: str
    shape: tuple[int, ...]
    classes: list[str]
    rows: dict[str, int]
    skipped: list[tuple[str, str]]
    groups: int | None = None
    """How many groups the run's rows form, if fewer than the rows."""


class ConfigRecord(_Saved):
    given: dict[str, Any]
    """The settings as the user gave them."""
    crc32: int
    """Of the file as it was written, with the values that were used."""


class Writer(_Saved):
    host: str
    process: int = Field(gt=0, lt=2**31)
    since: float

    @classmethod
    def this_process(cls) -> "Writer":
        return cls(host=platform.node(), process=os.getpid(), since=time.time())

    def is_alive(self) -> bool | None:
        """None if it is on another machine, where there is no telling."""
        import psutil

        if self.host != platform.node():
            return None
        with suppress(psutil.Error):
            process = psutil.Process(self.process)
            # A younger process has only inherited the number.
            return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() < self.since + 2)
        return False


class Progress(_Saved):
    """How far a command has come. A run and a baseline both record it."""

    format: int = FORMAT
    name: str
    status: Literal["running", "finished", "interrupted", "failed"] = "running"
    error: str | None = None
    started: datetime
    ended: datetime | None = None
    writer: Writer | None = None
    """Set while the folder is being written."""

    @property
    def state(self) -> str:
        """The status, except that a killed process has had no chance to record its end."""
        return "interrupted" if self.writer and self.writer.is_alive() is False else self.status


class BaselineRecord(Progress):
    """The contents of baseline.json."""

    ladder: dict[str, Any] | None = None


class Record(Progress):
    """The contents of run.json."""

    command: Literal["train", "crossval", "bench"]
    model: str
    data: DataRecord
    metric: Metric = "accuracy"
    """What the run chose by, and its evaluations lead with."""
    all_rows: bool = False
    """Whether it was fitted on every labelled image, and so has no test rows."""
    tested_in: str | None = None
    """For such a run, the run whose settings it took, which has them."""
    configs: dict[str, ConfigRecord] = {}
    """By the name of the file."""
    plugins: list[str] = []
    """The plug-in files that were loaded. They are only ever named, never loaded from here."""
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}
    seconds: dict[str, float] = {}


@contextmanager
def recording_progress(update: Callable[..., None]) -> Iterator[None]:
    """Report to `update` the fields of `Progress` as the block starts, and as it ends in whatever way."""
    update(status="running", error=None, ended=None, writer=Writer.this_process())
    try:
        yield
    except BaseException as failure:
        status = "failed" if isinstance(failure, Exception) else "interrupted"
        with suppress(OSError):  # a full disk must not hide the first error
            update(status=status, error=str(failure) or None, writer=None)
        raise
    update(status="finished", ended=datetime.now(UTC), writer=None)
