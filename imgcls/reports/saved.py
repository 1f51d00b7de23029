"""A saved run's parts, each read once and only if a figure needs it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from imgcls.config.load import data_settings, load_config
from imgcls.config.schema import Config
from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import Collection, Dataset
from imgcls.data.readers.source import read_source
from imgcls.data.settings import NAMED_SETS
from imgcls.evaluation.scores import Evaluation
from imgcls.evaluation.sweeps import SweepScores
from imgcls.evaluation.timings import Timings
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
    evaluation: Evaluation
    label: str
    """Such as `test` or `new-photos`."""

    @property
    def split(self) -> str:
        return self.evaluation.split

    def titled(self, noun: str) -> str:
        """Such as `Test accuracy` or `Accuracy on new-photos`."""
        return (
            f"{self.split.capitalize()} {noun}"
            if self.label == self.split
            else f"{noun.capitalize()} on {self.label}"
        )


def if_readable(part: Callable[[], Part]) -> Part | None:
    """For a part whose damage the figure that needs it will report."""
    with suppress(ImgclsError):
        return part()
    return None


class SavedRun:
    """Each part raises `ImgclsError` if it is gone or damaged, which costs only the figures that need it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.record = run.record
        self.has_images = len(run.record.data.shape) == 3
        self.noun = "images" if self.has_images else "rows"
        self._parts: dict[str, Any] = {}

    def sweep(self) -> SweepScores | None:
        return self._once("sweep", self.run.sweep)

    def timings(self) -> Timings | None:
        return self._once("timings", self.run.timings)

    def evaluation(self, name: str) -> Evaluation:
        return self._once(f"evaluation {name}", lambda: self.run.evaluation(name))

    def pipeline(self) -> Pipeline:
        return self._once("pipeline", lambda: Pipeline.load(self.run, checked=False))

    def config(self) -> Config:
        """The settings that the model was fitted with."""
        return self._once("config", lambda: load_config(self.run.model_config_path))

    def recipe(self) -> Recipe:
        """Without reading the model."""
        return self.config().recipe(self.has_images)

    def description(self) -> str:
        """Such as `k-NN` or `softmax with hog + hue_histogram`."""
        if self.record.command == "bench":
            return "distance variants"
        recipe = if_readable(self.recipe)
        return recipe.description if recipe else self.record.model

    def scores(self) -> list[Scored]:
        """Every readable evaluation: the run's own test rows first, the newest first among the rest."""
        names = self.run.evaluation_names() if self.run.has_model else []
        found = [(name, each) for name in names if (each := if_readable(partial(self.evaluation, name)))]
        found.sort(key=lambda pair: pair[1].time, reverse=True)
        found.sort(key=lambda pair: (_SPLIT_ORDER.index(pair[1].split), pair[0] != "test"))
        labels = [Path(each.source).name if each.split == "other" else each.split for _, each in found]
        return [
            Scored(name, evaluation, label if labels.count(label) == 1 else name)
            for (name, evaluation), label in zip(found, labels, strict=True)
        ]

    def is_tested(self) -> bool:
        return any(scored.split == "test" for scored in self.scores())

    def awaits_test(self) -> bool:
        return self.run.has_model and not self.is_tested()

    def dataset(self) -> Dataset:
        """The run's own rows, as far as its data still holds them."""

        def load() -> Dataset:
            return run_data(self.run, self.pipeline().decoding if self.run.has_model else None).dataset

        return self._once("dataset", load)

    def images_of(self, scored: Scored) -> Collection:
        """The source of an evaluation as it is now, which may have changed."""
        source = scored.evaluation.source

        def load() -> Collection:
            if source not in NAMED_SETS and not Path(source).exists():
                raise ImgclsError(
                    f"{source} is gone. Has it moved? Run `imgcls eval --data` on its new place."
                )
            pipeline = self.pipeline()
            return read_source(data_settings(source), pipeline.shape, pipeline.decoding, pipeline.classes)

        if scored.split == "other" and source != self.record.data.source:
            return self._once(f"images {source}", load)
        return self.dataset().found

    def training_rows(self) -> NDArray[np.intp]:
        """The rows of `dataset` that the run trained on, as far as they are still there."""
        dataset = self.dataset()
        rows = dataset.train
        if self.run.has_model:
            rows = rows[np.isin(dataset.samples.ids[rows], self.pipeline().training_ids)]
        elif dataset.fingerprint != self.record.data.fingerprint:
            rows = rows[:0]
        if not len(rows):
            raise self.changed(self.record.data.source)
        return rows

    def changed(self, source: str) -> ImgclsError:
        return ImgclsError(
            f"{source} has changed, and the {self.noun} that this run used cannot be found in it."
        )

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
