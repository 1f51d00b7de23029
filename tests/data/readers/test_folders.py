import os
import shutil
import sys
import unicodedata

import numpy as np
import pytest
from PIL import Image

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.data.images import batches as decoding
from imgcls.data.load import load_labelled
from imgcls.data.settings import DataSettings
from imgcls.support.cache import read_bundle
from tests.data.samples import labelled, load, names, noise, scene, write, write_two_classes

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")


def test_images_at_any_depth_under_any_name(tmp_path):
    expected = {
        "cat/2019/june/A.PNG": "cat",
        "cat/really a png.JPG": "cat",
        "cat/no_extension": "cat",
        "собака/写真 1.png": "собака",
    }
    dataset = load(write(tmp_path, *expected))
    assert labelled(dataset) == expected
    for seed, name in enumerate(expected):
        row = list(labelled(dataset)).index(name)
        assert np.array_equal(dataset.samples.store[row], noise(seed))
        assert os.path.samefile(dataset.samples.files[row], tmp_path / name)  # noqa: PTH121


def test_mixed_sizes_and_modes_become_one_shape(tmp_path):
    write_two_classes(tmp_path, 3)
    scene(0, (200, 17)).convert("L").save(tmp_path / "a" / "wide.jpg")
    assert load(tmp_path, image_size=20).samples.store.shape == (7, 20, 20, 3)


def test_clutter_is_neither_images_nor_classes(tmp_path, capsys):
    clutter = ["__MACOSX/a/x.png", ".ipynb_checkpoints/x.png", "a/.ipynb_checkpoints/x.png", "a/._0.png"]
    write(write_two_classes(tmp_path, 3), *clutter, "b/Thumbs.db", "runs/1/figures/x.png", seed=50)
    for name in ("a/notes.txt", "docs/README.md", "runs/1/run.json", "runs/1/config.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("BMW and P1 2 are not pictures")
    dataset = load(tmp_path)
    assert (dataset.classes, len(dataset.labels), dataset.skipped) == (("a", "b"), 6, ())
    assert "(not images): a/notes.txt, docs/README.md" in capsys.readouterr().err


@pytest.mark.parametrize(
    "splits", [("train", "val", "test"), ("Train", "Valid", "TEST"), ("TRAIN", "validation", "Test")]
)
def test_split_folders_and_a_class_missing_from_one(tmp_path, splits):
    train, validation, test = splits
    dataset = load(
        write(
            tmp_path, *(f"{train}/{name}/1.png" for name in "abc"), f"{validation}/c/1.png", f"{test}/b/1.png"
        )
    )
    assert sorted(names(dataset, dataset.train)) == [f"{train}/{name}/1.png" for name in "abc"]
    assert (dataset.labels[dataset.validation].tolist(), dataset.labels[dataset.test].tolist()) == ([2], [1])


@pytest.mark.parametrize(
    "paths", [["bus/1.png", "train/1.png"], ["bus/x/1.png", "car/x/1.png", "train/x/1.png", "train/y/1.png"]]
)
def test_a_class_may_be_called_train(tmp_path, paths):
    assert labelled(load(write(tmp_path, *paths))) == {path: path.split("/")[0] for path in paths}


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["1.png", "2.png"], "none in a class folder"),
        (["train/1.png", "test/1.png"], "none in a class folder"),
        (["a/1.png", "a/2.png"], "only one class"),
        (["test/a/1.png", "test/b/1.png"], "no training split"),
        ([], "holds no images"),
    ],
)
def test_layouts_that_cannot_be_used(tmp_path, paths, message):
    with pytest.raises(ImgclsError, match=message):
        load(write(tmp_path, *paths))


def test_images_without_a_class_are_said_and_recorded(tmp_path, capsys):
    write_two_classes(tmp_path / "train", 20)
    dataset = load(write(tmp_path, "test/1.png", seed=99))
    assert dataset.skipped == (("test/1.png", "in no class folder"),)
    assert "test/1.png" in capsys.readouterr().err
    assert len(dataset.test) > 0


def test_class_names(tmp_path):
    assert load(write(tmp_path / "numbers", "10/1.png", "9/1.png", "007/1.png")).classes == ("007", "9", "10")
    decomposed = unicodedata.normalize("NFD", "café")
    accents = load(
        write(tmp_path / "accents", "train/café/1.png", "train/tea/1.png", f"test/{decomposed}/1.png")
    )
    assert accents.classes == ("café", "tea")


