import itertools

import numpy as np
import pytest
from scipy.stats import binomtest

from imgcls.evaluation.scores import Estimate
from imgcls.evaluation.significance import grouped_interval, holm, lead_interval, paired_test


@pytest.mark.parametrize(("correct", "total"), [(141, 500), (0, 7), (7, 7), (3539, 10000), (1, 1)])
def test_the_interval_of_independent_rows_is_scipys_wilson_interval(correct, total):
    expected = binomtest(correct, total).proportion_ci(method="wilson")
    rows = np.arange(total)
    assert grouped_interval(rows < correct, rows) == pytest.approx(tuple(expected))


def test_copies_add_nothing():
    rows = np.arange(50)
    assert grouped_interval((rows < 30).repeat(8), rows.repeat(8)) == pytest.approx(
        grouped_interval(rows < 30, rows)
    )


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy"])
@pytest.mark.parametrize(
    ("count", "accuracy", "likeness"), [(15, 0.7, 0.5), (40, 0.95, 0.8), (100, 0.6, 0.1)]
)
def test_the_interval_covers_the_truth_on_grouped_images(metric, count, accuracy, likeness):
    rng, covered, widths = np.random.default_rng(0), 0, []
    for _ in range(300):
        groups = np.repeat(np.arange(count), rng.geometric(1 / 8, count))
        weight = 1 / likeness - 1
        right = rng.random(len(groups)) < rng.beta(weight * accuracy, weight * (1 - accuracy), count)[groups]
        low, high = Estimate.of(metric, (groups % 5 == 0) * 1, right, groups).interval
        covered += low <= accuracy <= high
        widths.append(high - low)
    assert covered >= 0.92 * 300
    assert np.mean(widths) < 7 * np.sqrt(accuracy * (1 - accuracy) / count)


@pytest.mark.parametrize(("first", "second"), [(12, 3), (5, 5), (0, 9), (480, 540), (0, 0)])
def test_the_paired_test_of_independent_rows_is_the_exact_binomial_test(first, second):
    a = np.repeat([True, False, True, False], [first, second, 20, 4])
    b = np.repeat([False, True, True, False], [first, second, 20, 4])
    expected = binomtest(first, first + second).pvalue if first + second else 1
    assert paired_test(a, b, np.arange(len(a))) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_paired_test_equals_trying_every_sign_of_every_group(seed):
    rng = np.random.default_rng(seed)
    groups, first, second = rng.integers(0, 10, 60), rng.random(60) < 0.7, rng.random(60) < 0.5
    leads = np.bincount(groups, first * 1 - second, 10)
    sums = np.array(list(itertools.product((-1, 1), repeat=10))) @ leads
    assert paired_test(first, second, groups) == pytest.approx(np.mean(np.abs(sums) >= abs(leads.sum())))


def test_the_interval_of_a_lead_covers_the_truth():
    rng, groups = np.random.default_rng(0), np.arange(300) // 6
    intervals = [
        lead_interval(*(rng.random((2, 50)) < [[0.8], [0.7]])[:, groups], groups) for _ in range(300)
    ]
    assert 0.92 <= np.mean([low <= 0.1 <= high for low, high in intervals]) < 0.99


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])
