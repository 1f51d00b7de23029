import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.data.images.pictures import picture_of
from imgcls.data.readers.unlabelled import load_unlabelled, samples_from_arrays
from tests.data.samples import encoded, load, noise, scene, write, write_two_classes

SHAPE = (32, 32, 3)
IMAGES = np.stack([noise(seed) for seed in range(5)])


def test_files_folders_and_arrays_come_in_the_order_given(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, "one.png", "folder/a.png", "folder/deep/b.png", "folder/.hidden.png"))
    np.savez("more.npz", anything=IMAGES[3:] / 255)
    samples, names, skipped = load_unlabelled(
        [Path("one.png"), Path("folder"), Path("more.npz")], SHAPE, False
    )
    files = [str(Path(name)) for name in ("one.png", "folder/a.png", "folder/deep/b.png")]
    assert (names, skipped) == ([*files, "more.npz:anything/0", "more.npz:anything/1"], ())
    assert np.array_equal(samples.read(), IMAGES)


def test_every_way_in_gives_the_pixels_of_training(tmp_path):
    path = write_two_classes(tmp_path, 3) / "a" / "00.png"
    scene(0, (300, 200)).save(path)
    trained = load(tmp_path).samples.select([1])
    from_file = load_unlabelled([path], SHAPE, False)[0]
    assert (from_file.files, from_file.file_ids.tolist()) == ([str(path)], trained.source_ids.tolist())
    for samples in (
        from_file,
        *(samples_from_arrays(x, SHAPE) for x in (Image.open(path), np.asarray(Image.open(path)))),
    ):
        assert np.array_equal(samples.read(), trained.read())
        assert samples.ids.tolist() == trained.ids[trained.rows].tolist()


def test_unreadable_and_missing_files(tmp_path):
    paths = [write(tmp_path, "good.png") / name for name in ("gone.png", "good.png", "notes.md")]
    paths[2].write_text("words")
    with pytest.raises(
        ImgclsError, match=r"(?s)2 files.*gone.png.*notes.md: not an image.*--skip-unreadable"
    ):
        load_unlabelled(paths, SHAPE, False)
    _, names, skipped = load_unlabelled(paths, SHAPE, True)
    assert (names, [path for path, _ in skipped]) == ([str(paths[1])], [str(paths[0]), str(paths[2])])
    (tmp_path / "empty").mkdir()
    with pytest.raises(ImgclsError, match="no images in"):
        load_unlabelled([tmp_path / "empty"], SHAPE, False)
    with pytest.raises(ImgclsError, match="takes feature vectors"):
        load_unlabelled(paths, (10,), False)


@pytest.mark.parametrize(
    ("given", "rows"),
    [
        (IMAGES, 5),
        (IMAGES.transpose(0, 3, 1, 2), 5),
        (IMAGES / 255, 5),
        (IMAGES.tolist(), 5),
        ([IMAGES[0], IMAGES[1] / 255, Image.fromarray(IMAGES[2]), IMAGES[3].transpose(2, 0, 1)], 4),
        (IMAGES[0], 1),
        (IMAGES[0].transpose(2, 0, 1), 1),
        (IMAGES[:0], 0),
        ([], 0),
    ],
)
def test_arrays_in_memory(given, rows):
    samples = samples_from_arrays(given, SHAPE)
    assert samples.store.dtype == np.uint8
    assert np.array_equal(samples.read(), IMAGES[:rows])


def test_grey_and_colour_are_converted_to_the_runs():
    grey = IMAGES[..., 0]
    assert np.array_equal(samples_from_arrays(grey, SHAPE).read(), np.stack([grey] * 3, axis=3))
    assert np.array_equal(samples_from_arrays(grey[:3], (32, 32, 1)).read(), grey[:3, ..., None])
    assert np.array_equal(samples_from_arrays(grey[0], (32, 32, 1)).read(), grey[:1, ..., None])
    luma = Image.fromarray(IMAGES[0]).convert("L")
    assert np.array_equal(samples_from_arrays(IMAGES[0], (32, 32, 1)).read()[0, ..., 0], luma)


