import numpy as np
import onnx
import pytest
from PIL import Image

from imgcls.data.images.decoding import REDUCING_GAP, fit
from imgcls.experiments.export import resize
from imgcls.features.embedding.backbone import framed
from imgcls.features.embedding.graph import Graph
from imgcls.features.embedding.runtime import open_session

SIZES = [(1, 1), (1, 9), (8, 8), (20, 28), (56, 40), (333, 500), (97, 1201), (960, 600)]


def noise():
    rng = np.random.default_rng(0)
    for size in [*SIZES, *rng.integers(12, 300, (12, 2))]:
        yield Image.fromarray(rng.integers(256, size=(*size, 3), dtype=np.uint8))


def function_of(build, file):
    graph = Graph("resize")
    picture = graph.op("Transpose", graph.input("image", np.uint8, ["h", "w", 3]), perm=[2, 0, 1])
    graph.output("out", graph.op("Transpose", build(graph, picture), perm=[1, 2, 0]), np.uint8, "yxc")
    onnx.save(graph.model, file)
    session = open_session(file)
    return lambda picture: session.run(None, {"image": np.asarray(picture)})[0]


@pytest.mark.parametrize("shape", [(32, 32, 3), (20, 28, 3), (8, 8, 1)])
def test_pixels_equal_pillows_but_for_the_rounding_of_blocks(shape, tmp_path):
    def build(graph, picture):
        picture = resize.fitted(graph, picture, *shape[:2])
        return picture if shape[2] == 3 else resize.grey(graph, picture)

    resized = function_of(build, tmp_path / "file.onnx")
    for picture in noise():
        errors = np.abs(resized(picture).astype(int) - np.reshape(fit(picture, shape), shape))
        has_blocks = max(picture.height // shape[0], picture.width // shape[1]) >= 2 * REDUCING_GAP
        assert errors.max() <= 2 * has_blocks, picture.size
        assert errors.mean() < 0.5, picture.size


@pytest.mark.parametrize("crop", ["none", "centre"])
@pytest.mark.parametrize("sides", [(224, 224), (20, 28)])
def test_a_networks_input_equals_pillows_byte_for_byte(sides, crop, tmp_path):
    resized = function_of(
        lambda graph, picture: resize.framed(graph, picture, *sides, crop), tmp_path / "file.onnx"
    )
    for picture in noise():
        expected = framed(lambda _, picture=picture: picture, *sides, crop)
        np.testing.assert_array_equal(resized(picture), expected, str(picture.size))
