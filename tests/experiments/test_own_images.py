"""Evaluating and predicting on users' own files."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import imgcls
from imgcls.models.catalogue import MODELS
from tests.helpers import noisy_images, write_classes

CLASSES = ["ant", "bee", "cat"]


@pytest.fixture
def run(cli, tmp_path):
    write_classes(tmp_path / "pets", CLASSES, 30)
    return imgcls.train({"data": "pets", "model": {"type": "knn", "k": 3}})["run"]


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"majority", "convnet"}))
def test_a_two_line_config_learns_a_folder(cli_json, tmp_path, model):
    write_classes(tmp_path / "pets", CLASSES, 40)
    Path("a.yaml").write_text(f"data: pets\nmodel: {model}\n")
    cli_json("crossval", "a.yaml")
    assert cli_json("eval")["accuracy"] > 0.9


def test_labels_go_by_name_and_an_unknown_class_is_wrong(run, cli, cli_json, tmp_path):
    write_classes(tmp_path / "new", {"aardvark": 0, "cat": 2}, 5, seed=1)
    result = cli_json("eval", run, "--data", "new")
    assert (result["correct"], result["total"], result["unknown_classes"]) == (5, 10, ["aardvark"])
    assert "counted as wrong: aardvark" in cli("eval", run, "--data", "new").stdout


def test_repeats_of_training_images_are_counted_and_cannot_pass_the_gate(cli, cli_json, tmp_path):
    write_classes(tmp_path / "pets/train", CLASSES, 10)
    write_classes(tmp_path / "pets/test", {"ant": 1, "bee": 1}, 1, seed=1)
    write_classes(tmp_path / "pets/test", {"cat": 2}, 8)
    imgcls.train({"data": "pets", "model": "knn"})
    result = cli_json("eval")
    assert (result["correct"], result["total"], result["repeats"]) == (9, 10, 8)
    assert (result["without_repeats"]["correct"], result["without_repeats"]["total"]) == (1, 2)
    assert "Accuracy: 50.0% (1 / 2)" in cli("eval").stdout
    assert cli_json("runs")["runs"][0]["test"] == 0.5
    assert "too few to pass a gate" in cli("eval", "--min-accuracy", "0.5", status=1).stderr


def test_an_evaluation_never_overwrites_that_of_other_data(run, cli_json, tmp_path):
    write_classes(tmp_path / "a/new", CLASSES, 2, seed=1)
    write_classes(tmp_path / "b/new", CLASSES, 3, seed=2)
    totals = [cli_json("eval", *data)["total"] for data in ([], ["--data", "a/new"], ["--data", "b/new"])]
    saved = json.loads(Path(run, "metrics.json").read_text())["evaluations"]
    assert sorted(score["total"] for score in saved.values()) == sorted(totals) == [6, 9, 18]


def test_a_moved_run_predicts_with_its_training_data_gone(run, cli, cli_json, tmp_path):
    write_classes(tmp_path / "new", {"x": 2}, 2, seed=1, size=40)
    shutil.move(run, "elsewhere")
    shutil.rmtree("pets")
    predictions = cli_json("predict", "elsewhere", "new", "--top", "2")["predictions"]
    assert [(row["label"], row["score"], len(row["top"])) for row in predictions] == [("cat", 1.0, 2)] * 2
    assert [neighbour["path"][:4] for neighbour in predictions[0]["neighbours"]] == ["cat/"] * 3
    assert "--data" in cli("eval", "elsewhere", status=1).stderr


def test_files_arrays_and_pictures_get_the_same_answer(run):
    images = noisy_images([2, 0, 1], seed=5, size=24)
    for number, image in enumerate(images):
        Image.fromarray(image).save(f"{number}.png")
    model = imgcls.load_run(run)
    forms = [
        images,
        images.transpose(0, 3, 1, 2),
        list(map(Image.fromarray, images)),
        ["0.png", "1.png", "2.png"],
    ]
    assert [model.predict(form) for form in forms] == [["cat", "ant", "bee"]] * 4
    distances = [model.explain(form)["predictions"][0]["neighbours"][0]["distance"] for form in forms]
    assert len(set(distances)) == 1


def test_a_run_on_vectors_refuses_image_files(cli):
    np.savez("a.npz", x=np.random.default_rng(0).normal(size=(40, 5)), y=np.arange(40) % 2)
    Image.new("RGB", (8, 8)).save("a.png")
    run = imgcls.train({"data": "a.npz", "model": "knn"})["run"]
    assert "vectors" in cli("predict", run, "a.png", status=1).stderr
    assert "vectors" in cli("train", Path(run, "config.yaml"), "--set", "features=[hog]", status=2).stderr


def test_skipped_files_are_recorded_in_the_run(cli, cli_json, tmp_path):
    write_classes(tmp_path / "pets", CLASSES, 10)
    Path("pets/ant/broken.png").write_bytes(b"not a picture")
    assert "broken.png" in cli("train", "digits", "--set", "data.source=pets", status=1).stderr
    run = cli_json("train", "digits", "--set", "data={source: pets, skip_unreadable: true}")["run"]
    [(path, _)] = json.loads(Path(run, "run.json").read_text())["data"]["skipped"]
    assert path.endswith("broken.png")


def test_names_stay_text_in_the_terminal_json_and_csv(cli, cli_json, tmp_path):
    names = ["=1+1", "[red]", ":smile:", "猫", "a\x1b[31m"]
    np.savez("a.npz", x=noisy_images(np.arange(100) % 5), y=np.array(names * 20))
    run = imgcls.train({"data": "a.npz", "model": "knn"})["run"]
    shown = cli("eval").stdout
    assert all(name in shown for name in [*names[:4], "a\\x1b[31m"])
    assert cli_json("eval")["classes"] == sorted(names)
    cli("predict", run, "a.npz", "--csv", "labels.csv")
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {"'=1+1", *names[1:]}


def test_csv_output_replaces_predictions_but_no_other_file(run, cli):
    Path("manifest.csv").write_text("path,label,score\na.png,ant,1\n")
    cli("predict", run, "pets/ant", "--csv", "manifest.csv", status=2)
    assert Path("manifest.csv").read_text() == "path,label,score\na.png,ant,1\n"
    for folder in ("pets", "pets/ant"):
        cli("predict", run, folder, "--csv", "out.csv")
    assert Path("out.csv").read_text() == cli("predict", run, "pets/ant", "--csv", "-").stdout
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b",ant,", b",bee,", 1))
    assert "did not write it" in cli("predict", run, "pets", "--csv", "out.csv", status=2).stderr


@pytest.mark.parametrize("preset", ["softmax", "knn"])
def test_a_preset_on_another_source_drops_its_row_counts(cli_json, tmp_path, preset):
    write_classes(tmp_path / "pets", CLASSES, 30)
    grid = ["--set", "crossval.grid={}"]
    for command, *more in (["train"], ["crossval", *grid]):
        run = cli_json(command, preset, "--set", "data.test=9", "--set", "data.source=pets", *more)["run"]
        assert json.loads(Path(run, "run.json").read_text())["data"]["rows"] == {
            "train": 81,
            "validation": 0,
            "test": 9,
        }
