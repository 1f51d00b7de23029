"""A gallery as one PNG file."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure
from PIL import Image, ImageOps

from imgcls.reports.charts import DPI, INK, MUTED, RED, shorten, titled_png
from imgcls.reports.tiles import Card, is_small, resized

_SHEET_WIDTH, _MARGIN, _TILE_GAP, _CARD_GAP, _LINE = 1500, 16, 6, 28, 28  # pixels
_LETTER = 11  # pixels that an ordinary letter of a caption takes
_MOST_DETAIL_LINES = 6


def sheet_png(
    title: str, cards: Sequence[Card], pictures: Sequence[Sequence[Image.Image]], size: int, marks_first: bool
) -> bytes:
    side, across = 3 * size // 2 + 8, max(map(len, pictures))
    card_width = across * (side + _TILE_GAP) - _TILE_GAP
    details = [
        [line for detail in card.details for line in textwrap.wrap(detail, card_width // _LETTER - 2)]
        for card in cards
    ]
    headed = max(bool(card.heading) + bool(card.answer) for card in cards)
    captioned = any(tile.caption for card in cards for tile in card.tiles)
    lines = headed + captioned + min(max(map(len, details)), _MOST_DETAIL_LINES)
    gap = _CARD_GAP if lines and across > 1 else 2 * _TILE_GAP
    card_height = side + lines * _LINE
    rows = math.ceil(len(cards) / max(1, _SHEET_WIDTH // (card_width + gap)))
    columns = math.ceil(len(cards) / rows)
    width = max(columns * (card_width + gap) - gap + 2 * _MARGIN, _SHEET_WIDTH // 2)
    height = rows * (card_height + gap) - gap + _MARGIN
    figure, pasted = Figure((width / DPI, height / DPI), DPI), []

    def write(text: str, left: int, top: int, room: int, colour: str) -> None:
        if text:
            place = left / width, 1 - (top + 0.72 * _LINE) / height
            figure.text(*place, shorten(text, room // _LETTER), size=7.5, color=colour)

    for number, card in enumerate(cards):
        row, column = divmod(number, columns)
        left, top = _MARGIN + column * (card_width + gap), row * (card_height + gap) + headed * _LINE
        write(card.heading, left, top - headed * _LINE, card_width, INK)
        write(card.answer, left, top - _LINE, card_width, RED)
        for place, (tile, picture) in enumerate(zip(card.tiles, pictures[number], strict=True)):
            image = _squared(picture, side)
            if marks_first and not place:
                image = ImageOps.expand(ImageOps.crop(image, 4), 4, RED)
            pasted.append((image, left + place * (side + _TILE_GAP), top))
            write(tile.caption, left + place * (side + _TILE_GAP), top + side, side, MUTED)
        for line, detail in enumerate(details[number][-_MOST_DETAIL_LINES:], captioned):
            write(detail, left, top + side + line * _LINE, card_width, MUTED)
    return titled_png(figure, title, pasted)


def _squared(picture: Image.Image, side: int) -> Image.Image:
    image = resized(
        picture, side, Image.Resampling.NEAREST if is_small(picture) else Image.Resampling.BICUBIC
    )
    square = Image.new("RGB", (side, side), "white")
    square.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return square
