"""The run folder: the only code that knows its format (docs/runs.md)."""

import itertools
import json
import math
import os
import platform
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, TypeAdapter

from imgcls import __version__
from imgcls.errors import ConfigError, ImgclsError
from imgcls.files import whole_file, write_text
from imgcls.matrix import Matrix
from imgcls.npy import file_checksum, write_npy
from imgcls.resources import describe_hardware, require_disk
from imgcls.stopwatch import Stopwatch
from imgcls.tables import Table

FORMAT = 1
RUNS = Path("runs")
_LIBRARIES = ("numpy", "numba", "scipy", "PIL", "torch", "transformers")


class _Saved(BaseModel):
    model_config = ConfigDict(defer_build=True)


class DataRecord(_Saved):
    source: str
    fingerprint: str
    shape: tuple[int, ...]
    classes: list[str]
    rows: dict[str, int]
    skipped: list[tuple[str, str]]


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
    process: tuple[str, int] | None = None
    """The host and process id while the run is being written."""
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}
    seconds: dict[str, float] = {}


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
        run = cls(_claim(out) if out else _new_folder(record.name), record)
        write_text(run.config_path, config_text)
        return run

    @classmethod
    def open(cls, path: Path) -> "Run":
        if not path.exists() and (RUNS / path).exists():
            path = RUNS / path
        if not (path / "run.json").is_file():
            raise ImgclsError(f"{path} is not a run: it has no run.json. `imgcls runs` lists the runs.")
        with reading(path / "run.json") as file:
            fields = _read_json(file)
            if fields["format"] > FORMAT:
                raise ImgclsError(f"{path} was saved by a later imgcls. Upgrade imgcls to open it.")
            return cls(path, Record.model_validate(fields))

    @property
    def status(self) -> str:
        """As recorded, except that a killed process has had no chance to record its end."""
        if self.record.status == "running" and self.record.process:
            import psutil

            host, process = self.record.process
            if host == platform.node() and not (process > 0 and psutil.pid_exists(process)):
                return "interrupted"
        return self.record.status

    @property
    def has_model(self) -> bool:
        return self.record.status == "finished" and self.record.command != "bench"

    @contextmanager
    def writing(self, stopwatch: Stopwatch) -> Iterator[None]:
        """The run is finished only once this block has written everything."""
        self._update(status="running", error=None, ended=None, process=(platform.node(), os.getpid()))
        try:
            yield
        except BaseException as failure:
            status = "failed" if isinstance(failure, Exception) else "interrupted"
            shutil.rmtree(self.path / "model", ignore_errors=True)
            with suppress(OSError):  # a full disk must not hide the first error
                self._update(
                    status=status, error=str(failure) or None, seconds=stopwatch.seconds, process=None
                )
            raise
        self._update(status="finished", ended=datetime.now(UTC), seconds=stopwatch.seconds, process=None)
        shutil.rmtree(self.path / "sweep", ignore_errors=True)

    def make_newest(self) -> None:
        self._update(ended=datetime.now(UTC))

    def _update(self, **changes: Any) -> None:
        loaded = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
        versions = {"imgcls": __version__, "python": platform.python_version(), **loaded}
        self.record = self.record.model_copy(
            update={"versions": versions, "hardware": describe_hardware(), **changes}
        )
        _write_json(self.path / "run.json", self.record.model_dump())

    def metrics(self) -> dict[str, Any]:
        """What the command printed under `--json`, with the evaluations so far under `evaluations`."""
        with reading(self.path / "metrics.json") as file:
            return _read_json(file) | {"evaluations": self._evaluation_summaries()}

    def save_metrics(self, metrics: Mapping[str, Any]) -> None:
        headline = ("correct", "total", "accuracy", "interval", "balanced_accuracy")
        scores = {name: {key: s[key] for key in headline} for name, s in self._evaluation_summaries().items()}
        _write_json(self.path / "metrics.json", {**metrics, "evaluations": scores})

    def save_table(self, name: str, table: Table) -> None:
        table.write_csv(self.path / f"{name}.csv")
        write_text(self.path / f"{name}.md", table.markdown())

    def save_model(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any] | Matrix]) -> None:
        sums = {name: _write_array(self.path / "model" / f"{name}.npy", a) for name, a in arrays.items()}
        described = {**description, "arrays": sums}
        _write_json(self.path / "model" / "pipeline.json", {**described, "crc32": _crc(described)})

    def load_model(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        if not self.has_model:
            why = "is a benchmark" if self.record.command == "bench" else f"has the status {self.status}"
            raise ImgclsError(f"{self.path} {why}, so it has no model. `imgcls runs` lists the runs.")
        with reading(self.path / "model" / "pipeline.json") as file:
            description = _read_json(file)
            if description.pop("crc32") != _crc(description):
                raise ValueError("it has changed since it was saved")
        sums = description.pop("arrays")
        return description, {name: _read_array(file.with_name(f"{name}.npy"), sums[name]) for name in sums}

    def require_model_files(self) -> None:
        """A quick look, for listings; `load_model` checks the contents too."""
        with reading(self.path / "model" / "pipeline.json") as file:
            names = _read_json(file)["arrays"]
        for name in names:
            with reading(file.with_name(f"{name}.npy")) as array:
                np.load(array, mmap_mode="r")

    def save_evaluation(
        self, name: str, evaluation: Evaluation, tables: Mapping[str, Table], rows: Table
    ) -> None:
        folder = self.path / "evaluations" / name
        for title, table in tables.items():
            self.save_table(f"evaluations/{name}/{title}", table)
        rows.write_csv(folder / "predictions.csv")
        with whole_file(folder / "predictions.npz") as partial, partial.open("wb") as file:
            np.savez(file, **dict[str, Any](evaluation.arrays))
        _write_json(folder / "evaluation.json", evaluation.summary)  # last: it marks the folder as whole

    def evaluation(self, name: str) -> Evaluation:
        with reading(self.path / "evaluations" / name / "predictions.npz") as file, np.load(file) as arrays:
            return Evaluation(self._evaluation_summaries()[name], dict(arrays))

    def _evaluation_summaries(self) -> dict[str, dict[str, Any]]:
        summaries = {}
        for path in sorted(self.path.glob("evaluations/*/evaluation.json")):
            with reading(path):
                summaries[path.parent.name] = _read_json(path)
        return summaries

    def save_sweep_result(self, task: str, correct: list[int | None]) -> None:
        _write_json(self.path / "sweep" / f"{task}.json", {"correct": correct})

    def sweep_results(self) -> dict[str, list[int | None]]:
        """The tasks that an unfinished sweep has done. A damaged one is simply done again."""
        results = {}
        for path in self.path.glob("sweep/*.json"):
            with suppress(ImgclsError), reading(path):
                results[path.stem] = TypeAdapter(list[int | None]).validate_python(
                    _read_json(path)["correct"]
                )
        return results


def run_folders(root: Path = RUNS) -> list[Path]:
    return sorted(path for path in root.glob("*") if path.is_dir() and not path.name.startswith("."))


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


def require_unused(out: Path | None) -> None:
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise _taken(out)


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Turn whatever goes wrong while making sense of a run's file into an error that names it."""
    try:
        yield path
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
    ) as failure:
        cause = (str(getattr(failure, "strerror", None) or failure) or "empty").splitlines()[0]
        raise ImgclsError(
            f"{path} is damaged ({cause}). Restore it from a copy, or repeat the run from its config.yaml."
        ) from failure


