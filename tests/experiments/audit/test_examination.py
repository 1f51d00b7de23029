import numpy as np
import pytest

from imgcls.core.errors import ImgclsError
from imgcls.experiments.audit import audit
from imgcls.experiments.audit.outliers import outliers
from imgcls.features.embedding import Embedding
from tests.backbones import own_network
from tests.helpers import write_classes


def clusters(labels, distance, seed=0):
    rng = np.random.default_rng(seed)
    centres = distance * np.eye(24)[: labels.max() + 1] / 2**0.5
    return (centres[labels] + rng.normal(size=(len(labels), 24))).astype(np.float32)


def checked(folder, vectors, labels, **arrays):
    np.savez(folder / "set.npz", x=vectors, y=labels, **arrays)
    result = audit(str(folder / "set.npz")).as_dict()
    return result, {int(p["paths"][0][2:]): int(p["suggested"]) for p in result["problems"]}


@pytest.fixture
def network(tmp_path, monkeypatch):
    """The default embedding is the picture itself, at 14×14."""
    settings = {"model": str(own_network(tmp_path / "own.onnx", [1, 3, 14, 14]))}
    monkeypatch.setattr("imgcls.experiments.audit.examination.Embedding", lambda: Embedding(**settings))


@pytest.mark.parametrize(("classes", "share"), [(2, 0.08), (6, 0.08), (6, 0.35)])
def test_changed_labels_are_found_with_their_true_class(tmp_path, classes, share):
    truth, rng = np.arange(600) % classes, np.random.default_rng(1)
    labels, changed = truth.copy(), rng.choice(600, int(600 * share), replace=False)
    labels[changed] = (truth[changed] + rng.integers(1, classes, len(changed))) % classes
    result, suspects = checked(tmp_path, clusters(truth, 6), labels)
    mended = [row for row in changed.tolist() if suspects.get(row) == truth[row]]
    assert result["labels_examined"]
    assert len(mended) >= 0.9 * max(len(changed), len(suspects))


def test_the_most_blatant_suspect_comes_first(tmp_path):
    labels = np.arange(400) % 2
    vectors = clusters(labels, 8)
    vectors[[10, 20, 30], :2] = [[1, 5], [-1, 8], [0, 6]]
    assert list(checked(tmp_path, vectors, labels)[1]) == [20, 30, 10]


def test_a_models_own_mistakes_on_overlapping_and_rare_classes_are_not_blamed_on_the_labels(tmp_path):
    labels = np.r_[np.arange(900) % 3, [3] * 40, [4] * 3]
    result, suspects = checked(tmp_path, clusters(labels, 2.6), labels)  # a fifth cannot be told
    assert result["labels_examined"]
    assert len(suspects) <= 10
    assert "labels to be judged" in result["notes"][-1]


def test_a_mislabelled_group_cannot_vouch_for_itself(tmp_path):
    labels, groups = np.arange(300) % 2, np.arange(300)
    vectors = clusters(labels, 8)
    rows = np.arange(0, 24, 2)
    vectors[rows, 20] += 25
    labels[rows], groups[rows] = 1, 0
    assert set(checked(tmp_path, vectors, labels, groups=groups)[1]) >= set(rows.tolist())


def test_labels_that_nothing_predicts_are_not_examined(tmp_path):
    labels = np.arange(300) % 2
    result, suspects = checked(tmp_path, clusters(labels, 0), labels)
    assert (result["labels_examined"], suspects) == (False, {})


def test_strays_are_outliers_even_with_copies_of_their_own():
    vectors, groups = clusters(np.arange(5000) % 2, 12), np.arange(5000)
    vectors[[7, 100, 101, 102, 103]] = -vectors[:2].sum(axis=0) * np.ones((5, 1))
    vectors[7], groups[100:104] = -vectors[2], 100
    assert set(outliers(vectors, groups)) == {7, 100, 101, 102, 103}


def test_only_examined_labels_earn_a_clean_bill(tmp_path, cli, cli_json, network):
    write_classes(tmp_path / "photos", ["a", "b"], 15)
    result = cli("check", "photos")
    assert "No problems found" in result.stdout
    assert "will take about" in result.stderr
    assert "will take about" not in cli("check", "photos").stderr
    assert cli_json("check", "photos")["labels_examined"]
    assert "No problems" not in cli("check", "photos", "--no-embeddings").stdout
    assert not cli_json("check", "photos", "--no-embeddings")["labels_examined"]
    assert not cli_json("check", "digits")["labels_examined"]
    assert audit("digits", {"data.train": 400, "data.test": 0}, embeddings=True).unexamined is None


def test_without_the_network_it_goes_on_and_says_why(tmp_path, cli, monkeypatch):
    def offline(_):
        raise ImgclsError("The hub is out of reach.")

    monkeypatch.setattr(Embedding, "require_available", offline)
    write_classes(tmp_path / "photos", ["a", "b"], 6)
    output = cli("check", "photos").stdout
    assert "The hub is out of reach." in output
    assert "No problems" not in output
