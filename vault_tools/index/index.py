"""Brings the scans of a vault's files up to date."""

import time
from pathlib import Path
from threading import Lock

from vault_tools.core.paths import is_canvas, is_note
from vault_tools.index.cache import IndexCache
from vault_tools.index.snapshot import Entry, NoteView, Snapshot
from vault_tools.index.workers import Progress, scan_all
from vault_tools.storage.walk import walk

# A file this fresh can change again without its times changing (FAT counts in 2 s), so its
# signature is not trusted and its digest is compared next time.
_UNSETTLED_NS = 2_100_000_000
_GROUP = "scans"


class Index:
    def __init__(self, root: Path, *, use_cache: bool = True) -> None:
        self._root = root
        self.cache = IndexCache(root) if use_cache else None
        self._entries: dict[str, Entry] | None = None
        self._last: Snapshot | None = None
        self._lock = Lock()

    def refresh(self, view: NoteView, progress: Progress | None = None) -> Snapshot:
        with self._lock:
            self._last = self._refresh(view, progress)
            return self._last

    def is_cold(self) -> bool:
        """Whether the next refresh has to scan everything."""
        with self._lock:
            self._entries = self._known()
            return not self._entries

    def _refresh(self, view: NoteView, progress: Progress | None) -> Snapshot:
        settled_before = time.time_ns() - _UNSETTLED_NS
        files, unreadable, outside = walk(str(self._root))
        known = self._known()
        entries: dict[str, Entry] = {}
        jobs = []
        for path, signature in files.items():
            entry = known.get(path)
            if entry and entry[0] == signature:
                entries[path] = entry
            elif is_note(path) or is_canvas(path):
                jobs.append((path, entry[1] if entry else ""))

        changed: dict[str, Entry] = {}
        scans = scan_all(str(self._root), jobs, progress, packed=self.cache is not None)
        for path, (digest, note, error) in scans.items():
            if not digest:
                if error:
                    unreadable[path] = error
                else:
                    del files[path]
                continue
            if not note and not error:
                note, error = known[path][2:]
            signature = files[path]
            settled = signature[1] < settled_before and signature[2] < settled_before
            entries[path] = (signature if settled else None, digest, note, error)
            if entries[path] != known.get(path):
                changed[path] = entries[path]
        if self.cache:
            self.cache.save(_GROUP, changed, known.keys() - entries.keys())
        self._entries = entries
        return Snapshot(self._root, sorted(files), entries, unreadable, outside, view, self._last)

    def _known(self) -> dict[str, Entry]:
        if self._entries is not None or self.cache is None:
            return self._entries or {}
        if own := self.cache.load(_GROUP):
            return own
        # An impossible signature: each borrowed scan is confirmed by its digest, then saved.
        borrowed = self.cache.borrow(_GROUP)
        return {path: ((-1, 0, 0, 0), e[1], e[2], e[3]) for path, e in borrowed.items()}
