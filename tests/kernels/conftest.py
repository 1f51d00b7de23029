import os

import pytest


@pytest.fixture
def kernels_apart(request, cache):
    """An environment that keeps this test's kernels to itself: their names omit the sizes that it sets."""
    return os.environ | {"NUMBA_CACHE_DIR": str(cache.mkdir(request.node.name))}
