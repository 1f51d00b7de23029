import unicodedata

import pytest

from imgcls.core.errors import ImgclsError
from tests.data.samples import labelled, load, names, write

EXPECTED = {"img/1.png": "007", "img/2.png": "NA", "img/é 3.png": "7"}
PLAIN = "path,label\nimg/1.png,007\nimg/2.png,NA\nimg/é 3.png,7\n"


@pytest.fixture
def manifest(tmp_path):
    write(tmp_path, *EXPECTED)

    def save(text, encoding="utf-8", name="list.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("/", "\\"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\n,,,\n\n"),
        PLAIN.replace("path,label", "File Name,CLASS"),
        PLAIN.replace("NA\n", "NA\npath,label\n"),
        PLAIN.replace("img/2.png,NA", '"img/2.png","NA"'),
        PLAIN.removeprefix("path,label\n"),
        "\ufeff" + PLAIN,
        "Parts, as labelled; March\n\n" + PLAIN,
        "sep=;\n" + PLAIN.replace(",", ";"),
        'label,note,path,split\n007,"a, b\nc",img/1.png,\nNA,,img/2.png\n7,,img/é 3.png,',
    ],
)
def test_as_spreadsheets_save_it(manifest, text):
    assert labelled(load(manifest(text))) == EXPECTED


def test_absolute_paths_and_accents_spelt_the_other_way(manifest, tmp_path):
    text = unicodedata.normalize("NFD", PLAIN).replace("img/1", str(tmp_path / "img" / "1"))
    assert list(labelled(load(manifest(text, name="LIST.TSV"))).values()) == ["007", "NA", "7"]


def test_splits_and_groups(manifest):
    rows = "path;label;Split;Group\nimg/1.png;a;Train;01\nimg/2.png;b;VAL;1\nimg/é 3.png;a;test;01\n"
    dataset = load(manifest(rows))
    assert [names(dataset, rows) for rows in (dataset.train, dataset.validation, dataset.test)] == [
        [name] for name in EXPECTED
    ]
    assert dataset.groups.tolist() == [0, 1, 0]


def test_a_column_that_is_not_used_is_said(manifest, capsys):
    load(manifest(PLAIN.replace("label", "label,patient")))
    assert "not used: patient" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no images"),
        (
            PLAIN.replace("label", "colour"),
            "no column that plainly holds the labels. Its headings are path, colour",
        ),
        ("path,label\n", "lists no images"),
        (PLAIN.replace("label", "label,Label"), "line 1: two columns could be the label"),
        (PLAIN.replace("img/2.png", ""), "line 3: the path is empty"),
        (PLAIN.replace("NA", "bolt, rusty"), "line 3: more cells"),
        (PLAIN.replace("NA", '"NA'), "line 3: .*quote"),
        ("path,label,split\nimg/1.png,a,train\n\nimg/2.png,b,extra\n", "line 4: the split is 'extra'"),
        ("path,label,split\nimg/1.png,a,test\nimg/2.png,b,\n", "line 3: the split is ''"),
        (PLAIN + "gone.png,a\nimg,a\n", r"(?s)2 files.*gone.png: .*img: not a file"),
        (PLAIN.replace("img/", "other-"), "start at its own folder"),
    ],
)
def test_mistakes_name_their_place(manifest, text, message):
    with pytest.raises(ImgclsError, match=message):
        load(manifest(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_say_how_to_save_again(manifest, encoding):
    with pytest.raises(ImgclsError, match="CSV UTF-8"):
        load(manifest(PLAIN, encoding))
