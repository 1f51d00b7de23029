"""Embeddings, serving and exported files: python -m benchmarks.shipping [CASE...]"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import imgcls
from benchmarks.harness import Comparison, best_of, imgcls_command, run_cases, run_process
from imgcls.data.public.store import read_public
from imgcls.features.embedding import Embedding
from imgcls.features.embedding.onnx_backbone import models_dir
from imgcls.features.embedding.published import PUBLISHED
from imgcls.features.embedding.runtime import open_session
from imgcls.support.threads import map_threads, thread_count

SIZES = [(500, 375), (375, 500), (640, 480), (320, 240), (150, 210), (800, 600), (1024, 576), (256, 256)]
LARGE = (2592, 1944)
FEATURES = ("embedding", "pixels")


@cache
def photographs(name: str, first: int, count: int, large_every: int = 0) -> list[Path]:
    """Class folders of JPEG files: CIFAR-10 scenes, enlarged to mixed sizes and given some grain."""
    cifar = read_public("cifar10")
    grain = np.random.default_rng(0).integers(-5, 6, (*LARGE[::-1], 1), np.int16)

    def save(row: int) -> Path:
        width, height = LARGE if large_every and row % large_every == 0 else SIZES[row % len(SIZES)]
        scene = np.asarray(Image.fromarray(cifar.samples.store[row]).resize((width, height)))
        path = Path(name, cifar.classes[cifar.labels[row]], f"{row}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((scene + grain[:height, :width]).clip(0, 255).astype(np.uint8)).save(path, quality=90)
        return path

    return map_threads(save, range(first, first + count))


def only_weights_cached() -> dict[str, str]:
    """An environment in which even the graph has to be built."""
    weights, folder = PUBLISHED[Embedding().model].weights(), Path(tempfile.mkdtemp(dir="."), "models")
    folder.mkdir()
    if weights.parent == models_dir():
        shutil.copy(weights, folder)
    return os.environ | {"IMGCLS_CACHE_DIR": str(folder.parent.absolute())}


def embed(count: int, target: float) -> Comparison:
    """Ours is the whole process. The peer is given finished tensors, and a model that is loaded and warm."""
    import torch
    from transformers import AutoModel, logging

    logging.disable_progress_bar()
    photographs(folder := f"embed{count}", 0, count)
    seconds, peak, _ = run_process(imgcls_command("embed", folder, "out.npz"), env=only_weights_cached())
    saved, network = np.load("out.npz"), AutoModel.from_pretrained(Embedding().model)
    pictures = np.array([Image.open(Path(folder, path)).resize((224, 224)) for path in saved["paths"][:32]])
    normalised = (pictures / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pixels = torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2)

    @torch.inference_mode()
    def passes(batch: Any) -> NDArray[Any]:
        tokens = network(batch).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1).numpy()

    def batched(size: int) -> NDArray[Any]:
        torch.set_num_threads(thread_count())
        return np.vstack([passes(batch) for batch in pixels.split(size)])

    def one_per_thread() -> NDArray[Any]:
        return np.vstack(map_threads(lambda one: (torch.set_num_threads(1), passes(one))[1], pixels.split(1)))

    passes(pixels[:2])
    peers = {f"batches of {size}": partial(batched, size) for size in (1, 4, 16)}
    timed = {name: best_of(peer, 2, 2) for name, peer in (peers | {"one per thread": one_per_thread}).items()}
    theirs, ours = timed["one per thread"][1], saved["features"][: len(pixels)]
    cosine = np.mean((ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1))
    times = {name: timing[0] * count / len(pixels) for name, timing in timed.items()}
    note = f"PyTorch in float32, scaled from {len(pixels)}; mean cosine {cosine:.3f}; {peak:.0f} MB"
    return Comparison(f"`embed`, {count:,} JPEG files", seconds, times, target, cosine > 0.98, note)


def baseline() -> str:
    photographs("thousand", 0, 1000)
    cold = only_weights_cached() | {"NUMBA_CACHE_DIR": str(Path("kernels").absolute())}
    seconds, peak, _ = run_process(imgcls_command("baseline", "thousand"), env=cold)
    return f"`baseline` on 1,000 JPEG files, with only the weights cached: {seconds:.0f} s, {peak:.0f} MB."


@cache
def trained(features: str) -> str:
    photographs("training", 0, 400)
    return str(imgcls.crossval({"data": "training", "features": [features], "model": "softmax"})["run"])


def predict() -> str:
    run, lines = trained("embedding"), []
    for path in photographs("single", 1000, 2, 1000):
        seconds, peak, _ = min(run_process(imgcls_command("predict", run, path)) for _ in range(3))
        width, height = Image.open(path).size
        lines.append(f"`predict` on one {width}×{height} JPEG file: {seconds:.2f} s, {peak:.0f} MB.")
    return "\n".join(lines)


def on_onnx_runtime(file: Path) -> Callable[[NDArray[np.uint8]], Any]:
    session = open_session(file)
    return lambda image: session.run(None, {"image": image})[0]


def on_openvino(file: Path) -> Callable[[NDArray[np.uint8]], Any]:
    sys.modules["openvino_telemetry"] = None  # it then uses a stub, and reports nothing as it is imported
    import openvino

    model = openvino.compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda image: model.create_infer_request().infer([image])[0]


def from_file(answer: Callable[[NDArray[np.uint8]], Any], path: Path) -> Any:
    with Image.open(path) as picture:
        return answer(np.array(picture))


def exported(runtime: Callable[[Path], Callable[[NDArray[np.uint8]], Any]], count: int) -> str:
    """One photograph in twenty has five megapixels, which `predict` decodes at a reduced size."""
    paths, lines = photographs("mixed", 1000, 1000, 20)[:count], []
    for features in FEATURES:
        result = imgcls.export(trained(features), file := Path(f"{features}.onnx"))
        answer, expected = runtime(file), imgcls.load_run(trained(features)).predict(paths)
        seconds, found = best_of(partial(map_threads, partial(from_file, answer), paths), 1)
        same = sum(result["classes"][row.argmax()] == name for row, name in zip(found, expected, strict=True))
        lines.append(
            f"{features} {runtime.__name__}: the label of `predict` on {same:,} of {count:,} photographs, "
            f"{count / seconds:.0f} a second, from a file of {result['bytes'] / 1e6:.1f} MB."
        )
    return "\n".join(lines)


CASES = {"embed": partial(embed, 800, 2)}
NOTES = {
    "baseline": baseline,
    "predict": predict,
    "export": partial(exported, on_onnx_runtime, 1000),
    "openvino": partial(exported, on_openvino, 200),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, chdir(scratch):
        run_cases(sys.argv[1:], CASES, NOTES)