def test_vectors_are_the_same_rows_in_any_type():
    ids = [samples_from_arrays(given, (2,)).ids.tolist() for given in ([0, 3], np.float32([[-0.0, 3]]))]
    assert ids[0] == ids[1] != samples_from_arrays([3, 0], (2,)).ids.tolist()


@pytest.mark.parametrize(
    ("given", "shape", "message"),
    [
        (IMAGES.reshape(5, -1), SHAPE, "flattened"),
        (IMAGES / 127.5 - 1, SHAPE, "not clear which is black"),
        (IMAGES[None], SHAPE, "its shape is"),
        (np.zeros(7), SHAPE, "its shape is"),
        ("cat.png", SHAPE, "cat.png: No such file"),
        (None, SHAPE, "not plain numbers"),
        (IMAGES, (3072,), "it holds images"),
        (np.zeros((2, 4)), (5,), "length 4, but the run takes feature vectors of length 5"),
        ([[1, np.nan]], (2,), "NaN"),
    ],
)
def test_arrays_that_do_not_fit(given, shape, message):
    with pytest.raises(ImgclsError, match=message):
        samples_from_arrays(given, shape)


@pytest.mark.parametrize("text", ["path\nb.png\na.png\n", "id,label\nb,\na,cat\n"])
def test_a_manifest_gives_its_rows_with_labels_or_without(tmp_path, text):
    (write(tmp_path, "a.png", "b.png", "unlisted.png") / "list.csv").write_text(text)
    samples, names, _ = load_unlabelled([tmp_path / "list.csv"], SHAPE, False)
    assert names == [str(tmp_path / "b.png"), str(tmp_path / "a.png")]
    assert np.array_equal(samples.read(), IMAGES[[1, 0]])


def test_bytes_and_file_objects_are_read_as_their_files_are(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(data := encoded(scene(0, (1400, 900)), "JPEG"))
    with path.open("rb") as file:
        given = [path, data, io.BytesIO(data), file, bytearray(data), b"junk"]
        samples, names, skipped = load_unlabelled(given, SHAPE, True)
    assert names == [str(path), "1", "2", str(path), "4"]
    assert [name for name, _ in skipped] == ["5"]
    assert len(set(samples.ids.tolist())) == len(set(samples.source_ids.tolist())) == 1
    assert picture_of(samples, 2).size == (1400, 900)
    assert samples_from_arrays(data, SHAPE).ids[0] == samples.ids[0]
    with path.open() as text, pytest.raises(ImgclsError, match="open for reading bytes"):
        samples_from_arrays(text, SHAPE)


@pytest.mark.parametrize(("full_size", "size"), [(True, (64, 48)), (False, (32, 32))])
def test_pictures_in_memory_keep_their_size_for_a_run_on_files(tmp_path, full_size, size):
    array = np.asarray(scene(0))
    np.savez(path := tmp_path / "set.npz", x=array[None])
    for given in (scene(0), array, array[None], [array], [path], [path, scene(0)]):
        assert picture_of(samples_from_arrays(given, SHAPE, Decoding(full_size=full_size)), 0).size == size


@pytest.mark.parametrize("in_memory", [2**28, 1000])
def test_predicting_leaves_the_cache_alone_and_serves_several_threads(
    tmp_path, cold_cache, monkeypatch, in_memory
):
    monkeypatch.setattr("imgcls.data.changes._IN_MEMORY_BYTES", in_memory)
    np.savez(tmp_path / "more.npz", x=IMAGES[2:] / 255)
    given = [write(tmp_path / "folder", "a.png", "b.png"), tmp_path / "more.npz"]
    with ThreadPoolExecutor(4) as pool:
        for samples, _, _ in pool.map(lambda _: load_unlabelled(given, SHAPE, False), range(8)):
            assert np.array_equal(samples.read(), IMAGES)
    assert not cold_cache.exists()


def test_a_table_of_pixels_gives_its_rows(tmp_path):
    rows = [[f"pixel{n}" for n in range(1024)], *IMAGES[..., 0].reshape(5, -1).tolist()]
    (path := tmp_path / "test.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    samples, names, _ = load_unlabelled([path], (32, 32, 1), False)
    assert np.array_equal(samples.read(), IMAGES[..., :1])
    assert names[0] == f"{path}:2"
