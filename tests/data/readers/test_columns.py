"""Manifests whose headings and paths do not say everything."""

import csv
import io
import json

import pytest

from imgcls.core.errors import ImgclsError
from imgcls.data.notices import NoLabelsError
from imgcls.data.readers.manifest import manifest_files
from imgcls.data.settings import DataSettings
from imgcls.support.tables import Table
from tests.data.readers.layouts import advice, classes, expected, lay, listed, read, rows, sheet

FILES = "pictures/t{n}.jpg"


@pytest.fixture
def table(tmp_path):
    lay(tmp_path, FILES)
    return lambda header, template, name="list.csv": sheet(tmp_path / name, header, template)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("id,species", "t{n},{c}"),
        (",id,species,width", "{n},t{n},{c},64{i}"),
        ("species;scan;patient_id;weight", "{c};pictures/t{n}.jpg;p{i};"),
        ("image,class", "t{n},{c}"),
        ("image,class", "t{n}.png,{c}"),
        ("path,label", "/content/drive/trees/t{n}.jpg,{c}"),
        ("path,label", r"C:\Users\ann\pictures\t{n}.jpg,{c}"),
        ("path,label", "T{n}.JPG,{c}"),
        ("image,choice", "/data/local-files/?d=pictures/%74{n}.jpg,{c}"),
        ("path,label,is_test_tube", "t{n},{c},{i}"),
        ("path,label,is_valid_image", "t{n},{c},1"),
        ("id,species_id,species", "t{n},{i},{c}"),
        ("filename, elm, oak", "t{n}.jpg, {i}, {j}"),
        ("id,elm,oak", "t{n},{i}.0,{j}.0"),
        ("Survey of trees\n\nid,species", "t{n},{c}"),
        ("", "t{n},{c}"),
        ("", "{c}\tpictures/t{n}.jpg"),
        ("", "pictures/t{n}.jpg   {c}"),
        ("", "{c} pictures/t{n}.jpg"),
        ("# made by hand", "t{n} {c}"),
        ("path label", "pictures/t{n}.jpg {c}"),
        ("", '{{"file_name": "pictures/t{n}.jpg", "label": "{c}"}}'),
        ("", '{{"id": "t{n}", "species": ["{c}"], "note": null}}'),
    ],
)
def test_one_sensible_reading_needs_no_setting(table, header, template):
    assert read(table(header, template)) == expected(FILES)


def test_spaces_in_the_names_and_labels_of_a_spaced_list(tmp_path):
    lay(tmp_path, "my trees/t {n}.jpg")
    for label in ("{i}", "grade {i}", "old {c} tree", "{c}, grown"):
        path = sheet(tmp_path / "train.txt", "", f"my trees/t {{n}}.jpg  {label}")
        assert read(path) == expected("my trees/t {n}.jpg", label=label)
    path = sheet(tmp_path / "train.txt", "", "my trees/t {n}.jpg {c} test")
    assert read(path) == expected("my trees/t {n}.jpg", "test")


@pytest.mark.parametrize("number", ["{n}", "{n}.0"])
def test_numbers_that_a_spreadsheet_rewrote(tmp_path, number):
    lay(tmp_path, "images/000{n}.jpg")
    assert read(sheet(tmp_path / "list.csv", "id,kind", number + ",{c}")) == expected("images/000{n}.jpg")


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("id,species,site name,age", "t{n},{c},s{j},{n}"),
        ("id,species,bark", "t{n},{c},rough"),
    ],
)
def test_columns_that_cannot_be_classes_are_no_candidates(table, header, template):
    assert read(table(header, template)) == expected(FILES)


def test_several_candidates_show_the_headings_and_each_setting(tmp_path):
    lay(tmp_path, FILES)
    path = tmp_path / "list.csv"
    lines = [f"{row},{'dry' if n < 2 else 'wet'}" for n, row in enumerate(rows("t{n},{i},{j}"))]
    path.write_text("\n".join(["id,elm,oak,soil: type", *lines]))
    offered = advice(path, "could be the label. Its headings are id, elm, oak, soil: type")
    assert [classes(path, **each) for each in offered] == [{"dry": 2, "wet": 4}, {"oak": 3, "elm": 3}]


