import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imgcls.kernels.search import driver, nearest, pruned
from tests.kernels.search.reference import assert_exact

METRICS = ["l1", "l2", "cosine"]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def check(train, queries, k, metric):
    """Both ways: measuring every pair, and pruning."""
    for scan in (True, False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(driver, "scan_is_quicker", lambda *_, scan=scan: scan)
            assert_exact(nearest(train, queries, k, metric), train, queries, k, metric)


@st.composite
def jobs(draw, fill):
    count, queries, width = draw(st.integers(1, 300)), draw(st.integers(1, 20)), draw(st.integers(1, 200))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = fill(draw, rng, (count + queries, width))
    if draw(st.booleans()):  # copies, among the training rows and of them
        rows = rows[rng.integers(0, draw(st.integers(1, len(rows))), len(rows))]
    if draw(st.booleans()):
        rows[rng.random(len(rows)) < 0.2] = 0
    return rows[:count], rows[count:], draw(st.integers(1, count))


def pixels(draw, rng, shape):
    levels = draw(st.sampled_from([range(256), (0, 255), (7, 8), (0, 0, 0, 0, 0, 0, 1)]))
    return rng.choice(np.array(levels, np.uint8), shape)


def floats(draw, rng, shape):
    dtype = draw(st.sampled_from([np.float16, np.float32, np.float64]))
    digits = {np.float16: 1, np.float32: 7, np.float64: 14}[dtype]
    spread = draw(
        st.sampled_from([rng.normal(size=shape), rng.integers(0, 2, shape), rng.laplace(size=shape)])
    )
    offset, scale = 10.0 ** draw(st.integers(0, digits)), 10.0 ** draw(st.integers(-4 * digits, 2 * digits))
    return ((spread + offset * draw(st.booleans())) * scale).astype(dtype)


@pytest.mark.parametrize("metric", METRICS)
@seeded
@given(jobs(pixels))
def test_pixels_match_brute_force(metric, job):
    check(*job, metric)


@pytest.mark.parametrize("metric", METRICS)
@seeded
@given(jobs(floats))
def test_floats_match_brute_force(metric, job):
    check(*job, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("width", [3072, 33_026, 150_528, 200_003])
def test_black_against_white_does_not_overflow(metric, width):
    rows = np.zeros((9, width), np.uint8)
    rows[::2], rows[3, ::2], rows[4, -1], rows[5, 0] = 255, 255, 254, 1
    check(rows, rows[:4], 9, metric)
    check(rows, rows[:4], 2, metric)


def test_distances_are_the_textbook_ones():
    train, query = [[0, 0], [3, 4], [8, 6]], [[3, 4]]
    assert nearest(train, query, 3, "L1")[0].tolist() == [[0, 7, 7]]
    assert nearest(train, query, 2)[0].tolist() == [[0, 5]]
    distances, indices = nearest(train, query, 3, "Cosine")
    assert indices.tolist() == [[1, 2, 0]]
    assert distances[0] == pytest.approx([0, 0.04, 1])


@pytest.mark.parametrize("metric", ["l1", "l2"])
@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1e-160, 1e-90, 1e90, 1e153, 1e300])
def test_underflow_and_overflow_are_those_of_float64(metric, scale):
    rows = np.random.default_rng(0).normal(size=(220, 70)) * scale
    check(rows[:200], rows[200:], 5, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_outliers_of_any_size_are_found(metric):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(400, 70))
    rows[::7] *= 10.0 ** rng.integers(-60, 60, (58, 1))
    rows[::5, 3] *= 1e4
    check(rows, rows[:60] * 1.001, 4, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("train_type", "query_type", "top"),
    [
        ("u1", "f8", 256),
        ("f4", "u1", 256),
        ("i8", "i8", 256),
        ("i2", "i4", 30_000),
        ("?", "?", 2),
        (">f4", "g", 99),
    ],
)
def test_other_and_mixed_types(metric, train_type, query_type, top):
    rows = np.random.default_rng(2).integers(0, top, (110, 67))
    check(rows[:100].astype(train_type), rows[100:].astype(query_type), 3, metric)


