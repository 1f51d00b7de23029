"""Networks that run on ONNX Runtime.

Each is first made into a graph from `pixels` (uint8, H×W×3) to `vector` (float32, 1×D), which is cached.
An exported file holds the very same graph.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from imgcls.features.embedding.backbone import Backbone, Crop, Opener, framed
from imgcls.features.embedding.runtime import open_session
from imgcls.support.cache import cache_dir, content_key, scratch_folder
from imgcls.support.resources import require_disk
from imgcls.support.threads import map_threads

if TYPE_CHECKING:
    from onnx import ModelProto


class OnnxBackbone(Backbone):
    def __init__(self, file: Path, crop: Crop) -> None:
        self.file, self.crop = file, crop
        self.session = open_session(file)
        self.height, self.width, _ = self.session.get_inputs()[0].shape

    def embed(self, pictures: Sequence[Opener]) -> list[NDArray[np.float32]]:
        return map_threads(self._embed_alone, pictures)

    def _embed_alone(self, picture: Opener) -> NDArray[np.float32]:
        """One image on one thread: no thread waits for another, and no batch changes the rounding."""
        pixels = np.asarray(framed(picture, self.height, self.width, self.crop))
        return np.array(self.session.run(None, {"pixels": pixels})[0][0])


def models_dir() -> Path:
    return cache_dir() / "models"


def sha256_of(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def find_graph(key: str) -> Path | None:
    """The cached graph, if it is there and undamaged: its name ends in its checksum."""
    for file in models_dir().glob(f"{key}-*.onnx"):
        with suppress(OSError):
            if file.name == _name(key, file):
                return file
    return None


def cached_graph(key: str, build: Callable[[], "ModelProto"]) -> Path:
    if found := find_graph(key):
        return found
    content = build().SerializeToString()
    with scratch_folder() as scratch:
        require_disk(
            len(content), scratch, "The network", "Free some space, or move the cache with IMGCLS_CACHE_DIR."
        )
        (partial := scratch / key).write_bytes(content)
        models_dir().mkdir(exist_ok=True)
        return partial.replace(models_dir() / _name(key, partial))


def _name(key: str, file: Path) -> str:
    return f"{key}-{content_key(sha256_of(file))}.onnx"
