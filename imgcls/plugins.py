"""Users' own models, features and distances. A file is loaded only when the user names it, never by a run."""

import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import create_model

from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.core.matrix import Matrix
from imgcls.core.settings import canonical
from imgcls.features.base import Feature
from imgcls.features.catalogue import FEATURES
from imgcls.kernels.selection import smallest
from imgcls.models.base import Fitted, Model
from imgcls.models.catalogue import MODELS
from imgcls.models.knn import Knn
from imgcls.reference.distances import VARIANTS, Floats
from imgcls.support.files import read_text
from imgcls.support.threads import spans

Distance = Callable[[Floats, Floats], Floats]

SOURCES: dict[str, str] = {}
"""The text of each file that this process has loaded, by its absolute path."""
OWN_VARIANTS: dict[str, dict[str, Distance]] = {metric: {} for metric in VARIANTS}
"""For `bench`: the functions whose names start with the metric's, as in `l2_mine`."""

_MODULE_PREFIX = "imgcls_plugin_"
_MOST_DISTANCES = 2**24  # in one matrix


class OwnDistance(Knn):
    """k-NN by a user's function from queries (Q×D) and training rows (N×D) to their Q×N distances."""

    distance: ClassVar[Distance]

    def unused_options(self) -> set[str]:
        return {"metric"}

    def search_space(self, x: Matrix) -> tuple[Matrix, float]:
        return Matrix.of(x.dense(np.float64)), 1.0

    def _search(self, fitted: Fitted, x: Matrix) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        stored = fitted.arrays["rows"]
        train = stored.raw() if isinstance(stored, Matrix) else np.asarray(stored)
        found = [
            smallest(distances_by(type(self).distance, x.select(span).dense(np.float64), train), self.k)
            for span in spans(len(x), _MOST_DISTANCES // len(train))
        ]
        return np.concatenate([each[0] for each in found]), np.concatenate([each[1] for each in found])


def distances_by(function: Distance, queries: Floats, train: Floats) -> Floats:
    """What a user's function gives, if that is a distance matrix."""
    distances, wanted = np.asarray(function(queries, train), np.float64), (len(queries), len(train))
    if distances.shape != wanted:
        raise ImgclsError(
            f"{function.__name__} must return an array of shape {wanted}, not {distances.shape}."
        )
    if np.isnan(distances).any():
        raise ImgclsError(
            f"{function.__name__} returned NaN. Before a square root, np.maximum(squares, 0) undoes rounding."
        )
    return distances


def load_plugin(path: str | Path) -> list[str]:
    """Run a Python file, and add its models, features and distance functions. Returns their names."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise ConfigError(f"The plug-in {file} does not exist. Name a Python file.")
    return load_source(str(file.resolve()), read_text(file, ConfigError))


def load_source(path: str, source: str) -> list[str]:
    """A cluster's workers get the text, since they have no such file. Loading again replaces."""
    module = ModuleType(_MODULE_PREFIX + canonical(Path(path).stem).replace(".", "_"))
    module.__file__, sys.modules[module.__name__] = path, module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as failure:
        lines = [
            frame.lineno for frame in traceback.extract_tb(failure.__traceback__) if frame.filename == path
        ]
        line = lines[-1] if lines else getattr(failure, "lineno", 1)
        raise ConfigError(f"{path}, line {line}: {type(failure).__name__}: {failure}") from failure
    own = [item for item in vars(module).values() if getattr(item, "__module__", None) == module.__name__]
    names = [name for item in own if (name := _register(item, module))]
    if not names:
        raise ConfigError(
            f"{path} adds nothing. It needs a subclass of Model or Feature with a `type`, or a function of "
            "(queries, train) named like l2_mine, l1_mine or my_distance."
        )
    SOURCES[path] = source
    return names


def _register(item: Any, module: ModuleType) -> str | None:
    if inspect.isfunction(item) and not item.__name__.startswith("_"):
        metric = item.__name__.partition("_")[0]
        if metric in OWN_VARIANTS:
            OWN_VARIANTS[metric][item.__name__] = item
        elif not item.__name__.endswith(("distance", "distances")):
            return None
        item = _knn_by(item, module)
    if not (inspect.isclass(item) and issubclass(item, Model | Feature)):
        return None
    name, place = item.model_fields["type"].default, f"{module.__file__}: {item.__name__}"
    if not isinstance(name, str):
        return None  # a base for others
    catalogue: dict[str, Any] = MODELS if issubclass(item, Model) else FEATURES
    if inspect.isabstract(item):
        raise ConfigError(f"{place} lacks {' and '.join(sorted(item.__abstractmethods__))}.")
    if name != canonical(name) or (name in catalogue and catalogue[name].__module__ != module.__name__):
        raise ConfigError(f"{place} needs a `type` of its own in lower case, not {name!r}.")
    catalogue[name] = item
    return name


def _knn_by(function: Distance, module: ModuleType) -> type[Knn]:
    name: Any = canonical(function.__name__)
    kind: Any = Literal[name]
    model = create_model(f"Knn_{name}", __base__=OwnDistance, __module__=module.__name__, type=(kind, name))
    model.distance, model.title = function, f"k-NN by {function.__name__}"
    setattr(module, model.__name__, model)  # where pickle looks for it
    return model
