import shlex
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image

import imgcls
from imgcls.core.errors import ConfigError, DivergedError
from imgcls.core.samples import Samples
from imgcls.pipeline import Pipeline
from imgcls.reports.build import report
from imgcls.reports.panels.learned import on_pixels
from imgcls.rundir import Run
from tests.helpers import write_classes
from tests.reports.pages import Page, figure_names, make_run

DIGITS = {"source": "digits", "train": 200, "test": 100}
ALWAYS = {"samples", "mean-image", "time"}


def saved_files(run):
    files = (
        path for path in run.rglob("*") if path.is_file() and "report" not in path.relative_to(run).parts
    )
    return {path: path.read_bytes() for path in files}


def test_a_sweep_is_reported_without_scoring_its_test_rows_or_changing_a_file(cli_json, monkeypatch):
    run = Path(cli_json("crossval", "digits", "--set", "data.train=200")["run"])
    before = saved_files(run)
    monkeypatch.setattr(Pipeline, "predict", lambda *_: pytest.fail("a report must not predict"))
    result = cli_json("report")
    assert figure_names(result) == ALWAYS | {"cross-validation", "distances", "decision-regions"}
    assert result["missing"] == [] and "comparisons" not in result
    assert shlex.join(["imgcls", "eval", str(run)]) in Page(result).header.texts
    assert saved_files(run) == before


def test_the_headline_and_confusion_matrix_hold_the_evaluation(tmp_path):
    run = make_run(tmp_path / "run", DIGITS, tested=False)
    scores = imgcls.evaluate(run)
    page = Page(report([run]))
    assert f"{scores['accuracy']:.1%}" in page.header.texts
    assert "{:.1%} to {:.1%}".format(*scores["interval"]) in page.header.text
    counts = [str(count) for row in scores["confusion"] for count in row if count]
    assert page.panels["Confusion matrix"].chart_texts[-len(counts) :] == counts


def test_the_shown_commands_repeat_the_run(cli_json):
    cli_json("train", "digits", "--set", "data.train=100", "--set", "model.k=7", "--out", "my run")
    first = cli_json("eval", "my run")
    (commands,) = (
        text for text in Page(cli_json("report", "my run")).panels["Commands"].texts if "\n" in text
    )
    *_, second = (cli_json(*shlex.split(line)[1:]) for line in commands.splitlines())
    assert second["run"] != first["run"] and second["confusion"] == first["confusion"]


@pytest.mark.parametrize(
    ("model", "features", "expected"),
    [
        ("softmax", ["pixels"], {"templates", "loss", "accuracy"}),
        ({"type": "two_layer", "hidden": 8, "epochs": 2}, ["pixels"], {"filters", "loss", "accuracy"}),
        ("ridge", [{"type": "patches", "filters": 8}], {"patches"}),
        ("ridge", ["hog", "hue_histogram"], {"features"}),
        ({"type": "convnet", "widths": [16], "epochs": 2}, ["pixels"], {"filters", "loss", "accuracy"}),
        ("majority", ["pixels"], set()),
    ],
)
def test_each_model_gets_its_own_figures(tmp_path, model, features, expected):
    result = report([make_run(tmp_path / "run", DIGITS, model, tested=False, features=features)])
    assert figure_names(result) == ALWAYS | expected
    assert result["missing"] == []


@pytest.mark.parametrize(
    "preprocessing",
    [
        {"scale": "standard", "bias_trick": True},
        {"scale": "range", "pca": {"components": 20, "whiten": True}, "bias_trick": True},
        {"scale": "standard", "pca": {"components": 20, "whiten": False}},
    ],
)
def test_a_template_is_how_the_score_changes_with_each_pixel(tmp_path, photos, preprocessing):
    data = {"source": str(photos), "image_size": 8}
    run = make_run(tmp_path / "run", data, "ridge", tested=False, preprocessing=preprocessing)
    pipeline = Pipeline.load(Run.open(run))
    images = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    scores = pipeline.predict(Samples(images, np.arange(2, dtype=np.uint64), np.arange(2))).scores
    templates = on_pixels(pipeline, pipeline.fitted.arrays["weights"])
    change = (templates * (images[1].astype(float) - images[0])).sum(axis=(1, 2, 3))
    np.testing.assert_allclose(change, scores[1] - scores[0], atol=1e-4)


def test_templates_take_the_pixel_columns_among_other_features(tmp_path, photos):
    data = {"source": str(photos), "image_size": 8}
    templates = []
    for number, features in enumerate([["pixels", "hue_histogram"], ["hue_histogram", "pixels"]]):
        run = make_run(tmp_path / str(number), data, "ridge", tested=False, features=features)
        pipeline = Pipeline.load(Run.open(run))
        templates.append(on_pixels(pipeline, pipeline.fitted.arrays["weights"]))
    np.testing.assert_allclose(*templates, atol=1e-2 * np.abs(templates[0]).max())


