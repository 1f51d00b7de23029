from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import imgcls
from imgcls.support.python_edge import in_python
from tests.helpers import noisy_images, write_classes

pytestmark = pytest.mark.usefixtures("cli")

LABELS = np.array(["ant", "bee", "cat"], object)[np.arange(60) % 3]
IMAGES = noisy_images(np.arange(60) % 3, size=32)


@pytest.mark.parametrize(
    "data",
    [
        (IMAGES, LABELS),
        (list(map(Image.fromarray, IMAGES)), list(LABELS)),
        {"images": IMAGES, "labels": LABELS},
    ],
    ids=["arrays", "pictures", "named"],
)
def test_arrays_are_data_and_numpy_values_are_settings(data):
    grid = {"model.k": np.arange(1, 4), "model.weights": np.array(["uniform"])}
    sweep = imgcls.crossval({"data": data, "model": "knn", "crossval": {"grid": grid}}, {"seed": np.int64(1)})
    assert [candidate["params"]["model.k"] for candidate in sweep["candidates"]] == [1, 2, 3]
    result = imgcls.evaluate(sweep["run"])
    assert (result["correct"], result["classes"]) == (12, ["ant", "bee", "cat"])
    assert imgcls.evaluate(sweep["run"], (IMAGES, LABELS))["repeats"] == 48


def test_loaded_data_keeps_its_splits_when_it_is_given_back():
    write_classes(Path("pets"), ["ant", "bee"], 20)
    data = imgcls.load_data("pets", {"data.validation": 4})
    assert repr(data) == "<imgcls data: 28 train, 4 validation, 8 test; 2 classes>"
    assert data.train.images.shape == (28, 32, 32, 3)
    run = imgcls.train("knn", {"data.source": data, "model.k": 1})
    assert (run["validation"]["total"], imgcls.evaluate()["total"]) == (4, 8)
    assert repr(imgcls.load_run("knn")) == f"<imgcls run {run['run']}: k-NN, 2 classes>"


def test_report_stays_a_function_once_it_has_been_used():
    imgcls.train({"data": "digits", "model": "majority"}, {"data.train": 20, "data.test": 5})
    assert Path(imgcls.report()["report"]).is_file()
    assert callable(imgcls.report)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: imgcls.train("digits", {"model.k": 0}), "overrides['model.k']: model.k: must be"),
        (lambda: imgcls.train({"data": "digits", "model": 3}), "model: needs a dictionary."),
        (lambda: imgcls.train("digits", {"data.train": 9999}), "set it to None"),
        (lambda: imgcls.train("digits", out=Path.cwd().parent), "the argument `out`"),
        (lambda: imgcls.train({"data": IMAGES, "model": "knn"}), "(images, labels)"),
    ],
)
def test_errors_speak_python(call, words):
    with pytest.raises(imgcls.ImgclsError) as failure:
        call()
    assert words in str(failure.value)
    assert "--" not in str(failure.value)


@pytest.mark.parametrize(
    ("typed", "reworded"),
    [
        ("with --set data.skip_unreadable=true.", "with overrides={'data.skip_unreadable': True}."),
        ("--set 'data.bands=[0, 1, 2]' for colour", "overrides={'data.bands': [0, 1, 2]} for colour"),
        ("Add --set a.b=1 --set a.c=x, or", "Add overrides={'a.b': 1, 'a.c': 'x'}, or"),
        ("run `imgcls eval --data x` on a--b.png", "run `imgcls eval --data x` on a--b.png"),
    ],
)
def test_flags_become_arguments(typed, reworded):
    assert in_python(typed) == reworded


def test_loaded_data_keeps_its_groups_when_it_is_given_back():
    rng, ids = np.random.default_rng(0), np.arange(300) // 5
    np.savez("a.npz", x=rng.normal(size=(60, 30))[ids] + rng.normal(0, 0.3, (300, 30)), y=ids % 2, groups=ids)
    assert imgcls.crossval({"data": imgcls.load_data("a.npz"), "model": "knn"})["best"]["mean"] < 0.75
    assert imgcls.evaluate()["groups"] == 12


def test_files_given_as_a_list_are_read_at_the_size_that_is_set():
    paths = sorted(write_classes(Path("pets"), ["ant", "bee"], 10, size=48).rglob("*.png"))
    data = (paths, [path.parent.name for path in paths])
    listed, folder = (imgcls.load_data(source, {"data.image_size": 48}) for source in (data, "pets"))
    np.testing.assert_array_equal(listed.train.images, folder.train.images)
    with pytest.raises(imgcls.ImgclsError, match="one size"):
        imgcls.load_data(([IMAGES[0], IMAGES[1, :20]], ["ant", "bee"]))


def test_labels_of_which_the_model_knows_none_are_refused():
    run = imgcls.train({"data": (IMAGES, LABELS), "model": "knn"})["run"]
    with pytest.raises(imgcls.ImgclsError, match="knows only ant, bee, cat"):
        imgcls.evaluate(run, (IMAGES, np.arange(60) % 3))
