"""Keeps the scans of a vault's files up to date, and says what has changed since when."""

import marshal
import time
from bisect import bisect, bisect_left, insort
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path, PurePosixPath
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple

from vault_tools.core.paths import is_scanned
from vault_tools.documents.doctype import Catalog, declared_type
from vault_tools.index.cache import SCANS, IndexCache
from vault_tools.index.scans import Head, Row, ScanCheckFactory, head_of, unpack
from vault_tools.index.workers import Progress, scan_all
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.note import Note
from vault_tools.storage.changes import Delta
from vault_tools.storage.files import digest_of, read_bytes
from vault_tools.storage.state import erased_between, last_erasure
from vault_tools.storage.walk import Listing, Signature, walk

if TYPE_CHECKING:
    from vault_tools.index.feed import Feed

# A file this fresh can change again without its times changing (FAT counts in 2 s), so its
# signature is not trusted and its digest is compared next time.
_UNSETTLED_NS = 2_100_000_000
# An unpacked note takes ten times the memory of a packed one, so a live index keeps few.
_MOST_LIVE_NOTES = 1024
# A live index saves its scans when it has this many new ones, and when it is closed.
_SAVE_AFTER = 500


class SortedPaths(list[str]):
    """Paths in the order of `key`, for finding those with a prefix."""

    def __init__(self, paths: Collection[str], key: Callable[[str], str] = str) -> None:
        super().__init__(sorted(paths, key=None if key is str else key))
        self._key = key

    def update(self, added: Collection[str], removed: Collection[str]) -> None:
        for path in (*removed, *added):
            key = self._key(path)
            with suppress(ValueError):
                alike = bisect_left(self, key, key=self._key), bisect(self, key, key=self._key)
                del self[self.index(path, *alike)]
        for path in added:
            insort(self, path, key=self._key)

    def range_of(self, prefix: str) -> range:
        last = prefix + "\U0010ffff"
        return range(*(bisect_left(self, text, key=self._key) for text in (prefix, last)))


class Survey(NamedTuple):
    """One walk, and the time before which a file must have changed for its signature to count."""

    settled_before: int
    listing: Listing

    @classmethod
    def of(cls, root: Path, only: list[str] | None = None) -> "Survey":
        return cls(time.time_ns() - _UNSETTLED_NS, walk(str(root), only))

    def digest(self) -> str | None:
        """The same for as long as no file changes. None where that cannot be told."""
        files, signatures = self.listing.files, self.listing.files.values()
        latest = max(max(map(itemgetter(at), signatures), default=0) for at in (1, 2))
        if latest >= self.settled_before or self.listing.unreadable:
            return None
        # Later formats tell one object from two that are equal.
        return digest_of(marshal.dumps((files, self.listing.real_paths), 2))


