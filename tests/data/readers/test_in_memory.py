import numpy as np
import pytest
from PIL import Image

from imgcls.core.errors import ImgclsError
from imgcls.data.readers.in_memory import collection_from_arrays
from imgcls.data.readers.source import read_source
from imgcls.data.settings import DataSettings
from tests.data.samples import noise, scene

IMAGES = noise(0, (6, 8, 8, 3))
LABELS = ["cat", "dog"] * 3
SETTINGS = DataSettings(source="the arrays")


def content(found):
    arrays = found.samples.store, found.labels, found.splits, found.originals, found.given_groups
    return [array.tolist() for array in arrays], found.classes, found.samples.decoding


@pytest.mark.parametrize("values", [IMAGES, IMAGES.transpose(0, 3, 1, 2) * 4.0, list(IMAGES), np.eye(6)])
def test_arrays_give_what_their_file_would(tmp_path, cold_cache, values):
    groups, splits = [1, 1, 2, 2, 3, 3], ["train"] * 4 + ["test"] * 2
    found = collection_from_arrays(values, np.array(LABELS, object), SETTINGS, groups=groups, splits=splits)
    assert not cold_cache.exists()
    np.savez(tmp_path / "set.npz", x=values, y=LABELS, groups=groups, split=splits)
    assert content(found) == content(read_source(DataSettings(source=str(tmp_path / "set.npz"))))


def test_bytes_are_not_copied():
    assert np.shares_memory(collection_from_arrays(IMAGES, LABELS, SETTINGS).samples.store, IMAGES)


def test_pictures_of_any_size_and_form_are_read_as_files_are(tmp_path):
    pictures = [scene(seed, (40 + seed, 50)) for seed in range(3)]
    pictures[2].save(path := tmp_path / "last.png")
    given = [pictures[0], np.asarray(pictures[1]), path]
    found = collection_from_arrays(given, [5, 7, 5], SETTINGS, splits=[0, 0, 2])
    assert np.array_equal(
        found.samples.store, [p.resize((32, 32), Image.Resampling.BICUBIC) for p in pictures]
    )
    assert (found.classes, found.splits.tolist()) == (("5", "7"), [0, 0, 2])
    assert [found.name_of(row) for row in (1, 2)] == ["images/1", str(path)]


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        (IMAGES, LABELS[:4], "each of 6 rows"),
        (IMAGES, [*LABELS[:5], None], "row 5 of `labels` is empty"),
        (IMAGES, None, "no labels"),
        ("photos", LABELS, "an array, or a list"),
        ([], [], "its shape is"),
        ([[1, 2], [3]], [0, 1], "vectors"),
    ],
)
def test_mistakes(values, labels, message):
    with pytest.raises(ImgclsError, match=f"the arrays: .*{message}"):
        collection_from_arrays(values, labels, SETTINGS)
