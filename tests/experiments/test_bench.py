import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from imgcls.experiments import bench, timing
from imgcls.kernels import search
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


def test_a_matrix_too_large_to_hold_is_made_in_blocks(cli_json, monkeypatch):
    monkeypatch.setattr(bench, "_MOST_DISTANCES", 1000)
    rows = cli_json("bench", "digits", *SMALL, "--full")["rows"]
    assert {(row["scaled"], row["agrees"]) for row in rows} == {(False, True)}


def test_a_metric_that_is_not_timed_is_an_error(cli):
    assert "not cosine" in cli("bench", "digits", "--set", "model.metric=cosine", status=2).stderr


@pytest.mark.parametrize("busy", range(8))
@pytest.mark.parametrize(
    ("fixed", "each", "scaled"), [(0.3, 0.0004, False), (0.3, 0.05, True), (0, 0.02, True)]
)
def test_a_fixed_cost_is_never_multiplied_even_if_one_call_is_held_up(monkeypatch, fixed, each, scaled, busy):
    calls, clock = [], SimpleNamespace(perf_counter=lambda: sum(calls))
    monkeypatch.setattr(timing, "time", clock)
    timed = timing.time_search(
        lambda n: calls.append(fixed + each * n + 0.4 * (len(calls) == busy)), 500, full=False
    )
    assert (timed.queries < 500) == scaled
    assert timed.seconds == pytest.approx(fixed + 500 * each, rel=0.1)


def test_compiling_is_no_part_of_the_tuned_time(monkeypatch, cli_json):
    nearest, compiled, ticks = search.nearest, set(), itertools.count()

    def compiling(train, queries, k, metric):
        compiled.add((metric, len(queries)))
        return nearest(train, queries, k, metric)

    clock = SimpleNamespace(perf_counter=lambda: 5 * len(compiled) + next(ticks) / 1000)
    monkeypatch.setattr(search, "nearest", compiling)
    monkeypatch.setattr(timing, "time", clock)
    rows = cli_json("bench", "digits", *SMALL)["rows"]
    assert [row["seconds"] for row in rows if row["name"] == "tuned"] == pytest.approx([0.001] * 2)


def test_a_variant_that_disagrees_fails_the_run(cli, monkeypatch):
    monkeypatch.setitem(distances.VARIANTS["l2"], "one_loop", distances.l1_one_loop)
    assert "different neighbours" in cli("bench", "digits", *SMALL, status=1).stderr
