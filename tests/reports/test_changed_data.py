"""A picture on the page is the one that the run saw, or else it is not shown."""

import shutil

import numpy as np
import pytest
from PIL import Image

import imgcls
from imgcls.reports.build import report
from imgcls.rundir import Run
from tests.helpers import write_classes
from tests.reports.pages import Page, figure_names, make_run

MISTAKES = "The most confident mistakes"


@pytest.fixture
def run(tmp_path, photos):
    return make_run(
        tmp_path / "run", {"source": str(photos), "image_size": 8}, {"type": "knn", "k": 3}, augment="flip"
    )


def test_each_mistake_stands_beside_its_own_neighbours_at_their_distances(run, photos):
    arrays = Run.open(run).evaluation("test").answers.arrays()
    wrong = np.flatnonzero(arrays["truth"] != arrays["predicted"])
    wrong = sorted(wrong, key=lambda row: (-arrays["score"][row], arrays["distances"][row, 0]))[:12]
    pictures = Page(report([run])).panels[MISTAKES].pictures
    assert any(title.endswith("(mirrored)") for title, _ in pictures)
    for title, pixels in pictures:
        original = np.asarray(Image.open(photos / title.removesuffix(" (mirrored)")))
        assert np.array_equal(pixels, original[:, ::-1] if "mirrored" in title else original)
    cards = np.array([pixels for _, pixels in pictures], float).reshape(len(wrong), 4, -1)
    np.testing.assert_allclose(
        np.linalg.norm(cards[:, 1:] - cards[:, :1], axis=2), arrays["distances"][wrong]
    )


def test_added_files_shift_every_row_and_change_no_picture(run, photos):
    before = Page(report([run])).panels
    write_classes(photos, {"aardvark": 3, "ant": 0}, 7, seed=5, size=8)
    result = report([run])
    after = Page(result).panels
    assert result["missing"] == []
    np.testing.assert_equal(after[MISTAKES].pictures, before[MISTAKES].pictures)
    assert not any("5-" in title for title, _ in after["Samples of each class"].pictures)


def test_a_file_with_new_content_is_not_shown_in_its_old_place(run, photos):
    (mistake, _), _, _, _, _, (neighbour, _), *_ = Page(report([run])).panels[MISTAKES].pictures
    neighbour = neighbour.removesuffix(" (mirrored)")
    for shade, name in enumerate([mistake, neighbour]):
        Image.new("RGB", (8, 8), (255, 0, shade)).save(photos / name)
    page = Page(report([run]))
    titles = [title for title, _ in page.panels[MISTAKES].pictures]
    assert mistake not in titles and f"{neighbour} (gone)" in titles
    assert "has lost 1 of" in page.panels[MISTAKES].text
    assert not any(
        np.ptp(p, axis=(0, 1)).max() == 0
        for box in page.panels.values()
        for _, p in box.pictures
        if p.size > 1
    )


def test_without_its_images_a_run_reports_the_rest(run, photos):
    whole = figure_names(report([run]))
    shutil.rmtree(photos)
    result = report([run])
    assert whole - figure_names(result) == {"test-mistakes", "neighbours", "samples", "mean-image"}
    assert {entry["figure"] for entry in result["missing"]} == {
        "test mistakes",
        "neighbours",
        "samples",
        "mean image",
    }
    assert f"{photos}, which is gone" in Page(result).header.text
    assert {path.stem for path in (run / "report").glob("*.png")} == figure_names(result)


def test_other_data_outlives_the_training_images(tmp_path, run, photos):
    imgcls.evaluate(run, write_classes(tmp_path / "later", {"ant": 1}, 3, seed=2, size=8, noise=5))
    shutil.rmtree(photos)
    titles = [title for title, _ in Page(report([run])).panels[MISTAKES].pictures]
    assert titles[0].startswith("ant/2-") and titles[1].endswith("(gone)")


@pytest.mark.parametrize(
    "damaged",
    [
        "evaluations/test/evaluation.json",
        "config.yaml",
        "model/pipeline.json",
        "evaluations/test/predictions.npz",
    ],
)
def test_a_damaged_file_costs_only_the_figures_that_need_it(run, damaged):
    (run / damaged).write_text("{")
    result = report([run])
    assert "time" in figure_names(result) and result["missing"]
    assert all(str(run / damaged) in entry["reason"] for entry in result["missing"])
