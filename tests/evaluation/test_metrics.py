import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from imgcls.evaluation import metrics


@pytest.mark.parametrize(("correct", "total"), [(141, 500), (0, 7), (7, 7), (3539, 10000), (1, 1)])
def test_the_wilson_interval_equals_scipys(correct, total):
    expected = binomtest(correct, total).proportion_ci(method="wilson")
    assert metrics.wilson_interval(correct, total) == pytest.approx(tuple(expected))


def test_class_scores_equal_scikit_learns():
    truth, predicted = np.random.default_rng(0).integers(0, 4, (2, 200))
    confusion = metrics.confusion_matrix(truth, predicted, 5)
    np.testing.assert_array_equal(confusion, reference.confusion_matrix(truth, predicted, labels=range(5)))
    scores = metrics.class_scores(confusion, list("abcde"))
    expected = np.transpose(reference.precision_recall_fscore_support(truth, predicted))
    np.testing.assert_allclose(
        [[s["precision"], s["recall"], s["f1"], s["total"]] for s in scores[:4]], expected
    )
    assert scores[4]["recall"] is None
    assert metrics.balanced_accuracy(scores) == pytest.approx(
        reference.balanced_accuracy_score(truth, predicted)
    )


@pytest.mark.parametrize(("first", "second"), [(12, 3), (5, 5), (0, 9), (480, 540), (0, 0)])
def test_mcnemar_is_the_exact_binomial_test(first, second):
    a = np.repeat([True, False, True, False], [first, second, 20, 4])
    b = np.repeat([False, True, True, False], [first, second, 20, 4])
    expected = binomtest(first, first + second).pvalue if first + second else 1
    assert metrics.mcnemar(a, b) == pytest.approx((first, second, expected))
