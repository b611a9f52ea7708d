"""`check` on the `hub` vault, against its peers. lychee must be on PATH; `hvk` may be."""

import itertools
import os
import shutil
import sys

from tests.benchmarks.harness import (
    command,
    medians,
    peak_memory,
    public_vault,
    report,
    scratch,
    settle,
)
from tests.support import COMMAND, commit_all

LYCHEE = (
    "--offline --include-wikilinks --include-fragments --fallback-extensions md --extensions md"
)


def main():
    if not shutil.which("lychee"):
        sys.exit("install lychee from conda-forge, and put it on PATH")
    with scratch() as folder:
        hub = public_vault("hub", folder)
        edits = itertools.count()

        def edit():
            with open(hub / "00 - Start here.md", "a", encoding="utf-8") as note:
                note.write(f"\nEdit {next(edits)}\n")

        def touch_all():
            for file in hub.rglob("*.md"):
                os.utime(file)
            settle()

        lychee = ["lychee", *LYCHEE.split(), "--base-url", hub, "-n", "-f", "json", "."]
        check = command(COMMAND, "check", cwd=hub)
        check()
        times = medians(
            {
                "lychee": command(*lychee, cwd=hub, codes=(0, 2)),
                "check --no-cache": command(COMMAND, "check", "--no-cache", cwd=hub),
                "check, warm": check,
                "check, after one edit": check,
                "check, restored cache (new times, same bytes)": check,
            },
            rounds=9,
            before={
                "check, after one edit": edit,
                "check, restored cache (new times, same bytes)": touch_all,
            },
        )
        base = times.pop("lychee")
        for (name, value), target in zip(times.items(), (1.5, 0.3, 0.4, 0.8), strict=True):
            report(f"{name} / lychee", value, base, target)
        for name, arguments in {"--no-cache": ["--no-cache"], "warm": []}.items():
            memory = peak_memory(COMMAND, "check", *arguments, cwd=hub)
            report(f"peak memory of one process, {name} / limit", memory, 120, 1, "MiB")
        report("peak memory of lychee / limit", peak_memory(*lychee, cwd=hub), 120, unit="MiB")
        compare_with_hvk(hub, folder)

        commit_all(hub)
        since = medians(
            {"warm": check, "since": command(COMMAND, "check", "--since", "HEAD", cwd=hub)},
            rounds=9,
            before={"warm": lambda: (settle(), check()), "since": edit},
        )
        report("check --since, after one edit / warm", since["since"], since["warm"], 3)

        start = medians(
            {
                "help": command(COMMAND, "--help"),
                "click": command(sys.executable, "-c", "import click"),
            },
            rounds=31,
        )
        report("--help / import click", start["help"], start["click"], 2)


def compare_with_hvk(hub, folder):
    """headless-vault-kit lists broken links after a scan, which also builds its search index."""
    if not shutil.which("hvk"):
        return print("hvk is not on PATH, so headless-vault-kit is left out")
    hvk = ["hvk", "--vault", hub, "--index", folder / "hvk"]

    def after(scan):
        return lambda: (command(*hvk, scan)(), command(*hvk, "links", "--broken")())

    times = medians(
        {
            "our cold": command(COMMAND, "check", "--no-cache", cwd=hub),
            "their cold": after("rebuild"),
            "our warm": command(COMMAND, "check", cwd=hub),
            "their warm": after("scan"),
        },
        rounds=3,
    )
    for state in ("cold", "warm"):
        report(
            f"check, {state} / headless-vault-kit", times[f"our {state}"], times[f"their {state}"]
        )
    return report(
        "peak memory of headless-vault-kit / limit", peak_memory(*hvk, "rebuild"), 120, unit="MiB"
    )


if __name__ == "__main__":
    main()
