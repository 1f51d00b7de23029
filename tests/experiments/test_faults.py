"""Kills, full disks, damage and crowds: the result is right or a clear error, and no finished run is lost."""

import errno
import json
import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import imgcls
from imgcls.cli import cli as commands
from imgcls.core.errors import ImgclsError
from imgcls.experiments.runs import list_runs
from imgcls.rundir import FORMAT
from tests.helpers import start, write_classes

pytestmark = pytest.mark.usefixtures("cli")


def statuses():
    return [run["status"] for run in list_runs().as_dict()["runs"]]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_twenty_runs_started_together_get_twenty_folders():
    with ThreadPoolExecutor(20) as pool:
        runs = set(pool.map(lambda _: imgcls.train("digits")["run"], range(20)))
    assert len(runs) == 20
    assert statuses() == ["finished"] * 20


def test_out_must_be_new_or_empty(cli):
    Path("empty").mkdir()
    cli("train", "digits", "--out", "empty")
    before = contents("empty")
    assert "new or empty" in cli("train", "digits", "--out", "empty", status=2).stderr
    assert contents("empty") == before


@pytest.mark.parametrize("command", [("train", "digits"), ("crossval", "digits"), ("eval",)])
def test_a_disk_that_fills_at_any_write_leaves_nothing_half_done(cli, cli_json, monkeypatch, command):
    earlier = imgcls.train("digits")["run"]
    expected = imgcls.evaluate()["correct"]
    model = contents(Path(earlier, "model"))
    for room in range(100):
        writes = iter(range(room))

        def fsync(_file, writes=writes):
            if next(writes, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            result = CliRunner().invoke(commands, command, catch_exceptions=False)
        if result.exit_code == 0:
            break
        assert result.exit_code == 1
        assert "No space left on device. Free some space" in result.stderr
        assert statuses().count("finished") == 1
        assert cli_json("eval", earlier)["correct"] == expected
    assert 3 < room < 99
    assert contents(Path(earlier, "model")) == model
    assert not list(Path("runs").rglob("*.partial"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("command", ["train", "crossval", "eval", "bench", "report", "baseline"])
def test_a_command_killed_at_random_moments_leaves_only_whole_runs(command, tmp_path):
    write_classes(tmp_path / "pets", ["a", "b"], 15)
    earlier = imgcls.train("digits")["run"]
    expected = imgcls.evaluate()["correct"]
    arguments = {"eval": [earlier], "report": [earlier], "baseline": ["pets", "--no-embeddings"]}
    rng = np.random.default_rng(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        before = set(Path("runs").rglob("*"))
        process = start(command, *arguments.get(command, ["digits"]))
        while process.poll() is None and set(Path("runs").rglob("*")) <= before:
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.02))
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert "running" not in statuses()
    assert imgcls.evaluate(earlier)["correct"] == expected
    for run in list_runs().as_dict()["runs"]:
        if run["status"] == "finished" and run["command"] != "bench":
            assert imgcls.evaluate(run["run"])["total"] > 0
        elif run["status"] == "interrupted" and run["command"] == "crossval":
            assert imgcls.crossval(resume=run["run"])["best"]["mean"] > 0.3


def test_commands_that_share_one_cold_cache_agree(cold_cache, tmp_path):
    write_classes(tmp_path / "pets", ["a", "b", "c"], 30, noise=200)
    arguments = ["--set", "data.source=pets", "--set", "features=[hog]", "--json"]
    outputs = [
        process.communicate(timeout=600)
        for process in [start("crossval", "digits", *arguments) for _ in "abc"]
    ]
    assert [errors for _, errors in outputs if "Error" in errors] == []
    first, *others = (json.loads(output)["candidates"] for output, _ in outputs)
    assert others == [first, first]


def test_any_damage_to_a_run_gives_the_right_answer_or_a_clear_error():
    whole = imgcls.crossval("digits", ["data.validation=50", "preprocessing.scale=standard"], out="whole")[
        "run"
    ]
    expected = imgcls.evaluate(whole)["correct"]
    rng, refusals = np.random.default_rng(0), 0
    for name in sorted(path.relative_to(whole) for path in contents(whole)):
        for damage in ("remove", "empty", "halve", "flip", "other"):
            shutil.rmtree("runs", ignore_errors=True)
            path = shutil.copytree(whole, Path("runs/copy")) / name
            data = bytearray(path.read_bytes())
            data[rng.integers(len(data))] ^= 0x80 if name.name == "config.yaml" else 0x04
            replacements = {
                "empty": b"",
                "halve": data[: len(data) // 2],
                "flip": data,
                "other": b'{"a": []}',
            }
            path.unlink() if damage == "remove" else path.write_bytes(replacements[damage])
            assert len(statuses()) == 1
            try:
                assert imgcls.evaluate("runs/copy")["correct"] == expected
            except ImgclsError as failure:
                assert "copy" in str(failure)
                refusals += 1
    assert refusals > 30


def test_a_run_from_a_later_version_says_to_upgrade(cli):
    path = Path(imgcls.train("digits")["run"], "run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": FORMAT + 1}))
    assert "Upgrade" in cli("eval", path.parent, status=1).stderr
