import shutil

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from imgcls.core.errors import SettingError
from imgcls.data.identity import components
from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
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
    assert len(first) == 1000
    assert 150 < len(first & second) < 250
    assert sorted([*load(path).train, *first]) == list(range(5000))


def test_the_holdout_stays_when_files_are_renamed_copied_or_decoded_to_another_size(tmp_path):
    write_two_classes(tmp_path, 30)
    for seed in range(6):
        scene(seed, (1200, 900)).save(tmp_path / "a" / f"photo{seed}.jpg")
    before = load(tmp_path)
    held = set(names(before, before.test))
    for name in names(before, range(66)):
        shutil.copy(tmp_path / name, tmp_path / f"{name}.copy.png")
        (tmp_path / name).rename(tmp_path / f"{name}.moved.png")
    for size in (8, 32, 200):
        after = load(tmp_path, image_size=size)
        assert set(names(after, after.test)) == {f"{n}.{end}.png" for n in held for end in ("copy", "moved")}


def test_adding_rows_moves_few(tmp_path):
    tests = []
    for count in (1000, 1200):
        np.savez(tmp_path / "set.npz", x=np.arange(count)[:, None], y=np.arange(count) % 4)
        tests.append(set(load(tmp_path / "set.npz").test.tolist()) & set(range(1000)))
    assert len(tests[0] ^ tests[1]) < 25


@pytest.mark.parametrize("seed", range(20))
def test_every_class_is_tested_in_proportion(tmp_path, seed):
    np.savez(tmp_path / "set.npz", x=np.arange(1013)[:, None], y=np.repeat(range(4), [1000, 10, 2, 1]))
    dataset = load(tmp_path / "set.npz", split_seed=seed)
    assert np.bincount(dataset.labels[dataset.test], minlength=4).tolist() == [200, 2, 1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_groups_of_mixed_classes_and_any_size_leave_each_class_on_both_sides(tmp_path, seed):
    rng = np.random.default_rng(seed)
    groups = np.r_[rng.integers(0, 60, 400), [60] * 150]
    labels = np.where(rng.random(550) < 0.9, groups % 6, rng.integers(0, 6, 550))
    np.savez(tmp_path / "set.npz", x=np.arange(550)[:, None], y=labels, groups=groups)
    dataset = load(tmp_path / "set.npz", split_seed=seed)
    assert_apart(dataset, groups)
    assert set(labels[dataset.test]) == set(labels[dataset.train]) == set(range(6))
    assert 70 < len(dataset.test) < 150


def test_a_test_count_is_all_that_is_held_out(vectors):
    path = vectors(range(100))
    assert [(len(d.train), len(d.test)) for d in (load(path, test=0), load(path, test=30))] == [
        (100, 0),
        (70, 30),
    ]


def test_a_lone_validation_split_is_the_test_split_unless_something_is_chosen_on_it(vectors):
    path = vectors(range(120), split=["train"] * 5 * 20 + ["val"] * 20)
    dataset = load(path)
    assert (sorted(dataset.train), sorted(dataset.test)) == ([*range(100)], [*range(100, 120)])
    chosen_on = load_dataset(DataSettings(source=str(path)), needs_validation=True)
    assert sorted(chosen_on.validation) == [*range(100, 120)]
    assert (len(chosen_on.train), len(chosen_on.test)) == (80, 20)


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


def test_new_members_do_not_move_a_group(tmp_path):
    tested = []
    for rows in (np.arange(50), np.arange(500)):
        np.savez(tmp_path / "set.npz", x=rows[:, None], y=rows % 2, groups=rows % 50)
        tested.append(set((load(tmp_path / "set.npz").test % 50).tolist()))
    assert tested[0] == tested[1]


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
    dataset = load_dataset(DataSettings(source=str(tmp_path)), needs_validation=True)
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


def test_one_group_cannot_be_split(vectors):
    path = vectors(range(8), groups=[1] * 8)
    with pytest.raises(SettingError, match=r"data\.test: .* all one image or group"):
        load(path)
    assert len(load(path, test=0).train) == 8


def test_classes_that_are_each_one_object_are_split_all_the_same(tmp_path, capsys):
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 12
    shots = [
        scene(n, (72, 72)).crop((x, y, x + 64, y + 64))
        for n, (x, y) in zip(labels, rng.integers(9, size=(120, 2)).tolist(), strict=True)
    ]
    np.savez(tmp_path / "set.npz", x=np.array(shots), y=labels)
    dataset = load(tmp_path / "set.npz")
    assert set(labels[dataset.test]) == set(labels[dataset.train]) == set(range(12))
    assert "each seem to show one object" in capsys.readouterr().err


@pytest.mark.parametrize("links", [0, 300, 600, 2000])
def test_components_match_scipy(links):
    pairs = np.random.default_rng(links).integers(0, 1000, (2, links))
    _, expected = connected_components(
        coo_array((np.ones(links), tuple(pairs)), (1000, 1000)), directed=False
    )
    assert components(1000, pairs).tolist() == np.unique(expected, return_index=True)[1][expected].tolist()


def test_a_small_count_still_reaches_the_rare_classes(tmp_path):
    np.savez(tmp_path / "set.npz", x=np.arange(1008)[:, None], y=np.repeat(range(3), [1000, 5, 3]))
    dataset = load(tmp_path / "set.npz", train=4, validation=3, test=10)
    assert [set(dataset.labels[rows]) for rows in dataset.splits.values()] == [{0, 1, 2}] * 3


@pytest.mark.parametrize("seed", range(40))
def test_a_count_never_takes_all_of_a_class(tmp_path, seed):
    labels, groups = np.random.default_rng(seed).integers(0, [[6], [12]], (2, 24))
    np.savez(tmp_path / "set.npz", x=np.arange(24)[:, None], y=labels, groups=groups)
    assert set(labels[load(tmp_path / "set.npz", test=14).train]) == set(labels)
