"""Runs that a released version saved. Every later version must open them whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import imgcls
from imgcls.data.public.store import read_public
from imgcls.features.catalogue import FEATURES
from imgcls.models.catalogue import MODELS
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run

SAVED = sorted((Path(__file__).parents[1] / "saved_runs").glob("format-*/*"))


def test_every_model_and_feature_has_a_saved_run():
    recipes = [Pipeline.load(run).recipe for run in map(Run.open, SAVED) if run.has_model]
    assert {recipe.model.type for recipe in recipes} == set(MODELS)
    assert {feature.type for recipe in recipes for feature in recipe.features} == set(FEATURES)


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_saved_run_is_listed_reported_and_gives_its_old_answers(saved, cli_json, missing):
    run = shutil.copytree(saved, Path("runs", saved.name))
    assert [entry["status"] for entry in cli_json("runs")["runs"]] == ["finished"]
    assert cli_json("report", run)["missing"] == []
    if saved.name == "bench":
        return

    old = Run.open(saved).evaluation("test")
    assert cli_json("eval", run)["evaluation"] == "test"  # the data is still known as the run's own
    new = Run.open(run).evaluation("test")
    assert new.summary["confusion"] == old.summary["confusion"]
    np.testing.assert_allclose(new.arrays["score"], old.arrays["score"], atol=5e-3)
    images = read_public("digits").samples.store[old.arrays["rows"]]
    answers = [old.summary["classes"][label] for label in old.arrays["predicted"]]
    assert imgcls.load_run(run).predict(images) == answers
