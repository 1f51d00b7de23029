"""The rows of a format-1 run, which did not save them: they followed from the data by a rule, given here."""

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import TEST, TRAIN, VALIDATION, Collection, Dataset
from imgcls.data.load import plain_groups
from imgcls.data.remembered import RememberedRows
from imgcls.data.settings import DataSettings
from imgcls.data.splits import draw, group_keys
from imgcls.rundir.run import Run

_TEST_DRAWS = int(0.2 * np.iinfo(np.uint64).max)


def redrawn_rows(run: Run, found: Collection, settings: DataSettings) -> RememberedRows | None:
    """None if the data has changed, since the rule would then pick other rows."""
    groups, seed, splits = plain_groups(found), settings.split_seed, found.splits.copy()
    keys, given_train = group_keys(found, groups), splits == TRAIN
    if not (splits == TEST).any():
        splits[given_train & (draw(keys, seed, "test") < _TEST_DRAWS)] = TEST
    order = np.argsort(draw(found.originals, seed, "order"), kind="stable")
    pool, validation, test = (order[splits[order] == split] for split in (TRAIN, VALIDATION, TEST))
    validation = validation[~np.isin(groups[validation], groups[given_train])][: settings.validation]
    if settings.validation and not len(validation):
        held = _whole_groups(groups[pool], draw(keys[pool], seed, "validation"), settings.validation)
        pool, validation = pool[~held], pool[held]
    dataset = Dataset(found, groups, groups, pool[: settings.train], validation, test[: settings.test])
    rows = RememberedRows.of(dataset)
    # The fingerprint leaves out the splits and groups that a manifest gives.
    same_rows = not run.has_model or np.array_equal(rows.ids[rows.splits == TRAIN], _training_ids(run))
    return rows if dataset.fingerprint == run.record.data.fingerprint and same_rows else None


def recorded_rows(run: Run) -> RememberedRows:
    """As much as the run's model and evaluations tell, with no need of the data."""
    trained = _training_ids(run) if run.has_model else np.empty(0, np.uint64)
    parts = [(TRAIN, trained, trained, np.zeros(len(trained), np.int64))]
    for split, name in ((VALIDATION, "validation"), (TEST, "test")):
        if name in run.evaluation_names():
            answers = run.evaluation(name).answers
            own = 1 + sum(len(part[1]) for part in parts) + np.arange(len(answers.ids))
            parts.append((split, answers.ids, answers.originals, np.where(answers.repeated, 0, own)))
    splits = np.concatenate([np.full(len(part[1]), part[0], np.int8) for part in parts])
    ids, files, groups = (np.concatenate([part[column] for part in parts]) for column in (1, 2, 3))
    nothing = np.zeros(len(ids), np.uint64)
    return RememberedRows(
        [""] * len(ids), splits, ids, files, nothing, groups, groups, nothing, np.empty((0, 0), np.uint8)
    )


def _training_ids(run: Run) -> NDArray[np.uint64]:
    return run.load_model(checked=False)[1]["training"]["ids"]


def _whole_groups(groups: NDArray[np.int64], draws: NDArray[np.uint64], wanted: int) -> NDArray[np.bool_]:
    names, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    taken, left = [], wanted
    for group in np.argsort(draws[first], kind="stable").tolist():
        if sizes[group] <= left:
            taken.append(group)
            left -= sizes[group]
    return np.isin(groups, names[taken or [int(sizes.argmin())]])
