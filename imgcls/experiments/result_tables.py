"""Results as tables: the same ones go to the terminal, the run folder and the report."""

from collections.abc import Mapping
from typing import Any

from imgcls.support.tables import Table

Result = Mapping[str, Any]

PERCENT = "{:.1%}"
COUNT = "{:,}"


def class_table(evaluation: Result) -> Table:
    formats = {
        "class": "{}",
        "correct": COUNT,
        "total": COUNT,
        "recall": PERCENT,
        "precision": PERCENT,
        "f1": PERCENT,
    }
    return Table.of(evaluation["per_class"], formats)


def confusion_table(evaluation: Result) -> Table:
    classes = evaluation["classes"]
    rows = [[name, *counts] for name, counts in zip(classes, evaluation["confusion"], strict=True)]
    return Table(["true class", *classes], rows, caption="Each column is a predicted class.")


def sweep_table(sweep: Result) -> Table:
    candidates = sweep["candidates"]
    keys = list(dict.fromkeys(key for candidate in candidates for key in candidate["params"]))
    count = len(candidates[0]["fold_accuracies"])
    folds = [f"fold {number + 1}" for number in range(count)] if count > 1 else []
    scores = [*folds, "mean", "std"] if folds else ["validation"]
    best = candidates.index(sweep["best"])
    rows = [
        [
            *(setting_cell(candidate["params"].get(key, "")) for key in keys),
            *(
                [*candidate["fold_accuracies"], candidate["mean"], candidate["std"]]
                if folds
                else [candidate["mean"]]
            ),
            "diverged" if candidate["diverged"] else "best" if number == best else "",
        ]
        for number, candidate in enumerate(candidates)
    ]
    return Table([*keys, *scores, "note"], rows, dict.fromkeys(scores, PERCENT) | dict.fromkeys(keys, "{:g}"))


def setting_cell(value: Any) -> str | int | float:
    """A swept value as it would be typed: `hog(cell=4) + hue_histogram`, `true`, `0.1`."""
    if isinstance(value, list):
        return " + ".join(str(setting_cell(item)) for item in value)
    if isinstance(value, dict):
        options = ", ".join(f"{name}={setting_cell(item)}" for name, item in value.items() if name != "type")
        return f"{value['type']}({options})" if "type" in value else options
    return str(value).lower() if value is None or isinstance(value, bool) else value


def bench_table(bench: Result) -> Table:
    formats = {
        "metric": "{}",
        "name": "{}",
        "seconds": "{:,.4f}",
        "spread": "±{:.0%}",
        "speedup": "{:,.1f}×",
        "agrees": "{}",
        "scaled": "{}",
        "queries": COUNT,
        "repeats": COUNT,
    }
    hardware = bench["hardware"]
    caption = (
        f"{bench['queries']:,} queries × {bench['train']:,} training rows × {bench['dimensions']:,} values, "
        f"k={bench['k']}, on {hardware['processor']} with {hardware['threads']} threads. "
        "Scaled rows were timed on fewer queries. Seconds are the median; the spread is half the range."
    )
    return Table.of(bench["rows"], formats, caption)


def baseline_table(baseline: Result) -> Table:
    rows = [row | {"note": "best" if row == baseline["best"] else ""} for row in baseline["rows"]]
    return Table.of(rows, {"name": "{}", "mean": PERCENT, "std": PERCENT, "seconds": "{:,.1f}", "note": "{}"})


def prediction_table(result: Result, most_neighbours: int | None = None) -> Table:
    predictions = result["predictions"]
    suffixes = ["", *(f" {rank + 1}" for rank in range(1, len(predictions[0]["top"])))]
    columns = ["path", *(f"{name}{suffix}" for suffix in suffixes for name in ("label", "score"))]
    rows = [[row["path"], *(cell for top in row["top"] for cell in top.values())] for row in predictions]
    if "neighbours" in predictions[0]:
        columns.append("neighbours")
        for cells, row in zip(rows, predictions, strict=True):
            cells.append("; ".join(map(_neighbour, row["neighbours"][:most_neighbours])))
    return Table(columns, rows, {f"score{suffix}": "{:.3f}" for suffix in suffixes})


def _neighbour(neighbour: Result) -> str:
    mirrored = "mirrored, " if neighbour["mirrored"] else ""
    return f"{neighbour['path']} ({mirrored}{neighbour['label']}, at {neighbour['distance']:.4g})"