def test_one_hot_columns_may_have_any_headings(table):
    assert classes(table("path,person,camera", FILES + ",{i},{j}")) == {"person": 3, "camera": 3}
    assert classes(table("path,elm,oak,fold", FILES + ",{i},{j},1")) == {"elm": 3, "oak": 3}


def test_two_columns_of_files(tmp_path):
    path = sheet(
        lay(tmp_path, "l{n}.jpg", "r{n}.jpg") / "list.csv", "left,right,label", "l{n}.jpg,r{n}.jpg,{c}"
    )
    offered = advice(path, "could be the path")
    assert [read(path, **each) for each in offered] == [expected("l{n}.jpg"), expected("r{n}.jpg")]


def test_named_columns(table):
    path = table("key,label,breed,owner,fold", "t{n},x,{c},p{i},Test")
    found = listed(path, columns={"path": "key", "label": "Breed", "group": "owner", "split": "fold"})
    assert (found.labels, found.groups, found.splits) == (rows("{c}"), rows("p{i}"), [2] * 6)
    for role in ("path", "label", "group", "split"):
        with pytest.raises(
            ImgclsError, match=f"data.columns.{role}: .* no column nope. Its headings are key"
        ):
            listed(path, columns={role: "nope"})


def test_an_unused_patient_column_gets_the_setting_that_uses_it(table, capsys):
    listed(table("path,label,PatientID,age", "pictures/t{n}.jpg,{c},p{i},4"))
    said = capsys.readouterr().err
    assert "not used: PatientID, age" in said and said.endswith("--set data.columns.group=PatientID\n")


def test_groups_from_names_join_those_of_the_column(table):
    found = listed(table("path,label,group", "pictures/t{n}.jpg,{c},g{n}"), group_pattern="(t)[01]")
    assert found.groups[0] == found.groups[1] and len(set(found.groups)) == 5


@pytest.mark.parametrize(
    ("heading", "cells", "splits"),
    [
        ("is_valid", ("False", "TRUE"), ("train", "validation")),
        ("is_training_image", ("1", "0"), ("train", "test")),
        ("isTest", ("no", "yes"), ("train", "test")),
        ("Usage", ("Training", "PublicTest"), ("train", "test")),
        ("data set", ("train", "dev"), ("train", "validation")),
        ("split", ("train_set", "hold-out"), ("train", "test")),
    ],
)
def test_spellings_of_a_split(tmp_path, heading, cells, splits):
    lines = [f"{row},{cells[n > 3]}" for n, row in enumerate(rows(FILES + ",{c}"))]
    path = lay(tmp_path, FILES) / "list.csv"
    path.write_text("\n".join([f"path,kind,{heading}", *lines]))
    assert read(path) == expected(FILES, splits[0], range(4)) | expected(FILES, splits[1], range(4, 6))


def test_the_literal_layout_infers_no_split_and_refuses_no_label(table):
    path = table("path,label,is_valid", "pictures/t{n}.jpg,{c}|oak,{i}")
    assert read(path, layout="literal") == expected(FILES, label="{c}|oak")


def test_a_flag_that_is_the_only_column_is_the_label(table):
    assert classes(table("path,is_valid", "pictures/t{n}.jpg,{i}")) == {"0": 3, "1": 3}


def test_rows_with_no_label_yet_are_left_out_and_recorded(tmp_path):
    path = sheet(lay(tmp_path, FILES) / "list.csv", "path,label,is_valid", FILES + ",{c},{i}", range(5))
    path.write_text(path.read_text() + "pictures/t5.jpg,,\n")
    found = listed(path)
    assert (found.splits, found.unlabelled) == ([0, 1, 0, 1, 0], (("pictures/t5.jpg", "no label yet"),))
    assert manifest_files(path, DataSettings(source=str(path))) == [tmp_path / name for name in rows(FILES)]


