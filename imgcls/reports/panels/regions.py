"""Which answer a model gives at each point of a plane."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.models.knn import Knn
from imgcls.pipeline import Pipeline
from imgcls.reports import charts
from imgcls.reports.charts import BLUE, GREEN, INK, MUTED, ORANGE, RED, SKY, chart_panel, shorten
from imgcls.reports.page import Panel
from imgcls.reports.panels.distances import stored_rows
from imgcls.reports.saved import SavedRun

_MOST_VALUES = 2**22  # in a sample of rows
_MOST_POINTS = 600
_POINTS_OF_A_CLASS = 60
_CLASSES_TO_CHOOSE_FROM = 10
_GRID, _SKETCH_GRID = 300, 140
_COLOURS = (BLUE, ORANGE, GREEN, RED, "#cc79a7", SKY, INK, "#b5a800", "#7b4fb5", MUTED, "#8c564b", "#e7298a")
_MARKERS = "os^Dv"


def decision_regions(saved: SavedRun) -> list[Panel]:
    pipeline = saved.pipeline()
    if pipeline.shape == (2,):
        return [_true_regions(saved)] if len(pipeline.classes) <= len(_COLOURS) else []
    return _sketched_regions(saved, knn) if isinstance(knn := pipeline.recipe.model, Knn) else []


def answers_on(pipeline: Pipeline, grid: NDArray[np.float64]) -> NDArray[np.int64]:
    """The model's label for each point of an H×W×2 grid."""
    points = grid.reshape(-1, 2)
    samples = Samples(points, np.zeros(len(points), np.uint64), np.arange(len(points)))
    return pipeline.predict(samples, keep="nothing").labels.reshape(grid.shape[:2])


def _true_regions(saved: SavedRun) -> Panel:
    pipeline, dataset, every = saved.pipeline(), saved.dataset(), saved.training_rows()
    rows = np.random.default_rng(0).permutation(every)[:_MOST_POINTS]
    points = dataset.samples.store[rows].astype(np.float64)
    numbers = {name: number for number, name in enumerate(pipeline.classes)}
    labels = np.array([numbers.get(dataset.classes[label], -1) for label in dataset.labels[rows]])
    grid = _grid_around(points, _GRID)
    figure, axes = charts.new_chart(3.9)
    marks = _draw(axes, grid, answers_on(pipeline, grid), points, labels, len(numbers))
    axes.set(xlabel="first value", ylabel="second value")
    charts.legend(figure, [(mark, shorten(name, 9)) for mark, name in zip(marks, numbers, strict=True)], 4)
    which = "all" if len(rows) == len(every) else f"{len(rows):,} of the"
    note = f"This very model's answer at every point, under {which} {len(every):,} training rows."
    return chart_panel("decision-regions", "Decision regions", figure, note)


def _sketched_regions(saved: SavedRun, knn: Knn) -> list[Panel]:
    chosen, points, labels = _three_classes(*stored_rows(saved.pipeline()))
    if len(chosen) < 2 or len(points) < 6:
        return []
    k, grid = min(knn.k if knn.k > 1 else 10, len(points) // 2), _grid_around(points, _SKETCH_GRID)
    power = 1 if knn.metric == "l1" else 2
    across, up = (
        np.abs(line[:, None] - points[:, n]) ** power for n, line in enumerate((grid[0, :, 0], grid[:, 0, 1]))
    )
    voters = labels[np.argpartition(up[:, None] + across, (0, k - 1))[:, :, :k]]

    figure = charts.new_figure(3.2)
    for axes, votes in zip(figure.subplots(1, 2), (1, k), strict=True):
        winners = (voters[:, :, :votes, None] == np.arange(len(chosen))).sum(axis=2).argmax(axis=2)
        marks = _draw(axes, grid, winners, points, labels, len(chosen))
        axes.set(title=f"k = {votes}", xticks=[], yticks=[], xlabel="component 1")
        axes.set_ylabel("component 2" if votes == 1 else "")
    names = [shorten(saved.pipeline().classes[label], 13) for label in chosen]
    charts.legend(figure, list(zip(marks, names, strict=True)))
    note = (
        f"{len(points)} training {saved.noun} on their first two principal components, voting by L{power} "
        "distance in that plane. It shows what k does; the model itself searches all dimensions."
    )
    return [chart_panel("decision-regions", "Decision regions", figure, note)]


def _grid_around(points: NDArray[np.float64], side: int) -> NDArray[np.float64]:
    """Side × side × 2, with the first value running across."""
    low, high = points.min(axis=0), points.max(axis=0)
    border = np.where(high > low, 0.06 * (high - low), 1.0)
    return np.stack(np.meshgrid(*np.linspace(low - border, high + border, side).T), axis=-1)


def _draw(
    axes: Axes,
    grid: NDArray[Any],
    answers: NDArray[Any],
    points: NDArray[Any],
    labels: NDArray[Any],
    count: int,
) -> Sequence[Line2D]:
    """Returns each class's mark."""
    (left, bottom), (right, top) = grid[0, 0], grid[-1, -1]
    shades = 1 - 0.25 * (1 - to_rgba_array(list(_COLOURS))[:, :3])
    axes.imshow(shades[answers], extent=(left, right, bottom, top), origin="lower", aspect="auto")
    axes.spines[:].set_visible(False)
    return [
        axes.plot(*points[labels == label].T, marker, ms=4.2, color=colour, mec="white", mew=0.4)[0]
        for label, colour, marker in zip(range(count), _COLOURS, itertools.cycle(_MARKERS), strict=False)
    ]


def _three_classes(stored: NDArray[Any], labels: NDArray[np.int64]) -> tuple[list[int], Any, Any]:
    """Up to three common classes that lie far apart, a sample of them in 2-D, and which each point is of."""
    counts = np.bincount(labels)
    common = np.argsort(-counts, kind="stable")[: min(_CLASSES_TO_CHOOSE_FROM, np.count_nonzero(counts))]
    each = min(_POINTS_OF_A_CLASS, max(8, _MOST_VALUES // (len(common) * stored.shape[1])))
    samples = {label: stored[np.flatnonzero(labels == label)[:each]] for label in sorted(common.tolist())}
    means = {label: rows.mean(axis=0, dtype=np.float64) for label, rows in samples.items()}
    gaps = {(a, b): float(np.linalg.norm(means[a] - means[b])) for a, b in itertools.combinations(samples, 2)}
    trios = itertools.combinations(samples, min(3, len(samples)))
    chosen = max(
        trios, key=lambda trio: min(map(gaps.__getitem__, itertools.combinations(trio, 2)), default=0)
    )
    rows = np.concatenate([samples[label] for label in chosen], dtype=np.float64)
    rows -= rows.mean(axis=0)
    energies, axes = np.linalg.eigh(rows @ rows.T)
    points = (axes * np.sqrt(np.maximum(energies, 0)))[:, :-3:-1]
    return list(chosen), points, np.repeat(np.arange(len(chosen)), [len(samples[label]) for label in chosen])
