"""The problems that need no model: of classes, copies, leaks and blank pictures."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.data.dataset import SPLITS, TRAIN, Collection
from imgcls.data.identity import linked_rows
from imgcls.data.notices import some_of
from imgcls.experiments.audit.findings import Kind, Problem, repeated, split_counts

_FLAT = 3
"""Levels of 255 by which a blank picture may vary."""
_GRID = 4


def class_problems(found: Collection, source: str) -> Iterator[Problem]:
    if not found.classes:
        yield Problem("too_few_classes", "no image is both readable and labelled")
    elif len(found.classes) == 1:
        inner = Path(source, found.classes[0])
        remedy = f"did you mean {inner}?" if inner.is_dir() else "a classifier needs at least two"
        yield Problem("too_few_classes", f"the only class is {found.classes[0]}: {remedy}")
    spellings = defaultdict(list)
    for label, name in enumerate(found.classes):
        spellings[" ".join(name.casefold().replace("_", " ").split())].append(label)
    for labels in spellings.values():
        # Single letters in both cases are an alphabet.
        if len(labels) > 1 and any(len(found.classes[label]) > 1 for label in labels):
            names = " and ".join(repr(found.classes[label]) for label in labels)
            examples = tuple(int(np.argmax(found.labels == label)) for label in labels)
            yield Problem("similar_class_names", f"{names} are separate classes", examples)
    if (trained := split_counts(found)[:, TRAIN]).any():
        for label in np.flatnonzero(trained == 0).tolist():
            detail = f"{found.classes[label]} is not in the training split, so these count as wrong"
            yield Problem("untrained_class", detail, tuple(np.flatnonzero(found.labels == label).tolist()))


def copy_problems(found: Collection, copies: NDArray[np.int64]) -> Iterator[Problem]:
    """`copies` is equal for the rows of one picture, altered or not."""
    if found.given_groups is not None:
        for rows in repeated(linked_rows(found.given_groups)):
            yield from _leak(found, rows, "one group")
    originals = linked_rows(found.samples.ids, found.originals)
    for rows in repeated(originals):
        yield from _copies(found, rows, "duplicate", "the same image")
    for rows in repeated(copies):
        if np.ptp(originals[list(rows)]):
            yield from _copies(found, rows, "near_duplicate", "nearly the same image")


def blank_rows(samples: Samples) -> list[int]:
    """The pictures that are all one colour."""
    if not samples.are_images or min(samples.shape[:2]) < _GRID:
        return []
    height, width, _ = samples.shape
    grid = samples.store[:, :: height // _GRID, :: width // _GRID]
    likely = np.flatnonzero(np.ptp(grid, axis=(1, 2)).max(axis=1) <= _FLAT).tolist()
    return [row for row in likely if np.ptp(samples.store[row], axis=(0, 1)).max() <= _FLAT]


def _copies(found: Collection, rows: tuple[int, ...], kind: Kind, what: str) -> Iterator[Problem]:
    """Copies, and what else is wrong with them."""
    yield Problem(kind, f"{what}, {len(rows):,} times", rows)
    yield from _leak(found, rows, what)
    if len(labels := sorted(set(found.labels[list(rows)].tolist()))) > 1:
        names = [found.classes[label] for label in labels]
        yield Problem("conflicting_labels", f"{what} labelled {some_of(names)}", rows)


def _leak(found: Collection, rows: tuple[int, ...], what: str) -> Iterator[Problem]:
    if len(splits := sorted(set(found.splits[list(rows)].tolist()))) > 1:
        yield Problem("leak", f"{what} in {' and '.join(SPLITS[split] for split in splits)}", rows)
