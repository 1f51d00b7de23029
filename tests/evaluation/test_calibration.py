import numpy as np
import pytest

from imgcls.evaluation.calibration import Calibration, calibration_error


def drawn(classes, seed):
    """True probabilities, and a class drawn from each row of them."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(20_000, classes))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), truth


@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("stretch", [0.01, 30])
def test_stretched_margins_give_back_the_true_probabilities(classes, stretch):
    true, truth = drawn(classes, 0)
    scores = stretch * np.log(true) + 7
    found = Calibration.fit(scores, "margins", truth).probabilities(scores, "margins")
    assert np.abs(found - true).mean() < 0.01
    assert (found.argmax(axis=1) == true.argmax(axis=1)).all()


def test_the_answers_probability_holds_where_the_other_classes_follow_another_law():
    true, truth = drawn(10, 1)
    others = np.log(true) - np.log(true.max(axis=1, keepdims=True))
    slipped = np.random.default_rng(2).random(len(truth)) < 0.3
    truth = np.where(slipped, np.argsort(others)[:, -2], truth)
    found = Calibration.fit(others, "margins", truth).probabilities(others, "margins")
    assert calibration_error(found.max(axis=1), others.argmax(axis=1) == truth) < 0.03


def test_no_mistakes_among_few_rows_leave_some_doubt():
    truth = np.arange(18) % 3
    votes = np.eye(3)[truth]
    assert 0.9 < Calibration.fit(votes, "votes", truth).probabilities(votes, "votes").max() < 0.99
