"""Handles read no file, and one page of a 100 MB file takes little memory. Needs Unix."""

import os
import subprocess
import sys

from tests.benchmarks.harness import report, scratch, seconds
from tests.support import COMMAND, write_files
from vault_tools import ResourceManager

HANDLES = 10_000
LIMIT_MB = 50
# A process starts with its parent's peak, so a small parent does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / 1e6 * (1 if sys.platform == "darwin" else 1024))
"""


def handles(root):
    write_files(root, {f"f{n % 100}/note {n}.md": "text\n" * 100 for n in range(HANDLES)})
    opened = []
    sys.addaudithook(
        lambda event, args: event == "open" and str(root) in str(args[0]) and opened.append(args[0])
    )
    for how, name in (("path", "f{folder}/note {n}.md"), ("name", "note {n}")):
        manager = ResourceManager(root)
        names = [name.format(folder=n % 100, n=n) for n in range(HANDLES)]
        took = seconds(lambda manager=manager, names=names: list(map(manager.load_file, names)))
        print(f"{len(manager):,} handles by {how}: {len(opened)} files opened, {took:.2f} s")
        assert not opened, opened[:3]
    next(iter(manager)).render()
    assert len(opened) >= 1, "the audit hook saw no read"


def pages(root):
    root.mkdir()
    for name, piece in (
        ("lines.md", "fired at cone 6, " * 5 + "café glaze ok\n"),
        ("one.md", "x" * 100),
    ):
        with open(root / name, "wb") as file:
            for _ in range(1000):
                file.write(piece.encode() * 1000)
        assert os.path.getsize(root / name) == 100_000_000
        for options in ([], ["--start", "90000000"], ["--tail", "5"], ["--grep", "absent"]):
            command = [COMMAND, "read", name, "--vault", str(root), *options]
            peak = float(subprocess.check_output([sys.executable, "-c", MEASURE, *command]))
            report(f"read {name} {' '.join(options)}: whole process", peak, LIMIT_MB, 1, "MB")


if __name__ == "__main__":
    with scratch() as folder:
        pages(folder.resolve() / "large")
        handles(folder.resolve() / "many")
