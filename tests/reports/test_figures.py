"""The numbers behind the figures, against independent references."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import average_precision_score, precision_recall_curve
from sklearn.neighbors import KNeighborsClassifier

from imgcls.core.matrix import Matrix
from imgcls.core.samples import Samples
from imgcls.features.hog import Hog
from imgcls.models.knn import Knn
from imgcls.reports.panels import confidence, curves, distances, examples, regions
from imgcls.reports.panels.descriptors import hog_picture, hue_picture
from tests.reports.pages import drawn, make_run, saved_run, write_shots

DIGITS = {"source": "digits", "train": 200, "validation": 100, "test": 100}


def test_thresholds_with_ties_give_the_precision_recall_curve():
    rng = np.random.default_rng(0)
    values = rng.integers(20, size=200) / 20
    hits = rng.random(200) < values
    thresholds, flagged, found = confidence.above_thresholds(values, hits)
    precision, recall, expected = precision_recall_curve(hits, values)
    np.testing.assert_allclose(thresholds[::-1], expected)
    np.testing.assert_allclose(
        np.c_[found / flagged, found / hits.sum()][::-1], np.c_[precision, recall][:-1]
    )


def test_the_probability_figures_hold_the_saved_answers(tmp_path):
    data = write_shots(tmp_path / "shots.npz", [150, 350], shots=1)
    saved = saved_run(make_run(tmp_path / "run", data, "ridge", sweep=True))
    (scored,) = saved.scores()
    answers, panels = scored.evaluation.answers, drawn(confidence.confidence_panels, saved, scored)
    average = average_precision_score(answers.truth == 0, answers.probabilities[:, 0])
    assert f"average precision is {average:.1%}" in panels["test-precision-recall"].note
    for threshold, coverage, accuracy in panels["test-coverage"].table.rows:
        accepted = answers.probability >= threshold
        assert (coverage, accuracy) == pytest.approx((accepted.mean(), answers.right[accepted].mean()))
    stated, right, counts = np.array(panels["test-reliability"].table.rows).T
    assert counts @ right == pytest.approx(answers.right.sum()) and (np.diff(stated) > 0).all()
    assert counts @ stated == pytest.approx(answers.probability.sum(), rel=1e-5)


@pytest.mark.parametrize(
    ("metric", "scipy"), [("l1", "cityblock"), ("l2", "euclidean"), ("cosine", "cosine")]
)
def test_the_distance_matrix_is_whole_and_in_the_rows_own_order(metric, scipy):
    rows = np.random.default_rng(0).integers(256, size=(50, 48), dtype=np.uint8)
    found = distances.all_distances(Knn(metric=metric), Matrix.of(rows[:10]), rows[10:])
    np.testing.assert_allclose(found, cdist(rows[:10].astype(float), rows[10:].astype(float), scipy))


def test_regions_of_two_dimensional_data_are_the_models_own(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "plane.npz", x=rng.normal(size=(60, 2)), y=np.arange(60) % 3)
    saved = saved_run(make_run(tmp_path / "l1", tmp_path / "plane.npz", {"type": "knn", "metric": "l1"}))
    dataset, grid = saved.dataset(), rng.normal(size=(20, 30, 2))
    peer = KNeighborsClassifier(1, p=1).fit(
        dataset.samples.store[dataset.train], dataset.labels[dataset.train]
    )
    assert (
        regions.answers_on(saved.pipeline(), grid).ravel().tolist()
        == peer.predict(grid.reshape(-1, 2)).tolist()
    )
    linear = saved_run(make_run(tmp_path / "linear", tmp_path / "plane.npz", "ridge"))
    assert "very model" in drawn(regions.decision_regions, linear)["decision-regions"].note


@pytest.mark.parametrize(("down", "across"), [(0, 1), (1, 0), (1, 1), (1, -1)])
def test_hog_lines_run_along_the_edges(down, across):
    """The image brightens in the direction (down, across), so its edges run square to that."""
    y, x = np.mgrid[:32, :32]
    image = (128 + 3 * (down * (y - 16) + across * (x - 16))).astype(np.uint8)[None, :, :, None]
    values = Hog().extract({}, Samples(image, np.zeros(1, np.uint64), np.arange(1)))[0]
    cell = hog_picture(Hog(), values, image.shape[1:])[72:144, 72:144, 0]
    lit = np.argwhere(cell > 128) - 35.5
    assert np.abs(lit @ [down, across]).max() < 0.3 * np.abs(lit @ [across, -down]).max()


def test_a_hue_bar_has_its_own_colour():
    picture = hue_picture(np.array([0, 1.0, 0, 0, 0, 0]))  # 60° to 120°, between yellow and green
    assert picture[50, 72].tolist() == [115, 230, 0] and np.ptp(picture[50, 200]) < 5


def test_curves_and_captions_of_a_run_with_validation_rows(tmp_path):
    saved = saved_run(make_run(tmp_path / "run", DIGITS, "softmax", tested=False))
    panels = drawn(curves.curves, saved)
    assert "data loss<" in panels["loss"].drawing and "penalty<" in panels["loss"].drawing
    assert "training<" in panels["accuracy"].drawing and "validation<" in panels["accuracy"].drawing
    (mistakes,) = drawn(examples.mistakes, saved, saved.scores()[0]).values()
    assert "<small>validation (train/" in mistakes.gallery(1)
