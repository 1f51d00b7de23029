"""Every feature beside its fastest peer: python -m benchmarks.features [CASE...]"""

import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.harness import Comparison, best_of, run_cases
from benchmarks.search_inputs import shifted_and_flipped
from imgcls.core.samples import Samples
from imgcls.data.load import load_dataset
from imgcls.data.settings import DataSettings
from imgcls.features.base import Feature, State
from imgcls.features.hog import Hog
from imgcls.features.hue_histogram import HueHistogram
from imgcls.features.patches import Patches, window_weights
from imgcls.features.patches.dictionary import CONTRAST_FLOOR
from imgcls.features.table import feature_table
from imgcls.support.threads import map_threads, spans

Images = NDArray[np.uint8]
Peer = Callable[[Images], NDArray[Any]]


def photographs(count: int, side: int = 32, source: str = "cifar10") -> Samples:
    """The first rows of a public set; or, at another size, those images enlarged and given some grain."""
    samples = load_dataset(DataSettings(source=source)).samples.select(slice(count))
    if side == samples.shape[0]:
        return samples
    large = np.stack([Image.fromarray(image).resize((side, side)) for image in samples.read()])
    grain = np.random.default_rng(0).integers(-4, 5, large.shape, np.int16)
    return replace(samples, store=(large + grain).clip(0, 255).astype(np.uint8))


def compare(
    job: str,
    feature: Feature,
    state: State,
    samples: Samples,
    peers: dict[str, Peer],
    peer_rows: int,
    target: float,
    tolerance: float,
    repeats: int = 5,
) -> Comparison:
    """The peers are timed on the first `peer_rows` images. The first peer's answers must be ours."""
    feature.extract(state, samples.select(slice(1)).mirror())
    seconds, table = best_of(lambda: feature_table([feature], [state], [samples], keep="nothing"), repeats, 1)
    images = samples.select(slice(peer_rows)).read()
    timed = {name: best_of(partial(peer, images), enough=0.6) for name, peer in peers.items()}
    difference = float(abs(next(iter(timed.values()))[1] - table.values[: len(images)]).max())
    scale = len(samples) / len(images)
    times = {name: peer_seconds * scale for name, (peer_seconds, _) in timed.items()}
    note = f"largest difference {difference:.0e}" + (
        f"; peers scaled from {len(images):,}" if scale > 1 else ""
    )
    job = f"{job}, {len(samples):,} × {'×'.join(map(str, samples.shape))}"
    return Comparison(job, seconds, times, target, difference <= tolerance, note)


