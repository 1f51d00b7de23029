"""Which folders of a tree are splits and which are classes, or why none can be."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import TEST, TRAIN
from imgcls.data.notices import choice_between, setting, some_of
from imgcls.data.readers import vocabulary
from imgcls.data.readers.folders import Folder

_NEARLY_ALL, _MOST = 0.95, 0.8
_EVERYDAY_WORDS = ("valid", "dev")
"""Names of splits that also make good classes."""


@dataclass
class Layout:
    """Folders go by `Folder.path`. An image belongs to the nearest class folder above it, if there is one."""

    labels: dict[str, str] = field(default_factory=dict)
    splits: dict[str, int] = field(default_factory=dict)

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
    splits = _split_folders(top)
    holders = _class_holders(list(splits)) if splits else {top: top}
    classes = {split: _classes_in(source, holder, layout) for split, holder in holders.items()}
    layout.splits.update((folder.path, split) for folder, split in splits.items())
    trained = {_key(each) for folder in splits if splits[folder] == TRAIN for each in classes[folder]}
    for folder, found in classes.items():
        if len(trained) < 2 or splits[folder] == TRAIN or trained.intersection(map(_key, found)):
            layout.add(found)
        elif any(each.name.lower() != "unknown" for each in found):
            raise _no_shared_class(source, folder, found, trained)
    if splits and not trained and TRAIN in splits.values():
        return Layout()  # the labels of the training images are elsewhere, so these are no better
    for other in top.folders.values() if splits else ():
        if other not in splits and trained.intersection(map(_key, other.folders.values())):
            raise choice_between(
                f"{source} has split folders, and the same classes in {other.path}, which names no split. "
                "Rename that folder, or choose:",
                [
                    ("to train on it too", _labels_at(other.path.count("/"))),
                    ("to leave it out", _labels_at(other.path.count("/"), without=[other])),
                ],
            )
    return layout


def _key(folder: Folder) -> str:
    return unicodedata.normalize("NFC", folder.name)


def _data_folder(folder: Folder) -> Folder:
    """Go down through wrappers, and past the odd pictures that lie beside a published set."""
    while folder.folders and not _split_folders(folder):
        rivals = [each for each in folder.folders.values() if not _awaits_labels(each)]
        inner = max(rivals or folder.folders.values(), key=lambda each: each.images)
        deepest = _unwrapped(inner)
        if len(deepest.folders) < 2 or deepest.loose > deepest.images / 2:
            break
        is_a_set = vocabulary.names_storage(inner.name) or bool(_split_folders(deepest))
        if len(rivals) > 1 and not (is_a_set and _stands_alone(inner, folder, _MOST)):
            break
        folder = inner
    return folder


def _stands_alone(inner: Folder, folder: Folder, share: float) -> bool:
    """Whether `inner` has that share of the images, and no folder beside it is built the same way."""
    beside = [other for other in folder.folders.values() if other is not inner]
    alike = any(other.folders.keys() & inner.folders.keys() for other in beside)
    rivals = [other for other in beside if other.folders or not vocabulary.names_storage(other.name)]
    return not alike and inner.images >= share * (inner.images + sum(other.images for other in rivals))


def _unwrapped(folder: Folder, classes: frozenset[str] = frozenset()) -> Folder:
    """Follow folders that hold just one folder, short of a known class."""
    while len(folder.folders) == 1:
        [inner] = folder.folders.values()
        if not inner.folders or _key(inner) in classes:
            break
        folder = inner
    return folder


def _split_folders(folder: Folder) -> dict[Folder, int]:
    """The split of each folder inside, or nothing if those are classes. One class may be called `train`."""
    named = vocabulary.splits_among(folder.folders)
    if len(named) < len(folder.folders):
        # `chest_train` and `test_scans` say more than their split, but their class folders give them away.
        mentioned = {name: vocabulary.split_mentioned(name) for name in folder.folders}
        with_classes = {n: s for n, s in mentioned.items() if s is not None and folder.folders[n].folders}
        if len(set(with_classes.values())) > 1:
            named = with_classes | named
    splits = {folder.folders[name]: split for name, split in named.items()}
    several, nested = len(set(named.values())) > 1, any(len(_unwrapped(each).folders) > 1 for each in splits)
    others = [each for each in folder.folders.values() if each not in splits and not _is_unlabelled(each)]
    if not others or (several and nested):
        return splits
    if TRAIN not in named.values() or not (several or nested):
        return {}
    inside = sum(each.images for each in splits)
    return splits if len(others) == 1 or inside >= _MOST * (folder.images - folder.loose) else {}


def _class_holders(splits: list[Folder]) -> dict[Folder, Folder]:
    """For each split, the folder whose folders are its classes. A split may have just one of them."""
    branching = [holder for holder in map(_unwrapped, splits) if len(holder.folders) > 1]
    classes = frozenset(_key(each) for holder in branching for each in holder.folders.values())
    return {split: _unwrapped(split, classes) for split in splits}


def _is_unlabelled(folder: Folder) -> bool:
    return vocabulary.names_unlabelled(folder.name)


def _awaits_labels(folder: Folder) -> bool:
    is_test = vocabulary.split_named(folder.name) == TEST
    return _is_unlabelled(folder) or (is_test and len(_unwrapped(folder).folders) < 2)


def _classes_in(source: Path, holder: Folder, layout: Layout) -> list[Folder]:
    """The folders inside that are classes. Splits that lie beside or below them go into `layout`."""
    classes = list(holder.folders.values())
    if not classes:
        return []
    if len(classes) == 1:
        [only] = classes
        no_class = vocabulary.names_storage(only.name) or _is_unlabelled(only)
        no_class = no_class or (only.name == holder.name or vocabulary.split_named(only.name) == TEST)
        return [] if no_class else classes
    held_out = {
        each: split
        for each in classes
        if (split := vocabulary.split_named(each.name)) and each.name.lower() not in _EVERYDAY_WORDS
    }
    rest = [each for each in classes if each not in held_out and not _is_unlabelled(each)]
    if len(rest) > 1:
        classes, names = rest, frozenset(map(_key, rest))
        for folder, split in held_out.items():
            if names.intersection(map(_key, inner := _unwrapped(folder, names).folders.values())):
                layout.splits[folder.path] = split
                layout.add(inner)
    inner_splits = [_split_folders(each) for each in classes]
    below = {folder: split for each in inner_splits for folder, split in each.items()}
    if all(inner_splits) and len(set(below.values())) > 1 and all(len(each.folders) < 2 for each in below):
        layout.splits.update((folder.path, split) for folder, split in below.items())
    else:
        _refuse_two_levels(source, holder, classes)
        _refuse_storage(source, holder, classes)
    return classes


def _refuse_two_levels(source: Path, holder: Folder, classes: list[Folder]) -> None:
    depth, names = holder.path.count("/"), some_of([each.name for each in classes])
    upper = (f"for the classes {names}", _labels_at(depth))
    inner = [_unwrapped(each) for each in classes]
    built = [each for each in inner if each.folders]
    shared = set.intersection(*(set(each.folders) for each in built)) if len(built) > 1 else set()
    inside = sum(each.folders[name].images for each in built for name in shared)
    if len(shared) > 1 and inside > sum(each.images for each in classes) / 2:
        below = built[0]
        if splits := _split_folders(below):  # folds or sites, each with splits of its own
            below = _unwrapped(max(splits, key=lambda each: each.images))
        lower = some_of(list(below.folders) if splits else sorted(shared))
        raise choice_between(
            f"{source}: {names} hold the same folders, so either level could be the classes. Choose:",
            [
                (f"for the classes {lower}", _labels_at(below.path.count("/"))),
                upper,
                (f"for {classes[0].path} alone", setting("source", source / classes[0].path)),
            ],
        )
    largest = max(classes, key=lambda each: each.images)
    below = _unwrapped(largest)
    is_a_set = len(below.folders) > 1 and below.loose < below.images / 2
    if is_a_set and (_split_folders(below) or _stands_alone(largest, holder, _NEARLY_ALL)):
        raise choice_between(
            f"{source}: {largest.path} could be one class, or a data set of its own. Choose:",
            [(f"for {largest.path} alone", setting("source", source / largest.path)), upper],
        )


def _refuse_storage(source: Path, holder: Folder, classes: list[Folder]) -> None:
    """Folders such as `images`, or `scan_data_1` beside `scan_data_2`, say nothing of what they show."""
    numbered = len({tuple(vocabulary.words(each.name)) for each in classes}) == 1
    says_nothing = vocabulary.mentions_storage if numbered else vocabulary.names_storage
    if stores := [each for each in classes if says_nothing(each.name)]:
        depth, names = holder.path.count("/"), some_of([each.path for each in stores])
        readings = [("to take them as classes all the same", _labels_at(depth))]
        if len(classes) - len(stores) > 1:
            readings.insert(0, ("to leave them out", _labels_at(depth, without=stores)))
        readings += [
            (f"for {each.path} alone", setting("source", source / each.path))
            for each in stores
            if len(_unwrapped(each).folders) > 1
        ]
        raise choice_between(
            f"{source} has folders whose names say nothing of a class: {names}. Give a manifest, or choose:",
            readings,
        )


def _no_shared_class(source: Path, split: Folder, found: list[Folder], trained: set[str]) -> ImgclsError:
    return choice_between(
        f"{source}: {split.path} holds {some_of([each.name for each in found])}, and the training "
        f"split {some_of(sorted(trained))}. They share no class. Name the folders alike, or choose:",
        [(f"to leave {split.path} out", _labels_at(found[0].path.count("/") - 1, without=[split]))],
    )


def _labels_at(depth: int, without: Iterable[Folder] = ()) -> str:
    """The option that takes the classes from the folders which have `depth` folders above them."""
    left_out = "|".join(re.escape(folder.path) for folder in without)
    return setting("label_pattern", f"^{f'(?!{left_out})' if left_out else ''}{'[^/]+/' * depth}([^/]+)/")
