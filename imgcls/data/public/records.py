"""The file formats of the public sets. Each parser raises ValueError, saying what is wrong."""

import math
import pickletools
import zlib
from collections.abc import Iterator
from itertools import dropwhile, islice

import numpy as np
from numpy.typing import NDArray

_CIFAR_PLANES = (3, 32, 32)
_CIFAR_PIXEL_BYTES = math.prod(_CIFAR_PLANES)
_IDX_OF_BYTES = b"\0\0\x08"
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_PICKLED_VALUES = ("BININT", "STRING", "BYTES", "UNICODE", "BYTEARRAY")


def parse_cifar(data: bytes, rows: int, label_bytes: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """rows×32×32×3 images and their labels. A record is label bytes, the finest last, then three planes."""
    width = label_bytes + _CIFAR_PIXEL_BYTES
    if len(data) != rows * width:
        raise ValueError(f"it has {len(data):,} bytes, where {rows:,} records take {rows * width:,}")
    records = np.frombuffer(data, np.uint8).reshape(rows, width)
    planes = records[:, label_bytes:].reshape(rows, *_CIFAR_PLANES)
    return np.stack(list(planes.swapaxes(0, 1)), axis=-1), records[:, label_bytes - 1]


def records_from_pickle(data: bytes, rows: int, labels_key: str) -> bytes:
    """A "python" batch as binary records with one label byte.

    Nothing is unpickled: the pixels and labels are picked out of the list of opcodes, so no code can run.
    """
    size, values = rows * _CIFAR_PIXEL_BYTES, list(_pickled_values(data))
    pixels = next((value for value in values if isinstance(value, bytes) and len(value) == size), None)
    following = dropwhile(lambda value: value != labels_key.encode(), values)
    labels = list(islice((value for value in following if isinstance(value, int)), rows))
    if pixels is None or len(labels) != rows:
        raise ValueError(f"it is not a pickled batch of {rows:,} images")
    columns = (np.frombuffer(column, np.uint8).reshape(rows, -1) for column in (bytes(labels), pixels))
    return np.hstack(list(columns)).tobytes()


def names_from_pickle(data: bytes, key: str, count: int) -> list[str]:
    """The `count` strings that follow `key` in a pickle."""
    following = dropwhile(lambda value: value != key.encode(), _pickled_values(data))
    return [value.decode() for value in islice(following, 1, count + 1) if isinstance(value, bytes)]


def _pickled_values(data: bytes) -> Iterator[int | bytes]:
    for opcode, value, _ in pickletools.genops(data):
        if any(kind in opcode.name for kind in _PICKLED_VALUES):
            if isinstance(value, int):
                yield value
            elif value is not None:
                yield value.encode("latin-1", "replace") if isinstance(value, str) else bytes(value)


def parse_idx(data: bytes, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """An IDX file of unsigned bytes, which must have this shape."""
    header = _IDX_OF_BYTES + bytes([len(shape)]) + b"".join(length.to_bytes(4) for length in shape)
    if not data.startswith(header) or len(data) != len(header) + math.prod(shape):
        raise ValueError(f"it is not an IDX file of {'×'.join(map(str, shape))} bytes")
    return np.frombuffer(data, np.uint8, offset=len(header)).reshape(shape)


def gunzip(data: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(_GZIP_WINDOW)
    try:
        unpacked = stream.decompress(data, limit)
    except zlib.error:
        raise ValueError("it is not a whole gzip file") from None
    if not stream.eof:
        raise ValueError("it is cut short, or far too long")
    return unpacked
