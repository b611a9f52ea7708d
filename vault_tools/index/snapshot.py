"""A vault at one moment. Links are kept as written and resolved against its file list."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.paths import is_note
from vault_tools.index.scans import unpack
from vault_tools.links.fragments import Anchors, Status
from vault_tools.links.resolver import Resolver
from vault_tools.markdown.note import Link, Note
from vault_tools.storage.walk import Signature

# signature (None if it is not to be trusted), digest, note, error
Entry = tuple[Signature | None, str, bytes | Note, str]
# What of a note's scan counts in the vault; a captured page's links do not.
NoteView = Callable[[str, Note], Note]


class Resolution(NamedTuple):
    target: str | None
    status: Status


class Snapshot:
    def __init__(
        self,
        root: Path,
        files: list[str],
        entries: dict[str, Entry],
        unreadable: dict[str, str],
        outside: frozenset[str],
        view: NoteView,
        previous: "Snapshot | None" = None,
    ) -> None:
        self.root = root
        self.files = files
        self.outside = outside
        self.unreadable = unreadable | {path: e[3] for path, e in entries.items() if e[3]}
        # Of every note and canvas that could be scanned, in path order.
        self.digests = {p: e[1] for p in files if (e := entries.get(p)) and not e[3]}
        # A caller that has kept the aliases may set this, to save unpacking every note.
        self.known_aliases: dict[str, tuple[str, ...]] | None = None
        self._entries = entries
        self._view = view
        self._notes: dict[str, Note] = {}
        self._anchors: dict[str, Anchors] = {}
        if previous and previous._view == view:
            same = self.digests.items() & previous.digests.items()
            self._notes = {path: note for path, _ in same if (note := previous._notes.get(path))}
        if previous and previous.files == files and "resolver" in vars(previous):
            self.resolver = previous.resolver

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.files)

    @cached_property
    def file_set(self) -> frozenset[str]:
        return frozenset(self.files)

    def note(self, path: str) -> Note | None:
        """None for an attachment, or a file that could not be read."""
        if path not in self.digests:
            return None
        note = self._notes.get(path)
        if note is None:
            scan = self._entries[path][2]
            note = self._view(path, unpack(scan) if isinstance(scan, bytes) else scan)
            self._notes[path] = note
        return note

    def notes(self) -> Iterator[tuple[str, Note]]:
        """Every scanned note and canvas."""
        return ((path, note) for path in self.digests if (note := self.note(path)))

    def aliases(self) -> dict[str, tuple[str, ...]]:
        """For each note that has any, in path order."""
        if self.known_aliases is None:
            self.known_aliases = {path: n.aliases for path, n in self.notes() if n.aliases}
        return dict(sorted(self.known_aliases.items()))

    def restricted(self, shows: Callable[[str], bool]) -> "Snapshot":
        """The vault as if only the files that are shown existed."""
        unreadable = {p: why for p, why in self.unreadable.items() if shows(p) and shows(p + "/")}
        files = list(filter(shows, self.files))
        entries = {path: self._entries[path] for path in files if path in self._entries}
        part = Snapshot(self.root, files, entries, unreadable, frozenset(), self._view)
        part._notes = self._notes
        return part

    def anchors(self, path: str) -> Anchors | None:
        """None where fragments cannot be judged: other kinds of file, and unreadable notes."""
        if path not in self._anchors and is_note(path) and (note := self.note(path)):
            self._anchors[path] = Anchors(note)
        return self._anchors.get(path)

    def resolve(self, source: str, link: Link) -> Resolution:
        target = self.resolver.resolve(lookup_path(link), source)
        if target is None:
            return Resolution(None, "missing-file")
        anchors = self.anchors(target) if link.fragment else None
        return Resolution(target, anchors.status(link.fragment) if anchors else "ok")


def lookup_path(link: Link) -> str:
    """What the resolver is asked. A canvas card holds an exact path from the root."""
    return "/" + link.path.lstrip("/") if link.kind == "canvas" else link.path
