"""Labels and groups that stand in files' names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from imgcls.core.errors import SettingError
from imgcls.data.identity import linked_rows, text_ids
from imgcls.data.notices import setting, some_of
from imgcls.data.readers.file_list import Listing
from imgcls.support.progress import say

_USUAL_PATTERNS = (
    r"^(\D+?)[\W_]*\d",  # the words before the first number
    r"^([^\W_]+)[\W_]",  # the first word
    r"^.*[\W_]([^\W\d_]+)\.\w+$",  # the last word
    r"^.*[\W_](\d+)\.\w+$",  # the last number
    r"(?i)(?:train|test|val)(?:ing|idation|id)?[ _.-]*([^/]+)/[^/]+$",  # a folder such as train_cats
    r"(?i)([^/]+?)[ _.-]+(?:train|test|val)(?:ing|idation|id)?/[^/]+$",  # or cats_train
)
FOLDER_PATTERN = r"([^/]+)/[^/]+$"
_IMAGES_PER_CLASS = 3


def found_in(names: Sequence[str], pattern: str) -> list[str]:
    """The first group in each file's name, or in its path if the pattern has a slash. Else empty."""
    search = re.compile(pattern).search
    texts = names if "/" in pattern else (name[name.rfind("/") + 1 :] for name in names)
    return [(match[1] or "") if (match := search(text)) else "" for text in texts]


def required_in(names: Sequence[str], pattern: str, key: str) -> list[str]:
    found = found_in(names, pattern)
    if names and not any(found):
        part = "path" if "/" in pattern else "name"
        raise SettingError(f"data.{key}", f"{pattern} matches no file's {part}, such as {some_of(names)}.")
    return found


def label_advice(names: Sequence[str], patterns: Sequence[str] = _USUAL_PATTERNS) -> list[tuple[str, str]]:
    """The patterns that sort most of these files into a few classes, each with the classes that it gives."""
    advice: dict[str, str] = {}
    for pattern in patterns:
        counts = Counter(filter(None, found_in(names, pattern)))
        # Serial numbers repeat too, once in each class or folder, so numbered classes must be larger.
        numbered = 2 * sum(map(str.isdecimal, counts)) > len(counts)
        size = max(_IMAGES_PER_CLASS, len(counts) * numbered)
        if 1 < len(counts) <= counts.total() / size and counts.total() > len(names) / 2:
            advice.setdefault(f"for the classes {some_of(sorted(counts))}", setting("label_pattern", pattern))
    return list(advice.items())


def with_groups_from_names(listing: Listing, pattern: str) -> Listing:
    """A manifest's own groups hold too: rows stay together if either says so."""
    groups = [
        unicodedata.normalize("NFC", name) for name in required_in(listing.names, pattern, "group_pattern")
    ]
    if unmatched := [name for name, group in zip(listing.names, groups, strict=True) if not group]:
        say(f"data.group_pattern finds no group for {some_of(unmatched)}.")
    if listing.groups:
        firsts = linked_rows(text_ids(groups), text_ids(listing.groups)).tolist()
        groups = [f"{listing.groups[row]} {groups[row]}".strip() for row in firsts]
    return replace(listing, groups=groups)
