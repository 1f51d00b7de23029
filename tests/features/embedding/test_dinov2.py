import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from imgcls.core.decoding import Decoding
from imgcls.core.errors import ImgclsError, SettingError
from imgcls.features.embedding import Embedding
from imgcls.features.embedding.dinov2 import _regridded, dinov2_graph
from imgcls.features.embedding.onnx_backbone import OnnxBackbone
from tests.backbones import tiny_dinov2


@pytest.fixture
def folder(tmp_path, cold_cache):
    return tiny_dinov2(tmp_path / "model")


@pytest.fixture
def passes(monkeypatch):
    """Grows by one for each image that goes through the network."""
    seen, embed = [], OnnxBackbone.embed
    monkeypatch.setattr(
        OnnxBackbone, "embed", lambda self, images: seen.extend(images) or embed(self, images)
    )
    return seen


def cosines(a, b):
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def tokens_of(transformers, model, images, **options):
    processor = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")
    network = transformers.AutoModel.from_pretrained(model)
    return network(**processor(images, return_tensors="pt", **options)).last_hidden_state.detach().numpy()


def with_files(samples, originals, folder):
    files = [str(folder / f"{number}.png") for number in range(len(originals))]
    for file, original in zip(files, originals, strict=True):
        Image.fromarray(original).save(file)
    return replace(samples, files=files, file_ids=np.arange(len(files), dtype=np.uint64))


def test_the_published_model_equals_that_of_transformers(transformers, embedded, pictures, samples_of):
    name, images = "facebook/dinov2-small", pictures(2, 150, 261, 3)
    expected = tokens_of(transformers, name, list(images))[:, 0]
    found = embedded(name, samples_of(images), precision="float32", crop="centre", patch_mean=False)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_published_model_in_int8_stays_near_float32(embedded, pictures, samples_of):
    name, samples = "facebook/dinov2-small", samples_of(pictures(3, 40, 50, 3))
    rough, fine = embedded(name, samples), embedded(name, samples, precision="float32")
    assert rough.shape == (3, 768)
    assert 0.97 < cosines(rough, fine).min() < 0.9999


@pytest.mark.parametrize("size", [28, 42, 70, 126])
def test_the_whole_picture_at_any_size_equals_transformers(transformers, embedded, folder, samples, size):
    images = [
        Image.fromarray(image).resize((size, size), Image.Resampling.BICUBIC) for image in samples.store
    ]
    tokens = tokens_of(transformers, folder, images, do_resize=False, do_center_crop=False)
    expected = np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])
    np.testing.assert_allclose(embedded(folder, samples, size=size, precision="float32"), expected, atol=1e-4)


@pytest.mark.parametrize(("grid", "antialias"), [(1, True), (9, True), (10, False)])
def test_positions_are_antialiased_only_where_rows_would_be_skipped(transformers, grid, antialias):
    import torch

    positions = np.random.default_rng(0).random((37 * 37, 3), np.float32)
    square = torch.tensor(positions.T.reshape(1, 3, 37, 37))
    expected = torch.nn.functional.interpolate(square, (grid, grid), mode="bicubic", antialias=antialias)
    np.testing.assert_allclose(_regridded(positions, grid), expected.reshape(3, -1).T, atol=1e-5)


def test_one_token_with_huge_hidden_values_does_not_drown_the_others(embedded, folder, samples):
    """As in the published base and large models. Here, one hidden unit fires for the class token alone."""
    weights = load_file(folder / "model.safetensors")
    weights["embeddings.cls_token"][..., 0] = 1000
    weights["encoder.layer.0.norm2.weight"][0], weights["encoder.layer.0.norm2.bias"][0] = 1, 0
    weights["encoder.layer.0.mlp.fc1.weight"][0] = 1000 * np.eye(128)[0]
    weights["encoder.layer.0.mlp.fc1.bias"][0] = -7000
    weights["encoder.layer.0.mlp.fc2.weight"][:, 0] = 0
    save_file(weights, folder / "model.safetensors")
    rough, fine = (
        embedded(folder, samples, size=56, precision=each)[:, 128:] for each in ("int8", "float32")
    )
    assert cosines(rough, fine).min() > 0.999


def test_no_pair_of_byte_products_can_saturate_16_bits(folder):
    model = dinov2_graph(folder / "model.safetensors", 28, int8=True, patch_mean=True)
    onnx.checker.check_model(model, full_check=True)
    arrays = map(onnx.numpy_helper.to_array, model.graph.initializer)
    largest = [np.abs(array.astype(int)).max() for array in arrays if array.dtype == np.int8]
    assert len(largest) == 8
    assert 2 * 255 * max(largest) < 2**15


def test_a_size_that_is_no_multiple_of_the_patch_names_the_nearest(embedded, folder, samples):
    with pytest.raises(SettingError, match="Try 98 or 112"):
        embedded(folder, samples, size=100)


def test_the_edges_count_unless_the_centre_is_asked_for(embedded, folder, pictures, samples_of):
    images = pictures(1, 30, 90, 3).repeat(2, axis=0)
    images[1, :, :8] = 0
    assert not np.array_equal(*embedded(folder, samples_of(images), size=28))
    np.testing.assert_array_equal(*embedded(folder, samples_of(images), size=28, crop="center"))


