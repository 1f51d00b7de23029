import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import imgcls
from docs.references import pages
from tests.helpers import COMMAND, start


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_commands_import_only_what_they_use(cli):
    cli("crossval", "digits")
    assert not imported_by("--help") & {"numpy", "pydantic", "rich", "yaml"}
    assert not imported_by("crossval", "digits") & {"sklearn", "matplotlib", "torch", "PIL", "distributed"}


def test_version(cli):
    assert cli("--version").stdout == f"imgcls {imgcls.__version__}\n"


@pytest.mark.parametrize(("typed", "offered"), [("cross", "crossval"), ("train knn-", "knn-full")])
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"imgcls {typed}", "COMP_CWORD": str(len(typed.split()))}
    process = start(env=os.environ | words | {"_IMGCLS_COMPLETE": "bash_complete"})
    assert process.communicate()[0].split() == [f"plain,{offered}"]


@pytest.mark.parametrize(
    "arguments", [("--threads", "1", "train", "digits"), ("train", "digits", "--threads", "1")]
)
def test_threads_are_capped(cli, arguments):
    run = json.loads(start(*arguments, "--json").communicate()[0])["run"]
    assert json.loads(Path(run, "run.json").read_text())["hardware"]["threads"] == 1


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["train", "knm"], 2, "Did you mean knn?"),
        (["train", "digits", "--set", "model.k"], 2, "dotted.key=value"),
        (["train", "digits", "--set", "data.train=5000"], 2, "--set data.train"),
        (["train", "knn"], 1, "imgcls download cifar10"),
        (["train", "digits", "--set", "data.source=nowhere"], 1, "nowhere"),
        (["crossval"], 2, "--resume"),
        (["eval"], 1, "no finished run"),
        (["eval", "."], 1, "not a run"),
    ],
)
def test_failures_are_short_and_json_stays_json(cli, cold_cache, arguments, status, words):
    result = cli(*arguments, "--json", status=status)
    assert words in result.stderr
    assert words in json.loads(result.stdout)["error"]


def test_every_view_shows_its_result(cli, cli_json):
    assert "No runs yet" in cli("runs").stdout
    assert "Validation: " in cli("train", "digits", "--set", "data.validation=100").stdout
    assert "fold 5" in cli("crossval", "digits").stdout
    correct = cli_json("eval")["correct"]
    assert f"({correct} / 360), 95% interval" in cli("eval").stdout
    Path("runs/broken").mkdir()
    listing = cli("runs").stdout
    assert f"{correct / 360:.1%}" in listing
    assert "damaged" in listing


def test_the_references_in_the_docs_are_current():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is out of date: run `make docs`"


def test_presets_are_listed_and_printed_as_configs_that_run(cli, cli_json):
    assert {
        "name": "knn",
        "data": "cifar10",
        "features": "pixels",
        "model": "knn",
        "expect": "28.2%",
    } in cli_json("presets")["presets"]
    Path("mine.yaml").write_text(cli("presets", "digits").stdout)
    cli("train", "mine.yaml")
    assert "Did you mean knn?" in cli("presets", "knm", status=2).stderr
