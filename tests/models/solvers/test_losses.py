import math
from dataclasses import replace

import numpy as np
import pytest

from imgcls.kernels.training.source import source_of
from imgcls.kernels.training.trainer import Trainer
from imgcls.models.solvers.losses import CrossEntropy, Hinge, Squared, probabilities
from imgcls.reference import numerical_gradient
from tests.models.references import loss_with, training_set

COURSE_SCORES = np.array([[3.2, 5.1, -1.7], [1.3, 4.9, 2.0], [2.2, 2.5, -3.1]])


def full_pass_loss(scores, labels, delta):
    data = training_set(scores, labels, scores.shape[1])
    loss = Hinge(data, delta) if delta else CrossEntropy(data)
    return loss(scores.T.copy(), slice(0, len(labels)))[2] / len(labels)


def minibatch_loss(scores, labels, delta):
    """Identity weights make the scores equal to the features."""
    rows, classes = scores.shape
    source = source_of(scores.astype(np.float32), np.zeros(classes), np.ones(classes), False)
    trainer = Trainer(
        source,
        width=classes,
        free_bias=True,
        classes=classes,
        deltas=[delta],
        hidden=0,
        dropout=0,
        batch_size=rows,
    )
    trainer.optimise_with("sgd", momentum=0, rates=[0], l2=[0], l1=[0], decay=0, penalised=np.ones(classes))
    trainer.incoming[:] = np.eye(classes)
    ((loss, right),) = trainer.run(np.arange(rows)[None], labels[None], 1, np.ones(1), 0, 0)
    assert right == np.sum(scores.argmax(axis=1) == labels)
    return loss / rows


both_forms = pytest.mark.parametrize("loss", [full_pass_loss, minibatch_loss])


@both_forms
def test_the_worked_hinge_losses(loss):
    each = [loss(COURSE_SCORES[[row]], np.array([row]), 1.0) for row in range(3)]
    assert each == pytest.approx([2.9, 0, 12.9], abs=1e-5)
    assert loss(COURSE_SCORES, np.arange(3), 1.0) == pytest.approx(5.27, abs=0.005)


@both_forms
def test_softmax_of_large_scores_is_finite(loss):
    scores = np.array([[123.0, 456.0, 789.0]])
    assert [loss(scores, np.array([label]), 0) for label in range(3)] == pytest.approx(
        [666, 333, 0], abs=1e-6
    )
    assert probabilities(scores)[0] == pytest.approx([0, 0, 1])


@both_forms
@pytest.mark.parametrize("classes", [2, 10, 100])
def test_softmax_loss_at_zero_weights_is_the_log_of_the_classes(loss, classes):
    assert loss(np.zeros((5, classes)), np.arange(5) % classes, 0) == pytest.approx(math.log(classes))


@both_forms
@pytest.mark.parametrize("delta", [0, 1.0, 2.5])
@pytest.mark.parametrize("shape", [(1, 2), (17, 7), (131, 23)])
def test_losses_equal_the_reference(loss, delta, shape):
    rng = np.random.default_rng(1)
    scores, labels = 4 * rng.normal(size=shape), rng.integers(shape[1], size=shape[0])
    expected = loss_with(delta)(scores, labels)[0]
    assert loss(scores, labels, delta) == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("kind", [CrossEntropy, Squared, lambda *given: Hinge(*given, 1.5)])
def test_full_pass_gradients_equal_numerical_gradient(kind):
    rng = np.random.default_rng(2)
    data = training_set(np.zeros((9, 1)), rng.integers(4, size=9), 4)
    loss, span = kind(replace(data, weights=2 * rng.random(9))), slice(0, 9)
    for _ in range(2):  # the second time, the hinge has anchors
        scores = rng.normal(size=(4, 9))
        expected = numerical_gradient(lambda point: loss(point.copy(), span)[1], scores)
        np.testing.assert_allclose(loss(scores.copy(), span)[0], expected, atol=1e-6)
        loss.tighten()
