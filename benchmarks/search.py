"""The exact search beside NumPy, FAISS, NumKong and scikit-learn: `python -m benchmarks.search [CASE...]`."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from benchmarks import search_inputs as inputs
from benchmarks.harness import Comparison, best_of, imgcls_command, run_cases, run_process
from benchmarks.search_peers import time_peers
from imgcls.kernels.cpu import FEATURES
from imgcls.kernels.search import nearest
from imgcls.reference import brute_force
from imgcls.support.threads import map_threads, thread_count
from tests.kernels.search.reference import AVX2_ONLY


class Case(NamedTuple):
    sides: Callable[[], inputs.Sides]
    metric: str
    k: int = 10
    target: float = 2


CASES = {
    "l2": Case(inputs.cifar10, "l2", target=20),
    "l1": Case(inputs.cifar10, "l1", target=200),
    "cosine": Case(inputs.cifar10, "cosine"),
    "noise-l2": Case(inputs.noise, "l2", target=3),
    "noise-l1": Case(inputs.noise, "l1", target=20),
    "gaussian": Case(partial(inputs.gaussian, 384), "l2"),
    "fashion": Case(inputs.fashion, "l2", k=1),
    "96x96": Case(partial(inputs.photographs, 96, 5000, 4000), "l2"),
    "224x224": Case(partial(inputs.photographs, 224, 2000, 1000), "l2"),
    "small": Case(partial(inputs.cifar10, 300, 100), "l2"),
    "one-query": Case(partial(inputs.cifar10, queries=1), "l2"),
    "k200": Case(inputs.cifar10, "l2", k=200),
    "copies": Case(partial(inputs.copies, 5), "l2"),
    "fold": Case(partial(inputs.cifar10, 40_000), "l2", k=100),
    "hog": Case(inputs.hog, "l2", k=100),
    "hog-l1": Case(inputs.hog, "l1"),
    "wide": Case(inputs.wide_features, "cosine", k=50),
}
AVX2_CASES = {"avx2-l2": CASES["l2"]._replace(target=5), "avx2-l1": CASES["l1"]._replace(target=30)}
_PEERS_ON_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NUMKONG_AVX2": "1",  # read by search_peers
    "FAISS_OPT_LEVEL": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}

_GRID_SEARCH = """
import sys, numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
x, y = (np.load(f"{sys.argv[1]}/{name}.npy") for name in "xy")
grid = {"n_neighbors": [1, 3, 5, 8, 10, 12, 15, 20, 50, 100]}
search = GridSearchCV(KNeighborsClassifier(algorithm="brute"), grid, cv=KFold(5)).fit(x, y)
print(search.cv_results_["mean_test_score"].tolist())
"""
_GROWTH = """
import sys, numpy as np
from benchmarks.harness import best_of
from benchmarks.search_inputs import cifar10
from imgcls import nearest
rows = np.load(sys.argv[1], mmap_mode="r").reshape(500_000, -1)
print([best_of(lambda: nearest(rows[:count], cifar10()[1], 10), 2)[0] for count in (50_000, 500_000)])
"""


@cache
def _peak() -> float:
    """Float32 multiply-adds a second that BLAS reaches on all cores."""
    square = np.ones((2048, 2048), np.float32)
    seconds, _ = best_of(lambda: map_threads(lambda _: square @ square, range(thread_count())))
    return thread_count() * 2048**3 / seconds


def compare(name: str, case: Case) -> Comparison:
    train, queries = case.sides()
    nearest(train, queries, case.k, case.metric)  # compiles, or loads the kernels
    repeats = 3 if train.size * len(queries) > 10**10 else 30
    seconds, (distances, indices) = best_of(
        lambda: nearest(train, queries, case.k, case.metric), repeats, 1.5
    )
    peers = time_peers(train, queries, case.k, case.metric, in_full=10 if name == "l2" else 2.5)
    checked = [0, -1][: len(queries)]
    right_distances, right_indices = brute_force(train, queries[checked], case.k, case.metric)
    agrees = np.array_equal(distances[checked], right_distances) and np.array_equal(
        indices[checked], right_indices
    )
    for peer in peers.values():  # their float32 sums may swap near ties, so compare distances
        agrees &= np.allclose(peer.distances, distances[: len(peer.distances)], 1e-3, 5e-3 * distances.mean())
    times = {peer + " (scaled)" * timing.scaled: timing.seconds for peer, timing in peers.items()}
    shape = f"{len(queries):,} × {len(train):,} × {train.shape[1]:,} {train.dtype}"
    return Comparison(
        f"{name}: {case.metric}, k={case.k}, {shape}",
        seconds,
        times,
        case.target if seconds >= 0.05 else 0,
        bool(agrees),
        f"{train.size * len(queries) / seconds / _peak():.2f}× the float32 peak, counting every pair in full",
    )


def compare_on_avx2(name: str) -> Comparison:
    command = [sys.executable, "-m", "benchmarks.search", "--held", name]
    output = subprocess.check_output(command, env=os.environ | AVX2_ONLY | _PEERS_ON_AVX2)
    return Comparison(**json.loads(output))


def compare_crossval() -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/x.npy", inputs.cifar10(5000)[0].astype(np.float32))
        np.save(f"{folder}/y.npy", inputs.cifar10_labels()[:5000])
        runs = [run_process(imgcls_command("crossval", "knn", "--json"), cwd=folder) for _ in range(4)]
        peer, _, means = run_process([sys.executable, "-c", _GRID_SEARCH, folder])
    seconds, _, output = min(runs)
    agrees = np.allclose(
        [row["mean"] for row in json.loads(output)["candidates"]], json.loads(means), atol=1e-3
    )
    return Comparison(
        "crossval: `imgcls crossval knn`, whole process", seconds, {"GridSearchCV": peer}, 10, agrees
    )


def first_use() -> str:
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels"}}
        train, cold, warm = (
            run_process(imgcls_command(*words), **options)
            for words in (["train", "knn-full"], ["eval"], ["eval"])
        )
    return (
        f"first-use: compiling takes {cold[0] - warm[0]:.1f} s (target 10). "
        "Peak memory on knn-full (target 500 MB): "
        f"train {train[1]:.0f}, eval {warm[1]:.0f}, eval while compiling {cold[1]:.0f}."
    )


def growth() -> str:
    with tempfile.TemporaryDirectory() as folder:
        inputs.shifted_and_flipped(path := f"{folder}/rows.npy")
        _, peak, output = run_process([sys.executable, "-c", _GROWTH, path])
    small, large = json.loads(output)
    return (
        f"growth: 500,000 rows take {large:.2f} s, {large / small:.1f}× the time of 50,000 (target 12×), "
        f"and {peak - 500_000 * 3072 / 1e6:.0f} MB beyond the memory map (target 1,000)."
    )


def main(names: list[str]) -> None:
    if names[:1] == ["--held"]:
        print(json.dumps(vars(compare(names[1], AVX2_CASES[names[1]]))))
        return
    cases = {name: partial(compare, name, case) for name, case in CASES.items()}
    if "avx2" in FEATURES:
        cases |= {name: partial(compare_on_avx2, name) for name in AVX2_CASES}
    run_cases(names, cases | {"crossval": compare_crossval}, {"first-use": first_use, "growth": growth})


if __name__ == "__main__":
    main(sys.argv[1:])
