import math

import numpy as np
import pytest

from imgcls.core.errors import DivergedError, SettingError
from imgcls.kernels.training import team
from imgcls.models.linear import Softmax, Svm
from imgcls.models.solvers.batches import BatchOrder, stopping_split
from imgcls.models.two_layer import TwoLayer
from tests.models.references import accuracy, blobs, objective, objective_and_gradients, training_set

NO_MOVE = 1e-30
NET = {"hidden": 7, "dropout": 0}
MODELS = [(Svm, {"delta": 1.5}), (Softmax, {}), (TwoLayer, NET), (TwoLayer, NET | {"loss": "svm"})]


def learned(kind, data, **options):
    arrays = kind(**{"solver": "sgd", "init_scale": 0.3} | options).fit(data, 0).arrays
    return {name: array.astype(np.float64) for name, array in arrays.items() if name not in ("seen", "reg")}


def gradients(*arguments):
    return objective_and_gradients(*arguments)[1]


@pytest.mark.parametrize(("kind", "options"), MODELS)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("bias_trick", [False, True])
def test_a_step_follows_the_reference_gradient(kind, options, penalty, bias_trick):
    data, rate = blobs(rows=21, width=4, classes=6, bias_trick=bias_trick), 1e-3
    options = options | {"steps": 1, "reg": 0.1, "penalty": penalty}
    before = learned(kind, data, learning_rate=NO_MOVE, **options)
    after = learned(kind, data, learning_rate=rate, **options)
    expected = gradients(before, data, kind(**options).hinge_margin(), 0.1, penalty)
    if bias_trick:
        expected["hidden_bias" if kind is TwoLayer else "bias"] *= 0
    for name, gradient in expected.items():
        np.testing.assert_allclose((before[name] - after[name]) / rate, gradient, atol=2e-4, err_msg=name)


@pytest.mark.parametrize(("kind", "options"), [MODELS[1], MODELS[2]])
@pytest.mark.parametrize("solver", ["sgd", "momentum", "adam"])
@pytest.mark.parametrize("schedule", [{"schedule": "cosine"}, {"schedule": "constant", "rate_decay": 0.5}])
def test_optimisers_and_schedules_follow_their_formulas(kind, options, solver, schedule):
    data, steps = blobs(rows=12, width=3), 4
    options = options | schedule | {"solver": solver, "reg": 0.05, "weight_decay": 0.2, "momentum": 0.8}
    arrays = learned(kind, data, learning_rate=NO_MOVE, steps=1, **options)
    means, squares = dict.fromkeys(arrays, 0), dict.fromkeys(arrays, 0)
    for t in range(steps):
        rate = 0.02 * (0.5**t if "rate_decay" in schedule else (1 + math.cos(math.pi * t / steps)) / 2)
        for name, gradient in gradients(arrays, data, 0, 0.05).items():
            means[name] = 0.8 * means[name] + gradient
            squares[name] = 0.999 * squares[name] + 0.001 * gradient**2
            adam = (
                0.2
                * means[name]
                / (1 - 0.8 ** (t + 1))
                / (np.sqrt(squares[name] / (1 - 0.999 ** (t + 1))) + 1e-8)
            )
            kept = 1 - rate * 0.2 * name.endswith("weights")
            arrays[name] = (
                kept * arrays[name] - rate * {"sgd": gradient, "momentum": means[name], "adam": adam}[solver]
            )
    for name, array in learned(kind, data, learning_rate=0.02, steps=steps, **options).items():
        np.testing.assert_allclose(array, arrays[name], atol=2e-5, err_msg=name)


def test_dropout_silences_its_share_and_scales_up_the_rest():
    data = training_set(np.ones((2, 3), np.float32), [0, 1])
    options = {"hidden": 4000, "steps": 1, "batch_size": 1, "reg": 0, "init_scale": 0.01}
    before = learned(TwoLayer, data, learning_rate=NO_MOVE, **options)["hidden_bias"]
    plain, dropped = (
        learned(TwoLayer, data, learning_rate=0.01, dropout=share, **options)["hidden_bias"] - before
        for share in (0, 0.25)
    )
    active, kept = np.abs(plain) > 1e-20, np.abs(dropped) > 1e-20
    assert kept.sum() / active.sum() == pytest.approx(0.75, abs=0.03)
    np.testing.assert_allclose(dropped[kept] / plain[kept], 1 / 0.75, rtol=0.02)


@pytest.mark.parametrize(("kind", "options"), MODELS)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_the_history_starts_at_the_objective_of_the_first_weights(kind, options, penalty):
    data = blobs(rows=30)
    options = options | {"solver": "sgd", "reg": 0.1, "penalty": penalty, "init_scale": 0.3}
    first = learned(kind, data, learning_rate=NO_MOVE, steps=1, **options)
    history = kind(learning_rate=0.01, steps=95, **options).fit(data, 0).history
    assert history["loss"][0] == pytest.approx(
        objective(first, data, kind(**options).hinge_margin(), 0.1, penalty)
    )
    assert history["step"] == history["epoch"] == [1, *range(10, 100, 10), 95]
    assert history["loss"][-1] < history["loss"][0]
    assert history["train_accuracy"][-1] > history["train_accuracy"][0]


