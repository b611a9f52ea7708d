"""The full-text database. Any failure of the copy on disk costs time, and changes no answer."""

import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeVar

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_note, title_of
from vault_tools.index.scans import code_version
from vault_tools.index.terms import TOKENIZER, searchable
from vault_tools.index.view import View
from vault_tools.markdown.note import Heading, Locator, Note
from vault_tools.storage.changes import Delta
from vault_tools.storage.state import cache_folder, use_database_or_memory

# The columns of the full-text table, and what a word in each is worth.
WEIGHTS = {"names": 8.0, "properties": 1.0, "heading": 4.0, "body": 1.0, "context": 2.0}

_PROPERTY_NAME = re.compile(r"^[\w -]{1,99}:(?=\s)", re.MULTILINE)
_CONTEXT_CHARS = 200


class SearchSection(NamedTuple):
    """From one heading to the next of any level. The first also stands for the note as a whole."""

    line: int
    body_line: int
    names: str  # the title and aliases, in the first section only
    properties: str  # as written, in the first section only
    heading: str | None
    body: str
    context: str  # the title and the headings above, which raise a match but do not make one

    def columns(self) -> list[str]:
        values = _PROPERTY_NAME.sub("", self.properties)
        texts = (self.names, values, self.heading or "", self.body, self.context)
        return [text and searchable(text) for text in texts]


def sections_of(path: str, text: str, note: Note) -> Iterator[SearchSection]:
    title = title_of(path)
    names = "\n".join((title, *note.aliases)).encode(errors="replace").decode()
    title = names[: len(title)]
    properties = text[: note.body_start]
    locate = Locator(text)
    starts = [*(heading.start for heading in note.headings), len(text)]
    opening = text[note.body_start : starts[0]]
    if opening.strip() or not note.headings:
        yield SearchSection(1, locate(note.body_start)[0], names, properties, None, opening, "")
        names = properties = ""
    above: list[Heading] = []
    for heading, end in zip(note.headings, starts[1:], strict=True):
        above = [outer for outer in above if outer.level < heading.level]
        outline = [title, *(h.text[:_CONTEXT_CHARS] for h in above if h.text != title)]
        context = "" if names else "\n".join(outline)
        body_line, body = locate(heading.end)[0], text[heading.end : end]
        yield SearchSection(heading.line, body_line, names, properties, heading.text, body, context)
        above.append(heading)
        names = properties = ""


T = TypeVar("T")

_NAME = "search.sqlite"
# Long enough for another process to add a few notes, and no longer.
_TIMEOUT = 1.0

