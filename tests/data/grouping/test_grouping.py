import numpy as np
import pytest
from PIL import Image, ImageDraw

import imgcls.data.grouping
from imgcls.data.grouping import copies_among, group_rows, signatures
from tests.data.grouping.pictures import (
    ALTERATIONS,
    collection,
    grainy,
    lowest_rows,
    photograph,
    read,
    small,
)
from tests.data.samples import noise, scene, write
from tests.helpers import noisy_images

PHOTOGRAPHS = [photograph(seed) for seed in range(200)]


def apart(grouping):
    return grouping.lookalikes.tolist() == list(range(len(grouping.lookalikes)))


@pytest.mark.parametrize("name", ALTERATIONS)
def test_altered_copies_join_their_originals_and_nothing_else(tmp_path, name):
    found = collection(tmp_path, small([*PHOTOGRAPHS[:60], *map(ALTERATIONS[name], PHOTOGRAPHS[:20])]))
    grouping = group_rows(found)
    assert grouping.copies.tolist() == grouping.lookalikes.tolist() == [*range(60), *range(20)]


def test_crops_of_smooth_scenes_join_without_their_original(tmp_path):
    corners = np.random.default_rng(0).integers(17, size=(240, 2)).tolist()
    crops = [scene(n // 4, (128, 128)).crop((x, y, x + 112, y + 112)) for n, (x, y) in enumerate(corners)]
    assert group_rows(collection(tmp_path, small(crops))).copies.tolist() == lowest_rows(np.arange(240) // 4)


def test_two_crops_join_though_each_has_many_closer_copies(tmp_path):
    crops = small([PHOTOGRAPHS[0], ALTERATIONS["cropped"](PHOTOGRAPHS[0])]).repeat(8, axis=0)
    found = collection(tmp_path, np.concatenate([grainy(crops, 0, 1), small(PHOTOGRAPHS[1:])]))
    assert group_rows(found).copies.tolist() == [0] * 16 + list(range(16, 215))


@pytest.mark.parametrize("pixels_a_frame", [0, 1])
def test_a_video_that_is_much_of_the_set_stays_together(tmp_path, pixels_a_frame):
    wide = photograph(999, 200)
    frames = small(wide.crop((n * pixels_a_frame, 0, n * pixels_a_frame + 110, 110)) for n in range(85))
    found = collection(tmp_path, np.concatenate([grainy(frames, 0, 2), small(PHOTOGRAPHS)]))
    assert group_rows(found).lookalikes.tolist() == [0] * 85 + list(range(85, 285))


def test_twenty_objects_with_thirty_shots_each(tmp_path):
    poses = np.random.default_rng(0).integers(0, 12, (600, 3)).tolist()
    shots = small(
        PHOTOGRAPHS[n // 30].rotate(turn - 6, Image.Resampling.BILINEAR).crop((x, y, x + 84, y + 84))
        for n, (turn, x, y) in enumerate(poses)
    )
    grouping = group_rows(collection(tmp_path, grainy(shots, 0, 5)))
    assert grouping.lookalikes.tolist() == lowest_rows(np.arange(600) // 30)


def test_shots_that_differ_more_than_copies_are_only_lookalikes(tmp_path):
    again = [Image.blend(PHOTOGRAPHS[n], PHOTOGRAPHS[100 + n], 0.47) for n in range(10)]
    grouping = group_rows(collection(tmp_path, small([*PHOTOGRAPHS[:60], *again])))
    assert grouping.copies.tolist() == list(range(70))
    assert grouping.lookalikes.tolist() == [*range(60), *range(10)]


@pytest.mark.parametrize(
    ("classes", "each", "grain"), [(2, 5, 3), (2, 50, 5), (3, 10, 20), (5, 20, 3), (10, 10, 60)]
)
def test_a_few_classes_of_one_pattern_each_are_not_groups(tmp_path, classes, each, grain):
    images = noisy_images(np.arange(classes * each) % classes, noise=grain)
    grouping = group_rows(collection(tmp_path, images))
    assert grouping.copies.tolist() == list(range(len(images)))
    assert len(set(grouping.lookalikes)) >= 0.8 * len(images)


def test_blank_pictures_join_only_when_identical(tmp_path):
    colours = np.array([(200, 0, 0), (0, 102, 0), *noise(0, (40, 3)), (200, 0, 0)], np.uint8)
    images = np.broadcast_to(colours[:, None, None], (43, 32, 32, 3))
    assert group_rows(collection(tmp_path, images)).lookalikes.tolist() == [*range(42), 0]


def test_cut_outs_of_one_kind_do_not_become_one_group(tmp_path):
    trousers = []
    for waist, hem, gap, tone in np.random.default_rng(0).uniform(0, 1, (90, 4)):
        picture = Image.new("L", (128, 128))
        half = [(22 + 6 * waist, 4), (18 + 12 * hem, 124), (4 + 6 * gap, 124), (0, 36 + 12 * tone)]
        outline = [(64 + x, y) for x, y in half] + [(64 - x, y) for x, y in half[::-1]]
        ImageDraw.Draw(picture).polygon(outline, fill=int(120 + 100 * tone))
        trousers.append(picture)
    grouping = group_rows(collection(tmp_path, small([*trousers, *PHOTOGRAPHS])))
    assert np.bincount(grouping.lookalikes).max() <= 290 / 6


def test_digits_are_too_small_to_compare():
    assert apart(group_rows(read("digits")))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_smallest_sets(tmp_path, count):
    assert apart(group_rows(collection(tmp_path, small(PHOTOGRAPHS[:count]))))
    pictures = [*PHOTOGRAPHS[:count], ALTERATIONS["recompressed"](PHOTOGRAPHS[0])]
    assert group_rows(collection(tmp_path, small(pictures))).copies.tolist() == [*range(count), 0]


def borderline():
    """Pairs on both sides of every limit, which any change in the sums would move."""
    shares = np.linspace(0.3, 0.7, 40)
    mixed = (Image.blend(PHOTOGRAPHS[n], PHOTOGRAPHS[n + 1], share) for n, share in enumerate(shares))
    return [*PHOTOGRAPHS[:41], *mixed]


def test_neither_order_nor_threads_change_the_sets(tmp_path, monkeypatch):
    images, order = small(borderline()), np.random.default_rng(0).permutation(81)
    first = group_rows(collection(tmp_path, images))
    monkeypatch.setenv("IMGCLS_THREADS", "1")
    second = group_rows(collection(tmp_path, images[order]))
    assert 1 < len(set(first.lookalikes)) < len(set(first.copies)) < 81
    assert second.copies.tolist() == lowest_rows(first.copies[order])
    assert second.lookalikes.tolist() == lowest_rows(first.lookalikes[order])


@pytest.mark.parametrize("as_files", [False, True])
def test_the_image_size_changes_neither_sets_nor_signatures(tmp_path, monkeypatch, as_files):
    source, results = tmp_path / ("set" if as_files else "set.npz"), []
    if as_files:
        (source / "a").mkdir(parents=True)
        for number, picture in enumerate(borderline()):
            picture.save(source / "a" / f"{number}.jpg")
    else:
        np.savez(source, x=np.array(borderline()), y=np.arange(81) % 2)
    for size in (None, 12, 64):
        monkeypatch.setenv("IMGCLS_CACHE_DIR", str(tmp_path / f"cache-{size}"))
        found = read(source, image_size=size)
        grouping = group_rows(found)
        results.append(
            [a.tolist() for a in (grouping.copies, grouping.lookalikes, signatures(found, np.arange(81)))]
        )
    assert results[0] == results[1] == results[2]


def test_the_same_content_is_compared_once(tmp_path, monkeypatch, cold_cache):
    images = small(borderline())
    first = group_rows(collection(tmp_path, images))
    monkeypatch.delattr(imgcls.data.grouping, "measure_pairs")
    assert group_rows(collection(tmp_path, images)).lookalikes.tolist() == first.lookalikes.tolist()


def test_exports_of_one_source_name_stay_together(tmp_path):
    names = [
        "a/1_jpg.rf.{}.jpg",
        "a/1_jpg.rf.{}.jpg",
        "a/2_jpg.rf.{}.jpg",
        "b/1_jpg.rf.{}.jpg",
        "b/1_jpg.jpg",
    ]
    found = read(write(tmp_path, *(name.format(str(n) * 32) for n, name in enumerate(names))))
    rows = sorted(range(5), key=lambda row: found.name_of(row).replace("_jpg.jpg", "z"))
    grouping = group_rows(found)
    assert lowest_rows(grouping.copies[rows]) == [0, 0, 2, 3, 4]
    assert lowest_rows(grouping.lookalikes[rows]) == [0, 0, 2, 0, 4]


def test_vectors_join_only_when_equal_but_for_rounding(tmp_path):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(20, 64)).repeat(5, axis=0) + rng.normal(0, 0.1, (100, 64))).astype("f4")
    vectors[:, 0] *= 1000
    found = collection(tmp_path, np.concatenate([vectors, vectors[:3].astype("f2"), vectors[3:5]]))
    assert group_rows(found).lookalikes.tolist() == [*range(100), *range(5)]
    rows = np.arange(105)
    assert not copies_among(found, rows, signatures(found, rows)).any()
    assert apart(group_rows(collection(tmp_path, rng.normal(size=(2000, 2)))))


def test_signatures_know_altered_copies_and_no_others(tmp_path):
    known = signatures(collection(tmp_path, small(PHOTOGRAPHS[:100])), np.arange(100))
    copies = [alter(PHOTOGRAPHS[n]) for n, alter in enumerate(ALTERATIONS.values())]
    strangers = [*PHOTOGRAPHS[100:], ALTERATIONS["relit"](PHOTOGRAPHS[100])]
    found = collection(tmp_path, small([*strangers, *copies, PHOTOGRAPHS[50]]))
    assert (known.shape, known.dtype) == ((100, 256), np.uint8)
    assert copies_among(found, np.arange(111)[::-1], known).tolist() == [True] * 10 + [False] * 101


def test_a_blank_picture_copies_nothing(tmp_path):
    found = collection(tmp_path, np.stack([np.full((32, 32, 3), level, np.uint8) for level in (0, 90)]))
    assert not copies_among(found, np.array([1]), signatures(found, np.array([0]))).any()


def test_signatures_are_what_saved_runs_hold(tmp_path):
    from scipy.stats import norm

    grey = np.asarray(PHOTOGRAPHS[0].convert("L").resize((32, 32)))
    weights = norm.pdf(np.arange(32), np.arange(0.5, 32, 2)[:, None], 1.1)
    weights /= weights.sum(axis=1, keepdims=True)
    shrunk = (weights @ grey @ weights.T).ravel()
    expected = (shrunk - shrunk.min()) * 255 / np.ptp(shrunk)
    actual = signatures(collection(tmp_path, np.stack([grey, grey])), np.array([0]))[0]
    assert np.abs(actual - expected).max() < 0.6