@pytest.mark.parametrize("kind", [Svm, Softmax])
@pytest.mark.parametrize("solver", ["sgd", "momentum", "adam"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_automatic_rates_reach_the_minimum_of_the_stated_objective(kind, solver, penalty):
    data = blobs(rows=300)
    data.x.values[:] *= np.linspace(1, 3, 12, dtype=np.float32)
    best, found = (
        objective(
            kind(solver=name, reg=0.05, penalty=penalty).fit(data, 0).arrays,
            data,
            kind().hinge_margin(),
            0.05,
            penalty,
        )
        for name in ("lbfgs", solver)
    )
    assert found == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("model", [Softmax(solver="momentum"), Svm(solver="adam"), TwoLayer(hidden=20)])
def test_l1_gives_exact_zeros(model):
    data = blobs(rows=400, width=40, noise=1.0)
    model = model.model_copy(update={"penalty": "l1", "reg": 0.03, "batch_size": 400})
    fitted = model.fit(data, 0)
    assert np.mean(fitted.arrays.get("hidden_weights", fitted.arrays["weights"]) == 0) > 0.4
    assert accuracy(model, fitted, data) > 0.95


@pytest.mark.parametrize("rate", [30.0, 1e30])
@pytest.mark.parametrize("steps", [1, 60])
@pytest.mark.parametrize("kind", [Svm, Softmax, TwoLayer])
def test_an_exploded_loss_is_divergence_even_if_finite(kind, rate, steps):
    with pytest.raises(DivergedError, match=r"Lower model\.learning_rate"):
        kind(solver="sgd", learning_rate=rate, reg=0, steps=steps).fit(blobs(noise=6), 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_noisy_but_sound_run_is_not_divergence(seed):
    data = blobs(rows=60, classes=2, seed=seed)
    model = Svm(solver="sgd", batch_size=1, steps=11, learning_rate=0.01)
    assert np.isfinite(model.fit(data, seed).arrays["weights"]).all()


def test_heads_in_a_grid_equal_lone_fits_and_survive_a_diverged_one():
    data = blobs(rows=500, width=70, classes=7, noise=5)
    grid = [
        Svm(solver="sgd", learning_rate=rate, reg=reg, delta=delta, steps=50, init_scale=0.01)
        for rate, reg, delta in [(1e-3, 0.1, 1), (1e9, 1, 1), (1e-2, 0, 2), (1e-4, 5, 1)]
    ]
    assert len({model.sharing_key() for model in grid}) == 1
    together = Svm.fit_together(grid, data, 3)
    for index in (0, 2, 3):
        np.testing.assert_array_equal(
            together[index].arrays["weights"], grid[index].fit(data, 3).arrays["weights"]
        )
    assert [labels is None for labels in Svm.predict_together(grid, data, data.x, 3)] == [
        False,
        True,
        False,
        False,
    ]


def test_early_stopping_keeps_the_best_epoch():
    data = blobs(rows=400, width=60, noise=8)
    model = TwoLayer(
        hidden=30, early_stopping=True, patience=3, epochs=200, batch_size=20, stopping_fraction=0.25
    )
    fitted = model.fit(data, 0)
    scores = [value for value in fitted.history["stopping_accuracy"] if not math.isnan(value)]
    assert len(scores) == np.argmax(scores) + 1 + 3 < 200
    _, held = stopping_split(data, 0.25, np.random.default_rng(0).spawn(3)[1])
    assert accuracy(model, fitted, training_set(data.x.select(held), data.labels[held])) == max(scores)


def test_the_stopping_slice_keeps_groups_whole_and_every_class_in_training():
    groups = np.tile(np.arange(61) * 7, 3)
    labels = np.tile(np.append(np.arange(60) % 3, 3), 3)
    data = training_set(np.zeros((183, 2), np.float32), labels, groups=groups)
    kept, held = stopping_split(data, 0.2, np.random.default_rng(0))
    assert not set(groups[kept]) & set(groups[held])
    assert np.bincount(labels[held], minlength=4).tolist() == [12, 12, 12, 0]
    with pytest.raises(SettingError, match="too few"):
        stopping_split(training_set(data.x, labels, groups=labels), 0.2, np.random.default_rng(0))


def test_shuffling_takes_every_row_once_an_epoch():
    order = BatchOrder(10, 4, False, np.random.default_rng(0))
    epochs = np.concatenate([order.take(steps).ravel() for steps in (1, 7, 2)]).reshape(4, 10)
    assert (np.sort(epochs) == np.arange(10)).all()
    assert len({tuple(epoch) for epoch in epochs}) == 4


def test_a_team_finishes_when_its_members_come_one_at_a_time(monkeypatch):
    data, model = blobs(rows=400, width=200), TwoLayer(hidden=60, steps=20)
    monkeypatch.setenv("IMGCLS_THREADS", "4")
    monkeypatch.setattr("imgcls.kernels.training.trainer.core_count", lambda: 4)
    expected = model.fit(data, 0).arrays["weights"]
    monkeypatch.setattr(
        team, "map_threads", lambda work, members: [work(member) for member in reversed(members)]
    )
    np.testing.assert_array_equal(model.fit(data, 0).arrays["weights"], expected)
