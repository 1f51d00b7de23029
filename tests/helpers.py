"""Small data sets and processes for the tests."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

COMMAND = [sys.executable, "-m", "imgcls"]
PLUGIN = (
    (Path(__file__).parents[1] / "docs/plugins.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
)
"""The manual's example."""


def start(*arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def noisy_images(labels, seed=0, size=16, noise=60):
    """Each class is a fixed pattern of 4×4 blocks, under noise."""
    patterns = np.random.default_rng(99).integers(60, 196, (max(labels) + 1, 4, 4, 3))
    patterns = patterns.repeat(size // 4, axis=1).repeat(size // 4, axis=2)
    grain = np.random.default_rng(seed).normal(0, noise, (len(labels), size, size, 3))
    return (patterns[np.asarray(labels)] + grain).clip(0, 255).astype(np.uint8)


def write_classes(folder, classes, count, seed=0, **options):
    """`classes` maps each folder's name to its pattern; a list numbers them in order."""
    classes = classes if isinstance(classes, dict) else {name: n for n, name in enumerate(classes)}
    if sys.platform == "win32" and re.search(r'[<>:"|?*\x00-\x1f]', "".join(classes)):
        pytest.skip("needs folder names that Windows forbids")
    for name, pattern in classes.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(noisy_images([pattern] * count, seed * 100 + pattern, **options)):
            Image.fromarray(image).save(folder / name / f"{seed}-{number}.png")
    return folder
