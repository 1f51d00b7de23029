"""A convolutional net, trained from scratch: its settings, and how they are chosen from the data."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls.core.errors import SettingError
from imgcls.core.matrix import Matrix
from imgcls.models.base import Filters, Fitted, Model, Prediction, ScoreKind, TrainingSet
from imgcls.models.solvers.losses import probabilities
from imgcls.preprocessing import Preprocessing
from imgcls.support.resources import require_memory
from imgcls.support.threads import single_threaded_blas, thread_count

SHARD = 32
"""The images that batch norm sees together."""

_LEAST_SIDE, _MOST_SIDE, _MOST_CHANNELS = 8, 128, 4
_WIDTHS = (32, 64, 128, 128, 128)
_SHIFTS = ((0, 0), (-1, -1), (1, 1), (-1, 1), (1, -1), (0, -1), (0, 1), (-1, 0), (1, 0))


class ConvNet(Model):
    """Convolutions with batch normalisation, trained from scratch on the pixels."""

    type: Literal["convnet"] = "convnet"
    widths: tuple[Annotated[int, Field(ge=16, le=1024, multiple_of=16)], ...] | None = None
    """Channels in each block, in multiples of 16. Each halves the image, by default to 3 to 5 pixels."""
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    """Passes over the images; by default 7 for 50,000 images, rising to 23 for 500."""
    views: int | None = Field(None, ge=1, le=2 * len(_SHIFTS))
    """Shifted (and with `augment: flip`, mirrored) copies that a prediction averages; by default 3, or 6."""
    shift: int | None = Field(None, ge=0)
    """The most pixels by which training moves an image; by default a sixteenth of its side."""
    batch_size: int | None = Field(None, ge=SHARD, le=4096, multiple_of=SHARD)
    """Images in a step, in multiples of 32; each 32 can use a core. By default 64 to 256."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """The convolutions' first step size, which falls to zero; by default 0.12, and more for small sets."""

    title: ClassVar[str] = "convolutional net"
    augments_itself: ClassVar[bool] = True

    def score_kind(self) -> ScoreKind:
        return "probabilities"

    def default_preprocessing(self, features: Sequence[str]) -> dict[str, Any]:
        return {"subtract_mean": False, "scale": "none"}  # the first layer centres and whitens

    def default_grid(self) -> dict[str, list[Any]]:
        return {}

    def check_inputs(
        self, features: Sequence[str], preprocessing: Preprocessing, shape: tuple[int, ...]
    ) -> None:
        if list(features) != ["pixels"]:
            raise SettingError(
                "features", "a convnet learns its own features from the pixels. Set it to [pixels]."
            )
        if preprocessing.pca:
            raise SettingError("preprocessing.pca", "a convnet needs the pixels in their places. Remove it.")
        if preprocessing.bias_trick:
            raise SettingError("preprocessing.bias_trick", "a convnet needs the pixels alone. Remove it.")
        self._check_shape(shape)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 3 or shape[2] > _MOST_CHANNELS:
            raise SettingError(
                "model.type", "a convnet needs grey or colour images. For vectors, use two_layer."
            )
        side, size = min(shape[:2]), f"{shape[1]}×{shape[0]}"
        if side < _LEAST_SIDE or shape[0] * shape[1] > _MOST_SIDE**2:
            limits = (
                f"a convnet takes images from {_LEAST_SIDE}×{_LEAST_SIDE} to {_MOST_SIDE}×{_MOST_SIDE} pixels"
            )
            raise SettingError(
                "data.image_size", f"{limits}, and these are {size}. Set it within that range."
            )
        if self.widths == ():
            raise SettingError("model.widths", "needs at least one width, such as [32, 64, 128].")
        if self.widths and len(self.widths) > (most := int(math.log2(side))):
            raise SettingError(
                "model.widths", f"each block halves the {size} images, so give at most {most} widths."
            )
        if self.shift and self.shift > side // 2:
            raise SettingError("model.shift", f"the images are {size}, so set it to at most {side // 2}.")

    def chosen(self, rows: int, shape: tuple[int, ...], flip: bool) -> dict[str, Any]:
        """The options for so many training images of this shape: as they are set, or else their defaults."""
        side = min(shape[:2])
        blocks = min(int(math.log2(side)), max(2, int(math.log2(math.sqrt(shape[0] * shape[1]) / 3))))
        scarcity = (50_000 / rows) ** 0.25
        epochs = self.epochs or math.ceil(7 * scarcity)
        batch_size = self.batch_size or (256 if rows >= 8000 else 128 if rows >= 2000 else 64)
        return {
            "widths": self.widths or _WIDTHS[:blocks],
            "epochs": epochs,
            "views": min(self.views or 3 * (1 + flip), len(_SHIFTS) * (1 + flip)),
            "shift": math.ceil(side / 16) if self.shift is None else self.shift,
            "batch_size": batch_size,
            "learning_rate": self.learning_rate or float(f"{min(0.4, 0.12 * scarcity):.2g}"),
        }

    def fit(self, training: TrainingSet, seed: int) -> Fitted:
        from imgcls.models.convnet.network import Network
        from imgcls.models.convnet.training import Plan, train

        shape = training.shape or ()
        self._check_shape(shape)
        chosen = self.chosen(len(training.x), shape, training.flip)
        plan = Plan(chosen["epochs"], chosen["batch_size"], chosen["learning_rate"], chosen["shift"])
        require_memory(
            _bytes_needed(shape, chosen["widths"], plan.batch_size // SHARD),
            "Training this convnet",
            "Lower model.widths, model.batch_size or data.image_size.",
        )
        weights_rng, training_rng = np.random.default_rng(seed).spawn(2)
        with single_threaded_blas():
            net = Network.untrained(training.x, shape, chosen["widths"], training.class_count, weights_rng)
            history = train(net, plan, training, training_rng)
        views = [(*shift, mirrored) for shift in _SHIFTS for mirrored in range(1 + training.flip)]
        seen = np.bincount(training.labels, minlength=training.class_count) > 0
        return Fitted(
            {**net.arrays(), "views": np.array(views[: chosen["views"]]), "seen": seen}, history, chosen
        )

    def predict(self, fitted: Fitted, x: Matrix) -> Prediction:
        from imgcls.models.convnet.network import Network

        arrays = _plain(fitted)
        scores = np.where(arrays["seen"], Network.of(arrays).scores(x, arrays["views"]), -np.inf)
        return Prediction(scores.argmax(axis=1), probabilities(scores))

    def filters(self, fitted: Fitted) -> Filters:
        """The 4×4 pattern that each filter of the first learned convolution looks for.

        Its inputs come in pairs GELU(±w), whose difference is the whitened pixels w. The weights on w are
        turned back into pixels: those on the pixels themselves would show mostly the noise that they cancel.
        """
        arrays = _plain(fitted)
        positive, negative = np.split(arrays["weights0"], 2, axis=2)
        colouring = np.linalg.pinv(arrays["whitening"][:-1]).T.reshape(2, 2, -1, positive.shape[2])
        joined = np.zeros((4, 4, colouring.shape[2], positive.shape[3]), np.float32)
        for i, j in np.ndindex(3, 3):
            joined[i : i + 2, j : j + 2] += colouring @ (positive[i, j] - negative[i, j]) / 2
        influence = np.square(arrays["weights1"]).sum(axis=(0, 1, 3))
        weights = joined.reshape(-1, joined.shape[3])[:, np.argsort(-influence)]
        return Filters(weights, per_class=False, shape=joined.shape[:3])


def _bytes_needed(shape: tuple[int, ...], widths: Sequence[int], shards: int) -> int:
    """Roughly: each thread's maps of a shard; and the filters, transformed and with each shard's gradient."""
    pixels, threads, channels = shape[0] * shape[1], min(shards, thread_count()), [8 * shape[2], *widths]
    maps = pixels * channels[0] + sum(6 * width * pixels // 4**block for block, width in enumerate(widths, 1))
    filters = sum((inputs + outputs) * outputs for inputs, outputs in pairwise(channels))
    return 4 * (threads * SHARD * maps + filters * (90 + 9 * shards + 18 * threads))


def _plain(fitted: Fitted) -> dict[str, NDArray[Any]]:
    return {name: np.asarray(array) for name, array in fitted.arrays.items()}
