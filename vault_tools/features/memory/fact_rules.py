"""The findings in a `facts.md`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vault_tools.checks.rule import UNSTABLE, NoteContext
from vault_tools.core.errors import DocumentIOError
from vault_tools.core.findings import Finding
from vault_tools.features.memory.fact_note import listing
from vault_tools.features.memory.plugin import LOST, UNREADABLE, UNSTRUCK
from vault_tools.storage.files import decode
from vault_tools.storage.history import History, Record, WrittenFile

_FACT = re.compile(r"(?m)^- (.*) (\^fact-\d+)\r?$")


def check_facts(context: NoteContext) -> Iterator[Finding]:
    listed, problems = listing(context.path, context.text, context.note)
    for line, _, message in problems:
        yield context.finding(UNREADABLE, line, message)
    for each in listed:
        if each.was_ended_by_us and not each.statement.text.startswith("~~"):
            yield context.finding(
                UNSTRUCK,
                context.text.count("\n", 0, each.span[0]) + 1,
                'this fact was ended, as its "Until" says, but is not struck through',
                hint='if it holds again, delete "Until" and any "Supersedes" that links to it',
            )
    with suppress(DocumentIOError):
        for record in _lost(context):
            context.looked_at.add(UNSTABLE)  # The history may change while the note does not.
            yield context.finding(
                LOST,
                1,
                f"the fact that change {record.id} added is gone, as when an old copy is saved",
                hint=f"copy it from {record.entry}; if it was meant to go, `memory forget` it",
            )


def _lost(context: NoteContext) -> Iterator[Record]:
    """The last changes before a save from outside, as far as that save lacks their facts."""
    path, root = context.path, context.unrecorded.root
    history, saved, digest = History(root), context.text, context.unrecorded.digest(path)
    after, is_doubted = None, False

    def texts(record: Record) -> list[str]:
        pair = next(each[1:] for each in history.versions_in(record.entry)[1] if each[0] == path)
        return [decode(data or b"")[0] for data in pair]

    for record, file in _changes(root, tuple(history.entries())).get(path, ()):
        if digest and file.new_digest != digest:
            saved, is_doubted = texts(after)[0] if after else context.text, True
        if is_doubted := is_doubted and record.label in ("remember", "retract"):
            old, new = (dict(pair[::-1] for pair in _FACT.findall(x)) for x in texts(record))
            added = [(name, new[name]) for name in new.keys() - old.keys()]
            is_doubted = not any(x in saved for pair in added for x in pair)
            if is_doubted and not all(a in context.text or b in context.text for a, b in added):
                yield record
        after, digest = record, file.old_digest


@lru_cache(maxsize=1)
def _changes(root: Path, entries: tuple[str, ...]) -> dict[str, list[tuple[Record, WrittenFile]]]:
    """By path, newest first. The history is read once for all users."""
    found = defaultdict(list)
    for record in History(root).records():
        for file in record.written:
            found[file.path].append((record, file))
    return found
