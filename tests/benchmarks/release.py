"""One-shot commands, against the same commands of another installation."""

import argparse
import os
import shutil
import subprocess
from functools import partial

from tests.benchmarks.harness import medians, public_vault, report, scratch, settle
from tests.benchmarks.turn_vault import RARE, SHARED, TOPICS, USER, turn_vault
from tests.support import COMMAND, write_files

HUB_NOTE = "05 - Concepts/Zettelkasten.md"


def command_lines(note, word):
    """The arguments of each command. Those that write come last, since they unsettle the index."""
    return {
        "check, cold": ["check"],
        "check, warm": ["check"],
        "search": ["search", word],
        "backlinks": ["backlinks", note],
        "move --dry-run": ["move", note, "Moved/Elsewhere.md", "--dry-run"],
        "turns": ["turns", USER, "--limit", "10"],
        "read": ["read", note],
        "ask": ["ask", "--fresh", f"What is {word}, or {TOPICS[0]}?"],
        "section append": ["section", "append", "Log.md", "Entries"],
    }


class Installation:
    """A command with its own copy of a vault and its own cache."""

    def __init__(self, program, vault, folder):
        self.program, self.cache = program, folder / "cache"
        self.vault = shutil.copytree(vault, folder / "vault")

    def run(self, arguments):
        result = subprocess.run(
            [self.program, *arguments],
            cwd=self.vault,
            env={**os.environ, "VAULT_TOOLS_CACHE": str(self.cache)},
            input=b"A line.\n",
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        assert result.returncode in (0, 1), (self.program, arguments, result.stderr)
        assert b"Traceback" not in result.stderr, result.stderr

    def forget(self):
        shutil.rmtree(self.cache, ignore_errors=True)


def compare(title, vault, lines, other, rounds):
    folder = vault.with_name(f"{vault.name}-copies")
    both = ours, theirs = [
        Installation(program, vault, folder / str(n)) for n, program in enumerate((COMMAND, other))
    ]
    settle()
    for name, arguments in lines.items():
        actions = {side: partial(side.run, arguments) for side in both}
        medians(actions, 1)  # fills the caches that this command uses
        times = medians(actions, rounds, {side: side.forget for side in both if "cold" in name})
        report(f"{title}: {name} / other", times[ours], times[theirs], 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the other installation's vault-tools")
    parser.add_argument("--turns", type=int, default=2000, help="the size of the vault of turns")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--no-hub", action="store_true", help="leave out the public vault")
    options = parser.parse_args()
    if not (other := shutil.which(options.other)):
        parser.error(f"{options.other} is not a program; give the path of a vault-tools command")
    against = os.path.abspath(other), options.rounds
    with scratch() as folder:
        lines = {"--help": ["--help"], **command_lines(SHARED, RARE)}
        turns = turn_vault(folder / "turns", options.turns)
        compare(f"{options.turns:,} turns", turns, lines, *against)
        if not options.no_hub:
            hub = write_files(public_vault("hub", folder), {"Log.md": "## Entries\n"})
            lines = command_lines(HUB_NOTE, "zettelkasten") | {"turns": ["turns"]}
            compare("hub", hub, lines, *against)


if __name__ == "__main__":
    main()
