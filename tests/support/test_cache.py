import errno
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from imgcls.core.errors import ImgclsError
from imgcls.support import cache
from imgcls.support.cache import cached_array, content_key, derived_path, read_bundle, write_bundle
from tests.data.samples import load, mutated, write_two_classes

pytestmark = pytest.mark.usefixtures("cold_cache")
VALUES = np.arange(25_000, dtype=np.float32).reshape(-1, 50)


@pytest.fixture
def made():
    return []


@pytest.fixture
def get(made):
    def blocks(key):
        made.append(key)
        return np.array_split(VALUES, 3)

    return lambda key="key": cached_array(key, VALUES.shape, np.float32, lambda: blocks(key))


def test_made_once_read_only_and_not_checked_again(get, made, monkeypatch):
    monkeypatch.setattr(cache, "_checksum_holds", pytest.fail)
    first, second = get(), get()
    assert np.array_equal(first, VALUES) and np.array_equal(second, VALUES)
    assert (made, second.flags.writeable, second.ctypes.data % 64) == (["key"], False, 0)


def test_an_empty_array():
    assert cached_array("none", (0, 5), np.uint8, list).shape == (0, 5)


def test_keys_tell_parts_shapes_and_types_apart():
    zeros = np.zeros(4, np.int32)
    parts = [("ab", "c"), ("a", "bc"), (zeros,), (zeros.reshape(2, 2),), (zeros.astype(np.float32),)]
    assert len({content_key(*some) for some in parts}) == len(parts)


def test_any_damage_is_healed(get, made):
    get()
    path, rng = derived_path("key"), np.random.default_rng(0)
    whole = path.read_bytes()
    for damaged in (b"", whole[:-1], whole + b"\0", *(mutated(whole, rng) for _ in range(20))):
        path.write_bytes(damaged)
        assert np.array_equal(get(), VALUES)
        assert path.read_bytes() == whole


def test_a_copied_cache_or_a_lost_mark_costs_only_a_check(get, made, cold_cache, tmp_path, monkeypatch):
    get()
    derived_path("key").with_suffix(".seen").write_bytes(b"\xff")
    get()
    monkeypatch.setenv("IMGCLS_CACHE_DIR", str(shutil.copytree(cold_cache, tmp_path / "copy")))
    assert np.array_equal(get(), VALUES)
    assert made == ["key"]


def test_the_least_recently_used_go_and_downloads_never(get, cold_cache, monkeypatch):
    monkeypatch.setenv("IMGCLS_CACHE_GB", str(3.5 * VALUES.nbytes / 1e9))
    download = cold_cache / "datasets" / "set.bundle"
    write_bundle(download, [("values", VALUES)], VALUES.nbytes)
    for age, key in enumerate("abc"):
        get(key)
        os.utime(derived_path(key).with_suffix(".seen"), (age, age))
    get("a")
    get("d")
    assert [key for key in "abcd" if derived_path(key).exists()] == ["a", "c", "d"]
    monkeypatch.setenv("IMGCLS_CACHE_GB", "0")
    assert np.array_equal(get("e"), VALUES)
    assert [key for key in "abcde" if derived_path(key).exists()] == ["e"]
    assert read_bundle(download)


def test_too_little_disk_is_refused_before_the_work_and_costs_no_entry(get, made, monkeypatch):
    get()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(ImgclsError, match=r"needs 4\.0 MB.*IMGCLS_CACHE_DIR"):
        cached_array("large", (10**6,), np.float32, pytest.fail)
    get()
    assert made == ["key"]


def test_a_disk_that_fills_up_leaves_nothing(get, cold_cache, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ImgclsError, match=r"No space left.*IMGCLS_CACHE_DIR"):
        get()
    assert not [path for path in cold_cache.rglob("*") if path.is_file()]


def test_a_cache_that_cannot_be_made(get, cold_cache):
    cold_cache.touch()
    with pytest.raises(ImgclsError, match=r"Cannot write to .*IMGCLS_CACHE_DIR"):
        get()


def test_a_killed_writers_leftovers_are_swept_and_a_live_ones_are_not(get, cold_cache):
    script = (
        "from imgcls.support.cache import cached_array\n"
        "def blocks():\n"
        "    yield range(10**5); print(flush=True); input()\n"
        "cached_array('key', (10**6,), 'f4', blocks)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        get("other")
        assert len(list((cold_cache / "partial").iterdir())) == 1
        writer.kill()
    assert np.array_equal(get(), VALUES)
    assert not list((cold_cache / "partial").iterdir())


def test_several_processes_on_one_cold_cache(tmp_path, cold_cache):
    data = write_two_classes(tmp_path / "data", 20)
    script = (
        "import sys; from imgcls.data.load import DataSettings, load_dataset\n"
        "import imgcls.data.readers.file_list\n"
        "print(flush=True); input()\n"
        "print(load_dataset(DataSettings(source=sys.argv[1])).samples.store.sum())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script, data], **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert {int(process.communicate()[0]) for process in processes} == {load(data).samples.store.sum()}
    assert len(list(cold_cache.rglob("*.bundle"))) == 2  # the pixels, and their grouping
