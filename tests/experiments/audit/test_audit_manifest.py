import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from imgcls.data.dataset import Dataset
from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
from imgcls.experiments.audit import audit
from imgcls.experiments.audit.manifest import _group_names
from tests.helpers import write_classes

QUICK = "--no-embeddings"


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def split_files(source, **settings):
    dataset = load_dataset(DataSettings(source=str(source), skip_unreadable=True, **settings))
    return {
        split: [(Path(dataset.samples.files[r]).resolve(), dataset.classes[dataset.labels[r]]) for r in rows]
        for split, rows in dataset.splits.items()
    }


@pytest.mark.parametrize("parts", [[""], ["train", "val"], ["train", "test"], ["train", "val", "test"]])
@pytest.mark.parametrize("sheet", ["sheet.csv", "else/where/test.csv", "photos/sheet.csv"])
def test_a_manifest_reads_back_as_the_same_split_wherever_it_is(tmp_path, cli, parts, sheet):
    for seed, part in enumerate(parts):
        write_classes(tmp_path / "photos" / part, ["=a", "bée"], 10, seed)
    first = tmp_path / "photos" / parts[0] / "=a"
    shutil.copy(first / "0-1.png", tmp_path / "photos" / parts[-1] / "=a" / "copy.png")
    (first / "broken.png").write_text("no")
    before = split_files("photos")
    cli("check", "photos", QUICK, "--manifest", sheet, status=1)
    assert split_files(sheet) == before
    assert set(split_files(sheet, split_seed=5)["test"]) == set(before["test"])
    rows = {Path(row["path"]).name: row for row in reversed(rows_of(sheet))}
    assert list(rows["copy.png"]) == ["path", "label", "split", "group", "suggested_label", "problem"]
    assert "duplicate" in rows["copy.png"]["problem"]
    assert (rows["broken.png"]["label"], rows["broken.png"]["problem"]) == ("", "unreadable")


def test_suspects_come_first_and_users_groups_keep_their_names(tmp_path, cli):
    write_classes(tmp_path / "photos", ["a", "b"], 20, noise=20)
    lines = [
        f"photos/{c}/0-{n}.png,{'a' if (c, n) == ('b', 7) else c},{c}{n // 2}"
        for c in "ab"
        for n in range(20)
    ]
    Path("mine.csv").write_text("\n".join(["path,label,patient", *lines]))
    cli("check", "mine.csv", QUICK, "--set", "data.columns.group=patient", "--manifest", "out.csv", status=1)
    first = rows_of("out.csv")[0]
    assert (first["path"], first["group"], first["suggested_label"]) == ("photos/b/0-7.png", "b3", "b")


def test_lookalikes_that_the_source_divides_are_not_declared_one_object(tmp_path):
    for seed, part in enumerate(["train", "val"]):
        write_classes(tmp_path / part, ["a", "b"], 2, seed)
    found = audit(str(tmp_path), embeddings=False).found
    assert found.splits.tolist() == [0] * 4 + [1] * 4
    groups, copies = np.array([0, 0, 2, 3, 2, 3, 6, 7]), np.array([0, 1, 2, 3, 4, 3, 6, 7])
    names = _group_names(Dataset(found, groups, copies, *[np.arange(0)] * 3))
    assert names[2] == names[4] == ""
    assert names[0] == names[1] != names[3] == names[5] != ""


def test_only_an_untouched_manifest_is_replaced(tmp_path, cli):
    write_classes(tmp_path / "photos", ["a", "b"], 5)
    for _ in range(2):
        cli("check", "photos", QUICK, "--manifest", "sheet.csv")
    Path("sheet.csv").write_text(corrected := Path("sheet.csv").read_text().replace(",a,", ",b,", 1))
    assert "did not write it" in cli("check", "photos", QUICK, "--manifest", "sheet.csv", status=2).stderr
    assert Path("sheet.csv").read_text() == corrected
    assert "has none" in cli("check", "digits", "--manifest", "new.csv", status=2).stderr
    assert ".csv" in cli("check", "photos", "--manifest", "new.xlsx", status=2).stderr
