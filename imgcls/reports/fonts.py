"""Finding installed fonts for the letters that Matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache
from itertools import groupby

from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager, get_font
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

FONT = "DejaVu Sans"
_ORDINARY_WIDTH, _PLACEHOLDER_WIDTH = 0.6, 1.15  # ems


def cover_glyphs(figure: Figure) -> None:
    """Give each text the fallback fonts that it needs, as far as they are installed."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            fonts = filter(None, map(_font_with, text.get_text()))
            text.set_fontfamily(list(dict.fromkeys([FONT, *(font.name for font in fonts)])))


@cache
def letter_width(letter: str) -> float:
    """In ordinary letters: `i` is under a half, and `W` or `猫` is over one and a half."""
    if (entry := _font_with(letter)) is None:
        return _PLACEHOLDER_WIDTH / _ORDINARY_WIDTH
    font = get_font(entry.fname)
    font.set_size(100, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 2**16 / 100 / _ORDINARY_WIDTH


@cache
def _font_with(letter: str) -> FontEntry | None:
    return next((font for font in _upright_fonts() if ord(letter) in _letters_in(font.fname)), None)


@cache
def _upright_fonts() -> list[FontEntry]:
    """One file for each family, likeliest first. Last Resort holds a placeholder for every letter."""
    entries = sorted(
        (font for font in fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name),
        key=lambda font: (
            font.name != FONT,
            "Sans" not in font.name,
            font.name,
            font.weight != 400,
            font.stretch != "normal",
        ),
    )
    return [next(family) for _, family in groupby(entries, lambda font: font.name)]


@cache
def _letters_in(path: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):  # Matplotlib's list outlives fonts that are uninstalled
        return frozenset(FT2Font(path).get_charmap())
    return frozenset()
