import shutil

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from imgcls.core.errors import SettingError
from imgcls.data.identity import components
from tests.data.samples import load, names, noise, scene, write, write_two_classes


@pytest.fixture
def vectors(tmp_path):
    """Saves rows sorted by class, a row for each of `values`."""

    def save(values, **arrays):
        labels = np.arange(len(values)) * 4 // len(values)
        np.savez(tmp_path / "set.npz", x=np.asarray(values, float)[:, None], y=labels, **arrays)
        return tmp_path / "set.npz"

    return save


def assert_apart(dataset, keys):
    train, validation, test = (
        set(keys[rows].tolist()) for rows in (dataset.train, dataset.validation, dataset.test)
    )
    assert not (train & validation or train & test or validation & test)


def test_a_fifth_is_held_out_and_the_seed_picks_it(vectors):
    path = vectors(range(5000))
    first, second = (set(load(path, split_seed=seed).test.tolist()) for seed in (0, 1))
    assert 900 < len(first) < 1100
    assert 150 < len(first & second) < 250
    assert sorted([*load(path).train, *first]) == list(range(5000))


def test_the_holdout_is_the_same_in_every_version(vectors):
    assert sorted(load(vectors(range(30))).test.tolist()) == [8, 13, 15, 17, 22, 24, 28]


def test_the_holdout_stays_when_files_are_added_renamed_or_decoded_to_another_size(tmp_path):
    write_two_classes(tmp_path, 30)
    for seed in range(6):
        scene(seed, (1200, 900)).save(tmp_path / "a" / f"photo{seed}.jpg")
    before = load(tmp_path)
    old, held = set(names(before, range(66))), set(names(before, before.test))
    write_two_classes(tmp_path, 30, seed=100)
    for name in old:
        shutil.copy(tmp_path / name, tmp_path / f"{name}.copy.png")
    for size in (8, 32, 200):
        after = load(tmp_path, image_size=size)
        assert set(names(after, after.test)) & old == held
        assert {f"{name}.copy.png" for name in held} <= set(names(after, after.test))


def test_counts_on_sorted_data_draw_from_every_class(vectors):
    dataset = load(vectors(range(2000)), train=100, validation=100, test=100)
    for rows in (dataset.train, dataset.validation, dataset.test, dataset.train[:50]):
        assert np.bincount(dataset.labels[rows], minlength=4).min() > len(rows) / 10
    assert (len(dataset.train), len(dataset.validation), len(dataset.test)) == (100, 100, 100)


def test_one_picture_in_other_formats_and_with_other_metadata_is_one_group(tmp_path):
    folder = write_two_classes(tmp_path, 2) / "a"
    note = PngImagePlugin.PngInfo()
    note.add_text("Comment", "again")
    scene(0).save(folder / "same.jpg")
    for name in ("same.png", "same.bmp", "same.tif"):
        Image.open(folder / "same.jpg").save(folder / name, pnginfo=note)
    for seed, suffixes in ((1, ("jpg", "bmp", "webp")), (2, ("jpg",)), (3, ("bmp",))):
        for suffix in suffixes:
            scene(seed, (1200, 900)).save(folder / f"photo{seed}.{suffix}")
    for size in (32, 96):
        dataset = load(tmp_path, image_size=size)
        stems = [name.split(".")[0] for name in names(dataset, range(len(dataset.labels)))]
        assert dataset.groups.tolist() == [stems.index(stem) for stem in stems]


@pytest.mark.parametrize("seed", range(5))
def test_groups_joined_by_copies_stay_together_under_any_counts(vectors, seed):
    rng = np.random.default_rng(seed)
    values, groups = rng.integers(0, 3000, 600), rng.integers(0, 200, 600)
    dataset = load(vectors(values, groups=groups), train=150, validation=77, test=33, split_seed=seed)
    assert_apart(dataset, values)
    assert_apart(dataset, groups)
    assert (len(dataset.train), len(dataset.validation), len(dataset.test)) == (150, 77, 33)


def test_new_members_do_not_move_a_group(vectors):
    few, many = (load(vectors(range(count), groups=np.arange(count) % 50)) for count in (50, 500))
    assert set(few.test.tolist()) == set((many.test % 50).tolist())


@pytest.mark.parametrize(("asked", "given"), [(25, 20), (3, 10)])
def test_a_validation_count_never_cuts_a_group(vectors, capsys, asked, given):
    groups = np.arange(300) // 10
    dataset = load(vectors(range(300), groups=groups), validation=asked)
    assert_apart(dataset, groups)
    assert (len(dataset.validation), len(dataset.train) + len(dataset.test)) == (given, 300 - given)
    assert f"Validation has {given} rows, not {asked}" in capsys.readouterr().err


def test_the_users_validation_split_loses_what_repeats_training(tmp_path, capsys):
    write_two_classes(tmp_path / "train", 15)
    write(tmp_path, "val/a/new1.png", "val/b/new2.png", seed=100)
    for seed in range(15):
        Image.fromarray(noise(seed)).save(tmp_path / "val" / "a" / f"old{seed}.bmp")
    dataset = load(tmp_path)
    assert sorted(names(dataset, dataset.validation)) == ["val/a/new1.png", "val/b/new2.png"]
    assert "15 of 17 validation rows repeat" in capsys.readouterr().err
    assert len(dataset.train) + len(dataset.test) == 30
    assert [len(load(tmp_path, validation=count).validation) for count in (0, 1)] == [0, 1]
    with pytest.raises(SettingError, match=r"data\.validation: asks for 3 rows, but the data has 2"):
        load(tmp_path, validation=3)


def test_the_users_test_split_is_left_as_it_is(vectors):
    dataset = load(vectors([1, 2, 3, 4, 1, 5], split=["train"] * 4 + ["test"] * 2))
    assert (sorted(dataset.train), sorted(dataset.test)) == ([0, 1, 2, 3], [4, 5])
    assert dataset.groups[4] == dataset.groups[0]


def test_one_group_cannot_be_split(vectors, capsys):
    path, refused = vectors(range(8), groups=[1] * 8), 0
    for seed in range(20):
        try:
            assert len(load(path, split_seed=seed).train) == 8
            assert "none fell into the test split" in capsys.readouterr().err
        except SettingError as error:
            refused += error.key == "data.split_seed"
    assert 0 < refused < 10


@pytest.mark.parametrize("links", [0, 300, 600, 2000])
def test_components_match_scipy(links):
    pairs = np.random.default_rng(links).integers(0, 1000, (2, links))
    _, expected = connected_components(
        coo_array((np.ones(links), tuple(pairs)), (1000, 1000)), directed=False
    )
    assert components(1000, pairs).tolist() == np.unique(expected, return_index=True)[1][expected].tolist()
