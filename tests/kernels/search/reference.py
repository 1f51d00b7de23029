"""The processors that the search is held to, and the check that it is exact."""

import numpy as np

from imgcls.reference import brute_force

_AVX2 = "+64bit,+sse,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt,+cmov"
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": _AVX2}
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
AVX512_WITHOUT_VNNI = {
    "NUMBA_CPU_NAME": "skylake-avx512",
    "NUMBA_CPU_FEATURES": _AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl",
}
AVX2_WITH_VNNI = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": _AVX2 + ",+avxvnni"}


def assert_exact(found, train, queries, k, metric):
    distances, indices = brute_force(train, queries, k, metric)
    np.testing.assert_array_equal(found[1], indices, strict=True)
    np.testing.assert_array_equal(found[0], distances, strict=True)
