"""What a report holds, and the HTML that shows it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ParamSpec

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from imgcls import __version__
from imgcls.core.errors import ImgclsError
from imgcls.support.progress import printable
from imgcls.support.tables import Table

Arguments = ParamSpec("Arguments")

MOST_BYTES = 9_500_000
_PICTURE_SCALES = (1, 0.7, 0.5, 0.35, 0.2, 0.1, 0.05)


@dataclass(frozen=True)
class Panel:
    """One box on the page."""

    title: str
    note: str = ""
    name: str = ""
    """The PNG file's name, without its suffix."""
    png: bytes = b""
    drawing: Markup = field(default_factory=Markup)
    """The same figure as the PNG file, with live text."""
    table: Table | None = None
    """Folded away if there is a drawing."""
    code: str = ""
    wide: bool = False
    gallery: Callable[[float], Markup] | None = None
    """Instead of `drawing`: pictures, at a share of their full width and height."""


@dataclass
class Section:
    title: str
    note: str = ""
    panels: list[Panel] = field(default_factory=list)
    missing: list[dict[str, str]] = field(default_factory=list)
    owner: str = ""
    """The run that it is about, on a page that speaks of several."""

    def add(
        self,
        figure: str,
        make: Callable[Arguments, Sequence[Panel]],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> None:
        """Add the panels that `make` returns, or else record why `figure` is missing."""
        with self.attempt(figure):
            self.panels += make(*arguments, **options)

    @contextmanager
    def attempt(self, figure: str) -> Iterator[None]:
        try:
            yield
        except ImgclsError as failure:
            self.missing.append({"figure": figure, "reason": str(failure)})


@dataclass(frozen=True)
class Stat:
    """A large number at the top of the page."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Notice:
    text: str
    command: str = ""
    good: bool = False
    """Good news, rather than a caution."""


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    stats: Sequence[Stat]
    notices: Sequence[Notice]
    sections: Sequence[Section]

    @property
    def missing(self) -> list[dict[str, str]]:
        return [entry for section in self.sections for entry in section.missing]

    @property
    def figures(self) -> list[Panel]:
        """The panels that are also PNG files."""
        return [panel for section in self.sections for panel in section.panels if panel.png]

    def html(self) -> str:
        """With pictures as large as `MOST_BYTES` allows."""
        sections = [section for section in self.sections if section.panels]
        for scale in _PICTURE_SCALES:
            html = fill("page.html", page=self, sections=sections, scale=scale, version=__version__)
            if len(html.encode()) <= MOST_BYTES:
                break
        return html


_TEMPLATES = Environment(
    loader=PackageLoader("imgcls.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
)


def fill(template: str, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))
