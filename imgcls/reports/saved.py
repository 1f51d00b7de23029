"""A saved run's parts, each read once and only if a figure needs it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from imgcls.config.load import data_settings, load_config
from imgcls.config.schema import Config
from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import Dataset
from imgcls.data.load import load_labelled
from imgcls.data.settings import NAMED_SETS
from imgcls.evaluation.scores import Evaluation
from imgcls.experiments.run_data import run_data
from imgcls.pipeline import Pipeline
from imgcls.pipeline.recipe import Recipe
from imgcls.rundir import Run

Part = TypeVar("Part")

_SPLIT_ORDER = ("test", "other", "validation")


@dataclass(frozen=True)
class Scored:
    """An evaluation, and what to call it."""

    name: str
    summary: dict[str, Any]
    label: str
    """Such as `test` or `new-photos`."""

    @property
    def split(self) -> str:
        return str(self.summary["split"])


class SavedRun:
    """Each part raises `ImgclsError` if it is gone or damaged, which costs only the figures that need it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.record = run.record
        self.has_images = len(run.record.data.shape) == 3
        self.noun = "images" if self.has_images else "rows"
        self._parts: dict[str, Any] = {}

    def metrics(self) -> dict[str, Any]:
        def read() -> dict[str, Any]:
            result = self.run.sweep() or self.run.timings()
            evaluations = {name: self.run.evaluation(name).as_dict() for name in self.run.evaluation_names()}
            return (result.as_dict() if result else {}) | {"evaluations": evaluations}

        return self._once("metrics", read)

    def metrics_if_any(self) -> dict[str, Any]:
        """Empty for a run that did not get that far, or whose scores are damaged."""
        try:
            return self.metrics()
        except ImgclsError:
            return {}

    def pipeline(self) -> Pipeline:
        return self._once("pipeline", lambda: Pipeline.load(self.run, checked=False))

    def config(self) -> Config:
        return self._once("config", lambda: load_config(self.run.config_path))

    def recipe(self) -> Recipe:
        """The settings that the model was fitted with, without reading the model."""
        best = self.run.best_config_path
        return self._once(
            "recipe", lambda: (load_config(best) if best.exists() else self.config()).recipe(self.has_images)
        )

    def scores(self) -> list[Scored]:
        """Every evaluation: the run's own test rows first, the newest first among the rest."""
        summaries = self.metrics_if_any().get("evaluations", {})
        found = sorted(summaries.items(), key=lambda pair: pair[1]["time"], reverse=True)
        found.sort(key=lambda pair: (_SPLIT_ORDER.index(pair[1]["split"]), pair[0] != "test"))
        labels = [Path(s["source"]).name if s["split"] == "other" else s["split"] for _, s in found]
        return [
            Scored(name, summary, label if labels.count(label) == 1 else name)
            for (name, summary), label in zip(found, labels, strict=True)
        ]

    def is_tested(self) -> bool:
        return any(scored.split == "test" for scored in self.scores())

    def awaits_test(self) -> bool:
        return self.run.has_model and bool(self.metrics_if_any()) and not self.is_tested()

    def evaluation(self, scored: Scored) -> Evaluation:
        return self._once(f"evaluation {scored.name}", lambda: self.run.evaluation(scored.name))

    def dataset(self) -> Dataset:
        """The run's own data as it is now, which may have changed."""

        def load() -> Dataset:
            return run_data(self.run, self.pipeline().decoding if self.run.has_model else None).dataset

        return self._once("dataset", load)

    def dataset_of(self, scored: Scored) -> Dataset:
        source = scored.summary["source"]

        def load() -> Dataset:
            self._require_source(source, "Run `imgcls eval --data` on its new place.")
            return load_labelled(
                data_settings(source, {"data.skip_unreadable": True}),
                self.record.data.shape,
                self.pipeline().decoding,
            )

        return self._once(f"dataset {source}", load) if scored.split == "other" else self.dataset()

    def data_is_unchanged(self) -> bool:
        return self.dataset().fingerprint == self.record.data.fingerprint

    def training_rows(self) -> NDArray[np.intp]:
        """The rows of `dataset` that the run trained on, as far as they are still there."""
        dataset = self.dataset()
        rows = dataset.train
        if self.run.has_model:
            rows = rows[np.isin(dataset.samples.ids[rows], self.pipeline().training_ids)]
        elif not self.data_is_unchanged():
            rows = rows[:0]
        if not len(rows):
            raise self.changed(self.config().data.source)
        return rows

    def changed(self, source: str) -> ImgclsError:
        return ImgclsError(
            f"{source} has changed, and the {self.noun} that this run used cannot be found in it."
        )

    def _require_source(self, source: str, remedy: str) -> None:
        if source not in NAMED_SETS and not Path(source).exists():
            raise ImgclsError(f"{source} is gone. Has it moved? {remedy}")

    def _once(self, key: str, read: Callable[[], Part]) -> Part:
        if key not in self._parts:
            try:
                self._parts[key] = read()
            except ImgclsError as failure:
                self._parts[key] = failure
            except OSError as failure:
                self._parts[key] = ImgclsError(f"{failure.filename}: {failure.strerror}.")
        if isinstance(self._parts[key], ImgclsError):
            raise self._parts[key]
        return cast(Part, self._parts[key])


def find_rows(
    dataset: Dataset, ids: NDArray[np.uint64], were: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """A stored row with each of these contents, or −1. Of identical rows, the one in `were` is preferred."""
    stored = dataset.samples.ids
    rows = np.full(len(ids), -1) if were is None else np.minimum(were, len(stored) - 1)
    lost = (rows < 0) | (stored[rows] != ids)
    if lost.any():
        holders = np.flatnonzero(np.isin(stored, ids[lost]))[::-1]
        row_of = dict(zip(stored[holders].tolist(), holders.tolist(), strict=True))
        rows[lost] = [row_of.get(wanted, -1) for wanted in ids[lost].tolist()]
    return rows
