"""What someone probably meant by a word that a config does not know."""

import difflib
from collections.abc import Iterable
from typing import Any

from imgcls.core.settings import canonical

_OTHER_NAMES = {
    "learning_rate": "lr eta eta0 rate step_size",
    "reg": "alpha lambda weight_decay regularization regularisation penalty",
    "k": "n_neighbors num_neighbors neighbors neighbours",
    "metric": "distance scoring",
    "solver": "optimizer optimiser",
    "hidden": "hidden_units hidden_layer_sizes",
    "folds": "cv n_splits kfold",
    "seed": "random_state",
    "data": "dataset",
    "source": "path dir folder root dataset",
    "type": "name kind",
    "image_size": "size resolution img_size resize",
    "grid": "param_grid params",
    "l1": "manhattan cityblock taxicab",
    "l2": "euclidean euclid euclidian",
    "knn": "k_nn nearest_neighbor nearest_neighbors kneighbors",
    "softmax": "logistic logistic_regression logreg",
    "svm": "linear_svm linearsvc svc",
    "two_layer": "mlp neural_net",
    "convnet": "cnn",
    "flip": "hflip horizontal_flip mirror",
}
"""Our words, and those of other libraries for the same thing."""


def meant(word: str, choices: Iterable[str]) -> str | None:
    """The choice of which this is another name or a misspelling. A dotted key goes by its last part."""
    word, choices = canonical(word), list(choices)
    for choice in choices:
        if word.rpartition(".")[2] in _OTHER_NAMES.get(choice.rpartition(".")[2], "").split():
            return choice
    return next(iter(difflib.get_close_matches(word, choices, n=1)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a word that is not among the choices."""
    if near := meant(word, choices := list(choices)):
        return f"Did you mean {near}?"
    return f"Choose from: {', '.join(choices)}." if choices else "Remove it."


def sweep_hint(key: str, values: list[Any]) -> str:
    listed = ", ".join(map(str, values))[:60]
    return f"To try several, put `{key}: [{listed}]` under `crossval.grid`, and run `imgcls crossval`."
