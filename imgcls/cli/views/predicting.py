"""`predict`."""

import sys

from imgcls.cli.terminal import show, show_table
from imgcls.experiments.predict import Labelled

_NEIGHBOURS_SHOWN = 3


def predictions(result: Labelled) -> None:
    show_table(result.table(_NEIGHBOURS_SHOWN, every_class=False))


def saved(result: Labelled, csv: str) -> None:
    show(f"Wrote {len(result.names):,} predictions to {csv}")


def as_csv(result: Labelled) -> None:
    sys.stdout.buffer.write(result.table().csv().encode(errors="backslashreplace"))
