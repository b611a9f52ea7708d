"""Moving a note with 20 backlinks in `hub`, against a warm check."""

from collections import Counter

from tests.benchmarks.harness import command, medians, public_vault, report, scratch, settle
from tests.support import COMMAND
from vault_tools import Vault
from vault_tools.core.paths import folder_of, is_note

BACKLINKS = 20


def main():
    with scratch() as folder:
        root = public_vault("hub", folder)
        pairs = {(row.source, row.target) for row in Vault(root).links() if row.target}
        sources = Counter(target for source, target in pairs if source != target)
        note = min(filter(is_note, sources), key=lambda p: (abs(sources[p] - BACKLINKS), p))
        names = [note, f"{folder_of(note)}/A fresh name.md"]
        check = command(COMMAND, "check", root)

        def move():
            command(COMMAND, "move", *names, "--vault", root, codes=(0,))()
            names.reverse()

        def warm():
            settle()
            check()

        times = medians({"check": check, "move": move}, rounds=7, before={"check": warm})
        name = f"move with {sources[note]} backlinks / warm check"
        report(name, times["move"], times["check"], target=3)


if __name__ == "__main__":
    main()
