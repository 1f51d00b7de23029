"""A baseline's folder: a run for each rung, and baseline.json, which names the winner."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from imgcls.core.errors import ImgclsError
from imgcls.evaluation.ladder import Ladder
from imgcls.rundir.folders import claim, new_folder
from imgcls.rundir.record import BaselineRecord, recording_progress
from imgcls.rundir.run import Run, read_record
from imgcls.rundir.storage import reading, write_json
from imgcls.rundir.sweep_store import SweepStore

BASELINE_FILE = "baseline.json"
_SWEEPS = ".sweeps"


class Baseline:
    def __init__(self, path: Path, record: BaselineRecord) -> None:
        self.path = path
        self.record = record
        self.report_folder = path / "report"

    @classmethod
    def create(cls, out: Path | None) -> "Baseline":
        folder = claim(out, BASELINE_FILE) if out else new_folder("baseline")
        return cls(folder, BaselineRecord(name="baseline", started=datetime.now(UTC)))

    @classmethod
    def at(cls, path: Path) -> "Baseline | None":
        file = path / BASELINE_FILE
        return cls(path, read_record(file, BaselineRecord)) if file.is_file() else None

    @classmethod
    def holding(cls, run: Run) -> "Baseline | None":
        """The finished baseline of which `run` is a rung, if any."""
        baseline = cls.at(run.path.parent if run.path.name else run.path.absolute().parent)
        return baseline if baseline and baseline.record.ladder else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            with recording_progress(self._update):
                yield
        finally:
            SweepStore(self.path / _SWEEPS).remove()

    def sweep_store(self, rung: str, rows: int) -> SweepStore:
        """For a rung's sweep on so many rows, which becomes a run only if it is the rung's last."""
        return SweepStore(self.path / _SWEEPS / f"{rung}-{rows}")

    def save(self, ladder: Ladder) -> None:
        self._update(ladder=ladder.as_dict())

    def ladder(self) -> Ladder:
        if self.record.status != "finished" or not self.record.ladder:
            raise ImgclsError(
                f"{self.path} has the status {self.record.state}, so it has no winner. Name one of the runs "
                "inside it, or run the baseline again."
            )
        with reading(self.path / BASELINE_FILE):
            return Ladder.from_dict(self.record.ladder)

    def folder_of(self, rung: str) -> Path:
        return self.path / rung

    def runs(self) -> list[Run]:
        """The winner, and then the others from the best down."""
        ladder = self.ladder()
        rungs = sorted(ladder.rungs, key=lambda rung: (rung is not ladder.best, -rung.rows, -rung.mean))
        return [Run.open(self.folder_of(rung.name)) for rung in rungs]

    def winner(self) -> Run:
        return Run.open(self.folder_of(self.ladder().winner))

    def _update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        write_json(self.path / BASELINE_FILE, self.record.model_dump())
