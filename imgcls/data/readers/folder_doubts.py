"""Folders that may not be the classes, and the options that pick each way to read them."""

import re
from collections.abc import Iterable
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.notices import choice_between, setting, some_of
from imgcls.data.readers import vocabulary
from imgcls.data.readers.folder_shapes import (
    NEARLY_ALL,
    is_aside,
    split_folders,
    stands_alone,
    unwrapped,
)
from imgcls.data.readers.folders import Folder


def without_copies(source: Path, holder: Folder, classes: list[Folder]) -> list[Folder]:
    """An archive that was unpacked twice holds its classes again, in a folder beside them."""
    sizes = {each.name: each.images for each in classes}
    for each in classes:
        again = {name: inner.images for name, inner in unwrapped(each).folders.items() if name != each.name}
        if len(again) > 1 and again.keys() == sizes.keys() - {each.name}:
            if again.items() <= sizes.items():
                return [other for other in classes if other is not each]
            if not any(other.folders for other in classes if other is not each):
                raise choice_between(
                    f"{source}: {each.path} holds the same classes as lie beside it. Choose:",
                    [
                        ("to leave it out", labels_at(holder.path.count("/"), without=[each])),
                        (f"for {each.path} alone", setting("source", source / each.path)),
                    ],
                )
    return classes


def refuse_two_levels(source: Path, holder: Folder, classes: list[Folder]) -> None:
    depth, names = holder.path.count("/"), some_of([each.name for each in classes])
    upper = (f"for the classes {names}", labels_at(depth))
    inner = [unwrapped(each) for each in classes]
    built = [each for each in inner if each.folders]
    shared = set.intersection(*(set(each.folders) for each in built)) if len(built) > 1 else set()
    inside = sum(each.folders[name].images for each in built for name in shared)
    lower_only = all(map(vocabulary.names_occasion, shared)) and not any(
        vocabulary.names_occasion(each.name) for each in classes
    )
    if len(shared) > 1 and inside > sum(each.images for each in classes) / 2 and not lower_only:
        below = built[0]
        if splits := split_folders(below):  # folds or sites, each with splits of its own
            below = unwrapped(max(splits, key=lambda each: each.images))
        lower = some_of(list(below.folders) if splits else sorted(shared))
        raise choice_between(
            f"{source}: {names} hold the same folders, so either level could be the classes. Choose:",
            [
                (f"for the classes {lower}", labels_at(below.path.count("/"))),
                upper,
                (f"for {classes[0].path} alone", setting("source", source / classes[0].path)),
            ],
        )
    largest = max(classes, key=lambda each: each.images)
    below = unwrapped(largest)
    is_a_set = len(below.folders) > 1 and below.loose < below.images / 2
    if is_a_set and (split_folders(below) or stands_alone(largest, holder, NEARLY_ALL)):
        raise choice_between(
            f"{source}: {largest.path} could be one class, or a data set of its own. Choose:",
            [(f"for {largest.path} alone", setting("source", source / largest.path)), upper],
        )


def refuse_storage(source: Path, holder: Folder, classes: list[Folder]) -> None:
    """Folders such as `images`, or `scan_data_1` beside `scan_data_2`, say nothing of what they show."""
    numbered = len({tuple(vocabulary.words(each.name)) for each in classes}) == 1
    says_nothing = vocabulary.mentions_storage if numbered else vocabulary.names_storage
    largest = max(classes, key=lambda each: each.images)
    if stores := [each for each in classes if says_nothing(each.name) or is_aside(each, largest)]:
        depth, names = holder.path.count("/"), some_of([each.path for each in stores])
        readings = [("to take them as classes all the same", labels_at(depth))]
        if len(classes) - len(stores) > 1:
            readings.insert(0, ("to leave them out", labels_at(depth, without=stores)))
        readings += [
            (f"for {each.path} alone", setting("source", source / each.path))
            for each in stores
            if len(unwrapped(each).folders) > 1
        ]
        raise choice_between(
            f"{source} has folders whose names say nothing of a class: {names}. Give a manifest, or choose:",
            readings,
        )


def no_shared_class(source: Path, split: Folder, found: list[Folder], trained: set[str]) -> ImgclsError:
    return choice_between(
        f"{source}: {split.path} holds {some_of([each.name for each in found])}, and the training "
        f"split {some_of(sorted(trained))}. They share no class. Name the folders alike, or choose:",
        [(f"to leave {split.path} out", labels_at(found[0].path.count("/") - 1, without=[split]))],
    )


def labels_at(depth: int, without: Iterable[Folder] = ()) -> str:
    """The option that takes the classes from the folders which have `depth` folders above them.

    Those `without` are left out by their names, so in every split.
    """
    left_out = "|".join(f"{'[^/]+/' * (each.path.count('/') - 1)}{re.escape(each.name)}/" for each in without)
    return setting("label_pattern", f"^{f'(?!{left_out})' if left_out else ''}{'[^/]+/' * depth}([^/]+)/")
