"""Cutting a collection into training, validation and test rows, with no group on both sides.

Every choice follows the rows' content and `data.split_seed`, never their names or their order.
"""

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.data.dataset import TEST, TRAIN, VALIDATION, Collection
from imgcls.data.identity import text_ids
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say

Rows = NDArray[np.intp]

TEST_SHARE = 0.2
_LAST = np.iinfo(np.uint64).max


def official_splits(collection: Collection, settings: DataSettings) -> tuple[Rows, Rows, Rows]:
    """A public set's rows in their official order: a count means the first so many."""
    pool, test = (np.flatnonzero(collection.splits == split) for split in (TRAIN, TEST))
    held = settings.validation or 0
    _check_counts(len(pool), settings.train, "validation", held)
    end = settings.train or len(pool) - held
    return pool[:end], pool[end : end + held], _first(test, settings.test, "test")


def seeded_splits(
    found: Collection,
    groups: NDArray[np.int64],
    copies: NDArray[np.int64],
    settings: DataSettings,
    needs_validation: bool,
) -> tuple[Rows, Rows, Rows]:
    """The source's own splits, and stratified ones where it has none.

    A validation split serves as the test split of a source that has none, unless something is to be chosen
    on it, which `needs_validation` or `data.validation` shows.
    """
    order = np.argsort(draw(found.originals, settings.split_seed, "order"), kind="stable")
    pool, validation, test = (order[found.splits[order] == split] for split in (TRAIN, VALIDATION, TEST))
    if not len(pool):
        raise ImgclsError(f"{settings.source} has no training split. Add one, or use it with `eval --data`.")
    if not (len(test) or needs_validation or settings.validation or settings.test == 0):
        validation, test = test, validation
    if len(validation) and settings.validation != 0:
        validation = _without_leaks(validation, copies, copies[pool])
    keys = group_keys(found, groups)

    def first(rows: Rows, split: str) -> Rows:
        order = _in_proportion(found.labels[rows], _places(found.labels[rows], np.ones(len(rows))))
        return _first(rows[order], getattr(settings, split), split)

    def cut(split: str) -> tuple[Rows, Rows]:
        count = getattr(settings, split)
        _check_counts(len(pool), settings.train if count else None, split, count or 0)
        draws = draw(keys[pool], settings.split_seed, split)
        held = _hold_out(found.labels[pool], groups[pool], draws, count, split)
        return pool[~held], pool[held]

    if len(test) or settings.test == 0:
        test = first(test, "test")
    else:
        pool, test = cut("test")
    if len(validation) or not settings.validation:
        validation = first(validation, "validation")
    else:
        pool, validation = cut("validation")
    return first(pool, "train"), validation, test


def group_keys(found: Collection, groups: NDArray[np.int64]) -> NDArray[np.uint64]:
    """One hash for all rows of a group: of its name if it has one, so that new members do not move it."""
    keys, rows = found.originals, np.arange(len(groups))
    if (names := found.given_groups) is not None:
        keys = np.where(names != 0, names, keys)
        rows = np.flatnonzero((names != 0) | ~np.isin(groups, groups[names != 0]))
    lowest = np.full(len(groups), _LAST, np.uint64)
    np.minimum.at(lowest, groups[rows], keys[rows])
    return lowest[groups]


def draw(keys: NDArray[np.uint64], seed: int, purpose: str) -> NDArray[np.uint64]:
    """A uniform number for each key (SplitMix64's mixer). Any change here moves users' test rows."""
    mixed = keys ^ text_ids([f"{purpose} {seed}"])
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return (mixed ^ (mixed >> 31)).astype(np.uint64)


