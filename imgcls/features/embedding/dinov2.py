"""DINOv2 (Oquab et al. 2023) as an ONNX graph, built from its safetensors without PyTorch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors import safe_open

from imgcls.features.embedding.backbone import IMAGENET_MEAN, IMAGENET_STD
from imgcls.features.embedding.graph import Graph, Value
from imgcls.features.embedding.published import HEAD_WIDTH, PATCH

_LARGEST_WEIGHT = 64
"""Without VNNI, x86 adds pairs of byte products in 16 bits and saturates: 2 · 255 · 64 still fits."""
_SMALL_WIDTH = 384
"""In the larger models a few tokens have huge hidden values, beside which the others' would round to zero."""

Layer = tuple[NDArray[Any], NDArray[Any]]
"""Weights, inputs × outputs, and a bias."""


def dinov2_graph(weights: Path, size: int, *, int8: bool, patch_mean: bool) -> onnx.ModelProto:
    """From size×size×3 bytes to the class token, followed if wanted by the mean of the patch tokens."""
    graph = Graph("dinov2")
    with safe_open(weights, "numpy") as tensors:
        network = _Network(graph, tensors, tensors.get_tensor("layernorm.bias").size, int8)
        x = network.tokens(graph.input("pixels", np.uint8, [size, size, 3]), size // PATCH)
        depth = sum(name.endswith(".norm1.bias") for name in tensors.keys())  # noqa: SIM118 (not a dict)
        for layer in range(depth):
            x = network.block(x, f"encoder.layer.{layer}", class_only=layer == depth - 1 and not patch_mean)
        x = network.normalise(x, "layernorm")
    if patch_mean:
        token, patches = graph.ops(2, "Split", x, [1, (size // PATCH) ** 2], axis=0)
        x = graph.op("Concat", token, graph.reduce("ReduceMean", patches, [0]), axis=1)
    graph.output("vector", x, np.float32, [1, network.width * (1 + patch_mean)])
    return graph.model


@dataclass(frozen=True)
class _Network:
    """Values are tokens × width: one image at a time."""

    graph: Graph
    tensors: Any
    width: int
    int8: bool

    def tokens(self, pixels: Value, grid: int) -> Value:
        """The class token and one for each patch, with their positions. Normalisation is in the weights."""
        graph = self.graph
        rows = graph.op("Reshape", graph.cast(pixels, np.float32), [grid, PATCH, grid, PATCH * 3])
        patches = graph.op("Reshape", graph.op("Transpose", rows, perm=[0, 2, 1, 3]), [grid * grid, -1])

        filters = self.tensor("embeddings.patch_embeddings.projection.weight").transpose(2, 3, 1, 0)
        filters = filters / np.array(IMAGENET_STD)[:, None]
        bias = self.tensor("embeddings.patch_embeddings.projection.bias")
        bias = bias - np.einsum("yxcd,c->d", filters, IMAGENET_MEAN)
        positions = self.tensor("embeddings.position_embeddings")[0]
        x = graph.dense(
            patches, filters.reshape(-1, self.width) / 255, bias + _regridded(positions[1:], grid)
        )
        return graph.op("Concat", self.tensor("embeddings.cls_token")[0] + positions[:1], x, axis=0)

    def block(self, x: Value, name: str, *, class_only: bool) -> Value:
        graph = self.graph
        attended = self.attend(self.normalise(x, f"{name}.norm1"), f"{name}.attention.attention", class_only)
        if class_only:
            x = graph.op("Slice", x, [0], [1], [0])
        output = self.layer(f"{name}.attention.output.dense", self.tensor(f"{name}.layer_scale1.lambda1"))
        x = graph.op("Add", x, self.dense(attended, output))
        hidden = graph.gelu(self.dense(self.normalise(x, f"{name}.norm2"), self.layer(f"{name}.mlp.fc1")))
        output = self.layer(f"{name}.mlp.fc2", self.tensor(f"{name}.layer_scale2.lambda1"))
        return graph.op("Add", x, self.dense(hidden, output, by_token=self.width != _SMALL_WIDTH))

    def attend(self, x: Value, name: str, class_only: bool) -> Value:
        """softmax(Q Kᵀ / √d) V for each head, with Q, K and V from one product."""
        graph, heads = self.graph, self.width // HEAD_WIDTH
        parts = [
            self.layer(f"{name}.query", HEAD_WIDTH**-0.5),
            *(self.layer(f"{name}.{p}") for p in ("key", "value")),
        ]
        weights, bias = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        projected = graph.op("Reshape", self.dense(x, (weights, bias)), [-1, 3 * heads, HEAD_WIDTH])
        by_head = graph.op("Transpose", projected, perm=[1, 0, 2])
        queries, keys, values = graph.ops(3, "Split", by_head, axis=0)
        if class_only:
            queries = graph.op("Slice", queries, [0], [1], [1])
        scores = graph.op("MatMul", queries, graph.op("Transpose", keys, perm=[0, 2, 1]))
        mixed = graph.op("MatMul", graph.op("Softmax", scores, axis=-1), values)
        return graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 0, 2]), [-1, self.width])

    def dense(self, x: Value, layer: Layer, *, by_token: bool = False) -> Value:
        """In int8, each output has a scale for its weights, and the input gets one as the graph runs.

        `by_token` gives each token of a GELU's output a scale of its own.
        """
        graph, (weights, bias) = self.graph, layer
        if not self.int8:
            return graph.dense(x, weights, bias)
        if by_token:
            peaks = graph.op("Max", graph.reduce("ReduceMax", x, [1]), 1.0)
            x = graph.op("Mul", x, graph.op("Reciprocal", peaks))
        steps = np.maximum(np.abs(weights).max(axis=0) / _LARGEST_WEIGHT, np.finfo(np.float32).tiny)
        codes, step, zero = graph.ops(3, "DynamicQuantizeLinear", x)
        sums = graph.op("MatMulInteger", codes, np.rint(weights / steps).astype(np.int8), zero)
        x = graph.op("Mul", graph.cast(sums, np.float32), graph.op("Mul", step, steps))
        return graph.op("Add", graph.op("Mul", x, peaks) if by_token else x, bias)

    def normalise(self, x: Value, name: str) -> Value:
        scale, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.graph.op("LayerNormalization", x, scale, bias, epsilon=1e-6)

    def layer(self, name: str, scale: NDArray[np.float32] | float = 1.0) -> Layer:
        """A dense layer, with a scale for its outputs folded in."""
        return self.tensor(f"{name}.weight").T * scale, self.tensor(f"{name}.bias") * scale

    def tensor(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.tensors.get_tensor(name), np.float32)


def _regridded(positions: NDArray[np.float32], grid: int) -> NDArray[np.float64]:
    """A square grid of vectors resampled to another size, as PyTorch's bicubic interpolation does it.

    Where four taps would skip whole rows it antialiases, which transformers does not: that is worth six
    points on CIFAR-10 at 112 pixels.
    """
    old = round(len(positions) ** 0.5)
    centres = (np.arange(grid)[:, None] + 0.5) * old / grid - 0.5
    if old > 4 * grid:
        taps = np.tile(np.arange(old), (grid, 1))
        shares = _cubic((taps - centres) * grid / old, -0.5)
        shares /= shares.sum(axis=1, keepdims=True)
    else:
        taps = np.floor(centres).astype(int) + np.arange(-1, 3)
        shares = _cubic(taps - centres, -0.75)
    square = positions.reshape(old, old, -1).astype(np.float64)
    for _ in range(2):
        square = np.einsum("nt,ntxd->xnd", shares, square[taps.clip(0, old - 1)])
    return square.reshape(grid * grid, -1)


def _cubic(offsets: NDArray[np.float64], a: float) -> NDArray[np.float64]:
    """Keys's kernel."""
    d = np.minimum(np.abs(offsets), 2)
    return np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
