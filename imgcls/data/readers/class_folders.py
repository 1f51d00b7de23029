"""Which folders of a tree are splits and which are classes, or why none can be."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from imgcls.data.dataset import TEST, TRAIN
from imgcls.data.notices import choice_between
from imgcls.data.readers import vocabulary
from imgcls.data.readers.folder_doubts import (
    labels_at,
    no_shared_class,
    refuse_storage,
    refuse_two_levels,
    without_copies,
)
from imgcls.data.readers.folder_shapes import (
    MOST,
    class_name,
    is_unlabelled,
    split_folders,
    stands_alone,
    unwrapped,
)
from imgcls.data.readers.folders import Folder

_EVERYDAY_WORDS = ("valid", "dev")
"""Names of splits that also make good classes."""


@dataclass
class Layout:
    """Folders go by `Folder.path`. An image belongs to the nearest class folder above it, if there is one."""

    labels: dict[str, str] = field(default_factory=dict)
    splits: dict[str, int] = field(default_factory=dict)

    @property
    def classes(self) -> set[str]:
        return {unicodedata.normalize("NFC", label) for label in self.labels.values()}

    def add(self, classes: Iterable[Folder]) -> None:
        self.labels.update((folder.path, folder.name) for folder in classes)

    def place_of(self, path: str) -> tuple[str | None, int]:
        """The label and the split of the images in a folder."""
        label, split = None, TRAIN
        for slash in re.finditer("/", path):
            label = self.labels.get(path[: slash.end()], label)
            split = self.splits.get(path[: slash.end()], split)
        return label, split


def literal_layout(root: Folder) -> Layout:
    """The top folders are the classes, unless all of them have the usual names of splits."""
    layout = Layout()
    splits = {name: vocabulary.USUAL_SPLIT_WORDS.get(name.strip().lower()) for name in root.folders}
    if None in splits.values():
        layout.add(root.folders.values())
        return layout
    for name, folder in root.folders.items():
        layout.splits[folder.path] = splits[name] or TRAIN
        layout.add(folder.folders.values())
    return layout


def infer_layout(source: Path, root: Folder) -> Layout:
    """The one sensible reading. It has no labels if no folder can be a class."""
    top, layout = _data_folder(root), Layout()
    splits = _innermost(split_folders(top))
    holders = _class_holders(list(splits)) if splits else {top: top}
    names = Counter(name for holder in holders.values() for name in holder.folders)
    repeated = {name for name in names if names[name] > 1}
    classes = {split: _classes_in(source, holder, layout, repeated) for split, holder in holders.items()}
    layout.splits.update((folder.path, split) for folder, split in splits.items())
    trained = {class_name(each) for folder in splits if splits[folder] == TRAIN for each in classes[folder]}
    for folder, found in classes.items():
        if len(trained) < 2 or splits[folder] == TRAIN or trained.intersection(map(class_name, found)):
            layout.add(found)
        elif any(each.name.lower() != "unknown" for each in found):
            raise no_shared_class(source, folder, found, trained)
    if splits and not trained and TRAIN in splits.values():
        return Layout()  # the labels of the training images are elsewhere, so these are no better
    for other in top.folders.values() if splits else ():
        if other not in splits and trained.intersection(map(class_name, other.folders.values())):
            raise choice_between(
                f"{source} has split folders, and the same classes in {other.path}, which names no split. "
                "Rename that folder, or choose:",
                [
                    ("to train on it too", labels_at(other.path.count("/"))),
                    ("to leave it out", labels_at(other.path.count("/"), without=[other])),
                ],
            )
    return layout


def _data_folder(folder: Folder) -> Folder:
    """Go down through wrappers, and past the odd pictures that lie beside a published set."""
    while folder.folders and not split_folders(folder):
        rivals = [each for each in folder.folders.values() if not _awaits_labels(each)]
        inner = max(rivals or folder.folders.values(), key=lambda each: each.images)
        deepest = unwrapped(inner)
        if len(deepest.folders) < 2 or deepest.loose > deepest.images / 2:
            break
        is_a_set = vocabulary.names_storage(inner.name) or bool(split_folders(deepest))
        if len(rivals) > 1 and not (is_a_set and stands_alone(inner, folder, MOST)):
            break
        folder = inner
    return folder


def _innermost(splits: dict[Folder, int]) -> dict[Folder, int]:
    """A split may be split again, as `train/train/cat` beside `train/val/cat`."""
    found: dict[Folder, int] = {}
    for folder, split in splits.items():
        inner = split_folders(unwrapped(folder))
        again = len(set(inner.values())) > 1 and all(each.folders for each in inner)
        found |= inner if again and (split == TRAIN or len(splits) == 1) else {folder: split}
    return found


def _class_holders(splits: list[Folder]) -> dict[Folder, Folder]:
    """For each split, the folder whose folders are its classes. A split may have just one of them."""
    branching = [holder for holder in map(unwrapped, splits) if len(holder.folders) > 1]
    classes = frozenset(class_name(each) for holder in branching for each in holder.folders.values())
    return {split: unwrapped(split, classes) for split in splits}


def _awaits_labels(folder: Folder) -> bool:
    is_test = vocabulary.split_named(folder.name) == TEST
    return is_unlabelled(folder) or (is_test and len(unwrapped(folder).folders) < 2)


def _classes_in(source: Path, holder: Folder, layout: Layout, repeated: set[str]) -> list[Folder]:
    """The folders inside that are classes. Splits that lie beside or below them go into `layout`.

    A name that is `repeated` among the classes of several splits is a class, even `test`.
    """
    classes = list(holder.folders.values())
    if not classes:
        return []
    if len(classes) == 1:
        [only] = classes
        no_class = vocabulary.names_storage(only.name) or is_unlabelled(only)
        no_class = no_class or (only.name == holder.name or vocabulary.split_named(only.name) == TEST)
        return [] if no_class else classes
    doubtful = [
        each for each in classes if each.name not in repeated and each.name.lower() not in _EVERYDAY_WORDS
    ]
    held_out = {each: split for each in doubtful if (split := vocabulary.split_named(each.name))}
    no_classes = {*held_out, *filter(is_unlabelled, doubtful)}
    rest = [each for each in classes if each not in no_classes]
    if len(rest) > 1:
        classes, names = rest, frozenset(map(class_name, rest))
        for folder, split in held_out.items():
            if names.intersection(map(class_name, inner := unwrapped(folder, names).folders.values())):
                layout.splits[folder.path] = split
                layout.add(inner)
    classes = without_copies(source, holder, classes)
    inner_splits = [split_folders(each) for each in classes]
    below = {folder: split for each in inner_splits for folder, split in each.items()}
    if all(inner_splits) and len(set(below.values())) > 1 and all(len(each.folders) < 2 for each in below):
        layout.splits.update((folder.path, split) for folder, split in below.items())
    else:
        refuse_two_levels(source, holder, classes)
        refuse_storage(source, holder, classes)
    return classes
