"""A frozen pretrained network with its own preprocessing. No other module imports PyTorch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL.Image import Image
from safetensors.torch import load_file

from imgcls.core.errors import SettingError
from imgcls.features.embedding.checkpoint import KEY, first_line, locate, weight_files
from imgcls.support.threads import map_threads

_WIDEST_ASPECT = 32


class Backbone:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        options = {"trust_remote_code": False, "local_files_only": True}
        config = transformers.AutoConfig.from_pretrained(folder, **options)
        if getattr(config, "quantization_config", None):
            raise ValueError("it is quantised, and such models may fetch code")
        config._attn_implementation = None  # a config may name a kernel to fetch from the hub
        config.mask_ratio = 0.0  # a masked autoencoder would hide most of each image, at random
        self.processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil", **options)

        # We hand over the tensors, since a config or an index could point transformers at a pickle.
        weights = {key: tensor for file in weight_files(folder) for key, tensor in load_file(file).items()}
        model, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
        )
        self.device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
        self.network = getattr(model, "vision_model", model).to(self.device).eval()
        if self.device == "cpu":
            _prefer_onednn(self.network)

        # Weights that the files lack have been drawn at random. Classifiers often come without a pooler.
        lacking = sorted(report["missing_keys"])
        self.has_pooler = not any(key.startswith("pooler.") for key in lacking)
        if others := [key for key in lacking if not key.startswith("pooler.")]:
            raise ValueError(f"its weights lack {others[0]}")
        self.has_class_token = any(key.endswith("cls_token") for key, _ in model.named_parameters())

    def embed(self, pictures: Sequence[Callable[[], Image]]) -> list[NDArray[np.float32]]:
        """The vector of each picture. They are opened one at a time, as originals can be large."""
        if self.device != "cpu":
            batches = groupby(map_threads(self._prepare, pictures), key=lambda pixels: pixels.shape)
            return [row for _, batch in batches for row in self._forward(torch.cat(list(batch)))]
        threads = torch.get_num_threads()
        try:
            return map_threads(self._embed_alone, pictures)
        finally:
            torch.set_num_threads(threads)

    def _embed_alone(self, picture: Callable[[], Image]) -> NDArray[np.float32]:
        """One image on one thread: no thread waits for another, and no batch changes the rounding."""
        torch.set_num_threads(1)
        vector: NDArray[np.float32] = self._forward(self._prepare(picture))[0]
        return vector

    def _prepare(self, open_picture: Callable[[], Image]) -> Any:
        picture = open_picture()
        # Processors enlarge the shorter side first, which would turn a thin strip into gigabytes.
        left, top = (max(0, side - _WIDEST_ASPECT * min(picture.size)) // 2 for side in picture.size)
        if left or top:
            picture = picture.crop((left, top, picture.width - left, picture.height - top))
        with _blaming(self.name):
            return self.processor(picture, return_tensors="pt")["pixel_values"]

    def _forward(self, pixels: Any) -> NDArray[np.float32]:
        """The model's pooled output; failing that its class token, or else the mean of its last layer."""
        with _blaming(self.name), torch.inference_mode():
            output = self.network(pixel_values=pixels.to(self.device, torch.float32), return_dict=True)
            if self.has_pooler and "pooler_output" in output:
                vectors = output.pooler_output.flatten(1)
            elif (last := output.last_hidden_state).ndim == 4:
                vectors = last.mean(dim=(2, 3))
            else:
                vectors = last[:, 0] if self.has_class_token else last.mean(dim=1)
            return np.array(vectors.cpu().numpy())  # a view would keep the whole layer alive


def _prefer_onednn(network: Any) -> None:
    """Run layers through oneDNN on weights that are laid out once, as torch.compile does.

    By default dense layers use MKL, at half speed on AMD, and convolutions lay out their weights every time.
    """
    onednn = torch.ops.mkldnn
    if not (torch.backends.mkl.is_available() and hasattr(onednn, "_linear_pointwise")):
        return

    def dense(weight: Any, bias: Any, inputs: Any) -> Any:
        return onednn._linear_pointwise(inputs, weight, bias, "none", [], "")

    def convolve(layer: Any, weight: list[Any], inputs: Any) -> Any:
        layout = layer.padding, layer.stride, layer.dilation, layer.groups
        if not weight:  # the best layout depends on the input's size
            weight.append(onednn._reorder_convolution_weight(layer.weight, *layout, inputs.shape))
        return onednn._convolution_pointwise(inputs, weight[0], layer.bias, *layout, "none", [], "")

    for layer in network.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(dense, onednn._reorder_linear_weight(layer.weight.detach()), layer.bias)
        elif (
            type(layer) is torch.nn.Conv2d and layer.padding_mode == "zeros" and type(layer.padding) is tuple
        ):
            layer.forward = partial(convolve, layer, [])


@lru_cache(maxsize=1)
def load_backbone(model: str, revision: str) -> Backbone:
    folder, _ = locate(model, revision)
    with _blaming(model), _silenced():
        return Backbone(model, folder)


@contextmanager
def _blaming(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as failure:  # transformers raises many kinds for a model that it cannot build or run
        raise SettingError(
            KEY,
            f"{model} cannot be used: {first_line(failure)}. Name an image model that is built into "
            "transformers; a model's own code is never run.",
        ) from None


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
