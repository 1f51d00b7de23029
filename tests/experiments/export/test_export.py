import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import imgcls
from imgcls.experiments.baseline.rungs import RungSettings
from imgcls.experiments.export import classifiers
from imgcls.features.embedding.runtime import open_session
from imgcls.models.knn import Knn
from tests.backbones import own_network, tiny_dinov2

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links, and quotes in folder names")

CLASSES = ['"quoted", <b>', "plain", "猫"]
EMBEDDING = {"type": "embedding", "model": "dinov2", "size": 28}


def picture(rng, label):
    """Of its own size, with a faint hint of its class."""
    coarse = rng.normal(120 + 25 * np.eye(3)[label], 50, (4, 4, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(coarse).resize(rng.integers(5, 45, 2).tolist())


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("export"), np.random.default_rng(0)
    for label, (name, count) in enumerate(zip(CLASSES, (45, 25, 17), strict=True)):
        (folder / "photos" / name).mkdir(parents=True)
        for number in range(count):
            picture(rng, label).save(folder / "photos" / name / f"{number}.png")
    tiny_dinov2(folder / "dinov2")
    own_network(folder / "own.onnx", [1, 3, 5, 7], opset=20)
    return folder


@pytest.fixture
def train(home, tmp_path, monkeypatch):
    for entry in home.iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    monkeypatch.chdir(tmp_path)

    def run(command=imgcls.train, source="photos", **config):
        data = {"source": source, "image_size": 8, "grouping": "copies"}
        return command({"data": data, "model": "softmax"} | config)["run"]

    return run


def assert_same_answers(run, images):
    assert imgcls.export(run, "model.onnx")["check"]["largest_difference"] < 1e-3
    session, predictor = open_session(Path("model.onnx")), imgcls.load_run(run)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    found = np.array([session.run(["probabilities"], {"image": image})[0] for image in images])
    expected = predictor.explain(images)["predictions"]
    assert [classes[label] for label in found.argmax(axis=1)] == [each["label"] for each in expected]
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)
    if expected[0]["probability"] is not None:
        np.testing.assert_allclose(found.max(axis=1), [each["probability"] for each in expected], atol=1e-3)
    assert {node.domain for node in onnx.load("model.onnx").graph.node} == {""}
    return classes


@pytest.fixture(scope="module")
def new_images(home):
    """Also a black one, whose cosine to anything is undefined, and some that were trained on."""
    rng = np.random.default_rng(1)
    images = [
        *(picture(rng, n % 3) for n in range(30)),
        *map(Image.open, sorted(home.glob("photos/*/1.png"))),
    ]
    return [np.asarray(image) for image in images]


@pytest.mark.parametrize(
    "model", ["majority", "softmax", "svm", "ridge", {"type": "two_layer", "epochs": 3}, "convnet"]
)
def test_each_model_gives_the_runs_labels_and_calibrated_probabilities(train, new_images, model):
    assert assert_same_answers(train(imgcls.crossval, model=model), new_images) == CLASSES


@pytest.mark.parametrize("metric", ["l1", "l2", "cosine"])
@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "none"},
        {"class_weight": "none", "tie_break": "nearest"},
        {"class_weight": "balanced", "weights": "distance"},
    ],
)
def test_each_kind_of_vote(train, new_images, metric, options):
    run = train(model={"type": "knn", "k": 4, "metric": metric, **options})
    assert_same_answers(run, [*new_images, np.zeros((9, 9, 3), np.uint8)])


@pytest.mark.parametrize("model", ["ridge", {"type": "knn", "k": 3}, {"type": "knn", "metric": "cosine"}])
@pytest.mark.parametrize(
    "preprocessing",
    [
        {"subtract_mean": False, "scale": "range"},
        {"subtract_mean": True, "scale": "range", "bias_trick": True},
        {"subtract_mean": True, "scale": "standard", "bias_trick": True},
        {"subtract_mean": True, "scale": "unit_norm"},
        {"scale": "standard", "pca": {"components": 9}},
        {"scale": "unit_norm", "pca": {"components": 9, "whiten": False}, "bias_trick": True},
    ],
)
def test_each_preprocessing_step(train, new_images, model, preprocessing):
    assert_same_answers(train(model=model, preprocessing=preprocessing, augment="flip"), new_images)


