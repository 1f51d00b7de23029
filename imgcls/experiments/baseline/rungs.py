"""The models that `baseline` tries."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imgcls.data.dataset import Collection

_LARGER_SIZE = 64
# Ranking needs neither the last digits of a fit, nor the weakest penalties, which take longest.
_SOFTMAX = {"type": "softmax", "tolerance": 1e-3}
_PATCHES_GRID = {"model.reg_factor": [0.3, 1.0, 3.0]}


@dataclass(frozen=True)
class RungSettings:
    name: str
    model: str | dict[str, Any]
    features: tuple[str, ...] = ("pixels",)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    image_size: int | None = None
    slow: bool = False
    """Whether a fit takes so long that one fold should first show that the others are worth it."""

    @property
    def embeds(self) -> bool:
        return "embedding" in self.features


def ladder_for(found: Collection, may_resize: bool) -> list[RungSettings]:
    """Cheap rungs come first, and the net last, so that a budget is spent where it gains most."""
    majority = RungSettings("majority", "majority")
    if not found.samples.are_images:
        linear, net = RungSettings("linear", _SOFTMAX), RungSettings("two-layer", "two_layer")
        return [majority, RungSettings("knn", "knn"), linear, net]
    size = _LARGER_SIZE
    larger = [
        RungSettings(f"hog-hue-{size}", _SOFTMAX, ("hog", "hue_histogram"), image_size=size),
        RungSettings(f"patches-{size}", "ridge", ("patches",), _PATCHES_GRID, image_size=size, slow=True),
    ]
    are_large = max(found.samples.shape[:2]) < size <= np.median(found.sizes.max(axis=1))
    return [
        majority,
        RungSettings("knn-pixels", "knn"),
        RungSettings("linear-pixels", "ridge"),
        RungSettings("hog-hue", _SOFTMAX, ("hog", "hue_histogram")),
        RungSettings("patches", "ridge", ("patches",), _PATCHES_GRID),
        RungSettings("knn-embedding", {"type": "knn", "weights": "distance"}, ("embedding",)),
        RungSettings("linear-embedding", _SOFTMAX, ("embedding",)),
        *(larger if may_resize and are_large else ()),
        RungSettings("convnet", "convnet", slow=True),
    ]
