"""Pictures come from the original files, as large as the page's size allows."""

import subprocess
import sys

import numpy as np
from PIL import Image

from imgcls.reports import page as pages
from imgcls.reports.build import report
from imgcls.reports.galleries import gallery_panel
from imgcls.reports.tiles import Card, Tile
from tests.helpers import write_classes
from tests.reports.pages import Page, make_run

FOLDER = "a class with a long name, which a caption must not cut"


def test_a_line_one_pixel_wide_can_be_seen_under_its_whole_path(tmp_path):
    photos = write_classes(tmp_path / "photos", [FOLDER, "other"], 10, size=200, noise=10)
    for path in photos.glob("*/*"):
        pixels = np.random.default_rng(list(path.read_bytes()[-40:])).integers(100, 200, (8, 8, 3), np.uint8)
        pixels = pixels.repeat(25, axis=0).repeat(25, axis=1)
        pixels[:, 111] = 0
        Image.fromarray(pixels).save(path)
    panel = Page(report([make_run(tmp_path / "run", photos, "ridge")])).panels["The most confident mistakes"]
    assert panel.pictures
    for path, pixels in panel.pictures:
        assert pixels.shape == (200, 200, 3) and pixels[:, 111].mean() < 30 < 100 < pixels[:, 109].mean()
        assert f"test ({path})" in panel.texts and (photos / path).is_file()


def test_pictures_shrink_until_the_page_fits(monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(6, 300, 300, 3), dtype=np.uint8)
    panel = gallery_panel("", "Noise", [Card([Tile(each)]) for each in noise], "", size=100)
    page = pages.Page("", "", [], [], [pages.Section("", panels=[panel])])
    whole = page.html()
    monkeypatch.setattr(pages, "MOST_BYTES", len(whole) // 4)
    assert len(whole) // 10 < len(page.html().encode()) <= len(whole) // 4
    assert page.html().count("<img") == 6 and not page.figures


def test_a_gallery_without_a_file_needs_no_matplotlib():
    check = "import sys, imgcls.reports.galleries; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
