"""k nearest neighbours: an exact search, then a vote."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.errors import SettingError
from imgcls.core.matrix import Matrix
from imgcls.models.base import Fitted, Model, Prediction, ScoreKind, TrainingSet


class Knn(Model):
    """The k nearest training rows vote."""

    type: Literal["knn"] = "knn"
    k: int = Field(1, ge=1)
    """How many neighbours vote."""
    metric: Literal["l1", "l2", "cosine"] = "l2"
    """The distance between two rows."""
    weights: Literal["uniform", "distance"] = "uniform"
    """One vote each, or 1/distance; then neighbours at distance 0 take the whole vote."""
    tie_break: Literal["lowest_label", "nearest"] = "lowest_label"
    """A tied vote goes to the first of the tied classes, or to the one with the nearest neighbour."""

    title: ClassVar[str] = "k-NN"
    keeps_rows: ClassVar[bool] = True

    def fit(self, training: TrainingSet, seed: int) -> Fitted:
        rows, _ = self.search_space(training.x)
        arrays = {"labels": training.labels, "class_count": np.array(training.class_count)}
        if training.weights is not None:
            arrays["row_weights"] = training.weights
        return Fitted({"rows": rows, **arrays})

    def predict(self, fitted: Fitted, x: Matrix) -> Prediction:
        return self._vote(fitted, *self._search(fitted, x))

    @classmethod
    def predict_together(
        cls, candidates: Sequence[Self], training: TrainingSet, x: Matrix, seed: int
    ) -> list[Prediction | None]:
        widest = max(candidates, key=lambda candidate: candidate.k)
        fitted = widest.fit(training, seed)
        distances, neighbours = widest._search(fitted, x)
        return [c._vote(fitted, distances[:, : c.k], neighbours[:, : c.k]) for c in candidates]

    def score_kind(self) -> ScoreKind:
        return "votes"

    def sharing_key(self) -> Hashable:
        return self.metric

    def check_rows(self, count: int) -> None:
        if self.k > count:
            raise SettingError(
                "model.k", f"{self.k:,} is more than the {count:,} rows to train on. Use {count:,} or less."
            )

    def default_preprocessing(self, features: Sequence[str]) -> dict[str, Any]:
        if len(features) > 1:  # or else the feature with the largest numbers decides alone
            return {"subtract_mean": True, "scale": "standard"}
        return {"subtract_mean": False, "scale": "unit_norm" if features[0] == "embedding" else "none"}

    def default_grid(self) -> dict[str, list[Any]]:
        return {"k": [1, 3, 5, 10, 20, 50]}

    def search_space(self, x: Matrix) -> tuple[Matrix, float]:
        """Rows whose raw values have the neighbours of `x`, and the factor between their distances.

        A shift, one common factor or a constant column moves no L1 or L2 neighbour, so pixels stay integers.
        """
        factor = float(x.scale[0])
        if factor > 0 and (x.scale == factor).all():
            if self.metric != "cosine":
                return x, factor
            if not x.bias_trick and not x.shift.any():
                return x, 1.0
        return Matrix.of(x.materialised()), 1.0

    def _search(self, fitted: Fitted, x: Matrix) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        from imgcls.kernels.search import nearest

        stored = fitted.arrays["rows"]
        train = stored if isinstance(stored, Matrix) else Matrix.of(stored)
        queries, factor = self.search_space(x)
        distances, neighbours = nearest(train.values, queries.raw(), self.k, self.metric, rows=train.rows)
        return distances * factor, neighbours

    def _vote(
        self, fitted: Fitted, distances: NDArray[np.float64], neighbours: NDArray[np.int64]
    ) -> Prediction:
        voters = np.asarray(fitted.arrays["labels"])[neighbours]
        count, classes = len(voters), np.asarray(fitted.arrays["class_count"]).item()
        queries = np.arange(count)
        weights = np.ones(voters.shape)
        if self.weights == "distance":
            exact = distances <= 0
            weights = np.divide(1.0, distances, out=exact * 1.0, where=~exact.any(axis=1, keepdims=True))
        if (row_weights := fitted.arrays.get("row_weights")) is not None:
            weighted = weights * np.asarray(row_weights)[neighbours]
            weights = np.where(weighted.any(axis=1, keepdims=True), weighted, weights)
        ballots = (queries[:, None] * classes + voters).ravel()
        sums = np.bincount(ballots, weights.ravel(), count * classes)
        votes = sums.astype(np.float64, copy=False).reshape(count, classes)
        if self.tie_break == "nearest":
            labels = voters[queries, np.take_along_axis(votes, voters, axis=1).argmax(axis=1)]
        else:
            labels = votes.argmax(axis=1)
        votes /= votes.sum(axis=1, keepdims=True)
        return Prediction(labels, votes, neighbours, distances)
