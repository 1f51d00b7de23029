import sys
from pathlib import Path

import numpy as np
import pytest

import imgcls
from imgcls import plugins
from imgcls.features.catalogue import FEATURES
from imgcls.models.catalogue import MODELS
from tests.helpers import PLUGIN, noisy_images

MINE = ["--plugin", "mine.py"]


@pytest.fixture(autouse=True)
def unload(cli):
    """Call it to be a process that has loaded nothing."""
    Path("mine.py").write_text(PLUGIN)
    registries = [MODELS, FEATURES, plugins.SOURCES, *plugins.OWN_VARIANTS.values()]
    before = [dict(registry) for registry in registries]

    def restore():
        sys.modules.pop("imgcls_plugin_mine", None)
        for registry, entries in zip(registries, before, strict=True):
            registry.clear()
            registry.update(entries)

    yield restore
    restore()


def test_a_model_and_a_feature_serve_every_command_and_a_run_names_its_plugin(cli, cli_json, unload):
    settings = ["--set", "model=centroid", "--set", "features=[pixels, row_means]"]
    run = cli_json("crossval", "digits", *MINE, *settings)["run"]
    np.savez("new.npz", x=noisy_images([0], size=8)[..., :1])
    unload()
    for command in (["eval"], ["predict", run, "new.npz"], ["train", run]):
        result = cli(*command, status=2 if command[0] == "train" else 1)
        assert f"--plugin {Path('mine.py').resolve()}" in result.stderr
    assert cli_json("runs")["runs"][0]["status"] == "finished"
    assert cli_json(*MINE, "eval", run)["accuracy"] > 0.8
    assert cli_json("predict", run, "new.npz", *MINE)["predictions"][0]["probability"] > 0
    assert cli_json("report", run, *MINE)["missing"] == []
    cli("export", run, "a.onnx", *MINE, status=1)


def test_a_distance_function_is_a_knn_model():
    assert imgcls.load_plugin("mine.py") == ["centroid", "row_means", "l1_mine"]
    settings = ({"model.type": "l1_mine"}, {"model.metric": "l1"})
    mine, ours = (imgcls.crossval("digits", each | {"data.train": 300}) for each in settings)
    assert mine["candidates"] == ours["candidates"]
    assert imgcls.evaluate(mine["run"])["confusion"] == imgcls.evaluate(ours["run"])["confusion"]


def test_bench_says_whether_a_variant_agrees(cli_json):
    Path("mine.py").write_text(
        f"{PLUGIN}\n\ndef l2_wrong(queries, train):\n    return l1_mine(queries, train)\n"
    )
    rows = cli_json(
        "bench", "digits", "--set", "data={source: digits, train: 100, test: 20}", *MINE, status=1
    )["rows"]
    assert [row["name"] for row in rows if not row["agrees"]] == ["l2_wrong"]
    assert "l1_mine" in [row["name"] for row in rows]


def test_an_edited_feature_is_not_served_from_the_cache():
    scores = []
    for source in (PLUGIN, PLUGIN.replace("axis=(2, 3)", "axis=(1, 3)")):
        Path("mine.py").write_text(source)
        imgcls.load_plugin("mine.py")
        scores.append(imgcls.crossval("digits", {"features": ["row_means"]})["best"]["mean"])
    assert scores[0] != scores[1]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\ny = z", "mine.py, line 2: NameError"),
        ("x = 1\ndef", "mine.py, line 2: SyntaxError"),
        ("x = 1", "adds nothing"),
        (PLUGIN.replace("centroid", "knn"), "a `type` of its own"),
        (PLUGIN.replace("def predict", "def guess"), "lacks predict"),
    ],
)
def test_a_mistake_in_the_file_gets_a_short_error(cli, source, words):
    Path("mine.py").write_text(source)
    assert words in cli("train", "digits", *MINE, status=2).stderr
