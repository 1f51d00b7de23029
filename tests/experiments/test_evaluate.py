"""That a score is the run's own, is true, and gates what it should."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import imgcls
from imgcls.evaluation.answers import Answers
from tests.data.samples import scene
from tests.helpers import write_classes

CLASSES = ["ant", "bee", "cat"]

pytestmark = pytest.mark.usefixtures("cli")


def scored(result):
    with Path(result["run"], "evaluations", result["evaluation"], "predictions.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def scenes():
    """Unrelated pictures under random labels: only a leak beats chance."""
    for number in range(120):
        (folder := Path("scenes", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        scene(number).save(folder / f"{number}.png")
    return imgcls.train({"data": "scenes", "model": "knn"})["run"]


def blobs(counts, gap=1.0, seed=0):
    labels = np.repeat(range(len(counts)), counts)
    x = np.random.default_rng(seed).normal(size=(len(labels), 3)) + gap * np.eye(3)[labels]
    return {"x": x, "y": labels}


def test_the_test_images_stay_when_files_are_added_and_renamed(scenes):
    before = imgcls.evaluate(scenes)
    write_classes(Path("scenes"), ["a", "b"], 30)
    for path in Path("scenes/a").iterdir():
        path.rename(path.with_stem(f"renamed-{path.stem}"))
    after = imgcls.evaluate(scenes)
    assert (after["evaluation"], after["fingerprint"], after["total"]) == ("test", before["fingerprint"], 24)


def test_saving_the_files_again_as_jpeg_cannot_lift_the_score(scenes, cli, cli_json):
    for path in list(Path("scenes").rglob("*.png")):
        Image.open(path).save(path.with_suffix(".jpg"), quality=85)
        path.unlink()
    assert "24 of its 24 test images cannot be found" in cli("eval", status=1).stderr
    result = cli_json("eval", "--data", "scenes")
    assert (result["repeats"], result["without_repeats"]["total"]) == (96, 24)
    assert cli_json("runs")["runs"][0]["test"] is None


def test_lost_test_images_are_named_and_left_out_only_on_request(scenes, cli, cli_json):
    lost = scored(imgcls.evaluate(scenes))[0]["path"]
    Path("scenes", lost).unlink()
    assert lost in cli("eval", status=1).stderr
    rest = cli_json("eval", "--skip-unreadable")
    assert (rest["total"], rest["evaluation"][:5]) == (23, "test-")


def test_moved_data_is_named_with_set(scenes, cli_json):
    shutil.move("scenes", "elsewhere")
    assert cli_json("eval", "--set", "data.source=elsewhere")["total"] == 24


def test_a_group_leak_is_found_with_or_without_naming_the_manifest(cli_json):
    write_classes(Path("pets"), CLASSES, 10)
    rows = [
        f"{path},{path.parent.name},{'test' if n % 3 == 0 else 'train'},patient{n // 3 if n < 12 else n}"
        for n, path in enumerate(sorted(Path("pets").rglob("*.png")))
    ]
    Path("a.csv").write_text("\n".join(["path,label,split,group", *rows]))
    imgcls.train({"data": "a.csv", "model": "knn"})
    assert [cli_json("eval", *data)["repeats"] for data in ([], ["--data", "a.csv"])] == [4, 4]


def test_a_lone_validation_folder_is_the_test_set(cli):
    write_classes(Path("pets/train"), CLASSES, 10)
    write_classes(Path("pets/val"), CLASSES, 4, seed=1)
    assert imgcls.train({"data": "pets", "model": "knn"})["validation"]["total"] == 12
    result = imgcls.evaluate()
    assert (result["total"], result["calibration_error"]) == (12, None)  # test rows never calibrate
    assert json.loads(Path(result["run"], "run.json").read_text())["data"]["rows"]["train"] == 30
    assert "validation split serves as one" in cli("eval").stderr


def test_imbalanced_data_is_weighted_and_led_by_balanced_accuracy(cli, cli_json):
    np.savez("a.npz", **blobs([900, 100]))
    plain = imgcls.evaluate(
        imgcls.train({"data": "a.npz", "model": "softmax"}, {"model.class_weight": "none"})["run"]
    )
    run = imgcls.train({"data": "a.npz", "model": "softmax"})["run"]
    assert "class_weight: balanced" in Path(run, "config.yaml").read_text()
    result = cli_json("eval")
    assert (result["metric"], result["beats_majority"]) == ("balanced_accuracy", True)
    assert result["per_class"][1]["recall"] > plain["per_class"][1]["recall"] + 0.2
    assert cli_json("runs")["runs"][-1]["test"] == pytest.approx(result["balanced_accuracy"])
    shown = cli("eval").stdout
    assert shown.startswith(f"{run}: softmax")
    assert shown.index("Balanced accuracy") < shown.index("Weakest class") < shown.index("Accuracy:")


def test_the_gates(cli):
    np.savez("a.npz", **blobs([900, 100]))
    imgcls.train({"data": "a.npz", "model": "majority"})
    assert "no better than always answering" in cli("eval", "--min-accuracy", "90%").stdout
    cli("eval", "--min-balanced-accuracy", "0.5")
    assert "50.00%, is below 51.00%" in cli("eval", "--min-balanced-accuracy", "0.51", status=1).stderr
    assert "for 1 (0 / 20)" in cli("eval", "--min-recall", "0.1", status=1).stderr
    assert imgcls.evaluate(min_recall=0.1)["passed"] is False


def test_an_untested_class_is_named_and_fails_the_gates_on_every_class(cli):
    np.savez("a.npz", **blobs([50, 50, 1], gap=20))
    imgcls.train({"data": "a.npz", "model": "knn"})
    assert "Not tested, for want of images: 2" in cli("eval", "--min-accuracy", "1").stdout
    for gate in ("--min-balanced-accuracy", "--min-recall"):
        assert "No image tests 2" in cli("eval", gate, "0", status=1).stderr


@pytest.mark.parametrize(
    "failing", [["model={type: softmax, learning_rate: 1e9, reg: 1}"], ["model.k=none"], ["data.source=gone"]]
)
def test_a_bare_eval_never_scores_an_older_model_after_a_failure(cli, cli_json, failing):
    older = imgcls.train("digits")["run"]
    with pytest.raises(imgcls.ImgclsError):
        imgcls.train("digits", failing)
    message = cli("eval", status=1).stderr
    assert older in message and "failed" in message
    assert cli_json("eval", older)["run"] == older
    assert imgcls.train("digits")["run"] == cli_json("eval")["run"]


def test_a_short_name_means_the_newest_run_of_that_name(cli_json):
    runs = [
        imgcls.train(config)["run"]
        for config in ("digits", "digits", {"data": "digits", "model": "majority"})
    ]
    assert cli_json("eval", "digits")["run"] == runs[1]
    assert [(row["run"], row["status"]) for row in cli_json("runs", runs[1])["runs"]] == [
        (runs[1], "finished")
    ]


def test_prediction_files_keep_every_classs_probability():
    imgcls.crossval("digits", {"crossval.grid.model.k": [10]})
    result = imgcls.evaluate()
    rows = scored(result)
    shares = np.array([[float(row[f"p({digit})"]) for digit in range(10)] for row in rows])
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-4)
    assert shares.max(axis=1).tolist() == [float(row["probability"]) for row in rows]
    assert result["calibration_error"] < 0.05


def test_many_classes_make_no_table_of_every_pair():
    labels = np.arange(1500) % 300
    np.savez("a.npz", x=np.random.default_rng(0).normal(size=(1500, 2)) + labels[:, None], y=labels)
    imgcls.crossval({"data": "a.npz", "model": "knn"}, {"crossval.folds": 2, "crossval.grid.model.k": [3]})
    result = imgcls.evaluate()
    folder = Path(result["run"], "evaluations/test")
    mistakes = [int(line.rpartition(",")[2]) for line in (folder / "confusion.csv").read_text().split()[2:]]
    assert (result["confusion"], sum(mistakes)) == (None, result["total"] - result["correct"])
    assert sum(path.stat().st_size for path in folder.iterdir()) < 200_000


def test_of_many_classes_the_ten_likeliest_are_kept():
    probabilities = np.random.default_rng(0).integers(0, 400, (700, 300)).astype(np.float32) / 400
    columns = [np.zeros(700, np.int64)] * 9
    answers = Answers(*columns).with_probabilities(probabilities)
    assert np.array_equal(answers.likeliest, np.argsort(-probabilities, kind="stable")[:, :10])
    assert np.array_equal(answers.probabilities, -np.sort(-probabilities)[:, :10])


@pytest.mark.parametrize("mistake", [["--plugin", "gone.py"], ["--no-such-flag"]])
def test_a_command_that_fails_before_it_starts_also_stops_a_bare_eval(cli, mistake):
    imgcls.train("digits")
    cli("train", "digits", *mistake, status=2)
    assert "`train`, failed" in cli("eval", status=1).stderr


def test_a_validation_folder_that_settings_were_chosen_on_never_becomes_the_test_set():
    write_classes(Path("pets/train"), CLASSES, 10)
    write_classes(Path("pets/val"), CLASSES, 4, seed=1)
    sweep = imgcls.crossval({"data": "pets", "model": "knn"}, {"crossval.folds": "holdout"})
    shutil.copytree("pets", "moved")
    for run in (sweep, imgcls.train(sweep["run"]), imgcls.train(sweep["run"], {"data.source": "moved"})):
        assert {row["path"][:5] for row in scored(imgcls.evaluate(run["run"]))} == {"train"}


@pytest.mark.parametrize("setting", ["model.k=1", "data.test=4", "data.source=digits"])
def test_eval_refuses_settings_that_it_would_ignore(scenes, setting):
    with pytest.raises(imgcls.ImgclsError):
        imgcls.evaluate(overrides=[setting])
