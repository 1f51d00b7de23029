"""YAML text as plain data that remembers where each value was written."""

import copy
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from imgcls.core.errors import ConfigError

MAX_BYTES = 2**18
MAX_VALUES = 100_000
"""Counted with every alias expanded."""
_MAX_DEPTH = 20
_MISTAKES_SHOWN = 10
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


class _SeveralError(ConfigError):
    """A line for each mistake, in the order of the file."""

    def __init__(self, mistakes: tuple[str, ...]) -> None:
        super().__init__(mistakes)
        self.mistakes = mistakes

    def __str__(self) -> str:
        def line(mistake: str) -> float:
            return int(found[1]) if (found := re.search(r", line (\d+): ", mistake)) else math.inf

        lines = sorted(self.mistakes, key=line)
        more = [f"and {len(lines) - _MISTAKES_SHOWN:,} more."] if len(lines) > _MISTAKES_SHOWN else []
        return "\n".join([*lines[:_MISTAKES_SHOWN], *more])


@dataclass
class Document:
    """Scalars stay text (or None), for each setting to read by its type: `1e-7` and `007` survive."""

    content: dict[str, Any]
    origin: str
    places: dict[str, str] = field(default_factory=dict)
    """Where each dotted key was written, such as `a.yaml, line 3`."""
    overridden: frozenset[str] = frozenset()
    """The keys that `--set` gave."""
    as_given: dict[str, Any] | None = None
    """For a run's config, what it was made from."""
    mistakes: tuple[str, ...] = ()
    """Those that have been found and set aside, to be reported together."""

    def copy(self) -> "Document":
        return replace(self, content=copy.deepcopy(self.content), places=dict(self.places))

    def place(self, key: str) -> str:
        """Where the key was written, or else the nearest section around it."""
        while key and key not in self.places:
            key = key.rpartition(".")[0]
        return self.places.get(key, self.origin)

    def error(self, key: str, problem: str) -> ConfigError:
        return ConfigError(f"{self.place(key)}: {key}: {problem}")

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """Set aside a ConfigError, which ends the block but not the search for more."""
        try:
            yield
        except _SeveralError as failure:
            self.note(*failure.mistakes)
        except ConfigError as failure:
            self.note(str(failure))

    def note(self, *mistakes: str | ConfigError) -> None:
        self.mistakes = tuple(dict.fromkeys([*self.mistakes, *map(str, mistakes)]))

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise _SeveralError(self.mistakes)

    def mark(self, key: str, place: str) -> None:
        """Note that all under `key` now comes from `place`."""
        self.places = {k: p for k, p in self.places.items() if not k.startswith(f"{key}.")} | {key: place}


def parse_yaml(text: str, origin: str, numbered: bool = True) -> tuple[Any, dict[str, str]]:
    """The data in `text`, and the place of each dotted key. Places give lines if `numbered`."""

    def at(line: int) -> str:
        return f"{origin}, line {line + 1}" if numbered else origin

    # Spaces pasted from a web page look like indentation, but YAML takes them for letters.
    text = re.sub(r"(?m)^[ \xa0]+|(?<=[:,-])\xa0+", lambda spaces: " " * len(spaces[0]), text)
    text = re.sub(r"(?m)[ \t\xa0]+$", "", text)
    try:
        nodes = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.tag != _NULL]
    except yaml.MarkedYAMLError as failure:
        mark = failure.problem_mark or failure.context_mark
        if failure.context_mark and re.search("flow|quoted|simple key", failure.context or ""):
            mark = failure.context_mark  # where the bracket or quote was opened
        line = min(mark.line if mark else 0, text.rstrip().count("\n"))
        raise ConfigError(f"{at(line)}: {_syntax_advice(failure)}") from None
    except yaml.reader.ReaderError as failure:
        line = text.count("\n", 0, failure.position)
        raise ConfigError(
            f"{at(line)}: this holds a control character. Save it as plain UTF-8 text."
        ) from None
    except RecursionError:
        raise ConfigError(f"{origin}: this is nested too deeply to be a config.") from None
    if len(nodes) > 1:
        raise ConfigError(f"{at(nodes[1].start_mark.line)}: a second config starts here. Keep one to a file.")

    places: dict[str, str] = {}
    budget = MAX_VALUES

    def read(node: yaml.Node, key: str, depth: int) -> Any:
        nonlocal budget
        budget -= 1
        if budget < 0 or depth > _MAX_DEPTH:
            raise ConfigError(
                f"{at(node.start_mark.line)}: with its aliases expanded, this config has over {MAX_VALUES:,} "
                f"values or {_MAX_DEPTH} levels. Remove the aliases (*name) or shorten the lists."
            )
        prefix = f"{key}." if key else ""
        if isinstance(node, yaml.SequenceNode):
            places.update({f"{prefix}{n}": at(item.start_mark.line) for n, item in enumerate(node.value)})
            return [read(item, f"{prefix}{n}", depth + 1) for n, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag == _NULL else node.value
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name, value in node.value:
            where = at(name.start_mark.line)
            if name.tag == _MERGE and isinstance(value, yaml.MappingNode):
                merged |= read(value, key, depth + 1)
                continue
            if not isinstance(name, yaml.ScalarNode):
                raise ConfigError(f"{where}: a key must be a plain name, as in `k: 10`.")
            dotted = prefix + name.value
            if name.value in own:
                raise ConfigError(f"{where}: {dotted} is set twice (first at {places[dotted]}). Remove one.")
            places[dotted] = where
            own[name.value] = read(value, dotted, depth + 1)
        return merged | own

    return (read(nodes[0], "", 0) if nodes else None), places


def _syntax_advice(failure: yaml.MarkedYAMLError) -> str:
    problem, context = failure.problem or "", failure.context or ""
    if "'\\t'" in problem:
        return "YAML does not allow a tab here. Use spaces."
    if "'`'" in problem:
        return "YAML does not allow ` here. Remove the ``` lines round a pasted config."
    if "double-quoted" in context and "escape" in problem:
        return "a backslash in double quotes is an escape. Use single quotes, or forward slashes."
    if "flow" in context or "quoted" in context:
        return f"a bracket or quote is not closed, or a comma is missing ({problem})."
    return f"this is not valid YAML ({problem}). Check the indentation, and that a space follows each colon."
