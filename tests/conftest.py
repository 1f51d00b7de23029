import os

import pytest

from imgcls.cache import cache_dir

USERS_CACHE = cache_dir()


@pytest.fixture(autouse=True, scope="session")
def scratch_cache(tmp_path_factory):
    """Tests share one cache of their own, and leave the user's as it is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMGCLS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IMGCLS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def missing():
    """Call with the reason when a test lacks what it needs: it skips, or fails where all must run."""
    return pytest.fail if os.environ.get("IMGCLS_TEST_ALL") else pytest.skip
