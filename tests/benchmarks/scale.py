"""`check --no-cache` on a vault against one a tenth of its size."""

import re

from tests.benchmarks.harness import command, medians, peak_memory, public_vault, report, scratch
from tests.benchmarks.writes import many_turns
from tests.support import COMMAND, write_files


def copies_of(hub, root, count):
    """Each copy's file names and wikilinks get a prefix, so that names stay distinct."""
    files = {file.relative_to(hub): file.read_bytes() for file in hub.rglob("*") if file.is_file()}
    for copy in range(count):
        prefix = f"c{copy} "
        link = rb"\[\[((?:[^\]\[|#\n]*/)?)(?=[^\]\[|#\n/]+[\]|#])"
        write_files(
            root / str(copy),
            {
                path.with_name(prefix + path.name): re.sub(link, rb"[[\1" + prefix.encode(), data)
                for path, data in files.items()
            },
        )
    return root


def compare(name, small, large):
    checks = {root: (COMMAND, "check", "--no-cache", root) for root in (small, large)}
    times = medians({root: command(*check) for root, check in checks.items()}, rounds=3)
    report(f"time, {name}", times[large], times[small], 12)
    report(f"memory, {name}", peak_memory(*checks[large]), peak_memory(*checks[small]), 12, "MiB")


def main():
    with scratch() as folder:
        hub = public_vault("hub", folder)
        compare("10 hubs / 1", copies_of(hub, folder / "1", 1), copies_of(hub, folder / "10", 10))
        compare("50,000 turns / 5,000", *(many_turns(folder / str(n), n) for n in (5000, 50_000)))


if __name__ == "__main__":
    main()
