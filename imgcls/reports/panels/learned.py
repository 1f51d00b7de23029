"""What a model learned: its weights as pictures."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.features.patches import Patches
from imgcls.features.pixels import Pixels
from imgcls.features.table import row_layout
from imgcls.pipeline import Pipeline
from imgcls.reports.galleries import as_picture, gallery_panel
from imgcls.reports.page import Panel
from imgcls.reports.panels.data import MOST_CLASSES, first_classes
from imgcls.reports.saved import SavedRun
from imgcls.reports.tiles import Card, Tile

_MOST_FILTERS = 96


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
    units = "filters, which slide over the image" if filters.shape else "hidden units"
    which = "all" if len(cards) == weights.shape[1] else f"the strongest {len(cards)} of"
    what = "The patterns sought by" if filters.shape else "The weights of"
    note = f"{what} {which} {weights.shape[1]:,} {units}. {reading.format('response')}"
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
