"""Networks that run on PyTorch, from transformers or timm. No other module imports those."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file

from imgcls.core.errors import SettingError
from imgcls.features.embedding.backbone import Backbone, Crop, Opener, blaming, framed, middle_of_strip
from imgcls.features.embedding.checkpoint import require_extra, weight_files
from imgcls.support.threads import map_threads, spans

_REMEDY = "Name an image model that is built into transformers or timm; a model's own code is never run."
_GPU_BATCH = 64
_global_settings = threading.Lock()  # PyTorch's threads and precision belong to the whole process


class TorchBackbone(Backbone):
    def __init__(self, name: str, folder: Path, size: int | None, crop: Crop) -> None:
        self.name, self.crop = name, crop
        self.device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
        with blaming(name, _REMEDY), _silenced():
            config = json.loads((folder / "config.json").read_bytes())
            # We hand over the tensors, since a config or an index could point a library at a pickle.
            weights = {
                key: tensor for file in weight_files(folder) for key, tensor in load_file(file).items()
            }
            is_timm = "pretrained_cfg" in config
            self.model = _Timm(name, config, weights) if is_timm else _Transformers(folder, weights)
            self.model.network.to(self.device).eval()
            own = tuple(self.model.as_trained(Image.new("RGB", (256, 256))).shape[-2:])
        self.sides = own if size is None else (size, size)
        if crop == "centre" and self.sides != own:
            raise SettingError(
                "features.embedding.size", f"{name} crops to {own[0]}×{own[1]}. Leave `size` or `crop` out."
            )

    def embed(self, pictures: Sequence[Opener]) -> list[NDArray[np.float32]]:
        with _global_settings, blaming(self.name, _REMEDY):
            if self.device != "cpu":
                with _without_tf32():
                    return [
                        row
                        for span in spans(len(pictures), _GPU_BATCH)
                        for row in self._batch(pictures[span])
                    ]
            threads = torch.get_num_threads()
            try:
                return map_threads(self._embed_alone, pictures)
            finally:
                torch.set_num_threads(threads)

    def _batch(self, pictures: Sequence[Opener]) -> list[NDArray[np.float32]]:
        batches = groupby(map_threads(self._prepare, pictures), key=lambda pixels: pixels.shape)
        return [row for _, batch in batches for row in self._forward(torch.cat(list(batch)))]

    def _embed_alone(self, picture: Opener) -> NDArray[np.float32]:
        """One image on one thread: no thread waits for another, and no batch changes the rounding."""
        torch.set_num_threads(1)
        vector: NDArray[np.float32] = self._forward(self._prepare(picture))[0]
        return vector

    def _prepare(self, picture: Opener) -> Any:
        if self.crop == "centre":
            return self.model.as_trained(middle_of_strip(picture(None)))
        return self.model.normalised(framed(picture, self.sides[0], self.sides[1], "none"))

    def _forward(self, pixels: Any) -> NDArray[np.float32]:
        with torch.inference_mode():
            vectors = self.model.vectors(pixels.to(self.device, torch.float32))
            return np.array(vectors.cpu().numpy())  # a view would keep the whole layer alive


class _Transformers:
    def __init__(self, folder: Path, weights: dict[str, Any]) -> None:
        options = {"trust_remote_code": False, "local_files_only": True}
        config = transformers.AutoConfig.from_pretrained(folder, **options)
        if getattr(config, "quantization_config", None):
            raise ValueError("it is quantised, and such models may fetch code")
        config._attn_implementation = None  # a config may name a kernel to fetch from the hub
        config.mask_ratio = 0.0  # a masked autoencoder would hide most of each image, at random
        self.processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **options)
        model, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
        )
        self.network = getattr(model, "vision_model", model)

        # Weights that the files lack have been drawn at random. Classifiers often come without a pooler.
        lacking = sorted(report["missing_keys"])
        self.has_pooler = not any(key.startswith("pooler.") for key in lacking)
        if others := [key for key in lacking if not key.startswith("pooler.")]:
            raise ValueError(f"its weights lack {others[0]}")
        self.has_class_token = any(key.endswith("cls_token") for key, _ in model.named_parameters())

    def as_trained(self, picture: Image.Image) -> Any:
        return self.processor(picture, return_tensors="pt")["pixel_values"]

    def normalised(self, picture: Image.Image) -> Any:
        options = {"do_resize": False, "do_center_crop": False}
        return self.processor(picture, return_tensors="pt", **options)["pixel_values"]

    def vectors(self, pixels: Any) -> Any:
        """The model's pooled output; failing that its class token, or else the mean of its last layer."""
        output = self.network(pixel_values=pixels, return_dict=True)
        if self.has_pooler and "pooler_output" in output:
            return output.pooler_output.flatten(1)
        if (last := output.last_hidden_state).ndim == 4:
            return last.mean(dim=(2, 3))
        return last[:, 0] if self.has_class_token else last.mean(dim=1)


class _Timm:
    def __init__(self, name: str, config: dict[str, Any], weights: dict[str, Any]) -> None:
        require_extra(name, ("timm",))
        import timm

        # `create_model` would follow a hub address in the name, or a path to a pickle in the arguments.
        build = timm.models.model_entrypoint(config["architecture"])
        arguments = {
            key: value for key, value in config.get("model_args", {}).items() if "pretrained" not in key
        }
        self.network = build(pretrained=False, **arguments | {"num_classes": config.get("num_classes", 0)})
        weights = {key.removeprefix("timm_model."): tensor for key, tensor in weights.items()}
        if lacking := self.network.load_state_dict(weights, strict=False).missing_keys:
            raise ValueError(f"its weights lack {lacking[0]}")
        data = timm.data.resolve_data_config(pretrained_cfg=config["pretrained_cfg"])
        self.transform = timm.data.create_transform(**data)
        self.mean, self.std = (torch.tensor(data[key]) for key in ("mean", "std"))

    def as_trained(self, picture: Image.Image) -> Any:
        return self.transform(picture)[None]

    def normalised(self, picture: Image.Image) -> Any:
        return ((torch.tensor(np.array(picture)) / 255 - self.mean) / self.std).permute(2, 0, 1)[None]

    def vectors(self, pixels: Any) -> Any:
        """What the classifier would be given."""
        return self.network.forward_head(self.network.forward_features(pixels), pre_logits=True).flatten(1)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """NVIDIA's TF32 keeps 10 bits of each factor, so its vectors would differ from the CPU's."""
    backends = (torch.backends.cuda.matmul, torch.backends.cudnn)
    before = [backend.allow_tf32 for backend in backends]
    try:
        for backend in backends:
            backend.allow_tf32 = False
        yield
    finally:
        for backend, allowed in zip(backends, before, strict=True):
            backend.allow_tf32 = allowed


@contextmanager
def _silenced() -> Iterator[None]:
    """Without the loading bar, or the table of classifier weights that a backbone rightly leaves out."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
