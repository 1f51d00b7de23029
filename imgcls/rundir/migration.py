"""Reading what format 1 saved as format 2 has it. No file is changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_EMBEDDING = {"crop": "centre", "precision": "float32", "patch_mean": False}


def settings(saved: dict[str, Any]) -> dict[str, Any]:
    """A config or a recipe, with what format 1 always did spelt out where the defaults now differ."""
    upgraded = saved | {"model": {"class_weight": "none"} | saved["model"]}
    upgraded["features"] = _features(saved["features"])
    if "data" in saved:
        upgraded["data"] = {"layout": "literal"} | saved["data"]
        upgraded["crossval"] = {"metric": "accuracy"} | saved["crossval"]
        if "features" in (grid := saved["crossval"]["grid"]):
            upgraded["crossval"]["grid"] = grid | {"features": list(map(_features, grid["features"]))}
    return upgraded


def _features(features: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [_EMBEDDING | each if each["type"] == "embedding" else each for each in features]


def model(description: dict[str, Any]) -> dict[str, Any]:
    history = {
        "stopping_accuracy" if name == "validation_accuracy" else name: column
        for name, column in description["history"].items()
    }
    recipe = settings(description["recipe"])
    return description | {"recipe": recipe, "history": history, "decoding": {"format_1": True}}


def sweep(saved: Mapping[str, Any]) -> dict[str, Any]:
    candidates = [
        each | {"fold_scores": each["fold_accuracies"], "accuracy": each["mean"]}
        for each in saved["candidates"]
    ]
    return {**saved, "metric": "accuracy", "candidates": candidates}


def answers(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """It counted every image as independent."""
    count = len(arrays["rows"])
    return {**arrays, "groups": np.arange(count), "lookalike": np.zeros(count, bool)}
