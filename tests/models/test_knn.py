import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from imgcls.core.matrix import Matrix
from imgcls.models.base import TrainingSet
from imgcls.models.knn import Knn
from imgcls.preprocessing import Preprocessing


def training_set(x, labels):
    labels = np.asarray(labels)
    return TrainingSet(x, labels, labels.max() + 1, np.arange(len(labels)))


def vote(points, labels, query, **options):
    model = Knn(k=len(points), **options)
    fitted = model.fit(training_set(Matrix.of(np.array(points, np.uint8)[:, None]), labels), 0)
    return model.predict(fitted, Matrix.of(np.array([[query]], np.uint8)))


def test_the_two_tie_rules():
    points, labels = [1, 2, 3, 4, 5], [0, 2, 1, 1, 2]
    assert vote(points, labels, 0).labels.tolist() == [1]
    assert vote(points, labels, 0, tie_break="nearest").labels.tolist() == [2]


def test_neighbours_at_distance_zero_take_the_whole_vote():
    scores = vote([5, 5, 5, 6, 6], [1, 1, 2, 0, 0], 5, weights="distance").scores
    np.testing.assert_allclose(scores, [[0, 2 / 3, 1 / 3]])


@pytest.mark.parametrize("metric", ["l1", "l2", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    "options",
    [
        {"subtract_mean": False},
        {"scale": "range", "bias_trick": True},
        {"scale": "standard"},
        {"scale": "unit_norm"},
    ],
)
def test_it_equals_scikit_learn_on_the_preprocessed_rows(metric, weights, options):
    rng = np.random.default_rng(0)
    values, labels = rng.integers(0, 256, (130, 900), np.uint8), rng.integers(0, 4, 100)
    preprocessing = Preprocessing(**options)
    state = preprocessing.fit(Matrix.of(values[:100]), 0)
    x = preprocessing.apply(state, Matrix.of(values))
    train, queries = x.select(slice(100)), x.select(slice(100, None))
    model = Knn(k=5, metric=metric, weights=weights)
    ours = model.predict(model.fit(training_set(train, labels), 0), queries)
    peer = KNeighborsClassifier(5, metric=metric, weights=weights).fit(train.dense(np.float64), labels)
    np.testing.assert_allclose(ours.scores, peer.predict_proba(queries.dense(np.float64)), atol=1e-5)
    np.testing.assert_allclose(ours.distances, peer.kneighbors(queries.dense(np.float64))[0], rtol=1e-5)


def test_a_group_of_candidates_answers_as_each_does_alone():
    rng = np.random.default_rng(1)
    x = Matrix.of(rng.integers(0, 3, (120, 4), np.uint8))
    training = training_set(x.select(slice(80)), rng.integers(0, 3, 80))
    group = [
        Knn(k=k, weights=w, tie_break=t)
        for k in (1, 4, 30)
        for w, t in [("uniform", "nearest"), ("distance", "lowest_label")]
    ]
    for model, answer in zip(group, Knn.predict_together(group, training, x, 0), strict=True):
        np.testing.assert_array_equal(answer.labels, model.predict(model.fit(training, 0), x).labels)
