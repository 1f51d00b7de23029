"""The models and features as scikit-learn estimators: thin wrappers of what the commands run.

Each takes the options that it has in a config (docs/config.md), with the same defaults.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from imgcls.config.load import load_config
from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError
from imgcls.core.samples import Samples
from imgcls.data.readers.in_memory import collection_from_arrays
from imgcls.data.settings import DataSettings
from imgcls.features.catalogue import FEATURES
from imgcls.features.table import feature_table, fit_features
from imgcls.models.base import Prediction
from imgcls.models.catalogue import MODELS
from imgcls.pipeline.fitting import Pool
from imgcls.support.python_edge import in_python

__all__ = [
    "HOG",
    "ConvNet",
    "Embedding",
    "HueHistogram",
    "KNearestNeighbors",
    "LinearSVM",
    "Patches",
    "Ridge",
    "Softmax",
    "TwoLayerNet",
]

_UNREAD = {"source": "digits"}  # a config must name some data


class EstimatorError(ImgclsError, ValueError):
    """scikit-learn expects a ValueError."""


class _Wrapper(BaseEstimator):  # type: ignore[misc]
    """Gives a subclass an `__init__` whose arguments are the options of its `kind`, and then `_more`."""

    _kind: ClassVar[str]
    _options: ClassVar[dict[str, Any]]
    _more: ClassVar[dict[str, Any]]
    _hidden: ClassVar[tuple[str, ...]] = ("type",)

    def __init_subclass__(cls, kind: str | None = None, **others: Any) -> None:
        if kind:
            settings: Any = (MODELS | FEATURES)[kind].model_validate({})
            # Naming an option can choose a solver, so one that the default solver lacks starts as None.
            unused = settings.unused_options() if kind in MODELS else ()
            cls._kind = kind
            cls._options = {
                name: None if name in unused else value for name, value in settings if name not in cls._hidden
            }
            ordered = sorted((cls._options | cls._more).items(), key=lambda pair: pair[0] == "class_weight")
            cls.__init__ = _initialiser(dict(ordered))  # type: ignore[method-assign]
        super().__init_subclass__(**others)

    def _section(self) -> dict[str, Any]:
        given = {name: value for name in self._options if (value := getattr(self, name)) is not None}
        return {"type": self._kind, **given}

    def _seed(self) -> int:
        state = getattr(self, "random_state", 0)
        return int(state) if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except ImgclsError as failure:
            message = in_python(str(failure))
            for prefix in ("the config: ", "model.", "features.0.", f"features.{self._kind}.", "data."):
                message = message.replace(prefix, "")
            raise EstimatorError(f"{type(self).__name__}: {message}") from None


def _initialiser(defaults: Mapping[str, Any]) -> Any:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
    signature = inspect.Signature([inspect.Parameter("self", kind), *parameters])

    def initialise(self: Any, *arguments: Any, **options: Any) -> None:
        given = signature.bind(self, *arguments, **options).arguments
        for name, default in defaults.items():
            setattr(self, name, given.get(name, default))

    initialise.__signature__ = signature  # type: ignore[attr-defined]
    return initialise


class _Classifier(ClassifierMixin, _Wrapper):  # type: ignore[misc]
    """X holds vectors (N×D) or images (N×H×W×C). uint8 stays uint8, and is taken for pixels.

    `preprocessing` is that section of a config, as a dictionary. `class_weight` may be a dictionary too.
    """

    _more: ClassVar[dict[str, Any]] = {"preprocessing": None, "random_state": 0}

    def fit(self, X: Any, y: Any) -> Self:
        samples, y = self._samples(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        model, weights, by_class = self._section(), None, getattr(self, "class_weight", None)
        if not isinstance(by_class, str):
            model["class_weight"] = "none"
            weights = None if by_class is None else compute_sample_weight(by_class, y)
        content = {"model": model, "preprocessing": self.preprocessing, "seed": self._seed()}
        with self._errors():
            if len(self.classes_) < 2:
                raise ImgclsError("y holds only one class, and a classifier needs at least two.")
            config = load_config(content | {"data": _UNREAD, "augment": getattr(self, "augment", None)})
            recipe = config.recipe(samples.store.dtype == np.uint8).resolved(samples.shape, labels)
            recipe.check(samples.shape, len(labels))
            names = [str(name) for name in self.classes_]
            pool = Pool(samples, labels.astype(np.int64), names, np.arange(len(y)), len(y), weights)
            self.pipeline_, _ = pool.fit(recipe, familiarity=False)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        labels = self._prediction(X).labels
        return np.asarray(self.classes_[labels])

    def _gives_margins(self) -> bool:
        section: Any = {name: value for name, value in self._section().items() if isinstance(value, str)}
        return bool(MODELS[self._kind].model_construct(**section).score_kind() == "margins")

    @available_if(lambda self: not self._gives_margins())  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The model's own probabilities, or its shares of the vote. They are not calibrated."""
        return self._prediction(X).scores

    @available_if(_gives_margins)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[Any]:
        """Each class's score; for two classes, the second's lead."""
        scores = self._prediction(X).scores
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _prediction(self, X: Any) -> Prediction:
        check_is_fitted(self)
        samples, _ = self._samples(X, fitting=False)
        with self._errors():
            prediction: Prediction = self.pipeline_.predict(samples, keep="nothing")
        return prediction

    def _samples(self, X: Any, y: Any = None, fitting: bool = True) -> tuple[Samples, Any]:
        if getattr(X, "ndim", 2) > 2:
            X = np.reshape(X, (len(X), -1))
        options: dict[str, Any] = {
            "dtype": [np.float64, np.float32, np.uint8],
            "order": "C",
            "reset": fitting,
        }
        X, y = validate_data(self, X, y, **options) if fitting else (validate_data(self, X, **options), None)
        return Samples(X, np.zeros(len(X), np.uint64), np.arange(len(X))), y


