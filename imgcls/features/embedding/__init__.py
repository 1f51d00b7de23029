"""The output of a frozen pretrained network."""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from imgcls import __version__
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.features.base import Feature, State
from imgcls.features.embedding.checkpoint import is_folder, locate
from imgcls.support.cache import content_key

if TYPE_CHECKING:
    from PIL.Image import Image


class Embedding(Feature):
    """A frozen pretrained network's pooled output, from the original files. Needs the `embed` extra."""

    type: Literal["embedding"] = "embedding"
    model: str = Field("facebook/dinov2-small", min_length=1)
    """A name on the Hugging Face hub, or a folder that `save_pretrained` wrote."""

    caches_itself: ClassVar[bool] = True
    images_per_block: ClassVar[int] = 64

    @staticmethod
    def available() -> bool:
        """Whether the `embed` extra is installed. Imports none of it."""
        return all(find_spec(name) for name in ("torch", "transformers"))

    def fit(self, training: Samples, rng: np.random.Generator) -> State:
        """Pins the model's `revision`, and notes the `width` of its output. Nothing is learned."""
        self._require_extra()
        _, revision = locate(self.model)
        state = {"revision": np.frombuffer(revision.encode(), np.uint8)}
        return state | {"width": np.array([self.extract(state, training.select(slice(1))).shape[1]])}

    def width(self, state: State, shape: tuple[int, ...]) -> int:
        return int(state["width"][0])

    def extract(self, state: State, samples: Samples) -> NDArray[Any]:
        from imgcls.features.embedding.vector_cache import VectorCache

        revision = state["revision"].tobytes().decode()
        if is_folder(self.model):
            locate(self.model, revision)  # changed weights are reported even if every image is cached
        source = f"pixels {samples.shape}" if samples.file_ids is None else "files"
        cache = VectorCache(content_key(__version__, revision, source, str(samples.mirrored)))
        wanted = samples.source_ids.view(np.int64).tolist()
        vectors = cache.get(wanted)
        if lacking := {image: position for position, image in enumerate(wanted) if image not in vectors}:
            self._require_extra()
            from imgcls.features.embedding.backbone import load_backbone

            pictures = [partial(_picture, samples, position) for position in lacking.values()]
            computed = dict(zip(lacking, load_backbone(self.model, revision).embed(pictures), strict=True))
            cache.put(computed)
            vectors |= computed
        return np.array([vectors[image] for image in wanted], np.float32)

    def _require_extra(self) -> None:
        if not self.available():
            raise ImgclsError(
                "`embedding` features need PyTorch and transformers. "
                'In your clone of imgcls, run: pip install ".[embed]"'
            )


def _picture(samples: Samples, position: int) -> "Image":
    from PIL import Image, ImageOps

    from imgcls.data.images.decoding import open_picture

    row = samples.rows[position]
    if samples.files is not None:
        picture = open_picture(samples.files[row])
    else:
        pixels = samples.store[row]
        picture = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels).convert("RGB")
    return ImageOps.mirror(picture) if samples.mirrored else picture
