"""What grouping finds, what it costs in accuracy, and how long it takes: `python -m benchmarks.grouping`.

CIFAR-10 and Fashion-MNIST must be in the cache. Three cases need data that is not, and run only if given it.
"""

import argparse
import csv
import io
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

from benchmarks.harness import run_cases, run_process
from imgcls.data.dataset import TEST, Collection
from imgcls.data.grouping import copies_among, group_rows, signatures
from imgcls.data.readers.arrays import resized
from imgcls.data.readers.source import read_source
from imgcls.data.settings import DataSettings
from imgcls.features.patches import Patches

Pictures = NDArray[np.uint8]
Numbers = NDArray[np.int64]
SHAPE = (32, 32, 3)
SOURCES, COPIES_EACH = 300, 3
RNG = np.random.default_rng(0)
TIMED = """
import sys, time
from imgcls.data.readers.source import read_source
from imgcls.data.settings import DataSettings
found = read_source(DataSettings(source=sys.argv[1]))
for _ in range(2):
    start = time.perf_counter()
    from imgcls.data.grouping import group_rows
    group_rows(found)
    print(time.perf_counter() - start)
"""


def recompressed(picture: Image.Image) -> Image.Image:
    picture.save(file := io.BytesIO(), "JPEG", quality=int(RNG.integers(30, 90)))
    return Image.open(file)


def shrunk(picture: Image.Image) -> Image.Image:
    scale = RNG.uniform(0.4, 0.9)
    return picture.resize((int(picture.width * scale), int(picture.height * scale)))


def cropped(picture: Image.Image, least: float = 0.75, most: float = 0.95) -> Image.Image:
    kept = RNG.uniform(least, most) * np.array(picture.size)
    corner = RNG.random(2) * (picture.size - kept)
    return picture.crop(tuple(np.r_[corner, corner + kept].tolist()))


def mirrored(picture: Image.Image) -> Image.Image:
    return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def turned(picture: Image.Image) -> Image.Image:
    return picture.rotate(RNG.uniform(2, 12) * RNG.choice([-1, 1]), Image.Resampling.BILINEAR)


def relit(picture: Image.Image) -> Image.Image:
    brighter = ImageEnhance.Brightness(picture).enhance(RNG.uniform(0.6, 1.4))
    return ImageEnhance.Contrast(brighter).enhance(RNG.uniform(0.7, 1.3))


def combined(picture: Image.Image) -> Image.Image:
    moved = cropped(turned(picture)) if RNG.random() < 0.5 else turned(cropped(picture))
    return recompressed(shrunk(relit(mirrored(moved) if RNG.random() < 0.5 else moved)))


ALTERATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "recompressed, quality 30 to 90": recompressed,
    "resized to 40 to 90%": shrunk,
    "cropped to 75 to 95% a side": cropped,
    "cropped to 60 to 75% a side": partial(cropped, least=0.6, most=0.75),
    "mirrored": mirrored,
    "turned by 2 to 12°, with black corners": turned,
    "brightness ±40% and contrast ±30%": relit,
    "all of them, with the milder crop": combined,
}


def read(source: object) -> Collection:
    return read_source(DataSettings(source=str(source)))


def as_own_data(images: Pictures, labels: Numbers) -> Collection:
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(path := Path(scratch, "set.npz"), x=images, y=labels)
        return read(path)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def patch_products(found: Collection) -> NDArray[np.float32]:
    """The products of every two images' standardised `patches` features, which are learned with no labels."""
    patches = Patches(filters=256)
    values = patches.extract(patches.fit(found.samples, np.random.default_rng(0)), found.samples)
    values = values.astype(np.float32)
    values -= values.mean(axis=0)
    values /= (values.std(axis=0) + 1e-6) * np.sqrt(values.shape[1])
    return np.asarray(values @ values.T)


def ridge_accuracy(products: NDArray[np.float32], labels: Numbers, groups: NDArray[Any]) -> str:
    """Over five folds that keep the groups whole."""
    from sklearn.kernel_ridge import KernelRidge

    names, members = np.unique(groups, return_inverse=True)
    folds = (np.random.default_rng(0).permutation(len(names)) % 5)[members]
    targets, correct = np.eye(labels.max() + 1, dtype=np.float32)[labels], 0
    for held in (folds == fold for fold in range(5)):
        model = KernelRidge(alpha=0.1, kernel="precomputed").fit(
            products[~held][:, ~held] + 1, targets[~held]
        )
        correct += (model.predict(products[held][:, ~held] + 1).argmax(axis=1) == labels[held]).sum()
    return f"{correct / len(labels):.1%}"


def ridge_table(sets: dict[str, Collection], truth: Sequence[str] | None = None) -> str:
    rows = []
    for name, found in sets.items():
        products = patch_products(found)
        ways = {"none": np.arange(len(products)), "look-alikes": group_rows(found).lookalikes}
        for way, groups in (ways | ({"true": np.array(truth)} if truth else {})).items():
            sizes = np.unique(groups, return_counts=True)[1]
            rows.append([name, way, len(sizes), sizes.max(), ridge_accuracy(products, found.labels, groups)])
    return table(["data", "grouping", "groups", "largest", "patches with ridge"], rows)


