"""Cutting a collection into training, validation and test rows, with no picture or group on both sides."""

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.data.dataset import TEST, TRAIN, VALIDATION, Collection
from imgcls.data.identity import linked_rows, text_ids
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say

Rows = NDArray[np.intp]

TEST_SHARE = 0.2
_LAST = np.iinfo(np.uint64).max


def official_splits(collection: Collection, settings: DataSettings) -> tuple[Rows, Rows, Rows]:
    """A public set's rows in their official order: a count means the first so many."""
    pool, test = (np.flatnonzero(collection.splits == split) for split in (TRAIN, TEST))
    held = settings.validation or 0
    _check_counts(len(pool), settings.train, held)
    end = settings.train or len(pool) - held
    return pool[:end], pool[end : end + held], _first(test, settings.test, "test")


def groups_of(collection: Collection) -> NDArray[np.int64]:
    """Join the same original, the same stored pixels and the same named group, through any chain."""
    named = () if collection.given_groups is None else (collection.given_groups,)
    return linked_rows(collection.samples.ids, collection.originals, *named)


def seeded_splits(
    collection: Collection, groups: NDArray[np.int64], settings: DataSettings
) -> tuple[Rows, Rows, Rows]:
    """Users' rows in an order that depends on their content and `split_seed` alone."""
    seed, splits = settings.split_seed, collection.splits.copy()
    keys = _group_keys(collection, groups)
    given_train = splits == TRAIN
    if not given_train.any():
        raise ImgclsError(f"{settings.source} has no training split. Add one, or use it with `eval --data`.")
    if not (splits == TEST).any():
        splits[given_train & (_draw(keys, seed, "test") < int(TEST_SHARE * _LAST))] = TEST
        _check_holdout(splits, settings)
    order = np.argsort(_draw(collection.originals, seed, "order"), kind="stable")
    pool, validation, test = (order[splits[order] == split] for split in (TRAIN, VALIDATION, TEST))

    if len(validation) and settings.validation != 0:
        validation = _without_leaks(validation, groups, groups[given_train])
    if len(validation):
        validation = _first(validation, settings.validation, "validation")
    elif settings.validation:
        _check_counts(len(pool), settings.train, settings.validation)
        held = _whole_groups(groups[pool], _draw(keys[pool], seed, "validation"), settings.validation)
        pool, validation = pool[~held], pool[held]
    return _first(pool, settings.train, "train"), validation, _first(test, settings.test, "test")


def _group_keys(collection: Collection, groups: NDArray[np.int64]) -> NDArray[np.uint64]:
    """One hash for all rows of a group: of its name if it has one, so that new members do not move it."""
    keys, rows = collection.originals, np.arange(len(groups))
    if (names := collection.given_groups) is not None:
        keys = np.where(names != 0, names, keys)
        rows = np.flatnonzero((names != 0) | ~np.isin(groups, groups[names != 0]))
    lowest = np.full(len(groups), _LAST, np.uint64)
    np.minimum.at(lowest, groups[rows], keys[rows])
    return lowest[groups]


def _draw(keys: NDArray[np.uint64], seed: int, purpose: str) -> NDArray[np.uint64]:
    """A uniform number for each key (SplitMix64's mixer). Any change here moves users' test rows."""
    mixed = keys ^ text_ids([f"{purpose} {seed}"])
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return (mixed ^ (mixed >> 31)).astype(np.uint64)


def _check_holdout(splits: NDArray[np.int8], settings: DataSettings) -> None:
    cause = f"{settings.source} has so few distinct images or groups that"
    if not (splits == TRAIN).any():
        raise SettingError(
            "data.split_seed", f"{cause} all fell into the test split. Add images, or try another seed."
        )
    if not (splits == TEST).any():
        say(f"{cause} none fell into the test split. Add images, or try another data.split_seed.")


def _without_leaks(validation: Rows, groups: NDArray[np.int64], training_groups: NDArray[np.int64]) -> Rows:
    leaked = np.isin(groups[validation], training_groups)
    if leaked.any():
        say(
            f"{leaked.sum():,} of {len(validation):,} validation rows repeat an image or a group of the "
            "training split, and are not scored. `imgcls check` lists them."
        )
    return validation[~leaked]


def _whole_groups(groups: NDArray[np.int64], draws: NDArray[np.uint64], wanted: int) -> NDArray[np.bool_]:
    """Mark `wanted` rows, or as near as whole groups come, taking groups in the order of their draws."""
    names, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    if len(names) < 2:
        raise SettingError("data.validation", "the training rows are all one image or group. Set it to 0.")
    taken, left = [], wanted
    for group in np.argsort(draws[first], kind="stable").tolist():
        if sizes[group] <= left:
            taken.append(group)
            if (left := left - sizes[group]) == 0:
                break
    held = np.isin(groups, names[taken or [int(sizes.argmin())]])
    if left:
        say(f"Validation has {held.sum():,} rows, not {wanted:,}: copies and groups are kept whole.")
    return held


def _check_counts(available: int, train: int | None, validation: int) -> None:
    if validation >= available:
        raise SettingError(
            "data.validation",
            f"{validation:,} rows leave none of the {available:,} training rows to train on. Ask for fewer.",
        )
    if train is not None and train + validation > available:
        besides = f" besides the {validation:,} for validation" if validation else ""
        raise _too_many("train", train, available - validation, besides)


def _first(rows: Rows, count: int | None, split: str) -> Rows:
    if count is not None and count > len(rows):
        raise _too_many(split, count, len(rows))
    return rows[:count]


def _too_many(split: str, wanted: int, available: int, besides: str = "") -> SettingError:
    return SettingError(
        f"data.{split}",
        f"asks for {wanted:,} rows, but the data has {available:,}{besides}. "
        "Ask for fewer, or set it to null for all.",
    )
