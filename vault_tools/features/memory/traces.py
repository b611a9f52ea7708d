"""The user's copies beside the notes: in the trash, among conflict copies, and in the history."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.paths import folder_of, glob_matcher, is_note, name_of, title_of, user_of
from vault_tools.documents.doctype import declared_type
from vault_tools.features.memory.keys import thread_key
from vault_tools.features.memory.ledger import RANDOM_ID
from vault_tools.features.memory.removal import Removal, Request, files_under
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.storage.changes import TRASH, Rename
from vault_tools.storage.files import TextFile, decode, digest_of, encode, read_bytes
from vault_tools.storage.history import Record, Version
from vault_tools.storage.journal import CONFLICTS

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_OWN_ID = re.compile(f"(?<!#){RANDOM_ID.pattern}")  # and not a link to one

# From the path that a file had after a change, to the one that it has today.
Today = Callable[[str], str]


class Traces:
    """Plans the erasure of the user's copies. Shared ones and other users' are only listed."""

    def __init__(self, request: Request, erasure: Removal) -> None:
        self._request, self._erasure, self._addresses = request, erasure, [*request.addresses]
        self._root, self._history = request.root, request.vault.store.history
        self._catalog, self._is_own = request.vault.policy.catalog, request.is_own
        self._ids = {passage.fragment for _, passage in erasure.erased}
        # The files whose earlier versions hold what is forgotten.
        self._spoilt = erasure.removed | erasure.shortened | (erasure.changed - {*erasure.drafts})
        # The versions whose links are mended, so that a shared note's history still fits it.
        self._mended: dict[tuple[str, str | None], str] = {}
        for path, text, digest, encoding in (draft.file for draft in erasure.drafts.values()):
            self._mended[path, digest] = digest_of(encode(text, encoding, path))
        # By a file's place in the trash, if it was put there, and its digest: whence it may be.
        self._origins: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        self.copies: list[str] = []
        self.entries: list[tuple[Record, list[Version]]] = []
        self.holders: dict[str, str] = {}  # what stays with the text, and the path that it is of
        records = [*self._records()]
        self._plan_copies(records)
        for record, today in records:
            self._plan_entry(record, today)

    def erase(self) -> None:
        for record, versions in self.entries:
            self._history.rewrite(record, versions)
        for path in self.copies:
            os.remove(self._root / path)

    def remove_empty_folders(self) -> None:
        """A folder may be named after what it held."""
        for folder in {folder_of(path) for path in (*self.copies, *self._erasure.removed)}:
            while "/" in folder and folder != self._erasure.folder:
                with suppress(OSError):
                    if _LITTER.issuperset(os.listdir(self._root / folder)):
                        shutil.rmtree(self._root / folder)
                folder = folder_of(folder)

    def _records(self) -> Iterator[tuple[Record, Today]]:
        """Newest first. A file is the user's if it, or its folder, has since become theirs."""
        later: list[list[Rename]] = []
        for record in self._history.records():

            def today(path: str, moves: tuple[list[Rename], ...] = tuple(later)) -> str:
                path = path.removeprefix(f"{TRASH}/")
                for move in (move for change in reversed(moves) for move in change):
                    path = move.follow(path)
                return path

            yield record, today
            if moves := [Rename(b, a) for a, b in record.renames if not a.startswith(f"{TRASH}/")]:
                later.append(moves)

    def _is_forgotten(self, path: str, data: bytes | None) -> bool:
        """Of a copy of the user's file at `path`."""
        request = self._request
        is_named = request.is_everything or self._is_addressed(path) or self._has_part(data)
        return is_named or request.holds(path, data)

    def _has_part(self, data: bytes | None) -> bool:
        """Whether a copy is of the thread that goes, or has the id of a passage that does."""
        text, thread = (data or b"").decode(errors="replace"), self._request.thread
        if thread and "<!-- exchange " in text:
            return thread_key(PropertyReader(load_properties(text)).text("thread") or "") == thread
        return not self._ids.isdisjoint(_OWN_ID.findall(text))

    def _is_addressed(self, path: str) -> bool:
        for address in self._addresses:
            folder = folder_of(address) + "/"
            doc_type = self._catalog.type_at(address) if path.startswith(folder) else None
            globs = (*doc_type.exports, *doc_type.owns) if doc_type else ()
            if path == address or glob_matcher(globs)(path.removeprefix(folder)):
                return True
        return False

    def _plan_copies(self, records: list[tuple[Record, Today]]) -> None:
        for record, today in records:
            for old, new in record.moved.items():
                self._origins[new, record.stamps.get(new)].add(today(old))
            for file in record.written:
                self._origins["", file.new_digest].add(today(file.path))
        for place in (TRASH, CONFLICTS):
            homes: dict[str, str] = {}
            # A note comes before the files in and under its folder, which follow it home.
            copies = files_under(self._root, place)
            for copy in sorted(copies, key=lambda path: (path.count("/"), not is_note(path))):
                data = read_bytes(self._root / copy, None)
                path = self._origin(copy, copy[len(place) + 1 :], data, homes)
                if self._is_own(path) and self._is_forgotten(path, data):
                    self.copies += [copy] if self._request.covers(copy) else []
                elif self._request.holds(path, data):
                    self.holders[copy] = path

    def _origin(self, copy: str, path: str, data: bytes, homes: dict[str, str]) -> str:
        """Where a copy came from. Obsidian drops the folders above what it puts in the trash."""
        digest = digest_of(data)
        if len(deleted := self._origins[copy, digest]) == 1:
            return min(deleted)
        if user_of(path) is not None:
            return path
        top, _, below = path.partition("/")
        if below and top in homes:
            return f"{homes[top]}/{below}"
        if home := self._home(path, data):
            if name_of(home) == folder_of(path):
                homes[top] = home
            return f"{home}/{name_of(path)}"
        same = [p for p in self._origins["", digest] if name_of(path).startswith(title_of(p))]
        return same[0] if len({*map(user_of, same)}) == 1 else path

    def _home(self, path: str, data: bytes) -> str | None:
        """By the properties. A file with no type may be an export, or in the plain layout."""
        types = self._catalog.by_name.values()
        with suppress(DocumentIOError, ValueError, RecursionError):
            text = decode(data)[0]
            values = load_properties(text) if is_note(path) else json.loads(text)
            name = declared_type(values) if isinstance(values, dict) else None
            fitting = (t for t in types if t.name == name or (name == "" and t.plain_layout))
            return next((home for t in fitting if t.home and (home := t.home(values))), None)
        return None

    def _plan_entry(self, record: Record, today: Today) -> None:
        """Take the user's forgotten files out of one change, and leave the rest of it."""
        entry, is_named = record.entry, self._request.is_named
        try:
            before = self._history.versions_in(entry)[1]
        except DocumentIOError:
            return self._note_holder(entry, entry, read_bytes(self._root / entry, None))

        def goes(path: str, *contents: bytes | None) -> bool:
            now = today(path)
            if self._is_own(now) and any(self._is_forgotten(now, data) for data in contents):
                self._spoilt.add(now)  # Its earlier changes could no longer be undone.
            return path in self.copies or (self._is_own(now) and now in self._spoilt)

        def is_moved_away(old: str, new: str) -> bool:
            if new in self.copies:
                self._spoilt.add(today(old))
            return (self._is_own(today(new)) and is_named(old)) or goes(new, None)

        def is_needed(back: Rename) -> bool:
            if record.moved:
                return any(back.follow(end) != end for end in moved.values())
            return not is_moved_away(*reversed(back))

        versions = [self._with_mended_links(each, today) for each in before if not goes(*each)]
        moved = {old: new for old, new in record.moved.items() if not is_moved_away(old, new)}
        ends, renames = {*moved.values()}, [*filter(is_needed, record.renames)]
        kept = ((path, stamp) for path, stamp in record.stamps.items() if path in ends)
        stamps = {path: self._mended.get((today(path), stamp), stamp) for path, stamp in kept}
        revised = record._replace(moved=moved, renames=renames, stamps=stamps)
        if revised != record or versions != before:
            folders = [folder for folder in record.folders if not is_named(folder)]
            label = "edit" if is_named(record.label) else record.label
            self.entries.append((revised._replace(folders=folders, label=label), versions))
        named: list[Version] = [(end, None, None) for pair in moved.items() for end in pair]
        for path, old, new in (*versions, *named):
            self._note_holder(entry, today(path), old)
            self._note_holder(entry, today(path), new)
        return None

    def _note_holder(self, entry: str, path: str, data: bytes | None) -> None:
        # An entry with a shared file is everyone's to know of.
        if self._request.holds(path, data) and (entry not in self.holders or user_of(path) is None):
            self.holders[entry] = path

    def _with_mended_links(self, version: Version, today: Today) -> Version:
        path, old, new = version
        if new is None or (today(path), digest_of(new)) not in self._mended:
            return version
        return path, old and self._unlinked(today(path), old), self._unlinked(today(path), new)

    def _unlinked(self, path: str, data: bytes) -> bytes:
        erasure, digest = self._erasure, digest_of(data)
        with suppress(DocumentIOError):
            text, encoding = decode(data)
            document = erasure.document_of(TextFile(path, text, digest, encoding))
            data = encode(erasure.mended(document), encoding, path)
        self._mended[path, digest] = digest_of(data)
        return data