def test_a_thin_strip_is_cut_to_its_middle_before_a_crop(embedded, folder, pictures, samples_of):
    strip = pictures(1, 2, 200_000, 3)
    expected = embedded(folder, samples_of(strip[:, :, 100_000 - 32 : 100_000 + 32]), crop="centre")
    np.testing.assert_array_equal(embedded(folder, samples_of(strip), crop="centre"), expected)


def test_originals_mirrors_and_stored_pixels_are_kept_apart(
    embedded, folder, samples, samples_of, pictures, tmp_path
):
    originals = pictures(12, 50, 40, 3, seed=1)
    filed = with_files(replace(samples, ids=np.arange(12, dtype=np.uint64)), originals, tmp_path)
    stored = replace(filed, files=None, file_ids=None)
    for chosen, images in ((filed, originals), (stored, samples.store)):
        for view, seen in ((chosen, images), (chosen.mirror(), images[:, :, ::-1])):
            expected = embedded(folder, samples_of(seen[[7, 3]]), size=28)
            np.testing.assert_array_equal(embedded(folder, view.select(np.array([7, 3])), size=28), expected)


def test_grey_images_count_as_three_equal_channels(embedded, folder, pictures, samples_of):
    grey = pictures(2, 8, 8, 1)
    expected = embedded(folder, samples_of(grey.repeat(3, axis=3)))
    np.testing.assert_array_equal(embedded(folder, samples_of(grey)), expected)


def test_only_new_images_cost_a_pass(embedded, folder, samples, passes):
    first = embedded(folder, samples.select(np.array([4, 5, 5, 6])))
    assert len(passes) == 3
    everything = embedded(folder, samples)
    assert len(passes) == 12
    np.testing.assert_array_equal(everything[[4, 5, 5, 6]], first)


def test_whatever_changes_a_vector_has_its_own_cache(embedded, folder, samples, passes, tmp_path):
    one = with_files(samples, samples.store, tmp_path).select(slice(1))
    changes = [{}, {"size": 28}, {"crop": "centre"}, {"precision": "float32"}, {"patch_mean": False}]
    for settings in [*changes, *changes, {"size": 224}]:
        embedded(folder, one, **settings)
    embedded(folder, replace(one, decoding=Decoding(background=0)))
    assert len(passes) == len(changes) + 1


def test_the_estimate_counts_only_what_is_not_cached(folder, samples, passes, monkeypatch):
    monkeypatch.setenv("IMGCLS_THREADS", "1")
    monkeypatch.setattr("time.monotonic", lambda: 10.0 * len(passes))
    feature = Embedding(model=str(folder), size=28)
    assert feature.seconds_needed(samples) == 10 * (12 - len(passes)) > 0
    feature.extract(feature.fit(samples, None), samples)
    assert feature.seconds_needed(samples) == 0


def test_serving_from_threads_gives_the_same_vectors_and_writes_nothing(folder, samples, cold_cache):
    feature = Embedding(model=str(folder), size=56)
    state = feature.fit(samples, None)
    before = {path: path.stat().st_mtime_ns for path in cold_cache.rglob("*")}
    with ThreadPoolExecutor(6) as pool:
        served = list(
            pool.map(lambda n: feature.extract_once(state, samples.select(slice(n, n + 2))), range(0, 12, 2))
        )
    assert {path: path.stat().st_mtime_ns for path in cold_cache.rglob("*")} == before
    np.testing.assert_array_equal(np.vstack(served), feature.extract(state, samples))


def test_changed_weights_are_reported_and_get_their_own_cache(embedded, folder, samples):
    feature = Embedding(model=str(folder), size=28)
    state = feature.fit(samples, None)
    before = feature.extract(state, samples)
    tiny_dinov2(folder, seed=1)
    with pytest.raises(ImgclsError, match="has changed since this run was trained"):
        feature.extract(state, samples)
    assert abs(embedded(folder, samples, size=28) - before).max() > 0.1


def test_a_new_process_mends_the_graph_with_telemetry_off_and_no_pytorch(
    embedded, folder, samples, cold_cache, tmp_path
):
    np.savez(tmp_path / "io.npz", store=samples.store, expected=embedded(folder, samples, size=28))
    (graph,) = cold_cache.glob("models/*.onnx")
    data = np.fromfile(graph, np.uint8)
    data[len(data) // 2 :][:2000] ^= 64
    data.tofile(graph)
    script = f"""
import os, sys, numpy as np
seen = []
class Watch:
    def find_spec(name, *_):
        if name == "onnxruntime":
            assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
            seen.append(name)
sys.meta_path.insert(0, Watch)
from imgcls.core.samples import Samples
from imgcls.features.embedding import Embedding
store, expected = np.load("io.npz").values()
samples = Samples(store, np.arange(12, dtype=np.uint64), np.arange(12))
feature = Embedding(model={str(folder)!r}, size=28)
assert (feature.extract_once(feature.fit(samples, None), samples) == expected).all()
assert seen
assert not {{"torch", "transformers", "huggingface_hub"}} & set(sys.modules)
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, env=environment)
