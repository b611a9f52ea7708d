"""Mends the conflicts in notes that programs write, by asking each note's type."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from vault_tools.checks.link_rules import from_root
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import (
    folder_of,
    glob_matcher,
    is_canvas,
    is_hidden,
    is_note,
    name_of,
    user_of,
)
from vault_tools.documents.document import to_json
from vault_tools.documents.erasure import scanned
from vault_tools.documents.merging import Sides
from vault_tools.documents.structure import document_findings, refuse_new_errors
from vault_tools.edits.conflicts import HUNK, copy_rounds, from_git, split_markers
from vault_tools.edits.records import ResolveResult
from vault_tools.edits.relinking import all_links
from vault_tools.index.scans import parse_file
from vault_tools.index.view import View
from vault_tools.markdown.splices import newline_of, with_newlines
from vault_tools.storage.changes import Change, Rename, Step
from vault_tools.storage.files import digest_of, encode
from vault_tools.storage.store import Store

_BY_HAND = "only a person can merge this file"
# A link's path as its writer spelt it.
_SPELLING = re.compile(r"(?: \([^\s()]*\))?")


class Resolution:
    """Plans one `resolve`. It runs git, so it is made before the vault is locked."""

    def __init__(self, store: Store, view: View) -> None:
        self._store, self._view = store, view
        self._types = [each for each in view.catalog.by_name.values() if each.merge]
        globs = (f"{folder_of(glob)}/**" for t in self._types if t.owns for glob in t.paths)
        self._is_owned = glob_matcher(globs)
        self._on_disk: dict[str, bytes | None] = {}
        self._drafts: dict[str, bytes | None] = {}
        self._sides = partial(Sides, store, view.catalog, self._drafts)
        # What one side deleted and the other changed; with its old bytes, if its folder went too.
        self.returned: dict[str, bytes] = {}
        self.result = ResolveResult([], {}, {}, [])
        self.commits = self._sides()
        self.stopped = from_git(self.commits, lambda p: self._is_owned(p) or _has_links(p))

    def plan(self) -> list[Step]:
        view, (unmerged, _, next_step) = self._view, self.stopped
        left = self.result.unresolved
        done = self._merge(self.commits) if self.commits.is_complete else set[str]()
        marked = {path for path, note in view.notes() if note.conflicts}
        exports = (path for path in view.files if path.endswith(".json") and self._is_owned(path))
        sides = self._sides()
        for path in sorted({*marked, *exports, *unmerged} - done - left.keys()):
            hunks = len(HUNK.findall(data := self._read(path) or b""))
            # Markers within code may be its text.
            if hunks and (not (note := view.note(path)) or len(note.conflicts) == hunks):
                split_markers(sides, path, data)
            elif hunks or path in marked or path not in self.commits.edited:
                left.update({path: _BY_HAND} if path in marked or path in unmerged else {})
        self._merge(sides)
        for copies in copy_rounds(view.files, self._twins()):
            sides = self._sides()
            for original, (copy, is_this) in copies.items():
                pair = (copy, original) if is_this else (original, copy)
                for side, path in zip((sides.this, sides.other), pair, strict=True):
                    side.update({original: held} if (held := self._read(path)) else {})
            done = self._merge(sides)
            for original, (copy, _) in copies.items():
                if original in done:
                    self._drafts[copy] = None
                else:
                    left[copy] = left.pop(original, _BY_HAND)
        if next_step:
            self.result.next_steps.append(f"git add -A && {next_step}")
        old = {path: self._read(path, drafted=False) for path in self._drafts}
        return [
            Change(path, None if (was := old[path]) is None else digest_of(was), data)
            for path, data in sorted(self._drafts.items())
            if data != old[path]
        ]

    def _twins(self) -> dict[str, str]:
        """A sync leaves two notes where one side renamed and the other added. The shorter leads."""
        view, twins, firsts = self._view, dict[str, str](), dict[tuple[str | None, str], str]()
        free = [each for each in self._types if not each.paths]
        notes = [(p, n) for p, n in view.notes() if view.doc_type(p) in free and self._read(p)]
        for path, note in sorted(notes, key=lambda row: ("conflict" in row[0], len(row[1].blocks))):
            earlier = {firsts.setdefault((user_of(path), b.id), path) for b in note.blocks}
            for first in earlier - {path}:
                # A person may give one block id in two notes, and no passage has that.
                both = (scanned(view.catalog, p, self._read(p)).passages() for p in (first, path))
                if set.intersection(*({p.fragment for p in each} for each in both)) - {""}:
                    twins[path] = twins.get(first, first)
        return twins

    def _read(self, path: str, *, drafted: bool = True) -> bytes | None:
        if path not in self._on_disk:
            self._on_disk[path] = self._store.read_bytes(path, limit=None)
        return self._drafts.get(path, self._on_disk[path]) if drafted else self._on_disk[path]

    def _merge(self, sides: Sides) -> set[str]:
        """Draft what can be merged, and give those paths."""
        is_git = sides.is_complete
        unmerged = self.stopped.unmerged if is_git else ()
        written, theirs = dict(sides.this), dict(sides.other)
        paths = {*sides.base, *sides.this, *sides.other, *unmerged}
        for doc_type in self._types:
            if doc_type.align and paths:
                doc_type.align(sides)
        paths |= sides.this.keys()
        places = {path: _moved(path, sides.moves) for path in paths}
        for side in (sides.base, sides.this) if sides.moves else ():
            followed = {_moved(p, sides.moves): self._followed(sides, p, side[p]) for p in side}
            side.clear()
            side.update(followed)
        merged: dict[str, bytes | None] = {}
        failed: dict[str, str] = {}
        for path in sorted({*paths, *places.values()} - sides.edited):
            try:
                merged[path] = self._merged(sides, path)
            except VaultError as error:
                failed[path] = str(error)
        # A note stays at its old place for as long as it cannot be merged at its new one.
        gone = {p for p, data in merged.items() if data is None and places.get(p) == p}
        for path in merged.keys() - (gone if set(failed.values()) - {_BY_HAND} else set()):
            now, data = self._read(path), merged[path]
            self._drafts[path] = now if now and data == now.replace(b"\r\n", b"\n") else data
        self.result.moved.update(sides.moves)
        self.result.unresolved.update((p, failed[p]) for p in failed if p in unmerged or not is_git)
        for path in sorted(written.keys() - merged.keys()) if sides.moves else ():
            self._follow_in_place(sides, path, written[path], theirs.get(path, b""))
        for old, new in () if is_git else sides.moves.items():
            place = old.partition("#")[0] + "/"
            cited = (p for p in self._view.files if f"{p}/".startswith(place))
            for path in sorted(set().union(*map(self._view.linking_to, cited)) - paths):
                self._ask(path, old, new)
        return {path for path in merged if path in self._drafts}

    def _merged(self, sides: Sides, path: str) -> bytes | None:
        base, this, other = (side.get(path) for side in (sides.base, sides.this, sides.other))
        sample = other or this or base or self._read(path)
        doc_type = sides.document(path, sample if is_note(path) else None).doc_type
        if is_hidden(path) or not (doc_type.merge or self._is_owned(path)):
            raise VaultError(_BY_HAND)
        if this in (base, other) or other == base:
            return other if this in (base, other) else this
        if this is None or other is None:
            is_wiped = self.stopped.emptied("/".join(path.split("/")[:2]))
            self.returned[path] = (base or b"") * is_wiped
            return other if this is None else this
        notes = [sides.document(path, each) for each in (base, this, other)]
        if any(name_of(path) in doc_type.exports for doc_type in self._types):
            try:
                export = _merged_export(*(json.loads(each.text or "{}") for each in notes))
            except (ValueError, AttributeError) as error:
                raise VaultError(f"one side is no JSON object: {error}") from None
            text = to_json(export, 2) + "\n"
        elif doc_type.merge and notes[1].text and notes[2].text:
            text = doc_type.merge(*notes)
            checked = (*notes[1:], sides.document(path, text.encode(errors="replace")))
            found = [[*document_findings(path, each.note, doc_type)] for each in checked]
            refuse_new_errors(found[0] + found[1], found[2])
        else:
            raise VaultError(_BY_HAND)
        newline = newline_of((self._read(path) or other).decode(errors="replace"))
        return encode(with_newlines(text, newline), notes[2].file.encoding, path)

    def _followed(self, sides: Sides, path: str, data: bytes) -> bytes:
        """A file of this side's, with the new names in its links. It keeps its number of lines."""
        text = data.decode(errors="surrogateescape")
        if path.endswith(".json") and self._is_owned(path):
            text = re.sub(r'(?<=")[^"\n]+(?=",?\r?\n)', lambda m: _moved(m[0], sides.moves), text)
        for link in reversed(all_links(parse_file(path, text)) if _has_links(path) else []):
            target = self._view.resolve(path, link).target or from_root(link.path, path)
            for old, new in sides.moves.items():
                if f"{target}#{link.fragment}/".startswith(f"{old}/"):
                    end = link.end + len((_SPELLING.match(text, link.end) or [""])[0])
                    was, now = (re.split("[/^]", each)[-1] for each in (old, new))
                    text = (
                        text[: link.start] + text[link.start : end].replace(was, now) + text[end:]
                    )
        return text.encode(errors="surrogateescape")

    def _follow_in_place(self, sides: Sides, path: str, written: bytes, theirs: bytes) -> None:
        """In a file that is not merged here, change the lines that only this side has."""
        followed = self._followed(sides, path, written).splitlines()
        lines = {a: b for a, b in zip(written.splitlines(), followed, strict=True) if a != b}
        for line in lines.keys() & theirs.splitlines():
            del lines[line]
            self._ask(path, *next(iter(sides.moves.items())))
        if lines and (now := self._read(path)):
            self._drafts[path] = re.sub(rb"[^\r\n]+", lambda m: lines.get(m[0], m[0]), now)

    def _ask(self, path: str, old: str, new: str) -> None:
        self.result.next_steps.append(f"see whether {path} means {new} where it links to {old}")


def _has_links(path: str) -> bool:
    return is_note(path) or is_canvas(path)


def _moved(path: str, moves: dict[str, str]) -> str:
    after: Iterator[str] = (Rename(*move).follow(path) for move in moves.items())
    return next((new for new in after if new != path), path)


def _merged_export(base: Any, this: Any, other: Any) -> dict[str, Any]:
    """Of two values, text wins over null, and `completed` over `in_progress`."""

    def merged(was: Any, mine: Any, theirs: Any) -> Any:
        if isinstance(mine, list) and isinstance(theirs, list):
            both = [*theirs, *(each for each in mine if each not in theirs)]
            return [x for x in both if x not in (was or ()) or (x in mine and x in theirs)]
        return theirs if mine == was else mine if theirs == was else min(mine, theirs, key=to_json)

    return {k: merged(base.get(k), this.get(k), other.get(k)) for k in (*other.keys(), *this)}
