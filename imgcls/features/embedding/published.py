"""The DINOv2 weights that Meta publishes on the Hugging Face hub, each at one revision."""

import json
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imgcls.core.errors import ImgclsError
from imgcls.features.embedding.backbone import IMAGENET_MEAN, IMAGENET_STD
from imgcls.features.embedding.onnx_backbone import models_dir, sha256_of
from imgcls.support.cache import scratch_folder
from imgcls.support.progress import say

PATCH = 14
HEAD_WIDTH = 64
WEIGHTS = "model.safetensors"

_SECONDS_TO_ANSWER = 4.0
_AS_PUBLISHED = {
    "config.json": {
        "model_type": "dinov2",
        "architectures": ["Dinov2Model"],
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-6,
        "patch_size": PATCH,
        "qkv_bias": True,
        "use_swiglu_ffn": False,
    },
    "preprocessor_config.json": {
        "size": {"shortest_edge": 256},
        "crop_size": {"height": 224, "width": 224},
        "resample": 3,
        "image_mean": list(IMAGENET_MEAN),
        "image_std": list(IMAGENET_STD),
        **dict.fromkeys(("do_resize", "do_center_crop", "do_rescale", "do_normalize"), True),
    },
}


@dataclass(frozen=True)
class Published:
    name: str
    revision: str
    sha256: str
    size: int
    """Of the weights, in bytes."""

    def weights(self) -> Path:
        """The verified file, which is downloaded unless our cache or Hugging Face's has it."""
        for file in self._places():
            with suppress(OSError):
                if sha256_of(file) == self.sha256:
                    return file
        self._require_hub()
        return self._download()

    def require_available(self) -> None:
        if not any(file.is_file() for file in self._places()):
            self._require_hub()

    def _places(self) -> tuple[Path, Path]:
        home = os.environ.get("HF_HOME") or Path(
            os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface"
        )
        hub = Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser()
        folder = self.name.replace("/", "--")
        ours = models_dir() / f"{folder}-{self.revision}.safetensors"
        return ours, hub / f"models--{folder}" / "snapshots" / self.revision / WEIGHTS

    def _url(self, file: str) -> str:
        hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        return f"{hub}/{self.name}/resolve/{self.revision}/{file}"

    def _require_hub(self) -> None:
        import ssl
        from http.client import HTTPException
        from urllib.request import Request, urlopen

        import truststore

        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
            raise self._unavailable("HF_HUB_OFFLINE is set")
        problems = [f"no answer in {_SECONDS_TO_ANSWER:g} s"]

        def ask() -> None:
            try:
                request = Request(self._url("config.json"), headers={"User-Agent": "imgcls"})
                trusted = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # as for the download itself
                urlopen(request, timeout=2 * _SECONDS_TO_ANSWER, context=trusted).close()
                problems.clear()
            except (OSError, ValueError, HTTPException) as failure:
                problems[0] = str(getattr(failure, "reason", failure))

        # In a thread, because no timeout covers looking up the host's name.
        (thread := threading.Thread(target=ask, daemon=True)).start()
        thread.join(_SECONDS_TO_ANSWER)
        for problem in problems:
            raise self._unavailable(f"the Hugging Face hub cannot be reached ({problem})")

    def _download(self) -> Path:
        from imgcls.data.public.transfer import TransferError, fetch

        say(f"Downloading {self.name} ({self.size / 1e6:,.0f} MB), once, from {self._url(WEIGHTS)}")
        with scratch_folder() as scratch:
            try:
                fetch(self._url(WEIGHTS), scratch / WEIGHTS, self.size)
            except TransferError as failure:
                raise self._unavailable(f"the download failed: {failure}") from None
            if sha256_of(scratch / WEIGHTS) != self.sha256:
                raise self._unavailable("the file that came is not the published one")
            models_dir().mkdir(exist_ok=True)
            return (scratch / WEIGHTS).replace(self._places()[0])

    def _unavailable(self, problem: str) -> ImgclsError:
        return ImgclsError(
            f"{self.name} ({self.size / 1e6:,.0f} MB) has not been downloaded yet, and {problem}. "
            f"Try again online, or save {self._url(WEIGHTS)} as {self._places()[0]}."
        )


PUBLISHED = {
    model.name: model
    for model in (
        Published(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            88_249_960,
        ),
        Published(
            "facebook/dinov2-base",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
            346_345_912,
        ),
        Published(
            "facebook/dinov2-large",
            "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
            "399fba97a95f22c36834418bc69373364a99af3a1153da1c0fb31db567c92e23",
            1_217_522_888,
        ),
    )
}


def is_like_published(folder: Path) -> bool:
    """Whether a saved model differs from the published ones in nothing but its weights, width and depth."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        files = {name: json.loads((folder / name).read_bytes()) for name in _AS_PUBLISHED}
        config = files["config.json"]
        return (
            all(
                files[name][key] == value
                for name, keys in _AS_PUBLISHED.items()
                for key, value in keys.items()
            )
            and config["hidden_size"] == HEAD_WIDTH * config["num_attention_heads"]
            and (folder / WEIGHTS).is_file()
        )
    return False
