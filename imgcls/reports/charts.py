"""The look of every chart, and a Matplotlib figure as a PNG file and as SVG with live text."""

import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from imgcls.reports.fonts import FONT, cover_glyphs, letter_width
from imgcls.reports.page import Panel
from imgcls.support.progress import printable
from imgcls.support.tables import Table

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, ORANGE, GREEN, RED, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9"
INK, MUTED, GREY, FAINT = "#1c2530", "#56616e", "#9aa5b1", "#e6eaee"

WIDTH = 4.5
"""Inches. A phone shows this at about full size, so one drawing serves every screen."""
DPI = 180
SMALL = 8.5
LETTERS_ACROSS = 46  # that fit side by side under a chart
_FEW_LABELS = 12
_TITLE_HEIGHT = 0.32
_INCHES_PER_TICK = 0.6
_SOFTWARE = "imgcls"
_STYLE: dict[str, Any] = {
    "font.family": FONT,
    "font.size": 9.5,
    "text.parse_math": False,  # a class may be called $x^$
    "svg.fonttype": "none",
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 9),
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.frameon": False,
    "legend.fontsize": SMALL,
    "legend.handletextpad": 0.4,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.0,
    "legend.borderpad": 0.1,
    "image.interpolation": "none",
    "figure.constrained_layout.w_pad": 0.06,
    "figure.constrained_layout.h_pad": 0.05,
}


@contextmanager
def house_style() -> Iterator[None]:
    """All drawing happens in here. It ignores the user's matplotlibrc, and leaves their settings alone."""
    fonts = logging.getLogger("matplotlib.font_manager")
    level = fonts.level
    fonts.setLevel(logging.ERROR)  # it complains of each fallback font that has no bold
    try:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            yield
    finally:
        fonts.setLevel(level)


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), DPI, layout="constrained")


def new_chart(height: float = 3.1, width: float = WIDTH) -> tuple[Figure, Axes]:
    figure = new_figure(height, width)
    return figure, figure.add_subplot()


def row_chart(labels: Sequence[str], longest: int = 22, margin: float = 0.75) -> tuple[Figure, Axes]:
    """A chart with one labelled row for each label; the first is at the top, at y = 0."""
    figure, axes = new_chart(margin + 0.23 * max(len(labels), 3))
    axes.set_yticks(range(len(labels)), [shorten(label, longest) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines.left.set_visible(False)
    axes.grid(axis="x")
    return figure, axes


def write_beside(axes: Axes, texts: Sequence[str]) -> None:
    """A column of figures to the right of a row chart."""
    column = axes.secondary_yaxis("right")
    column.set_ticks(range(len(texts)), texts)
    column.tick_params(length=0)
    column.spines.right.set_visible(False)


def legend(figure: FigureBase, entries: Sequence[tuple[Artist, str]], most_across: int = 5) -> None:
    # Matplotlib drops a label that starts with an underscore, hence the hair space.
    handles, labels = [handle for handle, _ in entries], [f"\u200a{label}" for _, label in entries]
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(entries), most_across))


def as_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        FuncFormatter(lambda share, _: f"{100 * share:.5g}%" if 0 <= share < 1.0001 else "")
    )


def spaced(shares: NDArray[Any], labels: Sequence[str], first: int) -> list[int]:
    """The labels that fit without touching, at these shares of the width: `first`, the ends, then any."""
    kept: list[int] = []
    gap = 1 if len(labels) <= _FEW_LABELS else 4
    for number in (first, 0, len(labels) - 1, *range(len(labels))):
        room = [(len(labels[number]) + len(labels[other]) + gap) / 2 / LETTERS_ACROSS for other in kept]
        if (np.abs(shares[kept] - shares[number]) >= room).all():
            kept.append(number)
    return sorted(kept)


def shorten(text: str, longest: int) -> str:
    """One line as wide as `longest` ordinary letters, cut in the middle: names often differ at the end."""
    text = printable(text).replace("\n", "\\n")
    widths = [letter_width(letter) for letter in text]
    if sum(widths) <= longest:
        return text
    head = sum(width <= (longest - 2) / 2 for width in accumulate(widths))
    tail = sum(width <= (longest - 1) / 2 for width in accumulate(reversed(widths)))
    return f"{text[:head]}…{text[len(text) - tail :]}"


def chart_panel(name: str, title: str, figure: Figure, note: str = "", table: Table | None = None) -> Panel:
    cover_glyphs(figure)
    if layout := figure.get_layout_engine():  # lay out once, for both formats
        layout.execute(figure)
        figure.set_layout_engine(None)
    for axes in figure.axes:  # only now is it known how much width the labels have left
        if isinstance(locator := axes.xaxis.get_major_locator(), MaxNLocator):
            inches = axes.get_position().width * figure.get_figwidth()
            locator.set_params(nbins=max(2, round(inches / _INCHES_PER_TICK)))
    out = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.savefig(out, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    # Every chart numbers its groups from 1, and a page's ids must be unique.
    svg = re.sub(r'<g id="[^"]*"', "<g", out.getvalue()[out.getvalue().index("<svg") :])
    wide = figure.get_figwidth() > WIDTH
    drawing = Markup('<div class="chart" role="group" aria-label="{}">{}</div>').format(
        printable(title), Markup(svg)
    )
    return Panel(title, note, name, titled_png(figure, title), drawing, table, wide=wide)


def titled_png(figure: Figure, title: str, pictures: Sequence[tuple[Image.Image, int, int]] = ()) -> bytes:
    """The page has headings of its own, so only the file gets the title.

    `pictures` are pasted at a left and top, in the figure's pixels: Matplotlib would resample them as floats.
    """
    width, height = figure.get_size_inches()
    heading = shorten(title, int(width * 10))
    for key in figure.legends:  # or it would rise with the top of the frame
        key.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    figure.text(0.08 / width, 1 + 0.1 / height, heading, size=10, weight="bold")
    cover_glyphs(figure)
    drawn, out, mark = io.BytesIO(), io.BytesIO(), PngInfo()
    figure.savefig(drawn, format="tiff", bbox_inches=Bbox.from_bounds(0, 0, width, height + _TITLE_HEIGHT))
    image = Image.open(drawn).convert("RGB")
    for picture, left, top in pictures:
        image.paste(picture, (left, top + image.height - round(height * DPI)))
    mark.add_text("Software", _SOFTWARE)
    image.save(out, "png", pnginfo=mark, dpi=(DPI, DPI), compress_level=3)
    return out.getvalue()


def is_our_figure(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get("Software") == _SOFTWARE
    except (OSError, Image.DecompressionBombError):
        return False
