"""A user's own `.onnx` network, with the steps around it that make it go from bytes to one vector."""

import json
from pathlib import Path

import numpy as np
import onnx

from imgcls.core.errors import SettingError
from imgcls.features.embedding.backbone import IMAGENET_MEAN, IMAGENET_STD
from imgcls.features.embedding.checkpoint import PREPROCESSOR
from imgcls.features.embedding.graph import Graph, Value, inputs_of
from imgcls.support.files import read_text


def own_graph(file: Path, size: int | None, usual_size: int) -> onnx.ModelProto:
    """Raises ValueError, or whatever `onnx` raises, for a file that cannot be used."""
    network = onnx.load(file)
    if len(inputs := inputs_of(network.graph)) != 1:
        raise ValueError(f"it has {len(inputs)} inputs")
    shape, dtype = (
        _shape(inputs[0]),
        onnx.helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type),
    )
    if len(shape) not in (3, 4) or shape[:-3] not in ([], [0], [1]) or not {shape[-3], shape[-1]} & {0, 3}:
        raise ValueError(f"its input has the shape {[length or 'any' for length in shape]}")
    channels_first = shape[-3] == 3 or shape[-1] != 3
    sides = [side or size or usual_size for side in (shape[-2:] if channels_first else shape[-3:-1])]
    if size is not None and sides != [size, size]:
        raise SettingError(
            "features.embedding.size", f"{file} takes {sides[0]}×{sides[1]}. Leave `size` out."
        )

    graph = Graph(file.stem, [network])
    x = graph.input("pixels", np.uint8, [*sides, 3])
    if dtype != np.uint8:
        x = graph.cast(_normalised(graph, x, file.with_name(PREPROCESSOR)), dtype)
    if channels_first:
        x = graph.op("Transpose", x, perm=[2, 0, 1])
    outputs = graph.include(network, graph.op("Unsqueeze", x, [0]) if len(shape) == 4 else x)

    # The first output that is a vector already; or else the first output's class token, or its mean.
    ranks = [len(_shape(output)) for output in network.graph.output]
    chosen = next((number for number, rank in enumerate(ranks) if rank in (1, 2)), 0)
    vector = graph.cast(outputs[chosen], np.float32)
    if ranks[chosen] == 3:
        vector = graph.op("Gather", vector, 0, axis=1)
    elif ranks[chosen] == 4:
        vector = graph.reduce("ReduceMean", vector, [2, 3] if channels_first else [1, 2])
    graph.output("vector", graph.op("Reshape", vector, [1, -1]), np.float32, [1, "width"])
    return graph.model


def _normalised(graph: Graph, pixels: Value, file: Path) -> Value:
    """(pixels / 255 − mean) / std with ImageNet's figures, unless the file gives others."""
    given = json.loads(read_text(file)) if file.is_file() else {}
    factor = given.get("rescale_factor", 1 / 255) if given.get("do_rescale", True) else 1
    x = graph.op("Mul", graph.cast(pixels, np.float32), float(factor))
    if not given.get("do_normalize", True):
        return x
    x = graph.op("Sub", x, np.array(given.get("image_mean", IMAGENET_MEAN), np.float32))
    return graph.op("Div", x, np.array(given.get("image_std", IMAGENET_STD), np.float32))


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    """With 0 for a length that is free."""
    return [max(0, axis.dim_value) for axis in value.type.tensor_type.shape.dim]
