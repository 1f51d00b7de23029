"""What run.json holds."""

import os
import platform
import time
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1


class _Saved(BaseModel):
    model_config = ConfigDict(defer_build=True)


class DataRecord(_Saved):
    source: str
    fingerprint: str
    shape: tuple[int, ...]
    classes: list[str]
    rows: dict[str, int]
    skipped: list[tuple[str, str]]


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


class Record(_Saved):
    """The contents of run.json."""

    format: int = FORMAT
    command: Literal["train", "crossval", "bench"]
    name: str
    model: str
    data: DataRecord
    status: Literal["running", "finished", "interrupted", "failed"] = "running"
    error: str | None = None
    started: datetime
    ended: datetime | None = None
    writer: Writer | None = None
    """Set while the run is being written."""
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}
    seconds: dict[str, float] = {}
