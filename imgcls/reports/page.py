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

    def html(self) -> str:
        sections = [section for section in self.sections if section.panels]
        return fill("page.html", page=self, sections=sections, version=__version__)


_TEMPLATES = Environment(
    loader=PackageLoader("imgcls.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)


def fill(template: str, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))
