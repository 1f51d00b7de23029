"""What an audit gives."""

from collections import Counter
from dataclasses import dataclass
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
