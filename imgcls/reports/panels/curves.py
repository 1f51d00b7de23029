"""How training went."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from imgcls.reports.charts import BLUE, GREEN, INK, ORANGE, RED, as_percent, chart_panel, legend, new_chart
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun

Columns = Mapping[str, NDArray[np.float64]]
Lines = Mapping[str, tuple[str, str, str]]
"""For each column of a history: its name in the legend, its colour and its dashes."""

_MOST_MARKERS = 40
_LOSS: Lines = {"loss": ("loss", BLUE, "-")}
_PARTS: Lines = {
    "loss": ("loss", INK, "-"),
    "data_loss": ("data loss", BLUE, "--"),
    "penalty": ("penalty", GREEN, ":"),
}
_ACCURACIES: Lines = {
    "train_accuracy": ("training", BLUE, "-"),
    "validation_accuracy": ("validation", ORANGE, "-"),
    "stopping_accuracy": ("held out", GREEN, "--"),
}


def curves(saved: SavedRun) -> list[Panel]:
    history = saved.pipeline().fitted.history if saved.run.has_model else saved.run.diverged_history()
    columns = {name: np.array(column, float) for name, column in (history or {}).items()}
    tracked = {name: column for name, column in columns.items() if np.isfinite(column).any()}
    panels = [_loss(tracked, diverged=not saved.run.has_model)] if "loss" in tracked else []
    return [*panels, _accuracy(tracked)] if tracked.keys() & _ACCURACIES else panels


def _loss(tracked: Columns, diverged: bool) -> Panel:
    penalised = "penalty" in tracked and (tracked["penalty"] > 0).any()
    figure, axes = _chart(tracked, _PARTS if penalised else _LOSS, "loss")
    losses = tracked["loss"][np.isfinite(tracked["loss"])]
    if 0 < 30 * losses.min() < losses.max():
        axes.set(yscale="log", ylabel="loss (log scale)")
        axes.set_ylim(bottom=max(axes.get_ylim()[0], losses.min() / 30))  # a penalty starts near zero
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 1e3 * low else (1,), numticks=7))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda loss, _: f"{loss:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    last = f"{losses[-1]:.4g}"
    if diverged and (overflowed := ~np.isfinite(tracked["loss"])).any():
        times, last = _clock(tracked)[1][overflowed], "infinity (×)"
        axes.plot(times, [0.96] * len(times), "x", color=RED, transform=axes.get_xaxis_transform())
    note = f"On the training rows: from {losses[0]:.4g} to {last}."
    if penalised:
        note += " It is the data loss plus the penalty on the weights."
    if diverged:
        note += " There the fit diverged, and was stopped."
    return chart_panel("loss", "Loss during training", figure, note)


def _accuracy(tracked: Columns) -> Panel:
    figure, axes = _chart(tracked, _ACCURACIES, "accuracy")
    as_percent(axes.yaxis)
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.005 + 0.02 * (1 - axes.get_ylim()[0])))
    note = "The model learns from the training rows, so expect less on new ones."
    if "validation_accuracy" in tracked:
        note = "A training curve that pulls away from the validation curve is overfitting."
    if "stopping_accuracy" in tracked:
        note += " The held-out rows are a slice of the training rows, kept for early stopping."
    return chart_panel("accuracy", "Accuracy during training", figure, note)


def _clock(tracked: Columns) -> tuple[str, NDArray[np.float64]]:
    clock = next((n for n in ("epoch", "step") if n in tracked and (np.diff(tracked[n]) > 0).all()), "record")
    return clock, tracked.get(clock, np.arange(1.0, len(next(iter(tracked.values()))) + 1))


def _chart(tracked: Columns, lines: Lines, label: str) -> tuple[Figure, Axes]:
    clock, times = _clock(tracked)
    figure, axes = new_chart(2.8)
    entries: list[tuple[Any, str]] = []
    for name, (title, colour, dashes) in lines.items():
        if name in tracked:
            known = np.isfinite(tracked[name])
            marker = "o" if known.sum() <= _MOST_MARKERS else ""
            (line,) = axes.plot(times[known], tracked[name][known], dashes, color=colour, marker=marker, ms=3)
            entries.append((line, title))
    axes.set(xlabel=clock, ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    if lines is not _LOSS:
        legend(figure, entries)
    return figure, axes
