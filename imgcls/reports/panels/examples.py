"""Single answers: the mistakes that a model was surest of, and the neighbours behind ordinary ones."""

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import Collection
from imgcls.data.identity import positions_of
from imgcls.evaluation.answers import Answers
from imgcls.models.base import ScoreKind
from imgcls.reports.galleries import gallery_panel
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun, Scored, if_readable
from imgcls.reports.tiles import Card, Tile
from imgcls.reports.wording import counted, placed
from imgcls.support.tables import Table

_MISTAKES = "The most confident mistakes"
_MOST_ALONE = 24
_MOST_WITH_NEIGHBOURS = 12
_QUERIES = 8
_NEIGHBOURS = 5


def mistakes(saved: SavedRun, scored: Scored) -> list[Panel]:
    answers = scored.evaluation.headline.answers
    wrong = answers.select(surest_first(answers))
    # A model that gives every image one answer with one score is no surer of any mistake.
    if not len(wrong.rows) or not (np.ptp(answers.predicted) or np.ptp(answers.score) or _voted(answers)):
        return []
    found, kept, rows = _still_there(saved, scored, wrong)
    most = _MOST_WITH_NEIGHBOURS if _voted(answers) else _MOST_ALONE
    # Other shots of one object would fill the gallery, so they wait for a place that is left.
    firsts = np.unique(kept.groups, return_index=True)[1]
    chosen = np.argsort(~np.isin(np.arange(len(rows)), firsts), kind="stable")[:most]
    shown, rows = kept.select(chosen), rows[chosen]
    note = (
        f"{len(rows)} of {counted(len(wrong.rows), 'mistakes')}: the true class, and then the model's answer."
    )
    if len(firsts) < len(kept.rows):
        note += " One of each group comes first."
    if lost := len(wrong.rows) - len(kept.rows):
        note += f" The data has changed, and has lost {lost:,} of the mistaken {saved.noun}."
    if saved.has_images:
        return [_gallery(f"{scored.name}-mistakes", _MISTAKES, note, saved, scored, found, shown, rows)]
    classes, kind = scored.evaluation.classes, saved.recipe().model.score_kind()
    listed = [
        [
            found.name_of(row),
            classes[shown.truth[n]],
            classes[shown.predicted[n]],
            _confidence(shown, n, kind),
        ]
        for n, row in enumerate(rows.tolist())
    ]
    return [
        Panel(_MISTAKES, note, table=Table(["row", "true class", "answer", "confidence"], listed), wide=True)
    ]


def neighbours(saved: SavedRun, scored: Scored) -> list[Panel]:
    answers = scored.evaluation.headline.answers
    if not (saved.has_images and _voted(answers)):
        return []
    found, kept, rows = _still_there(saved, scored, answers)
    chosen = np.linspace(0, len(rows), min(len(rows), _QUERIES), endpoint=False).astype(np.intp)
    note = f"{counted(len(chosen), f'{scored.label} images')}, evenly spaced, whether right or wrong."
    shown = kept.select(chosen)
    return [_gallery("neighbours", "Nearest neighbours", note, saved, scored, found, shown, rows[chosen])]


def surest_first(answers: Answers) -> NDArray[np.intp]:
    """The positions of the wrong answers. Votes often tie, and then the nearer neighbour is the surer."""
    sureness = [answers.score] if answers.probability is None else [answers.score, answers.probability]
    nearest = [] if answers.distances is None else [answers.distances[:, 0]]
    order = np.lexsort([*nearest, *(-column for column in sureness)])
    return order[~answers.right[order]]


def _voted(answers: Answers) -> bool:
    return answers.neighbours is not None


def _still_there(
    saved: SavedRun, scored: Scored, answers: Answers
) -> tuple[Collection, Answers, NDArray[np.intp]]:
    """The data, the answers whose images it still holds, and their rows. Of equal rows, the old one."""
    found = saved.images_of(scored)
    stored, were = found.samples.ids, np.minimum(answers.rows, len(found.labels) - 1)
    rows = np.where(stored[were] == answers.ids, were, positions_of(answers.ids, stored))
    if (rows < 0).all():
        raise saved.changed(scored.evaluation.source)
    return found, answers.select(rows >= 0), rows[rows >= 0]


def _gallery(
    name: str,
    title: str,
    note: str,
    saved: SavedRun,
    scored: Scored,
    found: Collection,
    answers: Answers,
    rows: NDArray[np.intp],
) -> Panel:
    classes, kind, cards = scored.evaluation.classes, saved.recipe().model.score_kind(), []
    for number, row in enumerate(rows.tolist()):
        path, answer = found.name_of(row), classes[answers.predicted[number]]
        tiles = [Tile.of(found.samples, row, source=path)]
        if answers.neighbours is not None:
            tiles += _training_tiles(saved, answers.neighbours[number, :_NEIGHBOURS])
        details = [_confidence(answers, number, kind), placed(scored.label, path)]
        details = [" · ".join(details)] if len(tiles) > _NEIGHBOURS else details
        wrong = "" if answers.right[number] else f"→ {answer}"
        cards.append(Card(tiles, classes[answers.truth[number]], wrong, details))
    if not _voted(answers):
        return gallery_panel(name, title, cards, note, size=104, large=225)
    note += " Each framed image is followed by its nearest training images."
    return gallery_panel(name, title, cards, note, size=68, large=155, marks_first=True)


def _confidence(answers: Answers, position: int, kind: ScoreKind) -> str:
    score = answers.score[position]
    if answers.distances is not None and answers.distances.shape[1] == 1:
        return f"distance {answers.distances[position, 0]:,.5g}"
    if kind == "votes":
        return f"{score:.0%} of the vote"
    if answers.probability is not None:
        return f"{answers.probability[position]:.1%} sure"
    return f"{score:.1%} sure" if kind == "probabilities" else f"score {score:.3g}"


def _training_tiles(saved: SavedRun, positions: NDArray[np.int64]) -> list[Tile]:
    """The training images at these positions, found by content; blank where one is gone."""
    pipeline, dataset = saved.pipeline(), if_readable(saved.dataset)  # scored images may outlive these
    ids, tiles = pipeline.training_ids[positions % len(pipeline.training_ids)], []
    for position, wanted in zip(positions.tolist(), ids, strict=True):
        known = pipeline.neighbour(position)
        if dataset and len(rows := np.flatnonzero(dataset.samples.ids == wanted)):
            source = known.path + " (mirrored)" * known.mirrored
            tiles.append(Tile.of(dataset.samples, int(rows[0]), known.label, source, known.mirrored))
        else:
            tiles.append(Tile(None, known.label, f"{known.path} (gone)"))
    return tiles
