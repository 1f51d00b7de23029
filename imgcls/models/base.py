"""What every model provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import DivergedError
from imgcls.core.matrix import Matrix
from imgcls.core.settings import Settings
from imgcls.preprocessing import Preprocessing

Arrays = Mapping[str, NDArray[Any]]
History = Mapping[str, Sequence[float]]
ScoreKind = Literal["probabilities", "votes", "margins"]


@dataclass(frozen=True)
class TrainingSet:
    x: Matrix
    labels: NDArray[np.int64]
    """From 0 to `class_count` - 1. A class may have no rows."""
    class_count: int
    groups: NDArray[np.int64]
    """Rows with one number (copies, mirror images, one patient) stay on one side of any inner split."""
    weights: NDArray[np.float64] | None = None
    """How much each row counts, with a mean of 1; None where all count alike."""
    shape: tuple[int, ...] | None = None
    """H×W×C, where the rows of `x` are the pixels of images."""
    validation: tuple[Matrix, NDArray[np.int64]] | None = None
    """Held-out rows and their labels (−1 for an unknown class), for curves. They must not steer the fit."""
    flip: bool = False
    """Whether the model may mirror the images itself; only for one that `augments_itself`."""

    @property
    def weight_inflation(self) -> float:
        """How many times more rows than with equal weights make an equally steady mean (Kish's effect)."""
        return 1.0 if self.weights is None else float(np.mean(self.weights**2))


@dataclass(frozen=True)
class Prediction:
    labels: NDArray[np.int64]
    scores: NDArray[np.floating[Any]]
    """Rows × classes: what `Model.score_kind` says."""
    neighbours: NDArray[np.int64] | None = None
    """Rows × k positions in the training set, nearest first."""
    distances: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Fitted:
    """All that a model has learned: plain arrays, so that a run needs no pickle."""

    arrays: Mapping[str, NDArray[Any] | Matrix]
    """A `Matrix` is saved as its raw rows, and comes back as an array."""
    history: History | None = None
    """Equally long columns: `step`, `epoch` and `loss`, which is `data_loss` + `penalty`; and those that were
    tracked of `train_accuracy`, `validation_accuracy` and `stopping_accuracy`. NaN is "not measured"."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The options that the fit chose from the data. Setting them gives the same model again."""


@dataclass(frozen=True)
class Filters:
    """Weights on a model's inputs, which a report can draw where those are pixels."""

    weights: NDArray[np.floating[Any]]
    """Width × N."""
    per_class: bool
    """Whether these are the classes' templates, in order, or hidden units, the most influential first."""
    shape: tuple[int, ...] | None = None
    """H×W×C of a filter that slides over the image; None where it covers all of it."""


class Model(Settings, ABC):
    """A model's settings, and what it does with them. Its name in configs is the default of `type`."""

    type: str
    class_weight: Literal["auto", "none", "balanced"] = "auto"
    """`balanced` makes every class count alike; so does `auto`, if one has over twice the rows of another."""

    title: ClassVar[str]
    """Its name in reports, as written inside a sentence; by default that of the class."""
    keeps_rows: ClassVar[bool] = False
    """Whether predictions point to training rows, whose labels are then the fitted array `labels`."""
    augments_itself: ClassVar[bool] = False
    """Whether it takes the original rows alone, with `TrainingSet.flip`, instead of mirrored copies."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.title = vars(cls).get("title", cls.__name__)

    @abstractmethod
    def fit(self, training: TrainingSet, seed: int) -> Fitted:
        """Learn from the rows, or raise `DivergedError`. The same seed gives the same model."""

    @abstractmethod
    def predict(self, fitted: Fitted, x: Matrix) -> Prediction: ...

    def default_preprocessing(self, features: Sequence[str]) -> dict[str, Any]:
        """Preprocessing settings that suit this model on these feature types, where the config is silent."""
        return {}

    def default_grid(self) -> dict[str, list[Any]]:
        """A small grid over this model's own options, keyed without the `model.` prefix."""
        return {}

    def score_kind(self) -> ScoreKind:
        """Probabilities and shares of the vote add up to 1. Margins are any numbers, and the highest wins."""
        return "margins"

    def filters(self, fitted: Fitted) -> Filters | None:
        """What can be drawn of the model, if anything."""
        return None

    def resolved(self) -> Self:
        """The same settings, with each `auto` that does not depend on the data spelt out."""
        return self

    def unused_options(self) -> set[str]:
        """The options that have no effect, given the others."""
        return set()

    def used_settings(self, fitted: Fitted | None = None) -> dict[str, Any]:
        """A config's `model` section that gives the same model again, with only the options that count."""
        model = self.resolved().model_copy(update=fitted.settings if fitted else None)
        fields = type(self).model_fields
        unset = {name for name, value in model if value is None and fields[name].default is None}
        return model.model_dump(mode="json", exclude=unset | model.unused_options())

    def check_inputs(
        self, features: Sequence[str], preprocessing: Preprocessing, shape: tuple[int, ...]
    ) -> None:
        """Raise `SettingError` if the model cannot work on such features of samples of this shape."""

    def check_rows(self, count: int) -> None:
        """Raise `SettingError` if these settings cannot work with `count` training rows."""

    def sharing_key(self) -> Hashable:
        """Candidates with equal keys share work, and go to `predict_together` as one group."""
        return self

    @classmethod
    def predict_together(
        cls, candidates: Sequence[Self], training: TrainingSet, x: Matrix, seed: int
    ) -> list[Prediction | None]:
        """Each candidate's answers for `x` after fitting on `training`; None where it diverged."""
        answers: list[Prediction | None] = []
        for candidate in candidates:
            try:
                answers.append(candidate.predict(candidate.fit(training, seed), x))
            except DivergedError:
                answers.append(None)
        return answers
