"""Folders whose labels are in manifests."""

import pytest

from imgcls.data.notices import NoLabelsError
from imgcls.data.readers.patterns import FOLDER_PATTERN
from tests.data.readers.layouts import advice, classes, expected, lay, listed, read, sheet

LATER = range(6, 18)


def test_a_competition(tmp_path, capsys):
    lay(lay(tmp_path, "train_images/a{n}.jpg"), "test_images/a{n}.jpg", numbers=LATER)
    sheet(tmp_path / "train.csv", "id,species", "a{n},{c}")
    sheet(tmp_path / "test.csv", "id,species", "a{n},oak", LATER)
    sheet(tmp_path / "sample_submission.csv", "id,species", "a{n},{c}", LATER)
    sheet(tmp_path / "sample.csv", "id,species", "a{n},oak", LATER)
    sheet(tmp_path / "mine.csv", "path,label,score", "test_images/a{n}.jpg,{c},0.5", LATER)
    assert read(tmp_path) == read(tmp_path / "train.csv") == expected("train_images/a{n}.jpg")
    assert "6 images of elm, oak from train.csv; files from column id" in capsys.readouterr().err
    assert len(listed(tmp_path).unlabelled) == len(LATER)


@pytest.mark.parametrize(
    ("name", "header", "template"),
    [
        ("{split}/metadata.csv", "file_name,label", "{n}.png,{c}"),
        ("{split}/_classes.csv", "filename, elm, oak", "{n}.png, {i}, {j}"),
        ("{split}/metadata.jsonl", "", '{{"file_name": "{n}.png", "label": "{c}"}}'),
        ("{split}_labels.csv", "id,kind", "{n},{c}"),
        ("lists/{split}.txt", "", "{n}.png {c}"),
    ],
)
def test_a_manifest_for_each_split(tmp_path, name, header, template):
    wanted = {}
    for folder, split, count in (("train", "train", 6), ("valid", "validation", 2), ("test", "test", 4)):
        lay(tmp_path, folder + "/{n}.png", numbers=range(count))
        sheet(tmp_path / name.format(split=folder), header, template, range(count))
        wanted |= expected(folder + "/{n}.png", split, range(count))
    assert list(read(tmp_path).items()) == list(wanted.items())


def test_a_list_of_everything_adds_nothing_to_the_lists_of_the_splits(tmp_path):
    lay(tmp_path, "images/{n}.jpg", numbers=range(10))
    for name, numbers in (
        ("train", range(6)),
        ("val", range(6, 10)),
        ("trainval", range(10)),
        ("all", range(10)),
    ):
        sheet(tmp_path / f"{name}.txt", "", "images/{n}.jpg  {i}", numbers)
    sheet(tmp_path / "classes.txt", "", "{i} {c}", range(2))
    wanted = expected("images/{n}.jpg", label="{i}") | expected(
        "images/{n}.jpg", "validation", range(6, 10), "{i}"
    )
    assert read(tmp_path) == wanted


@pytest.mark.parametrize("others", [("smoker", "{j}"), ("sex,site", "s{i},arm{j}")])
def test_what_a_test_list_says_of_its_images_is_no_label(tmp_path, others):
    lay(lay(tmp_path, "train/a{n}.jpg"), "test/a{n}.jpg", numbers=LATER)
    sheet(tmp_path / "train.csv", f"id,{others[0]},target", f"a{{n}},{others[1]},{{i}}")
    sheet(tmp_path / "test.csv", f"id,{others[0]}", f"a{{n}},{others[1]}", LATER)
    assert read(tmp_path) == expected("train/a{n}.jpg", label="{i}")


def test_one_manifest_for_split_folders(tmp_path):
    lay(lay(tmp_path, "train/{n}.jpg"), "test/{n}.jpg", numbers=LATER)
    sheet(tmp_path / "labels.csv", "id,kind", "{n},{c}", range(18))
    assert read(tmp_path) == expected("train/{n}.jpg") | expected("test/{n}.jpg", "test", LATER)


def test_a_manifest_that_is_named_mentions_its_split_folders(tmp_path, capsys):
    lay(tmp_path, "train/{n}.jpg", "test/{n}.jpg")
    path = sheet(tmp_path / "labels.csv", "path,label", "train/{n}.jpg,{c}\ntest/{n}.jpg,{c}")
    assert set(listed(path).splits) == {0}
    assert "give its folder, with --set data.layout=manifests" in capsys.readouterr().err
    assert read(tmp_path, layout="manifests") == expected("train/{n}.jpg") | expected("test/{n}.jpg", "test")


