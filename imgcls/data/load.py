"""From a source to the labelled rows that a command works on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import TEST, Collection, Dataset, Skipped
from imgcls.data.identity import linked_rows
from imgcls.data.notices import refuse_unreadable, some_of
from imgcls.data.readers.source import read_source
from imgcls.data.settings import NAMED_SETS, DataSettings
from imgcls.data.splits import official_splits, seeded_splits
from imgcls.support.progress import say

_WHOLE_CLASS = 0.8


def load_dataset(settings: DataSettings, needs_validation: bool = False) -> Dataset:
    """The data that a config names, split. `needs_validation` says that settings will be chosen on it."""
    dataset = load_all_rows(settings)
    if settings.source in NAMED_SETS:
        train, validation, test = official_splits(dataset.found, settings)
        return replace(dataset, train=train, validation=validation, test=test)
    train, validation, test = seeded_splits(
        dataset.found, dataset.groups, dataset.copies, settings, needs_validation
    )
    dataset = replace(dataset, train=train, validation=validation, test=test)
    _mention_missing_classes(dataset, settings)
    return dataset


def load_all_rows(settings: DataSettings) -> Dataset:
    """Every labelled row as a training row, whatever splits the source has."""
    found = read_source(settings)
    skipped = _skipped(found, settings, "--set data.skip_unreadable=true")
    if len(found.classes) < 2:
        raise ImgclsError(
            f"{settings.source} has only one class, {found.classes[0]}. A classifier needs at least two."
        )
    none = np.empty(0, np.intp)
    dataset = Dataset(found, *groups_of(found, settings), none, none, none, skipped).all_training()
    _mention_groups(dataset)
    return dataset


def load_labelled(
    settings: DataSettings,
    shape: tuple[int, ...],
    decoding: Decoding | None = None,
    classes: Sequence[str] = (),
) -> Dataset:
    """Data to score a run on, decoded as the run's own was. `test` is its test split, or else all of it."""
    found = read_source(settings, shape, decoding, classes)
    skipped = _skipped(found, settings, "--skip-unreadable")
    every = np.arange(len(found.labels))
    test = every[found.splits == TEST] if (found.splits == TEST).any() else every
    return Dataset(found, *groups_of(found, settings), every[:0], every[:0], test, skipped)


def groups_of(found: Collection, settings: DataSettings) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """`Dataset.groups` and `Dataset.copies`."""
    if settings.source in NAMED_SETS or not len(found.labels):
        # Their few duplicates stay apart, so that published figures come out.
        return (np.arange(len(found.labels), dtype=np.int64),) * 2
    from imgcls.data.grouping import group_rows

    grouping = group_rows(found)
    named = np.zeros(len(found.labels), np.uint64) if found.given_groups is None else found.given_groups
    same = _unless_classes(grouping.copies, linked_rows(found.samples.ids, found.originals), found.labels)
    alike = _unless_classes(grouping.lookalikes, same, found.labels)
    copies = linked_rows(same.astype(np.uint64) + 1, named)
    if settings.grouping == "copies":
        return copies, copies
    # Named groups say what is independent. Chains of look-alikes between them could join them all.
    return linked_rows(
        copies.astype(np.uint64) + 1, np.where(named == 0, alike + 1, 0).astype(np.uint64)
    ), copies


def _unless_classes(
    sets: NDArray[np.int64], finer: NDArray[np.int64], labels: NDArray[np.int64]
) -> NDArray[np.int64]:
    """`sets`, unless most classes each make up one of them, as when the task is to tell objects apart.

    No such class could be both learned and tested, so its set falls apart into `finer` ones.
    """
    pairs, counts = np.unique(sets * (labels.max() + 1) + labels, return_counts=True)
    owners, classes = np.divmod(pairs, labels.max() + 1)
    sizes, totals = np.bincount(sets)[owners], np.bincount(labels)[classes]
    divisible = np.bincount(sets, finer != finer[sets])[owners] > 0
    whole = owners[divisible & (counts > _WHOLE_CLASS * np.maximum(sizes, totals))]
    if 2 * len(whole) <= len(np.unique(labels)):
        return sets
    say(
        f"The images of {len(whole):,} classes each seem to show one object or scene, so they are split all "
        "the same. The scores hold for new shots of those, and say nothing about others."
    )
    return np.where(np.isin(sets, whole), finer, sets)


def plain_groups(found: Collection) -> NDArray[np.int64]:
    """The groups that need no judgement: identical pictures, and those that the source names."""
    named = () if found.given_groups is None else (found.given_groups,)
    return linked_rows(found.samples.ids, found.originals, *named)


def _skipped(found: Collection, settings: DataSettings, switch: str) -> Skipped:
    refuse_unreadable(found.unreadable, len(found.labels), settings.source, settings.skip_unreadable, switch)
    return found.unreadable + found.unlabelled


def _mention_groups(dataset: Dataset) -> None:
    sizes = np.bincount(dataset.groups)
    if (count := np.count_nonzero(sizes)) < len(dataset.groups):
        kinds = ["copies"]
        kinds += ["look-alikes"] * (not np.array_equal(dataset.groups, dataset.copies))
        kinds += ["named groups"] * (dataset.found.given_groups is not None)
        say(
            f"{len(dataset.groups):,} {'images' if dataset.samples.are_images else 'rows'} form {count:,} "
            f"{'groups' if count > 1 else 'group'} of up to {sizes.max():,}: {' and '.join(kinds)} stay "
            "together in splits and folds."
        )


def _mention_missing_classes(dataset: Dataset, settings: DataSettings) -> None:
    def lacking(rows: NDArray[np.intp]) -> list[str]:
        counts = np.bincount(dataset.labels[rows], minlength=len(dataset.classes))
        return [dataset.classes[label] for label in np.flatnonzero(counts == 0)]

    if untrained := lacking(dataset.train):
        say(f"No training rows for {some_of(untrained)}: every row of such a class will count as wrong.")
    for split, wanted in (("validation", len(dataset.validation)), ("test", settings.test != 0)):
        if wanted and (unscored := lacking(dataset.splits[split])):
            say(f"No {split} rows for {some_of(unscored)}: that score will say nothing of such a class.")
