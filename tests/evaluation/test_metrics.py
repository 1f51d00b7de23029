import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.utils.class_weight import compute_sample_weight

from imgcls.evaluation import metrics
from imgcls.evaluation.metrics import ClassCounts
from imgcls.evaluation.scores import Scores
from tests.evaluation.samples import answers_of


def test_scores_equal_scikit_learns():
    truth, predicted = np.random.default_rng(0).choice(4, (2, 200), p=[0.5, 0.3, 0.15, 0.05])
    scores = Scores(answers_of(truth, predicted), list("abcde"), "accuracy")
    np.testing.assert_array_equal(
        scores.confusion, reference.confusion_matrix(truth, predicted, labels=range(5))
    )
    expected = np.transpose(reference.precision_recall_fscore_support(truth, predicted))
    np.testing.assert_allclose(
        [[s.precision, s.recall, s.f1, s.total] for s in scores.per_class[:4]], expected
    )
    assert (scores.per_class[4].recall, scores.untested_classes) == (None, ["e"])
    assert scores.balanced_accuracy.value == pytest.approx(
        reference.balanced_accuracy_score(truth, predicted)
    )
    assert scores.macro_f1 == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    np.testing.assert_allclose(metrics.balanced_weights(truth), compute_sample_weight("balanced", truth))


def test_a_class_that_some_folds_lack_still_counts_in_full():
    folds = [np.array([0, 0, 0]), np.array([0, 0, 1])]
    counts = ClassCounts.stacked([ClassCounts.of(truth, 0 * truth, 2) for truth in folds])
    assert counts.score("balanced_accuracy") == 0.5


def test_imbalance_starts_past_two_to_one():
    assert [metrics.is_imbalanced(np.repeat([0, 2], [n, 10])) for n in (20, 21)] == [False, True]


def test_confused_pairs_are_the_matrix_off_its_diagonal():
    truth, predicted = np.random.default_rng(0).integers(0, 5, (2, 100))
    pairs, matrix = metrics.confused_pairs(truth, predicted), reference.confusion_matrix(truth, predicted)
    assert pairs[:, 2].tolist() == sorted(matrix[pairs[:, 0], pairs[:, 1]], reverse=True)
    assert pairs[:, 2].sum() == (truth != predicted).sum()