@pytest.mark.parametrize("start", ["./", ".\\", "././/", "ROOT/"])
@pytest.mark.parametrize("files", ["{c}/{n}.jpg", "{n}.jpg"])
def test_a_file_is_one_image_however_its_path_starts(tmp_path, start, files):
    start = start.replace("ROOT", str(tmp_path))
    sheet(lay(tmp_path, files) / "labels.csv", "path,label", start + files + ",{c}")
    assert read(tmp_path) == expected(files)
    assert not listed(tmp_path).unlabelled


def test_images_in_numbered_parts_and_named_columns(tmp_path):
    lay(tmp_path, "skin_images_part_{i}/s{n}.jpg")
    sheet(tmp_path / "metadata.csv", "lesion_id,image_id,dx,site,sex", "l{n},s{n},{c},arm,m{n:.0f}")
    assert read(tmp_path) == expected("skin_images_part_{i}/s{n}.jpg")
    assert classes(tmp_path, columns={"label": "site"}) == {"arm": 6}


def test_two_manifests_for_the_same_images(tmp_path):
    lay(tmp_path, "{n}.jpg")
    sheet(tmp_path / "ann.csv", "path,label", "{n}.jpg,{c}")
    sheet(tmp_path / "bob.csv", "path,label", "{n}.jpg,{i}")
    offered = advice(tmp_path, "several manifests")
    assert [classes(tmp_path, **each) for each in offered] == [{"oak": 3, "elm": 3}, {"0": 3, "1": 3}]


def test_manifests_that_share_no_class(tmp_path):
    lay(tmp_path, "train/{n}.jpg", "test/{n}.jpg")
    sheet(tmp_path / "train.csv", "path,label", "train/{n}.jpg,{c}")
    sheet(tmp_path / "test.csv", "path,label", "test/{n}.jpg,{i}")
    assert read(tmp_path, **advice(tmp_path, "share no class")[0]) == expected("train/{n}.jpg")


def test_class_folders_stand_beside_a_manifest_that_agrees(tmp_path, capsys):
    sheet(lay(tmp_path, "{c}/{n}.jpg") / "labels.csv", "path,label,group", "{c}/{n}.jpg,{i},g{n}")
    sheet(tmp_path / "credits.csv", "file,author", "{c}/{n}.jpg,ann")
    assert listed(tmp_path).names == listed(tmp_path, layout="literal").names
    assert read(tmp_path) == expected("{c}/{n}.jpg")
    assert "--set data.layout=manifests" in capsys.readouterr().err


def test_class_folders_and_a_manifest_that_disagrees(tmp_path):
    sheet(lay(tmp_path, "{c}/{n}.jpg") / "labels.csv", "path,label", "{c}/{n}.jpg,tree")
    offered = advice(tmp_path, "other labels in labels.csv")
    assert [classes(tmp_path, **each) for each in offered] == [{"tree": 6}, {"oak": 3, "elm": 3}]


def test_a_manifest_labels_the_split_that_has_no_class_folders(tmp_path):
    lay(tmp_path, "train/{c}/a{n}.jpg", "val/images/b{n}.jpg")
    sheet(tmp_path / "val" / "annotations.txt", "", "b{n}.jpg\t{c}\t1{i}\t64")
    assert read(tmp_path) == expected("train/{c}/a{n}.jpg") | expected("val/images/b{n}.jpg", "validation")
    assert not listed(tmp_path).unlabelled


def test_lists_without_labels_may_give_the_splits_of_class_folders(tmp_path, capsys):
    lay(tmp_path, "images/{c}/{n}.jpg")
    sheet(tmp_path / "meta" / "train.txt", "", "{c}/{n}", range(4))
    sheet(tmp_path / "meta" / "test.txt", "", "{c}/{n}", range(4, 6))
    assert read(tmp_path) == expected("images/{c}/{n}.jpg")
    assert f"data.layout=manifests --set 'data.label_pattern={FOLDER_PATTERN}'" in capsys.readouterr().err
    wanted = expected("images/{c}/{n}.jpg", numbers=range(4)) | expected("images/{c}/{n}.jpg", "test", (4, 5))
    assert read(tmp_path, layout="manifests", label_pattern=FOLDER_PATTERN) == wanted


def test_other_tables_are_no_manifests(tmp_path):
    lay(tmp_path, "{n}.jpg")
    sheet(tmp_path / "history.csv", "epoch,optimizer", "{n},sgd{i}")
    sheet(tmp_path / "names.txt", "", "{n} name{n}")
    with pytest.raises(NoLabelsError):
        listed(tmp_path)
