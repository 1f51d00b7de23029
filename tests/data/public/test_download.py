import gzip
import hashlib
import os
import pickle
import shutil
import ssl
import subprocess
import sys
import threading
import time
from collections import defaultdict
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from imgcls.core.errors import ConfigError, ImgclsError
from imgcls.data.public import transfer
from imgcls.data.public.catalogue import CATALOGUE, CIFAR10_BATCHES, Mirror
from imgcls.data.public.download import download, is_verified
from tests.data.samples import Tiny, folder_of, load, sha256_of, tar_of

ARCHIVE = "cifar-10-binary.tar.gz"
PACKED = tar_of(Tiny.cifar10())
PACKED_100 = tar_of(Tiny.cifar100(), "cifar-100-binary/")

PICKLED_100 = {
    "train": Tiny.pickled(range(20), "fine_labels", coarse_labels=[19] * 20),
    "test": Tiny.pickled(range(20, 24), "fine_labels"),
    "meta": pickle.dumps({"fine_label_names": ["apple", "bee"], "coarse_label_names": ["all"]}),
}


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`. Each request for a path first uses up one of `server.faults[path]`."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        fault = self.server.faults[self.path].pop(0) if self.server.faults[self.path] else ""
        body = self.server.files.get(self.path)
        if fault.startswith("to "):
            return self.answer(302, b"", Location=fault[3:])
        if fault.startswith("wait "):
            return self.answer(429, b"", **{"Retry-After": fault[5:]})
        if fault == "web page":
            return self.answer(200, b"<!DOCTYPE html><p>Please log in</p>")
        if fault.isdecimal() or body is None:
            return self.answer(int(fault or 404), b"no")
        status, headers = 200, {}
        if self.headers["Range"] and "ignore range" not in fault:
            start = int(self.headers["Range"][6:-1])
            if start >= len(body):
                return self.answer(416, b"", **{"Content-Range": f"bytes */{len(body)}"})
            headers = {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
            status, body = 206, body[start:]
        self.answer(status, body, sent=5000 if "cut" in fault else None, **headers)
        if "stall" in fault:
            self.server.finished.wait(5)
        return None

    def answer(self, status, body, sent=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, cold_cache):
    """A loopback server, and a catalogue of tiny sets whose every mirror is on it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.faults, running.requests = {}, defaultdict(list), []
        running.url, running.finished = f"http://127.0.0.1:{running.server_port}", threading.Event()
        threading.Thread(target=running.serve_forever, args=(0.002,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(transfer, "RETRY_PAUSES", (0, 0))

        def mirrors(*file_sets):
            return [Mirror(f"{running.url}/{n}/", tuple(files)) for n, files in enumerate(file_sets)]

        batch_sums = dict(zip(CIFAR10_BATCHES, sha256_of(Tiny.cifar10()).values(), strict=True))
        md5 = {name: f"md5:{hashlib.md5(data).hexdigest()}" for name, data in Tiny.idx_gz().items()}
        hundred = {"cifar-100-binary.tar.gz": f"sha256:{hashlib.sha256(PACKED_100).hexdigest()}"}
        tiny = {
            "cifar10": Tiny.known(
                "cifar10", mirrors([ARCHIVE], ["cifar-10-python.tar.gz"]), content_sums=batch_sums
            ),
            "cifar100": Tiny.known(
                "cifar100", mirrors(hundred, ["cifar-100-python.tar.gz"]), published_sums=hundred
            ),
            "mnist": Tiny.known("idx", mirrors(md5), published_sums=md5),
            "fashion-mnist": Tiny.known("idx", mirrors(md5), content_sums=sha256_of(Tiny.idx())),
        }
        for name in CATALOGUE:
            monkeypatch.setitem(CATALOGUE, name, tiny[name])
        running.files[f"/0/{ARCHIVE}"] = PACKED
        yield running
        running.finished.set()
        running.shutdown()


def assert_whole(name="cifar10"):
    dataset = load(name)
    assert np.array_equal(dataset.samples.store, Tiny.grey if "mnist" in name else Tiny.images)
    assert dataset.labels.tolist() == Tiny.labels.tolist()
    assert (dataset.classes, dataset.test.tolist()) == (("apple", "bee"), [20, 21, 22, 23])


def assert_refused(name, source, message):
    with pytest.raises(ImgclsError, match=message):
        download(name, source and str(source))
    with pytest.raises(ImgclsError, match=f"not downloaded.*`imgcls download {name}`"):
        load(name)


def test_downloads_once_and_leaves_nothing_behind(server, cold_cache):
    path = download("cifar10")
    assert download("cifar10") == path
    assert len(server.requests) == 1
    assert {file.stem for file in cold_cache.rglob("*") if file.is_file()} == {"cifar10"}
    assert_whole()


def test_a_cut_transfer_resumes_through_a_redirect(server):
    server.faults[f"/0/{ARCHIVE}"] = ["to /moved"] * 5
    server.files["/moved"], server.faults["/moved"] = PACKED, ["cut"] * 4
    download("cifar10")
    ranges = [asked for path, asked in server.requests if path == "/moved"]
    assert ranges == [None, "bytes=5000-", "bytes=10000-", "bytes=15000-", "bytes=20000-"]
    assert_whole()


@pytest.mark.parametrize(
    "faults", [["cut", "ignore range"], ["503", "429"], ["cut and stall"], ["cut", "416"]]
)
def test_passing_faults_are_survived_on_the_same_mirror(server, monkeypatch, faults):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.3)
    server.faults[f"/0/{ARCHIVE}"] = list(faults)
    download("cifar10")
    assert {path for path, _ in server.requests} == {f"/0/{ARCHIVE}"}
    assert_whole()


@pytest.mark.parametrize("fault", ["web page", "404", "500", "cut, ignore range", f"to /0/{ARCHIVE}"])
def test_the_next_mirror_follows_a_lasting_fault(server, fault):
    server.faults[f"/0/{ARCHIVE}"] = [fault] * 100
    server.files["/1/cifar-10-python.tar.gz"] = tar_of(Tiny.cifar10_pickled(), "cifar-10-batches-py/")
    download("cifar10")
    assert_whole()


def test_one_error_says_what_each_mirror_did(server):
    server.faults[f"/0/{ARCHIVE}"] = ["web page"]
    assert_refused("cifar10", None, r"(?s)binary.tar.gz: .*web page.*python.tar.gz: .*404.*--from")


@pytest.mark.parametrize("spoil", [False, True])
def test_the_next_command_resumes_and_recovers_from_a_spoilt_part(server, cold_cache, spoil):
    server.faults[f"/0/{ARCHIVE}"] = ["cut", "500", "500", "500"]
    assert_refused("cifar10", None, "500")
    if spoil:
        next((cold_cache / "downloads").iterdir()).write_bytes(bytes(5000))
    server.requests.clear()
    download("cifar10")
    assert [asked for _, asked in server.requests] == ["bytes=5000-", None][: 1 + spoil]
    assert_whole()


def test_one_wrong_pixel_keeps_a_copy_out_of_the_cache(server, tmp_path):
    files = Tiny.cifar10()
    files["data_batch_3.bin"] = files["data_batch_3.bin"][:-1] + bytes([files["data_batch_3.bin"][-1] ^ 1])
    server.files[f"/0/{ARCHIVE}"] = tar_of(files)
    for source in (None, folder_of(files, tmp_path / "copy")):
        assert_refused("cifar10", source, "data_batch_3.bin is wrong.*SHA-256")


@pytest.mark.parametrize("address", ["/0", "/0/", f"/0/{ARCHIVE}", "/get?id=7", "/latest"])
def test_from_a_url(server, address):
    if not address.startswith("/0"):
        server.files = {address: PACKED}
    download("cifar10", server.url + address)
    assert_whole()


@pytest.mark.parametrize("given", ["renamed.tgz", "unpacked/batches", "unpacked", "archives"])
@pytest.mark.parametrize("files", [Tiny.cifar10(), Tiny.cifar10_pickled()], ids=["binary", "python"])
def test_from_an_archive_or_a_folder(server, tmp_path, files, given):
    folder_of({"renamed.tgz": tar_of(files)}, tmp_path)
    folder_of({ARCHIVE: tar_of(files)}, tmp_path / "archives")
    folder_of(files, tmp_path / "unpacked" / "batches")
    download("cifar10", str(tmp_path / given))
    assert not server.requests
    assert_whole()


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_pickled_batches_run_no_code(tmp_path, protocol):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    files = Tiny.cifar10_pickled(protocol=protocol, trap=Trap())
    download("cifar10", str(folder_of(files, tmp_path / "copy")))
    assert not (tmp_path / "ran").exists()
    assert_whole()


def test_python_2_pickles(tmp_path):
    """The published batches hold their pixels in a BINSTRING, which Python 3 never writes."""

    def batch(rows):
        pixels, labels = Tiny.planes[rows].tobytes(), b"".join(b"K%c" % n for n in Tiny.labels[rows].tolist())
        data = b"U\x04dataq\x02T" + len(pixels).to_bytes(4, "little") + pixels
        return b"\x80\x02}q\x01(" + data + b"U\x06labelsq\x03]q\x04(" + labels + b"eu."

    files = {name: batch(slice(4 * n, 4 * n + 4)) for n, name in enumerate(CIFAR10_BATCHES)}
    assert pickle.loads(files["test_batch"], encoding="bytes")[b"labels"] == Tiny.labels[20:].tolist()
    download("cifar10", str(folder_of(files, tmp_path)))
    assert_whole()


def test_an_archive_writes_nowhere(tmp_path):
    strays = {"../../stray": b"x", str(tmp_path / "stray"): b"x"}
    folder_of({ARCHIVE: tar_of(Tiny.cifar10() | strays, folder="")}, tmp_path / "deep" / "down")
    download("cifar10", str(tmp_path / "deep" / "down" / ARCHIVE))
    assert not list(tmp_path.rglob("stray"))
    assert_whole()


def test_sources_that_are_not_the_set(tmp_path):
    folder_of({"cut.tar.gz": PACKED[:9000], "page.html": b"<p>"}, tmp_path)
    assert_refused("cifar10", tmp_path / "absent", "does not exist")
    assert_refused("cifar10", tmp_path / "cut.tar.gz", "not a whole tar archive")
    assert_refused("cifar10", tmp_path / "page.html", "not a whole tar archive")
    assert_refused("cifar10", tmp_path, "does not hold all of data_batch_1.bin")
    with pytest.raises(ConfigError, match="Choose from digits"):
        download("imagenet")


def test_a_damaged_set_asks_for_a_download_which_mends_it():
    with download("cifar10").open("rb+") as file:
        file.write(b"damage")
    with pytest.raises(ImgclsError, match=r"damaged.*`imgcls download cifar10`"):
        load("cifar10")
    download("cifar10")
    assert_whole()


@pytest.mark.parametrize("name", ["cifar100", "mnist", "fashion-mnist"])
def test_the_other_sets_from_their_mirrors(server, name, capsys):
    published = Tiny.idx_gz() | {"cifar-100-binary.tar.gz": PACKED_100}
    server.files = {f"/0/{file}": data for file, data in published.items()}
    download(name)
    assert "class counts alone" not in capsys.readouterr().err
    assert_whole(name)


def test_recompressed_files_pass_only_where_the_content_can_be_verified(tmp_path):
    folder_of(Tiny.idx_gz(level=0), tmp_path)
    download("fashion-mnist", str(tmp_path))
    assert_whole("fashion-mnist")
    assert_refused("mnist", tmp_path, "checksum differs")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("mnist", Tiny.idx()),
        ("cifar100", Tiny.cifar100()),
        ("cifar100", PICKLED_100),
    ],
)
def test_an_unpacked_copy_without_known_sums_is_taken_and_said(tmp_path, name, files, capsys):
    folder_of(files, tmp_path / "data" / "raw")
    download(name, str(tmp_path))
    assert "class counts alone" in capsys.readouterr().err
    assert not is_verified(name)
    assert_whole(name)


def test_an_unpacked_copy_of_another_set_is_refused(tmp_path):
    files = Tiny.idx()
    files["train-labels-idx1-ubyte"] = files["train-labels-idx1-ubyte"][:8] + bytes(20)
    assert_refused("mnist", folder_of(files, tmp_path), "another data set")


@pytest.mark.parametrize("vouched", [True, False])
@pytest.mark.parametrize("place", ["file", "folder", "url", "mirror"])
def test_the_python_archive_of_cifar100(server, tmp_path, monkeypatch, place, vouched):
    name, packed = "cifar-100-python.tar.gz", tar_of(PICKLED_100, "cifar-100-python/")
    sums = {file: f"md5:{hashlib.md5(data * vouched).hexdigest()}" for file, data in PICKLED_100.items()}
    monkeypatch.setitem(CATALOGUE, "cifar100", replace(CATALOGUE["cifar100"], pickle_sums=sums))
    server.files[f"/1/{name}"], folder = packed, folder_of({name: packed}, tmp_path / "copy")
    source = {"file": str(folder / name), "folder": str(folder), "url": f"{server.url}/1/{name}"}.get(place)
    if place == "mirror" and not vouched:
        assert_refused("cifar100", None, "not the published ones")
    else:
        download("cifar100", source)
        assert is_verified("cifar100") == vouched
        assert_whole("cifar100")


@pytest.mark.parametrize("name", ["mnist", "fashion-mnist"])
@pytest.mark.parametrize("others", ["FashionMNIST", "QMNIST"])
def test_a_root_with_several_sets_gives_the_one_that_was_asked_for(tmp_path, name, others):
    other = Tiny.idx()
    other["train-images-idx3-ubyte"] = other["train-images-idx3-ubyte"][:-100] + bytes(100)
    packed = {f"{file}.gz": gzip.compress(data) for file, data in other.items()}
    folder_of(other | packed, tmp_path / "root" / others / "raw")
    folder_of(Tiny.idx() | Tiny.idx_gz(), tmp_path / "root" / "MNIST" / "raw")
    download(name, str(tmp_path / "root"))
    assert is_verified(name)
    assert_whole(name)


def test_a_git_lfs_pointer_is_named(tmp_path):
    folder_of({ARCHIVE: b"version https://git-lfs.github.com/spec/v1\n"}, tmp_path / "copy")
    assert_refused("cifar10", tmp_path / "copy", "Git LFS pointer")


def test_retry_after_is_honoured_within_reason(server, monkeypatch):
    pauses = []
    monkeypatch.setattr(transfer.time, "sleep", pauses.append)
    server.faults[f"/0/{ARCHIVE}"] = [
        "wait 3600",
        "wait 7",
        f"wait {formatdate(time.time() + 60, usegmt=True)}",
    ]
    assert_refused("cifar10", None, "tried again in 3,600 s")
    download("cifar10")
    assert pauses == [7, pytest.approx(50, abs=10)]


def test_an_untrusted_certificate_is_not_retried_and_a_trusted_one_serves(
    tmp_path, monkeypatch, missing, capsys
):
    if not shutil.which("openssl") or sys.platform != "linux":
        missing("needs Linux with openssl, to make a certificate and trust it")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        secure.files, secure.faults, secure.requests = {f"/{ARCHIVE}": PACKED}, defaultdict(list), []
        threading.Thread(target=secure.serve_forever, args=(0.002,)).start()
        try:
            url = f"https://127.0.0.1:{secure.server_port}/{ARCHIVE}"
            assert_refused("cifar10", url, "certificate is not trusted .self.signed")
            assert "trying again" not in capsys.readouterr().err
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            download("cifar10", url)
        finally:
            secure.shutdown()
    assert_whole()
