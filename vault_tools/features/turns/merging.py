"""What `resolve` does with two turns that took one number, and with one that both sides changed."""

import re

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import folder_of, name_of
from vault_tools.documents.document import Document
from vault_tools.documents.merging import Sides, merged_note
from vault_tools.features.turns.doc_types import (
    CONTEXT_FILE,
    METADATA_FILE,
    OWN_WORDS,
    PAGES_FOLDER,
    RESEARCH_FILE,
    original_query,
)
from vault_tools.features.turns.folders import Numbering, turn_name, turn_number_of
from vault_tools.markdown.spans import masked
from vault_tools.storage.walk import walk

# Where a turn's number stands outside a link.
_NUMBER = re.compile(
    r'(?m)^((?:  "turn_number"|turn_number|- Source Turn): |id: turn_|\*\*Turn:\*\* '
    r"|# Context Document - Turn |\| (?=\d+ \| [\d.]+ \|))(\d+)"
)
_NUMBERED = (CONTEXT_FILE, RESEARCH_FILE, *OWN_WORDS.exports)


def align(sides: Sides) -> None:
    """Give each of this side's turns a new number if the other side has another turn there."""

    def identities(files: dict[str, bytes]) -> dict[str, object]:
        paths = (p for p in sorted(files) if name_of(p) == CONTEXT_FILE and _number(folder_of(p)))
        notes = (sides.document(path, files[path]) for path in paths)
        return {
            folder_of(n.path): (n.note.properties.get("created_at"), original_query(n.text, n.note))
            for n in notes
        }

    base, theirs = identities(sides.base), identities(sides.other)
    for folder, identity in (base | identities(sides.this)).items():
        if theirs.get(folder, identity) == identity or f"{folder}/{CONTEXT_FILE}" in sides.edited:
            continue
        turns, name = folder_of(folder), name_of(folder)
        # An earlier step of a rebase has moved it. Otherwise a shared turn was only corrected.
        twins = (f for f, each in theirs.items() if each == identity and folder_of(f) == turns)
        if folder in base and not (moved := [*twins]):
            continue
        # Git stops again only at a commit that makes or removes a turn.
        if any(name in p and not re.search(r"mode \d+ .*/context\.md", p) for p in sides.later):
            raise VaultError(
                f"{folder} needs a new number, and a later commit of this rebase uses the old one; "
                "run `git rebase --abort` and `git pull --no-rebase`, and then resolve"
            )
        if folder not in base:
            taken = [*sides.moves.values(), *map(folder_of, sides.drafted)]
            numbers = (_number(each) or 0 for each in taken if folder_of(each) == turns)
            last = max([Numbering(sides.store, turns).count().highest, *numbers])
            moved = [f"{turns}/{turn_name(last + 1)}"]
        sides.moves[folder] = moved[-1]
        if not sides.is_complete:
            _claim_files(sides, folder)
    for files in (sides.base, sides.this) if sides.moves else ():
        files |= {p: _renumbered(sides, p, d) for p, d in files.items() if name_of(p) in _NUMBERED}


def _number(folder: str) -> int | None:
    return turn_number_of(name_of(folder))


def _claim_files(sides: Sides, folder: str) -> None:
    """Research or a page that did not conflict is of the turn that alone links to it."""
    mine, theirs = (side[f"{folder}/{CONTEXT_FILE}"] for side in (sides.this, sides.other))
    for path in walk(str(sides.store.root), [folder]).files.keys() - sides.this.keys():
        name = re.sub(rf"(?<={PAGES_FOLDER}/)([^/]+)/.*|\.\w+\Z", r"\1", path).encode()
        data, is_export = sides.store.read_bytes(path, limit=None), name_of(path) == METADATA_FILE
        if data and "conflict" not in name_of(path) and (is_export or name in mine):
            sides.this[path] = data
            sides.other.update({path: data} if is_export or name in theirs else {})


def _renumbered(sides: Sides, path: str, data: bytes) -> bytes:
    text, turns = data.decode(errors="surrogateescape"), folder_of(folder_of(path))
    turns, shown = re.sub(rf"/turn_\d+/{PAGES_FOLDER}\Z", "", turns), masked(text, 0)

    def renumbered(found: re.Match[str]) -> str:
        new = sides.moves.get(f"{turns}/{turn_name(int(found[2]))}")
        is_moved = new and shown.startswith(found[0], found.start())
        return found[1] + str(_number(new or "")).zfill(len(found[2])) if is_moved else found[0]

    return _NUMBER.sub(renumbered, text).encode(errors="surrogateescape")


def merge(base: Document, this: Document, other: Document) -> str:
    """Research is made of lists, which both sides may add to. Two answers to a turn are not."""

    def choose(key: str, was: str, mine: str, theirs: str) -> str | None:
        if key in ("status", "previous"):
            return min(mine, theirs)
        return max(mine, theirs) if key in ("last_ids", "expires_at") else None

    return merged_note(base, this, other, choose, strict=this.doc_type.indivisible)
