"""What a model makes of the images: which labels it doubts, and which images are like no others."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.dataset import Dataset
from imgcls.data.notices import some_of
from imgcls.experiments.audit.findings import Problem, Verdict
from imgcls.experiments.audit.label_noise import judge_by_folds
from imgcls.experiments.audit.outliers import outliers
from imgcls.features.embedding import Embedding
from imgcls.features.table import feature_table, fit_features
from imgcls.support.progress import say
from imgcls.support.threads import map_threads, spans

_LEAST_AGREEMENT = 0.4
_CLEAR_LEAD = 0.02
_SIDE = 16
_BLOCK_VALUES = 2**21
_LONG_SECONDS = 120


@dataclass(frozen=True)
class Examination:
    unexamined: str | None
    """Why the labels were not examined, if they were not."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    typical: dict[int, list[int]] = field(default_factory=dict)


def examine(dataset: Dataset, without_embeddings: str | None) -> Examination:
    """Of the training rows. `without_embeddings` is the reason, if the network is not to be used."""
    rows, samples = dataset.train, dataset.samples.select(dataset.train)
    if len(np.unique(dataset.labels[rows])) < 2:
        return Examination("The labels were not examined: that takes two classes.")
    vectors, unexamined, problems = None, None, []
    if not samples.are_images:
        vectors = samples.read()
    elif not without_embeddings:
        try:
            vectors = _embeddings(samples)
        except ImgclsError as failure:
            without_embeddings = f"there are no embeddings. {failure}"
            say(f"Going on without embeddings. {failure}")
        else:
            problems = [
                Problem("outlier", f"{share:.0%} as like its neighbours as is usual", (int(rows[at]),))
                for at, share in outliers(vectors, dataset.groups[rows]).items()
            ]
    if vectors is None:
        vectors = _thumbnails(samples)
        unexamined = f"The labels were not examined, beyond a look at the pixels: {without_embeddings}"

    # An outlier belongs to no class, so no other label would put it right.
    places = np.flatnonzero(~np.isin(rows, [problem.rows[0] for problem in problems]))
    found = replace(
        dataset.found,
        samples=Samples(vectors, samples.ids[rows], np.arange(len(rows))),
        labels=dataset.labels[rows],
    )
    judged = replace(dataset, found=found, groups=dataset.groups[rows], train=places)
    verdict, names = _verdict(judged, samples.are_images, not unexamined), dataset.classes
    if verdict.agreement < _LEAST_AGREEMENT:
        cause = (
            "there are too few distinct images of each class"
            if verdict.unjudged
            else "a model cannot tell these classes apart well enough. Many labels may be wrong, or the "
            "differences too fine"
        )
        return Examination(unexamined or f"The labels were not examined: {cause}.", problems)
    for at, label in verdict.suspects.items():
        detail = f"labelled {names[found.labels[at]]}, but looks like {names[label]}"
        problems.append(Problem("likely_wrong_label", detail, (int(rows[at]),), suggested=label))
    notes = []
    if verdict.unjudged:
        unjudged = some_of([names[label] for label in verdict.unjudged])
        notes.append(f"Too small or too seldom recognised for their labels to be judged: {unjudged}.")
    return Examination(unexamined, problems, notes, {k: rows[v].tolist() for k, v in verdict.typical.items()})


def _verdict(dataset: Dataset, are_images: bool, are_features: bool) -> Verdict:
    """Embeddings go by folds, and pixels by neighbours. A user's vectors may be either, so both are tried."""
    verdict = judge_by_folds(dataset, _LEAST_AGREEMENT) if are_features else Verdict(-1)
    if are_images and are_features:
        return verdict
    from imgcls.experiments.audit.neighbours import judge_by_neighbours  # it loads Numba

    other = judge_by_neighbours(dataset, _LEAST_AGREEMENT)
    return other if other.agreement > verdict.agreement + _CLEAR_LEAD else verdict


def _embeddings(samples: Samples) -> NDArray[np.float32]:
    embedding = Embedding().resolved(samples.shape)
    embedding.require_available()
    if (seconds := embedding.seconds_needed(samples)) > 0:
        wait = f"{seconds / 60:,.0f} min" if seconds > _LONG_SECONDS else f"{max(1, seconds):.0f} s"
        say(
            f"Embedding the images to examine their labels will take about {wait}. They are cached, and "
            "`imgcls baseline` uses them too. To do without, add --no-embeddings."
        )
    return feature_table([embedding], fit_features([embedding], samples, 0), [samples], keep="vectors").raw()


def _thumbnails(samples: Samples) -> NDArray[np.uint8]:
    """A row for each image: its means over a grid of at most 16×16 cells."""
    height, width, _ = samples.shape
    down, across = _averaging(height), _averaging(width)

    def shrink(span: slice) -> NDArray[Any]:
        images = samples.select(span).read()
        rows = down @ images.reshape(len(images), height, -1).astype(np.float32)
        cells = across @ rows.reshape(len(images), len(down), width, -1)
        return np.asarray(np.rint(cells), np.uint8).reshape(len(images), -1)

    size = max(1, _BLOCK_VALUES // (height * width * 3))
    return np.concatenate(map_threads(shrink, spans(len(samples), size)))


def _averaging(length: int) -> NDArray[np.float32]:
    cells = min(length, _SIDE)
    member = np.arange(length) * cells // length == np.arange(cells)[:, None]
    return np.asarray(member / member.sum(axis=1, keepdims=True), np.float32)
