"""Whole jobs, through the Python API and the command line: `python -m benchmarks.commands [CASE...]`.

imgcls loads the data and writes a run, synced to disk. Peers get float32 rows for free and write nothing.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import imgcls
from benchmarks.harness import Comparison, best_of, imgcls_command, run_cases, run_process
from benchmarks.search_inputs import shifted_and_flipped
from benchmarks.search_peers import numpy_neighbours
from imgcls.core.matrix import Matrix
from imgcls.data.load import load_dataset
from imgcls.data.public.download import download
from imgcls.data.settings import DataSettings
from imgcls.experiments.runs import list_runs
from imgcls.preprocessing import Preprocessing

KS = [1, 3, 5, 8, 10, 12, 15, 20, 50, 100]


def rows(source: str, split: str = "train", count: int | None = None) -> tuple[Any, Any]:
    dataset = load_dataset(DataSettings(source=source))
    chosen = getattr(dataset, split)[:count]
    return dataset.samples.select(chosen).read().reshape(len(chosen), -1), dataset.labels[chosen]


@cache
def photos() -> list[Path]:
    """A folder `photos` of 1,000 CIFAR-10 test images."""
    paths = []
    for number, (image, label) in enumerate(zip(*rows("cifar10", "test", 1000), strict=True)):
        paths.append(Path("photos", str(label), f"{number}.png"))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.reshape(32, 32, 3)).save(paths[-1])
    return paths


def compare(
    job: str, ours: Callable[[], Any], peers: dict[str, Callable[[], Any]], within: float, target: float = 2
) -> Comparison:
    """Each side returns the same figures. Where the peer takes under 2 s, the target is 1×."""
    seconds, answer = best_of(ours, 4)
    timings = {name: best_of(peer) for name, peer in peers.items()}
    times = {name: timing[0] for name, timing in timings.items()}
    agrees = all(np.allclose(answer, timing[1], rtol=0, atol=within) for timing in timings.values())
    return Comparison(job, seconds, times, target if min(times.values()) > 2 else 1, agrees)


def sweep_means(
    source: str, model: str, grid: dict[str, Any], count: int | None = None, **rest: Any
) -> list[float]:
    config = {"data": {"source": source, "train": count}, "model": model, **rest}
    result = imgcls.crossval(config | {"crossval": {"split": "contiguous", "grid": grid}})
    return [candidate["mean"] for candidate in result["candidates"]]


def knn_sweep(source: str) -> Comparison:
    x, labels = rows(source)
    x = x.astype(np.float32)

    def one_search_a_fold() -> Any:
        accuracies = []
        for fit, held in KFold(5).split(x):
            voters = np.eye(10, dtype=np.int16)[
                labels[fit][numpy_neighbours(x[fit], x[held], KS[-1], "l2")[1]]
            ]
            accuracies.append([(voters[:, :k].sum(axis=1).argmax(axis=1) == labels[held]).mean() for k in KS])
        return np.mean(accuracies, axis=0)

    peers = {"NumPy, one search a fold": one_search_a_fold}
    if source == "digits":
        search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": KS}, cv=KFold(5))
        peers["GridSearchCV"] = lambda: search.fit(x, labels).cv_results_["mean_test_score"]
    job = f"`crossval`, k-NN, 5 folds × 10 k, {source} ({len(x):,})"
    return compare(job, partial(sweep_means, source, "knn", {"model.k": KS}), peers, 3e-3)


def ridge_sweep() -> Comparison:
    x, labels = rows("fashion-mnist")
    x, penalties = x / np.float32(127.5), [1e-3, 1e-2, 1e-1, 1.0]
    search = GridSearchCV(RidgeClassifier(), {"alpha": [48_000 * reg for reg in penalties]}, cv=KFold(5))
    return compare(
        "`crossval`, ridge, 5 folds × 4 penalties, Fashion-MNIST",
        partial(
            sweep_means, "fashion-mnist", "ridge", {"model.reg": penalties}, preprocessing={"scale": "range"}
        ),
        {"GridSearchCV": lambda: search.fit(x, labels).cv_results_["mean_test_score"]},
        2e-3,
    )


def train_and_evaluate(source: str, count: int | None = None) -> Comparison:
    (x, labels), (queries, truth) = rows(source, "train", count), rows(source, "test")
    x, queries = x.astype(np.float32), queries.astype(np.float32)
    config = {"data": {"source": source, "train": count}, "model": "knn"}
    return compare(
        f"`train` + `eval`, 1-NN, {source} ({len(x):,})",
        lambda: imgcls.evaluate(imgcls.train(config)["run"])["accuracy"],
        {
            "scikit-learn": lambda: KNeighborsClassifier(1).fit(x, labels).score(queries, truth),
            "NumPy": lambda: (labels[numpy_neighbours(x, queries, 1, "l2")[1][:, 0]] == truth).mean(),
        },
        3e-3,
    )


def estimator() -> Comparison:
    """On all of CIFAR-10. scikit-learn is quickest on float32, and gets that copy for free."""
    data = imgcls.load_data("cifar10")
    x, queries = (
        split.images.reshape(len(split.images), -1).astype(np.float32) for split in (data.train, data.test)
    )
    peer = KNeighborsClassifier(10, algorithm="brute")
    return compare(
        "`KNearestNeighbors(k=10)`, `fit` + `score`, cifar10 (50,000)",
        lambda: imgcls.estimators.KNearestNeighbors(k=10).fit(*data.train).score(*data.test),
        {"scikit-learn": lambda: peer.fit(x, data.train.labels).score(queries, data.test.labels)},
        3e-4,
        target=10,
    )


def predict(count: int) -> Comparison:
    x, labels = rows("cifar10")
    x, paths = x.astype(np.float32), photos()[:count]
    model, peer = imgcls.load_run(imgcls.train("knn-full")["run"]), KNeighborsClassifier(1).fit(x, labels)

    def read() -> Any:
        return np.array([np.asarray(Image.open(path)).ravel() for path in paths], np.float32)

    return compare(
        f"`predict`, 1-NN among 50,000, {count:,} PNG",
        lambda: [model.classes.index(name) for name in model.predict(paths)],
        {
            "scikit-learn": lambda: peer.predict(read()),
            "NumPy": lambda: labels[numpy_neighbours(x, read(), 1, "l2")[1][:, 0]],
        },
        0,
    )


def preprocess(name: str, source: str, count: int, peer: Any, **options: Any) -> Comparison:
    values, _ = rows(source, "train", count)
    x, floats, settings = Matrix.of(values), values.astype(np.float32), Preprocessing(**options)
    return compare(
        f"{name}, {len(values):,} × {values.shape[1]:,}",
        lambda: np.abs(settings.apply(settings.fit(x, 0), x).select(slice(100)).dense()[:, :5]),
        {"scikit-learn": lambda: np.abs(peer.fit_transform(floats)[:100, :5])},
        2e-2,
    )


def overhead() -> str:
    photos()
    run = imgcls.train("softmax", {"data": "photos"})["run"]
    jobs = {
        "--help": lambda: None,
        "download cifar10": lambda: download("cifar10", None),
        "check photos --no-embeddings": lambda: imgcls.check("photos", embeddings=False),
        "train digits": lambda: imgcls.train("digits"),
        **{
            f"train {name} --set data=photos": partial(imgcls.train, name, {"data": "photos"})
            for name in ("svm", "two-layer", "features-svm", "patches")
        },
        "crossval digits": lambda: imgcls.crossval("digits"),
        f"eval {run}": lambda: imgcls.evaluate(run),
        f"predict {run} photos": lambda: imgcls.load_run(run).explain("photos"),
        f"report {run}": lambda: imgcls.report(run),
        "runs": list_runs,
        "bench digits": lambda: imgcls.bench("digits"),
        "baseline photos --no-embeddings": lambda: imgcls.report(
            imgcls.baseline("photos", embeddings=False)["run"]
        ),
    }
    lines = ["| command | warm API, s | whole process, s | added, s (target 0.8) |", "|---|--:|--:|--:|"]
    for words, call in jobs.items():
        call()
        warm = best_of(call, 3, 3.0)[0]
        command = partial(subprocess.run, imgcls_command(*words.split(" ")), capture_output=True)
        whole, done = best_of(command, 3, 3.0)
        assert done.returncode == 0 or words.startswith("check"), done.stderr
        shown = words.replace(run, "RUN").partition(" --set")[0]
        lines.append(f"| `{shown}` | {warm:.3f} | {whole:.2f} | {whole - warm:.2f} |")
    return "\n".join(lines)


def first_baseline() -> str:
    photos()
    cold = os.environ | {"IMGCLS_CACHE_DIR": "cold", "NUMBA_CACHE_DIR": str(Path("kernels").absolute())}
    seconds, _, _ = run_process(imgcls_command("baseline", "photos", "--no-embeddings"), env=cold)
    return f"`baseline` on 1,000 PNG files, with nothing cached or compiled: {seconds:.1f} s (target 30)."


def growth() -> str:
    """Whole processes on 50,000 and 500,000 images in an .npz file, loaded once beforehand."""
    shifted_and_flipped("large.npy")
    images = np.load("large.npy", mmap_mode="r").reshape(-1, 32, 32, 3)
    labels, (queries, truth) = np.tile(rows("cifar10")[1], 10), rows("cifar10", "test")
    test = {"x_test": queries.reshape(-1, 32, 32, 3), "y_test": truth}
    environment = {"env": os.environ | {"IMGCLS_CACHE_DIR": "growth"}}
    for count in (50_000, 500_000):
        np.savez(f"{count}.npz", x_train=images[:count], y_train=labels[:count], **test)
        run_process(
            imgcls_command("train", "digits", "--set", f"data.source={count}.npz", "--set", "model=majority"),
            **environment,
        )
    recipes = {
        "k-NN": ["model={type: knn, k: 10}"],
        "SVM by SGD": ["model={type: svm, solver: momentum, epochs: 5}"],
        "net by Adam": ["model={type: two_layer, hidden: 100, epochs: 2}"],
        "HOG, softmax by Adam": ["features=[hog]", "model={type: softmax, solver: adam, epochs: 5}"],
    }
    lines = [
        "| `train` + `eval` | 50,000, s | 500,000, s | growth (target 12×) | MB beyond the mapped images |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, settings in recipes.items():
        seconds, peak = [], 0.0
        for count in (50_000, 500_000):
            words = [
                word for setting in (f"data.source={count}.npz", *settings) for word in ("--set", setting)
            ]
            steps = [
                run_process(imgcls_command(*step), **environment)
                for step in (["train", "digits", *words], ["eval"])
            ]
            seconds.append(sum(step[0] for step in steps))
            peak = max(step[1] for step in steps) - (images.nbytes + queries.nbytes) / 1e6
        lines.append(
            f"| {name} | {seconds[0]:.1f} | {seconds[1]:.1f} | {seconds[1] / seconds[0]:.1f}× | {peak:.0f} |"
        )
    return "\n".join(lines)


def many_classes() -> str:
    """Each class is one CIFAR-10 image, under noise strong enough that its samples are no copies."""
    rng, lines = np.random.default_rng(0), []
    for classes, each in ((5000, 10), (1500, 4)):
        labels = np.arange(classes * each) % classes
        images = rows("cifar10", "train", classes)[0].reshape(-1, 32, 32, 3)[labels]
        noisy = (images + rng.standard_normal(images.shape, np.float32) * 60).clip(0, 255).astype(np.uint8)
        np.savez(f"{classes}.npz", x=noisy, y=labels)
    settings = ["--set", "data.source=5000.npz", "--set", "data.validation=5000", "--out", "many"]
    run_process(imgcls_command("train", "digits", *settings))
    seconds, _, _ = run_process(imgcls_command("eval", "many"))
    size = sum(path.stat().st_size for path in Path("many/evaluations/test").iterdir()) / 1e6
    lines.append(
        f"`eval` of k-NN on 10,000 images of 5,000 classes: {seconds:.1f} s and {size:.1f} MB of files."
    )
    seconds, _, _ = run_process(imgcls_command("baseline", "1500.npz", "--no-embeddings"))
    return "\n".join([*lines, f"`baseline --no-embeddings` on 1,500 classes of 4 images: {seconds:.0f} s."])


CASES = {
    "estimator": estimator,
    "crossval-full": partial(knn_sweep, "cifar10"),
    "crossval-digits": partial(knn_sweep, "digits"),
    "crossval-ridge": ridge_sweep,
    "eval-fashion": partial(train_and_evaluate, "fashion-mnist"),
    "eval-digits": partial(train_and_evaluate, "digits"),
    "predict-one": partial(predict, 1),
    "predict-many": partial(predict, 1000),
    "standardise": partial(
        preprocess, "standardising", "cifar10", 50_000, StandardScaler(), scale="standard"
    ),
    "pca": partial(preprocess, "PCA to 256", "cifar10", 50_000, PCA(256, whiten=True), pca={}),
    "pca-fashion": partial(preprocess, "PCA to 256", "fashion-mnist", 60_000, PCA(256, whiten=True), pca={}),
    "pca-small": partial(preprocess, "PCA to 256", "cifar10", 500, PCA(256, whiten=True), pca={}),
}
NOTES = {
    "overhead": overhead,
    "first-baseline": first_baseline,
    "growth": growth,
    "many-classes": many_classes,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        run_cases(sys.argv[1:], CASES, NOTES)
