"""Writing ONNX graphs of standard operators."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import compose, helper, numpy_helper, version_converter

from imgcls import __version__

OPSET = 17
"""The oldest operator set with LayerNormalization, and so the one that most runtimes have."""

Value = str
"""A tensor in a graph, by its name."""
Operand = Value | NDArray[Any] | np.generic | float | Sequence[int]
"""Anything but a `Value` becomes a constant: Python floats as float32, and Python integers as int64."""
Shape = Sequence[int | str]
"""A word stands for a length that may differ between calls."""


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, name: str, parts: Sequence[onnx.ModelProto] = ()) -> None:
        """`parts` are the models that will be included: the newest of them decides the operator set."""
        self.opset = max([OPSET, *map(_opset_of, parts)])
        opsets = [helper.make_opsetid("", self.opset)]
        self.model = helper.make_model(
            helper.make_graph([], name, [], []),
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="imgcls",
            producer_version=__version__,
        )
        self._numbers = count()

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Value:
        self.model.graph.input.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return name

    def output(self, name: str, value: Value, dtype: DTypeLike, shape: Shape) -> None:
        self.model.graph.node.append(helper.make_node("Identity", [value], [name]))
        self.model.graph.output.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        return self.ops(1, kind, *operands, **attributes)[0]

    def ops(self, results: int, kind: str, *operands: Operand, **attributes: Any) -> list[Value]:
        """For an operator with several results."""
        inputs = [self.value(operand) for operand in operands]
        outputs = [f"{kind}_{next(self._numbers)}" for _ in range(results)]
        self.model.graph.node.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if type(operand) is float else None)
        name = f"constant_{next(self._numbers)}"
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def cast(self, x: Operand, dtype: DTypeLike) -> Value:
        return self.op("Cast", x, to=_element_type(dtype))

    def reduce(self, kind: str, x: Value, axes: Sequence[int], *, keep: bool = True) -> Value:
        """`ReduceMean`, `ReduceMax` and their like, whose axes became an operand in operator set 18."""
        if self.opset >= 18 or kind == "ReduceSum":
            return self.op(kind, x, axes, keepdims=keep)
        return self.op(kind, x, axes=axes, keepdims=keep)

    def include(self, part: onnx.ModelProto, x: Value) -> list[Value]:
        """The outputs of another model, whose only input is `x`."""
        if _opset_of(part) != self.opset:
            part = version_converter.convert_version(part, self.opset)
        inner = compose.add_prefix(part, f"part_{next(self._numbers)}/").graph
        self.model.graph.node.append(helper.make_node("Identity", [x], [inputs_of(inner)[0].name]))
        self.model.graph.node.extend(inner.node)
        self.model.graph.initializer.extend(inner.initializer)
        self.model.functions.extend(part.functions)
        known = {"ai.onnx", *(opset.domain for opset in self.model.opset_import)}
        self.model.opset_import.extend(opset for opset in part.opset_import if opset.domain not in known)
        self.model.ir_version = max(self.model.ir_version, part.ir_version)
        return [output.name for output in inner.output]

    def dense(self, x: Value, weights: NDArray[Any], bias: NDArray[Any]) -> Value:
        """x · weights + bias, in float32."""
        return self.op("Add", self.op("MatMul", x, weights.astype(np.float32)), bias.astype(np.float32))

    def gelu(self, x: Value) -> Value:
        """x · Φ(x), in the order of steps that runtimes recognise and fuse."""
        twice_phi = self.op("Add", self.op("Erf", self.op("Div", x, 2**0.5)), 1.0)
        return self.op("Mul", self.op("Mul", x, twice_phi), 0.5)


def inputs_of(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Without the weights, which old files list as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def _opset_of(model: onnx.ModelProto) -> int:
    return max(
        (opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), default=OPSET
    )


def _element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