@pytest.mark.parametrize(
    "features",
    [
        [EMBEDDING],
        [EMBEDDING | {"crop": "centre", "precision": "float32", "patch_mean": False}],
        ["pixels", {"type": "embedding", "model": "own.onnx"}, EMBEDDING],
    ],
)
def test_embeddings_alone_and_beside_other_features(train, new_images, features):
    assert_same_answers(train(features=features), new_images)


def test_a_grey_run_takes_colour_pictures(train, new_images):
    assert_same_answers(train(source="digits", model="ridge"), new_images)


def test_other_features_are_refused_and_a_baseline_offers_its_best_alternative(
    train, cli, cli_json, monkeypatch
):
    refusal = cli("export", train(features=["hog"]), "model.onnx", status=1).stderr
    assert "`hog` features" in refusal
    assert "features: [embedding]" in refusal
    rungs = [
        RungSettings("majority", "majority"),
        RungSettings("hog", "ridge", ("hog",)),
        RungSettings("knn", "knn"),
    ]
    monkeypatch.setattr("imgcls.experiments.baseline.ladder_for", lambda *_, **__: rungs)
    runs = {row["name"]: row["run"] for row in cli_json("baseline", "photos")["rows"]}
    refusal = cli("export", runs["hog"], "model.onnx", status=1).stderr
    assert f"imgcls export {runs['knn']} model.onnx" in refusal
    assert not Path("model.onnx").exists()
    assert "model.onnx" in cli(*refusal.partition(": imgcls ")[2].split()).stdout


def test_a_model_derived_from_one_of_ours_is_not_taken_for_it():
    class Own(Knn):
        pass

    assert classifiers.forward_of(Knn())
    assert classifiers.forward_of(Own()) is None


def test_a_run_on_vectors_is_refused(train):
    np.savez("vectors.npz", features=np.random.default_rng(0).random((30, 4)), labels=np.arange(30) % 2)
    with pytest.raises(imgcls.ImgclsError, match="ready-made vectors"):
        imgcls.export(imgcls.train({"data": "vectors.npz", "model": "ridge"})["run"], "model.onnx")


def test_a_file_that_gives_other_answers_is_not_written(train, monkeypatch):
    run, layers = train(), classifiers._layers
    imgcls.export(run, "model.onnx")
    before = Path("model.onnx").read_bytes()
    monkeypatch.setattr(
        classifiers, "_layers", lambda *args: layers(*args[:3], args[3]._replace(dense=args[3].raw))
    )
    with pytest.raises(imgcls.ImgclsError, match="differs from the run"):
        imgcls.export(run, "model.onnx")
    assert Path("model.onnx").read_bytes() == before
    assert not list(Path().glob(".*"))


def test_only_an_untouched_export_is_replaced(train, cli):
    run = train()
    for _ in range(2):
        cli("export", run, "model.onnx")
    edited = onnx.load("model.onnx")
    edited.doc_string += " (reviewed)"
    onnx.save(edited, "model.onnx")
    for name in ("model.onnx", shutil.copy("own.onnx", "theirs.onnx")):
        before = Path(name).read_bytes()
        assert "did not write it as it is now" in cli("export", run, name, status=2).stderr
        assert Path(name).read_bytes() == before
    assert "must end in .onnx" in cli("export", run, "model.txt", status=2).stderr


def test_without_its_images_a_run_can_be_exported_only_if_it_is_calibrated(train):
    shutil.copytree("photos", "copy")
    calibrated, plain = train(imgcls.crossval, source="copy"), train(source="copy")
    shutil.rmtree("copy")
    assert imgcls.export(calibrated, "model.onnx")["check"]["own_images"] is False
    with pytest.raises(imgcls.ImgclsError, match="must first be calibrated"):
        imgcls.export(plain, "model.onnx")


def test_a_run_of_the_first_format_can_be_exported(train):
    check = imgcls.export(Path(__file__).parents[2] / "saved_runs/format-1/knn", "model.onnx")["check"]
    assert check["same_label"] == check["images"]