class _OnImages(_Wrapper):
    """X holds images: an array, or a list of arrays, PIL images or files. Flat rows need `image_shape`."""

    shape_: tuple[int, ...]
    decoding_: Decoding

    def _images(self, X: Any, fitting: bool) -> Samples:
        if self.image_shape is not None:
            X = np.reshape(X, (-1, *self.image_shape))
        with self._errors():
            known = (None, None) if fitting else (self.shape_, self.decoding_)
            settings = DataSettings(source="X", image_size=self.image_size)
            found = collection_from_arrays(X, np.zeros(len(X), int), settings, *known)
            if found.unreadable:
                raise ImgclsError("{}: {}.".format(*found.unreadable[0]))
            if not found.samples.are_images:
                raise ImgclsError("X holds flat rows. Give N×H×W×C images, or set image_shape.")
        if fitting:
            self.shape_, self.decoding_ = found.samples.shape, found.samples.decoding
        return found.samples

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, two_d_array=False, three_d_array=True)
        return tags


class _Transformer(TransformerMixin, _OnImages):  # type: ignore[misc]
    _more: ClassVar[dict[str, Any]] = {"image_shape": None, "image_size": None, "random_state": 0}

    def fit(self, X: Any, y: Any = None) -> Self:
        samples = self._images(X, fitting=True)
        with self._errors():
            (feature,) = load_config(
                {"data": _UNREAD, "model": "knn", "features": [self._section()]}
            ).features
            self.feature_ = feature.resolved(samples.shape)
            (self.state_,) = fit_features([self.feature_], samples, self._seed())
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        check_is_fitted(self)
        samples = self._images(X, fitting=False)
        with self._errors():
            table = feature_table([self.feature_], [self.state_], [samples], keep="vectors")
        return np.asarray(table.raw(), np.float32)


class KNearestNeighbors(_Classifier, kind="knn"):
    """Exact k nearest neighbours. On uint8 the search runs in integers. As in scikit-learn, classes
    carry no weights."""

    _hidden: ClassVar[tuple[str, ...]] = ("type", "class_weight")


class LinearSVM(_Classifier, kind="svm"):
    """Scores Wx + b, with the multiclass hinge loss."""


class Softmax(_Classifier, kind="softmax"):
    """Scores Wx + b, with the cross-entropy loss."""


class Ridge(_Classifier, kind="ridge"):
    """Least squares against +1 for the true class and −1 for the others."""


class TwoLayerNet(_Classifier, kind="two_layer"):
    """Affine, ReLU, affine."""


class ConvNet(_OnImages, _Classifier, kind="convnet"):
    """A convolutional net, trained from scratch. `augment="flip"` lets it mirror the images."""

    _more: ClassVar[dict[str, Any]] = _Classifier._more | {"augment": "none"} | _Transformer._more

    def _samples(self, X: Any, y: Any = None, fitting: bool = True) -> tuple[Samples, Any]:
        if fitting and len(X) != len(y):
            raise EstimatorError(f"ConvNet: X holds {len(X):,} images, and y {len(y):,} labels.")
        return self._images(X, fitting), np.asarray(y)


class HOG(_Transformer, kind="hog"):
    """Histograms of oriented gradients."""


class HueHistogram(_Transformer, kind="hue_histogram"):
    """The histogram of an image's hues."""


class Patches(_Transformer, kind="patches"):
    """Pooled responses to a dictionary of patches, which `fit` learns."""


class Embedding(_Transformer, kind="embedding"):
    """A frozen pretrained network's vectors."""
