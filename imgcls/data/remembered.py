"""What a run keeps of its rows, to find them again in changed data, and to know their copies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from imgcls.data.dataset import TEST, TRAIN, VALIDATION, Collection, Dataset
from imgcls.data.identity import positions_of, text_ids


@dataclass(frozen=True)
class RememberedRows:
    """An entry for each of a run's rows: training, then validation, then test, each in the run's order."""

    names: Sequence[str]
    splits: NDArray[np.int8]
    ids: NDArray[np.uint64]
    """A hash of the decoded pixels."""
    source_ids: NDArray[np.uint64]
    """A hash of the file."""
    originals: NDArray[np.uint64]
    """A hash of the picture at its full size."""
    groups: NDArray[np.int64]
    copies: NDArray[np.int64]
    named_groups: NDArray[np.uint64]
    """A hash of the name of the row's group, or 0 for none."""
    signatures: NDArray[np.uint8]
    """For the training rows alone: what tells their altered copies."""

    @classmethod
    def of(cls, dataset: Dataset) -> "RememberedRows":
        from imgcls.data.grouping import signatures

        found, parts = dataset.found, list(dataset.splits.values())
        rows = np.concatenate(parts)
        return cls(
            names=[found.name_of(row) for row in rows.tolist()],
            splits=np.repeat(np.array([TRAIN, VALIDATION, TEST], np.int8), list(map(len, parts))),
            ids=found.samples.ids[rows],
            source_ids=found.samples.source_ids[rows],
            originals=found.originals[rows],
            groups=dataset.groups[rows],
            copies=dataset.copies[rows],
            named_groups=_named_groups(found)[rows],
            signatures=signatures(found, dataset.train),
        )

    def locate(self, found: Collection) -> NDArray[np.intp]:
        """For each entry, the stored row with its content, or −1. Of equal rows, the one of its name."""
        rows = np.full(len(self.ids), -1)
        files, names = found.samples.source_ids, text_ids(map(found.name_of, range(len(found.labels))))
        for ours, theirs in (
            (self.source_ids ^ text_ids(self.names), files ^ names),
            (self.source_ids, files),
            (self.originals, found.originals),
            (self.ids, found.samples.ids),
        ):
            lost = np.flatnonzero(rows < 0)
            rows[lost] = positions_of(ours[lost], theirs)
        return rows

    def recall(self, found: Collection) -> tuple[Dataset, NDArray[np.intp]]:
        """The run's splits, as far as `found` still holds them, and the entries that it does not."""
        rows = self.locate(found)
        present = rows >= 0

        def spread(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
            stored = np.arange(len(found.labels), dtype=np.int64) + int(numbers.max()) + 1
            stored[rows[present]] = numbers[present]
            return stored

        splits = (rows[present & (self.splits == split)] for split in (TRAIN, VALIDATION, TEST))
        train, validation, test = splits
        dataset = Dataset(found, spread(self.groups), spread(self.copies), train, validation, test)
        return dataset, np.flatnonzero(~present)

    def overlap(self, dataset: Dataset, own: bool) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which test rows of `dataset` repeat a training row of the run, and which only look like one.

        Rows of the run's `own` were compared when it was trained. Others are compared by their signatures.
        """
        found, trained = dataset.found, self.splits == TRAIN

        def among(related: NDArray[np.bool_]) -> NDArray[np.bool_]:
            known = np.isin(found.samples.ids, self.ids[related])
            return known | np.isin(found.originals, self.originals[related])

        repeated = among(np.isin(self.copies, self.copies[trained]))
        names = _named_groups(found)  # the source may name groups that it did not name then
        repeated |= (names != 0) & np.isin(names, np.r_[self.named_groups[trained], names[among(trained)]])
        if not own:
            from imgcls.data.grouping import copies_among

            new = dataset.test[~(repeated | among(~trained))[dataset.test]]
            repeated[new] = copies_among(found, new, self.signatures)
        repeated = np.isin(dataset.copies[dataset.test], dataset.copies[repeated])
        return repeated, among(np.isin(self.groups, self.groups[trained]))[dataset.test] & ~repeated


def _named_groups(found: Collection) -> NDArray[np.uint64]:
    return np.zeros(len(found.labels), np.uint64) if found.given_groups is None else found.given_groups
