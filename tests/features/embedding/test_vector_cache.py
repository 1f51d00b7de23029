import subprocess
import sys

import numpy as np
import pytest

from imgcls.features.embedding.vector_cache import VectorCache

pytestmark = pytest.mark.usefixtures("cold_cache")

VECTORS = {image: np.full(40, image % 1000, np.float32) for image in (-(2**63), *range(60), 2**63 - 1)}


def assert_right(found):
    for image, vector in found.items():
        np.testing.assert_array_equal(vector, VECTORS[image])


def test_vectors_come_back_under_their_own_key_alone():
    VectorCache("one").put(VECTORS)
    found = VectorCache("one").get([*VECTORS, 12345])
    assert found.keys() == VECTORS.keys()
    assert_right(found)
    assert VectorCache("two").get(VECTORS) == {}


@pytest.mark.parametrize("seed", range(40))
def test_damage_gives_no_wrong_vector_and_heals(seed):
    cache, rng = VectorCache("key"), np.random.default_rng(seed)
    cache.put(VECTORS)
    data = np.frombuffer(cache.path.read_bytes(), np.uint8).copy()
    reach = (100, 4096, len(data), len(data))[seed % 4]  # the header, the schema, anywhere
    data[rng.integers(reach, size=reach // 50)] = rng.integers(256)
    cache.path.write_bytes(data[: rng.integers(len(data))] if seed % 4 == 3 else data)

    for _ in range(2):  # the first round may be spent on finding the damage
        assert_right(cache.get(VECTORS))
        cache.put(VECTORS)
    assert cache.get(VECTORS).keys() == VECTORS.keys()


def test_a_cache_that_cannot_be_written_is_mentioned_once(cold_cache, capsys):
    cold_cache.write_text("a file, not a folder")
    cache = VectorCache("key")
    cache.put(VECTORS)
    assert cache.get(VECTORS) == {}
    assert capsys.readouterr().err.count("without the cache") == 1


def test_processes_fill_one_cold_cache_together():
    script = (
        "import sys, numpy as np; from imgcls.features.embedding.vector_cache import VectorCache\n"
        "for image in range(int(sys.argv[1]), 60, 3):\n"
        "    VectorCache('key').put({image: np.full(40, image, np.float32)})"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, str(start)]) for start in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    found = VectorCache("key").get(range(60))
    assert len(found) == 60
    assert_right(found)
