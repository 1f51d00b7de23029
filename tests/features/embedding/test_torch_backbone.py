import subprocess
import sys
from functools import partial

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
def folder(transformers, tmp_path, write_json):
    """A tiny classifier. Like most vision transformers that were saved as one, it has no pooler."""
    transformers.set_seed(0)
    config = transformers.ViTConfig(**PATCHED)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "model")
    sizes = {"size": {"shortest_edge": 32}, "do_center_crop": True, "crop_size": 32}
    write_json(tmp_path / "model/preprocessor_config.json", image_processor_type="BitImageProcessor", **sizes)
    return tmp_path / "model"


@pytest.fixture
def embedded(embedded):
    return partial(embedded, crop="centre")


def pipeline_of(transformers, model):
    processor = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")
    return transformers.pipeline("image-feature-extraction", str(model), image_processor=processor)


def class_tokens(transformers, folder, images):
    pipeline = pipeline_of(transformers, folder)
    return [pipeline(Image.fromarray(image))[0][0] for image in images]


def test_a_hub_model_sees_its_own_crop_or_the_whole_picture(transformers, embedded, pictures, samples_of):
    name, samples = "microsoft/resnet-50", samples_of(pictures(1, 150, 260, 3))
    pipeline, picture = (
        pipeline_of(transformers, name),
        Image.fromarray(samples.store[0]),
    )
    np.testing.assert_allclose(embedded(name, samples)[0], np.ravel(pipeline(picture, pool=True)), atol=1e-3)
    pipeline.image_processor.do_resize = False
    expected = np.ravel(pipeline(picture.resize((224, 224), Image.Resampling.BICUBIC), pool=True))
    np.testing.assert_allclose(embedded(name, samples, crop="none")[0], expected, atol=1e-3)


def test_a_timm_model_equals_what_timm_gives(embedded, pictures, samples_of):
    timm = pytest.importorskip(
        "timm", reason="needs timm, and a torchvision that suits the installed PyTorch"
    )
    name, samples = "timm/resnet18.a1_in1k", samples_of(pictures(1, 150, 260, 3))
    network, picture = (
        timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0),
        Image.fromarray(samples.store[0]),
    )
    data = timm.data.resolve_model_data_config(network)
    for crop, changes in (("centre", {}), ("none", {"crop_mode": "squash", "crop_pct": 1.0})):
        expected = network.eval()(timm.data.create_transform(**data | changes)(picture)[None]).detach()
        np.testing.assert_allclose(embedded(name, samples, crop=crop), expected, atol=1e-4)


def test_a_timm_model_without_timm_gives_the_command(transformers, embedded, samples, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(ImgclsError, match=r'needs timm\. .*pip install "\.\[embed\]"'):
        embedded("timm/resnet18.a1_in1k", samples, size=64)


def test_tf32_is_off_for_a_while_and_then_as_it_was(transformers):
    import torch

    from imgcls.features.embedding.torch_backbone import _without_tf32

    with _without_tf32():
        assert not torch.backends.cudnn.allow_tf32
        assert not torch.backends.cuda.matmul.allow_tf32
    assert torch.backends.cudnn.allow_tf32


def test_the_hubs_client_is_used_with_its_telemetry_off(transformers, monkeypatch):
    import huggingface_hub

    def download(*_, **__):
        raise OSError(f"sent {huggingface_hub.utils.build_hf_headers()['user-agent']}")

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(ImgclsError, match="sent") as caught:
        Embedding(model="some/model").require_available()
    assert "torch" not in str(caught.value)  # with telemetry, it tells of the installed packages


def test_a_pooler_that_was_never_trained_is_not_used(transformers, folder, samples, embedded):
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
def test_other_architectures_give_their_usual_vector(
    transformers, folder, samples, kind, options, vector, embedded
):
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **options)).eval()
    model.save_pretrained(folder)
    model.config.mask_ratio = 0.0
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    output = getattr(model, "vision_model", model)(**processor(samples.store[0], return_tensors="pt"))
    np.testing.assert_allclose(embedded(folder, samples)[0], vector(output).detach(), atol=1e-4)


def test_a_thin_strip_is_cut_to_its_middle(folder, pictures, samples_of, embedded):
    strip = pictures(1, 2, 200_000, 3)
    expected = embedded(folder, samples_of(strip[:, :, 100_000 - 32 : 100_000 + 32]))
    np.testing.assert_array_equal(embedded(folder, samples_of(strip)), expected)


def test_threads_change_nothing_and_are_left_as_they_were(folder, samples, monkeypatch, tmp_path, embedded):
    import torch

    before, results = torch.get_num_threads(), []
    for threads in "13":
        monkeypatch.setenv("IMGCLS_THREADS", threads)
        monkeypatch.setenv("IMGCLS_CACHE_DIR", str(tmp_path / threads))
        results.append(embedded(folder, samples))
    np.testing.assert_array_equal(*results)
    assert torch.get_num_threads() == before


def test_pickled_weights_are_refused(folder, samples, embedded):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(SettingError, match=r"has no model\.safetensors"):
        embedded(folder, samples)


def test_a_config_cannot_point_at_a_pickle_or_a_hub_kernel(folder, samples, embedded, write_json):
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
def test_a_models_own_code_is_never_run(folder, samples, tmp_path, file, changes, embedded, write_json):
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
def test_a_model_that_does_not_add_up_is_refused(folder, samples, changes, message, embedded, write_json):
    write_json(folder / "config.json", **changes)
    with pytest.raises(SettingError, match=message):
        embedded(folder, samples)


def test_preprocessing_that_the_network_cannot_take_is_refused(folder, samples, embedded, write_json):
    write_json(folder / "preprocessor_config.json", crop_size=24)
    with pytest.raises(SettingError, match="cannot be used"):
        embedded(folder, samples)


def test_a_folder_that_is_not_there_is_named(transformers, samples, tmp_path, embedded):
    with pytest.raises(SettingError, match=r"there is no folder .*nowhere"):
        embedded(tmp_path / "nowhere", samples)


def test_a_name_that_the_hub_cannot_have_is_named(transformers, samples, embedded):
    with pytest.raises(ImgclsError, match="a/b/c is not a folder, and could not be fetched"):
        embedded("a/b/c", samples)


def test_without_the_extra_the_error_gives_the_command(samples, monkeypatch, embedded):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImgclsError, match=r'pip install "\.\[embed\]"'):
        embedded("microsoft/resnet-50", samples)


def test_pytorch_is_not_imported_while_every_image_is_cached(folder, samples, tmp_path, embedded):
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
