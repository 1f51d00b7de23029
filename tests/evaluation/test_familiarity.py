import numpy as np
import pytest

from imgcls.core.matrix import Matrix
from imgcls.evaluation.familiarity import Familiarity


def rows(labels, width, seed):
    centres = np.random.default_rng(0).normal(size=(9, width))
    values = centres[labels] + np.random.default_rng(seed).normal(size=(len(labels), width))
    return Matrix.of(values.astype(np.float32))


@pytest.mark.parametrize(("count", "width"), [(150, 1000), (900, 40), (5000, 500)])
def test_other_classes_are_marked_and_few_known_rows(count, width):
    labels, new = np.arange(count) % 3, np.arange(1500) % 3
    fitted = Familiarity.fit(rows(labels, width, 1), labels, np.arange(count))
    assert 0 < fitted.unfamiliar(rows(new, width, 2)).mean() < 0.07
    assert fitted.unfamiliar(rows(new + 3, width, 2)).mean() > 0.9
    assert sum(array.nbytes for array in vars(fitted).values()) < 700_000


def test_copies_do_not_make_new_rows_seem_strange():
    labels, new = np.arange(100) % 2, np.arange(1000) % 2
    groups = np.arange(100).repeat(8)
    fitted = Familiarity.fit(rows(labels, 300, 1).select(groups), labels[groups], groups)
    assert fitted.unfamiliar(rows(new, 300, 2)).mean() < 0.08


@pytest.mark.parametrize("values", [np.eye(2), np.zeros((8, 3)), np.eye(2)[[0, 1] * 6] * 1e6])
def test_sets_with_no_spread_know_their_own_rows(values):
    x, count = Matrix.of(values), len(values)
    assert not Familiarity.fit(x, np.arange(count) % 2, np.arange(count)).unfamiliar(x).any()
