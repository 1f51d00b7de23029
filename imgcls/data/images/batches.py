"""Decoding many image files on all cores.

Threads serve photographs, whose time is spent inside Pillow with the GIL released. Small files spend theirs
in Python, so thousands of them go to helper processes that run this module. (`multiprocessing` would run the
caller's main script again in each one.)
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import IO, cast

import numpy as np

from imgcls.core.decoding import Decoding
from imgcls.data.identity import as_ids, short_hash
from imgcls.data.images.decoding import Decoded, Encoded, decode
from imgcls.data.images.formats import UnreadableImageError
from imgcls.data.images.traits import as_survey
from imgcls.support.cache import Arrays
from imgcls.support.threads import thread_count

Source = str | Encoded
"""A file's path, or an image in memory."""
Batch = tuple[Arrays, dict[int, str]]
"""Arrays with a row for each readable file, and the reason for each other one by its place in the batch."""

_FILES_PER_PROCESS = 1500
_MAX_PROCESSES = 32


def decode_batch(images: Sequence[Source], shape: tuple[int, ...], decoding: Decoding) -> Batch:
    pictures: list[Decoded] = []
    file_ids, failures = [], {}
    for place, image in enumerate(images):
        try:
            encoded = content_of(image)
            pictures.append(decode(encoded, shape, decoding))
            file_ids.append(short_hash(encoded) if isinstance(encoded, bytes) else pictures[-1].original)
        except UnreadableImageError as failure:
            failures[place] = str(failure)
    pixels, ids, originals, sizes, formats, traits = zip(*pictures, strict=True) if pictures else [()] * 6
    arrays: Arrays = {
        "pixels": np.frombuffer(b"".join(pixels), np.uint8).reshape(-1, *shape),
        "ids": as_ids(ids),
        "file_ids": as_ids(file_ids),
        "originals": as_ids(originals),
        "sizes": np.array(sizes, np.int32).reshape(-1, 2),
        "formats": np.array(formats, "S8"),
        "survey": as_survey(traits),
    }
    return arrays, failures


def content_of(image: Source) -> Encoded:
    if not isinstance(image, str):
        return image
    try:
        with open(image, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as the read)
            return file.readall()
    except OSError as failure:
        raise UnreadableImageError(str(failure.strerror)) from None


def decode_batches(
    batches: Sequence[Sequence[Source]], shape: tuple[int, ...], decoding: Decoding
) -> Generator[Batch, None, None]:
    """`decode_batch` of each, in order, working only a few batches ahead of the caller."""
    threads = thread_count()
    processes = min(threads, _MAX_PROCESSES, sum(map(len, batches)) // _FILES_PER_PROCESS)
    own = threading.local()
    with ExitStack() as helpers, ThreadPoolExecutor(processes if processes > 1 else threads) as pool:

        def work(images: Sequence[Source]) -> Batch:
            if processes > 1 and all(isinstance(image, str | bytes) for image in images):
                with suppress(OSError, EOFError, pickle.UnpicklingError):  # no helper: the thread does it
                    if not hasattr(own, "helper"):
                        own.helper = _start_helper(helpers)
                    _send((images, shape, decoding), own.helper.stdin)
                    return cast(Batch, pickle.load(own.helper.stdout))
            return decode_batch(images, shape, decoding)

        pending: deque[Future[Batch]] = deque()
        try:
            for images in batches:
                pending.append(pool.submit(work, images))
                if len(pending) > 4 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _start_helper(stack: ExitStack) -> "subprocess.Popen[bytes]":
    """A process that ends when its input closes, and so also when we are killed."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    )
    stack.enter_context(suppress(OSError))  # closing the pipe of one that Ctrl-C has ended
    stack.enter_context(helper)
    stack.callback(helper.kill)
    return helper


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        while True:
            _send(decode_batch(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
