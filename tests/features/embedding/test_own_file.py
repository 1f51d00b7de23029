import numpy as np
import onnx
import pytest

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.features.embedding import Embedding
from tests.backbones import own_network

pytestmark = pytest.mark.usefixtures("cold_cache")


def normalised(samples):
    return (samples.store / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@pytest.mark.parametrize("opset", [11, 17, 20])
@pytest.mark.parametrize("batch", [[], [1], ["batch"]])
@pytest.mark.parametrize(("shape", "axes"), [([3, 20, 24], (0, 3, 1, 2)), ([20, 24, 3], (0, 1, 2, 3))])
def test_floats_are_normalised_in_the_files_layout(embedded, samples, tmp_path, opset, batch, shape, axes):
    file = own_network(tmp_path / "own.onnx", batch + shape, opset=opset)
    expected = normalised(samples).transpose(axes).reshape(12, -1)
    np.testing.assert_allclose(embedded(file, samples), expected, atol=1e-5)


def test_bytes_go_in_as_they_are(embedded, samples, tmp_path):
    file = own_network(tmp_path / "own.onnx", [1, 20, 24, 3], np.uint8)
    np.testing.assert_array_equal(embedded(file, samples), samples.store.reshape(12, -1))


def test_a_config_beside_the_file_gives_the_normalisation(embedded, samples, tmp_path, write_json):
    file = own_network(tmp_path / "own.onnx", [1, 20, 24, 3])
    feature = Embedding(model=str(file))
    state = feature.fit(samples, None)
    write_json(tmp_path / "preprocessor_config.json", image_mean=0.5, image_std=[0.5] * 3)
    np.testing.assert_allclose(embedded(file, samples), samples.store.reshape(12, -1) / 127.5 - 1, atol=1e-6)
    with pytest.raises(ImgclsError, match="has changed since"):
        feature.extract(state, samples)


@pytest.mark.parametrize("opset", [13, 18])
def test_maps_give_their_mean_and_tokens_their_first(embedded, samples, tmp_path, opset):
    maps = own_network(tmp_path / "maps.onnx", [1, 3, 20, 24], output=[1, 3, 20, 24], opset=opset)
    np.testing.assert_allclose(embedded(maps, samples), normalised(samples).mean(axis=(1, 2)), atol=1e-5)
    tokens = own_network(tmp_path / "tokens.onnx", [1, 20, 24, 3], output=[1, -1, 3], opset=opset)
    np.testing.assert_allclose(embedded(tokens, samples), normalised(samples)[:, 0, 0], atol=1e-5)


def test_size_fills_in_free_sides_and_must_agree_with_fixed_ones(embedded, samples, tmp_path):
    free = own_network(tmp_path / "free.onnx", ["batch", "channels", "height", "width"])
    assert embedded(free, samples, size=15).shape == (12, 3 * 15 * 15)
    with pytest.raises(SettingError, match="takes 20×24"):
        embedded(own_network(tmp_path / "fixed.onnx", [1, 3, 20, 24]), samples, size=32)


def test_weights_in_a_second_file_are_read(embedded, samples, tmp_path):
    file = own_network(tmp_path / "own.onnx", [1, 20, 24, 3], np.uint8)
    onnx.save(onnx.load(file), file, save_as_external_data=True, location="own.onnx.data", size_threshold=0)
    np.testing.assert_array_equal(embedded(file, samples), samples.store.reshape(12, -1))


def test_files_that_cannot_be_used_are_named(embedded, samples, tmp_path):
    with pytest.raises(SettingError, match=r"there is no file .*gone\.onnx"):
        embedded(tmp_path / "gone.onnx", samples)
    (tmp_path / "text.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(SettingError, match=r"text\.onnx cannot be used"):
        embedded(tmp_path / "text.onnx", samples)
    with pytest.raises(SettingError, match=r"its input has the shape \[1, 1, 28, 28\]"):
        embedded(own_network(tmp_path / "grey.onnx", [1, 1, 28, 28]), samples)
