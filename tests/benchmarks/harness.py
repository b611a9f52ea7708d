"""Times things in turn within one run, and prints them as ratios against their targets."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support import PROJECT, VAULTS_VARIABLE, unpack_public_vault


@contextmanager
def scratch():
    """A temporary folder, with the cache inside it."""
    # As pip does on install; an editable checkout may have no bytecode yet.
    compileall.compile_dir(PROJECT / "vault_tools", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VAULT_TOOLS_CACHE"] = str(Path(folder, "cache"))
        yield Path(folder)


def public_vault(name, folder):
    vault = unpack_public_vault(name, folder)
    if vault is None:
        sys.exit(f"set {VAULTS_VARIABLE} to the folder of public vault archives")
    settle()
    return vault


def settle():
    """The index reads a file again until its times are two seconds old."""
    time.sleep(2.2)


def seconds(action):
    """Wall time; or with CPU_TIME set, which a busy machine sways less, that of all processes."""
    clock = _cpu_time if os.environ.get("CPU_TIME") else time.perf_counter
    start = clock()
    action()
    return clock() - start


def _cpu_time():
    return time.process_time() + sum(os.times()[2:4])


def command(*args, cwd=None, codes=(0, 1)):
    """An action that runs a program."""

    def action():
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        code = subprocess.run(list(map(str, args)), cwd=cwd, **quiet).returncode
        assert code in codes, f"{args} exited with {code}"

    return action


def medians(actions, rounds, before=None):
    """Median seconds for each named action. `before[name]` runs untimed ahead of it."""
    times = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            (before or {}).get(name, lambda: None)()
            times[name].append(seconds(action))
    return {name: statistics.median(values) for name, values in times.items()}


def report(name, value, base, target=None, unit="s"):
    ratio = value / base
    verdict = (
        "" if target is None else f"target {target:g}: {'ok' if ratio <= target else 'MISSED'}"
    )
    print(f"{name:<52}{value:>10.4g} {unit:<4}/ {base:<9.4g}= {ratio:6.2f}  {verdict}", flush=True)


def peak_memory(*args, cwd=None):
    """MiB, for the largest of a program's processes. POSIX only."""
    # Measured from a small parent, since a child's count starts at its parent's size.
    probe = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", probe, *map(str, args)], cwd=cwd))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
