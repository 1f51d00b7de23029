import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from imgcls.support import cgroups, resources, threads


class Blas:
    """A library whose limit holds for the process, or for each thread as under OpenMP."""

    def __init__(self, per_thread):
        self.state = threading.local() if per_thread else type("Shared", (), {})
        self.lib_controllers = [self]

    @property
    def num_threads(self):
        return getattr(self.state, "count", 8)

    @contextmanager
    def limit(self, limits):
        before, self.state.count = self.num_threads, limits
        yield
        self.state.count = before


def real_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("kind", ["real", "shared", "per thread"])
def test_overlapping_callers_all_get_one_blas_thread_and_leave_it_as_found(kind, monkeypatch):
    monkeypatch.setenv("IMGCLS_THREADS", "2")
    blas = Blas(kind == "per thread")
    if kind != "real":
        monkeypatch.setattr(threads, "_blas_libraries", lambda: blas)
    counts = real_counts if kind == "real" else lambda: {blas.num_threads}
    np.ones((2, 2)) @ np.ones((2, 2))
    before = counts()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        callers = [(caller, threads.single_threaded_blas()) for caller in (first, second)]
        for caller, limit in callers:
            caller.submit(limit.__enter__).result()
        for caller, limit in callers:  # the first to come is the first to leave
            assert caller.submit(counts).result() <= {1}
            caller.submit(limit.__exit__, None, None, None).result()
        assert [caller.submit(counts).result() for caller in (first, second)] == [before] * 2
    assert all(found <= {1} for found in threads.map_threads(lambda _: counts(), range(4)))
    assert counts() == before


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "4096"}, 3, 4096),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        (
            "0::/a/b",
            {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000", "a/b/memory.max": "99"},
            1,
            99,
        ),
        (
            "4:memory:/docker/unseen\n2:cpu,cpuacct:/docker/unseen\n0::/",
            {
                "cpu/cpu.cfs_quota_us": "200000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "512",
            },
            2,
            512,
        ),
        (
            "4:memory:/\n1:cpu:/",
            {
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": str(2**63 - 4096),
            },
            64,
            None,
        ),
    ],
)
def test_threads_and_memory_follow_the_control_groups(
    membership, files, cores, memory, tmp_path, monkeypatch
):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cgroups, "_MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(threads, "core_limit", cgroups.core_limit.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("IMGCLS_THREADS", raising=False)
    assert threads.thread_count() == cores
    assert resources.memory_bytes() == (memory or psutil.virtual_memory().total)
