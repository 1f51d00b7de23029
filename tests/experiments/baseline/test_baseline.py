from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import imgcls
from imgcls.experiments import baseline
from imgcls.experiments.baseline import budget
from imgcls.features.embedding import Embedding
from tests.helpers import write_classes


@pytest.fixture(autouse=True)
def without_the_embed_extra(monkeypatch, cli):
    monkeypatch.setattr(Embedding, "available", staticmethod(lambda: False))


def test_only_the_winner_by_validation_meets_the_test_rows(cli_json, tmp_path):
    write_classes(tmp_path / "pets", ["a", "b", "c"], 25, noise=220)
    result = cli_json("baseline", "pets")
    assert [row["name"] for row in result["rows"]] == [
        "majority",
        "knn-pixels",
        "linear-pixels",
        "hog-hue",
        "patches",
    ]
    assert all("[embed]" in rung["reason"] for rung in result["skipped"])
    assert result["best"] == max(result["rows"], key=lambda row: row["mean"])
    assert [run["run"] for run in cli_json("runs")["runs"] if run["test"] is not None] == [
        result["best"]["run"]
    ]
    again = cli_json("eval")
    assert (again["run"], again["correct"]) == (result["best"]["run"], result["test"]["correct"])
    assert Path(result["report"]).is_file()


def test_a_rung_that_would_not_fit_the_budget_is_skipped_and_said(cli, monkeypatch):
    monkeypatch.setattr(
        baseline, "estimate_seconds", lambda sweep, _: 5401 * ("patches" in sweep.job.config.name)
    )
    result = cli("baseline", "digits", "--budget", "1h30m", "--set", "data.train=200")
    assert "skipped: it needs about 5,401 s" in result.stderr
    assert len(list(Path("runs").iterdir())) == 4


def test_embeddings_that_are_partly_cached_cannot_overrun_the_budget(monkeypatch):
    """On a clock that only new embeddings move, by ten seconds each."""
    cached = set()

    def extract(_feature, _state, samples):
        cached.update(samples.rows.tolist())
        return samples.read().reshape(len(samples), -1).astype(np.float32)

    monkeypatch.setattr(Embedding, "available", staticmethod(lambda: True))
    monkeypatch.setattr(Embedding, "fit", lambda *_: {"width": np.array([64])})
    monkeypatch.setattr(Embedding, "extract", extract)
    monkeypatch.setattr(baseline, "estimate_seconds", lambda *_: 0)
    for module in (baseline, budget):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 10.0 * len(cached)))
    result = imgcls.baseline("digits", {"data.train": 400}, budget=2000)
    assert [rung["name"] for rung in result["skipped"]] == ["knn-embedding", "linear-embedding"]
    assert len(cached) < 100
    assert imgcls.baseline("digits", {"data.train": 400}, budget=4000)["skipped"] == []


def test_a_spent_budget_still_gives_the_first_rung():
    result = imgcls.baseline("digits", budget=0, embeddings=False)
    assert ([row["name"] for row in result["rows"]], len(result["skipped"])) == (["majority"], 4)


def test_an_ample_budget_changes_nothing_on_vectors():
    labels = np.arange(600) % 2
    np.savez("a.npz", x=np.random.default_rng(0).normal(size=(600, 4)) + labels[:, None], y=labels)
    means = [
        [row["mean"] for row in imgcls.baseline("a.npz", budget=seconds)["rows"]] for seconds in (None, 1e5)
    ]
    assert len(means[0]) == 4
    assert means[0] == means[1]
