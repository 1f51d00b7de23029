from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

import imgcls
from imgcls.core.errors import ImgclsError
from imgcls.experiments import baseline
from imgcls.experiments.baseline import budget, race, rungs
from imgcls.features.embedding import Embedding
from tests.data.samples import scene
from tests.helpers import write_classes

pytestmark = pytest.mark.usefixtures("cli")


def only(monkeypatch, *names):
    """The whole ladder takes too long to climb in every test."""
    monkeypatch.setattr(
        baseline,
        "ladder_for",
        lambda *given, **more: [r for r in rungs.ladder_for(*given, **more) if r.name in names],
    )


def config_of(row):
    return yaml.safe_load(Path(row["run"], "config.yaml").read_text())


@pytest.fixture
def fake_network(monkeypatch):
    """Pixels stand in for embeddings, on a clock that only new ones move: by a second each at full size."""
    cached = set()

    def cost(feature):
        return (feature.size or 224) ** 2 / 224**2

    def extract(feature, _state, samples):
        cached.update((row, cost(feature)) for row in samples.rows.tolist())
        return samples.read().reshape(len(samples), -1).astype(np.float32)

    def seconds_needed(feature, samples):
        return sum(cost(feature) for row in samples.rows.tolist() if (row, cost(feature)) not in cached)

    monkeypatch.setattr(Embedding, "require_available", lambda _: None)
    monkeypatch.setattr(Embedding, "fit", lambda *_: {"width": np.array([64])})
    monkeypatch.setattr(Embedding, "extract", extract)
    monkeypatch.setattr(Embedding, "seconds_needed", seconds_needed)
    clock = SimpleNamespace(monotonic=lambda: sum(seconds for _, seconds in cached))
    for module in (baseline, budget, race):
        monkeypatch.setattr(module, "time", clock)
    only(monkeypatch, "majority", "knn-embedding", "linear-embedding")


def test_only_the_winner_meets_the_test_rows_and_the_folder_stands_for_it(cli, cli_json, monkeypatch):
    def offline(_):
        raise ImgclsError("the hub cannot be reached.")

    monkeypatch.setattr(Embedding, "require_available", offline)
    write_classes(Path("pets"), ["a", "b", "c"], 25, noise=220)
    result = cli_json("baseline", "pets", "--set", "data.image_size=16")
    assert [row["name"] for row in result["rows"]] == [
        "majority",
        "knn-pixels",
        "linear-pixels",
        "hog-hue",
        "patches",
        "convnet",
    ]
    assert [rung["reason"] for rung in result["skipped"]] == ["the hub cannot be reached."] * 2
    assert result["best"]["mean"] == max(row["mean"] for row in result["rows"] if row["folds"] == 5)
    assert (result["beats_majority"], result["plain_folds"]) == (True, None)
    listed = cli_json("runs")["runs"]
    assert len(listed) == 6
    assert [run["run"] for run in listed if run["test"] is not None] == [result["best"]["run"]]
    for name in ([], [result["run"]], ["baseline"]):
        assert cli_json("eval", *name)["run"] == result["best"]["run"]
    assert Path(result["report"]).is_file()