def test_a_lookup_that_failed_in_a_spreadsheet_is_no_label(table):
    path = table("path,label", FILES + ",{c}")
    path.write_text(path.read_text().replace("oak", "#N/A", 1))
    assert classes(path) == {"elm": 3, "oak": 2}


def test_a_flag_that_may_be_a_split_gets_the_setting_that_uses_it(table, capsys):
    path = table("path,label,test", FILES + ",{c},{i}")
    assert set(listed(path).splits) == {0}
    assert "--set data.columns.split=test" in capsys.readouterr().err
    assert listed(path, columns={"split": "test"}).splits == [0, 2] * 3


def test_a_list_without_labels(tmp_path):
    path = sheet(lay(tmp_path, "{c}/t {n}.jpg") / "list.txt", "", "{c}/t {n}.jpg")
    assert manifest_files(path, DataSettings(source=str(path))) == [
        tmp_path / n for n in rows("{c}/t {n}.jpg")
    ]
    with pytest.raises(NoLabelsError):
        listed(path)
    assert read(path, **advice(path, "holds the labels")[1]) == expected("{c}/t {n}.jpg")


def test_one_and_one_point_zero(tmp_path):
    path = lay(tmp_path, FILES) / "list.csv"
    path.write_text(
        "\n".join(["path,label", *rows(FILES + ",{i}", range(4)), *rows(FILES + ",{i}.0", (4, 5))])
    )
    offered = advice(path, r"0 and 0\.0 .* may be one class")
    assert [classes(path, **each) for each in offered] == [
        {"0": 3, "1": 3},
        {"0": 2, "1": 2, "0.0": 1, "1.0": 1},
    ]


def test_fractions_that_differ_only_in_their_zeros(table):
    path = table("path,label", FILES + ",0.5{i}")
    path.write_text(path.read_text().replace("0.50", "0.5", 1))
    assert classes(path, **advice(path, r"0\.5 and 0\.50 ")[0]) == {"0.5": 3, "0.51": 3}


def test_one_name_among_many_may_be_made_of_two_others(tmp_path):
    names = ["sea", "lion", "sea lion", *"abcdefgh"]
    path = tmp_path / "list.csv"
    path.write_text("\n".join(["path,label", *(f"{n}.jpg,{name}" for n, name in enumerate(names))]))
    assert listed(path).labels == names


@pytest.mark.parametrize(
    "cell", ["\"{'choices': ['oak', 'elm']}\"", "oak elm", "oak|pine", '"oak, elm"', "\"['oak', 'pine']\""]
)
def test_several_labels_in_a_cell(table, cell):
    path = table("path,label", FILES + ",{c}")
    path.write_text(path.read_text().replace("t4.jpg,oak", f"t4.jpg,{cell}"))
    [whole] = advice(path, "line 6: .* several labels")
    assert classes(path, **whole)[cell.strip('"')] == 1


def test_several_labels_in_one_hot_columns_or_on_separate_rows(table):
    path = table("path,elm,old", FILES + ",{i},1")
    assert classes(path, **advice(path, "line 3: this image has several labels")[0]) == {"1": 6}
    path = table("path,label", f"{FILES},{{c}}\n{FILES},old")
    assert classes(path, **advice(path, "several labels to")[0])["old"] == 6


def test_labels_that_differ_only_in_unseen_characters_are_one(table):
    path = table("path,label", FILES + ",red {c}")
    path.write_text(path.read_text().replace("red oak", "red\xa0oak", 1).replace("elm", "elm\0", 1), "utf-8")
    assert classes(path) == {"red oak": 3, "red elm": 3}


def test_a_json_list_and_a_broken_object(tmp_path):
    path = lay(tmp_path, FILES) / "list.json"
    text = json.dumps([{"path": name, "label": c} for name, (c, _) in expected(FILES).items()], indent=1)
    path.write_text(text)
    assert read(path) == expected(FILES)
    path.write_text(text.replace('"elm"', "elm"))
    with pytest.raises(ImgclsError, match="line 6: this is not one whole JSON object"):
        listed(path)


