"""The convolutional net beside PyTorch: `python -m benchmarks.convnet [CASE...]`.

PyTorch runs as it is and compiled, on whole batches and on our shards, and the fastest of the four counts.
"""

import json
import os
import sys
import tempfile
from functools import partial

import numpy as np
import torch

from benchmarks.convnet_peer import TorchNet, channels_last
from benchmarks.harness import Comparison, best_of, imgcls_command, run_cases, run_process
from benchmarks.training import pixels
from imgcls.core.matrix import Matrix
from imgcls.models.convnet import SHARD
from imgcls.models.convnet.loss import Targets
from imgcls.models.convnet.network import Network
from imgcls.models.convnet.training import Learner
from imgcls.support.threads import single_threaded_blas

BATCH, TIMED_STEPS = 256, 100
WAYS = {
    "PyTorch": {},
    "in shards": {"in_shards": True},
    "compiled": {"compiled": True},
    "compiled in shards": {"compiled": True, "in_shards": True},
}
RECIPE_WIDTHS, RECIPE_BATCH, RECIPE_STEPS = (32, 64, 64), 250, 8 * 45_000 // 250
"""PyTorch reaches 89.8% of 5,000 held-out CIFAR-10 rows with these, and a first layer that is not padded."""


def batch_and_net(widths, side, count):
    values, labels = pixels("cifar10", side // 32, count)
    x, shape = Matrix.of(values), (side, side, 3)
    return x, labels, Network.untrained(x, shape, widths, 10, np.random.default_rng(0))


def step_seconds(step):
    step()
    step()
    return best_of(step, repeats=10, enough=1.0)[0]


def torch_seconds(net, images, labels, **way):
    torch.compiler.reset()  # after a few shapes it would stop compiling
    return step_seconds(partial(TorchNet(net, **way).step, images, labels))


def agrees(net, batch, images, labels):
    """Whether the loss and every gradient of one shard are PyTorch's, but for rounding and near ties."""
    (x, views, targets), shard = batch, slice(SHARD)
    lesson, peer = net.learn(x.select(shard), views[shard], targets.select(shard)), TorchNet(net)
    pairs = [(lesson.loss, peer.learn(images[shard], labels[shard])), (lesson.head, peer.head.grad.numpy())]
    for layer, filters, bias in zip(lesson.layers, peer.filters, peer.biases, strict=True):
        pairs += [(layer.weights, filters.grad.permute(2, 3, 1, 0).numpy()), (layer.bias, bias.grad.numpy())]
    return all(np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs) for ours, theirs in pairs)


def step(widths, side):
    x, labels, net = batch_and_net(widths, side, BATCH)
    batch = x, np.zeros((BATCH, 3), np.int64), Targets.of(labels, 10)
    padded = np.pad(x.dense().reshape(-1, *net.shape), ((0, 0), (0, 1), (0, 1), (0, 0)), "reflect")
    peer_batch = channels_last(padded), torch.tensor(labels)
    with single_threaded_blas():
        ours = step_seconds(partial(Learner(net, 0.09, BATCH).step, *batch, 1.0))
    peers = {name: torch_seconds(net, *peer_batch, **way) for name, way in WAYS.items()}
    halved = torch_seconds(net, *peer_batch, **WAYS[min(peers, key=peers.get)], bfloat16=True)
    job = f"a step on {BATCH} images of {side} pixels, widths {', '.join(map(str, widths))}"
    return Comparison(job, ours, peers, 2, agrees(net, batch, *peer_batch), f"in bfloat16 {halved:.3g}")


def recipe_seconds():
    """PyTorch's training alone, from a timed run of steps in its fastest way; and if all were as its best."""
    x, labels, net = batch_and_net(RECIPE_WIDTHS, 32, RECIPE_BATCH)
    batch = channels_last(x.dense().reshape(-1, *net.shape)), torch.tensor(labels)
    quickest = {name: torch_seconds(net, *batch, **way) for name, way in WAYS.items()}
    name = min(quickest, key=quickest.get)
    peer = TorchNet(net, **WAYS[name])
    times = [best_of(partial(peer.step, *batch), repeats=1)[0] for _ in range(TIMED_STEPS + 2)][2:]
    return name, RECIPE_STEPS * np.mean(times), RECIPE_STEPS * min(*times, quickest[name])


def preset():
    """Our whole processes. PyTorch is spared its start, the reading of the images and the scoring."""
    name, seconds, at_best = recipe_seconds()
    with tempfile.TemporaryDirectory() as folder:
        training, training_peak, _ = run_process(imgcls_command("train", "convnet"), cwd=folder)
        scoring, scoring_peak, output = run_process(imgcls_command("eval", "--json"), cwd=folder)
    accuracy = json.loads(output)["accuracy"]
    note = f"{accuracy:.2%} of the test rows, in {max(training_peak, scoring_peak):.0f} MB"
    note += f"; {at_best:.3g} if every step of PyTorch's were its quickest"
    return Comparison(
        "`train convnet` and `eval`", training + scoring, {name: seconds}, 2, accuracy >= 0.898, note
    )


def first_use():
    command = imgcls_command("train", "digits", "--set", "model=convnet", "--set", "model.epochs=1")
    with tempfile.TemporaryDirectory() as folder:
        empty = {"NUMBA_CACHE_DIR": f"{folder}/kernels", "IMGCLS_CACHE_DIR": f"{folder}/cache"}
        cold, warm = (run_process(command, cwd=folder, env=os.environ | empty)[0] for _ in range(2))
    return f"The net's first use takes {cold - warm:.1f} s longer, to compile."


CASES = {
    f"step-{name}-{side}": partial(step, widths, side)
    for side in (32, 64)
    for name, widths in {"narrow": (32, 64, 64), "medium": (32, 64, 128), "wide": (64, 128, 128)}.items()
} | {"preset": preset}

if __name__ == "__main__":
    run_cases(sys.argv[1:], CASES, {"first-use": first_use})
