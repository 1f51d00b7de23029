"""One run's folder, and what goes in it."""

import json
import platform
import shutil
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from imgcls import __version__
from imgcls.core.errors import ImgclsError
from imgcls.core.matrix import Matrix
from imgcls.data.remembered import RememberedRows
from imgcls.evaluation import tables
from imgcls.evaluation.answers import Answers, HeldOut
from imgcls.evaluation.scores import Evaluation
from imgcls.evaluation.sweeps import SweepScores
from imgcls.evaluation.timings import Timings
from imgcls.models.base import History
from imgcls.rundir import migration
from imgcls.rundir.folders import claim, new_folder
from imgcls.rundir.record import FORMAT, ConfigRecord, Progress, Record, recording_progress
from imgcls.rundir.storage import (
    read_array,
    read_arrays,
    read_json,
    read_sealed,
    reading,
    write_array,
    write_arrays,
    write_json,
    write_sealed,
)
from imgcls.rundir.sweep_store import SweepStore
from imgcls.support.files import write_text
from imgcls.support.resources import describe_hardware
from imgcls.support.stopwatch import Stopwatch
from imgcls.support.tables import Table

Saved = TypeVar("Saved", bound=Progress)

RUN_FILE = "run.json"
_LIBRARIES = ("numpy", "numba", "scipy", "PIL", "onnxruntime", "torch", "transformers")


class SavedConfig(NamedTuple):
    text: str
    """YAML, with the values that were used."""
    given: dict[str, Any]


class NoRunError(ImgclsError):
    """There is no run at that place, nor of that name."""


def read_record(file: Path, kind: type[Saved]) -> Saved:
    with reading(file):
        fields = read_json(file)
        if fields["format"] > FORMAT:
            raise ImgclsError(f"{file.parent} was saved by a later imgcls. Upgrade imgcls to open it.")
        return kind.model_validate(fields)


