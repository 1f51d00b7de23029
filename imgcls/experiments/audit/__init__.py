"""`imgcls check`: what a data set holds, and what in it would make a score misleading."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.config.load import data_settings
from imgcls.config.overrides import Overrides
from imgcls.data.dataset import TRAIN, Collection, Dataset
from imgcls.data.grouping import group_rows
from imgcls.data.load import groups_of
from imgcls.data.notices import some_of
from imgcls.data.readers.source import read_source
from imgcls.data.settings import NAMED_SETS, DataSettings
from imgcls.data.splits import official_splits, seeded_splits
from imgcls.experiments.audit.examination import examine
from imgcls.experiments.audit.findings import KINDS, Audit, Problem, split_counts
from imgcls.experiments.audit.manifest import require_files, require_writable, write_manifest
from imgcls.experiments.audit.structure import blank_rows, class_problems, copy_problems
from imgcls.experiments.crossval.out_of_fold import USUAL_FOLDS

Numbers = NDArray[np.int64]


def audit(
    data: Any, overrides: Overrides = (), embeddings: bool | None = None, manifest: Path | None = None
) -> Audit:
    """`embeddings` is by default true for users' own images, and false for a public set."""
    settings = data_settings(data, overrides)
    if manifest:
        require_writable(manifest)
    found = read_source(settings)
    if manifest:
        require_files(found, settings.source)
    dataset, pictures = _grouped(found, settings)
    counted = (settings.train, settings.validation, settings.test) != (None, None, None)
    split = _split(dataset, settings) if manifest or counted else dataset
    chosen = np.concatenate(list(split.splits.values())) if counted else dataset.train

    blanks = blank_rows(found.samples)
    examination = examine(
        replace(dataset, train=np.setdiff1d(chosen, blanks).astype(np.intp)),
        _reason_against(embeddings, settings.source),
    )
    problems = [
        *(Problem("unreadable", reason, left_out=path) for path, reason in found.unreadable),
        *(Problem("unlabelled", reason, left_out=path) for path, reason in found.unlabelled),
        *class_problems(found, settings.source),
        *copy_problems(found, pictures),
        *(Problem("blank", "all one colour", (row,)) for row in blanks),
        *examination.problems,
    ]
    notes = _notes(dataset) + examination.notes
    if len(chosen) < len(found.labels) and not examination.unexamined:
        notes.append(f"Only the labels of the {len(chosen):,} rows that the settings choose were examined.")
    result = Audit(
        settings.source,
        found,
        dataset.groups,
        dataset.copies,
        sorted(problems, key=lambda problem: KINDS.index(problem.kind)),
        notes,
        examination.unexamined,
        examination.typical,
        manifest,
    )
    if manifest:
        write_manifest(manifest, result, split, settings)
    return result


def _reason_against(embeddings: bool | None, source: str) -> str | None:
    if embeddings is None and source in NAMED_SETS:
        return "a public set is embedded only on request, with --embeddings."
    return "embeddings were turned off." if embeddings is False else None


def _grouped(found: Collection, settings: DataSettings) -> tuple[Dataset, Numbers]:
    """Every row as a training row, in the groups that the splits use; and the copies of each picture."""
    if settings.source in NAMED_SETS:  # their official splits heed no groups
        grouping = group_rows(found)
        groups, copies = grouping.lookalikes, grouping.copies
    else:
        groups, copies = groups_of(found, settings)
    unnamed = replace(found, given_groups=None)
    pictures = copies if found.given_groups is None else groups_of(unnamed, settings)[1]
    none = np.empty(0, np.intp)
    return Dataset(found, groups, copies, none, none, none).all_training(), pictures


def _split(dataset: Dataset, settings: DataSettings) -> Dataset:
    """As `baseline` would split it, if it could."""
    found = dataset.found
    if len(found.classes) < 2 or not (found.splits == TRAIN).any():
        return dataset
    train, validation, test = (
        official_splits(found, settings)
        if settings.source in NAMED_SETS
        else seeded_splits(found, dataset.groups, dataset.copies, settings, needs_validation=False)
    )
    return replace(dataset, train=train, validation=validation, test=test)


def _notes(dataset: Dataset) -> list[str]:
    found, groups, notes = dataset.found, dataset.groups, []
    trained = zip(found.classes, split_counts(found)[:, TRAIN].tolist(), strict=True)
    if small := [name for name, count in trained if 0 < count < USUAL_FOLDS]:
        notes.append(f"Fewer training images than {USUAL_FOLDS} folds: {some_of(small)}.")
    if not np.array_equal(groups, dataset.copies):
        notes.append(f"With their look-alikes, the images form {len(np.unique(groups)):,} groups.")
        training = found.splits == TRAIN
        alike = np.isin(groups, groups[training]) & ~np.isin(dataset.copies, dataset.copies[training])
        if count := np.count_nonzero(alike & ~training):
            notes.append(f"Held-out images that look like training images, but are no copies: {count:,}.")
    return notes