def slug(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:40] or "run"


def _taken(out: Path) -> ImgclsError:
    return ConfigError(f"{out} already holds something. Give --out a new or empty folder.")


def _claim(out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    try:
        (out / "config.yaml").touch(exist_ok=False)  # of two commands given one folder, one wins
    except FileExistsError:
        raise _taken(out) from None
    return out


def _new_folder(name: str) -> Path:
    RUNS.mkdir(exist_ok=True)
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{slug(name)}"
    for number in itertools.count(1):
        folder = RUNS / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _read_json(path: Path) -> dict[str, Any]:
    return dict(**json.loads(path.read_text(encoding="utf-8-sig")))


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, default=datetime.isoformat) + "\n")


def _crc(content: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _write_array(path: Path, array: NDArray[Any] | Matrix) -> int:
    """Write a .npy file, a matrix's raw rows a block at a time, and return the file's checksum."""
    if isinstance(array, Matrix):
        shape, dtype = (len(array), array.values.shape[1]), array.values.dtype
        blocks: Iterable[NDArray[Any]] = (array.select(span).raw() for span in array.blocks())
    else:
        array = np.asarray(array)
        shape, dtype, blocks = array.shape, array.dtype, [array]
    with whole_file(path) as partial:
        require_disk(math.prod(shape) * dtype.itemsize, path.parent, "The model", "Free some, or use --out.")
        write_npy(partial, shape, dtype, blocks)
    return file_checksum(path)


def _read_array(path: Path, checksum: int) -> NDArray[Any]:
    with reading(path):
        if file_checksum(path) != checksum:
            raise ValueError("it has changed since it was saved")
        return np.asarray(np.load(path, mmap_mode="r"))
