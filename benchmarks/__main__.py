"""Every suite in turn, each in a process of its own: `python -m benchmarks [SUITE...]`."""

import subprocess
import sys

from imgcls.support.resources import describe_hardware

SUITES = (
    "search",
    "training",
    "features",
    "loading",
    "grouping",
    "convnet",
    "shipping",
    "decisions",
    "commands",
    "reports",
)

if unknown := set(sys.argv[1:]) - set(SUITES):
    sys.exit(f"Unknown suite {unknown.pop()}. The suites are: {' '.join(SUITES)}")
print("{processor}, {threads} threads, {system}".format(**describe_hardware()))
failed = False
for suite in sys.argv[1:] or SUITES:
    print(f"\n## {suite}\n", flush=True)
    failed |= subprocess.run([sys.executable, "-m", f"benchmarks.{suite}"]).returncode != 0
sys.exit(failed)
