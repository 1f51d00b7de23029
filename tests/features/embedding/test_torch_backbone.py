import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.features.embedding import Embedding

pytestmark = pytest.mark.usefixtures("cold_cache")

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
PATCHED = TINY | {"image_size": 32, "patch_size": 8}
STAGED = {"hidden_sizes": [8] * 4, "depths": [1] * 4}


@pytest.fixture
def transformers(missing):
    if not find_spec("transformers"):
        missing("the `embed` extra is not installed")
    import transformers

    return transformers


@pytest.fixture
def folder(transformers, tmp_path):
    """A tiny classifier. Like most vision transformers that were saved as one, it has no pooler."""
    transformers.set_seed(0)
    config = transformers.ViTConfig(**PATCHED)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "model")
    sizes = {"size": {"shortest_edge": 32}, "do_center_crop": True, "crop_size": 32}
    write_json(tmp_path / "model/preprocessor_config.json", image_processor_type="BitImageProcessor", **sizes)
    return tmp_path / "model"


@pytest.fixture
def samples(pictures, samples_of):
    return samples_of(pictures(12, 20, 24, 3))


@pytest.fixture
def passes(transformers, monkeypatch):
    """Grows by one for each image that goes through the network."""
    from imgcls.features.embedding.torch_backbone import TorchBackbone

    seen, embed = [], TorchBackbone.embed
    monkeypatch.setattr(
        TorchBackbone, "embed", lambda self, pictures: seen.extend(pictures) or embed(self, pictures)
    )
    return seen


def write_json(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def embedded(model, samples, crop="centre", **settings):
    feature = Embedding(model=str(model), crop=crop, **settings)
    state = feature.fit(samples, np.random.default_rng(0))
    vectors = feature.extract(state, samples)
    assert vectors.dtype == np.float32
    assert vectors.shape == (len(samples), feature.width(state, samples.shape))
    return vectors


def class_tokens(transformers, folder, images):
    pipeline = transformers.pipeline("image-feature-extraction", str(folder))
    return [pipeline(Image.fromarray(image))[0][0] for image in images]


def with_files(samples, originals, folder):
    files = [str(folder / f"{number}.png") for number in range(len(originals))]
    for file, original in zip(files, originals, strict=True):
        Image.fromarray(original).save(file)
    return replace(samples, files=files, file_ids=np.arange(len(files), dtype=np.uint64))


def test_a_hub_model_equals_the_pipeline_of_transformers(transformers, pictures, samples_of, tmp_path):
    name = "microsoft/resnet-50"
    originals = pictures(2, 150, 260, 3)
    samples = with_files(samples_of(originals[:, ::8, ::8]), originals, tmp_path)
    pipeline = transformers.pipeline("image-feature-extraction", name)
    expected = [np.ravel(pipeline(file, pool=True)) for file in samples.files]
    np.testing.assert_allclose(embedded(name, samples), expected, atol=1e-3)


def test_a_pooler_that_was_never_trained_is_not_used(transformers, folder, samples):
    expected = class_tokens(transformers, folder, samples.store)
    np.testing.assert_allclose(embedded(folder, samples), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "vector"),
    [
        ("vit_mae", PATCHED, lambda output: output.last_hidden_state[0, 0]),
        ("ijepa", PATCHED, lambda output: output.last_hidden_state[0].mean(0)),
        ("clip", {"vision_config": PATCHED, "text_config": TINY}, lambda output: output.pooler_output[0]),
        ("convnext", STAGED, lambda output: output.pooler_output[0]),
        ("poolformer", STAGED, lambda output: output.last_hidden_state[0].mean((1, 2))),
    ],
)
def test_other_architectures_give_their_usual_vector(transformers, folder, samples, kind, options, vector):
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **options)).eval()
    model.save_pretrained(folder)
    model.config.mask_ratio = 0.0
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    output = getattr(model, "vision_model", model)(**processor(samples.store[0], return_tensors="pt"))
    np.testing.assert_allclose(embedded(folder, samples)[0], vector(output).detach(), atol=1e-4)


def test_originals_mirrors_and_stored_pixels_are_kept_apart(
    transformers, folder, samples, pictures, tmp_path
):
    originals = pictures(12, 50, 40, 3, seed=1)
    filed = with_files(replace(samples, ids=np.arange(12, dtype=np.uint64)), originals, tmp_path)
    stored = replace(filed, files=None, file_ids=None)
    for chosen, images in ((filed, originals), (stored, samples.store)):
        for view, seen in ((chosen, images), (chosen.mirror(), images[:, :, ::-1])):
            expected = class_tokens(transformers, folder, seen[[7, 3]])
            np.testing.assert_allclose(embedded(folder, view.select(np.array([7, 3]))), expected, atol=1e-4)


def test_grey_images_count_as_three_equal_channels(folder, pictures, samples_of):
    grey = pictures(2, 8, 8, 1)
    expected = embedded(folder, samples_of(grey.repeat(3, axis=3)))
    np.testing.assert_array_equal(embedded(folder, samples_of(grey)), expected)


