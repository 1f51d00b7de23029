"""Which rows minibatch training sees, and in what order."""

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import SettingError
from imgcls.models.base import TrainingSet


def stopping_split(
    training: TrainingSet, fraction: float, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Positions to train on and to hold out: whole groups, and about `fraction` of each class's groups."""
    _, firsts, group_of_row = np.unique(training.groups, return_index=True, return_inverse=True)
    held = np.zeros(len(firsts), bool)
    for label in range(training.class_count):
        groups = rng.permutation(np.flatnonzero(training.labels[firsts] == label))
        held[groups[: min(len(groups) - 1, max(1, round(fraction * len(groups))))]] = True
    if not held.any():
        problem = "there are too few rows or groups to hold any out. Set it to false."
        raise SettingError("model.early_stopping", problem)
    return np.flatnonzero(~held[group_of_row]), np.flatnonzero(held[group_of_row])


class BatchOrder:
    """An endless run of positions below `rows`. A batch may reach from one epoch into the next."""

    def __init__(self, rows: int, batch_size: int, with_replacement: bool, rng: np.random.Generator) -> None:
        self._rows, self._batch_size, self._replace, self._rng = rows, batch_size, with_replacement, rng
        self._waiting = np.empty(0, np.intp)

    def take(self, steps: int) -> NDArray[np.intp]:
        """Steps × batch size. How the steps are divided among calls changes nothing."""
        wanted = steps * self._batch_size
        if (missing := wanted - len(self._waiting)) > 0:
            epochs = [self._epoch() for _ in range(0, missing, self._rows)]
            self._waiting = np.concatenate([self._waiting, *epochs])
        taken, self._waiting = np.split(self._waiting, [wanted])
        return taken.reshape(steps, self._batch_size)

    def _epoch(self) -> NDArray[np.int64]:
        if self._replace:
            return self._rng.integers(self._rows, size=self._rows)
        return self._rng.permutation(self._rows)
