"""The lists in `users/ID/forgotten/`, which name what was forgotten by ids, times and sizes."""

import re
from collections.abc import Iterable
from contextlib import suppress

from vault_tools.core.clock import format_time
from vault_tools.core.errors import VaultError
from vault_tools.documents.document import Document
from vault_tools.documents.edit import Edit
from vault_tools.documents.passage import Passage
from vault_tools.features.memory.keys import copy_id, new_key
from vault_tools.features.memory.plugin import CONVERSATION, FORGOTTEN_FOLDER, FORGOTTEN_IDS
from vault_tools.storage.store import Store

_FIRST_TEXT = f"""---
doc_type: {FORGOTTEN_IDS.name}
---

The ids of what was forgotten, so that it stays so in every copy of the vault. No text is kept.
"""
NOTE_KEY = re.compile(r"\([g-z]\d\w{3}\)(?=(?:\.md)?\Z)")  # ends a conversation's name
_TURN = re.compile(r"/(turn_\d+)[^/]*/")
_NUMBERED = re.compile(r"\w+ (?=.)(?:turn_\d+)?(?:\^[a-z]+-\d+)?")
RANDOM_ID = re.compile(r"\^(?:[g-z]\d\w{7}|fact-\d{9})")


def place_of(kind: str, path: str, fragment: str) -> str:
    """Where something stands, as far as a link tells it too: `turn turn_000002`, or an id."""
    turn = _TURN.search(path)
    place = f"{kind} {turn[1] if turn else ''}{fragment}"
    return fragment if RANDOM_ID.fullmatch(fragment) else place


def identities(document: Document | None) -> dict[str, Passage]:
    """A note's passages by their names in the list. Two machines may give one number twice."""
    found: dict[str, Passage] = {}
    if document is None or not document.doc_type.written_by:
        return found
    with suppress(VaultError):
        for each in document.passages():
            place = place_of(document.doc_type.name, document.path, each.fragment)
            said = each.messages[0].text if each.messages else each.text
            if place.startswith("^"):
                found[place] = each
            elif _NUMBERED.fullmatch(place) and (each.fragment or not each.span):
                at = format_time(each.at) if each.at else document.note.properties.get("created_at")
                found[f"{place} {at} {len(said)}"] = each
    return found


def lost_between(before: Document | None, after: Document | None) -> list[str]:
    """The lines for what a note has lost. A conversation's exchanges have longer ones."""
    if before and before.doc_type is CONVERSATION:
        return [] if after else NOTE_KEY.findall(before.path)
    return sorted(identities(before).keys() - identities(after).keys())


def read_lists(store: Store, folder: str) -> set[str]:
    """What every copy has forgotten, with each exchange as its block id."""
    lists = f"{folder}/{FORGOTTEN_FOLDER}"
    paths = (f"{lists}/{name}" for name in store.names_in(lists))
    text = b"\n".join(store.read_bytes(p, limit=None) or b"" for p in paths if p.endswith(".md"))
    lines = re.findall(r"(?m)^- (.*\S)", text.decode(errors="replace"))
    names = (re.sub(r"\A~\w+ <!-- exchange (\w+) .*", r"\1", line) for line in lines)
    return {f"^{name}" if RANDOM_ID.fullmatch(f"^{name}") else name for name in names}


def add_to_list(edit: Edit, folder: str, lines: Iterable[str]) -> None:
    """Each copy of the vault has a list of its own, so that two never conflict."""
    path = f"{folder}/{FORGOTTEN_FOLDER}/{copy_id(edit.store.root)}.md"
    old = edit.store.read_bytes(path, limit=None) or _FIRST_TEXT.encode()
    added = "".join(f"\n- {line.lstrip('^')}" for line in (f"forget {new_key(9)}", *lines))
    edit.overwrite(path, old.rstrip() + added.encode() + b"\n")
