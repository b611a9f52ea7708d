"""From a save to its finding on `hub`, debounce included, and what an idle watcher costs."""

import statistics
import time
from pathlib import Path

from tests.benchmarks.harness import public_vault, report, scratch, seconds
from tests.watch.process import WatchProcess
from vault_tools import Watcher

ROUNDS = 15
TARGET_SECONDS = 0.3
IDLE_SECONDS = 60


def save_to_finding(vault, *options):
    note = Path(vault, "05 - Concepts", "Zettelkasten.md")
    original = note.read_bytes()
    watcher = WatchProcess(vault, *options)
    times = []

    def save():
        note.write_bytes(original + b"\n[[No such note]]\n")
        watcher.expect("finding")

    try:
        watcher.expect("ready")
        for _ in range(ROUNDS):
            time.sleep(0.3)
            times.append(seconds(save))
            note.write_bytes(original)
            watcher.expect("resolved")
    finally:
        watcher.close()
    return statistics.median(times)


def idle_cpu_seconds(vault):
    with Watcher(vault):
        before = time.process_time()
        time.sleep(IDLE_SECONDS)
        return time.process_time() - before


def main():
    with scratch() as folder:
        hub = public_vault("hub", folder)
        report("save to finding / aim", save_to_finding(hub), TARGET_SECONDS, 1)
        report("with --report / aim", save_to_finding(hub, "--report", "Health"), TARGET_SECONDS)
        report("idle CPU / 1% of a core", idle_cpu_seconds(hub), IDLE_SECONDS / 100, 1)


if __name__ == "__main__":
    main()
