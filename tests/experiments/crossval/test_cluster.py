"""A real Dask scheduler and two worker processes on loopback, which share no folder with the client."""

import json
import os
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import imgcls
from imgcls.experiments.crossval import executors
from tests.helpers import PLUGIN, noisy_images, start, write_classes

CONFIG = """
data: {source: pets, image_size: 16}
augment: flip
model: knn
crossval:
  grid:
    features: [[pixels], [hog], [{type: patches, filters: 16}, hue_histogram]]
    model.type: [knn, ridge, softmax]
    model.metric: [l1, l2]
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def needs_dask(missing):
    if not find_spec("distributed"):
        missing('Dask is not installed: pip install ".[cluster]"')


@pytest.fixture
def cluster(needs_dask, tmp_path):
    from distributed import Client

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"

    def dask(name, *arguments):
        (home := tmp_path / name).mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"IMGCLS_CACHE_DIR": str(home), "DASK_TEMPORARY_DIRECTORY": str(home)}
        command = [sys.executable, "-m", "dask", *arguments, *local]
        return subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)

    scheduler = dask("scheduler", "scheduler", "--port", str(port))
    workers = [dask(name, "worker", address, "--no-nanny", "--nthreads", "1") for name in ("one", "two")]
    try:
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers, scheduler
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


def test_a_sweep_survives_a_killed_worker_and_equals_the_local_one(cluster, cli, tmp_path):
    address, workers, _ = cluster
    write_classes(tmp_path / "pets", ["a", "b", "c"], 40, noise=250)
    Path("a.yaml").write_text(CONFIG)
    process = start("crossval", "a.yaml", "--scheduler", address, "--out", "remote", "--json")
    while process.poll() is None and len(list(Path("remote").glob("sweep/*.npz"))) < 3:
        time.sleep(0.005)
    Path("pets").rename("away")
    assert len(list(Path("remote").glob("sweep/*.npz"))) in range(3, 55), process.communicate()
    workers[0].kill()
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    Path("away").rename("pets")
    assert json.loads(output)["candidates"] == imgcls.crossval("a.yaml")["candidates"]


def test_the_net_weights_groups_and_plugins_give_the_local_results_until_the_scheduler_dies(cluster, cli):
    address, _, scheduler = cluster
    labels = np.repeat([0, 1], [48, 16])
    np.savez("a.npz", x=noisy_images(labels, size=8, noise=250), y=labels, groups=np.arange(64) // 2)
    Path("mine.py").write_text(PLUGIN)
    Path("a.yaml").write_text("data: a.npz\nmodel: centroid\ncrossval: {folds: 2}\n")
    grid = "crossval.grid={model.type: [centroid, l1_mine, ridge, convnet], model.epochs: [1]}"
    command = ["crossval", "a.yaml", "--plugin", "mine.py", "--json"]
    outputs = [
        start(*command, "--set", grid, *where).communicate(timeout=600)
        for where in ([], ["--scheduler", address])
    ]
    local, remote = (json.loads(output) for output, _ in outputs)
    assert (local["metric"], local["candidates"]) == ("balanced_accuracy", remote["candidates"])

    grid = "crossval.grid={model.type: [l1_mine], model.k: [" + ", ".join(map(str, range(1, 20))) + "]}"
    process = start(
        "crossval",
        "digits",
        *command[2:],
        "--set",
        grid,
        "--set",
        "crossval.folds=200",
        "--scheduler",
        address,
        "--out",
        "lost",
    )
    while process.poll() is None and not list(Path("lost").glob("sweep/*.npz")):
        time.sleep(0.005)
    scheduler.kill()
    errors = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in errors) == (1, False), errors
    assert "The cluster lost the sweep" in errors


def test_an_address_with_no_scheduler_is_a_clear_error(needs_dask, cli, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.3)
    result = cli("crossval", "digits", "--scheduler", f"tcp://127.0.0.1:{free_port()}", status=1)
    assert "No Dask scheduler answers" in result.stderr
    assert not Path("runs").exists()
