"""A whole pipeline as one graph: picture → features → preprocessing → scores → calibrated probabilities."""

import json
from typing import Any, cast

import numpy as np
import onnx

from imgcls.core.matrix import Matrix
from imgcls.evaluation.calibration import SMALLEST_PROBABILITY, Calibration
from imgcls.experiments.export import resize
from imgcls.experiments.export.classifiers import Forward, Row, Scores, forward_of, unit_length
from imgcls.features.embedding import Embedding, revision_in
from imgcls.features.embedding.graph import Graph, Value
from imgcls.features.embedding.onnx_backbone import OnnxBackbone
from imgcls.features.pixels import Pixels
from imgcls.features.table import row_layout
from imgcls.models.base import ScoreKind
from imgcls.pipeline import Pipeline

_TIE_BREAK = 2.0**-20


def obstacle(pipeline: Pipeline) -> str | None:
    """Why this pipeline cannot be exported, if it cannot."""
    if len(pipeline.shape) != 3:
        return "it was trained on ready-made vectors, and not on pictures"
    for feature, state in zip(pipeline.recipe.features, pipeline.feature_states, strict=True):
        if type(feature) is Embedding:
            if not feature.runs_on_onnx(revision_in(state)):
                return f"{feature.model} runs on PyTorch, and only DINOv2 and .onnx networks can be included"
        elif type(feature) is not Pixels:
            return f"its `{feature.type}` features have no ONNX form, as pixels and embeddings do"
    if forward_of(pipeline.recipe.model) is None:
        return f"its `{pipeline.recipe.model.type}` model has no ONNX form"
    return None


def assemble(pipeline: Pipeline, calibration: Calibration) -> onnx.ModelProto:
    """Of a pipeline without an `obstacle`."""
    recipe = pipeline.recipe
    backbones = {
        number: cast(OnnxBackbone, feature.backbone(revision_in(pipeline.feature_states[number])))
        for number, feature in enumerate(recipe.features)
        if isinstance(feature, Embedding)
    }
    networks = {number: onnx.load(backbone.file) for number, backbone in backbones.items()}
    graph = Graph("classifier", list(networks.values()))
    picture = graph.op("Transpose", graph.input("image", np.uint8, ["height", "width", 3]), perm=[2, 0, 1])

    columns = []
    for number in range(len(recipe.features)):
        if backbone := backbones.get(number):
            framed = resize.framed(graph, picture, backbone.height, backbone.width, backbone.crop)
            columns += graph.include(networks[number], graph.op("Transpose", framed, perm=[1, 2, 0]))
        else:
            columns.append(_pixels(graph, picture, pipeline.shape))
    row = _preprocessed(graph, graph.op("Concat", *columns, axis=1), pipeline)
    scores = cast(Forward, forward_of(recipe.model))(graph, recipe.model, pipeline.fitted, row)
    count = len(pipeline.classes)
    probabilities = _calibrated(graph, scores, recipe.model.score_kind(), calibration, count)
    graph.output("probabilities", graph.op("Reshape", probabilities, [count]), np.float32, [count])

    graph.model.doc_string = (
        f"{recipe.description}: an upright 8-bit sRGB picture to each class's probability"
    )
    graph.model.metadata_props.add(key="classes", value=json.dumps(list(pipeline.classes)))
    graph.model.metadata_props.add(key="decoding", value=json.dumps(decoding_of(pipeline)))
    return graph.model


def decoding_of(pipeline: Pipeline) -> dict[str, Any]:
    """How the run makes 8-bit RGB of other pictures, which is left to the file's caller."""
    decoding = pipeline.decoding
    return {
        "range": decoding.range and list(decoding.range),
        "bands": decoding.bands and list(decoding.bands),
        "background": decoding.background,
    }


def _pixels(graph: Graph, picture: Value, shape: tuple[int, ...]) -> Value:
    height, width, channels = shape
    picture = resize.fitted(graph, picture, height, width)
    picture = graph.op("Transpose", picture if channels == 3 else resize.grey(graph, picture), perm=[1, 2, 0])
    return graph.op("Reshape", graph.cast(picture, np.float32), [1, -1])


def _preprocessed(graph: Graph, x: Value, pipeline: Pipeline) -> Row:
    """As `Preprocessing.apply` does it."""
    settings, state = pipeline.recipe.preprocessing, pipeline.preprocessing_state
    width, dtype = row_layout(pipeline.recipe.features, pipeline.feature_states, pipeline.shape)
    layout = settings.apply(state, Matrix.of(np.empty((0, width), dtype)))

    def scaled(x: Value, shift: np.ndarray, scale: np.ndarray) -> Value:
        return graph.op("Mul", graph.op("Sub", x, shift.astype(np.float32)), scale.astype(np.float32))

    if settings.scale == "unit_norm":
        x = unit_length(graph, scaled(x, state["shift"], state["scale"]))
    if settings.pca:
        scale = np.ones(1) if settings.scale == "unit_norm" else state["scale"]
        x = graph.op("MatMul", scaled(x, state["centre"], scale), state["projection"])
    dense = scaled(x, layout.shift, layout.scale)
    if settings.bias_trick:
        dense = graph.op("Concat", dense, np.ones((1, 1), np.float32), axis=1)
    return Row(x, dense, layout, pipeline.shape)


def _calibrated(graph: Graph, scores: Scores, kind: ScoreKind, calibration: Calibration, count: int) -> Value:
    """As `Calibration.probabilities` does it."""
    op, values = graph.op, scores.values
    if kind == "probabilities":
        values = op("Log", op("Max", values, SMALLEST_PROBABILITY))
    gaps = op("Sub", graph.reduce("ReduceMax", values, [1]), values)
    starts, lengths = calibration.knots, np.diff(calibration.knots, append=np.finfo(np.float32).max)
    pieces = op(
        "Min",
        op("Relu", op("Sub", gaps, starts[:, None].astype(np.float32))),
        lengths[:, None].astype(np.float32),
    )
    logits = op("MatMul", -calibration.slopes[None].astype(np.float32), pieces)
    if scores.winner:  # so that the highest probability is the model's answer even in a tie
        is_winner = graph.cast(op("Equal", scores.winner, np.arange(count)), np.float32)
        logits = op("Add", logits, op("Mul", is_winner, _TIE_BREAK))
    return op("Softmax", logits, axis=1)
