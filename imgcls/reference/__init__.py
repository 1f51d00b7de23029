"""The course in plain NumPy, written to be read. It imports nothing else of imgcls.

The tests hold the fast kernels to these functions. Throughout, `x` is N×D (a row for each image), `labels`
holds N class numbers, weights are D×C (a column for each class), and scores are N×C.
"""

from imgcls.reference.distances import VARIANTS
from imgcls.reference.losses import l1_penalty, l2_penalty, softmax, softmax_loss, svm_loss
from imgcls.reference.models import linear_loss, linear_scores, two_layer_loss, two_layer_scores
from imgcls.reference.neighbours import NearestNeighbor, brute_force
from imgcls.reference.optimisation import numerical_gradient, sgd

__all__ = [
    "VARIANTS",
    "NearestNeighbor",
    "brute_force",
    "l1_penalty",
    "l2_penalty",
    "linear_loss",
    "linear_scores",
    "numerical_gradient",
    "sgd",
    "softmax",
    "softmax_loss",
    "svm_loss",
    "two_layer_loss",
    "two_layer_scores",
]
