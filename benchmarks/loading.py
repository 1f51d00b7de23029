"""Loading users' image files, beside a plain Pillow loop: `python -m benchmarks.loading [CASE...]`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import imgcls
from benchmarks.harness import Comparison, best_of, report
from imgcls.data.dataset import Collection
from imgcls.data.readers.source import read_source
from imgcls.data.settings import DataSettings
from imgcls.support.threads import map_threads

SIZE = (32, 32)
PHOTOGRAPHS = 24
SCANS = 2000
DEPTHS = {
    "8 bits": (0, 255),
    "10 bits": (0, 1023),
    "12 bits": (0, 4095),
    "16 bits": (0, 65535),
    "8 bits above 30,000": (30000, 30255),
    "12 bits above 30,000": (30000, 34095),
}
LUMA = np.array([0.299, 0.587, 0.114]) / 255


def in_colour(picture: Image.Image) -> Image.Image:
    return picture.convert("RGB").resize(SIZE)


def from_12_bits(picture: Image.Image) -> Image.Image:
    """The loop is told the range, which imgcls has to find."""
    levels = np.rint(np.asarray(picture) * np.float32(255 / 4095)).astype(np.uint8)
    return Image.fromarray(levels).resize(SIZE).convert("RGB")


def pillow_loop(folder: Path, convert: Callable[[Image.Image], Image.Image] = in_colour) -> NDArray[np.uint8]:
    images = []
    for path in sorted(map(str, folder.rglob("*.*"))):
        with Image.open(path) as picture:
            images.append(np.asarray(convert(picture)))
    return np.stack(images)


def load(folder: Path) -> Collection:
    """Listed, decoded, hashed and cached. Grouping has a benchmark of its own."""
    return read_source(DataSettings(source=str(folder)))


def time_cold(
    folder: Path, cache: Path, convert: Callable[[Image.Image], Image.Image] = in_colour
) -> tuple[float, float, Collection, NDArray[np.uint8]]:
    """Our best time with an empty cache, and the loop's. They take turns, on files that the system holds."""
    ours, theirs = [], []
    for _ in range(3):
        found = None  # Windows cannot delete a file that is mapped
        shutil.rmtree(cache, ignore_errors=True)
        theirs.append((looped := best_of(lambda: pillow_loop(folder, convert), 1))[0])
        seconds, found = best_of(lambda: load(folder), 1)
        ours.append(seconds)
    order = np.argsort([found.name_of(row) for row in range(len(found.labels))])
    return min(ours), min(theirs), found, looped[1][order.argsort()]


def save_as_png(cifar: Collection, row: int, values: NDArray[np.generic], folder: Path) -> None:
    split = cifar.name_of(row).partition("/")[0]
    path = folder / split / cifar.classes[cifar.labels[row]] / f"{row}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path)


def small_pngs(cifar: Collection, folder: Path, cache: Path) -> Iterator[Comparison]:
    for row, image in enumerate(cifar.samples.store):
        save_as_png(cifar, row, image, folder)
    ours, theirs, found, looped = time_cold(folder, cache)
    rows = [int(Path(found.name_of(row)).stem) for row in range(len(found.labels))]
    same = np.array_equal(found.samples.store, looped) and np.array_equal(looped, cifar.samples.store[rows])
    yield Comparison("60,000 PNG files, cold", ours, {"Pillow": theirs}, 1.8, same)

    seconds, again = best_of(lambda: load(folder))
    same = np.array_equal(again.samples.ids, found.samples.ids)
    yield Comparison("the same again", seconds, {"the limit": 1.0}, 1, same)


def scans(cifar: Collection, folder: Path, cache: Path) -> Iterator[Comparison]:
    """Enlarged grey scenes with a sensor's noise."""
    grain = np.random.default_rng(0).normal(0, 20, (256, 256))

    def save(row: int) -> None:
        scene = np.asarray(Image.fromarray(cifar.samples.store[row]).resize(grain.shape)) @ LUMA
        save_as_png(cifar, row, (4095 * scene + grain).clip(0, 4095).astype(np.uint16), folder)

    map_threads(save, range(SCANS))
    ours, theirs, found, looped = time_cold(folder, cache, from_12_bits)
    job = f"{SCANS:,} PNG files of 12 bits, 256×256, cold"
    gap = np.abs(found.samples.store - looped.astype(int)).mean()  # ours shrinks in two steps
    yield Comparison(
        job, ours, {"Pillow": theirs}, 1.8, gap < 1, f"pixels differ by {gap:.2f} levels on average"
    )


def photographs(cifar: Collection, folder: Path, cache: Path) -> Iterator[Comparison]:
    """Enlarged scenes with fine grain, which makes the files as large as a phone's."""
    grain = np.random.default_rng(0).integers(-7, 8, (3000, 4000, 1), np.int16)

    def save(row: int) -> None:
        scene = np.asarray(Image.fromarray(cifar.samples.store[row]).resize((4000, 3000)))
        (folder / str(row % 2)).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((scene + grain).clip(0, 255).astype(np.uint8))
        picture.save(folder / str(row % 2) / f"{row}.jpg", quality=92)

    map_threads(save, range(PHOTOGRAPHS))
    ours, theirs, found, looped = time_cold(folder, cache)
    gap = np.abs(found.samples.store - looped.astype(int))
    megabytes = sum(path.stat().st_size for path in folder.rglob("*.jpg")) / PHOTOGRAPHS / 1e6
    note = (
        f"{megabytes:.1f} MB each; pixels differ by {gap.mean():.2f} levels on average, {gap.max()} at most"
    )
    job = f"{PHOTOGRAPHS} JPEG files of 12 megapixels, cold"
    yield Comparison(job, ours, {"Pillow": theirs}, 4, gap.mean() < 1, note)


def depths(cifar: Collection, folder: Path, _: Path) -> Iterator[Comparison]:
    """No timing: HOG with softmax on 5,000 training and 2,000 test images in grey, saved at each depth."""
    scores = []
    for name, (black, white) in DEPTHS.items():
        for row in (*range(5000), *range(50000, 52000)):
            values = np.rint(black + (white - black) * (cifar.samples.store[row] @ LUMA))
            save_as_png(cifar, row, values.astype(np.uint8 if white == 255 else np.uint16), folder / name)
        config = {"data": str(folder / name), "features": ["hog"], "model": "softmax"}
        run = imgcls.train(config, out=folder / f"run of {name}")["run"]
        scores.append(f"{name}: {imgcls.evaluate(run)['accuracy']:.2%}")
    print(f"\nAccuracy by depth. {'; '.join(scores)}")
    yield from ()


CASES = {"small": small_pngs, "scans": scans, "photographs": photographs, "depths": depths}


def comparisons(names: list[str]) -> Iterator[Comparison]:
    cifar = read_source(DataSettings(source="cifar10"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        cache = Path(scratch, "cache")
        os.environ["IMGCLS_CACHE_DIR"] = str(cache)
        for name in names or CASES:
            yield from CASES[name](cifar, Path(scratch, name), cache)


if __name__ == "__main__":
    report(comparisons(sys.argv[1:]))
