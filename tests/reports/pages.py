"""Making small runs, and reading a page back as its reader sees it."""

import base64
import io
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from PIL import Image

import imgcls
from imgcls.reports.charts import house_style
from imgcls.reports.saved import SavedRun
from imgcls.rundir import Run

AWKWARD_NAMES = ["<script>", "[red]", "$x^$", "=1+1", "猫", "_a & b"]


def make_run(out, data, model="knn", *, sweep=False, tested=True, **sections):
    data = data if isinstance(data, dict) else {"source": str(data)}
    (imgcls.crossval if sweep else imgcls.train)({"data": data, "model": model, **sections}, out=out)
    if tested:
        imgcls.evaluate(out)
    return out


def saved_run(run):
    return SavedRun(Run.open(Path(run)))


def drawn(make, *arguments):
    """Some panels by name, without the cost of a whole page."""
    with house_style():
        return {panel.name or panel.title: panel for panel in make(*arguments)}


def write_shots(path, sizes, shots=4, apart=1.0):
    """Vectors of classes with so many objects each, and several near-equal shots of each object."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    objects = rng.normal(apart * labels[:, None], 1, (len(labels), 3))
    x = objects.repeat(shots, axis=0) + rng.normal(0, 0.05, (shots * len(labels), 3))
    np.savez(path, x=x, y=labels.repeat(shots), groups=np.arange(len(labels)).repeat(shots))
    return path


def figure_names(result):
    return {Path(path).stem for path in result["figures"]}


@dataclass
class Box:
    texts: list = field(default_factory=list)
    chart_texts: list = field(default_factory=list)
    pictures: list = field(default_factory=list)
    """Each is the image's title and its pixels."""

    @property
    def text(self):
        return " ".join(self.texts)


class Page(HTMLParser):
    """`header` is the top of the page, and `panels` holds the first box with each heading."""

    def __init__(self, result):
        super().__init__()
        self.header, self.panels, self.tags = Box(), {}, []
        self._box = Box()
        self.feed(Path(result["report"]).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag in ("header", "section", "article"):
            self._box = self.header if tag == "header" else Box()
        if tag == "img":
            values = dict(attributes)
            image = Image.open(io.BytesIO(base64.b64decode(values["src"].partition(",")[2])))
            self._box.pictures.append((values["title"], np.asarray(image)))

    def handle_data(self, data):
        if text := data.strip():
            if self.tags[-1] == "h3":
                self.panels.setdefault(text, self._box)
            (self._box.chart_texts if self.tags[-1] == "text" else self._box.texts).append(text)
