"""The trained models beside their fastest peers: `python -m benchmarks.training [CASE...]`.

Peers get their float32 copy of the data for free; ours start from the stored rows.
"""

import sys
import tempfile
import tracemalloc
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC

from benchmarks.harness import Comparison, best_of, imgcls_command, run_cases, run_process
from benchmarks.search_inputs import shifted_and_flipped
from benchmarks.training_peers import objective, svm_lower_bound, torch_course_svm, torch_net
from imgcls.core.matrix import Matrix
from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
from imgcls.features.patches import Patches
from imgcls.models.base import TrainingSet
from imgcls.models.linear import Softmax, Svm
from imgcls.models.ridge import Ridge
from imgcls.models.two_layer import TwoLayer
from imgcls.preprocessing import Preprocessing

HELD_ROWS = 5000
COURSE = {"solver": "sgd", "steps": 1500, "sampling": "replacement", "init_scale": 0.001}


@cache
def public(name):
    """The training images and their labels. No benchmark looks at test rows."""
    dataset = load_dataset(DataSettings(source=name))
    return dataset.samples.select(dataset.train), dataset.labels[dataset.train].astype(np.int64)


def pixels(name, zoom=1, rows=None):
    samples, labels = public(name)
    images = samples.select(slice(rows)).read()
    images = images.repeat(zoom, axis=1).repeat(zoom, axis=2) if zoom > 1 else images
    return images.reshape(len(images), -1), labels[:rows]


def hundred_classes():
    """Two Fashion-MNIST images side by side: a class for each pair of classes."""
    values, labels = pixels("fashion-mnist")
    left, right = np.arange(10_000), np.arange(10_000, 20_000)
    return np.hstack([values[left], values[right]]), 10 * labels[left] + labels[right]


def patches(rows):
    samples, labels = public("cifar10")
    samples, feature = samples.select(slice(rows)), Patches()
    return feature.extract(feature.fit(samples, np.random.default_rng(0)), samples), labels[:rows]


def split(data, rows, scale="range", bias_trick=False):
    """The first `rows` to train on, and the last few to validate on."""
    values, labels = data
    steps, first = Preprocessing(scale=scale, bias_trick=bias_trick), Matrix.of(values, np.arange(rows))
    x = steps.apply(steps.fit(first, 0), Matrix.of(values))
    return tuple(
        TrainingSet(x.select(part), labels[part], int(labels.max()) + 1, np.arange(len(values))[part])
        for part in (slice(rows), slice(-HELD_ROWS, None))
    )


def timed_fit(model, training):
    return best_of(partial(model.fit, training, 0), 4, 8.0)


def accuracy(predicted, held):
    return float(np.mean(predicted == held.labels))


def softmax(job, data, rows, reg, target):
    training, _ = split(data(), rows)
    ours, fitted = timed_fit(Softmax(reg=reg), training)
    peer = LogisticRegression(C=1 / (2 * reg * rows), max_iter=10_000)
    theirs, _ = best_of(partial(peer.fit, training.x.dense(), training.labels), 3, 2.0)
    reached = objective(training, fitted.arrays["weights"], fitted.arrays["bias"], reg, hinge=False)
    wanted = objective(training, peer.coef_.T, peer.intercept_, reg, hinge=False)
    note = f"objective {reached:.7f}, against {wanted:.7f}"
    return Comparison(job, ours, {"LogisticRegression": theirs}, target, reached <= wanted * (1 + 1e-6), note)


