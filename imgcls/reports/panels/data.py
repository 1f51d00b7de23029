"""What the training images look like."""

import math

import numpy as np

from imgcls.reports.galleries import gallery_panel
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun
from imgcls.reports.tiles import Card, Tile
from imgcls.reports.wording import counted

MOST_CLASSES = 100
_MOST_MEANS = 20
_BYTES_TO_AVERAGE = 2**25


def first_classes(shown: int, total: int) -> str:
    return f" These are the first {shown} of {total:,} classes." if shown < total else ""


def samples(saved: SavedRun) -> list[Panel]:
    dataset, rows = saved.dataset(), saved.training_rows()
    labels = dataset.labels[rows]
    counts = np.bincount(labels)
    present = np.flatnonzero(counts)
    each = 7 if len(present) <= 12 else 3 if len(present) <= 40 else 1
    cards = []
    for label in present[:MOST_CLASSES]:
        chosen = rows[np.flatnonzero(labels == label)[:each]].tolist()
        tiles = [Tile(dataset.samples.store[row], source=dataset.name_of(row)) for row in chosen]
        name = dataset.classes[label]
        cards.append(Card(tiles, f"{name} ({counts[label]:,})" if each > 1 else name))
    height, width = dataset.samples.shape[:2]
    note = f"Training images as the run read them, at {width}×{height} pixels"
    note += ", with the size of each class." if each > 1 else "."
    note += first_classes(len(cards), len(present))
    if len(rows) < (trained := saved.record.data.rows["train"]):
        note += f" The data has changed: {len(rows):,} of the {trained:,} training images are still there."
    size = {7: 60, 3: 48, 1: 76}[each]
    return [gallery_panel("samples", "Samples of each class", cards, note, size=size)]


def mean_images(saved: SavedRun) -> list[Panel]:
    dataset, every = saved.dataset(), saved.training_rows()
    rows = every[: max(16, _BYTES_TO_AVERAGE // math.prod(dataset.samples.shape))]
    images, labels = dataset.samples.select(rows).read(), dataset.labels[rows]
    groups = [("all classes", images)]
    if len(present := np.unique(labels)) <= _MOST_MEANS:
        groups += [(dataset.classes[label], images[labels == label]) for label in present]
    cards = [
        Card([Tile(np.rint(group.sum(axis=0, dtype=np.uint32) / len(group)).astype(np.uint8))], name)
        for name, group in groups
    ]
    which = "all" if len(rows) == len(every) else f"the first {len(rows):,} of"
    note = f"The average of {which} {counted(len(every), 'training images')}."
    return [gallery_panel("mean-image", "The mean image", cards, note, size=76)]
