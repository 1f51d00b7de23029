from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from imgcls.experiments import bench
from imgcls.reference import distances

SMALL = ["--set", "data.train=200", "--set", "data.test=40"]


@pytest.mark.parametrize(("metric", "name"), [("l2", "euclidean"), ("l1", "cityblock")])
def test_each_classic_variant_equals_scipy(metric, name, monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_VALUES", 100)
    queries, train = np.split(np.random.default_rng(0).normal(size=(30, 9)), [7])
    for variant in distances.VARIANTS[metric].values():
        np.testing.assert_allclose(variant(queries, train), cdist(queries, train, name))


@pytest.mark.parametrize("features", ["pixels", "hog"])
def test_the_table(cli_json, features):
    result = cli_json("bench", "digits", *SMALL, "--set", f"features=[{features}]")
    names = ["two_loops", "one_loop", "no_loops", "tuned"]
    assert [(row["metric"], row["name"]) for row in result["rows"]] == [
        (m, n) for m in ("l2", "l1") for n in names
    ]
    assert all(row["agrees"] for row in result["rows"])
    first, second = result["rows"][:2]
    assert (first["speedup"], second["speedup"]) == (1, first["seconds"] / second["seconds"])
    assert "no_loops" in Path(result["run"], "bench.csv").read_text()
    assert result["hardware"]["processor"] in Path(result["run"], "bench.md").read_text(encoding="utf-8")


def test_a_matrix_too_large_to_hold_is_timed_on_fewer_queries(cli_json, monkeypatch):
    monkeypatch.setattr(bench, "_MOST_DISTANCES", 1000)
    rows = cli_json("bench", "digits", *SMALL)["rows"]
    assert [row["scaled"] for row in rows] == [True, True, True, False] * 2


def test_a_variant_that_disagrees_fails_the_run(cli, monkeypatch):
    monkeypatch.setitem(distances.VARIANTS["l2"], "one_loop", distances.l1_one_loop)
    assert "different neighbours" in cli("bench", "digits", *SMALL, status=1).stderr
