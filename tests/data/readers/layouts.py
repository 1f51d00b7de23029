"""Small data sets in any layout, and what imgcls makes of them."""

import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

from imgcls.config.document import parse_yaml
from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import SPLITS
from imgcls.data.readers.source import list_files
from imgcls.data.settings import DataSettings

CLASSES = ("oak", "elm")


def rows(template, numbers=range(6)):
    """`{n}` is each number, `{c}` its class, and `{i}` and `{j}` are 1 for elm and for oak."""
    return [template.format(n=n, c=CLASSES[n % 2], i=n % 2, j=1 - n % 2) for n in numbers]


def lay(root, *templates, numbers=range(6)):
    """Empty files serve where nothing is decoded."""
    for template in templates:
        for name in rows(template, numbers):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
    return root


def sheet(path, header, template, numbers=range(6)):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [header] * bool(header) + rows(template, numbers)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def listed(path, run_classes=(), **settings):
    given = DataSettings(**{"source": str(path)} | settings)
    return list_files(Path(given.source), given, run_classes)


def read(path, **settings):
    """Each file's label and split, by its name."""
    found = listed(path, **settings)
    return dict(
        zip(found.names, zip(found.labels, (SPLITS[s] for s in found.splits), strict=True), strict=True)
    )


def expected(template, split="train", numbers=range(6), label="{c}"):
    return {name: (c, split) for name, c in zip(rows(template, numbers), rows(label, numbers), strict=True)}


def classes(path, **settings):
    return dict(Counter(listed(path, **settings).labels))


def advice(path, match, reader=listed, **settings):
    """The settings that a refusal offers, each read as a shell and then `--set` would read it."""
    with pytest.raises(ImgclsError, match=match) as refusal:
        reader(path, **settings)
    offered = []
    for option in re.findall(r"--set (?:'.*'|\S+)", str(refusal.value)):
        key, _, text = shlex.split(option)[1].removeprefix("data.").partition("=")
        value = text if key == "source" else parse_yaml(text, key, numbered=False)[0]
        section, _, name = key.partition(".")
        offered.append(settings | {section: settings.get(section, {}) | {name: value} if name else value})
    return offered
