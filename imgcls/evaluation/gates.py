"""The least that an evaluation must reach for a CI job to pass."""

from dataclasses import dataclass

from imgcls.core.errors import ConfigError
from imgcls.data.notices import some_of
from imgcls.evaluation.scores import Evaluation


@dataclass(frozen=True)
class Gates:
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    recall: float | None = None
    """For every class."""

    def __post_init__(self) -> None:
        for name, least in vars(self).items():
            if least is not None and not 0 <= least <= 1:
                raise ConfigError(f"min_{name} needs a fraction such as 0.85, not {least}.")

    def __bool__(self) -> bool:
        return any(least is not None for least in vars(self).values())

    def failures(self, evaluation: Evaluation) -> list[str]:
        """A sentence for each reason to fail. Images that the model has seen cannot lift it over a bar."""
        scores, total, failures = evaluation.headline, evaluation.all_rows.total, []
        if self and 2 * evaluation.repeats > total:
            failures.append(
                f"{evaluation.repeats:,} of the {total:,} images repeat training images, which leaves too "
                "few to pass a gate. Score the run on new images."
            )
        unseen = " without the repeats of training images" if evaluation.without_repeats else ""
        for name, least, estimate in (
            ("accuracy", self.accuracy, scores.accuracy),
            ("balanced accuracy", self.balanced_accuracy, scores.balanced_accuracy),
        ):
            if least is not None and round(estimate.value, 12) < least:
                failures.append(f"The {name}{unseen}, {estimate.value:.2%}, is below {least:.2%}.")
        if self.recall is not None:
            weak = [row for row in scores.weakest_first if row.correct / row.total < self.recall]
            if names := [f"{row.name} ({row.correct:,} / {row.total:,})" for row in weak]:
                failures.append(f"The recall{unseen} is below {self.recall:.2%} for {some_of(names)}.")
        if scores.untested_classes and (self.balanced_accuracy, self.recall) != (None, None):
            failures.append(
                f"No image tests {some_of(scores.untested_classes)}, so a gate on every class cannot pass."
            )
        return failures
