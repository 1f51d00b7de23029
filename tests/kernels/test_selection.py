import numpy as np
import pytest

from imgcls.kernels.selection import top_classes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 10, 300, 301])
def test_top_classes_begin_a_stable_sort(k, dtype):
    scores = np.random.default_rng(0).choice([-np.inf, -2.5, 0, 0.25, 1, np.inf], (700, 300)).astype(dtype)
    before = scores.copy()
    np.testing.assert_array_equal(top_classes(scores, k), np.argsort(-before, kind="stable")[:, :k])
    np.testing.assert_array_equal(scores, before)
