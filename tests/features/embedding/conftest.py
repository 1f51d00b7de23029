import json
from importlib.util import find_spec

import numpy as np
import pytest

from imgcls.features.embedding import Embedding


@pytest.fixture
def transformers(missing):
    if not find_spec("transformers"):
        missing("the `embed` extra is not installed")
    import transformers

    return transformers


@pytest.fixture
def samples(pictures, samples_of):
    return samples_of(pictures(12, 20, 24, 3))


@pytest.fixture(scope="session")
def embedded():
    def embed(model, samples, **settings):
        feature = Embedding(model=str(model), **settings)
        state = feature.fit(samples, np.random.default_rng(0))
        vectors = feature.extract(state, samples)
        assert vectors.dtype == np.float32
        assert vectors.shape == (len(samples), feature.width(state, samples.shape))
        return vectors

    return embed


@pytest.fixture(scope="session")
def write_json():
    def write(path, **changes):
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))

    return write
