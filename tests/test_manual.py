"""The manual's examples run, and its links lead somewhere.

A page's blocks run in order, in a folder of their own, as a reader would run them: the `imgcls` lines of
`sh` blocks, `python` blocks, and `pycon` blocks, whose output must match. A block that follows the words
"Save this as `NAME`:" becomes that file. Three rules keep this quick and offline:

- Public data sets, the pretrained network, and the data and runs that a page takes for granted are tiny
  stand-ins. So the accuracies in the manual are not checked here.
- A config is checked as it is written, and then its sizes are capped. Charts are made, but stay blank.
- A command that needs another machine is parsed and its config is loaded, but it is not run.
"""

import doctest
import hashlib
import re
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock
from urllib.parse import unquote

import click
import numpy as np
import pytest
from matplotlib.figure import Figure

import imgcls
from imgcls import plugins
from imgcls.cli import cli as commands
from imgcls.config import load
from imgcls.config.overrides import as_mapping
from imgcls.data.public.store import store_public
from imgcls.data.settings import NAMED_SETS
from imgcls.features.catalogue import FEATURES
from imgcls.features.embedding.published import PUBLISHED, WEIGHTS, Published
from imgcls.models.catalogue import MODELS
from tests.backbones import tiny_dinov2
from tests.helpers import noisy_images, write_classes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"(?:Save\sthis\sas\s`(?P<file>[^`]+)`:\s+)?^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.S | re.M
)
CLASSES = ["cat", "dog", "ship"]
CAPS = {"train": 150, "validation": 30, "test": 30, "steps": 50}
SMALL = {
    "convnet": {"widths": [16, 16], "epochs": 1, "views": 1},
    "two_layer": {"hidden": 16, "epochs": 2},
    "patches": {"filters": 16},
    "embedding": {"size": 28},
}


def read(page):
    return page.read_text(encoding="utf-8")


def shrink(section):
    """In place, at every depth."""
    if isinstance(section, dict):
        section |= SMALL.get(str(section.get("type")), {})
        for key, cap in CAPS.items():
            if str(section.get(key)).isdecimal():
                section[key] = min(int(section[key]), cap)
    if isinstance(section, dict | list):
        for part in section.values() if isinstance(section, dict) else section:
            shrink(part)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    home, checked_config = tmp_path_factory.mktemp("manual"), load.checked_config

    def checked_and_shrunk(document, name):
        checked_config(document, name)
        shrink(document.content)
        return checked_config(document, name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(load, "checked_config", checked_and_shrunk)
        patch.setattr(Figure, "draw", lambda *_: None)
        patch.setenv("IMGCLS_CACHE_DIR", str(home / "cache"))
        labels = np.arange(210) % len(CLASSES)
        for name in NAMED_SETS:
            store_public(name, noisy_images(labels), labels, CLASSES, test_rows=30)

        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", str(home))
        for name in PUBLISHED:
            (snapshots := home / f"models--{name.replace('/', '--')}" / "snapshots").mkdir(parents=True)
            weights = (tiny_dinov2(snapshots / "tiny") / WEIGHTS).read_bytes()
            tiny = Published(name, "tiny", hashlib.sha256(weights).hexdigest(), len(weights))
            patch.setitem(PUBLISHED, name, tiny)
        yield


@pytest.fixture
def forget_plugins():
    with ExitStack() as stack:
        for registry in (MODELS, FEATURES, plugins.SOURCES, *plugins.OWN_VARIANTS.values()):
            stack.enter_context(mock.patch.dict(registry))
        yield
    for name in [name for name in sys.modules if name.startswith("imgcls_plugin_")]:
        del sys.modules[name]


def provide_data(source):
    if source in NAMED_SETS or (path := Path(source)).exists():
        return
    assert path.resolve().is_relative_to(Path.cwd()), f"{source} lies outside the reader's folder"
    seed = len(list(Path().iterdir()))
    files = sorted(write_classes(path.with_suffix(""), CLASSES, 30, seed, noise=40).glob("*/*"))
    if path.suffix == ".csv":
        rows = (f"{file.relative_to(path.parent).as_posix()},{file.parent.name}\n" for file in files)
        path.write_text("path,label\n" + "".join(rows), encoding="utf-8")


def provide_run(run):
    """A short name gets no stand-in: the page must have made that run."""
    if Path(run).parent == Path("runs") and not Path(run).exists():
        provide_data("photos")
        config = {"data": "photos", "model": "softmax", "crossval": {"grid": {"model.reg": [0.01]}}}
        imgcls.evaluate(imgcls.crossval(config, out=run)["run"])


def run_command(line, cli):
    words = [word.replace("runs/*", "runs/1") for word in shlex.split(line, comments=True)[1:]]
    words, output = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    command = commands.commands.get(words[0])
    given = command.make_context(words[0], words[1:], click.Context(commands)).params if command else {}

    if words[0] == "download":
        assert given["name"] in NAMED_SETS
        return
    if given.get("scheduler"):
        load.load_config(given["config"], given["overrides"])
        return

    sources = (given.get("data"), as_mapping(given.get("overrides", ())).get("data.source"))
    for source in filter(None, (*sources, *given.get("paths", ()))):
        provide_data(str(source))
    if given.keys() & {"run", "runs"} and not Path("runs").exists():
        provide_run("runs/earlier")
    for run in filter(None, (given.get("run"), given.get("config"), *given.get("runs", ()))):
        provide_run(run)

    result = cli(*words)
    if output:
        Path(output).write_text(result.stdout, encoding="utf-8")


def run_page(text, cli):
    names = {"__name__": "manual"}
    for block in BLOCK.finditer(text):
        code = block["text"]
        if block["file"]:
            Path(block["file"]).write_text(code, encoding="utf-8")
        elif block["language"] in ("sh", "console"):
            for line in re.findall(r"^imgcls .*", code.replace("\\\n", " "), re.M):
                print("$", line)
                run_command(line, cli)
        elif block["language"] in ("python", "pycon"):
            print(code)
            for folder in re.findall(r'"([\w-]*photos)["/]', code):
                provide_data(folder)
            for run in re.findall(r'\("(runs/[\w-]+)"', code):
                provide_run(run)
            run_python(code, names, block["language"])


def run_python(code, names, language):
    if language == "python":
        exec(code, names)
        return
    examples = doctest.DocTestParser().get_doctest(code, names, "the manual", None, 0)
    outcome = doctest.DocTestRunner(verbose=False).run(examples, clear_globs=False)
    assert outcome.attempted and not outcome.failed
    names |= examples.globs


@pytest.mark.usefixtures("stand_ins", "forget_plugins")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, cli):
    run_page(read(page), cli)


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize(
    "block",
    [
        "sh\nimgcls trian knn",
        "sh\nimgcls train knn --set model.kk=1",
        "sh\nimgcls train convnet --set model.epochs=0",
        "sh\nimgcls crossval knnn --scheduler tcp://127.0.0.1:8786",
        "sh\nimgcls download cifar10 --form here",
        "pycon\n>>> 1 + 1\n3",
    ],
)
def test_a_wrong_example_is_noticed(block, cli):
    with pytest.raises((AssertionError, click.UsageError, imgcls.ImgclsError)):
        run_page(f"```{block}\n```", cli)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", BLOCK.sub("", read(page))):
        file, _, anchor = unquote(link).partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
