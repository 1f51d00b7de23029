"""Pillow's bicubic resizing in standard operators, for a picture whose size is known only as the graph runs.

ONNX's own `Resize` rounds otherwise, and not every runtime antialiases it. One grey level matters here,
since a network in int8 turns any change in its input into a different draw of its rounding noise.
Pictures are 3×H×W bytes throughout, and lengths are int64 scalars.
"""

from typing import NamedTuple

import numpy as np
import PIL

from imgcls.data.images.decoding import REDUCING_GAP
from imgcls.features.embedding.backbone import CENTRE_MARGIN, Crop
from imgcls.features.embedding.graph import Graph, Operand, Value

_UNIT = np.float64(2**22)  # Pillow's weights are whole multiples of its reciprocal
_HALF, _ONE = np.float64(0.5), np.float64(1)


class _Pass(NamedTuple):
    """The resizing of one axis."""

    length: Operand
    """The new one, before any crop."""
    step: Value
    """Old pixels to each new one."""
    centres: Operand
    """Of the new pixels that are kept."""


def fitted(graph: Graph, picture: Value, height: int, width: int) -> Value:
    """As `decoding.fit` does it: whole blocks are averaged first, and the filter does the rest."""
    sides, wanted = _sides(graph, picture), (height, width)
    factors = [
        graph.op("Max", graph.op("Div", side, REDUCING_GAP * new), 1)
        for side, new in zip(sides, wanted, strict=True)
    ]
    picture = _block_means(graph, picture, sides, factors)
    passes = []
    for side, factor, new in zip(sides, factors, wanted, strict=True):
        extent = graph.op("Div", graph.cast(side, np.float64), graph.cast(factor, np.float64))
        extent = graph.cast(graph.cast(extent, np.float32), np.float64)
        passes.append(_Pass(new, graph.op("Div", extent, np.float64(new)), np.arange(new) + 0.5))
    return _in_pillows_order(graph, picture, *passes)


def framed(graph: Graph, picture: Value, height: int, width: int, crop: Crop) -> Value:
    """As `backbone.framed` does it."""
    sides, passes = _sides(graph, picture), []
    for side, kept in zip(sides, (height, width), strict=True):
        new, centres = graph.value(kept), graph.value(np.arange(kept) + 0.5)
        if crop == "centre":
            enlarged = graph.op("Mul", side, round(max(height, width) * CENTRE_MARGIN))
            new = graph.op("Div", enlarged, graph.op("Min", *sides))
            first = graph.op("Div", graph.op("Sub", new, kept), 2)
            centres = graph.op("Add", centres, graph.cast(first, np.float64))
        step = graph.op("Div", graph.cast(side, np.float64), graph.cast(new, np.float64))
        passes.append(_Pass(new, step, centres))
    return (_in_pillows_order if crop == "centre" else _across_then_down)(graph, picture, *passes)


def grey(graph: Graph, picture: Value) -> Value:
    """1×H×W, by Pillow's rule. Every sum is below 2²⁴, and so exact."""
    shares = np.array([19595, 38470, 7471], np.float32).reshape(3, 1, 1) / 65536
    levels = graph.reduce("ReduceSum", graph.op("Mul", graph.cast(picture, np.float32), shares), [0])
    return graph.cast(graph.op("Floor", graph.op("Add", levels, 0.5)), np.uint8)


def _sides(graph: Graph, picture: Value) -> list[Value]:
    shape = graph.op("Shape", picture)
    return [graph.op("Gather", shape, axis) for axis in (1, 2)]


def _places(graph: Graph, length: Value) -> Value:
    return graph.op("Range", 0, length, 1)


def _along(graph: Graph, picture: Value, axis: int, weights: Value) -> Value:
    """Combine the rows (axis 0) or the columns, by weights that are new × old."""
    if axis == 0:
        return graph.op("MatMul", weights, picture)
    # Without the Reshape, older ONNX Runtimes fuse the other two into an operator that lacks float64.
    return graph.op("MatMul", picture, graph.op("Reshape", graph.op("Transpose", weights), [0, -1]))


def _across_then_down(graph: Graph, picture: Value, down: _Pass, across: _Pass) -> Value:
    return _resampled(graph, _resampled(graph, picture, 1, across), 0, down)


def _in_pillows_order(graph: Graph, picture: Value, down: _Pass, across: _Pass) -> Value:
    """From version 13, it goes down first if that takes away over twice as many rows as columns will go."""
    usual = _across_then_down(graph, picture, down, across)
    if int(PIL.__version__.partition(".")[0]) < 13:
        return usual
    height, width = _sides(graph, picture)
    rows, columns = graph.op("Sub", height, down.length), graph.op("Sub", width, across.length)
    down_first = graph.op("Greater", rows, graph.op("Max", graph.op("Mul", columns, 2), 0))
    return graph.op(
        "Where", down_first, _resampled(graph, _resampled(graph, picture, 0, down), 1, across), usual
    )


def _resampled(graph: Graph, picture: Value, axis: int, along: _Pass) -> Value:
    """In float64, every sum is exact."""
    op, (_, step, centres) = graph.op, along
    old = graph.cast(_places(graph, _sides(graph, picture)[axis]), np.float64)
    offsets = op("Sub", op("Add", old, _HALF), op("Unsqueeze", op("Mul", centres, step), [1]))
    weights = _cubic(graph, op("Abs", op("Div", offsets, op("Max", step, _ONE))))
    weights = op("Mul", op("Div", weights, graph.reduce("ReduceSum", weights, [1])), _UNIT)
    whole = op("Mul", op("Sign", weights), op("Floor", op("Add", op("Abs", weights), _HALF)))
    levels = _along(graph, graph.cast(picture, np.float64), axis, op("Div", whole, _UNIT))
    return graph.cast(
        op("Clip", op("Floor", op("Add", levels, _HALF)), np.float64(0), np.float64(255)), np.uint8
    )


def _cubic(graph: Graph, distance: Value) -> Value:
    """Keys's kernel with a = −½. Its inner piece is 0 at 1, and its outer piece at both 1 and 2."""
    pieces = []
    for start, (leading, *others) in enumerate(np.array([[1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2]])):
        x = graph.op("Clip", distance, np.float64(start), np.float64(start + 1))
        piece = leading
        for coefficient in others:
            piece = graph.op("Add", graph.op("Mul", piece, x), coefficient)
        pieces.append(piece)
    return graph.op("Add", *pieces)


def _block_means(graph: Graph, picture: Value, sides: list[Value], factors: list[Value]) -> Value:
    """Pillow's `reduce`, which for some factors rounds a little lower. The last blocks may be smaller."""
    op, sums, counts = graph.op, graph.cast(picture, np.float32), []
    for axis, (side, factor) in enumerate(zip(sides, factors, strict=True)):
        blocks = _places(graph, op("Add", op("Div", op("Sub", side, 1), factor), 1))
        belongs = op("Equal", op("Unsqueeze", blocks, [1]), op("Div", _places(graph, side), factor))
        members = graph.cast(belongs, np.float32)
        sums = _along(graph, sums, axis, members)
        counts.append(graph.reduce("ReduceSum", members, [1], keep=axis == 0))
    return graph.cast(op("Floor", op("Add", op("Div", sums, op("Mul", *counts)), 0.5)), np.uint8)
