"""The wrong answers that a model was surest of."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.errors import ImgclsError
from imgcls.models.majority import Majority
from imgcls.models.trained import TrainedModel
from imgcls.report.galleries import Card, Tile, gallery_panel
from imgcls.report.page import Panel
from imgcls.report.saved import SavedRun, Scored, find_rows
from imgcls.report.wording import counted

_MOST_ALONE = 21
_MOST_WITH_NEIGHBOURS = 10
_NEIGHBOURS = 5


def mistakes(saved: SavedRun, scored: Scored) -> list[Panel]:
    model, classes = saved.recipe().model, scored.summary["classes"]
    arrays = saved.evaluation(scored).arrays
    wrong = surest_first(arrays)
    if not len(wrong) or isinstance(model, Majority):
        return []
    dataset = saved.dataset_of(scored)
    rows = find_rows(dataset, arrays["ids"][wrong], arrays["rows"][wrong])
    if not (present := rows >= 0).any():
        raise saved.changed(scored.summary["source"])
    voted = "neighbours" in arrays
    most = _MOST_WITH_NEIGHBOURS if voted else _MOST_ALONE
    shown, rows = wrong[present][:most], rows[present][:most]
    neighbours = _neighbours(saved, arrays["neighbours"][shown, :_NEIGHBOURS]) if voted else []

    confidence = "{:.0%} of the vote"
    if isinstance(model, TrainedModel):
        confidence = "{:.1%} sure" if model.gives_probabilities() else "score {:.3g}"
    cards = []
    for number, (position, row) in enumerate(zip(shown.tolist(), rows.tolist(), strict=True)):
        truth, answer = (classes[arrays[key][position]] for key in ("truth", "predicted"))
        sure, name = confidence.format(arrays["score"][position]), dataset.name_of(row)
        image = dataset.samples.store[row]
        if voted:
            tiles = [Tile(image, truth, name), *neighbours[number]]
            cards.append(Card(tiles, f"{truth} → {answer}", [f"{sure} · {name}"]))
        else:
            cards.append(Card([Tile(image, source=name)], truth, [f"→ {answer}", sure, name]))

    note = f"{len(cards)} of {counted(len(wrong), 'mistakes')}: the true class, and then the model's answer."
    if voted:
        note += " Each framed image is followed by its nearest training images."
    if not present.all():
        note += f" {(~present).sum():,} of the mistaken images are no longer in the data."
    title = "The most confident mistakes"
    size = 68 if voted else 104
    return [gallery_panel(f"{scored.name}-mistakes", title, cards, note, size=size, marks_first=voted)]


def surest_first(arrays: Mapping[str, NDArray[Any]]) -> NDArray[np.intp]:
    """The positions of the wrong answers. Votes often tie, and then the nearer neighbour is the surer."""
    wrong = np.flatnonzero(arrays["truth"] != arrays["predicted"])
    nearest = arrays["distances"][wrong, 0] if "distances" in arrays else np.zeros(len(wrong))
    return wrong[np.lexsort((nearest, -arrays["score"][wrong]))]


def _neighbours(saved: SavedRun, positions: NDArray[np.int64]) -> list[list[Tile]]:
    """The training images at these positions, found by content; blank where one is gone."""
    pipeline = saved.pipeline()
    ids = pipeline.training_ids[positions.ravel() % len(pipeline.training_ids)]
    try:
        store, rows = saved.dataset().samples.store, find_rows(saved.dataset(), ids).tolist()
    except ImgclsError:  # the scored images may outlive the training images
        store, rows = np.empty(0), [-1] * len(ids)
    tiles = []
    for position, row in zip(positions.ravel().tolist(), rows, strict=True):
        known = pipeline.neighbour(position)
        image = None if row < 0 else store[row][:, :: -1 if known["mirrored"] else 1]
        state = " (gone)" if row < 0 else " (mirrored)" if known["mirrored"] else ""
        tiles.append(Tile(image, known["label"], known["path"] + state))
    each = positions.shape[1]
    return [tiles[start : start + each] for start in range(0, len(tiles), each)]
