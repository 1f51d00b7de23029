"""What a model learned: its curves, and its weights as pictures."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from imgcls.features.patches import Patches
from imgcls.features.pixels import Pixels
from imgcls.features.table import row_layout
from imgcls.pipeline import Pipeline
from imgcls.reports.charts import BLUE, ORANGE, as_percent, chart_panel, legend, new_chart
from imgcls.reports.galleries import as_picture, gallery_panel
from imgcls.reports.page import Panel
from imgcls.reports.panels.data import MOST_CLASSES, first_classes
from imgcls.reports.saved import SavedRun
from imgcls.reports.tiles import Card, Tile

_MOST_FILTERS = 96
_MOST_MARKERS = 40
_ACCURACIES = {
    "train_accuracy": ("training", BLUE, "-"),
    "validation_accuracy": ("validation", ORANGE, "-"),
    "stopping_accuracy": ("held out", ORANGE, "--"),
}


def curves(saved: SavedRun) -> list[Panel]:
    history = {
        name: np.array(column, float) for name, column in (saved.pipeline().fitted.history or {}).items()
    }
    tracked = {name: column for name, column in history.items() if np.isfinite(column).any()}
    if not tracked:
        return []
    clock = next((n for n in ("epoch", "step") if n in tracked and (np.diff(tracked[n]) > 0).all()), "record")
    times = tracked.get(clock, np.arange(1.0, len(next(iter(tracked.values()))) + 1))

    def chart(label: str, lines: dict[str, tuple[str, str, str]]) -> Any:
        figure, axes = new_chart(2.8)
        entries = []
        for name, (legend_name, colour, dashes) in lines.items():
            known = np.isfinite(tracked[name])
            marker = "o" if known.sum() <= _MOST_MARKERS else ""
            (line,) = axes.plot(times[known], tracked[name][known], dashes, color=colour, marker=marker, ms=3)
            entries.append((line, legend_name))
        axes.set(xlabel=clock, ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
        return figure, axes, entries

    panels = []
    if "loss" in tracked:
        figure, axes, _ = chart("loss", {"loss": ("", BLUE, "-")})
        losses = tracked["loss"][np.isfinite(tracked["loss"])]
        if 0 < 30 * losses.min() < losses.max():
            axes.set(yscale="log", ylabel="loss (log scale)")
            axes.yaxis.set_major_locator(
                LogLocator(subs=(1, 3) if losses.max() < 1e3 * losses.min() else (1,))
            )
            axes.yaxis.set_major_formatter(FuncFormatter(lambda loss, _: f"{loss:g}"))
            axes.yaxis.set_minor_formatter(NullFormatter())
        note = f"On the training rows: from {losses[0]:.4g} to {losses[-1]:.4g}."
        panels.append(chart_panel("loss", "Loss during training", figure, note))
    if lines := {name: style for name, style in _ACCURACIES.items() if name in tracked}:
        figure, axes, entries = chart("accuracy", lines)
        as_percent(axes.yaxis)
        legend(figure, entries)
        note = "On rows that the model learns from, so expect less on new ones."
        if "stopping_accuracy" in lines:
            note = "The held-out rows are a slice of the training rows, kept for early stopping."
        panels.append(chart_panel("accuracy", "Accuracy during training", figure, note))
    return panels


def weight_pictures(saved: SavedRun) -> list[Panel]:
    """A linear model's class templates, or a net's first-layer filters."""
    pipeline = saved.pipeline()
    filters = pipeline.recipe.model.filters(pipeline.fitted)
    if not saved.has_images or filters is None or Pixels() not in pipeline.recipe.features:
        return []
    weights = filters.weights
    reading = "Grey is zero; a bright pixel raises the {0}, and a dark one lowers it."
    if filters.per_class:
        pictures = on_pixels(pipeline, weights[:, :MOST_CLASSES])
        cards = [
            Card([Tile(as_picture(p))], name) for p, name in zip(pictures, pipeline.classes, strict=False)
        ]
        note = f"Each class's weights as an image. {reading.format('score')}"
        note += first_classes(len(cards), len(pipeline.classes))
        return [gallery_panel("templates", "Class templates", cards, note, size=84)]
    strongest = weights[:, :_MOST_FILTERS]
    pictures = strongest.T.reshape(-1, *filters.shape) if filters.shape else on_pixels(pipeline, strongest)
    cards = [Card([Tile(as_picture(picture))]) for picture in pictures]
    which = "all" if len(cards) == weights.shape[1] else f"the strongest {len(cards)} of"
    note = f"The weights of {which} {weights.shape[1]:,} hidden units. {reading.format('response')}"
    return [gallery_panel("filters", "First-layer filters", cards, note, size=52)]


def on_pixels(pipeline: Pipeline, weights: NDArray[Any]) -> NDArray[Any]:
    """Width × N weights on preprocessed rows, as N×H×W×C weights on raw pixels: scale · (projection @ W)."""
    recipe, state = pipeline.recipe, pipeline.preprocessing_state
    before = recipe.features.index(Pixels())
    start = (
        row_layout(recipe.features[:before], pipeline.feature_states[:before], pipeline.shape)[0]
        if before
        else 0
    )
    columns = slice(start, start + math.prod(pipeline.shape))
    weights = weights[:-1] if recipe.preprocessing.bias_trick else weights
    weights = state["projection"][columns] @ weights if recipe.preprocessing.pca else weights[columns]
    return np.asarray((weights * state["scale"][columns, None]).T.reshape(-1, *pipeline.shape))


def patch_dictionary(saved: SavedRun) -> list[Panel]:
    pipeline = saved.pipeline()
    for feature, state in zip(pipeline.recipe.features, pipeline.feature_states, strict=True):
        if isinstance(feature, Patches):
            filters = state["filters"]
            cards = [Card([Tile(as_picture(patch.astype(float)))]) for patch in filters[:_MOST_FILTERS]]
            which = "All" if len(cards) == len(filters) else f"The first {len(cards)} of"
            note = f"{which} {len(filters):,} filters, learned without labels from the training images."
            return [gallery_panel("patches", "The patch dictionary", cards, note, size=40)]
    return []
