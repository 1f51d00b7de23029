import numpy as np
import pytest

from imgcls.core.matrix import Matrix
from imgcls.experiments.export.classifiers import Row, forward_of
from imgcls.features.embedding.graph import Graph
from imgcls.features.embedding.runtime import open_session
from imgcls.models.base import TrainingSet
from imgcls.models.convnet import ConvNet


@pytest.mark.parametrize(("shape", "views"), [((9, 14, 1), 18), ((16, 11, 3), 5)])
def test_the_graph_gives_the_nets_probabilities_with_every_view(tmp_path, shape, views):
    values = np.random.default_rng(0).integers(256, size=(40, np.prod(shape)), dtype=np.uint8)
    x, model = Matrix.of(values), ConvNet(widths=(16, 32), epochs=10, views=views)
    fitted = model.fit(TrainingSet(x, np.arange(40) % 3, 3, np.arange(40), shape=shape, flip=True), 0)
    graph = Graph("net")
    pixels = graph.input("pixels", np.float32, [1, x.width])
    scores = forward_of(model)(graph, model, fitted, Row(pixels, pixels, x, shape))
    graph.output("scores", scores.values, np.float32, [1, 3])
    (tmp_path / "net.onnx").write_bytes(graph.model.SerializeToString())
    session = open_session(tmp_path / "net.onnx")
    found = [session.run(None, {"pixels": row[None]})[0][0] for row in x.dense()]
    np.testing.assert_allclose(found, model.predict(fitted, x).scores, atol=1e-4)
