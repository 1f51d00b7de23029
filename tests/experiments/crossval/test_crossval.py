import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import imgcls
from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
from imgcls.experiments.crossval.tasks import Folds
from imgcls.features.hog import Hog
from imgcls.features.patches import Patches
from imgcls.kernels import search
from imgcls.preprocessing import Preprocessing
from imgcls.rundir import Run
from tests.helpers import noisy_images

pytestmark = pytest.mark.usefixtures("cli")


def sweep(grid, model="knn", **rest):
    return {"data": "digits", "model": model, "crossval": {"grid": grid}} | rest


def record_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)

    def recorded(*arguments, **options):
        calls.append(arguments)
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, recorded)
    return calls


def test_folds_equal_scikit_learns_with_preprocessing_inside_each():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 203)
    x = (rng.standard_t(2, (203, 6)) + labels[:, None]) * rng.uniform(1, 99, 6)
    np.savez("a.npz", x=x, y=labels)
    config = sweep({"model.k": [1, 7]}, data="a.npz", preprocessing={"scale": "standard"})
    result = imgcls.crossval(config, ["crossval.split=contiguous"])
    rows = load_dataset(DataSettings(source="a.npz")).train
    for candidate in result["candidates"]:
        peer = make_pipeline(StandardScaler(), KNeighborsClassifier(candidate["params"]["model.k"]))
        expected = cross_val_score(peer, x[rows], labels[rows], cv=KFold(5))
        assert candidate["fold_accuracies"] == pytest.approx(expected)
        assert (candidate["mean"], candidate["std"]) == pytest.approx((expected.mean(), expected.std()))


@pytest.mark.parametrize(("metric", "scoring"), [("auto", "balanced_accuracy"), ("macro_f1", "f1_macro")])
def test_other_metrics_and_the_out_of_fold_predictions_equal_scikit_learns(metric, scoring):
    labels = np.repeat([0, 1, 2], [200, 60, 40])
    x = np.random.default_rng(0).normal(size=(300, 4)) + labels[:, None] / 2
    np.savez("a.npz", x=x, y=labels)
    config = sweep({"model.k": [1, 7, 31]}, {"type": "knn", "class_weight": "none"}, data="a.npz")
    result = imgcls.crossval(config, {"crossval.split": "contiguous", "crossval.metric": metric})
    rows = load_dataset(DataSettings(source="a.npz")).train
    peers = [KNeighborsClassifier(k) for k in (1, 7, 31)]
    for key, name in (
        ("mean", scoring),
        ("accuracy", "accuracy"),
        ("balanced_accuracy", "balanced_accuracy"),
    ):
        means = [cross_val_score(p, x[rows], labels[rows], cv=KFold(5), scoring=name).mean() for p in peers]
        assert [candidate[key] for candidate in result["candidates"]] == pytest.approx(means)
    assert result["best"]["mean"] == max(candidate["mean"] for candidate in result["candidates"])
    winner = KNeighborsClassifier(result["best"]["params"]["model.k"])
    saved = Run.open(Path(result["run"])).held_out()
    assert saved.rows.tolist() == rows.tolist()
    expected = cross_val_predict(winner, x[rows], labels[rows], cv=KFold(5), method="predict_proba")
    np.testing.assert_allclose(saved.scores, expected, atol=1e-6)


def test_only_the_first_folds_are_scored_on_request():
    every, two = (imgcls.crossval("digits", {"crossval.scored_folds": n})["candidates"][0] for n in (None, 2))
    assert two["fold_accuracies"] == every["fold_accuracies"][:2]


@pytest.mark.parametrize(("setting", "solver"), [([], "lbfgs"), (["model.batch_size=200"], "momentum")])
def test_the_saved_config_holds_what_was_used_and_gives_the_same_model(setting, solver):
    first = imgcls.train("digits", ["model=softmax", "features=[hog]", "data.train=300", *setting])["run"]
    text = Path(first, "config.yaml").read_text()
    assert f"solver: {solver}" in text
    assert all(word in text for word in ["reg: ", "cell: 2", "class_weight: none", "metric: accuracy"])
    assert "auto" not in text and "null" not in text
    weights = [Path(run, "model/model.weights.npy") for run in (first, imgcls.train(first)["run"])]
    np.testing.assert_allclose(*map(np.load, weights), atol=1e-5)


