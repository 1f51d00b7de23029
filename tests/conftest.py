import json
import os
import shutil

import pytest
from click.testing import CliRunner

from imgcls.cli import cli as commands
from imgcls.data.load import load_dataset
from imgcls.data.public.store import public_path
from imgcls.data.settings import DataSettings
from imgcls.support.cache import cache_dir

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


@pytest.fixture
def cifar10(missing):
    """The real CIFAR-10, lent from the user's cache to the tests' own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMGCLS_CACHE_DIR", str(USERS_CACHE))
        downloaded = public_path("cifar10")
    if not downloaded.exists():
        missing("CIFAR-10 is not in the cache: run `make download`")
    if not (lent := public_path("cifar10")).exists():
        lent.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(downloaded, lent)
    return load_dataset(DataSettings(source="cifar10"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, checks its exit status, and returns Click's result."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(commands, [str(word) for word in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def cli_json(cli):
    return lambda *arguments, status=0: json.loads(cli(*arguments, "--json", status=status).stdout)
