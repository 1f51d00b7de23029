import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, norm

import imgcls
from imgcls.evaluation.significance import holm, paired_test, wilson_interval
from imgcls.reports.build import report
from imgcls.reports.comparison import compare
from imgcls.reports.comparison_tables import comparison_tables
from imgcls.reports.names import name_runs
from imgcls.reports.page import Section
from imgcls.rundir import Run
from tests.helpers import write_classes
from tests.reports.pages import Page, make_run, saved_run, write_shots

DIGITS = {"source": "digits", "train": 300}


def compared(*runs):
    return compare(name_runs([saved_run(run) for run in runs]), Section(""))


def groups_of(*runs):
    return [group.as_dict() for group in compared(*runs)]


def ranked(*runs):
    return [(g["kind"], {row["name"] for row in g["rows"]}) for g in groups_of(*runs) if g["ranked"]]


def right(run):
    return Run.open(run).evaluation("test").answers.right


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1] and holm([]) == []


def test_runs_are_ranked_and_tested_against_the_best(tmp_path):
    models = {
        "majority": "majority",
        "one": "knn",
        "two": {"type": "knn", "k": 2, "tie_break": "nearest", "metric": "l1"},
    }
    runs = [make_run(tmp_path / name, DIGITS, model) for name, model in models.items()]
    result = report(runs)
    (group,) = json.loads(json.dumps(result["comparisons"]))
    best, second, last = group["rows"]
    assert best["accuracy"] >= second["accuracy"] and last["name"] == "majority"
    for row in (second, last):
        theirs, ours = right(Path(best["run"])), right(Path(row["run"]))
        lost, won = int((theirs & ~ours).sum()), int((ours & ~theirs).sum())
        assert (row["only_best"], row["only_this"]) == (lost, won)
        assert row["p"] == pytest.approx(binomtest(won, lost + won).pvalue)
    assert last["worse"] and last["adjusted_p"] >= 2 * last["p"] and not second["worse"]
    assert "Too close to call" in Page(result).header.text
    assert Path(result["report"]).parent.parent == runs[0] / "report"


def test_other_test_rows_or_other_folds_are_never_ranked(tmp_path):
    def run(name, data, **sections):
        crossval = {"folds": 2, "grid": {"model.k": [1]}}
        return make_run(tmp_path / name, DIGITS | data, sweep=True, crossval=crossval, **sections)

    plain, fewer_tests, reseeded = run("plain", {}), run("fewer", {"test": 359}), run("seed", {}, seed=1)
    assert ranked(plain, fewer_tests, reseeded) == [
        ("test", {"plain", "seed"}),
        ("cross_validation", {"plain", "fewer"}),
    ]
    result = report([fewer_tests, reseeded])
    assert "These runs cannot be ranked" in Page(result).header.texts and result["figures"] == []
    ((title, table),) = comparison_tables(compared(fewer_tests, reseeded))
    assert title == "Not ranked" and "359 test images of digits" in [row[-1] for row in table.rows]


def test_images_are_paired_by_content_and_class_name(tmp_path, photos):
    """The second run has other class numbers, another image size, and the files in another order."""
    first = make_run(tmp_path / "first", {"source": str(photos), "image_size": 8}, tested=False)
    write_classes(photos, {"aardvark": 5}, 4, size=8)
    second = make_run(tmp_path / "second", {"source": str(photos), "image_size": 4}, tested=False)
    later = write_classes(tmp_path / "later", ["ant", "bee", "cat"], 20, seed=3, size=8, noise=250)
    files, answers = sorted(later.glob("*/*.png")), []
    for number, file in enumerate(files):
        (tmp_path / "copy" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "copy" / file.parent.name / f"{999 - number}.png")
    for run, data in ((first, later), (second, tmp_path / "copy")):
        imgcls.evaluate(run, data)
        labels = {row["path"]: row["label"] for row in imgcls.load_run(run).explain(files)["predictions"]}
        answers.append(np.array([labels[str(file)] == file.parent.name for file in files]))
    (group,) = groups_of(first, second)
    counts = sorted([(answers[0] & ~answers[1]).sum(), (answers[1] & ~answers[0]).sum()])
    assert [group["rows"][1][key] for key in ("only_this", "only_best")] == counts and counts[0] > 0


