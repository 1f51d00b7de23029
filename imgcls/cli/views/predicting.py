"""`predict`."""

import sys
from collections.abc import Callable

from imgcls.cli.terminal import show, show_table
from imgcls.evaluation.familiarity import MARKED_SHARE
from imgcls.experiments.predict import Labelled
from imgcls.support.progress import say

_NEIGHBOURS_SHOWN = 3


def predictions(result: Labelled) -> None:
    show_table(result.table(_NEIGHBOURS_SHOWN, every_class=False))
    _summarise(result, show)


def saved(result: Labelled, csv: str) -> None:
    show(f"Wrote {len(result.names):,} predictions to {csv}")
    _summarise(result, show)


def as_csv(result: Labelled) -> None:
    sys.stdout.buffer.write(result.table().csv().encode(errors="backslashreplace"))
    _summarise(result, say)


def _summarise(result: Labelled, write: Callable[[str], None]) -> None:
    count, wanted = len(result.names), result.acceptance
    if result.unfamiliar is not None and (strange := result.unfamiliar.sum()):
        write(
            f"Unfamiliar: {strange:,} of {count:,}. Of images like the training set, about "
            f"{MARKED_SHARE:.0%} are marked too."
        )
    if wanted and result.accepted is not None:
        accepted = result.accepted.sum()
        write(f"Accepted: {accepted:,} of {count:,}. Left for a person: {count - accepted:,}.")
        if wanted.threshold is not None:
            write(
                f"With 95% confidence, answers with a probability of {wanted.threshold:.1%} or more are at "
                f"least {100 * wanted.accuracy:g}% right. Expect that for about {wanted.expected_share:.0%} "
                "of images like the training set."
            )
