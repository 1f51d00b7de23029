"""From a source to the labelled rows that a command works on."""

from pathlib import Path

import numpy as np

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import TEST, Collection, Dataset, Skipped
from imgcls.data.notices import refuse_unreadable, some_of
from imgcls.data.readers.source import read_source
from imgcls.data.settings import NAMED_SETS, DataSettings
from imgcls.data.splits import groups_of, official_splits, seeded_splits
from imgcls.support.progress import say


def load_dataset(settings: DataSettings) -> Dataset:
    """The data that a config names, split and with its counts applied."""
    found = read_source(settings)
    if settings.source in NAMED_SETS:
        # Their few duplicates stay apart, so that published figures come out.
        groups = np.arange(len(found.labels), dtype=np.int64)
        rows = official_splits(found, settings)
        return Dataset(found.samples, found.labels, found.classes, groups, *rows, found.name_of)
    skipped = _skipped(found, settings.source, settings.skip_unreadable, "--set data.skip_unreadable=true")
    if len(found.classes) < 2:
        inner = Path(settings.source, found.classes[0])
        remedy = f"Did you mean {inner}?" if inner.is_dir() else "A classifier needs at least two."
        raise ImgclsError(f"{settings.source} has only one class, {found.classes[0]}. {remedy}")
    groups = groups_of(found)
    train, validation, test = seeded_splits(found, groups, settings)
    counts = np.bincount(found.labels[train], minlength=len(found.classes))
    if untrained := [found.classes[label] for label in np.flatnonzero(counts == 0)]:
        say(f"No training rows for {some_of(untrained)}: every row of such a class will count as wrong.")
    return Dataset(
        found.samples, found.labels, found.classes, groups, train, validation, test, found.name_of, skipped
    )


def load_labelled(source: str, shape: tuple[int, ...], skip_unreadable: bool) -> Dataset:
    """Data to score a run on, at the run's sample shape. `test` is its test split, or else all of it."""
    found = read_source(DataSettings(source=source), shape)
    skipped = _skipped(found, source, skip_unreadable, "--skip-unreadable")
    every = np.arange(len(found.labels))
    test = every[found.splits == TEST] if (found.splits == TEST).any() else every
    groups = every.astype(np.int64) if source in NAMED_SETS else groups_of(found)
    none = every[:0]
    return Dataset(
        found.samples, found.labels, found.classes, groups, none, none, test, found.name_of, skipped
    )


def _skipped(found: Collection, source: str, allowed: bool, switch: str) -> Skipped:
    refuse_unreadable(found.unreadable, len(found.labels), source, allowed, switch)
    return found.unreadable + found.unlabelled