def independent() -> str:
    sets = {name: read(name) for name in ("cifar10", "fashion-mnist")}
    return ridge_table({n: as_own_data(f.samples.store[:6000], f.labels[:6000]) for n, f in sets.items()})


def known_groups(manifest: Path) -> str:
    """The manifest's groups only judge: `group_rows` does not read them."""
    found = read(manifest)
    assert found.given_groups is not None, f"{manifest} has no group column"
    return ridge_table({manifest.name: found}, found.given_groups.tolist())


def nearest_accuracy(images: Pictures, labels: Numbers, groups: Numbers) -> str:
    """Of each image's nearest neighbour outside its group, on pixels with their mean taken out."""
    values = images.reshape(len(images), -1).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    scores = values @ (values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-6)).T
    scores[groups[:, None] == groups] = -np.inf
    return f"{(labels[scores.argmax(axis=1)] == labels).mean():.0%}"


def altered(folder: Path) -> str:
    """Each photograph with three altered copies, under a random label, so that 50% is the honest score."""
    from imgcls.data.images.formats import SIGNATURE_BYTES, format_of

    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    photographs = [
        Image.open(path).convert("RGB") for path in files if format_of(path.read_bytes()[:SIGNATURE_BYTES])
    ]
    for photograph in photographs:
        photograph.thumbnail((256, 256))
    originals, strangers = photographs[:SOURCES], photographs[SOURCES:]
    count, rows = len(originals), []
    sources = np.tile(np.arange(count), 1 + COPIES_EACH)
    labels, every = RNG.integers(2, size=count)[sources], np.arange(len(sources))
    for name, alter in ALTERATIONS.items():
        pictures = originals + [alter(picture) for picture in originals * COPIES_EACH]
        found = as_own_data(images := np.array([picture.resize(SHAPE[:2]) for picture in pictures]), labels)
        grouping, known = group_rows(found), signatures(found, every[:count])
        hits = [sets[count:] == sets[sources[count:]] for sets in (grouping.copies, grouping.lookalikes)]
        hits.append(copies_among(found, every[count : 2 * count], known))
        scores = [nearest_accuracy(images, labels, groups) for groups in (every, grouping.lookalikes)]
        rows.append([name, *(f"{hit.mean():.1%}" for hit in hits), len(set(grouping.lookalikes)), *scores])
    header = ["copy", "in copies", "in look-alikes", "by signature", f"groups of {count}", "1-NN", "grouped"]
    if not strangers:
        return table(header, rows)
    others = as_own_data(np.array([p.resize(SHAPE[:2]) for p in strangers]), np.arange(len(strangers)) % 2)
    alarms = copies_among(others, np.arange(len(strangers)), known).sum()
    return (
        f"{table(header, rows)}\n\nSignatures took {alarms} of {len(strangers)} other photographs for copies."
    )


def cifair(pairs: Path) -> str:
    found = read("cifar10")
    copies, first_test = group_rows(found).copies, int(np.argmax(found.splits == TEST))
    with pairs.open(newline="") as file:
        hits = [copies[first_test + int(p["test"])] == copies[int(p["train"])] for p in csv.DictReader(file)]
    sizes = np.bincount(copies)
    return (
        f"Of ciFAIR's pairs, {sum(hits[::2])} of the {len(hits[::2])} used in tuning are copies, "
        f"and {sum(hits[1::2])} of the other {len(hits[1::2])}. CIFAR-10 has {(sizes > 1).sum():,} sets of "
        f"copies with {sizes[sizes > 1].sum():,} images, and the largest has {sizes.max()}."
    )


def times() -> str:
    cifar, fashion = (
        read("cifar10").samples.store,
        resized(read("fashion-mnist").samples.store[:40_000], SHAPE),
    )
    sets = {
        "1,000 of CIFAR-10": cifar[:1000],
        "10,000 of CIFAR-10": cifar[:10_000],
        "10,000 of Fashion-MNIST": fashion[:10_000],
        "100,000 of both": np.concatenate([cifar, fashion]),
    }
    rows = []
    for name, images in sets.items():
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(path := Path(scratch, "set.npz"), x=images, y=np.arange(len(images)) % 2)
            environment = os.environ | {"IMGCLS_CACHE_DIR": str(Path(scratch, "cache"))}
            _, peak, output = run_process([sys.executable, "-c", TIMED, str(path)], env=environment)
        rows.append([name, *(f"{float(seconds):.2f}" for seconds in output.split()), f"{peak:,.0f}"])
    return table(["images", "first time, s", "cached, s", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="independent, times, or a case whose data is given")
    parser.add_argument("--altered", type=Path, help="a folder of several hundred unrelated photographs")
    parser.add_argument("--known-groups", type=Path, help="a manifest whose group column holds the truth")
    parser.add_argument("--cifair", type=Path, help="a CSV file of ciFAIR's pairs: `test` and `train` rows")
    options = parser.parse_args()
    cases: dict[str, Callable[[], str]] = {"independent": independent, "times": times}
    for case in (altered, known_groups, cifair):
        if path := getattr(options, case.__name__):
            cases[case.__name__] = partial(case, path)
    run_cases(options.cases, {}, cases)


if __name__ == "__main__":
    main()
