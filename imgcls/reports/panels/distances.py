"""The distances that k-NN searches, as a picture."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.models.base import Fitted
from imgcls.models.knn import Knn
from imgcls.pipeline import Pipeline
from imgcls.reports import charts
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun, if_readable

_MOST_QUERIES, _MOST_COLUMNS = 500, 5000
_MOST_BYTES = _MOST_QUERIES * _MOST_COLUMNS * 3072  # that are compared; the course's matrix just fits
_MOST_NARROW, _MOST_DRAWN = 400, 1000  # columns that half a page and a whole one can show
_SHADES = 24  # more cannot be told apart, and would double the files


def distance_matrix(saved: SavedRun) -> list[Panel]:
    pipeline = saved.pipeline()
    if not isinstance(knn := pipeline.recipe.model, Knn):
        return []
    stored = stored_rows(pipeline)[0]
    share = math.sqrt(_MOST_BYTES / (_MOST_QUERIES * min(len(stored), _MOST_COLUMNS) * stored[0].nbytes))
    most_queries, most_columns = (math.ceil(most * min(share, 1)) for most in (_MOST_QUERIES, _MOST_COLUMNS))
    training, tested = stored[:most_columns], _test_rows(saved, most_queries)
    kind, queries = ("test", tested) if tested else ("training", Matrix.of(training[:most_queries]))
    distances = all_distances(knn, queries, training)
    if not tested:  # a blank row tells the factor between stored and true distances
        state = pipeline.preprocessing_state
        blank = Matrix.of(np.zeros((1, len(state["shift"])), np.float32))
        distances *= knn.search_space(pipeline.recipe.preprocessing.apply(state, blank))[1]

    step = math.ceil(len(training) / _MOST_DRAWN)
    starts = np.arange(0, len(training), step)
    drawn = np.add.reduceat(distances, starts, axis=1) / np.diff(starts, append=len(training))
    figure, axes = charts.new_chart(3.3) if len(training) <= _MOST_NARROW else charts.new_chart(3.6, 10)
    low, high = np.quantile(drawn, [0.005, 0.995])
    extent = (0, len(training), len(queries), 0)
    shades = colormaps["gray"].resampled(_SHADES)
    image = axes.imshow(drawn, shades, aspect="auto", vmin=low, vmax=high, extent=extent)
    metric = "cosine" if knn.metric == "cosine" else knn.metric.upper()
    label = "distance" if "metric" in knn.unused_options() else f"{metric} distance"
    bar = figure.colorbar(image, aspect=25, pad=0.015, fraction=0.05, label=label)
    bar.ax.yaxis.set_major_formatter(EngFormatter(sep="") if high >= 1e5 else "{x:,g}")
    axes.set(xlabel=f"training {saved.noun}", ylabel=f"{kind} {saved.noun}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.spines[:].set_visible(False)

    def some(count: int, split: str, total: int) -> str:
        return f"{'all' if count == total else 'the first'} {count:,} {split} {saved.noun}"

    note = (
        f"From {some(len(queries), kind, saved.record.data.rows['test'] if tested else len(stored))} to "
        f"{some(len(training), 'training', len(stored))}, in their own order. "
        "Dark is near; a bright row or column lies far from all the others."
    )
    if step > 1:
        note += f" Each pixel is the mean of {step} columns."
    return [charts.chart_panel("distances", "The distance matrix", figure, note)]


def all_distances(knn: Knn, queries: Matrix, training: NDArray[Any]) -> NDArray[np.float64]:
    """Queries × stored training rows, by the model's own search: every row is made a neighbour."""
    fitted = Fitted(
        {"rows": training, "labels": np.zeros(len(training), np.int64), "class_count": np.array(1)}
    )
    found = knn.model_copy(update={"k": len(training)}).predict(fitted, queries)
    assert found.neighbours is not None and found.distances is not None
    distances = np.empty_like(found.distances)
    np.put_along_axis(distances, found.neighbours, found.distances, axis=1)
    return distances


def stored_rows(pipeline: Pipeline) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """k-NN's training rows and labels, without mirrored copies. The rows stay on disk."""
    rows, labels = (np.asarray(pipeline.fitted.arrays[name]) for name in ("rows", "labels"))
    return rows[: len(pipeline.training_ids)], labels[: len(pipeline.training_ids)]


def _test_rows(saved: SavedRun, count: int) -> Matrix | None:
    """The first test rows as the model sees them, if that is cheap. Their labels play no part."""
    pipeline = saved.pipeline()
    if any(feature.caches_itself for feature in pipeline.recipe.features):
        return None
    dataset = if_readable(saved.dataset)
    if dataset and 0 < len(dataset.test) == saved.record.data.rows["test"]:
        return pipeline.transform(dataset.samples.select(dataset.test[:count]))
    return None
