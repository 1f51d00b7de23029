"""Brute force as the definition of "exact" has it, and the processors that the search is held to."""

import numpy as np

_AVX2 = "+64bit,+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt,+cmov"
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": _AVX2}
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
AVX512_WITHOUT_VNNI = {
    "NUMBA_CPU_NAME": "skylake-avx512",
    "NUMBA_CPU_FEATURES": _AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl",
}
AVX2_WITH_VNNI = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": _AVX2 + ",+avxvnni"}


def _sums(terms):
    """`sum` adds floats pairwise; `cumsum` adds them in order."""
    return (terms.sum(axis=-1) if terms.dtype == np.int64 else terms.cumsum(axis=-1)[..., -1]).astype(float)


def _distances(rows, query, metric):
    if metric == "cosine":
        scales = np.sqrt(_sums(rows * rows) * _sums(query * query))
        return 1 - np.divide(_sums(rows * query), scales, out=np.zeros(len(rows)), where=scales > 0)
    gaps = rows - query
    return _sums(np.abs(gaps) if metric == "l1" else gaps * gaps)


def brute_force(train, queries, k, metric):
    wide = np.int64 if train.dtype == queries.dtype == np.uint8 else np.float64
    size, queries = 1 + 2**16 // train.shape[1], queries.astype(wide)
    blocks = (train[start : start + size].astype(wide) for start in range(0, len(train), size))
    with np.errstate(over="ignore", under="ignore"):
        distances = np.hstack([[_distances(rows, query, metric) for query in queries] for rows in blocks])
    indices = distances.argsort(axis=1, kind="stable")[:, :k]
    distances = np.take_along_axis(distances, indices, axis=1)
    return np.sqrt(distances) if metric == "l2" else distances, indices


def assert_exact(found, train, queries, k, metric):
    distances, indices = brute_force(train, queries, k, metric)
    np.testing.assert_array_equal(found[1], indices, strict=True)
    np.testing.assert_array_equal(found[0], distances, strict=True)
