"""`imgcls check`: what a data set holds, and what in it would make a score misleading."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import SPLITS, TRAIN, Collection
from imgcls.data.grouping import group_rows
from imgcls.data.identity import linked_rows
from imgcls.data.notices import some_of
from imgcls.data.readers.source import read_source
from imgcls.data.settings import DataSettings
from imgcls.experiments.audit.wrong_labels import likely_wrong_labels, thumbnails

KINDS = (
    "unreadable",
    "unlabelled",
    "similar_class_names",
    "untrained_class",
    "leak",
    "conflicting_labels",
    "duplicate",
    "near_duplicate",
    "likely_wrong_label",
)
"""In the order in which problems are listed."""
_USUAL_FOLDS = 5
_TRUSTED_AGREEMENT = 0.7


@dataclass(frozen=True)
class Problem:
    kind: str
    paths: list[str]
    detail: str


@dataclass(frozen=True)
class Audit:
    source: str
    images: int
    classes: list[dict[str, Any]]
    """`name`, `total`, and the count in each split that the source gives."""
    sizes: list[dict[str, int]]
    """`width`, `height` and `count` before resizing, commonest first."""
    problems: list[Problem]
    notes: list[str]
    """Worth knowing, but no fault."""


def audit(source: str, image_size: int | None = None) -> Audit:
    found = read_source(DataSettings(source=source, image_size=image_size))
    counts = np.zeros((len(found.classes), len(SPLITS)), np.int64)
    np.add.at(counts, (found.labels, found.splits), 1)
    problems = [
        *(Problem("unreadable", [path], reason) for path, reason in found.unreadable),
        *(Problem("unlabelled", [path], reason) for path, reason in found.unlabelled),
        *_class_problems(found, counts),
        *_group_leaks(found),
    ]
    notes = []
    if small := [
        name for name, count in zip(found.classes, counts[:, TRAIN], strict=True) if 0 < count < _USUAL_FOLDS
    ]:
        notes.append(f"Fewer training images than {_USUAL_FOLDS} folds: {some_of(small)}.")
    if len(found.labels):
        problems += _content_problems(found, notes)
    return Audit(
        source,
        len(found.labels),
        [
            {"name": name, "total": sum(row), **dict(zip(SPLITS, row, strict=True))}
            for name, row in zip(found.classes, counts.tolist(), strict=True)
        ],
        _sizes(found),
        sorted(problems, key=lambda problem: KINDS.index(problem.kind)),
        notes,
    )


def _sizes(found: Collection) -> list[dict[str, int]]:
    sizes = Counter(zip(*found.sizes.T.tolist(), strict=True))
    return [
        {"width": width, "height": height, "count": count} for (width, height), count in sizes.most_common()
    ]


def _names(found: Collection, rows: Sequence[int] | NDArray[np.intp]) -> list[str]:
    return [found.name_of(int(row)) for row in rows]


def _sets(keys: NDArray[Any]) -> list[NDArray[np.intp]]:
    """The rows of each key that occurs more than once."""
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    return [
        order[start : start + count]
        for start, count in zip(starts[counts > 1], counts[counts > 1], strict=True)
    ]


def _class_problems(found: Collection, counts: NDArray[np.int64]) -> Iterator[Problem]:
    spellings = defaultdict(list)
    for label, name in enumerate(found.classes):
        spellings[" ".join(name.casefold().replace("_", " ").split())].append(label)
    for labels in spellings.values():
        # Single letters in both cases are an alphabet.
        if len(labels) > 1 and any(len(found.classes[label]) > 1 for label in labels):
            names = " and ".join(repr(found.classes[label]) for label in labels)
            examples = [int(np.argmax(found.labels == label)) for label in labels]
            yield Problem("similar_class_names", _names(found, examples), f"{names} are separate classes")
    if counts[:, TRAIN].any():
        for label in np.flatnonzero(counts[:, TRAIN] == 0).tolist():
            detail = f"{found.classes[label]} is not in the training split, so these count as wrong"
            yield Problem("untrained_class", _names(found, np.flatnonzero(found.labels == label)), detail)


def _splits_of(found: Collection, rows: NDArray[np.intp]) -> list[str]:
    return [SPLITS[split] for split in sorted(set(found.splits[rows].tolist()))]


def _group_leaks(found: Collection) -> Iterator[Problem]:
    if found.given_groups is not None:
        for rows in _sets(linked_rows(found.given_groups)):
            if len(splits := _splits_of(found, rows)) > 1:
                yield Problem("leak", _names(found, rows), f"one group in {' and '.join(splits)}")


def _content_problems(found: Collection, notes: list[str]) -> Iterator[Problem]:
    originals = linked_rows(found.samples.ids, found.originals)
    for rows in _sets(originals):
        yield from _copy_problems(found, rows, "duplicate", "the same image")

    copies = group_rows(found).copies
    for rows in _sets(copies):
        if len(set(originals[rows].tolist())) > 1:
            yield from _copy_problems(found, rows, "near_duplicate", "nearly the same image")

    # One row stands for all its copies, which would otherwise fill each other's neighbourhoods.
    rows = np.unique(copies)
    samples = found.samples.select(rows)
    values = thumbnails(samples) if samples.are_images else samples.read()
    suspects, agreement = likely_wrong_labels(values.reshape(len(rows), -1), found.labels[rows])
    for place, likely_label, votes, voters in suspects:
        row = int(rows[place])
        given, likely = found.classes[found.labels[row]], found.classes[likely_label]
        detail = f"labelled {given}, but {votes} of its {voters} nearest neighbours are {likely}"
        yield Problem("likely_wrong_label", _names(found, [row]), detail)
    if agreement < _TRUSTED_AGREEMENT:
        notes.append(
            f"Only {agreement:.0%} of the rows share a label with their nearest neighbour, "
            "so wrong labels will mostly go unnoticed."
        )


def _copy_problems(found: Collection, rows: NDArray[np.intp], kind: str, what: str) -> Iterator[Problem]:
    """Copies, and what else is wrong with them."""
    paths = _names(found, rows)
    yield Problem(kind, paths, f"{what}, {len(rows):,} times")
    if len(splits := _splits_of(found, rows)) > 1:
        yield Problem("leak", paths, f"{what} in {' and '.join(splits)}")
    if len(labels := sorted(set(found.labels[rows].tolist()))) > 1:
        names = [found.classes[label] for label in labels]
        yield Problem("conflicting_labels", paths, f"{what} labelled {some_of(names)}")
