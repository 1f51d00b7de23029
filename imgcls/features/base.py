"""What every feature provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from imgcls.core.samples import Samples
from imgcls.core.settings import Settings

State = Mapping[str, NDArray[Any]]


class Feature(Settings, ABC):
    """A descriptor's settings, and how it is computed. Its name in configs is the default of `type`."""

    type: str

    learned: ClassVar[bool] = False
    """Whether `fit` looks at the images. If so, it is called again for each fold."""
    caches_itself: ClassVar[bool] = False
    """Whether `extract` keeps its own cache, so that the whole table need not be kept too."""
    dtype: ClassVar[Any] = np.float32
    """The element type that `extract` returns."""
    images_per_block: ClassVar[int] = 4096
    """The most samples that one call of `extract` gets: few enough for progress to move."""

    def resolved(self, shape: tuple[int, ...]) -> Self:
        """The same settings, with the defaults that depend on the images' shape spelt out."""
        return self

    def fit(self, training: Samples, rng: np.random.Generator) -> State:
        """The arrays that `extract` needs, and that a run saves."""
        return {}

    @abstractmethod
    def width(self, state: State, shape: tuple[int, ...]) -> int:
        """Values per image of this H×W×C shape. Raises `SettingError` if the settings do not fit it."""

    @abstractmethod
    def extract(self, state: State, samples: Samples) -> NDArray[Any]:
        """One row per sample, using all threads. Callers pass a block at a time, and show the progress."""

    def extract_once(self, state: State, samples: Samples) -> NDArray[Any]:
        """As `extract`, for images that will not come again: nothing is cached."""
        return self.extract(state, samples)
