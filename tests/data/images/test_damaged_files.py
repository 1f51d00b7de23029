"""Damaged input gives a result or an ImgclsError, never another exception."""

import io
import os
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from imgcls.core.errors import ImgclsError
from imgcls.data import changes
from imgcls.data.images.decoding import decode
from imgcls.data.public.catalogue import Mirror
from imgcls.data.public.unpack import unpack
from tests.data.samples import Tiny, encoded, folder_of, load, mutated, noise, scene, tar_of, write

ROUNDS = int(os.environ.get("IMGCLS_FUZZ_ROUNDS", "100"))


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(changes, "_outwait_clock_tick", lambda _: None)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def count_refusals(attempt):
    rng, refused = np.random.default_rng(0), 0
    for number in range(ROUNDS):
        try:
            attempt(rng, number)
        except ImgclsError:
            refused += 1
    return refused


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        ("cifar10", Tiny.cifar10()),
        ("cifar10", Tiny.cifar10_pickled()),
        ("cifar10", Tiny.cifar10_pickled(protocol=5)),
        ("cifar10", {"set.tar.gz": tar_of(Tiny.cifar10())}),
        ("cifar100", Tiny.cifar100()),
        ("idx", Tiny.idx()),
        ("idx", Tiny.idx_gz()),
    ],
)
def test_public_formats(tmp_path, layout, files):
    known = Tiny.known(layout, [Mirror("", ("set.tar.gz",))])  # no sums, so the damage reaches the parsers
    assert np.array_equal(unpack(known, folder_of(files, tmp_path)).labels, Tiny.labels)

    def attempt(rng, _):
        name = list(files)[rng.integers(len(files))]
        copy = unpack(known, folder_of(files | {name: mutated(files[name], rng)}, tmp_path))
        assert (len(copy.images), np.bincount(copy.labels).tolist()) == (24, [12, 12])

    assert count_refusals(attempt) > 0


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM"])
def test_image_files(kind, monkeypatch):
    monkeypatch.setattr("imgcls.data.images.formats.MAX_PIXELS", 10**6)  # a damaged header may claim any size
    data = encoded(scene(0, (16, 12)), kind)

    def attempt(rng, _):
        assert len(decode(mutated(data, rng), (8, 8, 3)).pixels) == 192

    assert count_refusals(attempt) > 0


def test_manifests(tmp_path):
    write(tmp_path, "1.png", "2.png", "3.png")
    text = 'Title\npath,label,split,group\n1.png,a,train,p\n"2.png",b,train,\n3.png,a,test,q\n'
    pieces = ['"', ",", ";", "\t", "\n", "\r", "\0", "\\", "/", "..", "é" * 200, "\ufeff", " ", "C:", "~", ""]

    def attempt(rng, _):
        damaged = text
        for place in rng.integers(len(text), size=rng.integers(1, 4)):
            damaged = damaged[:place] + pieces[rng.integers(len(pieces))] + damaged[place + rng.integers(3) :]
        (tmp_path / "list.csv").write_bytes(damaged.encode())
        dataset = load(tmp_path / "list.csv", skip_unreadable=True)
        assert len(dataset.labels) == len(dataset.samples) <= 3

    assert 0 < count_refusals(attempt) < ROUNDS


@pytest.mark.parametrize("damage", ["stored", "compressed", "member"])
def test_npz_files(tmp_path, damage):
    images, packed = noise(0, (6, 4, 4, 3)), io.BytesIO()
    (np.savez_compressed if damage == "compressed" else np.savez)(packed, x=images, y=np.arange(6) % 2)

    def attempt(rng, number):
        path = tmp_path / f"{number}.npz"
        if damage != "member":
            path.write_bytes(mutated(packed.getvalue(), rng))
            assert np.array_equal(load(path).samples.store, images)
            return
        with zipfile.ZipFile(packed) as whole, zipfile.ZipFile(path, "w") as copy:
            for place, name in enumerate(whole.namelist()):
                copy.writestr(
                    name, mutated(whole.read(name), rng) if place == number % 2 else whole.read(name)
                )
        dataset = load(path)
        assert len(dataset.labels) == len(dataset.samples)

    assert count_refusals(attempt) > 0


def any_array(most_axes):
    shapes = arrays.array_shapes(min_dims=0, max_dims=most_axes, min_side=0, max_side=4)
    types = (
        arrays.scalar_dtypes()
        | arrays.unicode_string_dtypes(max_len=3)
        | arrays.byte_string_dtypes(max_len=3)
    )
    return arrays.arrays(types, shapes | shapes.map(lambda shape: (4, *shape[1:])))


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=ROUNDS)
@given(st.sampled_from(["x", "y", "groups", "split", "classes", "x_test"]), any_array(5))
def test_npz_with_any_array(tmp_path_factory, name, array):
    path = tmp_path_factory.mktemp("npz") / "set.npz"
    np.savez(path, **{"x": np.eye(4), "y": [0, 1, 0, 1], name: array})
    with suppress(ImgclsError):
        dataset = load(path)
        assert len(dataset.labels) == len(dataset.samples) == len(dataset.groups)
