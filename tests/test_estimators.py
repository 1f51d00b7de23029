import pickle

import numpy as np
import pytest
from PIL import Image
from skimage.feature import hog
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import imgcls
from imgcls import estimators
from imgcls.estimators import HOG, ConvNet, HueHistogram, KNearestNeighbors, Patches, Ridge, Softmax
from imgcls.kernels import search
from tests.helpers import noisy_images

LABELS = np.arange(90) % 3
IMAGES = noisy_images(LABELS, noise=15)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", estimators.__all__)
def test_scikit_learns_own_checks(name):
    quick = {"hidden": 20, "steps": 200} if name == "TwoLayerNet" else {}
    check_estimator(getattr(estimators, name)(**quick))


def test_knn_gets_the_courses_count_in_integers(cifar10, monkeypatch):
    types, nearest = [], search.nearest
    monkeypatch.setattr(
        search, "nearest", lambda *a, **k: types.extend(x.dtype for x in a[:2]) or nearest(*a, **k)
    )
    data = imgcls.load_data("cifar10")
    (images, labels), (queries, truth) = data.train, data.test
    assert (
        KNearestNeighbors(k=10).fit(images[:5000], labels[:5000]).predict(queries[:500]) == truth[:500]
    ).sum() == 141
    assert types == [np.uint8, np.uint8]


@pytest.mark.parametrize(("estimator", "model"), [(Softmax(), "softmax"), (Ridge(), "ridge")])
def test_an_estimator_is_the_model_that_train_fits(cli, estimator, model):
    data = imgcls.load_data("digits")
    run = imgcls.load_run(imgcls.train({"data": "digits", "model": model})["run"])
    assert run.predict(data.test.images) == [
        data.classes[n] for n in estimator.fit(*data.train).predict(data.test.images)
    ]


@pytest.mark.parametrize(
    "steps",
    [(HOG(), Ridge()), (HueHistogram(), Softmax()), (Patches(filters=8), Ridge()), (ConvNet(epochs=10),)],
)
def test_pipelines_on_images_are_searched_cloned_and_pickled(steps):
    names = np.array(["ant", "bee", "cat"])[LABELS]
    assert cross_val_score(make_pipeline(*steps), IMAGES, names, cv=2, error_score="raise").mean() > 0.6
    fitted = clone(make_pipeline(*steps)).fit(IMAGES, names)
    pictures = [Image.fromarray(image) for image in IMAGES[:6]]
    assert (
        pickle.loads(pickle.dumps(fitted)).predict(pictures).tolist() == fitted.predict(IMAGES[:6]).tolist()
    )


def test_a_grid_takes_numpy_values_and_a_named_option_picks_the_solver():
    grid = {"hog__cell": np.array([4, 8]), "softmax__batch_size": [199, 200]}
    found = GridSearchCV(make_pipeline(HOG(), Softmax()), grid, cv=2, error_score="raise").fit(IMAGES, LABELS)
    assert found.best_score_ > 0.6
    solvers = [Softmax(batch_size=n).fit(IMAGES, LABELS).pipeline_.recipe.model.solver for n in (None, 200)]
    assert solvers == ["lbfgs", "momentum"]


def test_hog_takes_flat_rows_and_equals_scikit_images():
    found = HOG(cell=4, image_shape=(16, 16, 3)).fit_transform(IMAGES.reshape(90, -1))
    np.testing.assert_allclose(found[0], hog(IMAGES[0], 9, (4, 4), (2, 2), channel_axis=2), atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (KNearestNeighbors(k=0), "KNearestNeighbors: k: must be"),
        (KNearestNeighbors(91), "k: 91 is more than"),
        (HOG(cell=99), "HOG: cell: "),
    ],
)
def test_errors_name_the_argument(estimator, words):
    with pytest.raises(ValueError, match=words):
        estimator.fit(IMAGES, LABELS)
