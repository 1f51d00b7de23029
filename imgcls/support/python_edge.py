"""Where Python callers meet imgcls. Messages are written for the command line, and reworded here."""

import functools
import re
import shlex
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import yaml

from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.support.progress import saying_once

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"])+?"""
_END = r"(?=[.,;)]?(?:\s|$))"
# A whole shell command is still good advice, so it is matched first, and left as it is.
_FLAGS = re.compile(
    rf"(?P<command>`imgcls [^`]*`|(?<=: )imgcls [^\n]*)"
    rf"|--set (?P<key>[\w.]+)(?=:)"
    rf"|(?P<settings>(?:--set {_WORD}{_END} )*--set {_WORD}){_END}"
    rf"|--plugin (?P<plugin>\S+)"
    rf"|(?<![\w-])--(?P<flag>[a-z][a-z-]*)"
)
_SWITCHES = {
    "skip-unreadable": "skip_unreadable=True",
    "all-rows": "all_rows=True",
    "full": "full=True",
    "no-embeddings": "embeddings=False",
    "embeddings": "embeddings=True",
}
_ARGUMENTS = {"set": "overrides", "out": "out", "data": "data", "resume": "resume", "scheduler": "scheduler"}
_YAML_WORDS = {
    "needs indented `key: value` lines, with a space after each colon": "needs a dictionary",
    "needs lines such as `model.k: [1, 3, 5]`": 'needs a dictionary such as {"model.k": [1, 3, 5]}',
    "`key: value` entries": "a dictionary",
    ": check its indentation": "",
    ", indented": "",
    "true or false": "True or False",
    "to true": "to True",
    "to false": "to False",
    "to null": "to None",
}
_SAVED_ARRAYS = re.compile(r"\S*given-[0-9a-f]{16}\.\w+")
_SECTION = re.compile(r"under `(\w+):`")
_IN_A_FILE = re.compile(r"\.ya?ml, line \d")


def public(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For each function of the Python interface: it says nothing twice, and its errors speak Python."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            with saying_once():
                return function(*arguments, **options)
        except ConfigError as failure:
            raise ConfigError(in_python(str(failure))) from None
        except ImgclsError as failure:
            failure.args = (in_python(str(failure)),)
            raise

    return call


def in_python(message: str) -> str:
    """Flags become arguments. YAML's words become Python's, unless the line is about a YAML file."""
    lines = _FLAGS.sub(_argument, _SAVED_ARRAYS.sub("the data", message)).split("\n")
    for number, line in enumerate(lines):
        if not _IN_A_FILE.search(line):
            for words, instead in _YAML_WORDS.items():
                line = line.replace(words, instead)
            lines[number] = _SECTION.sub(r'under "\1"', line)
    return "\n".join(lines)


def _argument(match: re.Match[str]) -> str:
    if match["key"]:
        return f"overrides[{match['key']!r}]"
    if match["plugin"]:
        return f"imgcls.load_plugin({match['plugin']!r})"
    if match["settings"]:
        try:
            pairs = [word.split("=", 1) for word in shlex.split(match["settings"])[1::2]]
            return f"overrides={ {key: yaml.safe_load(value) for key, value in pairs}!r}"
        except (ValueError, yaml.YAMLError):
            return match[0].replace("--set", "the override")
    if (flag := match["flag"]) in _ARGUMENTS or flag in ("accuracy", "budget", "manifest"):
        return f"the argument `{_ARGUMENTS.get(flag, flag)}`"
    return _SWITCHES.get(flag, match[0])
