import numpy as np

from imgcls.data.grouping.descriptors import normalise
from imgcls.data.grouping.search import LANES, Index


def test_a_small_index_finds_the_best_of_each_lane_that_has_another_owner():
    rng = np.random.default_rng(0)
    vectors, queries = (normalise(rng.normal(size=shape).astype("f4")) for shape in ((333, 20), (50, 3, 20)))
    owners = np.arange(333) % 7
    rows, views = Index(vectors, owners).search(queries, owners[:50])
    scores = np.rint(256 * queries).astype(int) @ np.rint(256 * vectors).astype(int).T
    scores *= owners[:50, None, None] != owners
    best = np.stack([scores[:, :, lane::LANES].max(axis=(1, 2)) for lane in range(LANES)], axis=1)
    assert (rows >= 0).all()
    assert (scores[np.arange(50)[:, None], views, rows] == -np.sort(-best, axis=1)).all()


def test_cells_find_nearly_every_close_neighbour():
    rng = np.random.default_rng(0)
    vectors = normalise(rng.normal(size=(9000, 63)).astype("f4"))
    queries = normalise(vectors[:500] + rng.normal(0, 0.03, (500, 63)).astype("f4"))
    index = Index(vectors, np.arange(9000))
    rows = index.search(queries[:, None], np.full(500, 9000)).rows
    assert index.cells[0].size < len(vectors) / 8
    assert (rows[:, 0] == np.arange(500)).mean() > 0.97
