import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

import imgcls
from tests.backbones import own_network

IDENTITY = ("--set", "features.embedding.model=identity.onnx")


@pytest.fixture
def photos(cli):
    """Each file's bytes by its path, which is also its vector under a network that changes nothing."""
    own_network(Path("identity.onnx"), [1, 40, 50, 3], np.uint8)
    rng, pixels = np.random.default_rng(0), {}
    for name in (f"{label}/{number}.png" for label in ("cat", "犬") for number in range(8)):
        pixels[name] = rng.integers(256, size=(40, 50, 3), dtype=np.uint8)
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[name]).save(Path("photos", name))
    return {name: image.ravel() for name, image in pixels.items()}


def test_class_folders_give_a_file_that_is_a_data_source(photos, cli, cli_json):
    result = cli_json("embed", "photos", "out.npz", *IDENTITY)
    assert (result["images"], result["width"], result["arrays"]) == (
        16,
        6000,
        ["features", "paths", "labels"],
    )
    saved = np.load("out.npz")
    np.testing.assert_array_equal(saved["features"], [photos[path] for path in saved["paths"]])
    assert saved["labels"].tolist() == [path.split("/")[0] for path in saved["paths"]]
    assert imgcls.load_run(imgcls.train({"data": "out.npz", "model": "knn"})["run"]).classes == ["cat", "犬"]
    assert "holds vectors already" in cli("embed", "out.npz", "again.npz", status=2).stderr


def test_named_groups_copies_and_splits_carry_over(photos, cli):
    shutil.copy("photos/cat/0.png", "photos/cat/copy.png")
    rows = [
        "cat/0,cat,a,train",
        "cat/1,cat,a,train",
        "cat/copy,cat,b,train",
        "犬/0,dog,c,train",
        "犬/1,dog,d,test",
    ]
    lines = ["path,label,group,split", *(row.replace(",", ".png,", 1) for row in rows)]
    Path("photos/list.csv").write_text("\n".join(lines), encoding="utf-8")
    cli("embed", "photos/list.csv", "out.npz", *IDENTITY)
    saved = np.load("out.npz")
    assert saved["split"].tolist() == ["train"] * 4 + ["test"]
    assert len(set(saved["groups"][:3])) == 1
    assert len(set(saved["groups"])) == 3


def test_counts_choose_rows(photos, cli):
    cli("embed", "digits", "out.npz", *IDENTITY, "--set", "data.train=5", "--set", "data.test=2")
    assert np.load("out.npz")["split"].tolist() == ["train"] * 5 + ["test"] * 2


@pytest.mark.parametrize(("source", "count"), [("photos/cat", 8), ("photos/cat/3.png", 1)])
def test_images_need_no_labels(photos, cli, source, count):
    cli("embed", source, "out.npz", *IDENTITY)
    saved = np.load("out.npz")
    assert (list(saved), len(saved["paths"])) == (["features", "paths"], count)
    np.testing.assert_array_equal(saved["features"], [photos[f"cat/{path}"] for path in saved["paths"]])


def test_arrays_without_labels_are_seen_at_their_own_size(photos, cli):
    np.savez("arrays.npz", images=np.reshape(list(photos.values()), (-1, 40, 50, 3)))
    cli("embed", "arrays.npz", "out.npz", *IDENTITY)
    np.testing.assert_array_equal(np.load("out.npz")["features"], list(photos.values()))


def test_an_unreadable_file_stops_it_or_is_listed(photos, cli, cli_json):
    Path("photos/cat/bad.png").write_text("no picture")
    assert "bad.png" in cli("embed", "photos", "out.npz", *IDENTITY, status=1).stderr
    assert not Path("out.npz").exists()
    result = cli_json("embed", "photos", "out.npz", *IDENTITY, "--skip-unreadable")
    assert (result["images"], [path for path, _ in result["skipped"]]) == (16, ["cat/bad.png"])


def test_only_an_untouched_file_of_its_own_is_replaced(photos, cli):
    for _ in range(2):
        cli("embed", "photos", "out.npz", *IDENTITY)
    np.savez("theirs.npz", features=np.load("out.npz")["features"])
    with ZipFile("out.npz", "a") as archive:
        archive.writestr("notes.txt", "mine")
    for name in ("out.npz", "theirs.npz"):
        before = Path(name).read_bytes()
        assert "did not write it as it is now" in cli("embed", "photos", name, *IDENTITY, status=2).stderr
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("setting", ["model=knn", "features=hog"])
def test_settings_that_would_have_no_effect_are_refused(photos, cli, setting):
    assert "takes only settings under" in cli("embed", "photos", "out.npz", "--set", setting, status=2).stderr