class Run:
    """Whatever format a run was saved in, it is read as the present one."""

    def __init__(self, path: Path, record: Record) -> None:
        self.path = path
        self.record = record
        self.config_path = path / "config.yaml"
        self.best_config_path = path / "best.yaml"
        self.report_folder = path / "report"
        self.sweep_store = SweepStore(path / "sweep")

    @classmethod
    def create(cls, record: Record, config: SavedConfig, out: Path | None) -> "Run":
        run = cls(claim(out, "config.yaml") if out else new_folder(record.name), record)
        run._save_config(run.config_path, config)
        return run

    @classmethod
    def open(cls, path: Path) -> "Run":
        if not (path / RUN_FILE).is_file():
            raise NoRunError(f"{path} is not a run: it has no {RUN_FILE}. `imgcls runs` lists the runs.")
        return cls(path, read_record(path / RUN_FILE, Record))

    @classmethod
    def owning(cls, config: Path) -> "Run | None":
        """The run that wrote this config, if one did."""
        is_ours = config.name in ("config.yaml", "best.yaml") and config.with_name(RUN_FILE).is_file()
        return cls.open(config.parent) if is_ours else None

    @property
    def status(self) -> str:
        return self.record.state

    @property
    def is_current(self) -> bool:
        """Whether it was saved in the present format."""
        return self.record.format == FORMAT

    @property
    def is_being_written(self) -> bool:
        return bool(self.record.writer and self.record.writer.is_alive())

    @property
    def has_model(self) -> bool:
        return self.record.status == "finished" and self.record.command != "bench"

    @property
    def model_config_path(self) -> Path:
        """The config that trains this run's model: for a sweep, its winner's."""
        return self.best_config_path if self.best_config_path.exists() else self.config_path

    @contextmanager
    def writing(self, stopwatch: Stopwatch) -> Iterator[None]:
        """The run is finished only once this block has written everything."""
        with recording_progress(lambda **changes: self._update(seconds=stopwatch.seconds, **changes)):
            try:
                yield
                self._save_metrics()
            except BaseException:
                shutil.rmtree(self.path / "model", ignore_errors=True)
                raise
        self.sweep_store.remove()

    def _update(self, **changes: Any) -> None:
        loaded = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
        versions = {"imgcls": __version__, "python": platform.python_version(), **loaded}
        self.record = self.record.model_copy(
            update={"versions": versions, "hardware": describe_hardware(), **changes}
        )
        write_json(self.path / RUN_FILE, self.record.model_dump())

    def upgraded(self, config: dict[str, Any]) -> dict[str, Any]:
        """The content of one of this run's configs, so that it means today what it meant then."""
        with reading(self.config_path):
            return migration.settings(config) if self.record.format == 1 else config

    def save_model_config(self, config: SavedConfig) -> None:
        self._save_config(
            self.best_config_path if self.record.command == "crossval" else self.config_path, config
        )

    def _save_config(self, path: Path, config: SavedConfig) -> None:
        write_text(path, config.text)
        self.record.configs[path.name] = ConfigRecord(given=config.given, crc32=zlib.crc32(path.read_bytes()))

    def given_config(self, path: Path) -> dict[str, Any] | None:
        """What one of the run's configs was made from. None if unknown, as once it has been edited."""
        saved = self.record.configs.get(path.name)
        return saved.given if saved and saved.crc32 == zlib.crc32(path.read_bytes()) else None

    def save_rows(self, rows: RememberedRows) -> None:
        names = np.frombuffer(json.dumps(rows.names).encode(), np.uint8)
        write_arrays(self.path / "rows.npz", vars(rows) | {"names": names})

    def rows(self) -> RememberedRows:
        """Kept by runs on users' own data, since format 2."""
        arrays = read_arrays(self.path / "rows.npz")
        with reading(self.path / "rows.npz"):
            return RememberedRows(**arrays | {"names": json.loads(arrays["names"].tobytes())})

    def save_model(
        self,
        description: Mapping[str, Any],
        stages: Mapping[str, Mapping[str, NDArray[Any] | Matrix]],
        history: History | None,
    ) -> None:
        sums = {
            f"{stage}.{name}": write_array(self.path / "model" / f"{stage}.{name}.npy", array)
            for stage, arrays in stages.items()
            for name, array in arrays.items()
        }
        columns = self._save_history_table(history or {})
        write_sealed(
            self.path / "model" / "pipeline.json", {**description, "history": columns, "arrays": sums}
        )

    def load_model(
        self, checked: bool = True
    ) -> tuple[dict[str, Any], dict[str, dict[str, NDArray[Any]]], History | None]:
        """What `save_model` got. The arrays are memory-mapped, and read through for damage if `checked`."""
        if not self.has_model:
            why = "is a benchmark" if self.record.command == "bench" else f"has the status {self.status}"
            raise ImgclsError(f"{self.path} {why}, so it has no model. `imgcls runs` lists the runs.")
        file = self.path / "model" / "pipeline.json"
        description = read_sealed(file)
        stages: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
        for key, checksum in description.pop("arrays").items():
            stage, _, name = key.partition(".")
            stages[stage][name] = read_array(file.with_name(f"{key}.npy"), checksum if checked else None)
        if "decoding" not in description:
            description = migration.model(description)
        return description, dict(stages), _history(description.pop("history"))

    def save_diverged_history(self, history: History) -> None:
        write_sealed(self.path / "diverged.json", self._save_history_table(history))

    def diverged_history(self) -> History | None:
        """The curves of a fit that blew up, and so left no model."""
        file = self.path / "diverged.json"
        return _history(read_sealed(file)) if file.exists() else None

    def _save_history_table(self, history: History) -> dict[str, list[float | None]]:
        """Returns the columns as JSON can hold them."""
        columns = {
            name: [value if np.isfinite(value) else None for value in np.asarray(column).tolist()]
            for name, column in history.items()
        }
        if columns:
            self._save_table("history", Table(list(columns), list(zip(*columns.values(), strict=True))))
        return columns

    def save_sweep(self, sweep: SweepScores, held_out: HeldOut) -> None:
        """`held_out` holds the winner's out-of-fold predictions."""
        self._save_table("crossval", tables.sweep_table(sweep))
        write_arrays(self.path / "out_of_fold.npz", vars(held_out))
        write_sealed(self.path / "metrics.json", sweep.as_dict())

    def sweep(self) -> SweepScores | None:
        if self.record.command != "crossval" or not self.has_model:
            return None
        saved = read_sealed(self.path / "metrics.json")
        return SweepScores.from_dict(saved if "metric" in saved else migration.sweep(saved))

    def held_out(self) -> HeldOut | None:
        """A sweep's out-of-fold predictions, since format 2."""
        file = self.path / "out_of_fold.npz"
        return HeldOut(**read_arrays(file)) if file.exists() else None

    def save_timings(self, timings: Timings) -> None:
        self._save_table("bench", tables.bench_table(timings))
        write_sealed(self.path / "metrics.json", timings.as_dict())

    def timings(self) -> Timings | None:
        file = self.path / "metrics.json"
        if self.record.command != "bench" or not (file.exists() or self.record.status == "finished"):
            return None
        return Timings.from_dict(read_sealed(file))

    def save_evaluation(self, name: str, evaluation: Evaluation, row_names: Sequence[str]) -> None:
        folder = self.evaluation_folder(name)
        self._save_table(f"evaluations/{name}/per_class", tables.class_table(evaluation.headline.per_class))
        self._save_table(f"evaluations/{name}/confusion", tables.confusion_table(evaluation.headline))
        tables.answer_table(evaluation, row_names).write_csv(folder / "predictions.csv")
        write_arrays(folder / "predictions.npz", evaluation.answers.arrays())
        write_sealed(folder / "evaluation.json", evaluation.as_dict())  # last: it marks the folder as whole
        if self.has_model:
            self._save_metrics()

    def evaluation_folder(self, name: str) -> Path:
        return self.path / "evaluations" / name

    def evaluation_names(self) -> list[str]:
        return sorted(path.parent.name for path in self.path.glob("evaluations/*/evaluation.json"))

    def evaluation(self, name: str) -> Evaluation:
        folder = self.evaluation_folder(name)
        saved, arrays = read_sealed(folder / "evaluation.json"), read_arrays(folder / "predictions.npz")
        with reading(folder):
            return Evaluation(
                answers=Answers(**(arrays if "groups" in arrays else migration.answers(arrays))),
                metric=self.record.metric,
                skipped=tuple((path, reason) for path, reason in saved["skipped"]),
                time=datetime.fromisoformat(saved["time"]),
                **{
                    k: saved[k]
                    for k in ("classes", "unknown_classes", "source", "split", "fingerprint", "seconds")
                },
            )

    def _save_metrics(self) -> None:
        """What the command printed under `--json`, and each evaluation's headline, for users' scripts."""
        file = self.path / "metrics.json"
        metrics, scores = read_sealed(file) if file.exists() or self.has_model else {}, {}
        if self.record.command != "bench":
            metrics["validation"] = None
        for name in self.evaluation_names():
            saved = read_sealed(self.evaluation_folder(name) / "evaluation.json")
            headline = saved | (saved["without_repeats"] or {})
            scores[name] = {
                k: headline[k] for k in ("correct", "total", "accuracy", "interval", "balanced_accuracy")
            }
            if name == "validation":
                metrics["validation"] = saved
        write_sealed(file, metrics | {"evaluations": scores})

    def _save_table(self, name: str, table: Table) -> None:
        table.write_csv(self.path / f"{name}.csv")
        write_text(self.path / f"{name}.md", table.markdown())


def _history(columns: Mapping[str, Sequence[float | None]]) -> History | None:
    return {name: np.array(column, float).tolist() for name, column in columns.items()} or None
