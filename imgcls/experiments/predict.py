"""Labelling new images with a saved run. The training data is not needed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ConfigError
from imgcls.core.samples import Samples
from imgcls.data.dataset import Skipped
from imgcls.data.readers.in_memory import is_encoded
from imgcls.data.readers.unlabelled import load_unlabelled, samples_from_arrays
from imgcls.data.settings import DataSettings
from imgcls.evaluation.acceptance import Acceptance
from imgcls.evaluation.tables import probability_heading
from imgcls.kernels.selection import top_classes
from imgcls.models.base import Prediction
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run
from imgcls.support.progress import printable, say
from imgcls.support.python_edge import public
from imgcls.support.tables import Table

if TYPE_CHECKING:
    from imgcls.config.overrides import Overrides

_MANIFEST_SETTINGS = ("columns", "images", "encoding", "layout", "skip_unreadable")


@dataclass(frozen=True)
class Labelled:
    """A run's answers on new images."""

    pipeline: Pipeline
    names: Sequence[str]
    prediction: Prediction
    unfamiliar: NDArray[np.bool_] | None
    acceptance: Acceptance | None
    top: int
    skipped: Skipped

    @cached_property
    def probabilities(self) -> NDArray[np.float32] | None:
        return self.pipeline.probabilities(self.prediction.scores)

    @cached_property
    def accepted(self) -> NDArray[np.bool_] | None:
        """None unless an accuracy was asked for."""
        if self.acceptance is None or self.probabilities is None:
            return None
        sure = self.acceptance.accepts(self.probabilities.max(axis=1))
        return sure if self.unfamiliar is None else sure & ~self.unfamiliar

    def entries(self) -> list[dict[str, Any]]:
        """For each image: `path`, `label`, `score`, `probability`, the `top` classes and more."""
        prediction, classes = self.prediction, self.pipeline.classes
        # The model's own answer leads, as its rule for ties may differ from the order of the classes.
        ranked = prediction.scores.astype(np.float64)
        ranked[np.arange(len(ranked)), prediction.labels] = np.inf
        order = top_classes(ranked, max(self.top, 1))
        scores = np.take_along_axis(prediction.scores, order, axis=1).tolist()
        every = self.probabilities
        chances = (
            np.full(order.shape, None) if every is None else np.take_along_axis(every, order, 1)
        ).tolist()
        entries = []
        for row, labels in enumerate(order.tolist()):
            best = [
                {"label": classes[label], "score": score, "probability": probability}
                for label, score, probability in zip(labels, scores[row], chances[row], strict=True)
            ]
            entry = {"path": self.names[row], **best[0], "top": best}
            entry["unfamiliar"] = None if self.unfamiliar is None else bool(self.unfamiliar[row])
            if self.accepted is not None:
                entry["accepted"] = bool(self.accepted[row])
            if prediction.neighbours is not None and prediction.distances is not None:
                pairs = zip(
                    prediction.neighbours[row].tolist(), prediction.distances[row].tolist(), strict=True
                )
                entry["neighbours"] = [vars(self.pipeline.neighbour(n)) | {"distance": d} for n, d in pairs]
            entries.append(entry)
        return entries

    def table(self, most_neighbours: int | None = None, every_class: bool = True) -> Table:
        entries = self.entries()
        columns: dict[str, list[Any]] = {"path": list(self.names)}
        for rank in range(len(entries[0]["top"])):
            for name in ("label", "score"):
                columns[f"{name} {rank + 1}" if rank else name] = [
                    entry["top"][rank][name] for entry in entries
                ]
        if "neighbours" in entries[0]:
            shown = (entry["neighbours"][:most_neighbours] for entry in entries)
            columns["neighbours"] = ["; ".join(map(_neighbour, neighbours)) for neighbours in shown]
        if (every := self.probabilities) is not None:
            columns["probability"] = [round(entry["probability"], 6) for entry in entries]
        for name, marks in (("unfamiliar", self.unfamiliar), ("accepted", self.accepted)):
            if marks is not None:
                columns[name] = marks.tolist()
        if every is not None and every_class:
            headings = map(probability_heading, self.pipeline.classes)
            columns |= dict(zip(headings, every.T.astype(float).round(6).tolist(), strict=True))
        formats = {name: "{:.3f}" for name in columns if name.startswith("score")} | {"probability": "{:.1%}"}
        return Table(list(columns), list(zip(*columns.values(), strict=True)), formats)

    def as_dict(self) -> dict[str, Any]:
        result = {"predictions": self.entries(), "skipped": [list(entry) for entry in self.skipped]}
        return result | ({"acceptance": vars(self.acceptance).copy()} if self.acceptance else {})


