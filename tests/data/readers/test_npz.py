import mmap
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.data.identity import text_ids
from imgcls.data.load import load_labelled
from imgcls.data.readers.source import read_source
from imgcls.data.readers.unlabelled import load_unlabelled
from imgcls.data.settings import DataSettings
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
    assert load_labelled(DataSettings(source=str(path)), (6, 5, 1)).test.tolist() == [10, 11]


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
        load_labelled(DataSettings(source=str(npz(x=values, y=LABELS))), shape)


def test_a_rewritten_file_is_noticed(npz):
    for images in (IMAGES, 255 - IMAGES):
        assert np.array_equal(load(npz(x=images, y=LABELS)).samples.store, images)


def test_a_large_file_is_never_in_memory_at_once(npz):
    images = noise(0, (12000, 32, 32, 3))
    path = npz(x=images, y=np.arange(12000) % 2)
    tracemalloc.start()
    store = read(path).samples.store
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes * 0.6
    assert isinstance(store.base, mmap.mmap)
    assert np.array_equal(store, images)


def read(path, decoding=None, **settings):
    return read_source(DataSettings(source=str(path), **settings), None, decoding)


@pytest.mark.parametrize("name", ["group", "groups", "group_id", "Group Name"])
@pytest.mark.parametrize("split", ["", "{}_train", "train_{}"])
def test_groups_under_any_of_a_manifests_headings(npz, name, split):
    named = {(split or "{}").format(key): value for key, value in {"x": IMAGES, "y": LABELS}.items()}
    groups = read(npz(**named, **{(split or "{}").format(name): np.arange(12) // 6})).given_groups
    assert groups.tolist() == text_ids("0" * 6 + "1" * 6).tolist()


@pytest.mark.parametrize("split", ["", "_train"])
def test_an_unused_array_of_subjects_gets_the_setting_that_uses_it(npz, split, capsys):
    path = npz(**{f"x{split}": IMAGES, f"y{split}": LABELS, f"patient_id{split}": np.arange(12) // 6})
    assert read(path).given_groups is None
    assert "--set data.columns.group=patient_id" in capsys.readouterr().err
    assert len(set(read(path, columns={"group": "patient_id"}).given_groups.tolist())) == 2
    with pytest.raises(ImgclsError, match=r"no array `ward` .data.columns.group.*`patient_id"):
        read(path, columns={"group": "ward"})


def test_groups_that_belong_to_no_split_are_refused(npz):
    with pytest.raises(ImgclsError, match="such as `groups_train`"):
        read(npz(x_train=IMAGES, y_train=LABELS, groups=LABELS))


def test_a_file_of_embeddings_names_its_rows_by_their_paths(npz):
    paths, splits = [f"cat/{n}.png" for n in range(12)], ["train"] * 8 + ["validation", "test"] * 2
    path = npz(features=np.eye(12), paths=paths, labels=LABELS, groups=[""] * 10 + ["a"] * 2, split=splits)
    found = read(path)
    assert [found.name_of(row) for row in range(12)] == load_unlabelled([path], (12,), False)[1] == paths
    assert found.splits.tolist() == [0] * 8 + [1, 2] * 2
    assert np.flatnonzero(found.given_groups).tolist() == [10, 11]
    assert read(npz(x=IMAGES, y=LABELS, paths=np.array(paths, object))).name_of(3) == "x/3"


@pytest.mark.parametrize(
    ("images", "chosen"),
    [(IMAGES / 127.5 - 1, (-1, 1)), (np.rint(IMAGES / 255 * 1023).astype(int), (0, 1023))],
)
def test_any_scale_is_found_and_kept_but_not_guessed_for_a_run_without_one(npz, images, chosen):
    path = npz(x=images, y=LABELS)
    samples = read(path).samples
    assert samples.decoding.range == chosen
    assert np.array_equal(samples.store, IMAGES)
    assert np.array_equal(load_unlabelled([path], (6, 5, 3), False, samples.decoding)[0].store, IMAGES)
    with pytest.raises(ImgclsError, match="not clear which is black"):
        read(path, Decoding())


def test_with_no_range_a_file_is_on_one_scale(npz):
    images = IMAGES.astype(np.uint16) * 257
    images[0] = 200
    assert (read(npz(x=images, y=LABELS), Decoding()).samples.store[0] == 1).all()


def test_thumbnails_do_not_depend_on_the_image_size(npz):
    path = npz(x=IMAGES, y=LABELS)
    assert read(path).thumbnails is None
    assert np.array_equal(read(path, image_size=4).thumbnails(), read(path, image_size=32).samples.store)


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "set.npz").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ImgclsError, match=r"set\.npz is a Git LFS pointer"):
        read(tmp_path / "set.npz")