def svm():
    """Both sides penalise the bias, and have the same penalty."""
    rows, reg = 10_000, 0.05
    training, held = split(pixels("cifar10"), rows, bias_trick=True)
    model = Svm(reg=reg)
    ours, fitted = timed_fit(model, training)
    gap = (
        objective(training, fitted.arrays["weights"], 0, reg, hinge=True) / svm_lower_bound(training, reg) - 1
    )
    peer = LinearSVC(
        C=1 / (2 * reg * rows), multi_class="crammer_singer", fit_intercept=False, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs, _ = best_of(partial(peer.fit, training.x.dense(np.float64), training.labels), 1)
    scores = [
        accuracy(labels, held)
        for labels in (model.predict(fitted, held.x).labels, peer.predict(held.x.dense()))
    ]
    note = f"duality gap {gap:.3%}; validation {scores[0]:.2%}, against {scores[1]:.2%}"
    return Comparison(
        "SVM, 10,000 × 3,072", ours, {"LinearSVC": theirs}, 20, gap < 0.01 and scores[0] >= scores[1], note
    )


def course_sgd():
    training, held = split(pixels("cifar10"), 49_000, "none", bias_trick=True)
    ours, fitted = timed_fit(Svm(learning_rate=1e-7, reg=2.5e4, **COURSE), training)
    theirs, weights = best_of(partial(torch_course_svm, training.x.dense(), training.labels, 1e-7, 2.5e4))
    reached, wanted = (
        objective(held, each, 0, 2.5e4, hinge=True) for each in (fitted.arrays["weights"], weights)
    )
    note = f"objective {reached:.3f}, against {wanted:.3f}"
    return Comparison(
        "the course's 1,500 SGD steps", ours, {"PyTorch": theirs}, 3, abs(reached / wanted - 1) < 0.02, note
    )


def grid():
    training, held = split(pixels("cifar10"), 45_000, "none", bias_trick=True)
    pairs = [(rate, reg) for rate in (5e-8, 1e-7, 2e-7, 4e-7) for reg in (1e4, 2.5e4, 5e4, 1e5)]
    candidates = [Svm(learning_rate=rate, reg=reg, **COURSE) for rate, reg in pairs]
    ours, predictions = best_of(partial(Svm.predict_together, candidates, training, held.x, 0))
    labels = [prediction.labels for prediction in predictions]
    values, queries = training.x.dense(), held.x.dense()
    theirs, wanted = best_of(
        lambda: [
            (queries @ torch_course_svm(values, training.labels, *pair)).argmax(axis=1) for pair in pairs
        ],
        1,
    )
    means = [np.mean([accuracy(each, held) for each in side]) for side in (labels, wanted)]
    note = f"mean accuracy {means[0]:.1%}, against {means[1]:.1%}"
    return Comparison(
        "a grid of 16 SGD runs", ours, {"PyTorch": theirs}, 8, abs(means[0] - means[1]) < 0.01, note
    )


def net(job, data, rows, hidden, epochs):
    training, held = split(data(), rows)
    plain = {"reg": 0, "dropout": 0, "schedule": "constant", "learning_rate": 1e-3}
    model = TwoLayer(hidden=hidden, epochs=epochs, **plain)
    ours, fitted = timed_fit(model, training)
    theirs, predict = best_of(partial(torch_net, training.x.dense(), training.labels, hidden, epochs, 1e-3))
    scores = [
        accuracy(each, held) for each in (model.predict(fitted, held.x).labels, predict(held.x.dense()))
    ]
    note = f"accuracy {scores[0]:.1%}, against {scores[1]:.1%}"
    return Comparison(job, ours, {"PyTorch, fused Adam": theirs}, 2, scores[0] > scores[1] - 0.02, note)


def ridge(job, data, rows, reg, target, scale="range"):
    training, _ = split(data(), rows, scale)
    model, values = Ridge(reg=reg), training.x.dense()
    ours, fitted = timed_fit(model, training)
    theirs, peer = best_of(partial(RidgeClassifier(alpha=reg * rows).fit, values, training.labels), 3, 3.0)
    error = np.abs(model.predict(fitted, training.x).scores - peer.decision_function(values)).max()
    return Comparison(
        job, ours, {"RidgeClassifier": theirs}, target, error < 0.01, f"scores differ by {error:.0e} at most"
    )


def memory():
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for preset in ("svm-course", "svm", "softmax", "two-layer"):
            everything = ("--set", "data.validation=0", "--set", "augment=flip")
            seconds, peak, _ = run_process(
                imgcls_command("train", preset, *everything, "--out", Path(folder, preset))
            )
            lines.append(
                f"`train {preset}` on 50,000 images and their flips: {seconds:.1f} s, "
                f"{peak:.0f} MB (target 1,000)."
            )
    return "\n".join(lines)


def growth():
    """Shifted and flipped CIFAR-10 in a memory map, which tracemalloc does not count."""
    labels, lines = public("cifar10")[1], []
    with tempfile.TemporaryDirectory() as folder:
        shifted_and_flipped(path := f"{folder}/rows.npy")
        data = np.load(path, mmap_mode="r").reshape(500_000, -1), np.tile(labels, 10)
        sizes = [split(data, rows)[0] for rows in (50_000, 500_000)]
        for name, model in {
            "SVM by SGD": Svm(solver="momentum", epochs=5),
            "net": TwoLayer(hidden=100, epochs=2),
            "softmax by L-BFGS": Softmax(reg=0.01),
        }.items():
            small, large = (best_of(partial(model.fit, each, 0), 3, 2.0)[0] for each in sizes)
            tracemalloc.start()
            model.fit(sizes[1], 0)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            lines.append(
                f"{name}: 500,000 rows take {large:.2f} s, {large / small:.1f}× the time of 50,000 "
                f"(target 12×), and {peak / 1e6:.0f} MB beyond the memory map (target 1,000)."
            )
    return "\n".join(lines)


CIFAR, FASHION = partial(pixels, "cifar10"), partial(pixels, "fashion-mnist")
CASES = {
    "softmax": partial(softmax, "softmax, 50,000 × 3,072", CIFAR, 50_000, 0.01, 5),
    "svm": svm,
    "sgd": course_sgd,
    "net": partial(net, "net, 100 hidden, 5 epochs", CIFAR, 45_000, 100, 5),
    "grid": grid,
    "ridge": partial(ridge, "ridge, 50,000 × 3,072", CIFAR, 50_000, 0.01, 1),
    "ridge-patches": partial(
        ridge, "ridge, 20,000 × 9,216 patches", partial(patches, 20_000), 20_000, 0.05, 2, "standard"
    ),
    "ridge-224": partial(ridge, "ridge, 1,000 × 150,528", partial(CIFAR, 7, 1000), 1000, 50.0, 1),
    "softmax-fashion": partial(softmax, "softmax, Fashion-MNIST", FASHION, 60_000, 1e-3, 2),
    "softmax-100": partial(softmax, "softmax, 100 classes, 10,000 × 1,568", hundred_classes, 10_000, 3e-3, 2),
    "softmax-300": partial(softmax, "softmax, 300 × 3,072", CIFAR, 300, 0.5, 1),
    "softmax-digits": partial(softmax, "softmax, digits", partial(pixels, "digits"), 1437, 1e-3, 1),
    "softmax-96": partial(softmax, "softmax, 2,000 × 27,648", partial(CIFAR, 3, 2000), 2000, 1.0, 2),
    "net-fashion": partial(net, "net, 500 hidden, Fashion-MNIST, 3 epochs", FASHION, 55_000, 500, 3),
    "net-100": partial(net, "net, 200 hidden, 100 classes, 20 epochs", hundred_classes, 5000, 200, 20),
}
NOTES = {"memory": memory, "growth": growth}


if __name__ == "__main__":
    run_cases(sys.argv[1:], CASES, NOTES)
