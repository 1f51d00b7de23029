import random

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from imgcls.core.errors import ImgclsError
from imgcls.data.notices import NoLabelsError
from imgcls.data.settings import DataSettings
from tests.data.readers.layouts import advice, classes, expected, lay, listed, read, rows
from tests.data.samples import noise, write

BOTH = {"oak": 3, "elm": 3}


@pytest.mark.parametrize(
    ("train", "other", "split"),
    [
        ("training_set/training_set", "test_set/test_set", "test"),
        ("seg_train/seg_train", "seg_test/seg_test", "test"),
        ("TrainData", "ValData", "validation"),
        ("trainset", "devset", "validation"),
        ("Training Images", "hold-out", "test"),
        ("trn", "tst", "test"),
        ("1_train", "2_test", "test"),
        ("train/images", "test", "test"),
        ("leaves_train", "test_scans", "test"),
        ("archive/trees v2/train", "archive/trees v2/evaluation", "test"),
    ],
)
def test_split_folders_however_they_are_named(tmp_path, train, other, split):
    first, second = f"{train}/{{c}}/{{n}}.jpg", f"{other}/{{c}}/{{n}}.jpg"
    assert read(lay(tmp_path, first, second)) == expected(first) | expected(second, split)


def test_evaluation_beside_a_test_split_is_validation(tmp_path):
    found = read(lay(tmp_path, *(f"{name}/{{c}}/{{n}}.jpg" for name in ("train", "eval", "test"))))
    assert {name.split("/")[0]: split for name, (_, split) in found.items()}["eval"] == "validation"


def test_what_was_inferred_is_said_in_one_line(tmp_path, capsys):
    listed(lay(tmp_path / "trees", "v2/seg_train/{c}/{n}.jpg", "v2/seg_test/{c}/{n}.jpg"))
    said = "Read trees: classes elm, oak in v2/seg_train/ (train), v2/seg_test/ (test).\n"
    assert capsys.readouterr().err == said
    listed(lay(tmp_path / "plain", "train/{c}/{n}.jpg", "test/{c}/{n}.jpg"))
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("data", "strays"),
    [
        ("trees-v2/{c}/{n}.jpg", []),
        ("a/b/c/{c}/{n}.jpg", ["cover.png"]),
        ("{c}/{n}.jpg", ["test/{n}.jpg"]),
        ("{c}/{n}.jpg", ["test1/test1/{n}.jpg", "unlabeled/{n}.jpg"]),
        ("train/{c}/{n}.jpg", ["test/images/{n}.jpg"]),
        ("train/{c}/{n}.jpg", ["test/unknown/{n}.jpg", "single_prediction/{n}.jpg"]),
        ("seg_train/seg_train/{c}/{n}.jpg", ["seg_pred/seg_pred/{n}.jpg"]),
        ("Dataset/{c}/{n}.jpg", ["screenshots/app.png"]),
        ("trees/{c}/{n}.jpg", ["test/{n}.jpg"]),
        ("cells/{c}/{n}.jpg", ["cells/cells/{c}/{n}.jpg"]),
        ("data/{c}/{n}.jpg", ["images/{n}.png"]),
    ],
)
def test_wrappers_are_entered_and_what_has_no_label_is_left_out(tmp_path, data, strays):
    assert read(lay(tmp_path, data, *strays)) == expected(data)
    assert {name for name, _ in listed(tmp_path).unlabelled} == {name for s in strays for name in rows(s)}


def test_splits_below_or_beside_the_classes(tmp_path):
    below = "{c}/train/{n}.jpg", "{c}/test/{n}.jpg"
    assert read(lay(tmp_path / "1", *below)) == expected(below[0]) | expected(below[1], "test")
    beside = "{c}/{n}.jpg", "val/{c}/{n}.jpg"
    assert read(lay(tmp_path / "2", *beside)) == expected(beside[0]) | expected(beside[1], "validation")


def test_a_split_with_one_class_and_folders_below_it(tmp_path):
    lay(tmp_path, "train/{c}/{n}.jpg", "test/oak/day{i}/{n}.jpg")
    assert read(tmp_path)["test/oak/day1/1.jpg"] == ("oak", "test")


