"""The CIFAR-10 presets beside the published results: `python -m benchmarks.reproduce [PRESET...]`."""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import imgcls_command, run_process
from imgcls.config.presets import preset_text
from imgcls.data.public.store import public_path

ORDER = (
    *("knn", "knn-full", "svm-course", "softmax-course", "svm", "softmax", "two-layer-course", "two-layer"),
    *("features-svm", "features-two-layer", "patches", "patches-large", "convnet", "convnet-large"),
    "embedding",
)


def reproduce(name: str) -> tuple[str, bool]:
    """A row of the table, and whether the preset's own expectation lies within the result's interval."""
    opening = re.match(r"# Expect (?:about )?([\d.]+)%(?:.*published: (.*)\.)?", preset_text(name))
    expected, published = float(opening[1]) / 100, opening[2] or ""
    with tempfile.TemporaryDirectory() as cache:  # cold: it holds the data set and no features
        cifar10 = public_path("cifar10")
        (Path(cache) / cifar10.parent.name).mkdir()
        shutil.copyfile(cifar10, Path(cache, cifar10.parent.name, cifar10.name))
        options = {"env": os.environ | {"IMGCLS_CACHE_DIR": cache}}
        train = run_process(imgcls_command("train", name, "--json"), **options)
        test = run_process(imgcls_command("eval", json.loads(train[2])["run"], "--json"), **options)
    score = json.loads(test[2])
    low, high = score["interval"]
    cells = [
        f"`{name}`",
        f"{score['accuracy']:.1%} of {score['total']:,}",
        f"{low:.1%} to {high:.1%}",
        published,
        f"{train[0] + test[0]:.1f}",
        f"{max(train[1], test[1]):,.0f}",
    ]
    return f"| {' | '.join(cells)} |", low <= expected <= high


def main(names: list[str]) -> None:
    if unknown := set(names) - set(ORDER):
        sys.exit(f"Unknown preset {unknown.pop()}. The presets are: {' '.join(ORDER)}")
    print("| preset | test accuracy | 95% interval | published | train + eval, s | peak, MB |")
    print("|---|---|---|---|--:|--:|")
    surprises = []
    for name in names or ORDER:
        row, as_expected = reproduce(name)
        print(row, flush=True)
        surprises += [] if as_expected else [name]
    if surprises:
        sys.exit(f"Not the result that the preset expects: {', '.join(surprises)}")


if __name__ == "__main__":
    main(sys.argv[1:])
