"""Finding installed fonts for the letters that Matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

FONT = "DejaVu Sans"


def cover_glyphs(figure: Figure) -> None:
    """Give each text the fallback fonts that it needs, as far as they are installed."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            families = (_family_with(letter) for letter in text.get_text())
            text.set_fontfamily(list(dict.fromkeys([FONT, *filter(None, families)])))


@cache
def _family_with(letter: str) -> str | None:
    return next((name for name, path in _upright_fonts() if ord(letter) in _letters_in(path)), None)


@cache
def _upright_fonts() -> list[tuple[str, str]]:
    """One file for each family, likeliest first. Last Resort holds a placeholder for every letter."""
    entries = sorted(
        (font for font in fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name),
        key=lambda font: (font.name != FONT, "Sans" not in font.name, font.name, font.weight != 400),
    )
    files: dict[str, str] = {}
    for font in entries:
        files.setdefault(font.name, font.fname)
    return list(files.items())


@cache
def _letters_in(path: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):  # Matplotlib's list outlives fonts that are uninstalled
        return frozenset(FT2Font(path).get_charmap())
    return frozenset()
