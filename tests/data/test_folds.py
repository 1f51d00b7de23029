import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold

from imgcls.core.errors import SettingError
from imgcls.data.folds import make_folds


def class_counts(labels, folds):
    counts = np.zeros((labels.max() + 1, folds.max() + 1), int)
    np.add.at(counts, (labels, folds), 1)
    return counts


@pytest.mark.parametrize(("rows", "count"), [(5000, 5), (103, 5), (7, 7), (11, 2), (29, 10)])
def test_contiguous_is_array_split(rows, count):
    folds = make_folds(
        np.arange(rows) % 2, np.random.default_rng(0).permutation(rows), count, "contiguous", 0
    )
    expected = [fold for fold, part in enumerate(np.array_split(range(rows), count)) for _ in part]
    assert folds.tolist() == expected


@pytest.mark.parametrize("count", [2, 5, 7, 103])
def test_stratified_is_as_even_as_can_be_and_follows_the_seed(count):
    labels = np.repeat(np.arange(5), [50, 31, 13, 6, 3])
    folds, again, other = (
        make_folds(labels, np.arange(103), count, "stratified", seed) for seed in (0, 0, 1)
    )
    assert np.ptp(class_counts(labels, folds), axis=1).max() <= 1
    assert np.ptp(np.bincount(folds, minlength=count)) <= 1
    assert folds.tolist() == again.tolist() != other.tolist()


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12), st.sampled_from([1, 1, 2, 30])), min_size=1),
    st.integers(2, 8),
    st.sampled_from(["stratified", "contiguous"]),
)
def test_groups_stay_whole_and_no_fold_is_empty(runs, count, split):
    labels, groups, lengths = np.array(runs).T
    labels, groups = labels.repeat(lengths), groups.repeat(lengths)
    if len(set(groups)) < count:
        with pytest.raises(SettingError, match=r"crossval\.folds"):
            make_folds(labels, groups, count, split, 0)
        return
    folds = make_folds(labels, groups, count, split, 0)
    assert set(folds.tolist()) == set(range(count))
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


@pytest.mark.parametrize("mixed", [False, True])
def test_grouped_folds_are_about_as_even_as_scikit_learns(mixed):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), rng.integers(1, 20, 120))
    labels = rng.choice(4, len(groups), p=[0.6, 0.25, 0.1, 0.05])
    labels = labels if mixed else labels[groups]
    theirs = np.empty_like(labels)
    for fold, (_, rows) in enumerate(StratifiedGroupKFold(5).split(labels, labels, groups)):
        theirs[rows] = fold

    def unevenness(folds):
        return (class_counts(labels, folds) / np.bincount(labels)[:, None]).std(axis=1).mean()

    assert unevenness(make_folds(labels, groups, 5, "stratified", 0)) < unevenness(theirs) + 0.003


def test_a_class_smaller_than_the_folds_is_said(capsys):
    labels = np.array([0] * 10 + [2] * 3)
    folds = make_folds(labels, np.arange(13), 5, "stratified", 0)
    assert len(set(folds[10:].tolist())) == 3
    assert (
        "training rows, 1 class has fewer images or groups than the 5 folds (as few as 3)"
        in capsys.readouterr().err
    )
