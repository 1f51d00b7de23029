"""Each model's forward pass, in standard operators. `forward_of` lists them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from imgcls.core.matrix import Matrix
from imgcls.features.embedding.graph import Graph, Value
from imgcls.models.base import Fitted, Model
from imgcls.models.convnet import ConvNet
from imgcls.models.knn import Knn
from imgcls.models.majority import Majority
from imgcls.models.trained import TrainedModel


class Row(NamedTuple):
    """One picture's features, 1×D in float32."""

    raw: Value
    """Before the last shift and scale, which `layout` holds."""
    dense: Value
    """After all preprocessing."""
    layout: Matrix
    """A matrix with no rows, preprocessed as the model's rows are."""
    shape: tuple[int, ...]
    """H×W×C of the run's images."""


class Scores(NamedTuple):
    values: Value
    """1×classes in float32: what `Prediction.scores` holds."""
    winner: Value | None = None
    """The label, with the shape 1, where a tie need not go to the first class."""


Forward = Callable[[Graph, Any, Fitted, Row], Scores]


def forward_of(model: Model) -> Forward | None:
    """None for a plug-in's model, which may predict in its own way whatever it is derived from."""
    from imgcls.experiments.export.convnet import forward

    if not type(model).__module__.startswith("imgcls."):
        return None
    passes: dict[type, Forward] = {Majority: _majority, Knn: _knn, TrainedModel: _layers, ConvNet: forward}
    return next((passes[kind] for kind in type(model).__mro__ if kind in passes), None)


def _majority(graph: Graph, model: Majority, fitted: Fitted, row: Row) -> Scores:
    nothing = graph.op("Mul", graph.reduce("ReduceMax", row.raw, [1]), 0.0)  # runtimes drop an unused input
    return Scores(graph.op("Add", nothing, np.asarray(fitted.arrays["shares"], np.float32)))


def _layers(graph: Graph, model: TrainedModel, fitted: Fitted, row: Row) -> Scores:
    """Every class of a saved run had training rows, so none has to be ruled out."""
    first, *later = model.layers(fitted)
    x = graph.dense(row.dense, *first)
    for layer in later:
        x = graph.dense(graph.op("Relu", x), *layer)
    return Scores(graph.op("Softmax", x, axis=1) if model.score_kind() == "probabilities" else x)


def _knn(graph: Graph, model: Knn, fitted: Fitted, row: Row) -> Scores:
    op, arrays = graph.op, fitted.arrays
    on_raw_values = model.search_space(row.layout)[0] is row.layout
    distances = _distances(graph, model, np.asarray(arrays["rows"]), row.raw if on_raw_values else row.dense)
    nearest, neighbours = graph.ops(2, "TopK", distances, [model.k], largest=0)  # ties go to the lower index
    nearest = graph.cast(nearest, np.float64)

    def one_if(condition: Value) -> Value:
        return graph.cast(condition, np.float64)

    weights = graph.value(np.ones(model.k))
    if model.weights == "distance":
        exact = one_if(op("Equal", nearest, np.float64(0)))
        none_exact = op("Sub", np.float64(1), graph.reduce("ReduceMax", exact, [0]))
        lengths = op("Sqrt", nearest) if model.metric == "l2" else nearest
        weights = op("Add", exact, op("Div", none_exact, op("Add", lengths, exact)))
    if "row_weights" in arrays:
        weights = op("Mul", weights, op("Gather", np.asarray(arrays["row_weights"], np.float64), neighbours))

    voters = op("Gather", np.asarray(arrays["labels"], np.int64), neighbours)
    classes = np.arange(np.asarray(arrays["class_count"]).item())
    votes = op(
        "MatMul", op("Unsqueeze", weights, [0]), one_if(op("Equal", op("Unsqueeze", voters, [1]), classes))
    )
    shares = graph.cast(op("Div", votes, graph.reduce("ReduceSum", votes, [1])), np.float32)
    if model.tie_break == "lowest_label":
        return Scores(shares)
    return Scores(
        shares, op("Gather", voters, op("ArgMax", op("Gather", shares, voters, axis=1), axis=1, keepdims=0))
    )


def _distances(graph: Graph, model: Knn, rows: Any, query: Value) -> Value:
    """To each row; squared under L2. From differences, so that a copy of a row is at exactly 0."""
    table = graph.cast(rows, np.float32)
    if model.metric != "cosine":
        kind = "ReduceL1" if model.metric == "l1" else "ReduceSumSquare"
        return graph.reduce(kind, graph.op("Sub", table, query), [1], keep=False)
    # 1 − cos is half the squared distance between the directions; for a zero vector it is 1.
    differences = graph.op("Sub", unit_length(graph, table), unit_length(graph, query))
    halves = graph.op("Mul", graph.reduce("ReduceSumSquare", differences, [1], keep=False), 0.5)
    is_zero = graph.op("Equal", graph.reduce("ReduceL1", query, [1], keep=False), 0.0)
    return graph.op("Where", graph.op("Or", is_zero, ~rows.any(axis=1)), 1.0, halves)


def unit_length(graph: Graph, rows: Value) -> Value:
    """A row of zeros stays as it is."""
    return graph.op("Div", rows, graph.op("Max", graph.reduce("ReduceL2", rows, [1]), 1e-30))