def test_shared_work_is_done_once(monkeypatch, cold_cache):
    searches = record_calls(monkeypatch, search, "nearest")
    fits = record_calls(monkeypatch, Preprocessing, "fit")
    extractions = record_calls(monkeypatch, Hog, "extract")
    grid = {"model.k": [1, 3, 9], "model.metric": ["l1", "l2"], "preprocessing.scale": ["none", "standard"]}
    imgcls.crossval(sweep(grid, features=["hog"]))
    assert len(searches) == 5 * 2 * 2
    assert len(fits) == 5 * 2 + 1
    assert sum(len(samples) for _, _, samples in extractions) == 1437


def test_learned_features_never_see_the_rows_that_a_fold_scores(monkeypatch):
    fits = record_calls(monkeypatch, Patches, "fit")
    config = sweep({"model.k": [1]}, features=[{"type": "patches", "filters": 8}, "hog"], augment="flip")
    imgcls.crossval(config, ["crossval.split=contiguous", "crossval.folds=2", "data.train=100"])
    assert [call[1].rows.tolist() for call in fits] == [[*range(50, 100)], [*range(50)], [*range(100)]]


def test_a_mirror_image_never_crosses_a_fold():
    """The images are symmetric and the labels random, so only a leak could beat chance."""
    half = np.random.default_rng(0).integers(0, 256, (300, 8, 4, 3), np.uint8)
    np.savez("a.npz", x=np.concatenate([half, half[:, :, ::-1]], axis=2), y=np.arange(300) % 5)
    assert imgcls.crossval(sweep({"model.k": [1]}, data="a.npz", augment="flip"))["best"]["mean"] < 0.35


def test_flips_teach_the_mirror_image():
    labels = np.arange(90) % 3
    np.savez("a.npz", x=noisy_images(labels), y=labels)
    run = imgcls.train({"data": "a.npz", "model": "knn", "augment": "flip"})["run"]
    answers = imgcls.load_run(run).explain(noisy_images([0, 1, 2], seed=1)[:, :, ::-1])["predictions"]
    assert [(a["label"], a["neighbours"][0]["mirrored"]) for a in answers] == [(n, True) for n in "012"]


@pytest.mark.parametrize(
    "recipe",
    [
        {"model": "softmax", "preprocessing": {"scale": "standard", "pca": {"components": 5}}},
        {"model": "two_layer", "features": ["hog", "hue_histogram"], "augment": "flip"},
        {"model": "ridge", "features": [{"type": "patches", "filters": 8}]},
    ],
)
def test_validation_and_test_rows_change_nothing_that_is_fitted(recipe):
    labels, saved = np.arange(60) % 3, []
    for seed in (1, 2):
        others = {
            f"x_{split}": noisy_images(labels, seed + n) // seed for n, split in [(10, "val"), (20, "test")]
        }
        train = {"x_train": noisy_images(labels), "y_train": labels}
        np.savez(f"{seed}.npz", **train, **others, y_val=np.roll(labels, seed), y_test=labels)
        result = imgcls.train({"data": f"{seed}.npz", **recipe})
        assert result["validation"]["total"] == 60
        arrays = Path(result["run"], "model").glob("*.npy")  # but for the calibration, which they are for
        held_out = ("calibration", "track_record")
        saved.append({path.name: path.read_bytes() for path in arrays if not path.name.startswith(held_out)})
    assert len(saved[0]) > 3
    assert saved[0] == saved[1]


def test_holdout_scores_what_train_would():
    settings = ["data.validation=300", "crossval.folds=holdout", "augment=flip"]
    result = imgcls.crossval(sweep({"model.k": [1, 40]}), settings)
    alone = imgcls.train("digits", [*settings, "model.k=40"])["validation"]
    assert result["candidates"][1]["fold_accuracies"] == [alone["accuracy"]]
    with pytest.raises(ConfigError, match=r"Set data\.validation"):
        imgcls.crossval("digits", ["crossval.folds=holdout"])


def test_the_first_of_equals_wins_and_edges_are_named():
    result = imgcls.crossval(sweep({"model.k": [200, 9, 50], "preprocessing.bias_trick": [True, False]}))
    assert result["best"] == result["candidates"][2]
    assert result["edges"] == {"model.k": "lowest"}
    assert imgcls.crossval(sweep({"model.k": [1, 200]}))["edges"] == {}


def test_a_diverging_candidate_is_marked_and_a_diverging_train_saves_nothing(cli):
    model = {"type": "softmax", "solver": "sgd", "reg": 1.0}
    result = imgcls.crossval(sweep({"model.learning_rate": [1e9, 0.01]}, model))
    assert [c["diverged"] for c in result["candidates"]] == [True, False]
    assert result["best"] == result["candidates"][1]
    with pytest.raises(ImgclsError, match="learning_rate"):
        imgcls.train({"data": "digits", "model": model | {"learning_rate": 1e9}}, out="failed")
    assert not Path("failed/model").exists()
    assert "failed" in cli("eval", "failed", status=1).stderr


