"""What an audit gives."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import SPLITS, Collection
from imgcls.evaluation.tables import COUNT
from imgcls.support.tables import Table

Kind = Literal[
    "too_few_classes",
    "unreadable",
    "unlabelled",
    "similar_class_names",
    "untrained_class",
    "leak",
    "conflicting_labels",
    "duplicate",
    "near_duplicate",
    "blank",
    "outlier",
    "likely_wrong_label",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""In the order in which problems are listed."""


@dataclass(frozen=True)
class Problem:
    kind: Kind
    detail: str
    rows: tuple[int, ...] = ()
    """Stored rows."""
    left_out: str | None = None
    """The path of a file that has no row."""
    suggested: int | None = None
    """The class that a wrong label probably should be."""

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ").capitalize()


@dataclass(frozen=True)
class Verdict:
    """What one way of judging labels makes of them."""

    agreement: float
    """Of its answers with the labels: see `agreement_of`."""
    suspects: dict[int, int] = field(default_factory=dict)
    """The suggested label of each suspect row, likeliest first."""
    unjudged: list[int] = field(default_factory=list)
    """The classes that are too small, or too seldom recognised, for any of their labels to be doubted."""
    typical: dict[int, list[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Audit:
    source: str
    found: Collection
    groups: NDArray[np.int64]
    """What stays together in splits and folds."""
    copies: NDArray[np.int64]
    """The same with look-alikes ignored."""
    problems: list[Problem]
    """By kind; wrong labels and outliers come likeliest first."""
    notes: list[str]
    """Worth knowing, but no fault."""
    unexamined: str | None
    """Why the labels were not examined, if they were not."""
    typical: dict[int, list[int]]
    """For each class that was examined, the rows that it fits best."""
    manifest: Path | None = None

    def of_kind(self, kind: Kind) -> list[Problem]:
        return [problem for problem in self.problems if problem.kind == kind]

    def paths(self, problem: Problem) -> list[str]:
        return [problem.left_out] if problem.left_out else list(map(self.found.name_of, problem.rows))

    def classes(self) -> list[dict[str, Any]]:
        """`name`, `total`, and the count in each split that the source gives."""
        return [
            {"name": name, "total": sum(row), **dict(zip(SPLITS, row, strict=True))}
            for name, row in zip(self.found.classes, split_counts(self.found).tolist(), strict=True)
        ]

    def table_of(self, classes: list[dict[str, Any]]) -> Table:
        """Of some of `classes`, with the splits that the source has, if it has several."""
        splits = [SPLITS[split] for split in np.unique(self.found.splits).tolist()]
        return Table.of(
            classes, {"name": "{}"} | dict.fromkeys(["total", *splits * (len(splits) > 1)], COUNT)
        )

    def sizes(self) -> list[dict[str, int]]:
        """`width`, `height` and `count` before resizing, commonest first."""
        sizes = Counter(zip(*self.found.sizes.T.tolist(), strict=True))
        return [{"width": w, "height": h, "count": count} for (w, h), count in sizes.most_common()]

    def as_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "images": len(self.found.labels),
            "groups": len(np.unique(self.groups)),
            "classes": self.classes(),
            "sizes": self.sizes(),
            "problems": [
                {"kind": problem.kind, "paths": self.paths(problem), "detail": problem.detail}
                | ({} if problem.suggested is None else {"suggested": self.found.classes[problem.suggested]})
                for problem in self.problems
            ],
            "notes": self.notes + ([self.unexamined] if self.unexamined else []),
            "labels_examined": not self.unexamined,
            "manifest": self.manifest and str(self.manifest),
        }


def agreement_of(labels: NDArray[np.int64], answers: NDArray[np.int64]) -> float:
    """Cohen's kappa: 0 by chance, and 1 at best."""
    chance = np.bincount(labels, minlength=answers.max() + 1)[answers].mean() / len(labels)
    return float((np.mean(labels == answers) - chance) / max(1 - chance, 1e-9))


def best_of_each_class(
    rows: NDArray[np.intp], labels: NDArray[np.int64], groups: NDArray[np.int64], merits: NDArray[Any]
) -> dict[int, list[int]]:
    """Two rows, of different groups."""
    best: dict[int, dict[int, int]] = {}
    order = np.argsort(-merits, kind="stable")
    for label, group, row in zip(*(each[order].tolist() for each in (labels, groups, rows)), strict=True):
        if len(chosen := best.setdefault(label, {})) < 2:
            chosen.setdefault(group, row)
    return {label: list(chosen.values()) for label, chosen in best.items()}


def split_counts(found: Collection) -> NDArray[np.intp]:
    """Classes × splits."""
    shape = len(found.classes), len(SPLITS)
    return np.bincount(found.labels * shape[1] + found.splits, minlength=shape[0] * shape[1]).reshape(shape)


def repeated(keys: NDArray[Any]) -> list[tuple[int, ...]]:
    """The rows of each key that occurs more than once."""
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    ends = starts + counts
    return [tuple(order[a:b].tolist()) for a, b in zip(starts[counts > 1], ends[counts > 1], strict=True)]
