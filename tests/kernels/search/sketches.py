"""Every kind of sketch. Run as a module, it checks them on the current compile target."""

import sys
from dataclasses import replace

import numpy as np

from imgcls.kernels.search import nearest, plan
from imgcls.kernels.search.projection import Projection
from imgcls.kernels.search.pruned import PrunedSearch
from imgcls.kernels.search.rows import checked_rows
from imgcls.kernels.search.shorten import column_groups, leading_directions
from tests.kernels.search.reference import assert_exact


def smooth_rows(dtype, width=210, seed=0):
    """Rows in a few smooth directions: a short sketch loses next to nothing, so excess in a bound shows."""
    rng = np.random.default_rng(seed)
    directions = np.repeat(rng.normal(size=(5, width)), 6, axis=1)[:, :width]
    return np.clip(rng.normal(size=(650, 5)) @ directions * 15 + 128, 0, 255).astype(dtype)


def sides(rows, metric):
    both = checked_rows("train", rows[:601]), checked_rows("queries", rows[601:])
    return [side.with_squares() for side in both] if metric == "cosine" else both


def every_sketch(train, queries, metric):
    yield plan._full_sketch(train, queries, metric)
    centring = plan._centring(train)
    block, _ = centring.centred(train)
    if metric == "l1":
        for groups in list(column_groups(np.diff(block, axis=0)))[:2]:
            yield plan._with_levels(replace(centring, groups=groups), train)
        return
    yield replace(centring, code_type=np.int8)
    directions = leading_directions(block, 64)
    for in_bytes in {False, train.is_uint8}:
        for code_type in (np.int8, np.int16):
            yield replace(centring, code_type=code_type, projection=Projection.on(directions, in_bytes))


def check_every_sketch(rows, metric, k=5):
    """Return the greatest share of pairs that a sketch left to be measured."""
    train, queries = sides(rows, metric)
    shares = []
    for sketch in every_sketch(train, queries, metric):
        pruned = PrunedSearch(sketch, train, queries, k, metric)
        distances, indices = pruned.run()
        found = np.sqrt(distances) if metric == "l2" else distances, indices
        assert_exact(found, rows[:601], rows[601:], k, metric)
        shares.append(pruned.measured / (len(train) * len(queries)))
    return max(shares)


def rows_that_strain_short_sums(width, seed=0):
    """Rows beside their opposites, with all their length in a few columns, in every other pair, or even."""
    rng, columns = np.random.default_rng(seed), np.arange(width)
    masks = [columns < 2, columns < 8, columns < 64, columns % 4 < 2, columns % 4 >= 2, columns >= 0]
    signs = np.vstack([np.ones(width), rng.choice([-1, 1], (3, width))])
    shapes = np.array([side * mask * sign for side in (1, -1) for mask in masks for sign in signs])
    rows = shapes[rng.integers(len(shapes), size=650)] * rng.uniform(0.9, 1, (650, 1))
    return (rows + rng.normal(size=rows.shape) * 1e-3).astype(np.float32)


if __name__ == "__main__":
    check_every_sketch(rows_that_strain_short_sums(200), "l2")
    for dtype, metric in (job.split(":") for job in sys.argv[1:]):
        assert check_every_sketch(smooth_rows(dtype), metric) < 0.1
        extremes = np.random.default_rng(0).choice(np.array([0, 255], dtype), (40, 70_001))
        extremes[0], extremes[1] = 0, 255
        assert_exact(nearest(extremes, extremes, 3, metric), extremes, extremes, 3, metric)
