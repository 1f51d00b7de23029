"""Running a descriptor's kernel over images on all threads."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.support.threads import map_threads, spans

_BYTES_PER_TASK = 2**20


def describe_in_threads(
    describe: Callable[[NDArray[np.uint8], NDArray[Any]], None],
    samples: Samples,
    out: NDArray[Any],
    passes: int = 1,
) -> NDArray[Any]:
    """Call `describe(images, rows_of_out)` on a few samples at a time, and return `out`.

    `passes` is how many times dearer than a simple pass over the pixels `describe` is.
    """

    def task(span: slice) -> None:
        # Numba would compile a kernel twice: for read-only arrays and for writable ones.
        images = samples.select(span).read().view()
        images.flags.writeable = False
        describe(images, out[span])

    map_threads(task, spans(len(samples), _BYTES_PER_TASK // (passes * math.prod(samples.shape))))
    return out
