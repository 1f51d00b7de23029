import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from imgcls.core.errors import ImgclsError
from imgcls.features.embedding import Embedding, published
from imgcls.features.embedding.published import PUBLISHED, Published
from tests.backbones import tiny_dinov2

NAME = "someone/tiny"


@pytest.fixture
def hub(tmp_path, cold_cache, monkeypatch):
    """A hub on this machine with one small model, and empty caches."""
    (parent := tmp_path / "hub" / NAME / "resolve").mkdir(parents=True)
    weights, asked = tiny_dinov2(parent / "abc") / "model.safetensors", []
    data = weights.read_bytes()
    monkeypatch.setitem(PUBLISHED, NAME, Published(NAME, "abc", hashlib.sha256(data).hexdigest(), len(data)))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path.rpartition("/")[2])

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "hub")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "theirs"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield SimpleNamespace(weights=weights, asked=asked)
        server.shutdown()


def test_the_weights_come_once_with_their_size_shown(hub, embedded, samples, capsys, monkeypatch):
    Embedding(model=NAME).require_available()
    assert "model.safetensors" not in hub.asked
    np.testing.assert_array_equal(
        embedded(NAME, samples, size=28), embedded(hub.weights.parent, samples, size=28)
    )
    assert f"Downloading {NAME} (1 MB)" in capsys.readouterr().err
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    Embedding(model=NAME, size=42).require_available()
    embedded(NAME, samples, size=42)
    assert hub.asked.count("model.safetensors") == 1


def test_other_bytes_than_the_published_are_refused_and_not_kept(hub, embedded, samples, cold_cache):
    tiny_dinov2(hub.weights.parent, seed=1)
    with pytest.raises(ImgclsError, match="not the published one"):
        embedded(NAME, samples)
    assert not list(cold_cache.rglob("*.safetensors"))


@pytest.mark.parametrize("whole", [True, False])
def test_a_whole_copy_in_the_cache_of_hugging_face_spares_the_download(
    hub, embedded, samples, tmp_path, whole
):
    (snapshots := tmp_path / "theirs/models--someone--tiny/snapshots").mkdir(parents=True)
    tiny_dinov2(snapshots / "abc", seed=0 if whole else 1)
    embedded(NAME, samples, size=28)
    assert (hub.asked == []) == whole


def test_offline_nothing_is_asked_and_the_remedy_is_given(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ImgclsError, match=r"HF_HUB_OFFLINE is set\. Try again online, or save http"):
        Embedding(model=NAME).require_available()
    assert hub.asked == []


@pytest.mark.parametrize(("listening", "reason"), [(False, "refused"), (True, "no answer in")])
def test_a_hub_that_refuses_or_stays_silent_is_given_up(hub, monkeypatch, listening, reason):
    monkeypatch.setattr(published, "_SECONDS_TO_ANSWER", 0.3 if listening else 30)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{dead.getsockname()[1]}")
        with pytest.raises(ImgclsError, match=f"cannot be reached .*{reason}"):
            Embedding(model=NAME).require_available()
