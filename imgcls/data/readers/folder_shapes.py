"""What the names and sizes of the folders inside a folder say about it."""

import unicodedata

from imgcls.data.dataset import TRAIN
from imgcls.data.readers import vocabulary
from imgcls.data.readers.folders import Folder

MOST, NEARLY_ALL = 0.8, 0.95


def is_aside(folder: Folder, largest: Folder) -> bool:
    """Whether this is a few of a project's own pictures, such as those of its manual."""
    return vocabulary.names_project_files(folder.name) and 5 * folder.images < largest.images


def stands_alone(inner: Folder, folder: Folder, share: float) -> bool:
    """Whether `inner` has that share of the images, and no folder beside it is built the same way."""
    beside = [other for other in folder.folders.values() if other is not inner]
    alike = any(other.folders.keys() & inner.folders.keys() for other in beside)
    aside = [other for other in beside if is_aside(other, inner)]
    aside += [other for other in beside if not other.folders and vocabulary.names_storage(other.name)]
    rivals = [other for other in beside if other not in aside]
    return not alike and inner.images >= share * (inner.images + sum(other.images for other in rivals))


def unwrapped(folder: Folder, classes: frozenset[str] = frozenset()) -> Folder:
    """Follow folders that hold just one folder, short of a known class."""
    while len(folder.folders) == 1:
        [inner] = folder.folders.values()
        if not inner.folders or class_name(inner) in classes:
            break
        folder = inner
    return folder


def split_folders(folder: Folder) -> dict[Folder, int]:
    """The split of each folder inside, or nothing if those are classes. One class may be called `train`."""
    named = vocabulary.splits_among(folder.folders)
    if len(named) < len(folder.folders):
        # `chest_train` and `test_scans` say more than their split, but their class folders give them away.
        mentioned = {name: vocabulary.split_mentioned(name) for name in folder.folders}
        with_classes = {n: s for n, s in mentioned.items() if s is not None and folder.folders[n].folders}
        if len(set(with_classes.values())) > 1:
            named = with_classes | named
    splits = {folder.folders[name]: split for name, split in named.items()}
    several, nested = len(set(named.values())) > 1, any(len(unwrapped(each).folders) > 1 for each in splits)
    others = [each for each in folder.folders.values() if each not in splits and not is_unlabelled(each)]
    if not others or (several and nested):
        return splits
    if not (several or nested) or (TRAIN not in named.values() and (len(others) > 1 or others[0].folders)):
        return {}
    inside = sum(each.images for each in splits)
    return splits if len(others) == 1 or inside >= MOST * (folder.images - folder.loose) else {}


def is_unlabelled(folder: Folder) -> bool:
    return vocabulary.names_unlabelled(folder.name)


def class_name(folder: Folder) -> str:
    return unicodedata.normalize("NFC", folder.name)
