"""Timing and reporting for every benchmark."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_SHORTEST_WITH_A_GOAL = 0.05  # seconds; nobody waits for less


@dataclass(frozen=True)
class Comparison:
    job: str
    ours: float
    peers: dict[str, float]
    """Seconds for each peer; the ratio is taken against the fastest."""
    target: float
    agrees: bool
    note: str = ""

    @property
    def ratio(self) -> float:
        return min(self.peers.values()) / self.ours

    def __str__(self) -> str:
        peers = ", ".join(f"{name} {seconds:.3g}" for name, seconds in self.peers.items())
        verdict = "ANSWERS DIFFER" if not self.agrees else "met" if self.ratio >= self.target else "missed"
        goal = (
            [f"{self.target:g}×", verdict]
            if self.ours >= _SHORTEST_WITH_A_GOAL or not self.agrees
            else ["", ""]
        )
        cells = [self.job, f"{self.ours:.3g}", peers, f"{self.ratio:.1f}×", *goal]
        return "| " + " | ".join([*cells, self.note]) + " |"


def best_of(function: Callable[[], Any], repeats: int = 3, enough: float = 5.0) -> tuple[float, Any]:
    """The least seconds and the last result of `repeats` calls, or fewer once `enough` seconds are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < enough:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_process(command: Sequence[str], **options: Any) -> tuple[float, float, str]:
    """Seconds, peak resident megabytes and standard output of a whole process."""
    # A child's peak starts at its parent's size, so a small Python in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", measure, *command], stdout=subprocess.PIPE, text=True, check=True, **options
    )
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, figures.split())
    return seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024), output


def imgcls_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "imgcls", *map(str, arguments)]


def report(comparisons: Iterable[Comparison]) -> None:
    """Print a Markdown table a row at a time, and fail if any answers differ."""
    if "OPENBLAS_CORETYPE" in os.environ:
        print(f"OpenBLAS is held to {os.environ['OPENBLAS_CORETYPE']} by OPENBLAS_CORETYPE.\n")
    print("| job | imgcls, s | peers, s | ratio | target | | note |\n|---|---|---|---|---|---|---|")
    agreed = True
    for comparison in comparisons:
        print(comparison, flush=True)
        agreed &= comparison.agrees
    if not agreed:
        sys.exit(1)


def run_cases(
    names: Sequence[str],
    cases: Mapping[str, Callable[[], Comparison]],
    notes: Mapping[str, Callable[[], str]],
) -> None:
    """The named cases, or all: first the table of comparisons, then the measures that have no peer."""
    known = [*cases, *notes]
    if unknown := set(names) - set(known):
        sys.exit(f"Unknown case {unknown.pop()}. The cases are: {' '.join(known)}")
    if chosen := [name for name in names or known if name in cases]:
        report(cases[name]() for name in chosen)
    for name in names or known:
        if name in notes:
            print(f"\n{notes[name]()}", flush=True)