def _places(kinds: NDArray[np.int64], sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where the middle of each item lies among the items of its kind, from 0 to 1."""
    order, totals = np.argsort(kinds, kind="stable"), np.bincount(kinds, sizes)
    places = np.empty(len(kinds))
    places[order] = np.cumsum(sizes[order]) - sizes[order] / 2 - (np.cumsum(totals) - totals)[kinds[order]]
    return places / totals[kinds]


def _in_proportion(kinds: NDArray[np.int64], places: NDArray[np.float64]) -> Rows:
    """An order of which any beginning holds one of each kind, and then the kinds in proportion."""
    is_later = np.ones(len(kinds), bool)
    is_later[np.unique(kinds, return_index=True)[1]] = False
    return np.lexsort((places, is_later))


def _hold_out(
    labels: NDArray[np.int64],
    groups: NDArray[np.int64],
    draws: NDArray[np.uint64],
    count: int | None,
    split: str,
) -> NDArray[np.bool_]:
    """Mark whole groups: `count` rows or as near as they come, or else `TEST_SHARE` of each class."""
    _, first, member_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise SettingError(
            f"data.{split}",
            "the training rows are all one image or group, so none can be held out. Add images of other "
            "objects, or set it to 0.",
        )
    share = TEST_SHARE if count is None else count / len(labels)
    # A group of several classes goes by its rarest. Groups too large for their class's share come last.
    kinds = np.full(len(sizes), labels.max())
    np.minimum.at(kinds, member_of, np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels])
    too_large = sizes > share * np.bincount(kinds, sizes)[kinds]
    order = np.lexsort((draws[first], sizes * too_large))
    places = _places(kinds[order], sizes[order].astype(float))

    held = np.zeros(len(sizes), bool)
    if count is None:
        held[order[places < share]] = True
        _give_classes_both_sides(held, order, labels, member_of, may_add=True)
        return held[member_of]
    left = count
    kept = np.zeros(len(sizes), bool)  # the last group of each class, to learn it from
    kept[order[::-1][np.unique(kinds[order[::-1]], return_index=True)[1]]] = True
    for group in order[_in_proportion(kinds[order], places)].tolist():
        if sizes[group] <= left and not kept[group]:
            held[group] = True
            if (left := left - sizes[group]) == 0:
                break
    held[sizes.argmin()] |= not held.any()
    _give_classes_both_sides(held, order, labels, member_of, may_add=False)
    if sizes[held].sum() != count:
        say(f"{split.capitalize()} has {sizes[held].sum():,} rows, not {count:,}: groups are kept whole.")
    return held[member_of]


def _give_classes_both_sides(
    held: NDArray[np.bool_], order: Rows, labels: NDArray[np.int64], member_of: Rows, may_add: bool
) -> None:
    """Move groups until each class is trained on and, if `may_add` and it can spare one, tested too."""
    turn = np.argsort(order)
    classes, turns = np.divmod(np.unique(labels * len(held) + turn[member_of]), len(held))
    holders = order[turns]  # the groups of each class in turn, in the order in which they are held out
    starts = np.searchsorted(classes, np.arange(classes[-1] + 2))
    untrained = np.bincount(classes, ~held[holders]) == 0
    held[holders[starts[1:][untrained & (np.diff(starts) > 0)] - 1]] = False
    if not may_add:
        return

    trained = np.bincount(classes, ~held[holders])
    by_group = np.argsort(holders, kind="stable")
    bounds = np.searchsorted(holders[by_group], np.arange(len(held) + 1))
    for label in np.flatnonzero(np.bincount(classes, held[holders]) == 0).tolist():
        own = holders[starts[label] : starts[label + 1]]
        for group in () if held[own].any() else own.tolist():
            inside = classes[by_group[bounds[group] : bounds[group + 1]]]
            if (trained[inside] > 1).all():
                held[group] = True
                trained[inside] -= 1
                break


def _without_leaks(validation: Rows, groups: NDArray[np.int64], training_groups: NDArray[np.int64]) -> Rows:
    leaked = np.isin(groups[validation], training_groups)
    if leaked.any():
        say(
            f"{leaked.sum():,} of {len(validation):,} validation rows repeat an image or a group of the "
            "training split, and are not scored. `imgcls check` lists them."
        )
    return validation[~leaked]


def _check_counts(available: int, train: int | None, split: str, held: int) -> None:
    if held >= available:
        raise SettingError(
            f"data.{split}",
            f"{held:,} rows leave none of the {available:,} training rows to train on. Ask for fewer.",
        )
    if train is not None and train + held > available:
        raise _too_many(
            "train", train, available - held, f" besides the {held:,} for {split}" if held else ""
        )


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
