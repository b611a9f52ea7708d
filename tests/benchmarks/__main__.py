"""Runs every benchmark, or those named: `python -m tests.benchmarks [check writes ...]`.

`release` needs another installation, so it runs alone: `python -m tests.benchmarks.release --help`.
"""

import subprocess
import sys

ALL = (
    "check",
    "scale",
    "writes",
    "search",
    "recall",
    "importing",
    "hook",
    "query",
    "move",
    "watch",
    "live",
    "resources",
    "page",
)

for name in sys.argv[1:] or ALL:
    print(f"\n{name}", flush=True)
    subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], check=True)
