"""What the images look like, and which of them stay together."""

import math

import numpy as np

from imgcls.data.notices import some_of
from imgcls.reports.galleries import gallery_panel
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun
from imgcls.reports.tiles import Card, Tile
from imgcls.reports.wording import counted
from imgcls.support.tables import Table

MOST_CLASSES = 100
_MOST_MEANS = 20
_MOST_GROUPS, _MOST_MEMBERS = 8, 6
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
        tiles = [Tile.of(dataset.samples, row, source=dataset.name_of(row)) for row in chosen]
        name = dataset.classes[label]
        cards.append(Card(tiles, f"{name} ({counts[label]:,})" if each > 1 else name))
    height, width = dataset.samples.shape[:2]
    note = "Training images, with the size of each class." if each > 1 else "Training images."
    if not all(feature.caches_itself for feature in saved.recipe().features):
        note += f" The run read them at {width}×{height} pixels."
    note += first_classes(len(cards), len(present))
    if len(rows) < (trained := saved.record.data.rows["train"]):
        note += f" The data has changed: {len(rows):,} of the {trained:,} training images are still there."
    size = {7: 60, 3: 48, 1: 76}[each]
    return [gallery_panel("samples", "Samples of each class", cards, note, size=size, large=2 * size)]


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


def groups(saved: SavedRun) -> list[Panel]:
    if not (count := saved.record.data.groups):
        return []
    dataset = saved.dataset()
    rows = np.concatenate(list(dataset.splits.values()))
    numbers, sizes = np.unique(dataset.groups[rows], return_counts=True)
    shared = numbers[np.argsort(-sizes, kind="stable")][: np.count_nonzero(sizes > 1)]
    if not len(shared):
        raise saved.changed(saved.record.data.source)
    cards = []
    for number in shared[np.linspace(0, len(shared) - 1, min(len(shared), _MOST_GROUPS)).astype(int)]:
        members = rows[dataset.groups[rows] == number]
        splits = " and ".join(name for name, part in dataset.splits.items() if np.isin(members, part).any())
        shown = members[np.linspace(0, len(members) - 1, min(len(members), _MOST_MEMBERS)).astype(int)]
        tiles = [
            Tile.of(dataset.samples, row, dataset.classes[dataset.labels[row]], dataset.name_of(row))
            for row in (shown.tolist() if saved.has_images else ())
        ]
        names = some_of(list(map(dataset.name_of, members.tolist())))
        cards.append(Card(tiles, f"{counted(len(members), saved.noun)}, in {splits}", details=[names]))
    title = "Groups that stay together"
    note = (
        f"The {sum(saved.record.data.rows.values()):,} {saved.noun} form {counted(count, 'groups')} of "
        "copies, look-alikes or named groups, which stay whole in the splits and folds that imgcls makes. "
        f"Here are {len(cards)} of the {len(shared):,} with several {saved.noun}, from large to small."
    )
    if saved.has_images:
        return [gallery_panel("groups", title, cards, note, size=60, large=76)]
    table = Table(["group", "rows"], [[card.heading, *card.details] for card in cards])
    return [Panel(title, note, table=table, wide=True)]
