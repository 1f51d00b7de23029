"""Runs that a released version saved. Every later version must open them whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import imgcls
from imgcls.data.public.store import read_public
from imgcls.features.catalogue import FEATURES
from imgcls.models.catalogue import MODELS
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run
from tests.helpers import write_classes

FOLDER = Path(__file__).parents[1] / "saved_runs"
SAVED = sorted(FOLDER.glob("format-*/*"))


def test_every_model_and_feature_has_a_saved_run():
    recipes = [Pipeline.load(run).recipe for run in map(Run.open, SAVED) if run.has_model]
    assert {recipe.model.type for recipe in recipes} == set(MODELS)
    assert {feature.type for recipe in recipes for feature in recipe.features} == set(FEATURES)


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_saved_run_is_listed_reported_and_gives_its_old_answers(saved, cli_json):
    run = shutil.copytree(saved, Path("runs", saved.name))
    assert [entry["status"] for entry in cli_json("runs")["runs"]] == ["finished"]
    assert cli_json("report", run)["missing"] == []
    if saved.name == "bench":
        return

    old = Run.open(saved).evaluation("test")
    assert cli_json("eval", run)["evaluation"] == "test"  # the data is still known as the run's own
    new = Run.open(run).evaluation("test")
    assert new.answers.predicted.tolist() == old.answers.predicted.tolist()
    np.testing.assert_allclose(new.answers.score, old.answers.score, atol=5e-3)
    images = read_public("digits").samples.store[old.answers.rows]
    answers = [old.classes[label] for label in old.answers.predicted]
    assert imgcls.load_run(run).predict(images) == answers


@pytest.fixture
def old_run(cli):
    """A format-1 run on a folder, where the rule that split it differs from today's."""
    write_classes(Path("pets"), ["ant", "bee", "cat"], 20, noise=200)
    return shutil.copytree(FOLDER / "own-images/format-1", "old")


def rescored(run):
    result = imgcls.evaluate(run, overrides={"data.source": "pets"})
    return Run.open(Path(run)).evaluation(result["evaluation"]).answers


@pytest.mark.parametrize("change", ["none", "never scored", "files added"])
def test_a_format_1_run_keeps_the_test_rows_that_it_had(old_run, change):
    expected = Run.open(Path(old_run)).evaluation("test").answers
    if change == "never scored":
        shutil.rmtree("old/evaluations/test")
    elif change == "files added":
        write_classes(Path("pets"), ["ant", "bee", "cat"], 10, seed=1)
    answers = rescored(old_run)
    assert (answers.ids.tolist(), answers.predicted.tolist()) == (
        expected.ids.tolist(),
        expected.predicted.tolist(),
    )


def test_a_format_1_run_that_cannot_tell_its_test_rows_refuses(old_run):
    shutil.rmtree("old/evaluations/test")
    write_classes(Path("pets"), ["ant", "bee", "cat"], 10, seed=1)
    with pytest.raises(imgcls.ImgclsError, match="cannot be found"):
        rescored(old_run)


def test_a_format_2_run_finds_its_rows_and_their_copies(cli):
    write_classes(Path("pets"), ["ant", "bee", "cat"], 20, noise=200)
    run = shutil.copytree(FOLDER / "own-images/format-2", "old")
    expected = Run.open(Path(run)).evaluation("test").answers
    assert rescored(run).ids.tolist() == expected.ids.tolist()
    for path in list(Path("pets").rglob("*.png")):
        Image.open(path).save(path.with_suffix(".jpg"), quality=95)
        path.unlink()
    assert imgcls.evaluate(run, "pets")["repeats"] == 30


def test_a_saved_baseline_stands_for_its_winner(cli_json):
    folder = shutil.copytree(FOLDER / "baseline/format-2", "old")
    assert cli_json("eval", folder)["run"] == str(Path("old/majority"))
    assert cli_json("report", folder)["missing"] == []