@pytest.mark.parametrize(
    "names",
    [
        ["valid", "invalid"],
        ["valid", "expired", "forged"],
        ["test", "control"],
        ["freight_train", "bullet_train"],
        ["test_tube", "flask", "train"],
        ["mask", "no_mask"],
        ["cat_images", "dog_images"],
        ["class_1", "class_2"],
        ["unknown", "oak", "elm"],
        ["fold", "crease", "tear"],
        ["assets", "liabilities"],
    ],
)
def test_classes_whose_names_sound_like_something_else(tmp_path, names):
    write(tmp_path, *(f"{name}/{n}.png" for name in names for n in range(3)))
    assert read(tmp_path) == {f"{name}/{n}.png": (name, "train") for name in names for n in range(3)}


@pytest.mark.parametrize("seed", range(20))
def test_plain_layouts_are_read_just_as_they_stand(tmp_path, seed):
    rng = random.Random(seed)
    names = rng.sample(
        ["oak", "elm", "7", "007", "Red Pine", "é", "bus", "train", "a.b", "a-b"], rng.randint(3, 5)
    )
    splits = rng.choice([[""], ["train/"], ["Train/", "val/"], ["training/", "valid/", "TEST/"]])
    paths = [
        f"{split}{name}/{rng.choice(['', f'trip {number}/'])}{n}.jpg"
        for split in splits
        for number, name in enumerate(names)
        for n in range(rng.randint(2, 5))
    ]
    found = listed(lay(tmp_path, *paths, numbers=[0]))
    assert found == listed(tmp_path, layout="literal")
    assert found.names == sorted(paths, key=lambda path: path.split("/"))
    assert found.labels == [name.split("/")[bool(splits[0])] for name in found.names]


def test_the_same_folders_in_each_are_refused_and_either_level_can_be_chosen(tmp_path):
    lay(tmp_path, *(f"fold_{fold}/{{c}}/{{n}}.jpg" for fold in range(3)))
    assert [classes(tmp_path, **each) for each in advice(tmp_path, "either level")] == [
        {"oak": 9, "elm": 9},
        {"fold_0": 6, "fold_1": 6, "fold_2": 6},
        BOTH,
    ]


@pytest.mark.parametrize("lot", ["202{k}", "2024-0{k}-15", "batch_{k}", "camera{k}"])
def test_dates_and_lots_below_the_classes_are_no_classes(tmp_path, lot):
    lots = [lot.format(k=k) for k in (1, 2)]
    assert classes(lay(tmp_path / "below", *(f"{{c}}/{each}/{{n}}.jpg" for each in lots))) == {
        "oak": 6,
        "elm": 6,
    }
    assert advice(lay(tmp_path / "both", *(f"site_{{i}}/{each}/{{n}}.jpg" for each in lots)), "either level")
    assert advice(lay(tmp_path / "things", "{c}/camera/{n}.jpg", "{c}/person/{n}.jpg"), "either level")


@pytest.mark.parametrize("name", ["test", "evaluation", "unlabeled"])
def test_a_class_named_like_a_split(tmp_path, capsys, name):
    lay(tmp_path, *(f"{split}/{each}/{{n}}.jpg" for split in ("train", "val") for each in ("{c}", name)))
    assert classes(tmp_path) == {"oak": 6, "elm": 6, name: 12}
    assert classes(tmp_path / "val") == BOTH
    assert f"If {name} is a class too: --set data.layout=literal" in capsys.readouterr().err
    assert classes(tmp_path / "val", run_classes=["oak", "elm", name]) == BOTH | {name: 6}


def test_classes_that_all_sound_like_splits_can_be_chosen(tmp_path):
    [literal] = advice(lay(tmp_path, "dev_board/{n}.jpg", "test_board/{n}.jpg"), "are the classes")
    assert classes(tmp_path, **literal) == {"dev_board": 6, "test_board": 6}


def test_a_runs_classes_settle_which_folders_are_classes(tmp_path):
    known = ["oak", "elm"]
    assert classes(lay(tmp_path / "1", "oak/day{i}/{n}.jpg"), run_classes=known) == {"oak": 6}
    assert classes(lay(tmp_path / "2", "{c}/web/{n}.jpg", "{c}/own/{n}.jpg"), run_classes=known) == {
        "oak": 6,
        "elm": 6,
    }
    for name, first, second in (("3", "{c}/train", "{c}/test"), ("4", "v2/train/{c}", "v2/test/{c}")):
        root = lay(tmp_path / name, first + "/{n}.jpg", second + "/{n}.jpg")
        assert listed(root, known) == listed(root)


