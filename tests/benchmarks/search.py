"""Search: how often it finds a described note in `help`, and what it costs on `hub`."""

from tests.benchmarks.harness import command, medians, public_vault, report, scratch, seconds
from tests.support import COMMAND
from vault_tools import Vault
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_edits import remove_property

RECALL_TARGET = 0.97
QUERIES = ("kanban", "How do I show tasks from my daily notes in a table with the Dataview plugin?")


def take_descriptions(root):
    """Each note's description, which is removed from the note so that the index cannot see it."""
    descriptions = {}
    for file in sorted(root.rglob("*.md")):
        path, text = file.relative_to(root).as_posix(), file.read_bytes().decode()
        if description := load_properties(text).get("description"):
            descriptions[path] = description
            file.write_bytes(remove_property(text, "description", path).encode())
    return descriptions


def described_note_ranks(root):
    """For each described note, its place among the first five hits, or None."""
    vault = Vault(root)
    ranks = {}
    for path, description in take_descriptions(root).items():
        found = [hit.path for hit in vault.search(description, limit=5)]
        ranks[path] = found.index(path) + 1 if path in found else None
    return ranks


def recall(folder):
    ranks = described_note_ranks(public_vault("help", folder))
    missed = [path for path, rank in ranks.items() if rank is None]
    share = 1 - len(missed) / len(ranks)
    print(
        f"help: described note in the top five for {len(ranks) - len(missed)} of {len(ranks)} "
        f"({share:.1%}), first for {[*ranks.values()].count(1)}  "
        f"target {RECALL_TARGET:.0%}: {'ok' if share >= RECALL_TARGET else 'MISSED'}"
    )
    for path in missed:
        print(f"  missed: {path}")


def speed(folder):
    hub = public_vault("hub", folder)
    actions = {"check": command(COMMAND, "check", cwd=hub)}
    actions |= {query: command(COMMAND, "search", query, cwd=hub, codes=(0,)) for query in QUERIES}
    cold_check, first_search = seconds(actions["check"]), seconds(actions[QUERIES[0]])
    times = medians(actions, rounds=9)
    report("hub: first search / first check", first_search, cold_check)
    for query in QUERIES:
        name = f"hub: warm search, {len(query.split())} word(s) / warm check"
        report(name, times[query], times["check"], target=2)


if __name__ == "__main__":
    with scratch() as folder:
        recall(folder)
        speed(folder)
