"""Exact, fast image-classification baselines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imgcls.api import (
        baseline,
        bench,
        check,
        crossval,
        embed,
        evaluate,
        export,
        load_data,
        load_plugin,
        load_run,
        report,
        train,
    )
    from imgcls.core.errors import ImgclsError
    from imgcls.kernels.search import nearest

__version__ = "0.2.0"
__all__ = [
    "ImgclsError",
    "baseline",
    "bench",
    "check",
    "crossval",
    "embed",
    "evaluate",
    "export",
    "load_data",
    "load_plugin",
    "load_run",
    "nearest",
    "report",
    "train",
]

_HOMES = {"ImgclsError": "core.errors", "nearest": "kernels.search"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `imgcls --help` waits for none of it."""
    if name in ("estimators", "reference"):
        return import_module(f"imgcls.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'imgcls' has no attribute {name!r}")
    return getattr(import_module(f"imgcls.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "estimators", "reference"]
