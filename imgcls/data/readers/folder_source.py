"""A folder as a data source: its labels are its folders' names, its files' names, or in its manifests."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.data.dataset import SPLITS, TRAIN
from imgcls.data.notices import NoLabelsError, choice_between, mention_left_out, setting, some_of
from imgcls.data.readers import discovery, patterns, vocabulary
from imgcls.data.readers.beside_folders import with_manifests
from imgcls.data.readers.class_folders import Layout, infer_layout, literal_layout
from imgcls.data.readers.file_list import Listing
from imgcls.data.readers.folders import Folder, Found, find_images, folder_tree, folders_of
from imgcls.data.readers.locate import Locator, split_of_path
from imgcls.data.readers.manifest import Manifest, joined, no_labels
from imgcls.data.readers.masks import find_masks
from imgcls.data.readers.sheet import Sheet, peek_at_sheet
from imgcls.data.settings import DataSettings
from imgcls.support.progress import say

_LITERAL = setting("layout", "literal")


def list_folder(root: Path, settings: DataSettings, run_classes: Sequence[str] = ()) -> Listing:
    found = find_images(root)
    source = _Source(root, found, settings, set(run_classes))
    try:
        listing = source.listing()
    except NoLabelsError:
        if not found.unreadable:
            raise
        listing = Listing(str(root), str(root), [], [], [])  # the folders that cannot be opened are the cause
    mention_left_out([name for name in found.others if name not in source.sheets_read], "not images")
    mention_left_out(source.masks, "masks")
    for why in dict.fromkeys(why for _, why in listing.unlabelled):
        mention_left_out([name for name, reason in listing.unlabelled if reason == why], why)
    return replace(listing, unreadable=tuple(found.unreadable))


class _Source:
    def __init__(self, root: Path, found: Found, settings: DataSettings, run_classes: set[str]) -> None:
        self.root, self.settings, self.run_classes, self.others = root, settings, run_classes, found.others
        masks = set() if settings.layout == "literal" else find_masks(root, found.images)
        self.masks, self.images = sorted(masks), [name for name in found.images if name not in masks]
        self.folders = folders_of(self.images)
        self.tree = folder_tree(self.folders)
        self.literal = literal_layout(self.tree)
        self.locator = Locator(root, settings.images, self.images)
        self.sheets_read: set[str] = set()

    def listing(self) -> Listing:
        settings = self.settings
        wants_manifests = settings.layout == "manifests" or (
            settings.layout == "auto" and bool(settings.columns or settings.images)
        )
        if settings.label_pattern and not wants_manifests:
            return self._by_pattern(settings.label_pattern)
        starts = []
        if settings.layout in ("auto", "manifests"):
            starts = discovery.lists_of_images(self.others, self.locator, settings)
        if wants_manifests:
            sheets = some_of(discovery.sheets_among(self.others)) or "any file"
            return self._by_manifests(
                starts, NoLabelsError(f"{self.root}: no images are listed in {sheets}.")
            )
        try:
            layout = self._layout()
        except ImgclsError as refusal:
            return self._by_manifests(starts, choice_between(str(refusal), self._name_advice()))
        classes = layout.classes
        if len(classes) < 2 and not starts and settings.layout == "auto":
            for name in discovery.sheets_among(self.others):
                if not name.lower().endswith(".txt") and (self.root / name).is_file():
                    peek_at_sheet(self.root / name, self.settings)  # a table that cannot be read may be why
        if not classes or (len(classes) == 1 and (starts or self.masks)):
            return self._by_manifests(starts, self._no_classes())
        if len(classes) == 1 and not self.run_classes:  # enough to score a run on, but not to train one
            for what, option in self._name_advice()[:1]:
                say(f"If the files' names hold the labels, then {what}: {option}")
        places = {path: layout.place_of(path) for path in set(self.folders)}
        listing = self._listing(
            [places[path][0] or "" for path in self.folders],
            [places[path][1] for path in self.folders],
            "in no class folder",
        )
        if starts:
            listing = with_manifests(listing, starts, self.locator, settings)
            self.sheets_read.update(sheet.path.relative_to(self.root).as_posix() for sheet in starts)
        if layout != self.literal:
            passed_over = sorted(self.literal.classes - classes) if classes < self.literal.classes else []
            other = f" If {some_of(passed_over)} is a class too: {_LITERAL}" * (
                bool(passed_over) and not layout.splits
            )
            say(f"Read {self.root.name}: {_described(layout)}.{other}")
        return listing

    def _layout(self) -> Layout:
        """Folders that are named for a run's classes are those classes, whatever else they could be."""
        if self.settings.layout == "literal":
            return self.literal
        known = bool(self.literal.classes) and self.literal.classes <= self.run_classes
        try:
            layout = infer_layout(self.root, self.tree)
            self._refuse_train_as_a_class(layout)
        except ImgclsError:
            if not known:
                raise
            return self.literal
        return self.literal if known and layout.classes != self.literal.classes else layout

    def _listing(self, labels: list[str], splits: list[int], why_not: str) -> Listing:
        root, names = str(self.root), self.images
        if all(labels):
            return Listing(root, root, names, labels, splits)
        unlabelled = tuple((name, why_not) for name, label in zip(names, labels, strict=True) if not label)
        kept = list(compress(names, labels)), list(filter(None, labels)), list(compress(splits, labels))
        return replace(Listing(root, root, *kept), unlabelled=unlabelled)

    def _by_pattern(self, pattern: str) -> Listing:
        if not self.images:
            raise self._no_classes()
        labels = patterns.required_in(self.images, pattern, "label_pattern")
        places = list(zip(self.folders, labels, strict=True))
        split_of = {place: _split_along(self.tree, *place) for place in set(places)}
        splits = [split_of[place] for place in places]
        # A pattern for `cat.1.jpg` may also match the `1.jpg` of a split that has no labels.
        classes = [
            set(compress(labels, (each == split for each in splits))) - {""} for split in range(len(SPLITS))
        ]
        known = [not classes[TRAIN] or bool(classes[TRAIN] & each) for each in classes]
        labels = [label if known[split] else "" for label, split in zip(labels, splits, strict=True)]
        listing = self._listing(labels, splits, "no class by data.label_pattern")
        say(f"Read {self.root.name}: by data.label_pattern, {_counted(listing)}.")
        return listing

    def _by_manifests(self, starts: Sequence[Sheet], otherwise: ImgclsError) -> Listing:
        manifests = discovery.read_manifests(starts, self.locator, self.settings)
        if not (labelled := discovery.labelled_set(self.root, manifests)):
            unclear = [each for each in manifests if len(each.sheet.headings) > 1]
            raise no_labels(unclear[0]) if unclear and isinstance(otherwise, NoLabelsError) else otherwise
        listing = joined(str(self.root), self.root, labelled, self.settings)
        self._refuse_unshared_classes(labelled)
        sheets = [discovery.relative(self.root, each) for each in labelled]
        self.sheets_read.update(sheets)
        what = [f"{_counted(listing)} from {some_of(sheets)}", *labelled[0].inferences()]
        say(f"Read {self.root.name}: {'; '.join(what)}.")
        listed = {*listing.names, *(name for name, _ in listing.unlabelled)}
        unlisted = tuple((name, "labelled in no manifest") for name in self.images if name not in listed)
        return replace(listing, unlabelled=listing.unlabelled + unlisted)

    def _refuse_unshared_classes(self, manifests: Sequence[Manifest]) -> None:
        first, *rest = manifests
        trained = {label for each in manifests if TRAIN in (each.splits or ()) for label in each.labels}
        for each in rest:
            if trained and trained.isdisjoint(each.labels) and self.settings.label_type != "number":
                raise choice_between(
                    f"{each.sheet.path} has the labels {some_of(sorted(set(each.labels)))}, and the training "
                    f"images {some_of(sorted(trained))}. They share no class. Spell them alike, or choose:",
                    [(f"for {first.sheet.path.name} alone", setting("source", first.sheet.path))],
                )

    def _refuse_train_as_a_class(self, layout: Layout) -> None:
        """`train/cat.1.jpg` beside a folder of other pictures is no set of trains."""
        for path, label in layout.labels.items():
            if vocabulary.split_named(label) == TRAIN:
                inside = [name for name in self.images if name.startswith(path)]
                if 2 * len(inside) > len(self.images) and patterns.label_advice(inside):
                    raise choice_between(
                        f"{self.root}: {path} could be a class, or hold files named by class. Choose:",
                        [("for the folders as classes", _LITERAL)],
                    )

    def _name_advice(self) -> list[tuple[str, str]]:
        split_of = {path: split_of_path(path) for path in set(self.folders)}
        return patterns.label_advice(list(compress(self.images, (not split_of[f] for f in self.folders))))

    def _no_classes(self) -> ImgclsError:
        root = self.root
        if self.masks:
            return NoLabelsError(
                f"{root} is a segmentation set: it has masks, such as {self.masks[0]}, but no classes. "
                "imgcls gives each whole image one class. List those in a manifest, or, if the folders are "
                f"classes after all, use {_LITERAL}"
            )
        problem = "has images, but none in a class folder" if self.images else "holds no images"
        if advice := self._name_advice():
            return choice_between(f"{root} {problem}. If their names hold the labels:", advice, NoLabelsError)
        sheets = discovery.sheets_among(self.others)
        sources = [name for name in self.others if name.lower().endswith(".npz")]
        sources += [name for name in sheets if not name.lower().endswith(".txt")]
        remedy = "Put each class in a folder of its own, or list paths and labels in a CSV file."
        if sources:
            remedy = f"Did you mean {root / sources[0]}?"
        if len(names := sorted(self.literal.classes)) > 1:
            remedy += f" If {some_of(names)} are the classes: {_LITERAL}"
        return NoLabelsError(f"{root} {problem}. {remedy}")