@pytest.mark.parametrize("alteration", ["recompressed", "cropped"])
def test_copies_under_random_labels_score_chance(monkeypatch, alteration):
    only(monkeypatch, "majority", "knn-pixels")
    rng = np.random.default_rng(0)
    for number in range(80):
        (folder := Path("set", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        for quality, (x, y) in zip((95, 80, 65), rng.integers(9, size=(3, 2)).tolist(), strict=True):
            picture = scene(number, (72, 72))
            picture = picture.crop((x, y, x + 64, y + 64)) if alteration == "cropped" else picture
            picture.save(folder / f"{rng.bytes(6).hex()}.jpg", quality=quality)
    sweep = imgcls.crossval({"data": "set", "model": "knn"}, {"crossval.grid.model.k": [1]})
    assert sweep["best"]["mean"] < 0.65
    assert imgcls.baseline("set")["beats_majority"] is False


def test_the_plain_fold_score_shows_what_grouping_prevented(monkeypatch, cli):
    only(monkeypatch, "knn-pixels")
    pictures = [scene(n // 4, (72, 72)).crop((n % 4, 0, 64 + n % 4, 64)) for n in range(240)]
    np.savez("a.npz", x=np.array(pictures), y=np.arange(240) // 4 % 2)
    result = imgcls.baseline("a.npz")
    assert result["best"]["mean"] + 0.1 < result["plain_folds"]


def test_patients_under_random_labels_score_chance(monkeypatch, cli):
    only(monkeypatch, "majority", "knn")
    rng, ids = np.random.default_rng(0), np.arange(400) // 5
    np.savez(
        "a.npz", x=rng.normal(size=(80, 30))[ids] + rng.normal(0, 0.3, (400, 30)), y=ids % 2, group_id=ids
    )
    result = cli("baseline", "a.npz")
    assert "no better than always answering" in result.stdout
    assert "2 classes in 2 splits: 320 train, 80 test" in result.stderr


def test_rungs_that_are_clearly_behind_leave_the_race_early(monkeypatch):
    only(monkeypatch, "majority", "knn", "linear")
    monkeypatch.setattr(race, "_SMALLEST_SAMPLE", 150)
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 4))
    np.savez("a.npz", x=x, y=(x.prod(axis=1) > 0) * 1)
    result = imgcls.baseline("a.npz")
    assert [(row["name"], row["rows"]) for row in result["rows"]] == [
        ("majority", 150),
        ("knn", 2400),
        ("linear", 150),
    ]
    assert [point["rows"] for point in result["learning_curve"]] == [120, 480, 1920]
    assert "likely to help" in result["more_data"]
    again = imgcls.crossval(Path(result["rows"][2]["run"], "config.yaml"))
    assert again["best"]["mean"] == result["rows"][2]["mean"]


def test_a_flat_learning_curve_promises_nothing(monkeypatch):
    only(monkeypatch, "linear")
    labels = np.arange(1000) % 2
    np.savez("a.npz", x=np.random.default_rng(0).normal(size=(1000, 2)) + labels[:, None], y=labels)
    result = imgcls.baseline("a.npz", {"data.test": 0})
    assert [point["rows"] for point in result["learning_curve"]] == [100, 200, 400, 800]
    assert result["learning_curve"][-1]["mean"] == pytest.approx(result["best"]["mean"])
    assert "does not show that more data would help" in result["more_data"]
    assert (result["test"], result["beats_majority"]) == (None, True)


def test_large_pictures_are_also_tried_larger_on_the_same_rows(monkeypatch):
    only(monkeypatch, "hog-hue", "hog-hue-64")
    write_classes(Path("pets"), ["a", "b"], 15, size=80)
    rows = imgcls.baseline("pets")["rows"]
    assert [config_of(row)["data"]["image_size"] for row in rows] == [32, 64]
    assert len({imgcls.evaluate(row["run"])["fingerprint"] for row in rows}) == 1


def test_a_rung_that_would_not_fit_the_budget_is_skipped_and_said(cli, monkeypatch):
    only(monkeypatch, "majority", "knn-pixels", "patches")
    monkeypatch.setattr(
        race, "estimate_seconds", lambda sweep, _: 5401 * ("patches" in sweep.job.config.name)
    )
    result = cli("baseline", "digits", "--budget", "1h30m", "--set", "data.train=200")
    assert "skipped: it needs about 5,401 s" in result.stderr
    assert len(list(Path("runs").glob("*/*/run.json"))) == 2


@pytest.mark.usefixtures("fake_network")
@pytest.mark.parametrize(("seconds", "sizes"), [(600, [224, 224]), (250, [140, 140]), (50, [])])
def test_under_a_budget_embeddings_shrink_before_they_are_skipped(seconds, sizes):
    rows = imgcls.baseline("digits", {"data.train": 400}, budget=seconds)["rows"]
    assert [config_of(row)["features"][0]["size"] for row in rows[1:]] == sizes


@pytest.mark.usefixtures("fake_network")
def test_settings_reach_the_rungs_that_have_them():
    settings = {"data.train": 100, "features.embedding.size": 112, "model.class_weight": "balanced"}
    configs = list(map(config_of, imgcls.baseline("digits", settings)["rows"]))
    assert [config["features"][0].get("size") for config in configs] == [None, 112, 112]
    assert {config["model"]["class_weight"] for config in configs} == {"balanced"}
    for key in ("model.k", "features.embedding.sise"):
        with pytest.raises(ImgclsError, match=key):
            imgcls.baseline("digits", {key: 3})


def test_a_spent_budget_still_gives_the_first_rung():
    result = imgcls.baseline("digits", budget=0, embeddings=False)
    assert ([row["name"] for row in result["rows"]], len(result["skipped"])) == (["majority"], 5)


def test_an_ample_budget_changes_nothing_on_vectors(monkeypatch):
    only(monkeypatch, "majority", "knn", "linear")
    labels = np.arange(600) % 2
    np.savez("a.npz", x=np.random.default_rng(0).normal(size=(600, 4)) + labels[:, None], y=labels)
    means = [
        [row["mean"] for row in imgcls.baseline("a.npz", budget=seconds)["rows"]] for seconds in (None, 1e5)
    ]
    assert len(means[0]) == 3
    assert means[0] == means[1]


@pytest.mark.parametrize("budget", ["5m", -1, float("nan")])
def test_a_budget_from_python_is_a_number_of_seconds(cli, budget):
    with pytest.raises(imgcls.ImgclsError, match="budget must be a number of seconds"):
        imgcls.baseline("digits", budget=budget)
