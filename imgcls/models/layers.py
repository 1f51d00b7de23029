"""The forward pass of the linear models and the two-layer net."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.support.threads import map_threads, single_threaded_blas, spans

_BLOCK_VALUES = 2**19


class Layer(NamedTuple):
    """`inputs @ weights + bias`. A ReLU stands between one layer and the next."""

    weights: NDArray[np.float32]
    """Inputs × outputs."""
    bias: NDArray[np.float32]


def through(layers: Sequence[Layer], outputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Carry the rows × units outputs of one layer through the layers that follow it."""
    for weights, bias in layers:
        outputs = np.maximum(outputs, 0) @ weights + bias
    return outputs


def class_scores(models: Sequence[Sequence[Layer]], x: Matrix) -> list[NDArray[np.float32]]:
    """Each model's rows × classes scores, preprocessing every block of rows once for all of them."""
    scores = [np.empty((len(x), len(layers[-1].bias)), np.float32) for layers in models]

    def score(span: slice) -> None:
        block = x.select(span).dense()
        for (first, *later), out in zip(models, scores, strict=True):
            out[span] = through(later, block @ first.weights + first.bias)

    with single_threaded_blas():
        map_threads(score, spans(len(x), min(1024, max(32, _BLOCK_VALUES // x.width))))
    return scores
