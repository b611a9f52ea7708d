"""A query on `hub` against a warm check, and on a live vault at two sizes."""

import sys

from tests.benchmarks.harness import command, medians, public_vault, report, scratch, settle
from tests.benchmarks.turn_vault import TOPICS, USER, turn_vault
from tests.support import COMMAND, write_files
from vault_tools import Vault

BASE = """filters: file.hasTag("seedling") && publish
views:
  - sort: [{property: file.name, direction: DESC}]
"""


def on_hub(folder):
    hub = write_files(public_vault("hub", folder), {"Seedlings.base": BASE})
    settle()
    query = COMMAND, "query", "--vault", hub
    actions = {
        "check": command(COMMAND, "check", hub),
        "a property, sorted": command(*query, "--where", "publish", "--sort", "file.name:desc"),
        "a base with a tag, sorted": command(*query, "Seedlings.base"),
    }
    medians(actions, 1)
    times = medians(actions, 7)
    check = times.pop("check")
    for name, time in times.items():
        report(name, time, check, 2)


def on_turns(folder, sizes):
    where = f'doc_type == "turn" && session_id == "{USER}" && topic == "{TOPICS[0]}"'
    times = []
    for size in sizes:
        with Vault(turn_vault(folder / str(size), size), live=True) as vault:
            settle()
            assert vault.query(where=where).total == 1
            times.append(medians({"": lambda: vault.query(where=where)}, 50)[""])
    report(f"one user's topic, {sizes[1]:,} turns against {sizes[0]:,}", times[1], times[0], 2)


if __name__ == "__main__":
    with scratch() as folder:
        on_hub(folder)
        on_turns(folder, [*map(int, sys.argv[1:])] or (2000, 20_000))
