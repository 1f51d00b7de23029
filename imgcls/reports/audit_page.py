"""An audit as one page to review: suspects beside examples of both classes, leaks, copies and outliers."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from imgcls.data.dataset import SPLITS
from imgcls.evaluation.tables import COUNT
from imgcls.experiments.audit.findings import Audit, Kind, Problem, repeated
from imgcls.reports.galleries import gallery_panel
from imgcls.reports.page import Notice, Page, Panel, Section, Stat
from imgcls.reports.tiles import Card, Tile
from imgcls.rundir import RUNS, slug
from imgcls.support.cache import cache_dir, content_key
from imgcls.support.files import write_text
from imgcls.support.tables import Table

_MOST_SUSPECTS, _MOST_CARDS, _MOST_TILES, _MOST_LINES = 60, 24, 4, 200
_MOST_SIZES = 8
_SECTIONS: dict[str, dict[Kind, str]] = {
    "Labels": {
        "likely_wrong_label": "Likeliest first. Each suspect is framed, beside a typical image of its label "
        "and one of the suggested class. Judge by eye: some will be right.",
        "conflicting_labels": "One picture has several labels.",
    },
    "Leaks and copies": {
        "leak": "These lie in more than one split, which flatters the score.",
        "duplicate": "Identical pictures. They stay together in the splits and folds that imgcls draws.",
        "near_duplicate": "One picture, resized, shifted, cropped or recoloured. These stay together too.",
    },
    "Odd images": {
        "outlier": "Unlike all the others, strangest first.",
        "blank": "There is nothing in these to learn from.",
    },
    "Files and classes": {
        "too_few_classes": "",
        "unreadable": "Other commands stop at these, unless told to skip them.",
        "unlabelled": "These are left out.",
        "similar_class_names": "These may be one class, spelt in two ways.",
        "untrained_class": "",
    },
}


def write_audit_page(audit: Audit, out: Path | None = None) -> Path:
    """Into `out`, or else over the last page about this source."""
    path = (out or _usual_folder(audit.source)) / "index.html"
    write_text(path, _page(audit).html())
    return path


def _usual_folder(source: str) -> Path:
    """Hidden, so that it is not taken for a run, and never inside the user's data."""
    unfit = RUNS.resolve().is_relative_to(Path(source).resolve()) or not os.access(".", os.W_OK)
    root = cache_dir() / "checks" if unfit else RUNS / ".checks"
    return root / f"{slug(Path(source).name)}-{content_key(source)[:8]}"


def _page(audit: Audit) -> Page:
    sections = [
        Section(title, panels=[_panel(audit, k, note) for k, note in kinds.items() if audit.of_kind(k)])
        for title, kinds in _SECTIONS.items()
    ]
    contents = [Panel("Classes", table=audit.table_of(audit.classes()))]
    if sizes := audit.sizes()[:_MOST_SIZES]:
        contents.append(Panel("Commonest sizes", table=Table.of(sizes, dict.fromkeys(sizes[0], COUNT))))
    notices = [Notice(note) for note in filter(None, (audit.unexamined, *audit.notes))]
    if not (audit.problems or audit.unexamined):
        notices.insert(0, Notice("No problems found.", good=True))
    tally = [f"{title}: {count:,}" for title, count in Counter(p.title for p in audit.problems).items()]
    what = "Images" if audit.found.samples.are_images else "Rows"
    stats = [
        Stat("Problems", f"{len(audit.problems):,}", " · ".join(tally)),
        Stat(what, f"{len(audit.groups):,}", f"in {len(np.unique(audit.groups)):,} groups"),
        Stat("Classes", f"{len(audit.found.classes):,}"),
    ]
    sections.append(Section("What it holds", panels=contents + _lookalikes(audit)))
    return Page(f"Check of {Path(audit.source).name}", audit.source, stats, notices, sections)


def _panel(audit: Audit, kind: Kind, note: str) -> Panel:
    problems, are_suspects = audit.of_kind(kind), kind == "likely_wrong_label"
    title, pictured = (
        f"{problems[0].title}: {len(problems):,}",
        audit.found.samples.are_images and problems[0].rows,
    )
    most = _MOST_LINES if not pictured else _MOST_SUSPECTS if are_suspects else _MOST_CARDS
    if len(problems) > most:
        note += f" The first {most} are here; --json and --manifest list them all."
    if not pictured:
        lines = [(", ".join(_shortened(audit.paths(p))), p.detail) for p in problems[:most]]
        return Panel(title, note, table=Table(("path", "problem"), lines), wide=True)
    cards = [_suspect(audit, p) if are_suspects else _card(audit, p.rows, p.detail) for p in problems[:most]]
    return gallery_panel("", title, cards, note, size=68, large=140, marks_first=are_suspects)


def _suspect(audit: Audit, problem: Problem) -> Card:
    (row,), found = problem.rows, audit.found
    labels = int(found.labels[row]), int(problem.suggested or 0)
    tiles = [_tile(audit, row, "this image")]
    for label in labels:
        examples = [other for other in audit.typical.get(label, ()) if other != row]
        tiles += [_tile(audit, other, found.classes[label]) for other in examples[:1]]
    given, suggested = (found.classes[label] for label in labels)
    return Card(tiles, f"labelled {given}", f"looks like {suggested}", audit.paths(problem))


def _card(audit: Audit, rows: Sequence[int], heading: str) -> Card:
    """One row of each split and label comes first, so that what differs is in view."""
    found = audit.found
    firsts = {(found.splits[row], found.labels[row]): row for row in reversed(rows)}
    rows = list(dict.fromkeys([*sorted(firsts.values()), *rows]))
    divided = len({split for split, _ in firsts}) > 1
    tiles = [
        _tile(audit, row, f"{SPLITS[found.splits[row]]}: " * divided + found.classes[found.labels[row]])
        for row in rows[:_MOST_TILES]
    ]
    return Card(tiles, heading, details=_shortened(list(map(found.name_of, rows))))


def _lookalikes(audit: Audit) -> list[Panel]:
    groups = [rows for rows in repeated(audit.groups) if np.ptp(audit.copies[list(rows)])]
    if not groups:
        return []
    groups.sort(key=lambda rows: (not np.ptp(audit.found.splits[list(rows)]), -len(rows)))
    cards = [_card(audit, rows, f"{len(rows):,} images") for rows in groups[: _MOST_CARDS // 2]]
    note = (
        "These seem to show one object or scene, which is no fault. Any that span splits come first, and "
        "then the largest. If they are independent, add --set data.grouping=copies."
    )
    return [gallery_panel("", f"Groups of look-alikes: {len(groups):,}", cards, note, size=68, large=110)]


def _tile(audit: Audit, row: int, caption: str) -> Tile:
    return Tile.of(audit.found.samples, row, caption, audit.found.name_of(row))


def _shortened(paths: list[str]) -> list[str]:
    return paths[:_MOST_TILES] + [f"and {len(paths) - _MOST_TILES:,} more"] * (len(paths) > _MOST_TILES)