def test_one_error_lists_every_unreadable_file_and_a_setting_skips_them(tmp_path):
    write_two_classes(tmp_path, 5)
    (tmp_path / "a" / "0.png").write_bytes((tmp_path / "a" / "0.png").read_bytes()[:500])
    (tmp_path / "b" / "empty.jpg").touch()
    (tmp_path / "b" / "drawing.svg").write_text("<svg/>")
    for _ in range(2):  # the second time, from the cache
        with pytest.raises(ImgclsError, match=r"(?s)3 files.*a/0.png: damaged.*svg.*empty.*skip_unreadable"):
            load(tmp_path)
        dataset = load(tmp_path, skip_unreadable=True)
        assert [path for path, _ in dataset.skipped] == ["a/0.png", "b/drawing.svg", "b/empty.jpg"]
        assert list(labelled(dataset).values()) == ["a"] * 4 + ["b"] * 5
        assert np.array_equal(dataset.samples.store, [noise(seed) for seed in range(1, 10)])


@posix_only
def test_links_are_followed_without_loops_and_pipes_are_not_opened(tmp_path):
    data = write(tmp_path / "data", "a/1.png")
    (data / "b").symlink_to(write(tmp_path / "elsewhere", "1.png", seed=5))
    (data / "a" / "up").symlink_to(data)
    (data / "a" / "gone.png").symlink_to(tmp_path / "nothing")
    os.mkfifo(data / "a" / "pipe.png")
    os.mkfifo(data / "a" / "pipe")
    dataset = load(data, skip_unreadable=True)
    assert labelled(dataset) == {"a/1.png": "a", "b/1.png": "b"}
    assert [path for path, _ in dataset.skipped] == ["a/gone.png", "a/pipe.png"]


@pytest.fixture
def decoded(monkeypatch):
    """Grows by one with every file that is decoded."""
    calls, decode = [], decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda *given: calls.append(1) or decode(*given))
    return calls


def test_changed_added_and_removed_files_are_noticed_and_nothing_else_is_decoded(
    tmp_path, cold_cache, decoded
):
    data = write_two_classes(tmp_path / "data", 5)
    first = load(data)
    assert (load(data).fingerprint, len(decoded)) == (first.fingerprint, 10)
    write(data, "a/2.png", "a/25.png", seed=70)
    (data / "b" / "0.png").unlink()
    assert np.array_equal(
        load(data).samples.store, [noise(seed) for seed in (0, 1, 70, 71, 3, 4, 6, 7, 8, 9)]
    )
    assert len(decoded) <= 13
    shutil.move(data / "a" / "0.png", data / "b" / "0.png")
    assert labelled(load(data))["b/0.png"] == "b"
    assert np.array_equal(first.samples.store[2], noise(2))  # what was loaded earlier stays as it was
    copies = [path for path in cold_cache.rglob("*.bundle") if "pixels" in read_bundle(path)]
    assert sys.platform == "win32" or len(copies) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps no time of last change")
def test_a_change_that_keeps_the_size_and_the_time_is_noticed(tmp_path):
    path = write_two_classes(tmp_path, 3) / "a" / "00.bmp"
    for seed in range(20, 23):
        Image.fromarray(noise(seed)).save(path)
        os.utime(path, (1e9, 1e9))
        assert np.array_equal(load(tmp_path).samples.store[1], noise(seed))


@pytest.mark.parametrize("python", [sys.executable, "no-such-python"])
def test_helper_processes_change_nothing(tmp_path, cold_cache, monkeypatch, decoded, python):
    data = write_two_classes(tmp_path / "data", 20)
    (data / "a" / "bad.png").touch()
    monkeypatch.setenv("IMGCLS_THREADS", "2")
    monkeypatch.setattr("imgcls.data.images.cached._BATCH_FILES", 3)
    monkeypatch.setattr(decoding, "_FILES_PER_PROCESS", 5)
    monkeypatch.setattr(sys, "executable", python)
    dataset = load(data, skip_unreadable=True)
    assert len(decoded) == (41 if python == "no-such-python" else 0)
    assert dataset.skipped == (("a/bad.png", "the file is empty"),)
    for row, name in enumerate(labelled(dataset)):
        assert np.array_equal(dataset.samples.store[row], Image.open(data / name))


def test_other_labelled_data_is_its_test_split_or_all_of_it(tmp_path):
    write(tmp_path, "train/a/1.png", "test/b/1.png", "test/b/2.png")
    (tmp_path / "train" / "a" / "bad.png").touch()
    for source, expected in (
        (tmp_path, ["test/b/1.png", "test/b/2.png"]),
        (tmp_path / "test", ["b/1.png", "b/2.png"]),
    ):
        dataset = load_labelled(DataSettings(source=str(source)), (10, 20, 1), Decoding())
        assert (names(dataset, dataset.test), dataset.samples.shape) == (expected, (10, 20, 1))
    with pytest.raises(ImgclsError, match="takes feature vectors of length 5"):
        load_labelled(DataSettings(source=str(tmp_path)), (5,), Decoding())


def test_sources_that_are_not_data(tmp_path):
    (tmp_path / "photos.zip").touch()
    with pytest.raises(ImgclsError, match="Unpack an archive first"):
        load(tmp_path / "photos.zip")
    with pytest.raises(ImgclsError, match=r"does not exist\. Did you mean cifar10\?"):
        load(tmp_path / "cifar1o")