def _split_along(tree: Folder, path: str, label: str) -> int:
    """The split that the outermost split folder gives. The label's own folder is a class, even as `train`."""
    folder, names = tree, path.split("/")[:-1]
    own = max((place for place, name in enumerate(names) if name == label), default=None)
    for place, name in enumerate(names):
        may_be = place != own and vocabulary.split_mentioned(name) is not None
        if may_be and (split := vocabulary.splits_among(folder.folders).get(name)) is not None:
            return split
        folder = folder.folders[name]
    return TRAIN


def _counted(listing: Listing) -> str:
    counts, classes = Counter(listing.splits), sorted(set(listing.labels))
    splits = ", ".join(f"{counts[split]:,} {SPLITS[split]}" for split in sorted(counts))
    return f"{len(listing.names):,} images{f' ({splits})' if len(counts) > 1 else ''} of {some_of(classes)}"


def _described(layout: Layout) -> str:
    """Such as `classes ant, bee in seg_train/ (train), seg_test/ (test)`."""
    holders = dict.fromkeys(re.sub(r"[^/]+/$", "", path) for path in layout.labels)
    inner = {path.split("/")[-2]: split for path, split in layout.splits.items() if layout.place_of(path)[0]}
    places = [
        f"{path or 'the top folder'} ({SPLITS[layout.place_of(path)[1]]})"
        if layout.splits and not inner
        else path or "the top folder"
        for path in sorted(holders, key=lambda path: layout.place_of(path)[1])
    ]
    splits = f", each with {some_of(list(inner))} as splits" if inner else ""
    return f"classes {some_of(sorted(layout.classes))} in {some_of(places)}{splits}"
