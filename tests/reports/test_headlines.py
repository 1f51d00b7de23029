"""What a page leads with."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, recall_score

import imgcls
from imgcls.reports.build import report
from imgcls.reports.headline import data_line, run_notices, score_stats
from imgcls.reports.panels import data as data_panels
from imgcls.reports.panels import ladder as ladder_panels
from imgcls.reports.panels import provenance
from imgcls.rundir import Baseline, Run
from tests.helpers import write_classes
from tests.reports.pages import Page, drawn, figure_names, make_run, saved_run, write_shots


def test_imbalanced_data_leads_with_balanced_accuracy_and_the_weakest_class(tmp_path):
    run = make_run(tmp_path / "run", write_shots(tmp_path / "shots.npz", [150, 30, 30]), "ridge")
    answers = Run.open(run).evaluation("test").answers
    leading, weakest = score_stats(saved_run(run))
    recalls = recall_score(answers.truth, answers.predicted, average=None)
    assert leading.label == "Test balanced accuracy" and "168 rows in 42 groups" in leading.detail
    assert leading.value == f"{balanced_accuracy_score(answers.truth, answers.predicted):.1%}"
    assert weakest.value == f"{recalls.min():.1%}" and weakest.detail.startswith(f"{recalls.argmin()}:")


@pytest.mark.parametrize("tested", [True, False])
def test_a_model_that_has_learned_nothing_is_called_so(tmp_path, tested):
    data = write_shots(tmp_path / "shots.npz", [50, 50], apart=0)
    run = make_run(tmp_path / "run", data, "ridge", sweep=True, tested=tested)
    assert "no better than always answering" in run_notices(saved_run(run))[0].text


def test_repeats_of_training_images_are_left_out_of_the_headline(tmp_path):
    train = write_classes(tmp_path / "data" / "train", ["ant", "bee"], 10, size=8, noise=250)
    test = write_classes(tmp_path / "data" / "test", ["ant", "bee"], 10, seed=1, size=8, noise=250)
    shutil.copytree(train, test, dirs_exist_ok=True)
    run = make_run(tmp_path / "run", tmp_path / "data", tested=False)
    scores = imgcls.evaluate(run)
    (leading,) = score_stats(saved_run(run))
    assert leading.value == f"{scores['without_repeats']['accuracy']:.1%}" != f"{scores['accuracy']:.1%}"
    assert "20 of the 40 images repeat" in run_notices(saved_run(run))[0].text


def test_an_all_rows_run_points_to_its_test_score_and_can_be_repeated(cli_json):
    write_shots(Path("shots.npz"), [20, 20])
    make_run(Path("tested"), "shots.npz", sweep=True, crossval={"grid": {"model.k": [7]}})
    assert "k: 7" in drawn(provenance.config, saved_run("tested"))["Config"].code
    saved = saved_run(cli_json("train", "tested", "--all-rows")["run"])
    (notice,) = run_notices(saved)
    assert "no test score" in notice.text and shlex.split(notice.command)[:2] == ["imgcls", "report"]
    assert Path(shlex.split(notice.command)[2]).samefile("tested")
    again = cli_json(*shlex.split(drawn(provenance.commands, saved, [])["Commands"].code)[1:])
    assert Run.open(Path(again["run"])).record.data.rows["train"] == 160


def test_every_command_names_the_plugins(tmp_path):
    saved = saved_run(make_run(tmp_path / "run", write_shots(tmp_path / "shots.npz", [20, 20])))
    saved.record = saved.record.model_copy(update={"plugins": ["my model.py"]})
    lines = drawn(provenance.commands, saved, saved.scores())["Commands"].code.splitlines()
    assert [shlex.split(line)[-2:] for line in lines] == [["--plugin", "my model.py"]] * 2


def test_groups_are_counted_and_shown(tmp_path):
    saved = saved_run(make_run(tmp_path / "run", write_shots(tmp_path / "s.npz", [20, 20], 3), tested=False))
    assert "40 groups among all 120 rows" in data_line(saved)
    (panel,) = drawn(data_panels.groups, saved).values()
    assert {row[0] for row in panel.table.rows} <= {"3 rows, in train", "3 rows, in test"}
    assert len(panel.table.rows) == 8


def test_a_baseline_has_its_own_page_however_it_is_named(cli_json):
    labels = np.arange(150) % 3
    np.savez("v.npz", x=np.random.default_rng(0).normal(labels[:, None], 1.5, (150, 4)), y=labels)
    found = cli_json("baseline", "v.npz")
    result = report()
    assert result["report"] == found["report"] == str(Path(found["run"], "report", "index.html"))
    assert cli_json("report", "baseline") == result and result["missing"] == []
    assert {"ladder", "learning-curve", "test-confusion"} <= figure_names(result)
    page = Page(result)
    assert (
        page.header.texts[page.header.texts.index("Test accuracy") + 1] == f"{found['test']['accuracy']:.1%}"
    )
    assert "The winner is better than always answering" in page.header.text
    assert found["more_data"] in page.panels["Would more data help?"].texts
    assert {f"{row['mean']:.1%}" for row in found["rows"]} <= set(
        page.panels["What each was judged on"].texts
    )
    assert "ladder" not in figure_names(report([found["best"]["run"]]))

    ladder = replace(Baseline.at(Path(found["run"])).ladder(), plain_folds=0.987, skipped={"net": "no time"})
    assert "98.7%" in drawn(ladder_panels.plain_folds, ladder)["plain-folds"].drawing
    assert drawn(ladder_panels.tables, ladder)["Skipped"].table.rows == [("net", "no time")]
