"""The vectors of a text index. On disk they are kept by their text, so they outlast a new index."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from vault_tools.core.errors import warn
from vault_tools.index.embedder import MOST_CHARS, Embedder
from vault_tools.index.sections import VECTORS_SUFFIX, vector_key
from vault_tools.index.workers import Progress
from vault_tools.storage.state import use_database_or_memory

# Saved this often, so that an interrupted first run loses little.
_BATCH = 128
_TIMEOUT = 5.0
# More than this take long enough to need a word, where no progress is shown.
_MANY = 2000
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, checksum, vector)"


class Vectors:
    def __init__(
        self,
        embedder: Embedder,
        index_file: Path | None,
        texts: Iterable[tuple[int, str]],
        progress: Progress | None,
    ) -> None:
        """`texts` are all the rows of the index. Vectors of other texts leave the disk."""
        self._embedder, self._progress = embedder, progress
        self._file = index_file and index_file.with_suffix(VECTORS_SUFFIX)
        self._slots: dict[int, int] = {}
        self._rows: list[int] = []
        self._matrix = np.empty((0, embedder.width), np.float32)
        self.add(texts, prune=True)

    def add(self, texts: Iterable[tuple[int, str]], *, prune: bool = False) -> None:
        rows: dict[str, list[int]] = {}
        text_of: dict[str, str] = {}
        model = vector_key(self._embedder.identity)[:8]
        for row, text in texts:
            if text:
                key = f"{model} {vector_key(text)}"
                rows.setdefault(key, []).append(row)
                text_of[key] = text[:MOST_CHARS]
        self._make_room(sum(map(len, rows.values())))

        def work(database: sqlite3.Connection) -> None:
            database.execute(_TABLE)
            missing = []
            for key in rows:
                query = "SELECT checksum, vector FROM vectors WHERE key = ?"
                checksum, data = database.execute(query, (key,)).fetchone() or (0, None)
                if isinstance(data, bytes) and checksum == zlib.crc32(data):
                    self._put(rows[key], data)
                else:
                    missing.append(key)
            if len(missing) > _MANY and not self._progress:
                warn(f"embedding {len(missing):,} passages; this is done once")
            for start in range(0, len(missing), _BATCH):
                new = {key: self._embedded(text_of[key]) for key in missing[start : start + _BATCH]}
                for key, data in new.items():
                    self._put(rows[key], data)
                    values = key, zlib.crc32(data), data
                    database.execute("REPLACE INTO vectors VALUES (?, ?, ?)", values)
                database.commit()
                if self._progress:
                    self._progress(start + len(new), len(missing))
            if prune:
                keys = database.execute("SELECT key FROM vectors").fetchall()
                stale = [key for key in keys if key[0] not in rows]
                database.executemany("DELETE FROM vectors WHERE key = ?", stale)

        use_database_or_memory(self._file, work, _TIMEOUT)

    def remove(self, row: int) -> None:
        """The last row takes its slot."""
        slot = self._slots.pop(row, None)
        if slot is not None and (last := self._rows.pop()) != row:
            self._rows[slot], self._slots[last] = last, slot
            self._matrix[slot] = self._matrix[len(self._rows)]

    def compare(self, text: str, count: int) -> tuple[list[int], Callable[[int], float]]:
        """The rows nearest to `text`, best first, and a function from any row to its cosine."""
        # Rounded, since the last digits depend on where a row is in the matrix.
        cosines = (self._matrix[: len(self._rows)] @ self._embedder(text)).round(4)
        best = np.argpartition(-cosines, count)[:count] if count < len(cosines) else None
        slots = range(len(cosines)) if best is None else best.tolist()
        nearest = [self._rows[slot] for slot in sorted(slots, key=lambda slot: -cosines[slot])]
        return nearest, lambda row: float(cosines[self._slots[row]]) if row in self._slots else 0.0

    def _embedded(self, text: str) -> bytes:
        return self._embedder(text).astype(np.float16).tobytes()

    def _make_room(self, more: int) -> None:
        if (needed := len(self._rows) + more) > len(self._matrix):
            grown = np.empty((needed + needed // 8, self._embedder.width), np.float32)
            grown[: len(self._rows)] = self._matrix[: len(self._rows)]
            self._matrix = grown

    def _put(self, rows: list[int], data: bytes) -> None:
        for row in rows:
            if row not in self._slots:
                self._slots[row] = len(self._rows)
                self._rows.append(row)
            self._matrix[self._slots[row]] = np.frombuffer(data, np.float16)
