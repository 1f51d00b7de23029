"""Pages in headless Chromium, at the width of a laptop and of a phone."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from imgcls.reports.build import report
from tests.helpers import write_classes
from tests.reports.pages import AWKWARD_NAMES, make_run

INSPECT = """async () => {
  const faults = [];
  const pictures = [...document.querySelectorAll("img, svg image")];
  for (const picture of pictures) {
    const probe = new Image();
    probe.src = picture.src || picture.href.baseVal;
    await probe.decode().catch(() => faults.push("an image does not load"));
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  const ids = [...document.querySelectorAll("[id]")].map(element => element.id);
  if (new Set(ids).size < ids.length) faults.push("an id is used twice");
  const texts = [];
  for (const chart of document.querySelectorAll("svg")) {
    const frame = chart.getBoundingClientRect(), level = [];
    for (const text of chart.querySelectorAll("text")) {
      const box = text.getBoundingClientRect(), name = text.textContent;
      texts.push(name);
      if (box.left < frame.left - 1 || box.right > frame.right + 1) faults.push(`${name} is cut off`);
      if (Math.abs(text.getCTM().b) > 1e-6) continue;  // a slanted text's box is mostly empty
      if (box.height < 8) faults.push(`${name} is too small`);
      for (const [other, near] of level) {
        const apart = Math.abs(near.top - box.top) > 0.7 * box.height;
        const beside = box.left >= near.right || near.left >= box.right;
        if (!apart && !beside) faults.push(`${name} overlaps ${other}`);
      }
      level.push([name, box]);
    }
  }
  return {faults, texts, pictures: pictures.length};
}"""


@pytest.fixture
def inspect(missing):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        missing("Chromium is not on the PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")

    def visit(result):
        """Checks the page at both widths, and returns the text of its charts."""
        address = Path(result["report"]).resolve().as_uri()
        page, events = browser.new_page(), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(address, timeout=120_000)
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            found = page.evaluate(INSPECT)
            assert found["faults"] == [] and found["pictures"] > 10
            picture = page.locator(".tile label").first
            picture.click()
            assert picture.locator("img").bounding_box()["width"] > 0.9 * width
            picture.click()
            assert picture.locator("img").bounding_box()["width"] < 330
        assert events == [address]
        return set(found["texts"])

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield visit
        browser.close()


def test_a_sweep_and_a_comparison_with_awkward_names(inspect, tmp_path):
    names = [*AWKWARD_NAMES, "W" * 70]
    data = {"source": str(write_classes(tmp_path / "data", names, 20, size=8, noise=200)), "image_size": 64}
    grid = {"model.metric": ["l1", "l2"], "model.k": [1, 3, 5, 8, 10, 12, 15, 20, 50]}
    knn = make_run(tmp_path / "<script>alert(1)", data, sweep=True, crossval={"grid": grid})
    softmax = make_run(tmp_path / ("a long name " * 8).strip(), data | {"image_size": 8}, "softmax")
    assert set(AWKWARD_NAMES) <= inspect(report([knn]))
    assert "<script>alert(1)" in inspect(report([softmax, knn]))


def test_a_baseline_of_photographs_in_groups(inspect, tmp_path, cli_json):
    lines = []
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(256, size=(60, 96, 96, 3), dtype=np.uint8)
    ):
        path = tmp_path / f"{'a-long-name-' * 8}{number}.jpg"
        Image.fromarray(pixels).save(path)
        lines.append(f"{path},{'<b>cracked' if number < 14 else 'W' * 70},{number // 2}")
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,group", *lines]))
    texts = inspect(cli_json("baseline", "labels.csv", "--no-embeddings", "--budget", "1s"))
    assert {"majority", "balanced accuracy", "recall of <b>cracked"} <= texts


def test_a_hundred_classes(inspect, tmp_path, many_classes):
    texts = inspect(report([make_run(tmp_path / "run", many_classes(100), "ridge")]))
    assert {f"kind_{number}" for number in range(100)} <= texts
