"""Small pictures with captions: HTML that reflows on the page, and one sheet as a PNG file."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageOps

from imgcls.reports.charts import DPI, INK, MUTED, RED, shorten, titled_png
from imgcls.reports.page import Panel, fill

_LONGEST_SIDE = 96
_LONGEST_LOSSLESS_SIDE = 48
_SHEET_WIDTH, _MARGIN, _TILE_GAP, _CARD_GAP, _LINE = 1500, 16, 6, 28, 28  # pixels
_LETTER = 11  # pixels that an ordinary letter of a caption takes


@dataclass(frozen=True)
class Tile:
    pixels: NDArray[np.uint8] | None
    """H×W×C, or None for an image that is gone."""
    caption: str = ""
    source: str = ""
    """Where the image comes from; the page shows it on hover."""

    def thumbnail(self) -> Image.Image:
        if self.pixels is None:
            return Image.new("L", (1, 1), 235)
        image = Image.fromarray(self.pixels[:, :, 0] if self.pixels.shape[2] == 1 else self.pixels)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        return image

    def address(self) -> str:
        image, out = self.thumbnail(), io.BytesIO()
        kind = "png" if max(image.size) <= _LONGEST_LOSSLESS_SIDE else "jpeg"
        image.save(out, kind, quality=85)
        return f"data:image/{kind};base64,{base64.b64encode(out.getvalue()).decode()}"


@dataclass(frozen=True)
class Card:
    tiles: Sequence[Tile]
    heading: str = ""
    answer: str = ""
    """A wrong answer, under the heading."""
    details: Sequence[str] = ()


def gallery_panel(
    name: str, title: str, cards: Sequence[Card], note: str, *, size: int, marks_first: bool = False
) -> Panel:
    """`size` is the least width of a tile on the page, in pixels. `marks_first` frames each card's first."""
    across = max(len(card.tiles) for card in cards)
    drawing = fill("gallery.html", cards=cards, across=across, size=size, marks_first=marks_first)
    sheet = _sheet(cards, across, size, marks_first)
    return Panel(title, note, name, titled_png(sheet, title), drawing, wide=True)


def as_picture(weights: NDArray[Any]) -> NDArray[np.uint8]:
    """H×W×C signed weights: zero is mid-grey, and a few outliers may saturate."""
    sizes = np.abs(weights[weights != 0])
    reach = min(np.quantile(sizes, 0.995), 2 * np.quantile(sizes, 0.9)) if len(sizes) else 1.0
    return np.asarray(np.rint(127.5 + 127.5 * np.clip(weights / reach, -1, 1)), np.uint8)


def _sheet(cards: Sequence[Card], across: int, size: int, marks_first: bool) -> Figure:
    """All tiles pasted into one image, which draws far faster than an Axes for each."""
    side = 3 * size // 2 + 8
    headed = max(bool(card.heading) + bool(card.answer) for card in cards)
    captioned = any(tile.caption for card in cards for tile in card.tiles)
    lines = headed + captioned + max(len(card.details) for card in cards)
    gap = _CARD_GAP if lines and across > 1 else 2 * _TILE_GAP
    card_width, card_height = across * (side + _TILE_GAP) - _TILE_GAP, side + lines * _LINE
    rows = math.ceil(len(cards) / max(1, _SHEET_WIDTH // (card_width + gap)))
    columns = math.ceil(len(cards) / rows)
    width = max(columns * (card_width + gap) - gap + 2 * _MARGIN, _SHEET_WIDTH // 2)
    height = rows * (card_height + gap) - gap + _MARGIN
    canvas, figure = Image.new("RGB", (width, height), "white"), Figure((width / DPI, height / DPI), DPI)

    def write(text: str, left: int, top: int, room: int, colour: str) -> None:
        if text:
            place = left / width, 1 - (top + 0.72 * _LINE) / height
            figure.text(*place, shorten(text, room // _LETTER), size=7.5, color=colour)

    for number, card in enumerate(cards):
        row, column = divmod(number, columns)
        left, top = _MARGIN + column * (card_width + gap), row * (card_height + gap) + headed * _LINE
        write(card.heading, left, top - headed * _LINE, card_width, INK)
        write(card.answer, left, top - _LINE, card_width, RED)
        for place, tile in enumerate(card.tiles):
            image = ImageOps.pad(
                tile.thumbnail().convert("RGB"), (side, side), Image.Resampling.NEAREST, "white"
            )
            if marks_first and not place:
                image = ImageOps.expand(ImageOps.crop(image, 4), 4, RED)
            canvas.paste(image, (left + place * (side + _TILE_GAP), top))
            write(tile.caption, left + place * (side + _TILE_GAP), top + side, side, MUTED)
        for line, detail in enumerate(card.details, captioned):
            write(detail, left, top + side + line * _LINE, card_width, MUTED)
    figure.figimage(np.asarray(canvas))
    return figure
