import mmap
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from imgcls.core.errors import ImgclsError
from imgcls.data.load import load_labelled
from tests.data.samples import labelled, load, names, noise

IMAGES = noise(0, (12, 6, 5, 3))
LABELS = np.arange(12) % 3


@pytest.fixture
def npz(tmp_path):
    def save(*unnamed, compressed=False, **arrays):
        (np.savez_compressed if compressed else np.savez)(tmp_path / "set.npz", *unnamed, **arrays)
        return tmp_path / "set.npz"

    return save


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "images",
    [
        IMAGES,
        IMAGES.transpose(0, 3, 1, 2),
        np.asfortranarray(IMAGES),
        IMAGES / 255,
        (IMAGES / 255).astype(np.float16),
        IMAGES.astype(">f4"),
        IMAGES.astype(np.int64),
        IMAGES.astype(np.uint16) * 257,
        np.concatenate([IMAGES, np.full((12, 6, 5, 1), 255, np.uint8)], axis=3),
    ],
)
def test_layouts_and_ranges(npz, images, compressed):
    dataset = load(npz(images=images, labels=LABELS, compressed=compressed))
    assert dataset.samples.store.dtype == np.uint8
    assert np.array_equal(dataset.samples.store, IMAGES)


@pytest.mark.parametrize("shape", [(12, 6, 5), (12, 1, 6, 5), (12, 6, 5, 1)])
def test_grey(npz, shape):
    assert np.array_equal(load(npz(IMAGES[..., 0].reshape(shape), LABELS)).samples.store, IMAGES[..., :1])


def test_transparency_goes_onto_white(npz):
    images = np.concatenate([IMAGES, np.full((12, 6, 5, 1), 255, np.uint8)], axis=3)
    images[0, ..., 3] = 0
    assert (load(npz(X=images, y=LABELS), bands=(0, 1, 2, 3)).samples.store[0] == 255).all()


def test_an_image_size_resizes_as_for_files(npz):
    store = load(npz(x=IMAGES, y=LABELS), image_size=8).samples.store
    assert np.array_equal(store, [Image.fromarray(image).resize((8, 8)) for image in IMAGES])


@pytest.mark.parametrize(
    ("given", "stored"), [("f8", "f8"), (">f4", "f4"), ("f2", "f4"), ("u1", "u1"), ("i8", "f8")]
)
def test_feature_vectors_keep_their_values(npz, given, stored):
    vectors = (IMAGES.reshape(12, -1) / 7).astype(given)
    store = load(npz(features=vectors, labels=LABELS), image_size=8).samples.store
    assert store.dtype == stored
    assert np.array_equal(store, vectors)


@pytest.mark.parametrize(
    ("arrays", "classes"),
    [
        ({"y": LABELS[:, None]}, "012"),
        ({"y": LABELS.astype(float)}, "012"),
        ({"y": np.eye(3)[LABELS]}, "012"),
        ({"y": np.array([-1, 5, 10])[LABELS]}, ["-1", "5", "10"]),
        ({"y": np.array(["007", "NA", "ü"])[LABELS]}, ["007", "NA", "ü"]),
        ({"y": np.array([b"a", b"b", b"c"])[LABELS]}, "abc"),
        ({"y": LABELS, "class_names": ["owl", "cat", "bee"]}, ["owl", "cat", "bee"]),
        ({"y": LABELS, "class_names": ["2", "1", "0"]}, "210"),
        ({"y": LABELS + 5, "classes": [5, 6, 7]}, "567"),
    ],
)
def test_labels(npz, arrays, classes):
    assert list(labelled(load(npz(x=IMAGES, **arrays))).values()) == [classes[label] for label in LABELS]


@pytest.mark.parametrize("pattern", ["x_{0} y_{0}", "{0}_images {0}_labels", "X{0} Y{0}"])
def test_an_array_for_each_split(npz, pattern):
    arrays = {}
    for split, rows in {"test": slice(9, 12), "val": slice(7, 9), "train": slice(7)}.items():
        arrays.update(zip(pattern.format(split).split(), (IMAGES[rows], LABELS[rows]), strict=True))
    dataset = load(npz(**arrays))
    assert np.array_equal(dataset.samples.store, IMAGES)
    assert (sorted(dataset.validation), sorted(dataset.test)) == ([7, 8], [9, 10, 11])
    assert dataset.name_of(10) == pattern.format("test").split()[0] + "/1"


def test_split_and_group_columns(npz):
    path = npz(x=IMAGES, y=LABELS, split=["train"] * 10 + ["Test"] * 2, groups=np.arange(12) // 2)
    dataset = load(path)
    assert sorted(names(dataset, dataset.test)) == ["x/10", "x/11"]
    assert dataset.groups.tolist() == (np.arange(12) // 2 * 2).tolist()
    assert load_labelled(str(path), (6, 5, 1), False).test.tolist() == [10, 11]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.where(IMAGES == 7, np.nan, IMAGES)}, "NaN"),
        ({"x": np.full((12, 4), np.inf)}, "infinite"),
        ({"x": np.where(np.eye(12, 4, -5), -3.4e38, 1).astype("f4")}, "row 5 holds -3.4e.38 in column 0"),
        ({"x": IMAGES[..., :2]}, "2 bands.*data.bands"),
        ({"x": LABELS}, "Give N×H×W×C"),
        ({"x": IMAGES.astype(object)}, "Python objects"),
        ({"x": IMAGES.astype(complex)}, "not plain numbers"),
        ({"x": IMAGES[:0], "y": LABELS[:0]}, "no rows"),
        ({"y": LABELS[:5]}, "each of 12 rows"),
        ({"y": LABELS / 2}, "fractions"),
        ({"y": np.ones((12, 3))}, "exactly one class"),
        ({"classes": ["a", "b"]}, "from 0 to 1"),
        ({"split": ["spare"] * 12}, "'spare'"),
        ({"x_test": IMAGES}, "`x_test` has no labels"),
        ({"x_test": IMAGES[:, 1:], "y_test": LABELS}, "another shape"),
    ],
)
def test_mistakes(npz, arrays, message):
    with pytest.raises(ImgclsError, match=f"set.npz: .*{message}"):
        load(npz(**{"x": IMAGES, "y": LABELS} | arrays))


def test_unknown_names_are_listed(npz):
    with pytest.raises(ImgclsError, match="holds `left`, `right`"):
        load(npz(left=IMAGES, right=LABELS))


@pytest.mark.parametrize(("values", "shape"), [(IMAGES, (90,)), (np.eye(12), (6, 5, 3)), (np.eye(12), (11,))])
def test_rows_that_do_not_fit_the_run(npz, values, shape):
    with pytest.raises(ImgclsError, match=r"it holds .* but the run takes"):
        load_labelled(str(npz(x=values, y=LABELS)), shape, False)


def test_a_rewritten_file_is_noticed(npz):
    for images in (IMAGES, 255 - IMAGES):
        assert np.array_equal(load(npz(x=images, y=LABELS)).samples.store, images)


def test_a_large_file_is_never_in_memory_at_once(npz):
    images = noise(0, (12000, 32, 32, 3))
    path = npz(x=images, y=np.arange(12000) % 2)
    tracemalloc.start()
    store = load(path).samples.store
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes * 0.6
    assert isinstance(store.base, mmap.mmap)
    assert np.array_equal(store, images)