def _manifest_settings(overrides: "Overrides") -> DataSettings:
    from imgcls.config.load import data_settings
    from imgcls.config.overrides import as_mapping

    settings = data_settings(".", overrides)
    for key in as_mapping(overrides):
        if key.partition(".")[2].partition(".")[0] not in _MANIFEST_SETTINGS:
            raise ConfigError(
                f"--set {key}: the run decides that. Here you can only say how to read a manifest, with "
                f"{', '.join(f'data.{name}' for name in _MANIFEST_SETTINGS)}."
            )
    return settings


def _neighbour(neighbour: dict[str, Any]) -> str:
    mirrored = "mirrored, " if neighbour["mirrored"] else ""
    return f"{neighbour['path']} ({mirrored}{neighbour['label']}, at {neighbour['distance']:.4g})"


class Predictor:
    """A finished run, ready to label images. Several threads may use it at once."""

    def __init__(self, run: Run) -> None:
        self.path = run.path
        self.pipeline = Pipeline.load(run)
        self._acceptances: dict[float, Acceptance] = {}

    def __repr__(self) -> str:
        pipeline = self.pipeline
        return printable(
            f"<imgcls run {self.path}: {pipeline.recipe.description}, {len(pipeline.classes):,} classes>"
        )

    @property
    def classes(self) -> list[str]:
        return list(self.pipeline.classes)

    @overload
    def predict(self, images: Any) -> list[str]: ...
    @overload
    def predict(self, images: Any, *, accuracy: float | None) -> list[str | None]: ...
    @public
    def predict(self, images: Any, *, accuracy: float | None = None) -> Sequence[str | None]:
        """The class name of each image: arrays, PIL images, or paths of files and folders.

        With `accuracy`, an image that is left for a person gets None.
        """
        labelled = self.label(images, accuracy=accuracy)
        names = [self.pipeline.classes[label] for label in labelled.prediction.labels.tolist()]
        if (accepted := labelled.accepted) is None:
            return names
        return [name if kept else None for name, kept in zip(names, accepted.tolist(), strict=True)]

    @public
    def explain(
        self,
        images: Any,
        *,
        top: int = 1,
        skip_unreadable: bool = False,
        accuracy: float | None = None,
        overrides: "Overrides" = (),
    ) -> dict[str, Any]:
        """`predictions`, each with `path`, `label`, `score`, `probability`, the `top` classes and more.

        `accuracy` adds whether each is `accepted`. `overrides` under `data` say how to read a manifest.
        """
        return self.label(images, top, skip_unreadable, accuracy, overrides).as_dict()

    def label(
        self,
        images: Any,
        top: int = 1,
        skip_unreadable: bool = False,
        accuracy: float | None = None,
        overrides: "Overrides" = (),
    ) -> Labelled:
        acceptance = None if accuracy is None else self._acceptance(accuracy)
        settings = _manifest_settings(overrides) if overrides else None
        skip_unreadable |= bool(settings and settings.skip_unreadable)
        samples, names, skipped = self._samples(images, skip_unreadable, settings)
        return Labelled(self.pipeline, names, *self.pipeline.predict_new(samples), acceptance, top, skipped)

    def _acceptance(self, accuracy: float) -> Acceptance:
        if not 0 <= accuracy <= 1:
            raise ConfigError(f"--accuracy needs a fraction such as 0.99, not {accuracy}.")
        if (record := self.pipeline.track_record) is None:
            raise ConfigError(
                f"{self.path} kept no answers on held-out rows, so it has no probabilities, and --accuracy "
                "has nothing to go by. To get them, `train` the run again with --all-rows or with "
                "--set data.validation=N, or use `crossval`."
            )
        if accuracy not in self._acceptances:
            self._acceptances[accuracy] = record.acceptance(accuracy)
        acceptance = self._acceptances[accuracy]
        if acceptance.threshold is None:
            say(
                f"The run's {len(record.right):,} held-out rows cannot support an accuracy of "
                f"{100 * accuracy:g}%, so no answer is accepted. They support up to "
                f"{math.floor(1000 * acceptance.highest_supported) / 10:g}%; more takes more labelled images "
                "or a better model."
            )
        return acceptance

    def _samples(
        self, images: Any, skip_unreadable: bool, settings: DataSettings | None
    ) -> tuple[Samples, Sequence[str], Skipped]:
        shape, decoding = self.pipeline.shape, self.pipeline.decoding
        images = [images] if is_encoded(images) else images
        if isinstance(images, Sequence) and any(map(is_encoded, images)):
            return load_unlabelled(images, shape, skip_unreadable, decoding, settings)
        samples = samples_from_arrays(images, shape, decoding)
        return samples, [str(row) for row in range(len(samples))], ()
