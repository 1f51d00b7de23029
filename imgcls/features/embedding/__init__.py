"""The output of a frozen pretrained network."""

import threading
import time
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from imgcls import __version__
from imgcls.core.errors import SettingError
from imgcls.core.samples import Samples
from imgcls.features.base import Feature, State
from imgcls.features.embedding.backbone import Backbone, blaming
from imgcls.features.embedding.checkpoint import is_local, is_onnx, locate, require_extra
from imgcls.features.embedding.onnx_backbone import OnnxBackbone, cached_graph, find_graph
from imgcls.features.embedding.published import PATCH, PUBLISHED, WEIGHTS, Published, is_like_published
from imgcls.support.cache import cache_dir, content_key
from imgcls.support.threads import thread_count

if TYPE_CHECKING:
    from onnx import ModelProto

    from imgcls.features.embedding.vector_cache import VectorCache

_USUAL_SIZE = 224
_REMEDY = "Name a network that takes one RGB image; docs/features.md lists the kinds."
_loading = threading.Lock()


class Embedding(Feature):
    """A frozen pretrained network's output, from the original files."""

    type: Literal["embedding"] = "embedding"
    model: str = Field("facebook/dinov2-small", min_length=1)
    """DINOv2 (`facebook/dinov2-small`, `-base` or `-large`), or an `.onnx` file. With the `embed` extra, also
    any other name on the Hugging Face hub, or a folder that `save_pretrained` wrote."""
    size: int | None = Field(None, ge=PATCH, le=74 * PATCH)
    """The side of the square that the network sees; smaller is faster. By default the model's own, which is
    224 for DINOv2. DINOv2 takes multiples of 14."""
    crop: Literal["none", "centre"] = "none"
    """`none` squeezes the whole picture into the square; `centre` keeps its shape and cuts off its edges."""
    precision: Literal["int8", "float32"] = "int8"
    """DINOv2's arithmetic. `int8` is over twice as fast. Other models run as they were saved."""
    patch_mean: bool = True
    """Whether DINOv2's class token is followed by the mean of its patch tokens, which doubles the width."""

    caches_itself: ClassVar[bool] = True
    images_per_block: ClassVar[int] = 128

    @field_validator("crop", mode="before")
    @classmethod
    def _either_spelling(cls, value: Any) -> Any:
        return "centre" if value == "center" else value

    def require_available(self) -> None:
        """Raise `ImgclsError` with the reason if the model cannot be had. Quick, even when offline."""
        if published := self._published(None):
            if not find_graph(self._graph_key(published.revision)):
                published.require_available()
        elif not self.runs_on_onnx(self._revision()):
            require_extra(self.model)

    def resolved(self, shape: tuple[int, ...] = ()) -> Self:
        """These settings with the values that this model really uses."""
        if self._is_dinov2(None):
            return self.model_copy(update={"size": self.size or _USUAL_SIZE})
        return self.model_copy(update={"precision": "float32", "patch_mean": False})

    def fit(self, training: Samples, rng: np.random.Generator) -> State:
        """Pins the model's `revision`, and notes the `width` of its output. Nothing is learned."""
        state = {"revision": np.frombuffer(self._revision().encode(), np.uint8)}
        return state | {"width": np.array([self.extract(state, training.select(slice(1))).shape[1]])}

    def width(self, state: State, shape: tuple[int, ...]) -> int:
        return int(state["width"][0])

    def extract(self, state: State, samples: Samples) -> NDArray[Any]:
        cache, wanted = self._cache(revision_in(state), samples), _ids(samples)
        vectors = cache.get(wanted)
        if lacking := {image: position for position, image in enumerate(wanted) if image not in vectors}:
            computed = self.extract_once(state, samples.select(np.array(list(lacking.values()))))
            cache.put(new := dict(zip(lacking, computed, strict=True)))
            vectors |= new
        return np.array([vectors[image] for image in wanted], np.float32)

    def extract_once(self, state: State, samples: Samples) -> NDArray[Any]:
        """As `extract`, for images that will not come again: the cache of vectors is left alone."""
        from imgcls.data.images.pictures import picture_of

        pictures = [partial(picture_of, samples, position) for position in range(len(samples))]
        with blaming(self.model, _REMEDY):
            vectors = np.array(self.backbone(revision_in(state)).embed(pictures), np.float32)
            if not np.isfinite(vectors).all():
                raise ValueError("its output is not finite")
        return vectors

    def seconds_needed(self, samples: Samples) -> float:
        """About how long `extract` would take, from the pace on a few of the images that are not cached."""
        state, ids = self.fit(samples, np.random.default_rng(0)), _ids(samples)
        cached = self._cache(revision_in(state), samples).held()
        lacking = np.array(list({image: at for at, image in enumerate(ids) if image not in cached}.values()))
        if not len(lacking):
            return 0.0
        self.backbone(revision_in(state))
        trial = lacking[:: max(1, len(lacking) // (4 * thread_count()))][: 4 * thread_count()]
        start = time.monotonic()
        self.extract(state, samples.select(trial))
        return (time.monotonic() - start) / len(trial) * (len(lacking) - len(trial))

    def runs_on_onnx(self, revision: str) -> bool:
        """Whether the model needs no PyTorch, and so can be exported."""
        return is_onnx(self.model) or self._is_dinov2(revision)

    def backbone(self, revision: str) -> Backbone:
        with _loading, blaming(self.model, _REMEDY):
            return _load(self.resolved(), revision, cache_dir())

    def _published(self, revision: str | None) -> Published | None:
        published = None if is_local(self.model) else PUBLISHED.get(self.model)
        return published if published and revision in (None, published.revision) else None

    def _is_dinov2(self, revision: str | None) -> bool:
        return bool(self._published(revision)) or is_like_published(Path(self.model))

    def _revision(self) -> str:
        return published.revision if (published := self._published(None)) else locate(self.model)[1]

    def _graph_key(self, revision: str) -> str:
        return content_key(__version__, revision, self.resolved().model_dump_json(exclude={"model", "crop"}))

    def _cache(self, revision: str, samples: Samples) -> "VectorCache":
        from imgcls.features.embedding.vector_cache import VectorCache

        if is_local(self.model):
            locate(self.model, revision)  # changed weights are reported even if every image is cached
        source = f"pixels {samples.shape}" if samples.file_ids is None else repr(samples.decoding)
        return VectorCache(content_key(self._graph_key(revision), self.crop, source, str(samples.mirrored)))

    def _graph(self, revision: str) -> "ModelProto":
        if is_onnx(self.model):
            from imgcls.features.embedding.own_file import own_graph

            return own_graph(Path(self.model), self.size, _USUAL_SIZE)
        from imgcls.features.embedding.dinov2 import dinov2_graph

        if (size := self.size or _USUAL_SIZE) % PATCH:
            below = size - size % PATCH
            raise SettingError(
                "features.embedding.size",
                f"DINOv2 takes multiples of {PATCH}. Try {below} or {below + PATCH}.",
            )
        published = self._published(revision)
        weights = published.weights() if published else Path(self.model, WEIGHTS)
        return dinov2_graph(weights, size, int8=self.precision == "int8", patch_mean=self.patch_mean)


@lru_cache(maxsize=4)
def _load(settings: Embedding, revision: str, _cache: Path) -> Backbone:
    if not settings.runs_on_onnx(revision):
        folder, _ = locate(settings.model, revision)
        require_extra(settings.model)
        from imgcls.features.embedding.torch_backbone import TorchBackbone

        return TorchBackbone(settings.model, folder, settings.size, settings.crop)
    if is_local(settings.model):
        locate(settings.model, revision)
    graph = cached_graph(settings._graph_key(revision), lambda: settings._graph(revision))
    return OnnxBackbone(graph, settings.crop)


def revision_in(state: State) -> str:
    return state["revision"].tobytes().decode()


def _ids(samples: Samples) -> list[int]:
    ids: list[int] = samples.source_ids.view(np.int64).tolist()
    return ids
