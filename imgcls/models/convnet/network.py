"""The net's weights, and its forward and backward passes.

A frozen whitening layer, then a block for each width: convolution, max-pool, batch norm and GELU, and the
same again without the pooling. The largest value of each channel then goes to a linear head. The design is
that of Jordan's airbench (2024).
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from imgcls.core.matrix import Matrix
from imgcls.kernels.convnet.layers import Floats, Gradient, Layer, Workspace
from imgcls.models.base import Arrays
from imgcls.models.convnet.loss import Targets
from imgcls.support.threads import map_threads, single_threaded_blas, spans

_WHITENING_PIXELS = 2**19
_WHITENING_FLOOR = 5e-4  # of the pixels' variance: fainter directions are not raised to full strength
_PREDICTION_PIXELS = 2**15  # that a thread takes through the net at a time
_LAYER_ARRAYS = ("weights", "bias", "moments")


class Lesson(NamedTuple):
    """Sums over the images of one pass."""

    loss: float
    correct: int
    head: Floats
    layers: list[Gradient]


class Network:
    def __init__(self, shape: Sequence[int], whitening: Floats, layers: list[Layer], head: Floats) -> None:
        self.shape, self.whitening, self.layers, self.head = tuple(shape), whitening, layers, head
        self._idle: dict[int, list[Workspace]] = {}

    @classmethod
    def untrained(
        cls, x: Matrix, shape: Sequence[int], widths: Sequence[int], classes: int, rng: np.random.Generator
    ) -> Self:
        """Each convolution starts by passing its inputs on unchanged, and its further outputs are random."""
        sample = np.sort(rng.permutation(len(x))[: math.ceil(_WHITENING_PIXELS / (shape[0] * shape[1]))])
        whitening = _whitening(x.select(sample).dense().reshape(-1, *shape))
        layers, inputs = [], 2 * whitening.shape[1]
        for number, outputs in enumerate(np.repeat(widths, 2).tolist()):
            weights = (rng.uniform(-1, 1, (3, 3, inputs, outputs)) / math.sqrt(9 * inputs)).astype(np.float32)
            weights[..., :inputs] = 0
            weights[1, 1] += np.eye(inputs, outputs, dtype=np.float32)
            moments = np.array([np.zeros(outputs), np.ones(outputs)], np.float32)
            layers.append(Layer(weights, np.zeros(outputs, np.float32), moments, pools=number % 2 == 0))
            inputs = outputs
        return cls(shape, whitening, layers, rng.standard_normal((inputs, classes), np.float32) / inputs)

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        layers: list[Layer] = []
        while f"weights{len(layers)}" in arrays:
            weights, bias, moments = (np.array(arrays[f"{name}{len(layers)}"]) for name in _LAYER_ARRAYS)
            layers.append(Layer(weights, bias, moments, pools=len(layers) % 2 == 0))
        return cls(arrays["shape"].tolist(), arrays["whitening"], layers, arrays["head"])

    def arrays(self) -> Arrays:
        of_layers = {
            f"{name}{number}": getattr(layer, name)
            for number, layer in enumerate(self.layers)
            for name in _LAYER_ARRAYS
        }
        return {"shape": np.array(self.shape), "whitening": self.whitening, **of_layers, "head": self.head}

    def learn(
        self, x: Matrix, views: NDArray[np.int64], targets: Targets, layers: list[Gradient] | None = None
    ) -> Lesson:
        """The loss on one view of each image, and its gradient. Batch norm sees these images together.

        `layers` are an earlier lesson's, to write over: fresh memory is slower.
        """
        layers = layers or [Gradient.room_for(layer) for layer in self.layers]
        with self._workspace(len(x)) as space:
            features = space.forward(self._images(x), views, training=True)
            scores = features @ self.head
            loss, dscores = targets.loss(scores)
            correct = int(np.count_nonzero(scores.argmax(axis=1) == targets.labels))
            space.backward(dscores @ self.head.T, layers)
            return Lesson(loss, correct, features.T @ dscores, layers)

    def scores(self, x: Matrix, views: NDArray[np.int64]) -> Floats:
        """Rows × classes: the mean of the scores of each image's `views`."""
        count = math.ceil(_PREDICTION_PIXELS / (self.shape[0] * self.shape[1]))
        features = np.zeros((len(x), len(self.head)), np.float32)

        def look(span: slice) -> None:
            images = self._images(x.select(span))
            with self._workspace(count) as space:
                for view in views:
                    features[span] += space.forward(images, np.tile(view, (len(images), 1)), training=False)

        parts = spans(len(x), count)
        map_threads(look, parts[:1])  # in this thread, where Ctrl-C can interrupt the compiler
        map_threads(look, parts[1:])
        with single_threaded_blas():
            return features @ self.head / np.float32(len(views))

    def _images(self, x: Matrix) -> Floats:
        return x.dense().reshape(len(x), *self.shape)

    @contextmanager
    def _workspace(self, count: int) -> Iterator[Workspace]:
        """One that no other thread is using."""
        idle = self._idle.setdefault(count, [])
        try:
            space = idle.pop()
        except IndexError:
            space = Workspace(self.layers, self.whitening, self.shape, count)
        yield space
        idle.append(space)


def _whitening(images: NDArray[Any]) -> Floats:
    """Filters that give the 2×2 patches unit variance along each principal axis; then a row of biases."""
    windows = np.moveaxis(sliding_window_view(images, (2, 2), axis=(1, 2)), 3, 5)
    patches = windows.astype(np.float64, order="C").reshape(-1, 4 * images.shape[3])
    mean = patches.mean(axis=0)
    patches -= mean
    variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
    filters = (axes / np.sqrt(variances + (_WHITENING_FLOOR * variances.mean() or 1)))[:, ::-1]
    return np.vstack([filters, -mean @ filters]).astype(np.float32)
