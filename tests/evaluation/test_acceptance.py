import numpy as np

from imgcls.evaluation.acceptance import TrackRecord


def record(seed, count=3000, copies=1):
    """Answers that are right as often as they say."""
    rng = np.random.default_rng(seed)
    confidence = (1 - 0.5 * rng.random(count) ** 2).astype(np.float32)
    columns = confidence, rng.random(count) < confidence, np.arange(count)
    return TrackRecord(*(column.repeat(copies) for column in columns))


def test_the_accuracy_holds_and_most_of_what_could_be_accepted_is():
    new = np.sort(record(99, 100_000).confidence)[::-1]
    best = np.mean(np.cumsum(new, dtype=float) / np.arange(1, len(new) + 1) >= 0.95)
    chosen = [record(seed).acceptance(0.95) for seed in range(200)]
    assert sum(new[each.accepts(new)].mean() >= 0.95 for each in chosen) >= 190
    assert np.mean([each.accepts(new).mean() for each in chosen]) > 0.8 * best
    assert all(abs(each.accepts(new).mean() - each.expected_share) < 0.04 for each in chosen)


def test_copies_of_a_row_add_no_evidence():
    once, often = (record(0, 200, copies).acceptance(0.99) for copies in (1, 30))
    assert (once.threshold, often.threshold, often.expected_share) == (None, None, 0)
    assert abs(once.highest_supported - often.highest_supported) < 0.01
    assert not often.accepts(np.ones(3, np.float32)).any()
    assert record(0, 200).acceptance(once.highest_supported).threshold is not None


def test_equal_probabilities_are_accepted_together_or_not_at_all():
    tied = TrackRecord(np.ones(1000, np.float32), np.arange(1000) < 900, np.arange(1000))
    assert tied.acceptance(0.95).threshold is None
    assert tied.acceptance(0.85).expected_share == 1
