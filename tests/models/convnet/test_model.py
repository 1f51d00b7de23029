"""The net as a model, on images whose class is the direction of a ramp or of stripes."""

from dataclasses import replace

import numpy as np
import pytest

from imgcls.core.errors import DivergedError, ImgclsError, SettingError
from imgcls.core.matrix import Matrix
from imgcls.models.base import TrainingSet
from imgcls.models.convnet import ConvNet
from imgcls.models.convnet.loss import Targets
from imgcls.models.convnet.network import Network
from imgcls.preprocessing import Pca, Preprocessing
from imgcls.support.threads import THREADS_VARIABLE
from tests.models.references import accuracy

SMALL = ConvNet(widths=(16, 16), epochs=12)


def as_training_set(images, labels, **options):
    x = Matrix.of(images.reshape(len(images), -1))
    return TrainingSet(x, labels, labels.max() + 1, np.arange(len(x)), shape=images.shape[1:], **options)


def stripes(count=96, shape=(8, 8, 3), seed=0, **options):
    """Level, upright or no stripes, in noise."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 3
    y, x, _ = np.indices(shape)
    patterns = np.array([y // 2 % 2, x // 2 % 2, np.full(shape, 0.5)])
    images = 80 * patterns[labels] + rng.integers(100, size=(count, *shape))
    return as_training_set(images.astype(np.uint8), labels, **options)


def same_arrays(first, second):
    return all(np.array_equal(array, second.arrays[name]) for name, array in first.arrays.items())


@pytest.mark.parametrize("shape", [(8, 8, 1), (9, 30, 3), (21, 11, 1)])
def test_it_learns_images_of_any_shape(shape):
    fitted, unseen = SMALL.fit(stripes(shape=shape), 0), stripes(shape=shape, seed=1)
    assert accuracy(SMALL, fitted, unseen) > 0.95
    np.testing.assert_allclose(SMALL.predict(fitted, unseen.x).scores.sum(axis=1), 1, rtol=1e-5)


def test_no_bit_depends_on_the_threads_or_the_validation_rows(monkeypatch):
    model, training, held = (
        ConvNet(widths=(16, 32), epochs=3, batch_size=128),
        stripes(flip=True),
        stripes(seed=1),
    )
    monkeypatch.setenv(THREADS_VARIABLE, "1")
    alone = model.fit(training, 0)
    scores = model.predict(alone, held.x).scores
    monkeypatch.setenv(THREADS_VARIABLE, "3")
    watched = model.fit(replace(training, validation=(held.x, held.labels)), 0)
    assert same_arrays(alone, watched)
    np.testing.assert_array_equal(model.predict(watched, held.x).scores, scores)
    assert not same_arrays(alone, model.fit(training, 1))
    assert set(watched.history) - set(alone.history) == {"validation_accuracy"}


def test_the_settings_that_it_reports_train_the_same_model():
    training = stripes(24, flip=True)
    fitted = ConvNet().fit(training, 0)
    again = ConvNet.model_validate(ConvNet().used_settings(fitted))
    assert None not in dict(again).values()
    assert same_arrays(fitted, again.fit(training, 0))


def test_the_last_point_of_the_validation_curve_is_the_accuracy_of_one_view():
    held = stripes(seed=1)
    labels = np.where(np.arange(96) < 20, -1, held.labels)
    model = ConvNet(widths=(16,), epochs=3, views=1)
    fitted = model.fit(stripes(validation=(held.x, labels)), 0)
    assert fitted.history["validation_accuracy"][-1] == np.mean(
        model.predict(fitted, held.x).labels == labels
    )
    assert (fitted.history["step"][0], fitted.history["step"][-1]) == (1, 5)


def test_it_tells_mirror_images_apart_unless_it_may_flip():
    images = np.arange(12)[:, None] * 15 + np.random.default_rng(0).integers(60, size=(48, 12, 12, 1))
    pairs = np.concatenate([images, images[:, :, ::-1]]).astype(np.uint8)
    training = as_training_set(pairs, np.repeat([0, 1], 48))
    assert accuracy(SMALL, SMALL.fit(training, 0), training) == 1
    model = SMALL.model_copy(update={"views": 2})
    scores = model.predict(model.fit(replace(training, flip=True), 0), training.x).scores
    np.testing.assert_allclose(scores[:48], scores[48:], atol=1e-5)


@pytest.mark.parametrize(
    ("heavier", "share"), [(1, 0.1 + 0.8 / 4), (3, 0.5), (9, 2.2 / (2.2 + 0.2 + 0.6 / 0.9))]
)
def test_weights_decide_between_classes_that_look_the_same(heavier, share):
    """The shares go as 0.8·p / prior + 0.2, since the labels are smoothed towards the prior."""
    labels = (np.arange(128) % 4 == 0).astype(np.int64)
    weights = np.where(labels, heavier, 1.0)
    blank = as_training_set(np.zeros((128, 8, 8, 1), np.uint8), labels, weights=weights / weights.mean())
    model = ConvNet(widths=(16,), epochs=100, batch_size=128)
    np.testing.assert_allclose(model.predict(model.fit(blank, 0), blank.x).scores[:, 1], share, atol=0.02)


def test_a_row_of_no_weight_adds_no_loss():
    targets = Targets.of(np.array([0, 0, 1]), 2, np.array([2.0, 0.0, 1.0]))
    loss, gradient = targets.loss(np.zeros((3, 2), np.float32))
    assert loss == pytest.approx(3 * np.log(2))
    np.testing.assert_allclose(gradient, [[-0.8, 0.8], [0, 0], [0.4, -0.4]], rtol=1e-6)


def test_a_net_too_large_for_the_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("imgcls.support.resources.memory_bytes", lambda: 10**9)
    with pytest.raises(ImgclsError, match=r"Lower model\.widths"):
        ConvNet(widths=(1024, 1024)).fit(stripes(3, (128, 128, 3)), 0)


def test_a_class_without_rows_is_never_the_answer():
    training = stripes()
    training = replace(training, labels=training.labels + 1, class_count=5)
    assert not SMALL.predict(SMALL.fit(training, 0), training.x).scores[:, [0, 4]].any()


def test_the_heads_gradient_is_that_of_the_loss():
    training, rng = stripes(32), np.random.default_rng(0)
    net = Network.untrained(training.x, training.shape, [16], 3, rng)
    batch = (
        training.x,
        np.zeros((32, 3), np.int64),
        Targets.of(training.labels, 3, rng.random(32) + training.labels),
    )
    lesson = net.learn(*batch)
    for weights, gradient in ((net.head, lesson.head), (net.layers[-1].bias, lesson.layers[-1].bias)):
        step = 0.01 * gradient / np.linalg.norm(gradient)
        weights += step
        above = net.learn(*batch).loss
        weights -= 2 * step
        assert (above - net.learn(*batch).loss) / 2 == pytest.approx(np.sum(step * gradient), rel=0.01)
        weights += step


def test_a_filters_picture_is_the_patch_whose_whitened_pixels_are_its_weights():
    fitted = SMALL.fit(stripes(), 0)
    patch = np.random.default_rng(0).standard_normal((2, 2, 3))
    whitened = patch.ravel() @ fitted.arrays["whitening"][:-1]
    weights = np.zeros((3, 3, 24, 16), np.float32)
    weights[0, 2] = np.concatenate([whitened, -whitened])[:, None]
    filters = SMALL.filters(replace(fitted, arrays={**fitted.arrays, "weights0": weights}))
    expected = np.pad(patch, ((0, 2), (2, 0), (0, 0)))
    np.testing.assert_allclose(filters.weights[:, 5].reshape(filters.shape), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_training_that_blows_up_says_so():
    with pytest.raises(DivergedError, match="learning_rate"):
        SMALL.model_copy(update={"learning_rate": 1e30}).fit(stripes(), 0)


@pytest.mark.parametrize(
    ("key", "options", "features", "preprocessing", "shape"),
    [
        ("features", {}, ["pixels", "hog"], {}, (32, 32, 3)),
        ("preprocessing.pca", {}, ["pixels"], {"pca": Pca()}, (32, 32, 3)),
        ("preprocessing.bias_trick", {}, ["pixels"], {"bias_trick": True}, (32, 32, 3)),
        ("model.type", {}, ["pixels"], {}, (384,)),
        ("data.image_size", {}, ["pixels"], {}, (7, 32, 1)),
        ("data.image_size", {}, ["pixels"], {}, (129, 129, 3)),
        ("model.widths", {"widths": [16] * 4}, ["pixels"], {}, (15, 64, 3)),
        ("model.widths", {"widths": []}, ["pixels"], {}, (8, 8, 3)),
        ("model.shift", {"shift": 5}, ["pixels"], {}, (9, 9, 1)),
    ],
)
def test_what_cannot_work_is_refused_by_its_key(key, options, features, preprocessing, shape):
    with pytest.raises(SettingError) as refusal:
        ConvNet(**options).check_inputs(features, Preprocessing(**preprocessing), shape)
    assert refusal.value.key == key