def test_labels_of_several_words_are_one_label(table):
    assert classes(table("path,label", FILES + ',"red {c}, tall"')) == {
        "red oak, tall": 3,
        "red elm, tall": 3,
    }


def test_files_that_are_numbered_alike_in_several_folders(tmp_path):
    lay(tmp_path, "train/{n}.jpg", "test/{n}.jpg")
    (tmp_path / "train" / "5.jpg").unlink()
    found = listed(sheet(tmp_path / "train.csv", "id,kind", "{n},{c}"))
    assert found.names == [*rows("train/{n}.jpg", range(5)), "5"]  # and not the other split's file

    path = sheet(lay(tmp_path / "sizes", "small/{n}.jpg", "large/{n}.jpg") / "list.csv", "id,kind", "{n},{c}")
    offered = advice(path, "several folders")
    assert [read(path, **each) for each in offered] == [expected("large/{n}.jpg"), expected("small/{n}.jpg")]

    path = sheet(
        lay(tmp_path / "sorted", "oak/{n}.jpg", "elm/{n}.jpg") / "list.csv", "file,kind", "{n}.jpg,{c}"
    )
    assert read(path) == expected("{c}/{n}.jpg")


def test_the_folder_of_images_starts_at_the_manifest_or_else_where_the_user_stands(tmp_path, monkeypatch):
    path = sheet(lay(tmp_path, "far/pictures/t{n}.jpg") / "lists/new/list.csv", "id,kind", "t{n},{c}")
    with pytest.raises(ImgclsError, match=r"data\.images=FOLDER"):
        listed(path)
    with pytest.raises(ImgclsError, match=r"data\.images: there is no folder pictures"):
        listed(path, images="pictures")
    monkeypatch.chdir(tmp_path / "far")
    assert read(path, images="pictures") == expected(f"{tmp_path.as_posix()}/far/{FILES}")
    lay(path.parent, FILES)
    assert read(path, images="pictures") == expected(FILES)


def test_paths_that_start_above_the_manifest(table):
    assert read(table("path,label", FILES + ",{c}", "lists/train.csv")) == expected(f"../{FILES}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_then_read(table, encoding):
    path = table("path,label", FILES + ",{c}é")
    path.write_bytes(path.read_text("utf-8").encode(encoding))
    for source in (path, path.parent):
        assert {"encoding": encoding} in advice(source, "not UTF-8 text")
        assert classes(source, encoding=encoding) == {"oaké": 3, "elmé": 3}


def test_a_git_lfs_pointer_is_named(table):
    path = table("version https://git-lfs.github.com/spec/v1", "size {n}")
    for source in (path, path.parent):
        with pytest.raises(ImgclsError, match="Git LFS pointer"):
            listed(source)


@pytest.mark.parametrize("spreadsheet", [False, True])
def test_the_manifest_that_check_writes_reads_back(tmp_path, capsys, spreadsheet):
    names, labels = ["=a.jpg", "-b é.jpg", "'c.jpg", "@d,e.jpg"], ["+ve", "-ve", "'s", "-1"]
    lay(tmp_path, *names, "new.jpg")
    body = [[name, label, "train", "=g", "", "duplicate"] for name, label in zip(names, labels, strict=True)]
    headings = ["path", "label", "split", "group", "suggested_label", "problem"]
    Table(headings, [*body, ["new.jpg", "", "", "", "", "unlabelled"]]).write_csv(
        path := tmp_path / "audit.csv"
    )
    if spreadsheet:
        saved = io.StringIO()
        csv.writer(saved, delimiter=";").writerows(csv.reader(io.StringIO(path.read_text("utf-8-sig"))))
        path.write_bytes(saved.getvalue().encode("utf-8-sig"))
    found = listed(path)
    assert (found.names, found.labels, found.groups) == (names, labels, ["=g"] * 4)
    assert "not used" not in capsys.readouterr().err
