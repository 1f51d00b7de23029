"""The convolutional net's forward pass, with a picture's views as one batch."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgcls.experiments.export.classifiers import Row, Scores
from imgcls.features.embedding.graph import Graph
from imgcls.models.base import Fitted
from imgcls.models.convnet import ConvNet


def forward(graph: Graph, model: ConvNet, fitted: Fitted, row: Row) -> Scores:
    from imgcls.models.convnet.network import Network

    arrays = {name: np.asarray(array) for name, array in fitted.arrays.items()}
    net = Network.of(arrays)
    x = graph.op("Gather", graph.op("Reshape", row.dense, [-1]), _pixels_of_views(net.shape, arrays["views"]))
    signed = np.hstack([net.whitening, -net.whitening])
    x = graph.gelu(
        graph.op("Conv", x, _outputs_first(signed[:-1].reshape(2, 2, net.shape[2], -1)), signed[-1])
    )
    for layer in net.layers:
        weights, bias = layer.folded()
        x = graph.op("Conv", x, _outputs_first(weights), bias, pads=[1, 1, 1, 1])
        x = graph.gelu(graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]) if layer.pools else x)
    features = graph.reduce("ReduceMean", graph.reduce("ReduceMax", x, [2, 3], keep=False), [0])
    return Scores(graph.op("Softmax", graph.op("MatMul", features, net.head), axis=1))


def _pixels_of_views(shape: tuple[int, ...], views: NDArray[Any]) -> NDArray[np.int32]:
    """Views × C × (H + 1) × (W + 1) places in the picture's row."""
    places, margin = np.arange(math.prod(shape), dtype=np.int32).reshape(shape), np.abs(views).max() + 1
    padded = np.pad(places.transpose(2, 0, 1), [(0, 0), (margin, margin), (margin, margin)], "reflect")
    moved = [
        (padded[..., ::-1] if mirrored else padded)[:, margin + down :, margin + right :]
        for down, right, mirrored in views
    ]
    return np.array([view[:, : shape[0] + 1, : shape[1] + 1] for view in moved])


def _outputs_first(filters: NDArray[Any]) -> NDArray[Any]:
    return filters.transpose(3, 2, 0, 1)
