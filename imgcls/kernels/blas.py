"""Matrix products in our own threads: those of BLAS go on spinning, and slow the kernels that follow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.support.threads import map_threads, spans


def product_in_threads(left: NDArray[Any], right: NDArray[Any], rows: int) -> NDArray[Any]:
    """`left @ right`, with so many rows of `left` to a task."""
    return np.vstack(map_threads(lambda part: left[part] @ right, spans(len(left), rows)))
