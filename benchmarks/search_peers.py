"""The searches that people would use instead, each at its best. They get float32 rows for free."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

from benchmarks.harness import best_of
from imgcls.support.threads import map_threads, spans, thread_count

Array = NDArray[Any]
Neighbours = tuple[Array, Array]
Search = Callable[[Array, Array, int, str], Array]
_NEWEST_CORES = {"Cooperlake", "SapphireRapids"}
_WIDEST_BYTES = 2**31 // 255**2  # the 8-bit peers sum in 32 bits, and give wrong distances on longer rows


class Timing(NamedTuple):
    seconds: float
    scaled: bool
    distances: Array
    """Sorted, for as many of the first queries as were searched."""


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None])


def _least(scores: Array, k: int) -> Neighbours:
    best = scores.argmin(axis=1)[:, None] if k == 1 else scores.argpartition(k - 1, axis=1)[:, :k]
    best = np.take_along_axis(best, np.take_along_axis(scores, best, axis=1).argsort(axis=1), axis=1)
    return np.take_along_axis(scores, best, axis=1), best


def numpy_neighbours(train: Array, queries: Array, k: int, metric: str) -> Neighbours:
    """Blocks of queries in threads, so that the selection runs on every core as well as the product."""
    squares = None if metric == "l1" else np.einsum("ij,ij->i", train, train)

    def search(span: slice) -> Neighbours:
        block = queries[span]
        if squares is None:
            parts = (train[part] for part in spans(len(train), 2**17 // train.shape[1]))
            return _least(np.hstack([[np.abs(part - row).sum(axis=1) for row in block] for part in parts]), k)
        products = (-2 * block if metric == "l2" else -_unit(block)) @ train.T
        cached = (products[part] for part in spans(len(block), 2**17 // len(train)))
        if metric == "cosine":
            lengths = np.sqrt(squares)
            found, indices = _stacked([_least(part / lengths, k) for part in cached])
            return 1 + found, indices
        found, indices = _stacked([_least(part + squares, k) for part in cached])
        return np.sqrt(np.maximum(0, found + np.einsum("ij,ij->i", block, block)[:, None])), indices

    if len(queries) * train.size < 2**28:  # one block, in the threads of BLAS
        return search(slice(None))
    blocks = thread_count() * -(-len(queries) // (1024 * thread_count()))
    return _stacked(map_threads(search, spans(len(queries), -(-len(queries) // blocks))))


def _stacked(parts: list[Neighbours]) -> Neighbours:
    distances, indices = zip(*parts, strict=True)
    return np.vstack(distances), np.vstack(indices)


def with_numpy(train: Array, queries: Array, k: int, metric: str) -> Array:
    return numpy_neighbours(train, queries, k, metric)[0]


def with_sklearn(train: Array, queries: Array, k: int, metric: str) -> Array:
    from sklearn import config_context
    from sklearn.neighbors import NearestNeighbors

    name = {"l1": "manhattan", "l2": "euclidean"}.get(metric, metric)  # "l2" would miss its BLAS path
    with config_context(assume_finite=True):
        index = NearestNeighbors(n_neighbors=k, algorithm="brute", metric=name).fit(train)
        return np.asarray(index.kneighbors(queries)[0])


def with_faiss(train: Array, queries: Array, k: int, metric: str) -> Array:
    import faiss

    faiss.cvar.distance_compute_blas_threshold = min(
        faiss.cvar.distance_compute_blas_threshold, 20 * train.shape[1]
    )
    if metric == "cosine":
        return np.asarray(1 - faiss.knn(_unit(queries), _unit(train), k, faiss.METRIC_INNER_PRODUCT)[0])
    distances, _ = faiss.knn(queries, train, k, faiss.METRIC_L1 if metric == "l1" else faiss.METRIC_L2)
    return np.asarray(distances if metric == "l1" else np.sqrt(distances))


def with_faiss_bytes(train: Array, queries: Array, k: int, metric: str) -> Array:
    """Its 8-bit index keeps pixels as they are, so L2 is exact. Queries must come as floats."""
    import faiss

    index = faiss.IndexScalarQuantizer(train.shape[1], faiss.ScalarQuantizer.QT_8bit_direct)
    index.add_sa_codes(train)
    return np.asarray(np.sqrt(index.search(queries.astype(np.float32), k)[0]))


def with_numkong(train: Array, queries: Array, k: int, metric: str) -> Array:
    """On bytes. It has no L1, and its float32 product, which sums in float64, is slower than BLAS."""
    import numkong

    if "NUMKONG_AVX2" in os.environ:
        for capability in ("alder", "skylake", "icelake", "genoa", "turin", "sapphire", "sapphireamx"):
            numkong.disable_capability(capability)
    measure = numkong.euclideans_packed if metric == "l2" else numkong.angulars_packed
    # Chunks that stay in the cache while a block of queries passes over them.
    chunks = [numkong.dots_pack(train[span]) for span in spans(len(train), max(256, 2**22 // train.shape[1]))]

    def search(span: slice) -> Neighbours:
        distances = np.hstack([np.asarray(measure(queries[span], chunk)) for chunk in chunks])
        return _stacked([_least(distances[part], k) for part in spans(len(distances), 2**17 // len(train))])

    blocks = spans(len(queries), min(256, -(-len(queries) // thread_count())))
    return _stacked(map_threads(search, blocks))[0]


def timed(search: Search, train: Array, queries: Array, k: int, metric: str, in_full: float = 2.5) -> Timing:
    """The time for all queries, or, if over `in_full` seconds, the line through two smaller counts."""
    search(train[: 2 * k], queries[:1], k, metric)

    def run(count: int, repeats: int = 1) -> tuple[float, Array]:
        return best_of(lambda: search(train, queries[:count], k, metric), repeats, enough=0.5)

    few = thread_count() * (2 * (1 + 2**28 // train.size) if metric == "l1" else 256)
    if len(queries) >= 4 * few:
        (short, _), (long, distances) = run(few), run(3 * few)
        # Set-up must not be multiplied with the queries, so only the growth between the two runs is scaled.
        slope = min(long / (3 * few), max((long - short) / (2 * few), long / (6 * few)))
        if (whole := long + slope * (len(queries) - 3 * few)) > in_full:
            return Timing(whole, True, distances)
    seconds, distances = run(len(queries), repeats=30)
    return Timing(seconds, False, distances)


def timed_faiss(train: Array, queries: Array, k: int, metric: str) -> Timing:
    """In a process of its own, where its old OpenBLAS can be told the processor that NumPy's has found."""
    cores = [pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"]
    told = {"OPENBLAS_CORETYPE": "SkylakeX" if cores[0] in _NEWEST_CORES else cores[0]} if cores else {}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "train.npy"), train)
        np.save(Path(folder, "queries.npy"), queries)
        subprocess.run(
            [sys.executable, "-m", __name__, folder, str(k), metric], env=os.environ | told, check=True
        )
        with np.load(Path(folder, "timing.npz")) as saved:
            return Timing(float(saved["seconds"]), bool(saved["scaled"]), saved["distances"])


def time_peers(train: Array, queries: Array, k: int, metric: str, in_full: float) -> dict[str, Timing]:
    """NumPy and NumKong, usually the fastest, run every query if that takes up to `in_full` seconds."""
    floats = train.astype(np.float32, copy=False), queries.astype(np.float32, copy=False)
    peers = {
        "NumPy": timed(with_numpy, *floats, k, metric, in_full),
        "FAISS": timed_faiss(train, queries, k, metric),
        "scikit-learn": timed(with_sklearn, *floats, k, metric),
    }
    if train.dtype == np.uint8 and train.shape[1] <= _WIDEST_BYTES and metric != "l1":
        peers["NumKong"] = timed(with_numkong, train, queries, k, metric, in_full)
        if metric == "l2":
            peers["FAISS 8-bit"] = timed(with_faiss_bytes, train, queries, k, metric)
    return peers


if __name__ == "__main__":
    folder, k, metric = sys.argv[1:]
    sides = (np.load(Path(folder, f"{side}.npy")).astype(np.float32) for side in ("train", "queries"))
    np.savez(Path(folder, "timing.npz"), **timed(with_faiss, *sides, int(k), metric)._asdict())
