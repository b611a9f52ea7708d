"""The full-text database. Any failure of the copy on disk costs time, and changes no answer."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.paths import is_note
from vault_tools.index.entries import code_version, parse_file
from vault_tools.index.search_sections import WEIGHTS, SearchSection, sections_of
from vault_tools.index.search_terms import TOKENIZER
from vault_tools.index.snapshot import NoteView, Snapshot
from vault_tools.storage.cache_folder import cache_folder, use_database
from vault_tools.storage.files import decode, digest_of, read_bytes

T = TypeVar("T")

_NAME = "search.sqlite"
# Long enough for another process to add a few notes, and no longer.
_TIMEOUT = 1.0

_FIELDS = ", ".join(SearchSection._fields)
_COLUMNS = ", ".join(WEIGHTS)
_SCHEMA = (
    *(f"DROP TABLE IF EXISTS {table}" for table in ("notes", "places", "sections", "words")),
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, path UNIQUE, digest)",
    # Apart from the text, so that ranking reads few pages.
    "CREATE TABLE places (id INTEGER PRIMARY KEY, note INTEGER)",
    "CREATE INDEX places_by_note ON places (note)",
    f"CREATE TABLE sections (id INTEGER PRIMARY KEY, {_FIELDS})",
    f"CREATE VIRTUAL TABLE words USING fts5({_COLUMNS}, content='', tokenize='{TOKENIZER}')",
)
_RANKED = f"""
    SELECT words.rowid, path, -bm25(words, {", ".join(map(str, WEIGHTS.values()))}) AS score
    FROM words CROSS JOIN places ON places.id = words.rowid CROSS JOIN notes ON notes.id = note
    WHERE words MATCH ? AND bm25(words, {", ".join(str(int(c != "context")) for c in WEIGHTS)}) < 0
    ORDER BY score DESC, path, words.rowid
"""
_FIRST_SECTIONS = """
    SELECT min(places.id), path, 0.0 FROM notes JOIN places ON note = notes.id
    GROUP BY path ORDER BY path
"""


class Match(NamedTuple):
    section: int
    path: str
    score: float


class SearchIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def matches(self, expression: str | None) -> Iterator[Match]:
        """Best first. With no expression, each note's first section."""
        query = (_FIRST_SECTIONS, ()) if expression is None else (_RANKED, (expression,))
        for section, path, score in self._database.execute(*query):
            yield Match(section, _path(path), score)

    def section(self, section: int) -> SearchSection:
        query = f"SELECT {_FIELDS} FROM sections WHERE id = ?"
        row = self._database.execute(query, (section,)).fetchone()
        if row is None:
            raise sqlite3.DatabaseError("a section is missing")
        return SearchSection(*row)

    def update(self, snapshot: Snapshot, view: NoteView, version: int) -> None:
        """Leaves a transaction open, so that no other process changes what is then read."""
        run = self._database.execute
        wanted = {path: digest for path, digest in snapshot.digests.items() if is_note(path)}
        run("BEGIN")
        if self._digests(version) == wanted:
            return
        run("ROLLBACK")
        run("BEGIN IMMEDIATE")
        known = self._digests(version)
        if known is None:
            for statement in (*_SCHEMA, f"PRAGMA user_version = {version}"):
                run(statement)
            known = {}
        for path, _ in known.items() - wanted.items():
            self._remove(path)
        for path, digest in wanted.items():
            if known.get(path) != digest:
                self._add(path, snapshot, view)

    def _digests(self, version: int) -> dict[str, str] | None:
        run = self._database.execute
        if run("PRAGMA user_version").fetchone()[0] != version:
            return None
        return {_path(path): digest for path, digest in run("SELECT path, digest FROM notes")}

    def _remove(self, path: str) -> None:
        run = self._database.execute
        of_note = "SELECT places.id FROM notes JOIN places ON note = notes.id WHERE path = ?"
        for (section,) in run(of_note, (_key(path),)).fetchall():
            # A table that keeps no text must be told which words to forget.
            run(
                f"INSERT INTO words (words, rowid, {_COLUMNS}) VALUES ('delete', ?, ?, ?, ?, ?, ?)",
                (section, *self.section(section).columns()),
            )
            run("DELETE FROM sections WHERE id = ?", (section,))
            run("DELETE FROM places WHERE id = ?", (section,))
        run("DELETE FROM notes WHERE path = ?", (_key(path),))

    def _add(self, path: str, snapshot: Snapshot, view: NoteView) -> None:
        try:
            data = read_bytes(f"{snapshot.root}/{path}")
            text = decode(data)[0]
        except (OSError, DocumentIOError):
            return  # It went, or went bad, since the snapshot; the next one will say so.
        digest = digest_of(data)
        note = snapshot.note(path) if digest == snapshot.digests[path] else None
        run = self._database.execute
        owner = run("INSERT INTO notes VALUES (NULL, ?, ?)", (_key(path), digest)).lastrowid
        for section in sections_of(path, text, note or view(path, parse_file(path, text))):
            row = run("INSERT INTO places VALUES (NULL, ?)", (owner,)).lastrowid
            run("INSERT INTO sections VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (row, *section))
            run(
                f"INSERT INTO words (rowid, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
                (row, *section.columns()),
            )


def _key(path: str) -> bytes:
    return path.encode(errors="surrogatepass")


def _path(key: object) -> str:
    with suppress(UnicodeError):
        if isinstance(key, bytes):
            return key.decode(errors="surrogatepass")
    raise sqlite3.DatabaseError("a path is damaged")


def with_search_index(
    snapshot: Snapshot,
    view: NoteView,
    read: Callable[[SearchIndex], T],
    *,
    fingerprint: str,
    use_cache: bool,
) -> T:
    """Run `read` on an index that agrees with `snapshot`. `fingerprint` stands for `view`."""
    version = zlib.crc32(fingerprint.encode(), code_version()) >> 1 | 1

    def work(database: sqlite3.Connection) -> T:
        index = SearchIndex(database)
        index.update(snapshot, view, version)
        return read(index)

    if use_cache:
        with suppress(sqlite3.Error, OSError, UnicodeError):
            return use_database(cache_folder(snapshot.root) / _NAME, work, _TIMEOUT)
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            return work(database)
    except sqlite3.Error as error:
        raise VaultError(
            f"cannot search: {error}; search needs a Python whose SQLite has FTS5"
        ) from error
