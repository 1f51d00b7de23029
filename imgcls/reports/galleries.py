"""Pictures with captions, as HTML that reflows on the page."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray
from PIL import Image

from imgcls.reports.page import Panel, fill
from imgcls.reports.tiles import Card, is_small, within
from imgcls.support.threads import map_threads

_DETAIL = 3  # pixels kept for each that a tile takes on the page: for sharp screens, and for enlarging


def gallery_panel(
    name: str,
    title: str,
    cards: Sequence[Card],
    note: str,
    *,
    size: int,
    large: int = 0,
    marks_first: bool = False,
) -> Panel:
    """`size` is the least width of a tile on the page, in pixels; `large` is that for photographs.

    `marks_first` frames each card's first tile. Without a `name` there is no PNG file.
    """
    longest = _DETAIL * max(size, large)
    pictures = map_threads(lambda card: [tile.picture(longest) for tile in card.tiles], cards)
    enlarged = large > 0 and not all(is_small(picture) for each in pictures for picture in each)
    size = large if enlarged else size
    across = max(len(card.tiles) for card in cards)

    def gallery(scale: float) -> Markup:
        addresses = map_threads(lambda each: [_address(p, round(scale * longest)) for p in each], pictures)
        shown = zip(cards, addresses, strict=True)
        look = {"across": across, "size": size, "enlarged": enlarged, "marks_first": marks_first}
        return fill("gallery.html", cards=shown, **look)

    png = b""
    if name:
        from imgcls.reports.sheets import sheet_png  # Matplotlib is slow to import

        png = sheet_png(title, cards, pictures, size, marks_first)
    return Panel(title, note, name, png, wide=True, gallery=gallery)


def as_picture(weights: NDArray[Any]) -> NDArray[np.uint8]:
    """H×W×C signed weights: zero is mid-grey, and a few outliers may saturate."""
    sizes = np.abs(weights[weights != 0])
    reach = min(np.quantile(sizes, 0.995), 2 * np.quantile(sizes, 0.9)) if len(sizes) else 1.0
    return np.asarray(np.rint(127.5 + 127.5 * np.clip(weights / reach, -1, 1)), np.uint8)


def _address(picture: Image.Image, longest_side: int) -> str:
    kind, out = "png" if is_small(picture) else "jpeg", io.BytesIO()
    image = within(picture, max(1, longest_side)).copy()
    image.info = {}  # no comment or profile of the user's file goes along
    image.save(out, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(out.getvalue()).decode()}"
