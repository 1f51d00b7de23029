"""Wrong labels, calibration, `--accuracy` and `unfamiliar` on CIFAR-10: `python -m benchmarks.decisions`.

`wrong-labels` needs cleanlab, and in CIFAR10N the path of an .npz file of CIFAR-10N's labels (Wei et al.
2022): `aggregate`, `single` and `worst`, for the training rows that `rows` numbers.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import imgcls
from benchmarks.harness import imgcls_command, run_cases
from imgcls.data.dataset import Dataset
from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
from imgcls.evaluation.acceptance import TrackRecord
from imgcls.experiments.audit import audit
from imgcls.features.embedding import Embedding
from imgcls.features.table import feature_table, fit_features

NOISY_ROWS = np.arange(30_000, 32_000)
"""The rule for wrong labels was tuned on rows 10,000 to 11,999."""
TRAINING_ROWS, VALIDATION_ROWS = 10_000, 5000
MODELS: dict[str, dict[str, Any]] = {
    "k-NN": {"model": {"type": "knn", "k": 10}},
    "SVM": {"model": "svm"},
    "ridge": {"model": "ridge"},
    "two-layer net": {"model": "two_layer"},
    "patches": {"model": "ridge", "features": [{"type": "patches", "filters": 256}]},
}
SPLITS = 40
CHOICES = 8


@cache
def cifar10() -> Dataset:
    return load_dataset(DataSettings(source="cifar10"))


def embedded(rows: NDArray[np.intp]) -> NDArray[np.float32]:
    samples, features = cifar10().samples.select(rows), [Embedding().resolved()]
    return feature_table(features, fit_features(features, samples, 0), [samples], keep="vectors").raw()


def wrong_labels() -> str:
    """cleanlab is shown at the best of its penalties and filters, chosen with the answers in hand."""
    if "CIFAR10N" not in os.environ:
        return "Wrong labels are not measured: CIFAR10N is not set."
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    noisy, clean = np.load(os.environ["CIFAR10N"]), cifar10().labels[NOISY_ROWS]
    vectors, places = embedded(NOISY_ROWS), np.searchsorted(noisy["rows"], NOISY_ROWS)
    lines = ["| labels | wrong | flagged | F1 | cleanlab's best F1 |", "|---|--:|--:|--:|--:|"]
    for name in ("aggregate", "single", "worst", "clean"):
        labels = clean if name == "clean" else noisy[name][places].astype(np.int64)
        wrong = labels != clean
        np.savez("noisy.npz", images=cifar10().samples.store[NOISY_ROWS], labels=labels)
        suspects = [problem.rows[0] for problem in audit("noisy.npz").of_kind("likely_wrong_label")]
        flagged, theirs = np.isin(np.arange(len(labels)), suspects), [0.0]
        for strength in (1e-4, 3e-4, 1e-3, 1e-2) * bool(wrong.any()):
            model = LogisticRegression(C=strength, max_iter=300)
            chances = cross_val_predict(model, vectors, labels, cv=5, method="predict_proba")
            for rule in (
                "prune_by_noise_rate",
                "prune_by_class",
                "confident_learning",
                "predicted_neq_given",
            ):
                theirs.append(_f1(find_label_issues(labels, chances, filter_by=rule, n_jobs=1), wrong))
        scores = f"{_f1(flagged, wrong):.3f} | {max(theirs):.3f}" if wrong.any() else " | "
        lines.append(f"| {name} | {wrong.mean():.1%} | {flagged.mean():.1%} | {scores} |")
    return "\n".join(lines)


def _f1(flagged: NDArray[np.bool_], wrong: NDArray[np.bool_]) -> float:
    return float(2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum()))


@cache
def run_of(name: str) -> str:
    data = {"source": "cifar10", "train": TRAINING_ROWS, "validation": VALIDATION_ROWS}
    return str(imgcls.train({"data": data, **MODELS[name]})["run"])


def calibration() -> str:
    lines = ["| model | accuracy | calibration error |", "|---|--:|--:|"]
    runs = {name: run_of(name) for name in MODELS}
    runs["the `knn` preset, on folds"] = imgcls.crossval("knn", {"data.test": None})["run"]
    for name, run in runs.items():
        scores = imgcls.evaluate(run)
        lines.append(f"| {name} | {scores['accuracy']:.1%} | {scores['calibration_error']:.4f} |")
    return "\n".join(lines)


def acceptance() -> str:
    """Half of the test rows set the threshold, and the other half are the new images."""
    data = cifar10()
    answers = imgcls.load_run(run_of("patches")).label(data.samples.store[data.test])
    right = answers.prediction.labels == data.labels[data.test]
    return f"`--accuracy 0.95` on patches: {held(answers.probabilities, right, answers.unfamiliar)}"


def held(probabilities: Any, right: NDArray[np.bool_], unfamiliar: Any, accuracy: float = 0.95) -> str:
    confidence, kept, shares, ratios = probabilities.max(axis=1), 0, [], []
    for seed in range(SPLITS):
        old, new = np.array_split(np.random.default_rng(seed).permutation(len(right)), 2)
        rule = TrackRecord(confidence[old], right[old], old).acceptance(accuracy)
        accepted = new[rule.accepts(confidence[new]) & ~unfamiliar[new]]
        running = np.cumsum(right[new[np.argsort(-confidence[new])]]) / np.arange(1, len(new) + 1)
        kept += right[accepted].sum() >= accuracy * len(accepted)
        shares.append(len(accepted) / len(new))
        ratios.append(len(accepted) / (np.flatnonzero(running >= accuracy).max() + 1))
    return (
        f"held in {kept} of {SPLITS} splits, accepting {np.mean(shares):.1%} of the images, which is "
        f"{np.mean(ratios):.1%} as many as the best threshold in hindsight."
    )


def unfamiliar() -> str:
    """Trained on five classes of the first 5,000 rows, and asked about the first 1,000 test rows and more."""
    data, rng = cifar10(), np.random.default_rng(2024)
    training, asked = data.train[:5000], np.r_[data.test[:1000], NOISY_ROWS]
    known_vectors, new_vectors = embedded(training), embedded(asked)
    lines, shares = ["| known classes | others marked | known marked |", "|---|--:|--:|"], []
    for _ in range(CHOICES):
        classes = np.sort(rng.permutation(10)[:5])
        chosen, known = (np.isin(data.labels[rows], classes) for rows in (training, asked))
        np.savez("five.npz", features=known_vectors[chosen], labels=data.labels[training][chosen])
        run = imgcls.train({"data": {"source": "five.npz", "test": 0}, "model": "softmax"})["run"]
        marks = np.array([p["unfamiliar"] for p in imgcls.load_run(run).explain(new_vectors)["predictions"]])
        shares.append((marks[~known].mean(), marks[known].mean()))
        lines.append(
            "| {} | {:.1%} | {:.1%} |".format(", ".join(data.classes[c] for c in classes), *shares[-1])
        )
    return "\n".join([*lines, "| mean | {:.1%} | {:.1%} |".format(*np.mean(shares, axis=0))])


def files(count: int) -> Path:
    """PNG files, half from CIFAR-10 and half from Fashion-MNIST. They are kept if FILES names a folder."""
    folder = Path(os.environ.get("FILES", "."), f"files-{count}")
    for source in () if folder.exists() else ("cifar10", "fashion-mnist"):
        data = load_dataset(DataSettings(source=source))
        for row in range(count // 2):
            place = folder / f"{source}-{data.labels[row]}"
            place.mkdir(parents=True, exist_ok=True)
            Image.fromarray(data.samples.store[row].squeeze()).save(place / f"{row}.png")
    return folder


def scaling() -> str:
    """With nothing cached."""
    seconds = []
    for count in (10_000, 100_000):
        folder = files(count)
        cold, start = os.environ | {"IMGCLS_CACHE_DIR": f"cache-{count}"}, time.perf_counter()
        command = imgcls_command("check", folder, "--no-embeddings", "--json")
        assert json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=cold).stdout)["images"] == count
        seconds.append(time.perf_counter() - start)
    return (
        f"`check --no-embeddings`: {seconds[0]:.1f} s on 10,000 files and {seconds[1]:.1f} s on 100,000, "
        f"which is {seconds[1] / seconds[0]:.1f} times as long (target 13)."
    )


if __name__ == "__main__":
    measures = (wrong_labels, calibration, acceptance, unfamiliar, scaling)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        run_cases(sys.argv[1:], {}, {each.__name__.replace("_", "-"): each for each in measures})
