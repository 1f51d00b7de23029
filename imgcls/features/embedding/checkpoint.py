"""Finding a pretrained model's files, here or on the Hugging Face hub, and naming their revision."""

from functools import cache, partialmethod
from importlib.util import find_spec
from pathlib import Path

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.features.embedding.backbone import KEY, summary_of
from imgcls.features.embedding.onnx_backbone import sha256_of
from imgcls.support.cache import content_key, file_state

PREPROCESSOR = "preprocessor_config.json"

_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_FILES = ("config.json", PREPROCESSOR, "processor_config.json", *_WEIGHTS)
"""All that is ever fetched or read: no code, and no pickle."""


def is_onnx(model: str) -> bool:
    return model.lower().endswith(".onnx") and not Path(model).is_dir()


def is_local(model: str) -> bool:
    return Path(model).is_absolute() or Path(model).is_dir() or is_onnx(model)


def locate(model: str, revision: str | None = None) -> tuple[Path, str]:
    """The model's folder or ONNX file, and its revision: a hub commit, or a hash of the files.

    Given a `revision`, the result is that one or an error.
    """
    path = Path(model) if is_local(model) else _download(model, revision)
    if is_onnx(model):
        if not path.is_file():
            raise SettingError(KEY, f"there is no file {model}. Put the model there, or name another.")
        beside = (path.with_name(name) for name in (f"{path.name}.data", f"{path.name}_data", PREPROCESSOR))
        found = _files_hash([path, *filter(Path.is_file, beside)])
    elif not path.is_dir():
        raise SettingError(KEY, f"there is no folder {model}. Put the model there, or name another.")
    elif not weight_files(path):
        raise SettingError(
            KEY,
            f"{model} has no model.safetensors. Other formats can run code, so they are not read: "
            "save the model again with `save_pretrained`.",
        )
    elif is_local(model):
        found = _files_hash([file for pattern in _FILES for file in sorted(path.glob(pattern))])
    else:
        found = path.name
    if revision not in (None, found):
        raise ImgclsError(
            f"The model in {model} has changed since this run was trained. "
            "Put the earlier files back, or train again."
        )
    return path, found


def weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHTS)), [])


def require_extra(model: str, packages: tuple[str, ...] = ("torch", "transformers")) -> None:
    """Imports none of the packages."""
    if lacking := [name for name in packages if not find_spec(name)]:
        raise ImgclsError(
            f'{model} needs {" and ".join(lacking)}. In your clone of imgcls, run: pip install ".[embed]". '
            "DINOv2 (facebook/dinov2-small, -base and -large) and .onnx files need no extra."
        )


def _download(name: str, revision: str | None) -> Path:
    require_extra(name)
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils import tqdm

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the variable of this name is read only as the client loads

    # No bar unless a terminal is watching and there is something to wait for.
    start = partialmethod(tqdm.__init__, delay=1, leave=False)
    bar = type("Bar", (tqdm,), {"__init__": start})
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(_FILES), tqdm_class=bar))
    except Exception as failure:  # the hub's errors, and those of its HTTP client, share no base
        wanted = f"{name} at revision {revision}" if revision else name
        raise ImgclsError(
            f"{wanted} is not a folder, and could not be fetched from the Hugging Face hub: "
            f"{summary_of(failure)}. Check {KEY} and the connection."
        ) from None


def _files_hash(files: list[Path]) -> str:
    return content_key(*(_file_hash(file, file_state(file.stat())) for file in files))


@cache
def _file_hash(file: Path, _state: str) -> str:
    return file.name + sha256_of(file)
