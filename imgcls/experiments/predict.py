"""Labelling new images with a saved run. The training data is not needed."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from imgcls.core.errors import ConfigError
from imgcls.core.samples import Samples
from imgcls.data.readers.unlabelled import load_unlabelled, samples_from_arrays
from imgcls.experiments.result_tables import prediction_table
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run


def load_run(path: str | Path) -> "Predictor":
    """Open a finished run, to label images with."""
    return Predictor(Pipeline.load(Run.open(Path(path))))


def save_predictions(result: dict[str, Any], path: Path) -> None:
    """Write a CSV file. It replaces earlier predictions, but never another file, such as a manifest."""
    table = prediction_table(result)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not file.read(64).removeprefix(codecs.BOM_UTF8).startswith(b"path,label,score"):
                raise ConfigError(f"{path} exists and does not hold predictions. Give --csv another name.")
    table.write_csv(path)


@dataclass(frozen=True)
class Predictor:
    pipeline: Pipeline

    @property
    def classes(self) -> list[str]:
        return list(self.pipeline.classes)

    def predict(self, images: Any) -> list[str]:
        """The class name of each image: arrays, PIL images, or paths of files and folders."""
        samples, _, _ = self._samples(images, skip_unreadable=False)
        return [self.pipeline.classes[label] for label in self.pipeline.predict(samples).labels.tolist()]

    def explain(self, images: Any, *, top: int = 1, skip_unreadable: bool = False) -> dict[str, Any]:
        """`predictions`, each with `path`, `label`, `score`, the `top` classes and any `neighbours`."""
        samples, names, skipped = self._samples(images, skip_unreadable)
        prediction = self.pipeline.predict(samples)
        # The model's own answer leads, as its rule for ties may differ from the order of the classes.
        ranked = prediction.scores.astype(np.float64)
        ranked[np.arange(len(samples)), prediction.labels] = np.inf
        order = np.argsort(-ranked, axis=1, kind="stable")[:, : max(top, 1)]
        scores = np.take_along_axis(prediction.scores, order, axis=1).tolist()
        predictions = []
        for row, labels in enumerate(order.tolist()):
            best = [
                {"label": self.pipeline.classes[label], "score": score}
                for label, score in zip(labels, scores[row], strict=True)
            ]
            entry = {"path": names[row], **best[0], "top": best}
            if prediction.neighbours is not None and prediction.distances is not None:
                pairs = zip(
                    prediction.neighbours[row].tolist(), prediction.distances[row].tolist(), strict=True
                )
                entry["neighbours"] = [self.pipeline.neighbour(n) | {"distance": d} for n, d in pairs]
            predictions.append(entry)
        return {"predictions": predictions, "skipped": [list(entry) for entry in skipped]}

    def _samples(self, images: Any, skip_unreadable: bool) -> tuple[Samples, Sequence[str], Sequence[Any]]:
        images = [images] if isinstance(images, str | Path) else images
        if isinstance(images, Sequence) and images and all(isinstance(item, str | Path) for item in images):
            return load_unlabelled([Path(item) for item in images], self.pipeline.shape, skip_unreadable)
        samples = samples_from_arrays(images, self.pipeline.shape)
        return samples, [str(row) for row in range(len(samples))], ()
