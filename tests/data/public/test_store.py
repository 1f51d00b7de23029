import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

from imgcls.core.errors import ImgclsError, SettingError
from imgcls.data.load import load_labelled
from imgcls.data.public.store import public_path
from imgcls.data.settings import DataSettings
from tests.data.samples import load


def test_digits_are_rescaled_and_test_on_their_last_360_rows():
    dataset, original = load("digits"), load_digits()
    assert np.abs(dataset.samples.store[..., 0] - original.images * 255 / 16).max() <= 0.5
    assert dataset.labels.tolist() == original.target.tolist()
    assert (dataset.train.tolist(), dataset.test.tolist()) == (list(range(1437)), list(range(1437, 1797)))
    assert dataset.name_of(1440) == "test/3"


def test_counts_mean_the_first_rows():
    dataset = load("digits", train=100, validation=20, test=5)
    assert dataset.train.tolist() == list(range(100))
    assert dataset.validation.tolist() == list(range(100, 120))
    assert dataset.test.tolist() == list(range(1437, 1442))
    assert load("digits", validation=37).validation.tolist() == list(range(1400, 1437))


@pytest.mark.parametrize(
    ("counts", "key"),
    [
        ({"train": 1438}, "data.train"),
        ({"train": 1400, "validation": 38}, "data.train"),
        ({"validation": 1437}, "data.validation"),
        ({"test": 361}, "data.test"),
    ],
)
def test_counts_that_do_not_fit(counts, key):
    with pytest.raises(SettingError) as caught:
        load("digits", **counts)
    assert caught.value.key == key


def test_a_damaged_copy_of_digits_heals(cold_cache):
    before = load("digits").fingerprint
    with public_path("digits").open("rb+") as file:
        file.write(b"\x01" * 64)
    assert (load("digits").fingerprint, load("digits").samples.store[0, 0, 0, 0]) == (before, 0)


def test_a_cached_set_loads_without_the_heavy_libraries():
    load("digits")
    script = (
        "import sys; from imgcls.data.load import DataSettings, load_dataset;"
        "load_dataset(DataSettings(source='digits'));"
        "print({'PIL', 'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_public_set_can_score_a_run_of_another_shape():
    dataset = load_labelled(DataSettings(source="digits"), (16, 16, 3))
    assert dataset.samples.select(dataset.test).read().shape == (360, 16, 16, 3)
    assert dataset.labels[dataset.test].tolist() == load_digits().target[-360:].tolist()
    assert dataset.name_of(dataset.test[0]) == "test/0"
    with pytest.raises(ImgclsError, match="feature vectors of length 64"):
        load_labelled(DataSettings(source="digits"), (64,))


def test_cifar10(cifar10):
    assert cifar10.samples.store.shape == (60000, 32, 32, 3)
    assert [cifar10.classes[label] for label in cifar10.labels[[0, 1, 50000]]] == ["frog", "truck", "cat"]
    assert cifar10.samples.store[0, 0, :2].tolist() == [[59, 62, 63], [43, 46, 45]]
    assert len(set(cifar10.samples.ids.tolist())) == 60000
