"""Features, preprocessing, a model and its calibration: used, saved and loaded as one."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.matrix import Matrix
from imgcls.core.samples import Samples
from imgcls.evaluation.acceptance import TrackRecord
from imgcls.evaluation.answers import HeldOut
from imgcls.evaluation.calibration import Calibration
from imgcls.evaluation.familiarity import Familiarity
from imgcls.features.base import State
from imgcls.features.catalogue import FEATURES
from imgcls.features.table import Keep, feature_table, row_layout
from imgcls.models.base import Fitted, Prediction
from imgcls.models.catalogue import MODELS
from imgcls.pipeline.recipe import Recipe
from imgcls.rundir import Run, reading
from imgcls.support.threads import spans

_PREDICTION_BYTES = 2**28  # of features, held at one time


@dataclass(frozen=True)
class Neighbour:
    """A training image behind an answer."""

    path: str
    label: str
    mirrored: bool


@dataclass(frozen=True, repr=False)
class Pipeline:
    recipe: Recipe
    """With the settings that the fit chose."""
    classes: Sequence[str]
    """The classes that had training rows. Labels are positions in this list."""
    shape: tuple[int, ...]
    """The shape that samples must be decoded to."""
    decoding: Decoding
    feature_states: Sequence[State]
    preprocessing_state: State
    fitted: Fitted
    training_ids: NDArray[np.uint64]
    """Content hashes of the training rows."""
    training_names: Sequence[str] = field(default_factory=list)
    """Their names, for a model whose answers point to training rows."""
    calibration: Calibration | None = None
    """None if no rows were held out, as is `track_record`."""
    track_record: TrackRecord | None = None
    familiarity: Familiarity | None = None
    """None in a run of format 1."""

    def transform(self, samples: Samples, keep: Keep = "vectors") -> Matrix:
        """The samples as the model sees them."""
        table = feature_table(self.recipe.features, self.feature_states, [samples], keep=keep)
        return self.recipe.preprocessing.apply(self.preprocessing_state, table)

    def predict(self, samples: Samples, keep: Keep = "vectors") -> Prediction:
        return _joined([self.recipe.model.predict(self.fitted, x) for x in self._blocks(samples, keep)])

    def predict_new(self, samples: Samples) -> tuple[Prediction, NDArray[np.bool_] | None]:
        """For samples that will not come again: the answers, and which are unfamiliar, if that is known."""
        if not len(samples):
            return Prediction(np.empty(0, np.int64), np.empty((0, len(self.classes)))), None
        predictions, marks = [], []
        for x in self._blocks(samples, "nothing"):
            predictions.append(self.recipe.model.predict(self.fitted, x))
            if self.familiarity:
                marks.append(self.familiarity.unfamiliar(x))
        return _joined(predictions), np.concatenate(marks) if marks else None

    def _blocks(self, samples: Samples, keep: Keep) -> Iterator[Matrix]:
        width, dtype = row_layout(self.recipe.features, self.feature_states, self.shape)
        for span in spans(len(samples), _PREDICTION_BYTES // (width * max(2, dtype.itemsize))):
            yield self.transform(samples.select(span), keep)

    def probabilities(self, scores: NDArray[Any]) -> NDArray[np.float32] | None:
        """Calibrated, from a prediction's scores."""
        kind = self.recipe.model.score_kind()
        return self.calibration.probabilities(scores, kind) if self.calibration else None

    def calibrated(self, held_out: HeldOut) -> "Pipeline":
        kind, known = self.recipe.model.score_kind(), held_out.truth >= 0
        if not known.any():
            return self
        calibration = Calibration.fit(held_out.scores[known], kind, held_out.truth[known])
        confidence = calibration.probabilities(held_out.scores, kind).max(axis=1)
        record = TrackRecord(confidence, held_out.right, held_out.groups)
        return replace(self, calibration=calibration, track_record=record)

    def neighbour(self, position: int) -> Neighbour:
        """The training image behind one of `Prediction.neighbours`."""
        copy, row = divmod(position, len(self.training_ids))
        label = np.asarray(self.fitted.arrays["labels"])[position]
        return Neighbour(self.training_names[row], self.classes[label], copy > 0)

    def save(self, run: Run) -> None:
        stages = {f"feature{number}": state for number, state in enumerate(self.feature_states)} | {
            "preprocessing": self.preprocessing_state,
            "model": self.fitted.arrays,
            "training": {"ids": self.training_ids},
            "calibration": vars(self.calibration) if self.calibration else {},
            "familiarity": vars(self.familiarity) if self.familiarity else {},
            "track_record": vars(self.track_record) if self.track_record else {},
        }
        description = {
            "recipe": self.recipe.as_dict(),
            "classes": self.classes,
            "shape": self.shape,
            "decoding": asdict(self.decoding),
            "training_names": self.training_names,
        }
        run.save_model(description, stages, self.fitted.history)

    @classmethod
    def load(cls, run: Run, checked: bool = True) -> "Pipeline":
        description, stages, history = run.load_model(checked)
        with reading(run.path):
            _require_plugins(run, description["recipe"])
            recipe = Recipe.from_dict(description["recipe"])
            return cls(
                recipe=recipe,
                classes=description["classes"],
                shape=tuple(description["shape"]),
                decoding=Decoding.from_dict(description["decoding"]),
                feature_states=[stages.get(f"feature{number}", {}) for number in range(len(recipe.features))],
                preprocessing_state=stages["preprocessing"],
                fitted=Fitted(stages.get("model", {}), history),
                training_ids=stages["training"]["ids"],
                training_names=description["training_names"],
                calibration=Calibration(**stages["calibration"]) if "calibration" in stages else None,
                track_record=TrackRecord(**stages["track_record"]) if "track_record" in stages else None,
                familiarity=Familiarity(**stages["familiarity"]) if "familiarity" in stages else None,
            )


def _joined(predictions: Sequence[Prediction]) -> Prediction:
    if len(predictions) == 1:  # the scores of thousands of classes are dear to copy
        return predictions[0]
    parts = list(map(vars, predictions))
    filled = [name for name, column in parts[0].items() if column is not None]
    return Prediction(**{name: np.concatenate([part[name] for part in parts]) for name in filled})


def _require_plugins(run: Run, recipe: dict[str, Any]) -> None:
    lacking = [f"feature {each['type']}" for each in recipe["features"] if each["type"] not in FEATURES]
    lacking += [f"model {recipe['model']['type']}"] * (recipe["model"]["type"] not in MODELS)
    if lacking:
        flags = " ".join(f"--plugin {path}" for path in run.record.plugins or ["FILE.py"])
        raise ImgclsError(f"{run.path} needs a plug-in for its {' and '.join(lacking)}. Add {flags}")