def test_images_that_any_run_trained_on_are_left_out_for_all(tmp_path, photos):
    later = write_classes(tmp_path / "later", ["ant", "bee", "cat"], 10, seed=3, size=8, noise=250)
    clean = make_run(tmp_path / "clean", photos, tested=False)
    for number in range(4):
        shutil.copy(later / "ant" / f"3-{number}.png", photos / "ant")
    leaky, cheat = (
        make_run(tmp_path / name, _all_for_training(tmp_path / f"{name}.csv", data), tested=False)
        for name, data in (("leaky", photos), ("cheat", later))
    )
    for run in (clean, leaky, cheat):
        imgcls.evaluate(run, later)
    group, lone = groups_of(cheat, clean, leaky)
    assert group["repeats_left_out"] == 4
    assert {(row["name"], row["total"]) for row in group["rows"]} == {("clean", 26), ("leaky", 26)}
    assert lone["all_repeats"] and not lone["ranked"] and lone["rows"][0]["name"] == "cheat"


def _all_for_training(manifest, folder):
    """Every image of the folder as a training row, and one new image to test on."""
    extra = write_classes(manifest.with_suffix(".test"), ["ant"], 1, seed=9, size=8)
    lines = [
        f"{file},{file.parent.name},{split}"
        for split, root in (("train", folder), ("test", extra))
        for file in root.glob("*/*")
    ]
    manifest.write_text("\n".join(["path,label,split", *lines]))
    return manifest


def test_groups_are_the_units_of_the_test_and_the_intervals(tmp_path):
    data = write_shots(tmp_path / "shots.npz", [60, 60], shots=5)
    runs = [make_run(tmp_path / model, data, model) for model in ("ridge", "majority")]
    (group,) = groups_of(*runs)
    best, other = group["rows"]
    answers = Run.open(runs[0]).evaluation("test").answers
    assert other["p"] == paired_test(right(runs[0]), right(runs[1]), answers.groups)
    assert other["p"] > 10 * binomtest(other["only_this"], other["only_this"] + other["only_best"]).pvalue
    assert best["groups"] == 24 and np.ptp(best["interval"]) > 1.5 * np.ptp(
        wilson_interval(best["correct"], 120)
    )


def test_imbalanced_runs_are_ranked_by_balanced_accuracy(tmp_path):
    data = write_shots(tmp_path / "shots.npz", [900, 100], shots=1, apart=0.8)
    runs = [make_run(tmp_path / model, data, model) for model in ("majority", "ridge")]
    (group,) = groups_of(*runs)
    ridge, majority = group["rows"]
    assert group["metric"] == "balanced_accuracy" and ridge["name"] == "ridge"
    assert ridge["accuracy"] < majority["accuracy"] and majority["worse"]
    low, high = majority["lead_interval"]
    assert (low + high) / 2 == pytest.approx(ridge["balanced_accuracy"] - 0.5)
    assert majority["p"] == pytest.approx(2 * norm.sf((high + low) / (high - low) * norm.isf(0.025)))


def test_sweeps_in_different_metrics_are_never_ranked_together(tmp_path):
    def run(name, metric):
        crossval = {"folds": 2, "metric": metric, "grid": {"model.k": [1]}}
        return make_run(tmp_path / name, DIGITS, sweep=True, tested=False, crossval=crossval)

    runs = run("plain", "accuracy"), run("f1", "macro_f1"), run("again", "macro_f1")
    assert ranked(*runs) == [("cross_validation", {"f1", "again"})]
    assert "ties for the lead" in Page(report(runs)).header.text


def test_namesakes_are_told_apart_by_what_differs(cli_json):
    runs = [cli_json("train", "digits", "--set", f"model.k={k}")["run"] for k in (1, 5, 5)]
    names = name_runs([saved_run(run) for run in runs])
    assert list(names) == ["digits k=1", "digits k=5 #2", "digits k=5 #3"]


def test_the_tables_need_no_matplotlib():
    check = "import sys, imgcls.reports.comparison_tables; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
