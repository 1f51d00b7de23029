"""The finished pieces of an unfinished sweep. They let it be resumed, and keep its scores out of memory."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError
from imgcls.models.base import Prediction
from imgcls.rundir.storage import read_arrays, write_arrays


class SweepStore:
    """A file for each task: one fold's predictions by several candidates, or None for one that diverged."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, task: str, predictions: Sequence[Prediction | None]) -> None:
        arrays = {"count": np.array(len(predictions))}
        for number, each in enumerate(predictions):
            if each is not None:
                arrays |= {f"labels{number}": each.labels, f"scores{number}": each.scores.astype(np.float32)}
        write_arrays(self.folder / f"{task}.npz", arrays)

    def labels(self, task: str) -> list[NDArray[np.int64] | None] | None:
        """None if the task is not done. A damaged one is simply done again."""
        try:
            arrays = read_arrays(self.folder / f"{task}.npz")
            return [arrays.get(f"labels{number}") for number in range(arrays["count"])]
        except (ImgclsError, KeyError):
            return None

    def prediction(self, task: str, number: int) -> Prediction:
        return Prediction(
            *read_arrays(self.folder / f"{task}.npz", (f"labels{number}", f"scores{number}")).values()
        )

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
