import numpy as np
import pytest

from imgcls.kernels.cpu import HAS_BYTE_DOT, HAS_PAIR_DOT
from imgcls.kernels.search import plan
from imgcls.kernels.search.codes import RADIUS, STEP
from imgcls.kernels.search.rows import checked_rows
from imgcls.kernels.search.shorten import column_groups
from tests.kernels.search.sketches import (
    check_every_sketch,
    every_sketch,
    rows_that_strain_short_sums,
    sides,
    smooth_rows,
)

METRICS = ["l1", "l2", "cosine"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_every_sketch_is_exact_and_prunes(dtype, metric):
    assert check_every_sketch(smooth_rows(dtype), metric) < 0.1


@pytest.mark.parametrize("metric", METRICS)
def test_every_sketch_is_exact_among_near_ties_and_far_from_zero(metric):
    rng = np.random.default_rng(1)
    rows = smooth_rows("f8")
    check_every_sketch(rows[rng.integers(0, 30, 650)] + rng.normal(size=rows.shape) * 1e-5, metric)
    check_every_sketch(rows + 1e12, metric)
    check_every_sketch(np.full((650, 210), 9, np.uint8), metric)


@pytest.mark.parametrize("width", [70, 200, 4200])
def test_every_sketch_is_exact_where_integer_sums_are_at_their_largest(width):
    check_every_sketch(rows_that_strain_short_sums(width), "l2")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_codes_are_never_further_apart_than_their_rows_and_radii(dtype, metric):
    train, queries = sides(smooth_rows(dtype, seed=2), metric)
    rows = queries.values / (np.sqrt(queries.squares)[:, None] if metric == "cosine" else np.float64(1))
    order = 1 if metric == "l1" else 2
    for sketch in every_sketch(train, queries, metric):
        words, facts, _ = sketch._code(queries, 1)
        points = words.view(sketch.code_type) * facts[:, STEP, None].astype(float)
        coded, true = (np.linalg.norm(x[:, None] - x, order, axis=2) for x in (points, rows * sketch.gain))
        assert (coded <= true + facts[:, RADIUS] + facts[:, RADIUS, None]).all()
        assert coded.sum() > 0.9 * true.sum()


@pytest.mark.parametrize("shape", [(16, 8, 3), (3, 16, 8), (384, 1, 1)])
def test_column_groups_share_out_the_columns_and_follow_the_data(shape):
    axis = int(np.argmax(shape))
    coarse = [size // 2 if place == axis else size for place, size in enumerate(shape)]
    rows = np.random.default_rng(3).normal(size=(9, *coarse)).repeat(2, axis + 1).reshape(9, -1).astype("f4")
    levels = list(column_groups(rows))
    assert all(sorted(groups.ravel()) == list(range(384)) for groups in levels)
    np.testing.assert_array_equal(rows[:, levels[0][0]], rows[:, levels[0][1]])


@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_the_planner_shortens_smooth_rows_but_not_noise(metric):
    rng = np.random.default_rng(4)
    noise = rng.integers(0, 256, (20_000, 1536), np.uint8)
    for values, shortened in ((noise[:, :16].repeat(96, axis=1), True), (noise, False)):
        rows = checked_rows("train", values)
        sketch = plan.choose_sketch(rows, rows, 5, metric)
        assert (sketch.columns < 1536) == shortened
        assert (sketch.code_type is np.int8) == ((HAS_BYTE_DOT or HAS_PAIR_DOT) and metric == "l2")