def test_a_split_that_is_split_again(tmp_path):
    splits = {"training/train": "train", "training/val": "validation", "test": "test"}
    lay(tmp_path, *(folder + "/{c}/{n}.jpg" for folder in splits))
    assert {name.rsplit("/", 2)[0]: split for name, (_, split) in read(tmp_path).items()} == splits


def test_a_folder_is_left_out_of_every_split(tmp_path):
    lay(tmp_path, *(f"{split}/{each}/{{n}}.jpg" for split in ("train", "test") for each in ("{c}", "images")))
    assert classes(tmp_path, **advice(tmp_path, "nothing of a class")[0]) == {"oak": 6, "elm": 6}


def test_two_levels_inside_splits_keep_the_splits(tmp_path):
    lay(
        tmp_path,
        *(f"{split}/{site}/{{c}}/{{n}}.jpg" for split in ("train", "test") for site in ("north", "south")),
    )
    lower, upper, _ = advice(tmp_path, "either level")
    assert read(tmp_path, **lower)["test/north/elm/1.jpg"] == ("elm", "test")
    assert read(tmp_path, **upper)["train/south/elm/1.jpg"] == ("south", "train")


@pytest.mark.parametrize(
    ("templates", "message", "readings"),
    [
        (
            ["train/{c}/{n}.jpg", "test/{c}/{n}.jpg", "extra (2)/{c}/{n}.jpg"],
            "names no split",
            [{"oak": 9, "elm": 9}, {"oak": 6, "elm": 6}],
        ),
        (["train/{c}/{n}.jpg", "test/{c}s/{n}.jpg"], "share no class", [BOTH]),
        (["{c}/{n}.jpg", "images/{n}.jpg"], "nothing of a class", [BOTH, BOTH | {"images": 6}]),
        (
            ["{c}/{n}.jpg", "more/{c}/{n}.jpg", "more/oak/x.jpg"],
            "same classes as lie beside",
            [BOTH, {"oak": 4, "elm": 3}],
        ),
        (["trees/{c}/{n}.jpg", "docs/a.png"], "a data set of its own", [BOTH, {"trees": 6, "docs": 1}]),
        (["scan_data_{i}/{n}.jpg"], "nothing of a class", [{"scan_data_0": 3, "scan_data_1": 3}]),
        (
            [*(f"trees/{{c}}/{k}-{{n}}.jpg" for k in range(5)), "plots/loss.png"],
            "a data set of its own",
            [{"oak": 15, "elm": 15}, {"trees": 30, "plots": 1}],
        ),
    ],
)
def test_other_doubts_are_refused_with_each_reading(tmp_path, templates, message, readings):
    assert [classes(tmp_path, **each) for each in advice(lay(tmp_path, *templates), message)] == readings


@pytest.mark.parametrize("name", ["{c}.{n}.jpg", "{c}_{n}.jpg", "{c} ({n}).jpg", "{n}_{c}.jpg"])
def test_labels_in_names_are_refused_with_the_pattern_that_reads_them(tmp_path, name):
    lay(tmp_path, f"train/{name}", "test1/{n}.jpg")
    assert read(tmp_path, **advice(tmp_path, "names hold the labels")[0]) == expected(f"train/{name}")


@pytest.mark.parametrize("folders", [("train", "plots"), ("IMAGES", "Validation_Images")])
def test_labels_in_names_beside_other_pictures(tmp_path, folders):
    lay(tmp_path, folders[0] + "/{c}.{n}.jpg", folders[1] + "/view.png")
    assert classes(tmp_path, **advice(tmp_path, "for the classes elm, oak")[-1]) == BOTH


@pytest.mark.parametrize("folder", ["{split}_{{c}}", "{{c}}_{split}", "{split}/{split}_{{c}}"])
def test_folders_that_name_a_split_and_a_class(tmp_path, folder):
    train, test = (folder.format(split=split) + "/{n}.jpg" for split in ("train", "test"))
    offered = advice(lay(tmp_path, train, test), "for the classes elm, oak")
    assert read(tmp_path, **offered[-1]) == expected(train) | expected(test, "test")


def test_one_class_is_read_with_a_hint_at_the_labels_in_its_names(tmp_path, capsys):
    assert classes(lay(tmp_path, "trees/{c}_{n}.jpg")) == {"trees": 6}
    assert "for the classes elm, oak: --set 'data.label_pattern=" in capsys.readouterr().err


