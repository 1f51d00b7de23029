"""Exact, fast image-classification baselines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imgcls.core.errors import ImgclsError
    from imgcls.experiments.baseline import baseline
    from imgcls.experiments.crossval import crossval
    from imgcls.experiments.evaluate import evaluate
    from imgcls.experiments.predict import load_run
    from imgcls.experiments.train import train
    from imgcls.kernels.search import nearest

__version__ = "0.1.0"
__all__ = ["ImgclsError", "baseline", "crossval", "evaluate", "load_run", "nearest", "train"]

_HOMES = {
    "ImgclsError": "errors",
    "baseline": "experiments.baseline",
    "crossval": "experiments.crossval",
    "evaluate": "experiments.evaluate",
    "load_run": "experiments.predict",
    "nearest": "kernels.search",
    "train": "experiments.train",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `imgcls --help` waits for none of it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'imgcls' has no attribute {name!r}")
    return getattr(import_module(f"imgcls.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
