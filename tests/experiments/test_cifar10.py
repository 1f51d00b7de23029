"""The k-NN counts on the real CIFAR-10, as exact arithmetic gives them."""

import pytest

pytestmark = pytest.mark.usefixtures("cifar10")

FOLDS = {
    1: [263, 257, 264, 278, 266],
    3: [239, 249, 240, 266, 254],
    5: [248, 266, 280, 292, 280],
    8: [262, 282, 273, 290, 273],
    10: [265, 296, 276, 284, 280],
    12: [260, 295, 279, 283, 280],
    15: [252, 289, 278, 282, 274],
    20: [270, 279, 279, 282, 285],
    50: [271, 288, 278, 269, 266],
    100: [256, 270, 263, 256, 263],
}


def test_the_fifty_fold_counts_and_the_refit(cli_json):
    sweep = cli_json("crossval", "knn")
    counts = {
        c["params"]["model.k"]: [round(a * 1000) for a in c["fold_accuracies"]] for c in sweep["candidates"]
    }
    assert counts == FOLDS
    assert sweep["best"]["params"] == {"model.k": 10}
    assert cli_json("eval")["correct"] == 141


@pytest.mark.parametrize(
    ("preset", "metric", "k", "correct"),
    [
        ("knn", "l2", 1, 137),
        ("knn", "l2", 5, 139),
        ("knn", "l2", 10, 141),
        ("knn", "l1", 1, 145),
        ("knn", "l1", 5, 151),
        ("knn", "l1", 10, 139),
        ("knn-full", "l2", 1, 3539),
        ("knn-full", "l1", 1, 3859),
    ],
)
def test_the_test_counts(cli_json, preset, metric, k, correct):
    cli_json("train", preset, "--set", f"model.metric={metric}", "--set", f"model.k={k}")
    assert cli_json("eval")["correct"] == correct


def test_centring_scaling_and_the_bias_trick_move_no_neighbour(cli_json):
    cli_json("train", "knn", "--set", "preprocessing={subtract_mean: true, scale: range, bias_trick: true}")
    assert cli_json("eval")["correct"] == 141