def test_the_pictures_of_a_saved_page_are_no_class(tmp_path):
    assert classes(lay(tmp_path, "{c}/{n}.jpg", "notes.html", "notes_files/{n}.png")) == BOTH


def test_a_pattern_keeps_splits_and_makes_no_classes_of_an_unlabelled_one(tmp_path):
    lay(tmp_path, "train/{c}.{n}.jpg", "val/{c}.{n}.jpg", "test1/{n}.jpg")
    wanted = expected("train/{c}.{n}.jpg") | expected("val/{c}.{n}.jpg", "validation")
    assert read(tmp_path, label_pattern=r"^(\w+)\.") == wanted
    with pytest.raises(ImgclsError, match=r"data\.label_pattern: .* matches no file's name"):
        listed(tmp_path, label_pattern="^(pine)")


def test_groups_in_names(tmp_path, capsys):
    lay(tmp_path, "{c}/tree{i}_{n}.jpg", "oak/other.jpg")
    found = listed(tmp_path, group_pattern=r"tree(\d+)")
    assert dict(zip(found.names, found.groups, strict=True)) == {"oak/other.jpg": ""} | dict(
        zip(rows("{c}/tree{i}_{n}.jpg"), rows("{i}"), strict=True)
    )
    assert "no group for oak/other.jpg" in capsys.readouterr().err


def draw_masks(root, template):
    for n, name in enumerate(rows(template)):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(noise(n, (32, 32)) > 200) * np.uint8(255)).save(root / name)


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("train/img/{n}.png", "train/mask/{n}.png"),
        ("xray/{n}.png", "lungs/{n}.png"),
        ("train/frames/{n}.jpg", "train/targets/{n}.png"),
        ("scans/{n}.jpg", "ground_truth/{n}_mask.png"),
        ("images/train/{n}.jpg", "annotations/train/{n}.png"),
    ],
)
def test_images_beside_their_masks_are_a_segmentation_set(tmp_path, images, masks):
    draw_masks(write(tmp_path, *rows(images)), masks)
    with pytest.raises(NoLabelsError, match="segmentation set"):
        listed(tmp_path)


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("{c}/{n}.png", "{c}/{n}_mask.png"),
        ("{c}/{n}.jpg", "{c}/{n}.png"),
        ("{c}/images/{n}.png", "{c}/masks/{n}.png"),
        ("images/{c}/{n}.png", "masks/{c}/{n}.png"),
    ],
)
def test_the_masks_of_classified_images_are_left_out(tmp_path, capsys, images, masks):
    draw_masks(write(tmp_path, *rows(images)), masks)
    assert read(tmp_path) == expected(images)
    assert "Left out (masks)" in capsys.readouterr().err


def test_a_class_of_flat_pictures_is_no_folder_of_masks(tmp_path):
    draw_masks(write(tmp_path, *rows("train/photo/{n}.png"), "test/photo/1.png"), "train/code/{n}.png")
    draw_masks(tmp_path, "test/code/{n}.png")
    assert classes(tmp_path) == {"photo": 7, "code": 12}


def test_one_picture_in_two_formats_is_no_mask(tmp_path):
    assert len(read(write(tmp_path, *rows("{c}/{n}.jpg"), *rows("{c}/{n}.png")))) == 12


def test_what_imgcls_wrote_is_never_data(tmp_path):
    lay(tmp_path, "{c}/{n}.jpg", "ladder/baseline.json", "ladder/report/{n}.png")
    (tmp_path / "summary").mkdir()
    signature = PngImagePlugin.PngInfo()
    signature.add_text("Software", "imgcls")
    for folder in (tmp_path / "summary", tmp_path / "oak"):
        (folder / "index.html").write_text('<!DOCTYPE html><meta name="generator" content="imgcls 1.0">')
        Image.fromarray(noise(0)).save(folder / "confusion.png", pnginfo=signature)
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,score", *rows("{c}/{n}.jpg,pine,0.5")]))
    assert read(tmp_path) == expected("{c}/{n}.jpg")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_pattern": "(a"}, "not a regular expression"),
        ({"group_pattern": r"\d+"}, "round brackets"),
        ({"encoding": "ansi-ish"}, "text encoding"),
        ({"encoding": "base64"}, "text encoding"),
        ({"range": [9, 1]}, "black below white"),
        ({"bands": [-1]}, "counted from 0"),
    ],
)
def test_impossible_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        DataSettings(source="photos", **settings)
