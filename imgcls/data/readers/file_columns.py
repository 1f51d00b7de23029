"""Which column of a manifest holds the files."""

from functools import partial

from imgcls.core.errors import ImgclsError
from imgcls.data.notices import setting
from imgcls.data.readers import vocabulary
from imgcls.data.readers.columns import column_choice, named_column, shown
from imgcls.data.readers.folders import has_image_suffix
from imgcls.data.readers.locate import Locator
from imgcls.data.readers.sheet import Sheet
from imgcls.data.settings import DataSettings

_ID_WORDS = frozenset({"id", "ids", "name", "image", "img", "file", "photo", "picture", "imageid", "code"})


def file_columns(sheet: Sheet, locator: Locator, settings: DataSettings) -> list[int]:
    """The columns that could hold the files: by heading, else by suffix, else as ids of files that exist."""
    if (place := named_column(sheet, "path", settings)) is not None:
        return [place]
    finds = partial(locator.finds, sheet.path)
    filled = [[cell for cell in cells[:1000] if cell] for cells in sheet.columns]
    places = [n for n, cells in enumerate(filled) if 2 * sum(map(has_image_suffix, cells)) > len(cells)]
    if len(places) > 1:
        places = [n for n in places if not vocabulary.names_truth(sheet.headings[n])] or places
        places = [n for n in places if finds(filled[n])] or places
    if not places:
        places = [n for n, cells in enumerate(filled) if _may_be_ids(sheet, n, cells) and finds(cells)]
    return list({tuple(filled[place]): place for place in reversed(places)}.values())[::-1]


def _may_be_ids(sheet: Sheet, place: int, cells: list[str]) -> bool:
    """Any column of numbers matches numbered files, so there the heading or the place must agree."""
    heading = vocabulary.plain(sheet.headings[place])
    if any(heading in vocabulary.HEADINGS[role] for role in ("label", "split", "group")):
        return False
    if 2 * sum(map(str.isdecimal, cells)) < len(cells):
        return True
    named = bool(_ID_WORDS & set(vocabulary.words(sheet.headings[place])))
    return 2 * len(set(cells)) > len(cells) and (
        named if sheet.header_line else place == 0 and len(cells) > 2
    )


def file_column(sheet: Sheet, locator: Locator, settings: DataSettings) -> int:
    if not sheet.lines:
        raise ImgclsError(f"{sheet.path} lists no images. Add a row for each, with its path and label.")
    places = file_columns(sheet, locator, settings)
    if len(places) > 1:
        raise column_choice(sheet, "path", [sheet.headings[place] for place in places])
    if not places:
        raise ImgclsError(
            f"{sheet.path}: no column names image files that can be found. {shown(sheet)} "
            f"Name the column with {setting('columns.path', 'HEADING')}, "
            f"or the files' folder with {setting('images', 'FOLDER')}"
        )
    return places[0]
