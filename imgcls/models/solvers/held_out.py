"""Accuracy on rows that are not trained on, measured again and again as training goes."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.models.base import TrainingSet
from imgcls.models.layers import Layer, through
from imgcls.models.solvers.products import products_for
from imgcls.support.threads import map_threads, spans

_SPAN_ROWS = 512
_TRAINED_PER_SCORED = 16  # rows, which keeps a curve's cost to a few percent


class HeldOut:
    def __init__(
        self, x: Matrix, labels: NDArray[np.int64], units: int, weights: NDArray[np.float64] | None = None
    ) -> None:
        self._products, self._labels = products_for(x, units), labels
        self._weights = weights if weights is not None and weights.any() else None

    def accuracy(self, layers: Sequence[Layer]) -> float:
        first, *later = layers
        packed = self._products.pack(first.weights.T)

        def answers(span: slice) -> NDArray[np.intp]:
            outputs = self._products.scores(packed, len(first.bias), span).T + first.bias
            return np.asarray(through(later, outputs).argmax(axis=1))

        found = np.concatenate(map_threads(answers, spans(len(self._labels), _SPAN_ROWS)))
        return float(np.average(found == self._labels, weights=self._weights))


class ValidationCurve:
    """The accuracy on `TrainingSet.validation`, at as many of a history's records as cost little."""

    def __init__(self, training: TrainingSet, units: int) -> None:
        self._rows = len(training.validation[1]) if training.validation else 0
        self._held_out = HeldOut(*training.validation, units) if training.validation and self._rows else None
        self._next = 0.0

    def at(self, rows_trained: float, layers: Callable[[], Sequence[Layer]]) -> float:
        """NaN where it is too soon. Give infinity at the end of training."""
        if self._held_out is None or rows_trained < self._next:
            return math.nan
        self._next = rows_trained + _TRAINED_PER_SCORED * self._rows
        return self._held_out.accuracy(layers())
