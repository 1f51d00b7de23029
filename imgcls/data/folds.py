"""Cross-validation folds that keep groups whole."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import SettingError
from imgcls.support.progress import say


def make_folds(
    labels: NDArray[np.int64],
    groups: NDArray[np.int64],
    count: int,
    split: Literal["stratified", "contiguous"],
    seed: int,
    quiet: bool = False,
) -> NDArray[np.int64]:
    """The fold, from 0 to `count` − 1, of each row. No fold is empty, and rows of one group share a fold."""
    _, first, member_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if not 2 <= count <= len(sizes):
        kind = "rows" if len(sizes) == len(groups) else "distinct images or groups"
        raise SettingError(
            "crossval.folds",
            f"{count:,} folds cannot be cut from {len(sizes):,} training {kind}. "
            + (f"Use 2 to {len(sizes):,} folds." if len(sizes) > 1 else "Add more data."),
        )
    if not quiet:
        _mention_small_classes(labels, member_of, count)
    if split == "contiguous":
        return _contiguous(first, sizes, count)[member_of]
    return _stratified(labels, member_of, first, sizes, count, np.random.default_rng(seed))[member_of]


def _mention_small_classes(labels: NDArray[np.int64], member_of: NDArray[np.intp], count: int) -> None:
    pairs = np.sort(labels * len(labels) + member_of)
    groups_per_class = np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] // len(labels))
    small = groups_per_class[(groups_per_class > 0) & (groups_per_class < count)]
    if len(small):
        subject = "1 class has" if len(small) == 1 else f"{len(small):,} classes have"
        say(
            f"Among {len(labels):,} training rows, {subject} fewer images or groups than the {count} folds "
            f"(as few as {small.min()}), so some folds score none of them. `imgcls check` lists the classes."
        )


def _contiguous(first: NDArray[np.intp], sizes: NDArray[np.intp], count: int) -> NDArray[np.int64]:
    """Each group's fold: `numpy.array_split`, with a group gathered at the place of its first row."""
    order = np.argsort(first)
    ends = np.cumsum(sizes[order])
    base, extra = divmod(int(ends[-1]), count)
    inner = np.arange(1, count)
    cuts = np.searchsorted(ends - sizes[order] / 2, inner * base + np.minimum(inner, extra))
    # Large groups can swallow a whole fold: push such cuts apart.
    cuts = np.maximum.accumulate(np.clip(cuts - inner, 0, len(sizes) - count)) + inner
    folds = np.empty(len(sizes), np.int64)
    folds[order] = np.searchsorted(cuts, np.arange(len(sizes)), side="right")
    return folds


def _stratified(
    labels: NDArray[np.int64],
    member_of: NDArray[np.intp],
    first: NDArray[np.intp],
    sizes: NDArray[np.intp],
    count: int,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Each group's fold, spreading every class as evenly as the groups allow.

    Groups go largest first, each to the fold that holds least of its classes. Groups of one class and
    one size (single rows, above all) are interchangeable, and are dealt out together.
    """
    folds = np.empty(len(sizes), np.int64)
    held = np.zeros((labels.max() + 1, count), np.int64)
    totals = np.zeros(count, np.int64)
    weights = 1 / np.maximum(np.bincount(labels), 1) ** 2  # a rare class counts as much as a common one

    kinds = labels[first]
    mixed = np.bincount(member_of, labels != kinds[member_of]) > 0
    kinds[mixed] = -1
    # Seeded by place, not by group number, which would change with the names of the files.
    shuffled = np.argsort(first)[rng.permutation(len(sizes))]
    order = shuffled[np.lexsort((kinds[shuffled], -sizes[shuffled]))]
    changes = np.flatnonzero((np.diff(kinds[order]) != 0) | (np.diff(sizes[order]) != 0)) + 1
    by_group = labels[np.argsort(member_of, kind="stable")] if mixed.any() else labels
    starts = np.cumsum(sizes) - sizes

    for alike in np.split(order, changes):
        size, label = sizes[alike[0]], kinds[alike[0]]
        if label >= 0:
            folds[alike] = _deal(held[label], totals, size, len(alike))
            added = np.bincount(folds[alike], minlength=count) * size
            held[label] += added
            totals += added
            continue
        for group in alike:
            members = by_group[starts[group] : starts[group] + size]
            fold = folds[group] = np.lexsort((totals, weights[members] @ held[members]))[0]
            np.add.at(held[:, fold], members, 1)
            totals[fold] += size
    return folds


def _deal(held: NDArray[np.int64], totals: NDArray[np.int64], size: int, number: int) -> NDArray[np.intp]:
    """Folds for `number` groups of `size`: each in turn joins the fold with least `held`, then `totals`."""
    depth = min(number, number // len(held) + int(np.ptp(held)) // size + 2)
    steps = np.arange(depth)[:, None] * size
    turns = np.lexsort(((totals + steps).ravel(), (held + steps).ravel()))
    return turns[:number] % len(held)
