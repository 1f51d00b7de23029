"""Public data sets in the cache, ready to be memory-mapped."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import TEST, TRAIN, Collection, name_by_place
from imgcls.data.identity import row_ids
from imgcls.support.cache import Arrays, cache_dir, read_bundle, write_bundle

_DIGITS_TEST_ROWS = 360
_DIGITS_WHITE = 16


def public_path(name: str) -> Path:
    return cache_dir() / "datasets" / f"{name}.bundle"


def store_public(
    name: str,
    images: NDArray[np.uint8],
    labels: NDArray[np.int64],
    classes: Sequence[str],
    test_rows: int,
    verified: bool = True,
) -> Arrays:
    """Cache N×H×W×C images whose last `test_rows` are the test split."""
    arrays: Arrays = {
        "images": images,
        "ids": row_ids(images),
        "labels": labels,
        "classes": np.array(classes),
        "splits": np.repeat(np.array([TRAIN, TEST], np.int8), [len(labels) - test_rows, test_rows]),
        "verified": np.array([verified]),
    }
    return write_bundle(public_path(name), arrays.items(), images.nbytes)


def read_public(name: str) -> Collection:
    arrays = read_bundle(public_path(name))
    if arrays is None:
        if name != "digits":
            state = "is damaged in the cache" if public_path(name).exists() else "is not downloaded yet"
            raise ImgclsError(f"{name} {state} ({cache_dir()}). Run `imgcls download {name}`.")
        arrays = _store_digits()
    images, ids, splits = arrays["images"], arrays["ids"], arrays["splits"]
    test_rows = int(np.count_nonzero(splits))
    return Collection(
        Samples(images, ids, np.arange(len(ids))),
        arrays["labels"],
        tuple(arrays["classes"].tolist()),
        splits,
        originals=ids,
        sizes=np.broadcast_to(np.array(images.shape[2:0:-1], np.int32), (len(ids), 2)),
        name_of=name_by_place([("train", len(ids) - test_rows), ("test", test_rows)]),
    )


def _store_digits() -> Arrays:
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = np.rint(digits.images[..., None] * (255 / _DIGITS_WHITE)).astype(np.uint8)
    return store_public(
        "digits", images, digits.target.astype(np.int64), list("0123456789"), _DIGITS_TEST_ROWS
    )