_FIELDS = ", ".join(SearchSection._fields)
# BM25 stops counting a word after a few times, so in one table a long section's own heading would
# be worth no more than a mention. Labels are therefore scored once more, on their own.
_TEXT_TABLES = {"words": tuple(WEIGHTS), "labels": ("names", "heading")}
_SCHEMA = (
    *(f"DROP TABLE IF EXISTS {table}" for table in ("notes", "places", "sections", *_TEXT_TABLES)),
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, path UNIQUE, digest)",
    # Apart from the text, so that ranking reads few pages.
    "CREATE TABLE places (id INTEGER PRIMARY KEY, note INTEGER)",
    "CREATE INDEX places_by_note ON places (note)",
    f"CREATE TABLE sections (id INTEGER PRIMARY KEY, checksum, {_FIELDS})",
    *(
        f"CREATE VIRTUAL TABLE {table} "
        f"USING fts5({', '.join(columns)}, content='', tokenize='{TOKENIZER}')"
        for table, columns in _TEXT_TABLES.items()
    ),
)
_ALL_WEIGHTS = ", ".join(map(str, WEIGHTS.values()))
_OWN_WORDS = ", ".join(str(int(column != "context")) for column in WEIGHTS)
_RANKED = f"""
    SELECT section, path, -sum(part) AS score FROM (
        SELECT rowid AS section, bm25(words, {_ALL_WEIGHTS}) AS part FROM words
        WHERE words MATCH :match AND bm25(words, {_OWN_WORDS}) < 0
        UNION ALL
        SELECT rowid, bm25(labels, 2.0, 1.0) FROM labels WHERE labels MATCH :match
    ) CROSS JOIN places ON places.id = section CROSS JOIN notes ON notes.id = note
    GROUP BY section ORDER BY score DESC, path, section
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
        query = _FIRST_SECTIONS if expression is None else _RANKED
        for section, path, score in self._database.execute(query, {"match": expression}):
            yield Match(section, _path(path), score)

    def section(self, section: int) -> SearchSection:
        query = f"SELECT checksum, {_FIELDS} FROM sections WHERE id = ?"
        row = self._database.execute(query, (section,)).fetchone()
        if row is None or row[0] != _checksum(row[1:]):
            raise sqlite3.DatabaseError("a section is damaged")
        return SearchSection(*row[1:])

    def update(self, view: View, version: int) -> None:
        """Leaves a transaction open, so that no other process changes what is then read."""
        run = self._database.execute
        wanted = {path: digest for path, digest in view.digests().items() if is_note(path)}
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
                self._add(path, view)

    def apply(self, view: View, delta: Delta) -> None:
        with self._database:
            for path in filter(is_note, delta.paths):
                self._remove(path)
                self._add(path, view)

    def close(self) -> None:
        self._database.close()

    def copy(self) -> "SearchIndex":
        """In a temporary file that no other process can see, lock or change."""
        private = sqlite3.connect("", check_same_thread=False)
        self._database.commit()
        self._database.backup(private)
        private.execute("PRAGMA journal_mode = MEMORY")
        return SearchIndex(private)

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
            self._write_words(section, self.section(section), "delete")
            run("DELETE FROM sections WHERE id = ?", (section,))
            run("DELETE FROM places WHERE id = ?", (section,))
        run("DELETE FROM notes WHERE path = ?", (_key(path),))

    def _add(self, path: str, view: View) -> None:
        text, note, digest = view.read(path) or ("", None, "")
        if note is None:
            return
        run = self._database.execute
        owner = run("INSERT INTO notes VALUES (NULL, ?, ?)", (_key(path), digest)).lastrowid
        for section in sections_of(path, text, note):
            row = run("INSERT INTO places VALUES (NULL, ?)", (owner,)).lastrowid
            values = (row, _checksum(section), *section)
            run("INSERT INTO sections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            self._write_words(row, section)

    def _write_words(
        self, row: int | None, section: SearchSection, command: str | None = None
    ) -> None:
        texts = dict(zip(WEIGHTS, section.columns(), strict=True))
        for table, columns in _TEXT_TABLES.items():
            self._database.execute(
                f"INSERT INTO {table} ({table}, rowid, {', '.join(columns)}) "
                f"VALUES (?, ?{', ?' * len(columns)})",
                (command, row, *(texts[column] for column in columns)),
            )


def _checksum(fields: tuple[object, ...]) -> int:
    """SQLite notices damage to its own structure, but not to the text that it holds."""
    return zlib.crc32("\0".join(map(str, fields)).encode())


def _key(path: str) -> bytes:
    return path.encode(errors="surrogatepass")


def _path(key: object) -> str:
    with suppress(UnicodeError):
        if isinstance(key, bytes):
            return key.decode(errors="surrogatepass")
    raise sqlite3.DatabaseError("a path is damaged")


def with_search_index(view: View, fingerprint: str, read: Callable[[SearchIndex], T]) -> T:
    """Run `read` on an index of every note, whatever `view` shows. Call it under its lock."""
    whole = View(view.index)
    try:
        if view.index.feed:
            with suppress(sqlite3.Error):
                return read(whole.table(_private_index, fingerprint))
            view.index.tables.clear()
        return _with_shared_index(whole, fingerprint, read)
    except sqlite3.Error as error:
        raise VaultError(
            f"cannot search: {error}; search needs a Python whose SQLite has FTS5"
        ) from error


def _private_index(view: View, fingerprint: str) -> SearchIndex:
    return _with_shared_index(view, fingerprint, SearchIndex.copy)


def _with_shared_index(view: View, fingerprint: str, read: Callable[[SearchIndex], T]) -> T:
    version = zlib.crc32(fingerprint.encode(), code_version()) >> 1 | 1

    def work(database: sqlite3.Connection) -> T:
        index = SearchIndex(database)
        index.update(view, version)
        return read(index)

    file = cache_folder(view.root) / _NAME if view.index.cache else None
    return use_database_or_memory(file, work, _TIMEOUT)
