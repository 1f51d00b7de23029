"""Small generated files for the data tests."""

import gzip
import hashlib
import io
import pickle
import tarfile

import numpy as np
from PIL import Image

from imgcls.data.load import load_dataset
from imgcls.data.public.catalogue import CIFAR10_BATCHES, IDX_FILES, PublicSet
from imgcls.data.settings import DataSettings


def load(source, **settings):
    return load_dataset(DataSettings(source=str(source), **settings))


def names(dataset, rows):
    return [dataset.name_of(row) for row in rows]


def labelled(dataset):
    """Each stored row's class, by the row's name."""
    return {dataset.name_of(row): dataset.classes[label] for row, label in enumerate(dataset.labels)}


def noise(seed, shape=(32, 32, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def scene(seed, size=(64, 48)):
    """A smooth picture, which survives lossy compression as a photograph does."""
    return Image.fromarray(noise(seed, (6, 8, 3))).resize(size, Image.Resampling.BICUBIC)


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def write(folder, *paths, seed=0):
    """A different 32×32 PNG under each name, whatever its extension."""
    for number, path in enumerate(paths):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(seed + number)).save(folder / path, "PNG")
    return folder


def write_two_classes(folder, count, seed=0):
    return write(folder, *(f"{name}/{seed + n}.png" for name in "ab" for n in range(count)), seed=seed)


def mutated(data, rng):
    """The bytes with a few of them changed, cut, doubled or added."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        # Half of the changes go to the start, where the headers are.
        place = rng.integers((min(len(data), 200) if rng.random() < 0.5 else len(data)) + 1)
        end = place + rng.integers(1, 9)
        choices = [rng.bytes(end - place), b"\xff" * (end - place), b"", data[place:end] * 2, rng.bytes(1)]
        data[place:end] = choices[rng.integers(len(choices))]
    return bytes(data[: rng.integers(len(data) + 1)] if rng.random() < 0.15 else data)


def tar_of(files, folder="cifar-10-batches-bin/"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(folder + name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def folder_of(files, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def sha256_of(files):
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


class Tiny:
    """The public sets' formats with 24 rows of two classes, the last 4 for testing."""

    images = noise(1, (24, 32, 32, 3))
    grey = noise(2, (24, 28, 28, 1))
    labels = np.random.default_rng(3).permutation(24) % 2
    planes = images.transpose(0, 3, 1, 2).reshape(24, -1)

    @classmethod
    def records(cls, rows, prefix=b""):
        return b"".join(prefix + bytes([cls.labels[row]]) + cls.planes[row].tobytes() for row in rows)

    @classmethod
    def cifar10(cls):
        return {f"{name}.bin": cls.records(range(4 * n, 4 * n + 4)) for n, name in enumerate(CIFAR10_BATCHES)}

    @classmethod
    def pickled(cls, rows, key="labels", protocol=2, **extra):
        rows = list(rows)
        batch = {
            b"batch_label": b"a batch",
            key.encode(): cls.labels[rows].tolist(),
            b"data": cls.planes[rows],
        }
        return pickle.dumps(extra | batch | {b"filenames": [b"a.png"] * len(rows)}, protocol)

    @classmethod
    def cifar10_pickled(cls, **options):
        return {
            name: cls.pickled(range(4 * n, 4 * n + 4), **options) for n, name in enumerate(CIFAR10_BATCHES)
        }

    @classmethod
    def cifar100(cls):
        train, test = cls.records(range(20), b"\x13"), cls.records(range(20, 24), b"\x13")
        return {"train.bin": train, "test.bin": test, "fine_label_names.txt": b"apple\nbee\n\n"}

    @classmethod
    def idx(cls):
        arrays = (cls.grey[:20, ..., 0], cls.labels[:20], cls.grey[20:, ..., 0], cls.labels[20:])
        return {
            name: bytes([0, 0, 8, a.ndim]) + np.array(a.shape, ">u4").tobytes() + a.astype(np.uint8).tobytes()
            for name, a in zip(IDX_FILES, arrays, strict=True)
        }

    @classmethod
    def idx_gz(cls, level=9):
        return {f"{name}.gz": gzip.compress(data, level, mtime=0) for name, data in cls.idx().items()}

    @classmethod
    def known(cls, layout, mirrors, **fields):
        classes = () if layout == "cifar100" else ("apple", "bee")
        return PublicSet(layout, tuple(mirrors), (12, 12), 4, classes, **fields)
