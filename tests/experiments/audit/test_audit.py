import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from imgcls.experiments.audit import audit
from tests.data.samples import load, noise, scene, write
from tests.helpers import noisy_images, write_classes


def found(source):
    problems = audit(str(source), embeddings=False).as_dict()["problems"]
    return [(problem["kind"], problem["paths"]) for problem in problems]


def saved(folder, images, labels, **arrays):
    np.savez(folder / "set.npz", x=images, y=labels, **arrays)
    return folder / "set.npz"


@pytest.mark.parametrize(("count", "grain"), [(3, 60), (4, 5), (10, 3), (10, 60), (40, 20)])
def test_a_clean_set_passes_however_alike_its_classes_members_are(tmp_path, count, grain):
    assert found(write_classes(tmp_path, ["a", "b", "c"], count, noise=grain)) == []


def test_digits_pass():
    assert found("digits") == []


def test_counts_and_sizes(tmp_path):
    write(tmp_path, "train/a/1.png", "train/b/1.png", "train/b/2.png", "test/b/1.png")
    scene(0, (50, 20)).save(tmp_path / "train" / "a" / "wide.jpg")
    result = json.loads(json.dumps(audit(str(tmp_path), embeddings=False).as_dict()))
    assert result["classes"] == [
        {"name": "a", "total": 2, "train": 2, "validation": 0, "test": 0},
        {"name": "b", "total": 3, "train": 2, "validation": 0, "test": 1},
    ]
    assert result["sizes"] == [
        {"width": 32, "height": 32, "count": 4},
        {"width": 50, "height": 20, "count": 1},
    ]
    assert (result["problems"], result["notes"][0]) == ([], "Fewer training images than 5 folds: a, b.")


def test_each_planted_problem_is_found_with_its_paths(tmp_path):
    train = write_classes(tmp_path / "train", ["ant", "bee"], 12, size=32)
    test = write_classes(tmp_path / "test", {"ant": 0, "Bee": 1}, 1, seed=1, size=32)
    (train / "ant" / "broken.png").write_text("no")
    write(tmp_path, "train/loose.png")
    Image.open(train / "ant" / "0-1.png").save(train / "ant" / "copy.bmp")
    shutil.copy(train / "ant" / "0-2.png", test / "ant" / "leak.png")
    shutil.copy(train / "ant" / "0-3.png", train / "bee" / "both.png")
    ImageEnhance.Brightness(Image.open(train / "bee" / "0-4.png")).enhance(0.9).save(
        train / "bee" / "dim.jpg"
    )
    Image.fromarray(noisy_images([0], seed=7, size=32, noise=30)[0]).save(train / "bee" / "wrong.png")
    Image.new("RGB", (50, 40), (200, 30, 30)).save(train / "ant" / "red.jpg")
    leak, both = ["test/ant/leak.png", "train/ant/0-2.png"], ["train/ant/0-3.png", "train/bee/both.png"]
    assert sorted(found(tmp_path)) == [
        ("blank", ["train/ant/red.jpg"]),
        ("conflicting_labels", both),
        ("duplicate", leak),
        ("duplicate", ["train/ant/0-1.png", "train/ant/copy.bmp"]),
        ("duplicate", both),
        ("leak", leak),
        ("likely_wrong_label", ["train/bee/both.png"]),
        ("likely_wrong_label", ["train/bee/wrong.png"]),
        ("near_duplicate", ["train/bee/0-4.png", "train/bee/dim.jpg"]),
        ("similar_class_names", ["test/Bee/1-0.png", "train/bee/0-0.png"]),
        ("unlabelled", ["train/loose.png"]),
        ("unreadable", ["train/ant/broken.png"]),
        ("untrained_class", ["test/Bee/1-0.png"]),
    ]


def test_a_group_in_two_splits_is_a_leak_in_vectors_too(tmp_path):
    path = saved(tmp_path, np.eye(4), [0, 1, 0, 1], groups=list("pqrp"), split=["train"] * 3 + ["test"])
    assert found(path) == [("leak", ["x/0", "x/3"])]


def test_a_long_run_of_video_frames_is_one_finding(tmp_path):
    scenes = np.array([scene(seed, (32, 32)) for seed in range(200)])
    frames = (scenes[0] + noise(0, (30, 32, 32, 3)).astype(int) % 5).clip(0, 255).astype(np.uint8)
    path = saved(tmp_path, np.concatenate([frames, scenes[1:]]), np.arange(229) // 120)
    assert found(path) == [("near_duplicate", [f"x/{row}" for row in range(30)])]


@pytest.mark.parametrize("paths", [["a/1.png", "b/1.png"], ["a/1.png", "a/2.png", "b/1.png"]])
def test_tiny_sets(tmp_path, paths):
    assert found(write(tmp_path, *paths)) == []


def test_a_set_with_nothing_readable(tmp_path):
    (write(tmp_path, "a/1.png") / "a" / "1.png").write_bytes(b"")
    assert found(tmp_path) == [("too_few_classes", []), ("unreadable", ["a/1.png"])]


def test_one_class_is_a_problem(tmp_path):
    assert found(write(tmp_path, "a/1.png", "a/2.png")) == [("too_few_classes", [])]


@pytest.mark.parametrize("flat", [False, True])
def test_labels_changed_in_digits_are_found_and_few_others(tmp_path, flat):
    digits, rng = load("digits"), np.random.default_rng(0)
    labels, changed = digits.labels.copy(), rng.choice(1797, 50, replace=False)
    labels[changed] = (labels[changed] + rng.integers(1, 10, 50)) % 10
    images = digits.samples.store.reshape(1797, -1) if flat else digits.samples.store
    flagged = {int(paths[0][2:]) for kind, paths in found(saved(tmp_path, images, labels)) if "wrong" in kind}
    assert len(flagged & set(changed.tolist())) >= 35
    assert len(flagged - set(changed.tolist())) <= 2


def test_retouched_photographs_are_found_and_hard_ones_are_not_called_wrong(tmp_path, cifar10):
    originals = [Image.fromarray(image) for image in cifar10.samples.store[:400]]
    copies = [
        ImageEnhance.Contrast(originals[0]).enhance(1.3),
        originals[1].convert("L").convert("RGB"),
        originals[2].resize((20, 20)).resize((32, 32)),
        originals[3].resize((128, 128)).crop((2, 2, 128, 128)).resize((32, 32)),
    ]
    path = saved(tmp_path, np.array([*originals, *copies]), cifar10.labels[[*range(400), *range(4)]])
    assert found(path) == [("near_duplicate", [f"x/{row}", f"x/{400 + row}"]) for row in range(4)]
