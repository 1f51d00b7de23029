from pathlib import Path

import numpy as np
import pytest

import imgcls
from imgcls.pipeline import Pipeline
from imgcls.rundir import Run
from tests.helpers import write_classes


def pipeline_of(result):
    return Pipeline.load(Run.open(Path(result["run"])))


@pytest.fixture(autouse=True)
def pets(cli):
    write_classes(Path("pets"), ["ant", "bee", "cat"], 20, noise=200)


def test_a_run_lends_its_winning_settings_and_calibration_and_keeps_the_test_score(cli, cli_json):
    tested = imgcls.crossval(
        {"data": "pets", "model": "knn"}, {"crossval.grid.model.k": [7, 9], "data.train": 40}
    )
    shipped = cli_json("train", "knn", "--all-rows")  # the run of that name, not the preset
    before, after = map(pipeline_of, (tested, shipped))
    assert (len(before.training_ids), len(after.training_ids), after.recipe) == (40, 60, before.recipe)
    np.testing.assert_array_equal(after.calibration.slopes, before.calibration.slopes)
    assert tested["run"] in cli("eval", status=1).stderr
    assert [(row["test"], row["tested_in"]) for row in cli_json("runs", shipped["run"])["runs"]] == [
        (None, tested["run"])
    ]
    assert cli_json("eval", "--data", "pets")["repeats"] == 60


def test_a_config_is_calibrated_on_folds():
    shipped = imgcls.train({"data": "pets", "model": "ridge"}, all_rows=True)
    assert (shipped["tested_in"], len(pipeline_of(shipped).track_record.right)) == (None, 60)


def test_changed_settings_were_not_tested():
    tested = imgcls.crossval({"data": "pets", "model": "knn"}, {"crossval.grid.model.k": [3]})
    assert imgcls.train(tested["run"], {"model.metric": "l1"}, all_rows=True)["tested_in"] is None
    write_classes(Path("others"), ["ant", "bee", "cat"], 10, seed=1)
    shipped = imgcls.train(tested["run"], {"data.source": "others"}, all_rows=True)
    assert (shipped["tested_in"], len(pipeline_of(shipped).track_record.right)) == (None, 30)


def test_a_model_that_cannot_be_calibrated_is_still_saved():
    assert (
        pipeline_of(
            imgcls.train({"data": "pets", "model": {"type": "knn", "k": 55}}, all_rows=True)
        ).calibration
        is None
    )
