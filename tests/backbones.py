"""Small networks with random weights, written without PyTorch."""

import json

import numpy as np
import onnx
from safetensors.numpy import save_file

from imgcls.features.embedding.graph import Graph


def tiny_dinov2(folder, seed=0):
    """Two layers of two heads, as `save_pretrained` would write them."""
    rng, width = np.random.default_rng(seed), 128
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, 26, width),
    }
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
    for block in ("encoder.layer.0", "encoder.layer.1"):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{name}"] = (width, width)
        layers |= {f"{block}.mlp.fc1": (2 * width, width), f"{block}.mlp.fc2": (width, 2 * width)}
        layers |= {f"{block}.norm{n}": (width,) for n in (1, 2)}
        shapes |= {f"{block}.layer_scale{n}.lambda1": (width,) for n in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    weights = {name: rng.normal(size=shape) / np.prod(shape[1:]) ** 0.5 for name, shape in shapes.items()}
    folder.mkdir(exist_ok=True)
    save_file(
        {name: array.astype(np.float32) for name, array in weights.items()}, folder / "model.safetensors"
    )

    config = {"model_type": "dinov2", "architectures": ["Dinov2Model"], "hidden_size": width, "mlp_ratio": 2}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 70, "patch_size": 14}
    config |= {"hidden_act": "gelu", "layer_norm_eps": 1e-6, "qkv_bias": True, "use_swiglu_ffn": False}
    processor = {"image_processor_type": "BitImageProcessor", "resample": 3, "size": {"shortest_edge": 256}}
    processor |= {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    processor |= dict.fromkeys(("do_resize", "do_center_crop", "do_rescale", "do_normalize"), True)
    processor |= {"crop_size": {"height": 224, "width": 224}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


def own_network(file, shape, dtype=np.float32, output=None, opset=17):
    """An .onnx file that gives back its input: flattened, or in the shape `output`."""
    graph = Graph("own")
    x = graph.cast(graph.input("input", dtype, shape), np.float32)
    output = output or [1, -1]
    graph.output(
        "output", graph.op("Reshape", x, output), np.float32, [f"axis{n}" for n in range(len(output))]
    )
    graph.model.opset_import[0].version = opset
    onnx.save(graph.model, file)
    return file
