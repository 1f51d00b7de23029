"""Labelling new images with a saved run. The training data is not needed."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgcls.core.samples import Samples
from imgcls.data.dataset import Skipped
from imgcls.data.readers.unlabelled import load_unlabelled, samples_from_arrays
from imgcls.data.settings import DataSettings
from imgcls.evaluation.tables import probability_heading
from imgcls.models.base import Prediction
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run
from imgcls.support.progress import printable, saying_once
from imgcls.support.tables import Table


@dataclass(frozen=True)
class Labelled:
    """A run's answers on new images."""

    pipeline: Pipeline
    names: Sequence[str]
    prediction: Prediction
    top: int
    skipped: Skipped

    def entries(self) -> list[dict[str, Any]]:
        """For each image: `path`, `label`, `score`, `probability`, the `top` classes and any `neighbours`."""
        prediction, classes = self.prediction, self.pipeline.classes
        # The model's own answer leads, as its rule for ties may differ from the order of the classes.
        ranked = prediction.scores.astype(np.float64)
        ranked[np.arange(len(ranked)), prediction.labels] = np.inf
        order = np.argsort(-ranked, axis=1, kind="stable")[:, : max(self.top, 1)]
        scores = np.take_along_axis(prediction.scores, order, axis=1).tolist()
        every = self.pipeline.probabilities(prediction.scores)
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
        if (every := self.pipeline.probabilities(self.prediction.scores)) is not None:
            columns["probability"] = [round(entry["probability"], 6) for entry in entries]
            if every_class:
                headings = map(probability_heading, self.pipeline.classes)
                columns |= dict(zip(headings, every.T.astype(float).round(6).tolist(), strict=True))
        formats = {name: "{:.3f}" for name in columns if name.startswith("score")} | {"probability": "{:.1%}"}
        return Table(list(columns), list(zip(*columns.values(), strict=True)), formats)

    def as_dict(self) -> dict[str, Any]:
        return {"predictions": self.entries(), "skipped": [list(entry) for entry in self.skipped]}


def _is_file(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(item, "read")


def _neighbour(neighbour: dict[str, Any]) -> str:
    mirrored = "mirrored, " if neighbour["mirrored"] else ""
    return f"{neighbour['path']} ({mirrored}{neighbour['label']}, at {neighbour['distance']:.4g})"


class Predictor:
    """A finished run, ready to label images. Several threads may use it at once."""

    def __init__(self, run: Run) -> None:
        self.path = run.path
        self.pipeline = Pipeline.load(run)

    def __repr__(self) -> str:
        pipeline = self.pipeline
        return printable(
            f"<imgcls run {self.path}: {pipeline.recipe.description}, {len(pipeline.classes):,} classes>"
        )

    @property
    def classes(self) -> list[str]:
        return list(self.pipeline.classes)

    def predict(self, images: Any) -> list[str]:
        """The class name of each image: arrays, PIL images, or paths of files and folders."""
        return [self.pipeline.classes[label] for label in self.label(images).prediction.labels.tolist()]

    def explain(self, images: Any, *, top: int = 1, skip_unreadable: bool = False) -> dict[str, Any]:
        """`predictions`, each with `path`, `label`, `score`, `probability`, the `top` classes and more."""
        return self.label(images, top, skip_unreadable).as_dict()

    @saying_once()
    def label(
        self, images: Any, top: int = 1, skip_unreadable: bool = False, settings: DataSettings | None = None
    ) -> Labelled:
        samples, names, skipped = self._samples(images, skip_unreadable, settings)
        return Labelled(self.pipeline, names, self.pipeline.predict(samples, keep="nothing"), top, skipped)

    def _samples(
        self, images: Any, skip_unreadable: bool, settings: DataSettings | None
    ) -> tuple[Samples, Sequence[str], Skipped]:
        shape, decoding = self.pipeline.shape, self.pipeline.decoding
        images = [images] if _is_file(images) else images
        if isinstance(images, Sequence) and any(map(_is_file, images)):
            return load_unlabelled(images, shape, skip_unreadable, decoding, settings)
        samples = samples_from_arrays(images, shape, decoding)
        return samples, [str(row) for row in range(len(samples))], ()
