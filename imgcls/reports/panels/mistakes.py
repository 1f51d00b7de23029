"""The wrong answers that a model was surest of."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError
from imgcls.models.base import Model
from imgcls.models.majority import Majority
from imgcls.reports.galleries import gallery_panel
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun, Scored, find_rows
from imgcls.reports.tiles import Card, Tile
from imgcls.reports.wording import counted
from imgcls.support.tables import Table

_TITLE = "The most confident mistakes"
_MOST_ALONE = 24
_MOST_WITH_NEIGHBOURS = 12
_NEIGHBOURS = 5


def mistakes(saved: SavedRun, scored: Scored) -> list[Panel]:
    model, classes = saved.recipe().model, scored.summary["classes"]
    arrays = saved.evaluation(scored).answers.arrays()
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
    listed = [
        (
            dataset.name_of(row),
            *(classes[arrays[key][position]] for key in ("truth", "predicted")),
            _confidence(model, arrays, position),
        )
        for position, row in zip(shown.tolist(), rows.tolist(), strict=True)
    ]
    note = f"{len(rows)} of {counted(len(wrong), 'mistakes')}: the true class, and then the model's answer."
    if not present.all():
        note += f" The data has changed, and has lost {(~present).sum():,} of the mistaken {saved.noun}."
    if not saved.has_images:
        return [
            Panel(_TITLE, note, table=Table(["row", "true class", "answer", "confidence"], listed), wide=True)
        ]

    neighbours = _neighbours(saved, arrays["neighbours"][shown, :_NEIGHBOURS]) if voted else [[]] * len(rows)
    cards = []
    for (name, truth, answer, sure), row, beside in zip(listed, rows, neighbours, strict=True):
        details = [f"{sure} · {name}"] if len(beside) == _NEIGHBOURS else [sure, name]
        tiles = [Tile.of(dataset.samples, row, source=name), *beside]
        cards.append(Card(tiles, truth, f"→ {answer}", details))
    if voted:
        note += " Each framed image is followed by its nearest training images."
    size = 68 if voted else 104
    return [
        gallery_panel(
            f"{scored.name}-mistakes", _TITLE, cards, note, size=size, large=2 * size, marks_first=voted
        )
    ]


def _confidence(model: Model, arrays: Mapping[str, NDArray[Any]], position: int) -> str:
    score = arrays["score"][position]
    if "distances" not in arrays:
        probable = model.score_kind() == "probabilities"
        return f"{score:.1%} sure" if probable else f"score {score:.3g}"
    distances = arrays["distances"][position]
    return f"{score:.0%} of the vote" if len(distances) > 1 else f"distance {distances[0]:,.5g}"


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
        image = None if row < 0 else store[row][:, :: -1 if known.mirrored else 1]
        state = " (gone)" if row < 0 else " (mirrored)" if known.mirrored else ""
        tiles.append(Tile(image, known.label, known.path + state))
    each = positions.shape[1]
    return [tiles[start : start + each] for start in range(0, len(tiles), each)]
