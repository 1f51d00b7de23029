"""A stop signal ends a command with one line, whatever the code that it lands in makes of it."""

import json
import signal
import subprocess
import sys

import pytest

import imgcls

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

PROGRAM = """
import signal, sys, threading
from imgcls.cli import interrupts, main
from imgcls.core.errors import ImgclsError
from imgcls.experiments import runs

signal.signal(signal.SIGINT, signal.default_int_handler)
def stop(*_): signal.raise_signal(signal.SIGINT)
def wait(): threading.Event().wait()
{setup}
main()
"""
WORK = {
    "plain": "stop()",
    "sigterm": "signal.raise_signal(signal.SIGTERM)",
    "turned into another error": "try: stop()\n    finally: raise RuntimeError",
    "taken for damage": "try: stop()\n    finally: raise ImgclsError('damaged')",
    "lost in a finaliser": "type('Lossy', (), {'__del__': stop})()\n    return {}",
    "a finaliser fails": "broken = type('Broken', (), {'__del__': lambda _: 1 / 0})()\n    stop()",
    "a lock is kept": "interrupts._SECONDS_TO_TIDY_UP = 0.1\n    try: stop()\n    finally: wait()",
}


def run(setup, *arguments):
    program = [sys.executable, "-c", PROGRAM.format(setup=setup), *arguments]
    return subprocess.run(program, capture_output=True, text=True, timeout=120)


def run_as_work(body, before=""):
    return run(f"{before}\ndef work(*_):\n    {body}\nruns.list_runs = work", "runs", "--json")


def assert_interrupted(done):
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")
    assert json.loads(done.stdout) == {"error": "Interrupted."}


@pytest.mark.parametrize("landing", WORK)
def test_the_signal_ends_the_command_with_one_line(landing):
    assert_interrupted(run_as_work(WORK[landing]))


@pytest.mark.parametrize("method", ["ZipFile.open", "_ZipWriteFile.close", "ZipFile.close"])
def test_a_signal_inside_a_zip_file_keeps_the_earlier_evaluation(cli, method):
    expected = imgcls.evaluate(imgcls.train("digits")["run"])["correct"]
    setup = f"""
def watch(frame, _event, _value):
    if frame.f_code.co_qualname == {method!r} and getattr(frame.f_locals["self"], "mode", "w") == "w":
        sys.settrace(None)
        stop()
sys.settrace(watch)
"""
    assert_interrupted(run(setup, "eval", "--json"))
    assert imgcls.evaluate()["correct"] == expected


def test_a_second_signal_does_not_wait():
    done = run_as_work("try: stop()\n    finally: stop(); wait()")
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


@pytest.mark.parametrize(
    "setup", ["from imgcls.cli.views import runs; runs.runs = stop", "import atexit; atexit.register(stop)"]
)
def test_a_signal_after_the_work_ends_the_process_quietly(cli, setup):
    done = run(setup, "runs")
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


def test_a_background_job_goes_on_ignoring_ctrl_c():
    done = run_as_work("stop()\n    return {'runs': []}", "signal.signal(signal.SIGINT, signal.SIG_IGN)")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"runs": []})
