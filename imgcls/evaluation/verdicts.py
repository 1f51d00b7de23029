"""What an evaluation means, in sentences that the terminal and the report share."""

from imgcls.data.notices import some_of
from imgcls.evaluation.metrics import METRIC_NAMES
from imgcls.evaluation.scores import Estimate, Evaluation


def with_interval(estimate: Estimate) -> str:
    return "{:.1%}, 95% interval {:.1%} to {:.1%}".format(estimate.value, *estimate.interval)


def no_better_than_majority(estimate: Estimate) -> str:
    """For an estimate that does not beat it."""
    name, low = METRIC_NAMES[estimate.metric], estimate.interval[0]
    return (
        f"This model is no better than always answering with the commonest class, as far as these images "
        f"show: that gets {estimate.majority:.1%} {name}, and the model's interval reaches down to {low:.1%}."
    )


def cautions(evaluation: Evaluation) -> list[str]:
    """All that a reader must know before believing the headline."""
    headline, total, found = evaluation.headline, evaluation.all_rows.total, []
    if evaluation.only_repeats:
        found.append("All these images repeat training images, so this score says nothing about new ones.")
    elif evaluation.repeats:
        found.append(
            f"{evaluation.repeats:,} of the {total:,} images repeat training images, or share a group "
            f"with one, and are left out. With them it would be {evaluation.all_rows.leading.value:.1%}."
        )
    if rest := evaluation.without_lookalikes:
        found.append(
            f"{evaluation.lookalikes:,} of the images look like other shots of training images. Without them "
            f"it is {with_interval(rest.leading)}."
        )
    elif evaluation.lookalikes:
        found.append(
            "All these images look like other shots of training images, so new objects may score lower."
        )
    if evaluation.beats_majority is False:
        found.append(no_better_than_majority(headline.leading))
    if evaluation.unknown_classes:
        found.append(f"Unknown to the model, and counted as wrong: {some_of(evaluation.unknown_classes)}")
    if untested := headline.untested_classes:
        found.append(f"Not tested, for want of images: {some_of(untested)}")
    return found
