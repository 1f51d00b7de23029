"""How k-NN sees the data, shown on a small sample of the rows that the run saved."""

import itertools
from contextlib import suppress
from typing import Any, cast

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist

from imgcls.core.errors import ImgclsError
from imgcls.core.matrix import Matrix
from imgcls.features.embedding import Embedding
from imgcls.models.knn import Knn
from imgcls.reports import charts
from imgcls.reports.charts import BLUE, GREEN, ORANGE, chart_panel, shorten
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun

_MOST_VALUES = 2**22  # in a sample of rows
_MOST_COLUMNS, _MOST_QUERIES = 300, 100
_MOST_POINTS = 60  # of each class
_CLASSES_TO_CHOOSE_FROM = 10
_GRID = 200
_METRICS = {"l1": "cityblock", "l2": "euclidean", "cosine": "cosine"}
_CLASS_STYLES = ((BLUE, "#c4def0", "o"), (ORANGE, "#fbe7bb", "s"), (GREEN, "#c2e8dc", "^"))


def distance_matrix(saved: SavedRun) -> list[Panel]:
    pipeline = saved.pipeline()
    knn, stored, labels = _stored(saved)
    count = min(len(stored), _MOST_COLUMNS, max(12, _MOST_VALUES // stored.shape[1]))
    columns = np.argsort(labels[:count], kind="stable")
    training = stored[:count][columns]
    tested = _test_rows(saved, min(_MOST_QUERIES, count))
    # With no test rows at hand, a blank row still tells the factor between stored and true distances.
    state = pipeline.preprocessing_state
    blank = pipeline.recipe.preprocessing.apply(
        state, Matrix.of(np.zeros((1, len(state["shift"])), np.float32))
    )
    searched, factor = knn.search_space(tested or blank)
    kind, queries = ("test", searched.raw()) if tested else ("training", training)
    distances = factor * np.nan_to_num(cdist(queries, training, _METRICS[knn.metric]), nan=1.0)

    figure, axes = charts.new_chart(3.3)
    low, high = np.quantile(distances, [0.005, 0.995])
    image = axes.imshow(distances, cmap="cividis", aspect="auto", vmin=low, vmax=high)
    metric = "cosine" if knn.metric == "cosine" else knn.metric.upper()
    bar = figure.colorbar(image, location="top", aspect=35, label=f"{metric} distance")

    bar.ax.xaxis.set_major_formatter(EngFormatter(sep="") if high >= 1e5 else "{x:,g}")
    axes.set(xlabel=f"training {saved.noun}, by class", ylabel=f"{kind} {saved.noun}")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    present, starts, sizes = np.unique(labels[columns], return_index=True, return_counts=True)
    named = sizes >= count / 20
    names = [shorten(pipeline.classes[label], 11) for label in present[named]]
    turn: dict[str, Any] = {"rotation": 40, "rotation_mode": "anchor", "ha": "right"}
    axes.set_xticks((starts + sizes / 2 - 0.5)[named], names, **(turn if len("".join(names)) > 20 else {}))
    axes.spines[:].set_visible(False)
    note = (
        f"The first {len(queries)} {kind} {saved.noun} against the first {count} training {saved.noun}. "
        "Dark is near; a bright line is one that lies far from all the others."
    )
    return [chart_panel("distances", "The distance matrix", figure, note)]


def decision_regions(saved: SavedRun) -> list[Panel]:
    knn, stored, labels = _stored(saved)
    chosen, points, classes = _three_classes(stored, labels)
    if len(chosen) < 2 or len(points) < 6:
        return []
    k = min(knn.k if knn.k > 1 else 10, len(points) // 2)
    low, high = points.min(axis=0), points.max(axis=0)
    border = 0.06 * (high - low).max() or 1.0
    low, high = low - border, high + border
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _GRID).T), axis=-1)
    voters = classes[KDTree(points).query(grid, k)[1]]

    figure = charts.new_figure(3.2)
    styles = _CLASS_STYLES[: len(chosen)]
    shades = ListedColormap([shade for _, shade, _ in styles])
    for axes, votes in zip(figure.subplots(1, 2), (1, k), strict=True):
        winners = (voters[:, :, :votes, None] == np.arange(len(chosen))).sum(axis=2).argmax(axis=2)
        extent = (low[0], high[0], low[1], high[1])
        axes.imshow(
            winners, shades, vmin=0, vmax=len(chosen) - 1, extent=extent, origin="lower", aspect="auto"
        )
        marks = [
            axes.plot(*points[classes == number].T, marker, ms=4.2, color=colour, mec="white", mew=0.4)[0]
            for number, (colour, _, marker) in enumerate(styles)
        ]
        axes.set(title=f"k = {votes}", xticks=[], yticks=[], xlabel="component 1")
        axes.set_ylabel("component 2" if votes == 1 else "")
        axes.spines[:].set_visible(False)
    names = [shorten(saved.pipeline().classes[label], 13) for label in chosen]
    charts.legend(figure, list(zip(marks, names, strict=True)))
    note = (
        f"{len(points)} training {saved.noun} on their first two principal components, voting by L2 distance "
        "in that plane. It shows what k does; the model itself searches all dimensions."
    )
    return [chart_panel("decision-regions", "Decision regions", figure, note)]


def _stored(saved: SavedRun) -> tuple[Knn, NDArray[Any], NDArray[np.int64]]:
    """The model, and its training rows and labels without mirrored copies. The rows stay on disk."""
    pipeline = saved.pipeline()
    rows, labels = (np.asarray(pipeline.fitted.arrays[name]) for name in ("rows", "labels"))
    count = len(pipeline.training_ids)
    return cast(Knn, pipeline.recipe.model), rows[:count], labels[:count]


def _test_rows(saved: SavedRun, count: int) -> Matrix | None:
    """The first test rows as the model sees them, if that is cheap. Their labels play no part."""
    pipeline = saved.pipeline()
    if not any(isinstance(feature, Embedding) for feature in pipeline.recipe.features):
        with suppress(ImgclsError):
            dataset = saved.dataset()
            if len(dataset.test) and saved.data_is_unchanged():
                return pipeline.transform(dataset.samples.select(dataset.test[:count]))
    return None


def _three_classes(stored: NDArray[Any], labels: NDArray[np.int64]) -> tuple[list[int], Any, Any]:
    """Up to three common classes that lie far apart, a sample of them in 2-D, and which each point is of."""
    counts = np.bincount(labels)
    common = np.argsort(-counts, kind="stable")[: min(_CLASSES_TO_CHOOSE_FROM, np.count_nonzero(counts))]
    each = min(_MOST_POINTS, max(8, _MOST_VALUES // (len(common) * stored.shape[1])))
    samples = {label: stored[np.flatnonzero(labels == label)[:each]] for label in sorted(common.tolist())}
    means = {label: rows.mean(axis=0, dtype=np.float64) for label, rows in samples.items()}
    trios = itertools.combinations(samples, min(3, len(samples)))
    chosen = max(trios, key=lambda trio: pdist([means[label] for label in trio]).min(initial=np.inf))
    rows = np.concatenate([samples[label] for label in chosen], dtype=np.float64)
    rows -= rows.mean(axis=0)
    energies, axes = np.linalg.eigh(rows @ rows.T)
    points = (axes * np.sqrt(np.maximum(energies, 0)))[:, :-3:-1]
    return list(chosen), points, np.repeat(np.arange(len(chosen)), [len(samples[label]) for label in chosen])
