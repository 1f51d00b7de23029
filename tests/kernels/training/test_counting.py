from dataclasses import replace

import numpy as np
import pytest

from imgcls.core.matrix import Matrix
from imgcls.kernels.training import trainer
from imgcls.models.linear import Svm
from tests.models.references import training_set

RATE = 1e-3


def pixels(kind, rows, width, classes, bias_trick):
    """`white` has the largest sums: every byte is 255, and all rows but one have one label."""
    rng = np.random.default_rng(0)
    values, labels = rng.integers(0, 256, (rows, width), np.uint8), rng.integers(classes, size=rows)
    if kind == "white":
        values[:], labels[:-1] = 255, 0
    shift, scale = 100 * rng.random(width, np.float32), rng.random(width, np.float32) / 100
    return training_set(Matrix(values, np.arange(rows), shift, scale, bias_trick), labels, classes)


def hinge_gradient(data, weights, bias):
    x, true = data.x.dense(np.float64), (np.arange(len(data.x)), data.labels)
    scores = x @ weights + bias
    slopes = (scores - scores[true][:, None] + 1 > 0).astype(np.float64)
    slopes[true] -= slopes.sum(axis=1)
    return x.T @ slopes / len(x)


@pytest.mark.parametrize("bias_trick", [False, True])
@pytest.mark.parametrize(("kind", "init_scale"), [("noise", 0.3), ("white", 1e-9)])
@pytest.mark.parametrize(
    ("rows", "width", "classes"),
    [(2, 1, 2), (41, 64, 3), (200, 131, 10), (257, 70, 257), (258, 70, 10), (9, 70, 259)],
)
def test_a_hinge_step_on_bytes_follows_the_float64_gradient(
    kind, init_scale, rows, width, classes, bias_trick
):
    data = pixels(kind, rows, width, classes, bias_trick)
    options = {"solver": "sgd", "steps": 1, "batch_size": rows, "reg": 0, "init_scale": init_scale}
    heads = [Svm(learning_rate=rate, **options) for rate in (1e-30, RATE)]
    before, after = (fitted.arrays for fitted in Svm.fit_together(heads, data, 0))
    expected = hinge_gradient(data, before["weights"], before["bias"])
    np.testing.assert_allclose((before["weights"] - after["weights"]) / RATE, expected, rtol=1e-4, atol=3e-4)


def test_counting_is_used_for_bytes_alone_and_threads_change_no_bit(monkeypatch):
    data, asked, new_counters = pixels("noise", 600, 900, 10, True), [], trainer.new_counters
    monkeypatch.setattr(
        trainer, "new_counters", lambda *sizes: asked.append(sizes[0]) or new_counters(*sizes)
    )
    grid = [Svm(solver="sgd", learning_rate=rate, steps=20, init_scale=0.01) for rate in (1e-3, 3e-3, 1e-2)]
    results = []
    for threads in ("1", "2", "4"):
        monkeypatch.setenv("IMGCLS_THREADS", threads)
        results += [
            grid[2].fit(data, 0).arrays["weights"],
            Svm.fit_together(grid, data, 0)[2].arrays["weights"],
        ]
    np.testing.assert_array_equal(results[1:], results[:-1])
    grid[0].fit(replace(data, x=replace(data.x, values=data.x.values.astype(np.float32))), 0)
    assert asked == [1, 1, 2, 2, 4, 4, 0]
