import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import imgcls
from tests.data.samples import load
from tests.helpers import write_classes


def trained(name, **data):
    return imgcls.train({"data": {"source": "digits", **data}, "model": "ridge"}, out=name)["run"]


def test_accepted_answers_reach_the_accuracy_and_strange_images_are_never_accepted(cli, cli_json):
    digits, run = load("digits"), trained("run", validation=700)
    images, truth = digits.samples.store[digits.test], digits.labels[digits.test]
    np.savez("new.npz", images=np.concatenate([images, 255 - images[:20]]))
    result = cli_json("predict", run, "new.npz", "--accuracy", "95%")
    known, strange = result["predictions"][:-20], result["predictions"][-20:]
    right = [int(p["label"]) == label for p, label in zip(known, truth, strict=True) if p["accepted"]]
    assert np.mean(right) >= 0.95
    assert 0.5 < len(right) / len(known) < 1
    assert all(p["unfamiliar"] is True and p["accepted"] is False for p in strange)
    assert (
        f"about {result['acceptance']['expected_share']:.0%}"
        in cli("predict", run, "new.npz", "--accuracy", "0.95", "--csv", "out.csv").stdout
    )
    with Path("out.csv").open() as file:
        assert [row["accepted"] for row in csv.DictReader(file)].count("True") == len(right)
    names = imgcls.load_run(run).predict(images, accuracy=0.95)
    assert names == [p["label"] if p["accepted"] else None for p in known]
    assert "accepted" not in cli_json("predict", run, "new.npz")["predictions"][0]

    refused = cli("predict", run, "new.npz", "--accuracy", "0.9999")
    assert "cannot support an accuracy of 99.99%" in refused.stderr
    assert "Accepted: 0 of" in refused.stdout
    shipped = imgcls.load_run(imgcls.train(run, all_rows=True)["run"]).explain(255 - images, accuracy=0.95)
    assert shipped["acceptance"] == result["acceptance"]
    assert all(p["unfamiliar"] for p in shipped["predictions"])


def test_a_run_without_held_out_rows_says_how_to_get_probabilities(cli, cli_json):
    Image.new("L", (8, 8)).save("one.png")
    (entry,) = cli_json("predict", trained("run"), "one.png")["predictions"]
    assert (entry["probability"], type(entry["unfamiliar"])) == (None, bool)
    assert "--all-rows" in cli("predict", "run", "one.png", "--accuracy", "0.9", status=2).stderr
    better = cli_json("train", "run", "--all-rows")["run"]
    assert imgcls.load_run(better).predict([], accuracy=0.9) == []
    assert cli_json("predict", better, "one.png", "--accuracy", "0.9")["acceptance"]["threshold"]
    with pytest.raises(imgcls.ImgclsError, match="fraction"):
        imgcls.load_run(better).predict("one.png", accuracy=99)


def test_settings_say_how_to_read_a_manifest_and_nothing_else(tmp_path, cli, cli_json):
    write_classes(tmp_path / "photos", ["a"], 2)
    Path("list.csv").write_text("before,after\nphotos/a/0-0.png,photos/a/0-1.png\n")
    words = "predict", trained("run"), "list.csv"
    assert "--set data.columns.path=after" in cli(*words, status=1).stderr
    (entry,) = cli_json(*words, "--set", "data.columns.path=after")["predictions"]
    assert entry["path"].endswith("0-1.png")
    assert "the run decides" in cli(*words, "--set", "data.image_size=8", status=2).stderr
