"""Loading users' image files, beside a plain Pillow loop: `python -m benchmarks.loading`."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.harness import Comparison, best_of, report
from imgcls.data.dataset import Dataset
from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
from imgcls.kernels.search import nearest
from imgcls.support.threads import map_threads

SIZE = (32, 32)
PHOTOGRAPHS = 24


def pillow_loop(folder: Path) -> NDArray[np.uint8]:
    images = []
    for path in sorted(map(str, folder.rglob("*.*"))):
        with Image.open(path) as picture:
            images.append(np.asarray(picture.convert("RGB").resize(SIZE)))
    return np.stack(images)


def load(folder: Path) -> Dataset:
    return load_dataset(DataSettings(source=str(folder)))


def time_cold(folder: Path, cache: Path) -> tuple[float, float, Dataset, NDArray[np.uint8]]:
    """Our best time with an empty cache, and the loop's. They take turns, on files that the system holds."""
    ours, theirs = [], []
    for _ in range(3):
        dataset = None  # Windows cannot delete a file that is mapped
        shutil.rmtree(cache, ignore_errors=True)
        theirs.append((looped := best_of(lambda: pillow_loop(folder), 1))[0])
        seconds, dataset = best_of(lambda: load(folder), 1)
        ours.append(seconds)
    return min(ours), min(theirs), dataset, looped[1]


def one_nn_correct(dataset: Dataset) -> int:
    queries = dataset.samples.select(dataset.test).read().reshape(len(dataset.test), -1)
    train = dataset.samples.select(dataset.train).read().reshape(len(dataset.train), -1)
    closest = dataset.train[nearest(train, queries, 1, "l2")[1][:, 0]]
    return int((dataset.labels[closest] == dataset.labels[dataset.test]).sum())


def small_pngs(cifar: Dataset, folder: Path, cache: Path) -> Iterator[Comparison]:
    for row in range(len(cifar.labels)):
        split = cifar.name_of(row).partition("/")[0]
        path = folder / split / cifar.classes[cifar.labels[row]] / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(cifar.samples.store[row]).save(path)
    ours, theirs, dataset, looped = time_cold(folder, cache)
    rows = [int(Path(dataset.name_of(row)).stem) for row in range(len(dataset.labels))]
    same = np.array_equal(dataset.samples.store, looped) and np.array_equal(looped, cifar.samples.store[rows])
    counts = one_nn_correct(dataset), one_nn_correct(cifar)
    note = f"the pixels of the cached set; 1-NN gets {counts[0]:,} right, and {counts[1]:,} there"
    yield Comparison(
        "60,000 PNG files, cold", ours, {"Pillow": theirs}, 1.8, same and len(set(counts)) == 1, note
    )

    seconds, again = best_of(lambda: load(folder))
    yield Comparison(
        "the same again", seconds, {"the limit": 1.0}, 1, again.fingerprint == dataset.fingerprint
    )


def photographs(cifar: Dataset, folder: Path, cache: Path) -> Comparison:
    """Enlarged scenes with fine grain, which makes the files as large as a phone's."""
    grain = np.random.default_rng(0).integers(-7, 8, (3000, 4000, 1), np.int16)

    def save(row: int) -> None:
        scene = np.asarray(Image.fromarray(cifar.samples.store[row]).resize((4000, 3000)))
        (folder / str(row % 2)).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((scene + grain).clip(0, 255).astype(np.uint8))
        picture.save(folder / str(row % 2) / f"{row}.jpg", quality=92)

    map_threads(save, range(PHOTOGRAPHS))
    ours, theirs, dataset, looped = time_cold(folder, cache)
    gap = np.abs(dataset.samples.store - looped.astype(int))
    megabytes = sum(path.stat().st_size for path in folder.rglob("*.jpg")) / PHOTOGRAPHS / 1e6
    note = (
        f"{megabytes:.1f} MB each; pixels differ by {gap.mean():.2f} levels on average, {gap.max()} at most"
    )
    job = f"{PHOTOGRAPHS} JPEG files of 12 megapixels, cold"
    return Comparison(job, ours, {"Pillow": theirs}, 4, gap.mean() < 1, note)


def comparisons() -> Iterator[Comparison]:
    cifar = load_dataset(DataSettings(source="cifar10"))
    one_nn_correct(cifar)  # compiles, while the usual cache is still in use
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        cache = Path(scratch, "cache")
        os.environ["IMGCLS_CACHE_DIR"] = str(cache)
        yield from small_pngs(cifar, Path(scratch, "small"), cache)
        yield photographs(cifar, Path(scratch, "large"), cache)


if __name__ == "__main__":
    report(comparisons())