def test_k_above_the_rows_is_refused_with_its_line_before_any_run_is_made(cli):
    Path("a.yaml").write_text("data: {source: digits, train: 50}\nmodel:\n  type: knn\n  k: 51\n")
    assert "a.yaml, line 4: model.k: 51 is more than the 50 rows" in cli("train", "a.yaml", status=2).stderr
    assert "the 40 rows" in cli("crossval", "a.yaml", "--set", "crossval.grid.model.k=[41]", status=2).stderr
    assert not Path("runs").exists()
    assert [c["params"]["model.k"] for c in imgcls.crossval("a.yaml")["candidates"]] == [1, 3, 5, 10, 20]


def test_the_saved_configs_repeat_the_sweep_and_its_winner():
    grid = {
        "features": [["pixels"], ["hog", "pixels"]],
        "model.type": ["knn", "ridge"],
        "model.k": ["1", "5"],
    }
    first = imgcls.crossval(sweep(grid), ["data.train=300", "data.validation=200"])
    assert imgcls.crossval(Path(first["run"], "config.yaml"))["candidates"] == first["candidates"]
    winner = imgcls.train(Path(first["run"], "best.yaml"))
    assert winner["validation"]["confusion"] == first["validation"]["confusion"]


def test_an_interrupted_sweep_goes_on_from_where_it_stopped(monkeypatch, cli, cli_json):
    expected = imgcls.crossval("digits")["candidates"]
    original, folds = Folds.run, []

    def interrupted_once(data, task):
        folds.append(task.fold)
        if len(folds) == 4:
            raise KeyboardInterrupt
        return original(data, task)

    monkeypatch.setattr(Folds, "run", interrupted_once)
    cli("crossval", "digits", "--out", "stopped", status=130)
    assert json.loads(Path("stopped/run.json").read_text())["status"] == "interrupted"
    assert (
        "other settings"
        in cli("crossval", "digits", "--set", "seed=1", "--resume", "stopped", status=2).stderr
    )
    assert cli_json("crossval", "--resume", "stopped")["candidates"] == expected
    assert folds == [0, 1, 2, 3, 3, 4]
    assert "nothing to resume" in cli("crossval", "--resume", "stopped", status=1).stderr


@pytest.mark.parametrize(
    "change",
    [
        {"x": noisy_images(np.arange(60) % 3, seed=1)},
        {"split": ["test"] * 9 + ["train"] * 51},
        {"groups": np.arange(60) // 2},
    ],
    ids=["images", "splits", "groups"],
)
def test_a_sweep_is_not_resumed_on_changed_data(monkeypatch, change):
    labels = np.arange(60) % 3
    np.savez("a.npz", x=noisy_images(labels), y=labels)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Folds, "run", lambda *_: 1 / 0)
        imgcls.crossval(sweep({"model.k": [1]}, data="a.npz"), out="stopped")
    np.savez("a.npz", **{"x": noisy_images(labels), "y": labels} | change)
    with pytest.raises(ImgclsError, match="has changed"):
        imgcls.crossval(resume="stopped")


def test_what_imgcls_chose_for_a_run_does_not_overrule_a_new_setting():
    def saved(run):
        return yaml.safe_load(Path(run, "config.yaml").read_text())["model"]

    first = imgcls.train({"data": {"source": "digits", "train": 200}, "model": "softmax"})["run"]
    assert saved(imgcls.train(first, {"model.reg_factor": 10})["run"])["reg"] == pytest.approx(
        10 * saved(first)["reg"]
    )
    assert saved(imgcls.train(first, {"model.batch_size": 50})["run"])["solver"] == "momentum"
    config = Path(first, "config.yaml")
    config.write_text(config.read_text().replace("penalty: l2", "penalty: l1"))
    assert saved(imgcls.train(first, {"seed": 1})["run"])["penalty"] == "l1"


def test_a_winning_value_survives_a_new_setting_in_every_generation():
    def reg_of(result):
        return yaml.safe_load(Run.open(Path(result["run"])).model_config_path.read_text())["model"]["reg"]

    won = imgcls.crossval(sweep({"model.reg_factor": [10]}, "ridge"), {"data.train": 200})
    child = imgcls.train(won["run"])
    assert reg_of(imgcls.train(won["run"], {"seed": 0})) == reg_of(child) == reg_of(won)
    assert reg_of(imgcls.train(child["run"], {"model.reg_factor": 1})) == pytest.approx(reg_of(won) / 10)
