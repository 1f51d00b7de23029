"""What the names of folders, files, columns and arrays say that they hold."""

import re
from collections.abc import Iterable

from imgcls.data.dataset import TEST, TRAIN, VALIDATION

HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "imagefile", "imagename", "image", "img"),
    "label": ("label", "labels", "class", "classname", "category", "target"),
    "split": ("split", "subset", "set"),
    "group": ("group", "groups", "groupid", "groupname"),
}
"""The names that each column or array may have, as `plain` spells them. Earlier ones win."""

USUAL_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_EVALUATION = ("eval", "evaluation")
_SPLIT_WORDS = {
    **USUAL_SPLIT_WORDS,
    **dict.fromkeys(("trainval", "trn"), TRAIN),
    **dict.fromkeys(("validate", "validating", "dev"), VALIDATION),
    **dict.fromkeys(("tests", "tst", "holdout", "heldout", *_EVALUATION), TEST),
}
_STORAGE = frozenset({"data", "dataset", "datasets", "images", "imgs", "img", "jpegimages", "fold"})
_FILLER = _STORAGE | {"set", "sets", "split", "image", "photos", "pics", "pictures", "files", "folder", "dir"}
_FILLER |= {"public", "private", "final", "new", "all", "my", "raw", "list", "part", "v", "x"}
_PROJECT = frozenset({"doc", "docs", "figures", "plots", "results", "static", "screenshots", "readme"})
_PROJECT |= {"assets"}
_UNLABELLED = frozenset({"unlabelled", "unlabeled", "unsorted", "inference", "pred", "predict", "prediction"})
_UNLABELLED |= {"predictions"}
_ANSWERS = frozenset({"submission", "submissions", "submit", "result", "results", "output", "outputs"})
_ANSWERS |= {"pred", "preds", "predict", "predicted", "prediction", "predictions"}
_TRUTH = frozenset({"mask", "masks", "gt", "groundtruth", "truth", "segmentation", "segmentations"})
_TRUTH |= {"annotation", "annotations", "label", "labels", "trimaps"}
_SUBJECTS = frozenset({"patient", "subject", "person", "participant", "user", "writer", "author", "case"})
_SUBJECTS |= {"study", "series", "lesion", "slide", "specimen", "video", "clip", "sequence", "session"}
_SUBJECTS |= {"site", "camera", "batch", "lot", "individual"}
_JOINED = re.compile(f"(?<![a-z])({'|'.join(_SPLIT_WORDS)})({'|'.join(sorted(_FILLER))})(?![a-z])")


def plain(name: str) -> str:
    """Lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def words(name: str) -> list[str]:
    """The words of `seg_train`, `PublicTest`, `test1` or `trainset`, in lower case and without numbers."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    spaced = _JOINED.sub(r"\1 \2", re.sub(r"(hold|held)[\W_]out", r"\1out", spaced))
    return re.findall(r"[^\W\d_]+", spaced)


def split_mentioned(name: str) -> int | None:
    """The one split that a name speaks of, whatever else it says. `freight_train` mentions one too."""
    splits = {_SPLIT_WORDS[word] for word in words(name) if word in _SPLIT_WORDS}
    if splits == {TRAIN, VALIDATION}:
        return TRAIN
    return splits.pop() if len(splits) == 1 else None


def split_named(name: str) -> int | None:
    """The split of a name that says nothing else: `Val`, `training_set` or `test1`, but not `test_tube`."""
    return None if _subject(name) else split_mentioned(name)


def splits_among(names: Iterable[str]) -> dict[str, int]:
    """Which of these names are splits. They may also differ in just that, as `seg_train` and `seg_test`."""
    mentioned = {name: split for name in names if (split := split_mentioned(name)) is not None}
    beside: dict[tuple[str, ...], set[int]] = {}
    for name, split in mentioned.items():
        beside.setdefault(_subject(name), set()).add(split)
    splits = {
        name: split
        for name, split in mentioned.items()
        if not _subject(name) or len(beside[_subject(name)]) > 1
    }
    evaluation = [name for name in splits if set(words(name)) & set(_EVALUATION)]
    if {splits[name] for name in splits if name not in evaluation} - {TRAIN} == {TEST}:
        splits.update(dict.fromkeys(evaluation, VALIDATION))
    return splits


def _subject(name: str) -> tuple[str, ...]:
    return tuple(word for word in words(name) if word not in _SPLIT_WORDS and word not in _FILLER)


def names_storage(name: str) -> bool:
    """Whether a folder's name says only that it stores images: `data`, `images_002` or `fold_1`."""
    return mentions_storage(name) and not _subject(name) and plain(name) != "fold"  # a flaw in cloth


def mentions_storage(name: str) -> bool:
    return not _STORAGE.isdisjoint(words(name))


def names_occasion(name: str) -> bool:
    """Whether a folder's name says only when or in which lot its images came: `2021-06` or `batch_2`."""
    dated = re.search(r"(?<!\d)(19|20)\d\d((0\d|1[012])(\d\d)?)?(?!\d)", name) and not words(name)
    numbered = re.search(r"\d", name) and names_subject(name)
    return bool(dated or numbered) or names_storage(name)


def names_project_files(name: str) -> bool:
    """Whether a code repository often has such a folder. It could still be a class."""
    return not _PROJECT.isdisjoint(words(name))


def names_unlabelled(name: str) -> bool:
    """Whether a folder's name says that its images await labels: `unlabeled` or `seg_pred`."""
    return not _UNLABELLED.isdisjoint(words(name))


def names_answers(name: str) -> bool:
    """Whether a file or column holds a model's answers, or room for them: `sample_submission`."""
    return not _ANSWERS.isdisjoint(words(name))


def names_truth(name: str) -> bool:
    """Whether a name speaks of the right answers, be they masks or labels: `ground_truth` or `labels.csv`."""
    return not _TRUTH.isdisjoint(words(name))


def names_subject(name: str) -> bool:
    """Whether a column such as `patient_id` or `video` may say which images must stay together."""
    found = set(words(re.sub(r"(?i)(?<=[a-z])id$", " id", name)))
    return bool(found & _SUBJECTS) and found <= _SUBJECTS | {"id", "no", "number", "name", "uid", "code"}
