"""Which solver a config means, and saving what a fit used."""

import pickle

import numpy as np
import pytest
import yaml

from imgcls.models.knn import Knn
from imgcls.models.linear import Softmax, Svm
from imgcls.models.majority import Majority
from imgcls.models.ridge import Ridge
from imgcls.models.two_layer import TwoLayer
from tests.models.references import blobs


@pytest.mark.parametrize(
    ("options", "solver"),
    [
        ({"reg": 1, "penalty": "l1", "delta": 2, "class_weight": "none"}, "lbfgs"),
        ({"learning_rate": None}, "lbfgs"),
        ({"batch_size": 199}, "momentum"),
        ({"batch_size": 200}, "momentum"),
        ({"batch_size": 200, "max_steps": 5}, "momentum"),
        ({"early_stopping": False}, "momentum"),
        ({"learning_rate": 1e-7}, "sgd"),
        ({"learning_rate": 1e-7, "solver": "lbfgs"}, "lbfgs"),
    ],
)
def test_the_keys_that_are_set_decide_the_solver_for_good(options, solver):
    model = Svm(**options).resolved()
    assert model.solver == solver
    copies = [pickle.loads(pickle.dumps(model)), Svm(**model.model_dump()), Svm(**model.used_settings())]
    assert [copy.resolved().solver for copy in copies] == [solver] * 3
    assert len({model, model.resolved(), *copies[:2]}) == 1
    assert (model.sharing_key() == Svm().sharing_key()) == (solver == "lbfgs")


@pytest.mark.parametrize(("changes", "solver"), [({}, "lbfgs"), ({"epochs": 30}, "momentum")])
def test_in_a_listing_of_every_option_only_the_changes_count(changes, solver):
    """Runs of format 1 saved such listings."""
    assert Svm(**Svm().model_dump(exclude={"precondition"}) | changes).resolved().solver == solver


DESCENT = [
    {},
    {"penalty": "l1", "reg_factor": 3},
    {"reg": 0.01},
    {"learning_rate": 0.01},
    {"solver": "sgd"},
    {"solver": "momentum", "epochs": 3, "init_scale": 0.1},
    {"solver": "adam", "batch_size": 2},
    {"early_stopping": True},
]


@pytest.mark.parametrize(
    "model",
    [
        Knn(k=3),
        Majority(),
        Ridge(reg_factor=2),
        *(kind(**options) for kind in (Svm, Softmax) for options in DESCENT),
        *(TwoLayer(hidden=9, **options) for options in DESCENT),
    ],
)
def test_the_used_settings_give_the_same_model(model):
    data = blobs()
    data.x.values[:] *= np.linspace(0.5, 3, 12, dtype=np.float32)
    fitted = model.fit(data, 3)
    saved = yaml.safe_load(yaml.safe_dump(model.used_settings(fitted)))
    assert not {None, "auto"} & {value for name, value in saved.items() if name != "class_weight"}
    again = type(model)(**saved)
    refitted = again.fit(data, 3)
    np.testing.assert_array_equal(
        again.predict(refitted, data.x).scores, model.predict(fitted, data.x).scores
    )
    assert again.used_settings(refitted) == saved


def test_options_without_effect_are_not_saved():
    data = blobs()
    lbfgs, sgd = (model.used_settings(model.fit(data, 0)) for model in (Softmax(), Softmax(solver="sgd")))
    assert lbfgs.keys() == {"type", "class_weight", "reg", "penalty", "solver", "tolerance", "max_steps"}
    assert {"learning_rate", "steps", "reg", "init_scale"} <= sgd.keys()
    assert not {"tolerance", "momentum", "patience", "epochs", "reg_factor"} & sgd.keys()
