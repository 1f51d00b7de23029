"""Finding a pretrained model's files, in a folder or on the Hugging Face hub, and naming their revision."""

import hashlib
from functools import cache, partialmethod
from pathlib import Path

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.support.cache import content_key

KEY = "features.embedding.model"

_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_FILES = ("config.json", "preprocessor_config.json", "processor_config.json", *_WEIGHTS)
"""All that is ever fetched or read: no code, and no pickle."""


def is_folder(model: str) -> bool:
    return Path(model).is_absolute() or Path(model).is_dir()


def locate(model: str, revision: str | None = None) -> tuple[Path, str]:
    """The model's folder and its revision: a hub commit, or a hash of a folder's files.

    Given a `revision`, the result is that one or an error.
    """
    folder = Path(model) if is_folder(model) else _download(model, revision)
    if not folder.is_dir():
        raise SettingError(KEY, f"there is no folder {model}. Put the model there, or name another.")
    if not weight_files(folder):
        raise SettingError(
            KEY,
            f"{model} has no model.safetensors. Other formats can run code, so they are not read: "
            "save the model again with `save_pretrained`.",
        )
    found = _folder_hash(folder) if is_folder(model) else folder.name
    if revision not in (None, found):
        raise ImgclsError(
            f"The model in {model} has changed since this run was trained. "
            "Put the earlier files back, or train again."
        )
    return folder, found


def weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHTS)), [])


def first_line(failure: Exception) -> str:
    return str(failure).strip().partition("\n")[0].rstrip(".")


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    # No bar unless a terminal is watching and there is something to wait for.
    start = partialmethod(tqdm.__init__, delay=1, leave=False)
    bar = type("Bar", (tqdm,), {"__init__": start})
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(_FILES), tqdm_class=bar))
    except Exception as failure:  # the hub's errors, and those of its HTTP client, share no base
        wanted = f"{name} at revision {revision}" if revision else name
        raise ImgclsError(
            f"{wanted} is not a folder, and could not be fetched from the Hugging Face hub: "
            f"{first_line(failure)}. Check {KEY} and the connection."
        ) from None


def _folder_hash(folder: Path) -> str:
    files = [(file, file.stat()) for pattern in _FILES for file in sorted(folder.glob(pattern))]
    hashes = (_file_hash(file, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for file, s in files)
    return content_key(*hashes)


@cache
def _file_hash(file: Path, *_status: int) -> str:
    with file.open("rb") as opened:
        return file.name + hashlib.file_digest(opened, "sha256").hexdigest()