def test_a_holdout_grid_shows_each_cell_and_what_diverged(tmp_path):
    grid = {"model.learning_rate": [0.01, 0.1, 1e6], "model.reg": [0, 0.1]}
    config = {
        "data": DIGITS | {"validation": 100},
        "model": {"type": "svm", "solver": "sgd", "steps": 50},
        "crossval": {"folds": "holdout", "grid": grid},
    }
    candidates = imgcls.crossval(config, out=tmp_path / "run")["candidates"]
    result = report([tmp_path / "run"])
    cells = ["×" if c["diverged"] else f"{100 * c['mean']:.1f}" for c in candidates]
    drawn = Page(result).panels["learning_rate against reg"].chart_texts
    assert "×" in cells and drawn[drawn.index("learning_rate") + 1 :][:6] == cells
    assert {"heat-map", "validation-confusion", "validation-mistakes"} <= figure_names(result)


def test_keys_that_are_words_or_apply_to_some_models_only(tmp_path):
    grid = {"model.type": ["knn", "majority"], "model.k": [1, 3, 5], "model.metric": ["l1", "l2"]}
    run = make_run(tmp_path / "run", DIGITS, sweep=True, tested=False, crossval={"folds": 2, "grid": grid})
    panels = Page(report([run])).panels
    assert {"knn", "majority", "(not used)"} <= set(panels["k against model"].chart_texts)
    assert {"l1", "l2"} <= set(panels["Accuracy against metric"].chart_texts)


def test_vectors_get_a_table_of_mistakes_and_no_pictures(tmp_path):
    labels = np.arange(100) % 2
    np.savez(tmp_path / "v.npz", x=np.random.default_rng(0).normal(labels[:, None], 2, (100, 1)), y=labels)
    result = report([make_run(tmp_path / "run", tmp_path / "v.npz")])
    page = Page(result)
    assert result["missing"] == [] and "img" not in page.tags
    assert "true class" in page.panels["The most confident mistakes"].texts


@pytest.mark.parametrize(("count", "drawn"), [(100, 100), (300, 24)])
def test_many_classes_are_named_in_the_matrix_and_all_listed(tmp_path, many_classes, count, drawn):
    run = make_run(tmp_path / "run", many_classes(count), "ridge")
    known = Run.open(run).evaluation("test").classes
    panels = Page(report([run])).panels
    assert len(set(panels["Confusion matrix"].chart_texts) & set(known)) == drawn
    assert set(known) <= set(panels["Each class, weakest first"].texts)


def test_each_evaluation_gets_its_own_figures(tmp_path, photos):
    run = make_run(tmp_path / "run", photos)
    other = write_classes(tmp_path / "later", ["ant", "dog"], 5, seed=1, size=8)
    name = imgcls.evaluate(run, other)["evaluation"]
    result = report([run])
    assert {"test-confusion", f"{name}-confusion", f"{name}-mistakes"} <= figure_names(result)
    assert "counted as wrong: dog" in Page(result).header.text


def test_other_data_is_read_with_the_runs_classes_as_eval_read_it(tmp_path, photos):
    run = make_run(tmp_path / "run", photos, "ridge", tested=False)
    write_classes(tmp_path / "later" / "cat", ["day1", "day2"], 4, seed=1, size=8)
    imgcls.evaluate(run, tmp_path / "later")
    result = report([run])
    pictures = Page(result).panels["The most confident mistakes"].pictures
    assert result["missing"] == [] and pictures[0][0].startswith("cat/day")


def test_a_bench_run_shows_each_metric(tmp_path):
    imgcls.bench({"data": {"source": "digits", "train": 30, "test": 4}, "model": "knn"}, out=tmp_path / "run")
    result = report([tmp_path / "run"])
    assert figure_names(result) == ALWAYS | {"bench-l1", "bench-l2"}
    assert "Tuned L1 search" in Page(result).header.texts


def test_a_run_that_diverged_says_why_and_shows_its_loss(tmp_path):
    model = {"type": "svm", "solver": "sgd", "learning_rate": 1e9, "steps": 50}
    with pytest.raises(DivergedError) as failure:
        make_run(tmp_path / "run", DIGITS, model)
    page = Page(report([tmp_path / "run"]))
    assert str(failure.value) in page.header.text
    assert "the fit diverged" in page.panels["Loss during training"].text


def test_a_moved_run_loses_stale_figures_but_not_the_users_files(tmp_path):
    folder = Path(report([make_run(tmp_path / "run", DIGITS, "majority")])["report"]).parent
    shutil.copy(folder / "time.png", folder / "stale.png")
    Image.new("RGB", (2, 2)).save(folder / "mine.png")
    result = report([shutil.move(tmp_path / "run", tmp_path / "moved")])
    left = {path.stem for path in (tmp_path / "moved" / "report").iterdir()}
    assert left == figure_names(result) | {"index", "mine"} and result["missing"] == []


def test_out_must_be_unused_and_matplotlib_settings_play_no_part(tmp_path):
    run = make_run(tmp_path / "run", DIGITS, "majority", tested=False)
    plain = Path(report([run], tmp_path / "a")["report"]).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert Path(report([run], tmp_path / "b")["report"]).read_bytes() == plain
        assert matplotlib.rcParams["text.usetex"]
    assert not (run / "report").exists()
    with pytest.raises(ConfigError, match="already holds"):
        report([run], tmp_path / "a")
