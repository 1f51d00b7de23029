import shutil
from pathlib import Path

import numpy as np

import imgcls
from tests.helpers import write_classes


def test_the_page_shows_suspects_and_copies_and_keeps_names_as_text(tmp_path, cli_json):
    photos = write_classes(tmp_path / "photos", ["a&b", "c"], 15, noise=20)
    (photos / "c" / "0-3.png").rename(photos / "a&b" / "wrong.png")
    shutil.copy(photos / "c" / "0-4.png", photos / "c" / "again.png")
    page = Path(cli_json("check", "photos", "--no-embeddings", status=1)["report"]).read_text("utf-8")
    assert "a&b" not in page
    for words in ("a&amp;b/wrong.png", "looks like c", "c/again.png", "were not examined"):
        assert words in page
    assert page.count('<img src="data:image') == 3 + 2


def test_the_page_is_no_run_and_stays_out_of_the_data(tmp_path, cli, cli_json, monkeypatch):
    photos = write_classes(tmp_path / "photos", ["a", "b"], 5)
    before = set(photos.rglob("*"))
    assert Path(cli_json("check", "photos", "--no-embeddings")["report"]).is_file()
    assert imgcls.check(photos, embeddings=False) == cli_json("check", "photos", "--no-embeddings")
    assert "checks" not in cli("runs").output
    assert cli_json("check", "photos", "--no-embeddings", "--out", "here")["report"] == "here/index.html"
    cli("check", "photos", "--no-embeddings", "--out", "here", status=2)
    monkeypatch.chdir(photos)
    assert Path(cli_json("check", ".", "--no-embeddings")["report"]).is_file()
    assert set(photos.rglob("*")) == before


def test_vectors_get_a_table(cli_json):
    np.savez("set.npz", x=np.eye(3)[[0, 1, 2, 0]], y=[0, 1, 0, 1])
    assert "x/0, x/3" in Path(cli_json("check", "set.npz", status=1)["report"]).read_text("utf-8")