def hog(samples: Samples, target: float) -> Comparison:
    import skimage.feature

    cell = (Hog().cell_side(samples.shape),) * 2

    def one(image: Images) -> NDArray[Any]:
        if image.shape[2] == 1:
            return skimage.feature.hog(image[:, :, 0], 9, cell, (2, 2))
        return skimage.feature.hog(image, 9, cell, (2, 2), channel_axis=-1)

    peers = {"scikit-image": lambda images: np.array([one(image) for image in images])}
    return compare("HOG", Hog(), {}, samples, peers, 2**21 // samples.shape[0] ** 2, target, 1e-4)


def hue(samples: Samples, target: float) -> Comparison:
    from matplotlib.colors import rgb_to_hsv

    def histograms(hues: NDArray[Any]) -> NDArray[Any]:
        bins = (hues.reshape(len(hues), -1) * 25 + 1e-6).astype(int) + 25 * np.arange(len(hues))[:, None]
        return np.bincount(bins.ravel(), minlength=25 * len(hues)).reshape(-1, 25) / bins.shape[1]

    def pillow_hues(images: Images) -> NDArray[Any]:
        strip = Image.fromarray(images.reshape(-1, *images.shape[2:])).convert("HSV").getchannel("H")
        return np.asarray(strip).reshape(len(images), -1) / 256

    def in_threads(hues: Peer) -> Peer:
        size = 2**15 // samples.shape[0] ** 2
        return lambda images: np.vstack(
            map_threads(lambda span: histograms(hues(images[span])), spans(len(images), size))
        )

    peers = {
        "Matplotlib": in_threads(lambda images: rgb_to_hsv(images / 255)[..., 0]),
        "Pillow (8-bit hues)": in_threads(pillow_hues),
    }
    return compare("hue", HueHistogram(), {}, samples, peers, 2**21 // samples.shape[0] ** 2, target, 1e-6)


def patches_in_pytorch(feature: Patches, state: State, dtype: Any, images: Images) -> NDArray[Any]:
    """The same computation at its quickest: channels last, in place, a cache-sized batch for each thread."""
    import torch
    from torch.nn.functional import avg_pool2d, conv2d

    shrink, size, rows, columns = feature.geometry(images.shape[1:])
    filters = torch.from_numpy(state["filters"] * state["gains"][:, None, None, None])
    filters = filters.permute(0, 3, 1, 2).to(dtype)
    down, across = (window_weights(cells, feature.regions) for cells in (rows, columns))
    windows = torch.from_numpy(np.kron(down, across).T.copy())
    top, left = ((side // shrink - size + 1) % 3 // 2 for side in images.shape[1:3])

    def pooled(maps: Any) -> Any:
        cells = avg_pool2d(maps.relu_(), 3).permute(0, 2, 3, 1).flatten(1, 2)
        return windows @ cells.float()

    def batch(span: slice) -> Any:
        torch.set_num_threads(1)
        x = torch.from_numpy(images[span].astype(np.float32)).permute(0, 3, 1, 2)
        x = (avg_pool2d(x, shrink) + 0.5).floor_() if shrink > 1 else x
        x = x[:, :, top : top + 3 * rows + size - 1, left : left + 3 * columns + size - 1] - 128
        mean, square = (avg_pool2d(power.mean(1, keepdim=True), size, 1) for power in (x, x * x))
        maps = conv2d(x.to(dtype), filters).mul_((square - mean * mean + CONTRAST_FLOOR).rsqrt().to(dtype))
        positive = pooled(maps - feature.threshold)
        negative = pooled(torch.rsub(maps, -feature.threshold))
        return torch.stack([positive, negative], 2).sqrt_().flatten(1)

    threads = torch.get_num_threads()
    parts = map_threads(batch, spans(len(images), 2**20 // (9 * rows * columns * feature.filters)))
    torch.set_num_threads(threads)
    return torch.cat(parts).numpy()


def patches(samples: Samples, target: float, filters: int = 512) -> Comparison:
    import torch

    feature = Patches(filters=filters, dictionary="random")
    state = feature.fit(samples, np.random.default_rng(0))
    peers: dict[str, Peer] = {"PyTorch": partial(patches_in_pytorch, feature, state, torch.float32)}
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        peers["PyTorch (bfloat16)"] = partial(patches_in_pytorch, feature, state, torch.bfloat16)
    peer_rows = 2**28 // (filters * min(64, samples.shape[0]) ** 2)
    return compare(f"{filters:,} patches", feature, state, samples, peers, peer_rows, target, 0.02)


def fashion(count: int) -> Samples:
    return photographs(count, 28, "fashion-mnist")


CASES: dict[str, Callable[[], Comparison]] = {
    "hog": lambda: hog(photographs(60_000), 40),
    "hog-fashion": lambda: hog(fashion(70_000), 2),
    "hog-96": lambda: hog(photographs(3_000, 96), 2),
    "hog-224": lambda: hog(photographs(500, 224), 2),
    "hog-300-rows": lambda: hog(photographs(300), 1),
    "hog-one": lambda: hog(photographs(1), 1),
    "hue": lambda: hue(photographs(60_000), 2),
    "hue-224": lambda: hue(photographs(500, 224), 2),
    "hue-one": lambda: hue(photographs(1), 1),
    "patches": lambda: patches(photographs(20_000), 2),
    "patches-2048": lambda: patches(photographs(5_000), 2, filters=2048),
    "patches-fashion": lambda: patches(fashion(20_000), 2),
    "patches-96": lambda: patches(photographs(3_000, 96), 2),
    "patches-224": lambda: patches(photographs(500, 224), 2),
    "patches-300-rows": lambda: patches(photographs(300), 1),
    "patches-one": lambda: patches(photographs(1), 1),
}


def hog_growth() -> str:
    """HOG as `train` runs it, from a memory map into a cold cache, on ten times the rows."""
    Hog().extract({}, photographs(1))
    with tempfile.TemporaryDirectory() as folder:
        shifted_and_flipped(path := f"{folder}/rows.npy")
        store = np.asarray(np.load(path, mmap_mode="r")).reshape(-1, 32, 32, 3)
        samples = Samples(store, np.arange(len(store), dtype=np.uint64), np.arange(len(store)))
        tracemalloc.start()
        with patch.dict("os.environ", IMGCLS_CACHE_DIR=folder):
            small, large = (
                best_of(
                    partial(feature_table, [Hog()], [{}], [samples.select(slice(count))], keep="table"), 1
                )[0]
                for count in (50_000, 500_000)
            )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return (
        f"hog-growth: 500,000 images take {large:.2f} s, {large / small:.1f}× the time of 50,000 "
        f"(target 12×), and allocate {peak / 1e6:.0f} MB beyond the memory maps (target 1,000)."
    )


if __name__ == "__main__":
    run_cases(sys.argv[1:], CASES, {"hog-growth": hog_growth})
