"""What the hand-made features see in an image."""

import colorsys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from imgcls.features.hog import Hog
from imgcls.features.hue_histogram import HueHistogram
from imgcls.reports.galleries import gallery_panel
from imgcls.reports.page import Panel
from imgcls.reports.saved import SavedRun
from imgcls.reports.tiles import Card, Tile

_MOST_IMAGES = 8
_SIDE = 288  # pixels


def descriptors(saved: SavedRun) -> list[Panel]:
    """A training image of each of the first classes, beside the very values that the model is given."""
    features = [feature for feature in saved.recipe().features if isinstance(feature, Hog | HueHistogram)]
    if not features:
        return []
    dataset, rows = saved.dataset(), saved.training_rows()
    rows = rows[np.unique(dataset.labels[rows], return_index=True)[1][:_MOST_IMAGES]]
    samples = dataset.samples.select(rows)
    tiles = [
        [Tile(pixels, "image", dataset.name_of(row))]
        for pixels, row in zip(samples.read(), rows.tolist(), strict=True)
    ]
    for feature in features:
        for beside, values in zip(tiles, feature.extract({}, samples), strict=True):
            if isinstance(feature, Hog):
                beside.append(Tile(hog_picture(feature, values, samples.shape), "HOG"))
            else:
                beside.append(Tile(hue_picture(values), "hues"))
    note = "Training images at the size that the model sees."
    if any(isinstance(feature, Hog) for feature in features):
        note += " HOG draws a line along the edges in each cell, the brighter the stronger."
    if any(isinstance(feature, HueHistogram) for feature in features):
        note += " Each bar is the share of the pixels with that hue; grey counts as red."
    cards = [Card(each, dataset.classes[dataset.labels[row]]) for each, row in zip(tiles, rows, strict=True)]
    return [gallery_panel("features", "What the features see", cards, note, size=_SIDE // 3)]


def hog_picture(hog: Hog, values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """A star for each cell, from its mean over the blocks that hold it."""
    rows, columns = (side // hog.cell_side(shape) for side in shape[:2])
    blocks = values.reshape(rows - hog.block + 1, columns - hog.block + 1, hog.block, hog.block, -1)
    sums, counts = np.zeros((rows, columns, hog.orientations)), np.zeros((rows, columns, 1))
    for down, across in np.ndindex(hog.block, hog.block):
        cells = slice(down, down + blocks.shape[0]), slice(across, across + blocks.shape[1])
        sums[cells] += blocks[:, :, down, across]
        counts[cells] += 1
    strengths = sums / counts
    strengths /= strengths.max() or 1

    side = max(5, _SIDE // max(rows, columns))
    down_from_centre, across_from_centre = np.mgrid[:side, :side] - (side - 1) / 2
    stars = np.zeros((rows, columns, side, side))
    for number in range(hog.orientations):
        # An edge runs square to its gradient, so the distance from its line is measured along that.
        angle = np.pi * (number + 0.5) / hog.orientations
        off_line = np.abs(down_from_centre * np.sin(angle) + across_from_centre * np.cos(angle))
        line = np.clip(0.8 + side / 50 - off_line, 0, 1)
        line *= np.hypot(down_from_centre, across_from_centre) < 0.47 * side
        np.maximum(stars, strengths[:, :, number, None, None] ** 1.5 * line, out=stars)
    return np.asarray(np.rint(255 * stars).astype(np.uint8).swapaxes(1, 2).reshape(rows * side, -1, 1))


def hue_picture(shares: NDArray[Any]) -> NDArray[np.uint8]:
    image = Image.new("RGB", (_SIDE, _SIDE), "#f5f7f9")
    edges, draw = np.linspace(0, _SIDE, len(shares) + 1), ImageDraw.Draw(image)
    for number, height in enumerate(6 + (_SIDE - 12) * shares / shares.max()):
        red, green, blue = (
            round(230 * part) for part in colorsys.hsv_to_rgb((number + 0.5) / len(shares), 1, 1)
        )
        draw.rectangle((edges[number], _SIDE - height, edges[number + 1], _SIDE), (red, green, blue))
    return np.asarray(image)