def test_a_thin_strip_is_cut_to_its_middle(folder, pictures, samples_of):
    strip = pictures(1, 2, 200_000, 3)
    expected = embedded(folder, samples_of(strip[:, :, 100_000 - 32 : 100_000 + 32]))
    np.testing.assert_array_equal(embedded(folder, samples_of(strip)), expected)


def test_only_new_images_cost_a_pass(folder, samples, passes):
    first = embedded(folder, samples.select(np.array([4, 5, 5, 6])))
    assert len(passes) == 3
    everything = embedded(folder, samples)
    assert len(passes) == 12
    np.testing.assert_array_equal(everything[[4, 5, 5, 6]], first)


def test_threads_change_nothing_and_are_left_as_they_were(folder, samples, monkeypatch, tmp_path):
    import torch

    before, results = torch.get_num_threads(), []
    for threads in "13":
        monkeypatch.setenv("IMGCLS_THREADS", threads)
        monkeypatch.setenv("IMGCLS_CACHE_DIR", str(tmp_path / threads))
        results.append(embedded(folder, samples))
    np.testing.assert_array_equal(*results)
    assert torch.get_num_threads() == before


def test_changed_weights_are_reported_and_get_their_own_cache(folder, samples):
    from safetensors.numpy import load_file, save_file

    feature = Embedding(model=str(folder), crop="centre")
    state = feature.fit(samples, np.random.default_rng(0))
    before = feature.extract(state, samples)
    weights = load_file(folder / "model.safetensors")
    save_file({name: 2 * value for name, value in weights.items()}, folder / "new")
    (folder / "new").replace(folder / "model.safetensors")
    with pytest.raises(ImgclsError, match="has changed since this run was trained"):
        feature.extract(state, samples)
    assert abs(embedded(folder, samples) - before).max() > 0.1


def test_pickled_weights_are_refused(folder, samples):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(SettingError, match=r"has no model\.safetensors"):
        embedded(folder, samples)


def test_a_config_cannot_point_at_a_pickle_or_a_hub_kernel(folder, samples):
    expected = embedded(folder, samples)
    (folder / "adapter_model.bin").write_bytes(b"would fail if it were read")
    write_json(
        folder / "config.json", transformers_weights="adapter_model.bin", attn_implementation="no-such"
    )
    np.testing.assert_array_equal(embedded(folder, samples), expected)


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}}),
        (
            "preprocessor_config.json",
            {"image_processor_type": "Own", "auto_map": {"AutoImageProcessor": "own.Own"}},
        ),
    ],
)
def test_a_models_own_code_is_never_run(folder, samples, tmp_path, file, changes):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    write_json(folder / file, **changes)
    with pytest.raises(SettingError, match="own code is never run"):
        embedded(folder, samples)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 2}, "its weights lack"),
        ({"hidden_size": 32}, "cannot be used"),
        ({"image_size": 64}, "cannot be used"),
        ({"num_channels": 1}, "cannot be used"),
        ({"model_type": "bert"}, "cannot be used"),
        ({"quantization_config": {"quant_method": "fp8"}}, "quantised"),
    ],
)
def test_a_model_that_does_not_add_up_is_refused(folder, samples, changes, message):
    write_json(folder / "config.json", **changes)
    with pytest.raises(SettingError, match=message):
        embedded(folder, samples)


def test_preprocessing_that_the_network_cannot_take_is_refused(folder, samples):
    write_json(folder / "preprocessor_config.json", crop_size=24)
    with pytest.raises(SettingError, match="cannot be used"):
        embedded(folder, samples)


def test_a_folder_that_is_not_there_is_named(transformers, samples, tmp_path):
    with pytest.raises(SettingError, match=r"there is no folder .*nowhere"):
        embedded(tmp_path / "nowhere", samples)


def test_a_name_that_the_hub_cannot_have_is_named(transformers, samples):
    with pytest.raises(ImgclsError, match="a/b/c is not a folder, and could not be fetched"):
        embedded("a/b/c", samples)


def test_without_the_extra_the_error_gives_the_command(samples, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImgclsError, match=r'pip install "\.\[embed\]"'):
        embedded("microsoft/resnet-50", samples)


def test_pytorch_is_not_imported_while_every_image_is_cached(folder, samples, tmp_path):
    embedded(folder, samples)
    np.savez(tmp_path / "samples.npz", store=samples.store, ids=samples.ids, rows=samples.rows)
    script = f"""
import sys, numpy as np, imgcls.cli, imgcls.features.catalogue as catalogue, imgcls.core.samples
samples = imgcls.core.samples.Samples(**np.load({str(tmp_path / "samples.npz")!r}))
feature = catalogue.FEATURES["embedding"](model={str(folder)!r}, crop="centre")
assert feature.extract(feature.fit(samples, None), samples).shape == (12, 16)
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
