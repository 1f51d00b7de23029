"""Time, size and peak memory of `imgcls report` on the full k-NN run, as a whole process."""

import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import imgcls_command, run_process

TRIALS = 3
TARGET_SECONDS = 5
TARGET_MEGABYTES = 5
DISTANCE_MATRIX_MEGABYTES = 10_000 * 50_000 * 4 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        run_process(imgcls_command("train", "knn-full", "--out", run))
        run_process(imgcls_command("eval", run))
        trials = [run_process(imgcls_command("report", run, "--json")) for _ in range(TRIALS)]
        times, peaks, outputs = zip(*trials, strict=True)
        result = json.loads(outputs[-1])
        if result["missing"]:
            raise SystemExit(f"The report is not whole: {result['missing']}")
        page, *figures = (Path(path).stat().st_size / 1e6 for path in (result["report"], *result["figures"]))
    rows = [
        (f"seconds, median of {TRIALS}", statistics.median(times), TARGET_SECONDS),
        (f"MB: a page of {page:.2f} and {len(figures)} PNG files", page + sum(figures), TARGET_MEGABYTES),
        ("peak MB of memory, beside a float32 distance matrix", max(peaks), DISTANCE_MATRIX_MEGABYTES),
    ]
    print("| report on knn-full | measured | limit | |\n|---|---|---|---|")
    for name, measured, limit in rows:
        print(f"| {name} | {measured:,.3g} | {limit:,g} | {'met' if measured < limit else 'missed'} |")


if __name__ == "__main__":
    main()
