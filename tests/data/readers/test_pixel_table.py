import numpy as np
import pytest

from imgcls.core.errors import ImgclsError
from imgcls.data.readers import pixel_cells, pixel_table
from imgcls.data.readers.source import read_source
from imgcls.data.settings import DataSettings
from tests.data.readers.layouts import advice
from tests.data.samples import noise, scene

GREY = noise(0, (6, 8, 8, 1))
LABELS = [n % 2 for n in range(6)]
PIXELS = [f"pixel{n}" for n in range(64)]


def save(path, header, rows, delimiter=","):
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in [header, *rows] if row))
    return path


def label_first(images=GREY):
    return [[label, *image.ravel()] for label, image in zip(LABELS, images, strict=True)]


def load(path, **settings):
    return read_source(DataSettings(**{"source": str(path)} | settings))


def holds(found, images=GREY):
    return np.array_equal(found.samples.read(), images) and found.labels.tolist() == LABELS


@pytest.mark.parametrize(
    ("header", "change", "delimiter"),
    [
        (["label", *PIXELS], list, ","),
        (["label", *PIXELS], list, ";"),
        (["digit", *(f"{y}x{x}" for y in range(8) for x in range(8))], list, "\t"),
        ([*range(64), "label"], lambda row: [*row[1:], row[0]], ","),
        (["label", *PIXELS], lambda row: [f'"{cell}"' for cell in row], ","),
        (["label", *PIXELS], lambda row: [row[0], *(f"{value / 255:.5f}" for value in row[1:])], ","),
        (["emotion", "pixels"], lambda row: [row[0], " ".join(map(str, row[1:]))], ","),
    ],
)
def test_a_row_is_an_image(tmp_path, header, change, delimiter):
    path = save(tmp_path / "train.csv", header, map(change, label_first()), delimiter)
    found = load(path)
    assert holds(found) and found.classes == ("0", "1") and found.name_of(0) == "train.csv:2"
    assert holds(load(tmp_path))


def test_without_a_header_a_blank_corner_tells_the_label_or_the_user_does(tmp_path):
    path = save(tmp_path / "digits.csv", [], label_first())
    assert holds(load(path, **advice(path, "first column or its last", load)[0]))
    cornered = GREY.copy()
    cornered[:, -1, -1] = 0
    assert holds(load(save(path, [], label_first(cornered))), cornered)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_colours_pixel_by_pixel_or_plane_by_plane(tmp_path, axes):
    images = np.array([scene(n, (24, 24)) for n in range(6)])
    header = ["label", *(f"pixel{n}" for n in range(images[0].size))]
    assert holds(load(save(tmp_path / "set.csv", header, label_first(images.transpose(axes)))), images)


def test_a_table_for_each_split_and_one_without_labels(tmp_path):
    save(tmp_path / "signs_train.csv", ["label", *PIXELS], label_first()[:4])
    save(tmp_path / "signs_test.csv", ["label", *PIXELS], label_first()[4:])
    save(tmp_path / "new.csv", PIXELS, [image.ravel().tolist() for image in GREY])
    found = load(tmp_path)
    assert holds(found) and found.splits.tolist() == [0, 0, 0, 0, 2, 2] and len(found.unlabelled) == 6


def test_rows_to_predict_on_need_no_labels(tmp_path):
    path = save(tmp_path / "test.csv", PIXELS, [image.ravel().tolist() for image in GREY])
    images, names = pixel_table.unlabelled_pixels(path, DataSettings(source=str(path)))
    assert np.array_equal(images, GREY) and names[-1] == f"{path}:7"


def test_the_text_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    calls, parse = [], pixel_cells.parse_pixels
    monkeypatch.setattr(pixel_cells, "parse_pixels", lambda *given: calls.append(1) or parse(*given))
    path = save(tmp_path / "train.csv", ["label", *PIXELS], label_first())
    assert holds(load(path)) and holds(load(path)) and len(calls) == 1
    assert holds(load(save(path, ["label", *PIXELS], label_first(255 - GREY))), 255 - GREY)


@pytest.mark.parametrize("row", [[1, 2, 3], [1, *[""] * 64], [1, *[7] * 63, "x"], [1, *[7] * 65], [1]])
def test_a_bad_row_is_named(tmp_path, row):
    with pytest.raises(ImgclsError, match="line 4: this row does not hold a number for each pixel"):
        load(save(tmp_path / "train.csv", ["label", *PIXELS], [*label_first()[:2], row, *label_first()]))


def test_what_makes_no_picture(tmp_path):
    with pytest.raises(ImgclsError, match="60 pixels in a row, which make no square"):
        load(save(tmp_path / "a.csv", ["label", *PIXELS[:60]], [row[:61] for row in label_first()]))
    with pytest.raises(ImgclsError, match="no column names image files"):
        load(save(tmp_path / "b.csv", ["label", *range(64)], label_first(GREY / 100 - 1)))
