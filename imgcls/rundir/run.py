"""One run's folder, and what goes in it."""

import platform
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls import __version__
from imgcls.core.errors import ImgclsError
from imgcls.core.matrix import Matrix
from imgcls.rundir.folders import RUNS, claim, new_folder, run_folders
from imgcls.rundir.record import FORMAT, Record, Writer
from imgcls.rundir.storage import (
    read_array,
    read_json,
    read_sealed,
    reading,
    write_array,
    write_json,
    write_sealed,
)
from imgcls.support.files import whole_file, write_text
from imgcls.support.resources import describe_hardware
from imgcls.support.stopwatch import Stopwatch
from imgcls.support.tables import Table

_LIBRARIES = ("numpy", "numba", "scipy", "PIL", "torch", "transformers")


@dataclass(frozen=True)
class Evaluation:
    """One scoring of a run's model. Both fields are laid out in docs/runs.md."""

    summary: dict[str, Any]
    arrays: Mapping[str, NDArray[Any]]


class Run:
    def __init__(self, path: Path, record: Record) -> None:
        self.path = path
        self.record = record
        self.config_path = path / "config.yaml"
        self.best_config_path = path / "best.yaml"
        self.report_folder = path / "report"

    @classmethod
    def create(cls, record: Record, config_text: str, out: Path | None) -> "Run":
        run = cls(claim(out) if out else new_folder(record.name), record)
        write_text(run.config_path, config_text)
        return run

    @classmethod
    def open(cls, path: Path) -> "Run":
        if not path.exists() and (RUNS / path).exists():
            path = RUNS / path
        if not (path / "run.json").is_file():
            raise ImgclsError(f"{path} is not a run: it has no run.json. `imgcls runs` lists the runs.")
        with reading(path / "run.json") as file:
            fields = read_json(file)
            if fields["format"] > FORMAT:
                raise ImgclsError(f"{path} was saved by a later imgcls. Upgrade imgcls to open it.")
            return cls(path, Record.model_validate(fields))

    @property
    def status(self) -> str:
        """As recorded, except that a killed process has had no chance to record its end."""
        writer = self.record.writer
        return "interrupted" if writer and writer.is_alive() is False else self.record.status

    @property
    def is_being_written(self) -> bool:
        return bool(self.record.writer and self.record.writer.is_alive())

    @property
    def has_model(self) -> bool:
        return self.record.status == "finished" and self.record.command != "bench"

    @contextmanager
    def writing(self, stopwatch: Stopwatch) -> Iterator[None]:
        """The run is finished only once this block has written everything."""
        self._update(status="running", error=None, ended=None, writer=Writer.this_process())
        try:
            yield
        except BaseException as failure:
            status = "failed" if isinstance(failure, Exception) else "interrupted"
            shutil.rmtree(self.path / "model", ignore_errors=True)
            with suppress(OSError):  # a full disk must not hide the first error
                self._update(
                    status=status, error=str(failure) or None, seconds=stopwatch.seconds, writer=None
                )
            raise
        self._update(status="finished", ended=datetime.now(UTC), seconds=stopwatch.seconds, writer=None)
        shutil.rmtree(self.path / "sweep", ignore_errors=True)

    def make_newest(self) -> None:
        self._update(ended=datetime.now(UTC))

    def _update(self, **changes: Any) -> None:
        loaded = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
        versions = {"imgcls": __version__, "python": platform.python_version(), **loaded}
        self.record = self.record.model_copy(
            update={"versions": versions, "hardware": describe_hardware(), **changes}
        )
        write_json(self.path / "run.json", self.record.model_dump())

    def metrics(self) -> dict[str, Any]:
        """What the command printed under `--json`, with the evaluations so far under `evaluations`."""
        return read_sealed(self.path / "metrics.json") | {"evaluations": self._evaluation_summaries()}

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        headline = ("correct", "total", "accuracy", "interval", "balanced_accuracy")
        scores = {name: {key: s[key] for key in headline} for name, s in self._evaluation_summaries().items()}
        write_sealed(self.path / "metrics.json", {**metrics, "evaluations": scores})

    def save_table(self, name: str, table: Table) -> None:
        table.write_csv(self.path / f"{name}.csv")
        write_text(self.path / f"{name}.md", table.markdown())

    def save_model(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any] | Matrix]) -> None:
        sums = {name: write_array(self.path / "model" / f"{name}.npy", a) for name, a in arrays.items()}
        write_sealed(self.path / "model" / "pipeline.json", {**description, "arrays": sums})

    def load_model(self, checked: bool = True) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Its description and memory-mapped arrays, which are read through for damage if `checked`."""
        if not self.has_model:
            why = "is a benchmark" if self.record.command == "bench" else f"has the status {self.status}"
            raise ImgclsError(f"{self.path} {why}, so it has no model. `imgcls runs` lists the runs.")
        file = self.path / "model" / "pipeline.json"
        description = read_sealed(file)
        sums = description.pop("arrays")
        return description, {
            name: read_array(file.with_name(f"{name}.npy"), sums[name] if checked else None) for name in sums
        }

    def save_evaluation(
        self, name: str, evaluation: Evaluation, tables: Mapping[str, Table], rows: Table
    ) -> None:
        folder = self.path / "evaluations" / name
        for title, table in tables.items():
            self.save_table(f"evaluations/{name}/{title}", table)
        rows.write_csv(folder / "predictions.csv")
        with whole_file(folder / "predictions.npz") as partial, partial.open("wb") as file:
            np.savez(file, **dict[str, Any](evaluation.arrays))
        write_sealed(folder / "evaluation.json", evaluation.summary)  # last: it marks the folder as whole

    def evaluation(self, name: str) -> Evaluation:
        with reading(self.path / "evaluations" / name / "predictions.npz") as file, np.load(file) as arrays:
            return Evaluation(self._evaluation_summaries()[name], dict(arrays))

    def _evaluation_summaries(self) -> dict[str, dict[str, Any]]:
        paths = sorted(self.path.glob("evaluations/*/evaluation.json"))
        return {path.parent.name: read_sealed(path) for path in paths}

    def save_sweep_result(self, task: str, correct: list[int | None]) -> None:
        write_sealed(self.path / "sweep" / f"{task}.json", {"correct": correct})

    def sweep_results(self) -> dict[str, list[int | None]]:
        """The tasks that an unfinished sweep has done. A damaged one is simply done again."""
        results = {}
        for path in self.path.glob("sweep/*.json"):
            with suppress(ImgclsError):
                results[path.stem] = read_sealed(path)["correct"]
        return results


def newest_run(with_model: bool = True) -> Run:
    """The run under `runs/` that finished last."""
    finished = []
    for folder in run_folders():
        with suppress(ImgclsError):
            run = Run.open(folder)
            if run.record.ended and (run.has_model or not with_model):
                finished.append((run.record.ended.timestamp(), run))
    if not finished:
        raise ImgclsError(
            f"{RUNS}/ holds no finished run to use. Name one, or make one: `imgcls train digits`."
        )
    return max(finished, key=lambda pair: pair[0])[1]