class Index:
    """The scan of every file in a vault, and the record of which files changed when.

    It is changed in place, under `lock`. Take that after the vault's lock, and never before it.
    """

    def __init__(
        self, root: Path, *, use_cache: bool, feed: "Feed | None" = None, scans: bool = True
    ) -> None:
        """Without a `feed`, each refresh is a walk. Without `scans`, no file is opened."""
        self.root = root
        self.lock = RLock()
        self.feed = feed
        self.cache = IndexCache(root) if use_cache else None
        self.catalog = Catalog(())
        self.generation = 0
        self.files = SortedPaths(())
        self.signatures: dict[str, Signature | None] = {}  # of every file
        self.rows: dict[str, Row] = {}  # of the notes and canvases that could be opened
        self.unreadable: dict[str, str] = {}
        self.real_paths: dict[str, str | None] = {}
        self.anchors: dict[str, Anchors] = {}
        # What views have derived, each with the generation that it is true of.
        self.tables: dict[Hashable, tuple[int, Any]] = {}
        self.early_results: dict[str, Any] = {}
        self._scans = scans
        self._notes: dict[str, Note] = {}
        # For each path, oldest change first: the generation of its last change, and of the last
        # that could make it appear or vanish for some audience.
        self._history: dict[str, tuple[int, int]] = {}
        self._unwatched: set[str] = set()
        self._unsaved: set[str] = set()
        self._must_walk = True
        self._erasure = b""

    def refresh(
        self,
        catalog: Catalog,
        progress: Progress | None = None,
        checks: ScanCheckFactory | None = None,
        survey: Survey | None = None,
    ) -> None:
        """Bring the index up to date with the files, and scan those that changed.

        In a large first scan, `checks` checks each note as it is parsed, and fills `early_results`
        until the next refresh. An index without a feed may be given a `survey` that was just made.
        """
        with self.lock:
            self.early_results = {}
            if catalog is not self.catalog or not self.generation:
                self.catalog, self.tables, self._notes, self.anchors = catalog, {}, {}, {}
            if (erasure := last_erasure(self.root) if self._scans else b"") != self._erasure:
                self._drop_tables_of(erased_between(self._erasure, erasure))
            self._erasure = erasure
            if self.cache:
                self.cache.erasure = erasure
            # Should this refresh fail, the events that it took are gone.
            must_walk, self._must_walk = self._must_walk, True
            dirty = self.feed.dirty() if self.feed else None
            only = None if must_walk or dirty is None else _outermost(dirty | self._unwatched)
            settled_before, listing = survey or Survey.of(self.root, only)
            # A new link may be a second name for a file elsewhere, or lead out of the vault.
            if only is not None and not listing.unwatched <= self._unwatched:
                only, listing = None, walk(str(self.root))
            if listing.followed and self.feed:
                self.feed.distrust(f"no event comes from behind the symlink {listing.followed[0]}")
            if only != []:
                self._apply(listing, only, settled_before, progress, checks)
            self._must_walk = bool(listing.followed)

    def hold_only(self, path: str, digest: str, note: Note) -> None:
        """Replace all scans with this one, for a check that sees one note at a time."""
        self.rows = {path: (None, digest, note, "", declared_type(note.properties), (), "")}
        self._notes, self.anchors = {}, {}

    def _drop_tables_of(self, folders: list[str]) -> None:
        """A database that follows deltas keeps removed text in its free pages."""
        for key, (_, table) in [*self.tables.items()]:
            if any(map(getattr(table, "may_hold_text_of", lambda _: False), folders)):
                self.tables.pop(key)[1].close()

    def walk_next_time(self) -> None:
        with self.lock:
            self._must_walk = True

    def is_cold(self) -> bool:
        """Whether the next refresh has to scan everything."""
        with self.lock:
            self._load()
            return not self.rows

    def close(self) -> None:
        with self.lock:
            feed, self.feed = self.feed, None
            if feed:
                feed.close()
            self._save()
            for _, table in self.tables.values():
                getattr(table, "close", lambda: None)()
            self.tables = {}

    def since(self, generation: int) -> Delta:
        """The files that changed after a generation.

        A path may be `added` again, or `removed` without having been there at that time.
        """
        groups: tuple[set[str], ...] = (set(), set(), set())
        for path, (changed, listed) in reversed(self._history.items()):
            if changed <= generation:
                break
            groups[2 if path not in self.signatures else listed <= generation].add(path)
        return Delta(*map(frozenset, groups))

    def doubt(self, path: str) -> None:
        """Mark a file as changed that no longer fits its scan, in case it changes back unseen."""
        with self.lock:
            self._record({path}, ())

    def read(self, path: str) -> bytes:
        return read_bytes(f"{self.root}/{path}")

    def note(self, path: str) -> Note | None:
        with self.lock:
            note = self._notes.get(path)
            if note is None:
                row = self.rows.get(path)
                if row is None or row[3]:
                    return None
                if self.feed and len(self._notes) >= _MOST_LIVE_NOTES:
                    self._notes, self.anchors = {}, {}
                scan = unpack(row[2]) if isinstance(row[2], bytes) else row[2]
                note = self._notes[path] = self.catalog.view(path, scan)
            return note

    def head(self, path: str) -> Head:
        """A note's tags and properties, at a fraction of the cost of the whole note."""
        row = self.rows.get(path)
        return ((), {}) if row is None or row[3] else head_of(self._notes.get(path) or row[2])

    def _apply(
        self,
        found: Listing,
        only: list[str] | None,
        settled_before: int,
        progress: Progress | None,
        checks: ScanCheckFactory | None,
    ) -> None:
        self._load()
        files, rows = found.files, self.rows
        signatures: dict[str, Signature | None] = dict(files)
        jobs, changed = [], set()
        for path, signature in files.items():
            row = rows.get(path)
            if row and row[0] == signature:
                continue
            if signature[1] >= settled_before or signature[2] >= settled_before:
                signatures[path] = None
            if self._scans and is_scanned(path):
                jobs.append((path, row[1] if row else ""))
            elif self.signatures.get(path) != signature:
                changed.add(path)
        packed = bool(self.cache or self.feed)
        checks = None if rows or self.generation else checks
        size = sum(files[path][0] for path, known in jobs if not known)
        scans = scan_all(
            str(self.root), jobs, progress, packed=packed, checks=checks, files=files, size=size
        )

        listed = set()
        for path, scan in scans.items():
            old = rows.pop(path, None)
            if scan.digest:
                same = old and old[1] == scan.digest
                rows[path] = (signatures[path], *(old[1:] if old and same else scan[:-1]))
                if scan.result:
                    self.early_results[path] = scan.result
            elif scan.error:
                found.unreadable[path] = scan.error
                found.unwatched.add(path)  # The cause may pass with no event.
            else:
                del signatures[path]
                checks = None  # A link may have reached that file.
            new = rows.get(path)
            if new != old:
                self._unsaved.add(path)
                if not (old and new and old[1] == new[1]):
                    changed.add(path)
                if (old and old[4]) != (new and new[4]):
                    listed.add(path)
        if not (checks or self.generation):
            self.early_results, self.tables = {}, {}
        listed |= self._replace_listing(found, signatures, only)
        self._record(changed | listed, listed)
        if not self.feed or len(self._unsaved) >= _SAVE_AFTER or only is None:
            self._save()

    def _replace_listing(
        self, found: Listing, signatures: dict[str, Signature | None], only: list[str] | None
    ) -> set[str]:
        """Gives the files that came or went, or that now lead elsewhere."""
        starts = tuple(f"{path}/" for path in only or ())

        def others(values: dict[str, Any]) -> dict[str, Any]:
            """What this look did not cover."""
            items = values.items() if only is not None else ()
            return {path: value for path, value in items if not f"{path}/".startswith(starts)}

        known = self.signatures.keys() | self.rows.keys() if only is None else {*self._within(only)}
        removed = known - signatures.keys()
        added = set(signatures).difference(self.signatures)
        for path in removed:
            self.signatures.pop(path, None)
            if self.rows.pop(path, None):
                self._unsaved.add(path)
        self.signatures.update(signatures)
        if only is None and (added or removed):
            self.files = SortedPaths(self.signatures)
        else:
            self.files.update(added, removed)
        errors = {path: row[3] for path in signatures if (row := self.rows.get(path)) and row[3]}
        self.unreadable = others(self.unreadable) | found.unreadable | errors
        before, self.real_paths = self.real_paths, others(self.real_paths) | found.real_paths
        # A folder that was closed to us stays without a watch when it is opened.
        folders = {p for p in self._unwatched if p not in signatures and (self.root / p).is_dir()}
        self._unwatched = folders | found.unwatched
        return added | removed | {path for path, _ in before.items() ^ self.real_paths.items()}

    def _within(self, paths: list[str]) -> Iterator[str]:
        for path in paths:
            if path in self.signatures:
                yield path
            yield from (self.files[at] for at in self.files.range_of(f"{path}/"))

    def _record(self, paths: set[str], listed: Collection[str]) -> None:
        now = self.generation = self.generation + 1
        if now > 1:  # Nothing is derived before the first listing.
            for path in paths:
                self._notes.pop(path, None)
                self.anchors.pop(path, None)
                _, earlier = self._history.pop(path, (0, 0))
                self._history[path] = now, now if path in listed else earlier

    def _load(self) -> None:
        if self.cache and not (self.generation or self.rows):
            # An impossible signature: each borrowed scan is confirmed by its digest, then saved.
            self.rows = self.cache.load(SCANS) or {
                path: ((-1, 0, 0, 0), *row[1:]) for path, row in self.cache.borrow(SCANS).items()
            }

    def _save(self) -> None:
        unsaved, self._unsaved = self._unsaved, set()
        if self.cache:
            rows = {path: self.rows[path] for path in unsaved if path in self.rows}
            self.cache.save(SCANS, rows, unsaved - rows.keys())


def _outermost(paths: set[str]) -> list[str]:
    return [path for path in paths if paths.isdisjoint(map(str, PurePosixPath(path).parents))]
