"""Every feature, by its name in configs."""

from imgcls.features.base import Feature
from imgcls.features.embedding import Embedding
from imgcls.features.hog import Hog
from imgcls.features.hue_histogram import HueHistogram
from imgcls.features.patches import Patches
from imgcls.features.pixels import Pixels

FEATURES: dict[str, type[Feature]] = {
    "pixels": Pixels,
    "hog": Hog,
    "hue_histogram": HueHistogram,
    "patches": Patches,
    "embedding": Embedding,
}