def test_strided_unaligned_and_mapped_arrays(tmp_path):
    rows = np.random.default_rng(3).normal(size=(200, 160)).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    unaligned = np.frombuffer(b"." + rows.tobytes(), np.float32, offset=1).reshape(rows.shape)
    for train in (
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        np.asfortranarray(rows),
        rows[::-1],
        unaligned,
    ):
        check(train, rows[::9], 3, "l2")
    assert rows.flags.writeable


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("count", [1, 300])
def test_rows_are_searched_in_their_own_order(metric, count):
    rng = np.random.default_rng(4)
    store, chosen = rng.integers(0, 3, (500, 70)).astype(np.float32), rng.integers(1, 500, 400)
    store[0] = np.nan  # not chosen, so not read
    found = nearest(store, store[-count:], 9, metric, rows=chosen)
    assert_exact(found, store[chosen], store[-count:], 9, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("threads", "block", "chunk"), [(1, 6, 64), (3, 18, 200), (7, 600, 10**6)])
def test_threads_blocks_and_chunks_change_nothing(monkeypatch, metric, threads, block, chunk):
    monkeypatch.setenv("IMGCLS_THREADS", str(threads))
    for name, value in {"_BLOCK_QUERIES": block, "_CHUNK_ROWS": chunk, "_SMALLEST_TASK": 1}.items():
        monkeypatch.setattr(pruned, name, value)
    rows = np.random.default_rng(5).integers(0, 2, (800, 90), np.uint8)
    for k in (1, 130):
        check(rows[:701], rows[701:], k, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_surplus_copies_are_left_out_but_the_first_k_win(monkeypatch, metric):
    rng = np.random.default_rng(6)
    distinct = rng.integers(0, 2, (40, 64), np.uint8)
    train, queries = distinct[rng.integers(0, 4, 20_000)], np.tile(distinct, (6, 1))
    train[::1000] = distinct[20:]
    searched, run = [], pruned.PrunedSearch.run
    monkeypatch.setattr(
        pruned.PrunedSearch, "run", lambda self, *rest: searched.append(len(self.train)) or run(self, *rest)
    )
    distances, indices = nearest(train, queries, 7, metric)
    assert_exact((distances[:40], indices[:40]), train, distinct, 7, metric)
    assert searched == [4 * 7 + 20]


def test_no_queries():
    distances, indices = nearest(np.ones((5, 3)), np.ones((0, 3)), 2)
    assert (distances.shape, indices.shape, indices.dtype) == ((0, 2), (0, 2), np.int64)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("count", [2, 400])
def test_nan_and_infinity_are_refused(metric, dtype, bad, count):
    rows = np.random.default_rng(7).normal(size=(400, 70)).astype(dtype)
    spoilt = rows.copy()
    spoilt[399, 69] = bad
    with pytest.raises(ValueError, match="row 399 of train holds NaN or infinity"):
        nearest(spoilt, rows[:count], 1, metric)
    with pytest.raises(ValueError, match=f"row {count - 1} of queries holds NaN or infinity"):
        nearest(rows, spoilt[-count:], 1, metric)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 0}, "k must be a whole number from 1 to 5"),
        ({"k": 6}, "k must be"),
        ({"k": 2.0}, "k must be"),
        ({"k": True}, "k must be"),
        ({"k": 3, "rows": [0, 1]}, "from 1 to 2"),
        ({"metric": "l3"}, "metric must be one of l1, l2, cosine"),
        ({"metric": None}, "metric must be"),
        ({"queries": np.ones(3)}, "queries must be a 2-D array"),
        ({"train": np.ones((5, 3, 1))}, "flatten images"),
        ({"train": np.ones((5, 0))}, "at least one column"),
        ({"train": np.ones((0, 3))}, "no training rows"),
        ({"train": [[1, 2, 3], [1]]}, "differ in length"),
        ({"queries": np.ones((1, 4))}, "train has 3 columns but queries has 4"),
        ({"queries": [["a", "b", "c"]]}, "real numbers"),
        ({"queries": np.ones((1, 3), complex)}, "real numbers"),
        ({"rows": [5]}, "between 0 and 4"),
        ({"rows": [-1]}, "between 0 and 4"),
        ({"rows": [True] * 5}, "row numbers"),
        ({"train": np.full((5, 3), 1e100), "metric": "cosine"}, "too long or too short"),
    ],
)
def test_bad_arguments_say_what_is_wrong(change, message):
    with pytest.raises(ValueError, match=message):
        nearest(**({"train": np.ones((5, 3)), "queries": np.ones((1, 3)), "k": 1} | change))


@pytest.mark.parametrize("metric", METRICS)
def test_cifar10_neighbours(cifar10, metric):
    """Large enough for the planner to learn a shorter sketch."""
    rows = cifar10.samples.store.reshape(60_000, -1)
    train, queries = rows[:20_000], rows[50_000:54_000]
    distances, indices = nearest(train, queries, 20, metric)
    assert_exact((distances[::1500], indices[::1500]), train, queries[::1500], 20, metric)
