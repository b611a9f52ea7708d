"""The full-text database. Any failure of the copy on disk costs time, and changes no answer."""

import math
import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from vault_tools.core.clock import MONTHS
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import fold
from vault_tools.index.scans import code_version
from vault_tools.index.sections import (
    VECTORS_SUFFIX,
    WEIGHTS,
    Corpus,
    EveryNote,
    RowGroup,
    SearchSection,
    is_in,
    vector_key,
)
from vault_tools.index.terms import TOKENIZER, plain_letters
from vault_tools.index.timeline import Day, Timeline
from vault_tools.index.view import View
from vault_tools.index.workers import Progress
from vault_tools.storage.changes import Delta
from vault_tools.storage.files import digest_of
from vault_tools.storage.state import (
    cache_file,
    cache_folder,
    open_existing,
    use_database_or_memory,
)

if TYPE_CHECKING:
    from vault_tools.index.vectors import Vectors

T = TypeVar("T")

# A row's id is its group's, shifted by this, plus its place in the group.
NOTE_SHIFT = 24
# Long enough for another process to add a few notes, and no longer.
_TIMEOUT = 1.0
# A live vault keeps this many indexes open: that of `search`, and those of recent users.
_MOST_OPEN = 16
# Words with this many rows cost most and come again most, so the last few are kept.
COMMON, _MOST_KEPT_ROWS = 1000, 80_000
# The most that FTS5's BM25 gives for a word, in units of the word's rarity.
_BM25_CEILING = 2.2

_FIELDS = ", ".join(SearchSection._fields)
# BM25 stops counting a word after a few times, so in one table a long section's own heading would
# be worth no more than a mention. Labels are therefore scored once more, on their own.
_TEXT_TABLES = {"words": WEIGHTS, "labels": {"names": 2.0, "heading": 1.0}}
_SCHEMA = (
    *(f"DROP TABLE IF EXISTS {table}" for table in ("notes", "places", "sections", *_TEXT_TABLES)),
    # One for each group of rows.
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, path, digest, size, at, date, thread, is_one_hit)",
    "CREATE INDEX notes_by_path ON notes (path)",
    # Apart from the text, so that ranking reads few pages.
    "CREATE TABLE places "
    "(id INTEGER PRIMARY KEY, at, date, expires, weight, length, speaker, tells_time)",
    "CREATE INDEX places_by_date ON places (date) WHERE date IS NOT NULL",
    f"CREATE TABLE sections (id INTEGER PRIMARY KEY, checksum, {_FIELDS})",
    *(
        f"CREATE VIRTUAL TABLE {table} "
        f"USING fts5({', '.join(columns)}, content='', tokenize='{TOKENIZER}')"
        for table, columns in _TEXT_TABLES.items()
    ),
)
_PLACES = f"""
    SELECT places.id, path, places.at, places.date, expires, weight, length, speaker, tells_time,
        is_one_hit
    FROM places CROSS JOIN notes ON notes.id = places.id >> {NOTE_SHIFT} WHERE
"""
# As a transcript names who speaks, perhaps after the label of a field or in a quote.
_SPEAKER = re.compile(
    r"\s*(?:\*\*[\w ]+:\*\*[\s>]*)?([^\W\d_][\w.'-]{0,30}(?: [\w.'-]{1,30}){0,2}): "
)
_TIME_WORDS = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:19|20)\d\d"
    r"|(?:last|next|this|past) (?:night|week|weekend|month|year|spring|summer|autumn|fall|winter)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    rf"|{'|'.join(month for month in MONTHS if month != 'may')})\b"
)


class Indexing(NamedTuple):
    fingerprint: str  # of the settings
    language: str
    model: str  # of embeddings; empty for none
    progress: Progress | None


class RowInfo(NamedTuple):
    """What ranking knows of a row besides its words."""

    row: int
    path: str
    at: float | None
    date: int | None  # an ordinal, in the time zone that it was written in
    expires: float | None
    weight: float
    length: int
    speaker: str
    tells_time: bool
    is_one_hit: bool  # with the rest of its group

    @property
    def note(self) -> int:
        return self.row >> NOTE_SHIFT


class Postings(NamedTuple):
    """Where a word is, and how strongly: from 0 to 1, by BM25 without the word's rarity."""

    rows: dict[int, float]
    labels: dict[int, float]
    notes: dict[int, float]
    days: "Counter[Day]"


class SearchIndex:
    def __init__(
        self, database: sqlite3.Connection, corpus: Corpus, indexing: Indexing, file: Path | None
    ) -> None:
        self._database, self._corpus, self._indexing, self._file = database, corpus, indexing, file
        self._common: dict[tuple[str, ...], Postings] = {}
        self._vectors: Vectors | None = None
        self._unembedded: set[int] = set()
        self.language = indexing.language

    @cached_property
    def size(self) -> int:
        """In rows."""
        return int(self._database.execute("SELECT total(size) FROM notes").fetchone()[0])

    @cached_property
    def timeline(self) -> Timeline:
        timeline = Timeline()
        query = "SELECT id, path, at, date, thread FROM notes WHERE at IS NOT NULL"
        for note, path, *time in self._database.execute(query):
            timeline.add(note, _text(path), *time)
        return timeline

    def postings(self, forms: tuple[str, ...]) -> Postings:
        """`forms` are the ways to write one word, each from `fts_string`."""
        if forms in self._common:
            self._common[forms] = self._common.pop(forms)
            return self._common[forms]
        rows, labels = (self._strengths(table, forms) for table in _TEXT_TABLES)
        notes: dict[int, float] = {}
        for row, strength in rows.items():
            before = notes.get(note := row >> NOTE_SHIFT)
            notes[note] = strength if before is None else before + strength - before * strength
        found = Postings(rows, labels, notes, self.timeline.count_by_day(notes))
        if len(rows) >= COMMON:
            self._common[forms] = found
            while sum(len(each.rows) for each in self._common.values()) > _MOST_KEPT_ROWS:
                del self._common[next(iter(self._common))]
        return found

    def _strengths(self, table: str, forms: Iterable[str]) -> dict[int, float]:
        weights = ", ".join(map(str, _TEXT_TABLES[table].values()))
        query = f"SELECT rowid, bm25({table}, {weights}) FROM {table} WHERE {table} MATCH ?"
        strengths: dict[int, float] = {}
        for form in forms:
            scores = self._database.execute(query, (form,)).fetchall()
            # FTS5 gives a word in half the rows no worth at all, so its rarity is divided out.
            odds = (self.size - len(scores) + 0.5) / (len(scores) + 0.5)
            scale = -1 / (_BM25_CEILING * (math.log(odds) if odds > 1 else 1e-6))
            found = {row: score * scale for row, score in scores}
            strengths = found | strengths if strengths else found
        return strengths

    def matching(self, expression: str) -> set[int]:
        query = "SELECT rowid FROM words WHERE words MATCH ?"
        return {row for (row,) in self._database.execute(query, (expression,))}

    def places(self, rows: Iterable[int]) -> list[RowInfo]:
        return self._places(f"places.id IN ({', '.join(map(str, rows))})")

    def places_in(self, notes: Iterable[int]) -> list[RowInfo]:
        """Every row of these notes."""
        listed = ", ".join(map(str, notes))
        bounds = f"notes.id << {NOTE_SHIFT} AND (notes.id << {NOTE_SHIFT}) + size - 1"
        rows = f"SELECT places.id FROM notes CROSS JOIN places ON places.id BETWEEN {bounds}"
        return self._places(f"places.id IN ({rows} WHERE notes.id IN ({listed}))")

    def _places(self, condition: str) -> list[RowInfo]:
        found = self._database.execute(_PLACES + condition)
        return [RowInfo(row, _text(path), *rest) for row, path, *rest in found]

    def first_rows(self) -> Iterator[tuple[int, str]]:
        """Of every note, by path."""
        query = (
            f"SELECT min(id) << {NOTE_SHIFT}, path FROM notes WHERE size GROUP BY path ORDER BY 2"
        )
        return ((row, _text(path)) for row, path in self._database.execute(query))

    def rows_between(self, first: int, last: int) -> list[int]:
        """Both are dates' ordinals."""
        query = "SELECT id FROM places WHERE date BETWEEN ? AND ?"
        return [row for (row,) in self._database.execute(query, (first, last))]

    def date_range(self) -> tuple[int, int] | None:
        ends = (f"SELECT {end}(date) FROM places WHERE date IS NOT NULL" for end in ("min", "max"))
        first, last = (self._database.execute(query).fetchone()[0] for query in ends)
        return None if first is None else (first, last)

    def section(self, row: int) -> SearchSection:
        for _, section in self._sections(row, row):
            return section
        raise sqlite3.DatabaseError("a section is missing")

    def sections_in(self, note: int) -> list[tuple[int, SearchSection]]:
        return [*self._sections(note << NOTE_SHIFT, (note + 1 << NOTE_SHIFT) - 1)]

    def _sections(self, first: int, last: int) -> Iterator[tuple[int, SearchSection]]:
        query = f"SELECT id, checksum, {_FIELDS} FROM sections WHERE id BETWEEN ? AND ?"
        for row, checksum, *fields in self._database.execute(query, (first, last)):
            if checksum != _checksum(fields):
                raise sqlite3.DatabaseError("a section is damaged")
            yield row, _with_text(SearchSection(*fields))

    def vectors(self) -> "Vectors | None":
        """Of every row that has prose. None without a model."""
        from vault_tools.index.embedder import embedder_for

        embedder = embedder_for(self._indexing.model) if self._indexing.model else None
        if embedder and self._vectors is None:
            from vault_tools.index.vectors import Vectors

            texts = ((row, section.prose) for row, section in self._sections(0, 2**62))
            self._vectors = Vectors(embedder, self._file, texts, self._indexing.progress)
        elif self._vectors and self._unembedded:
            changed = (pair for note in self._unembedded for pair in self.sections_in(note))
            self._vectors.add((row, section.prose) for row, section in changed)
        self._unembedded = set()
        return self._vectors

    def update(self, view: View, version: int) -> None:
        """Leaves a transaction open, so that no other process changes what is then read."""
        run, files = self._database.execute, view.index.files
        inside = files.range_of(self._corpus.folder and self._corpus.folder + "/")
        paths = (path for path in files[inside.start : inside.stop] if is_in(self._corpus, path))
        wanted = {path: digest for path in paths if (digest := view.digest(path))}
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
        gone = [path for path, _ in known.items() - wanted.items()]
        self._change(view, gone, [path for path in wanted if known.get(path) != wanted[path]])

    def apply(self, view: View, delta: Delta) -> None:
        if paths := sorted(path for path in delta.paths if is_in(self._corpus, path)):
            with self._database:
                self._change(view, paths, paths)

    def may_hold_text_of(self, folder: str) -> bool:
        """Whether it has, or once had, a note of that folder."""
        own, other = (fold(each and each + "/") for each in (self._corpus.folder, folder))
        return own.startswith(other) or other.startswith(own)

    def scrub(self, digests: Mapping[str, str]) -> None:
        """Drop each note that is not as in `digests`, and leave none of its words in the file."""
        run = self._database.execute
        with self._database:
            for path, digest in dict(run("SELECT path, digest FROM notes")).items():
                if digests.get(_text(path)) != digest:
                    self._remove(_text(path))
            for table in _TEXT_TABLES:
                run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        run("VACUUM")

    def scrub_vectors(self) -> list[Path]:
        """Drop the vectors of texts that are gone, and give their file."""
        file = self._file and self._file.with_suffix(VECTORS_SUFFIX)
        if not (file and file.exists()):
            return []
        kept = {vector_key(section.prose) for _, section in self._sections(0, 2**62)}
        with closing(open_existing(file)) as database:
            database.create_function("is_kept", 1, lambda key: key.rpartition(" ")[2] in kept)
            database.executescript("DELETE FROM vectors WHERE NOT is_kept(key); VACUUM")
        return [file]

    def close(self) -> None:
        self._database.close()

    def copy(self) -> "SearchIndex":
        """In a temporary file that no other process can see, lock or change."""
        private = sqlite3.connect("", check_same_thread=False)
        self._database.commit()
        self._database.backup(private)
        private.execute("PRAGMA journal_mode = MEMORY")
        return SearchIndex(private, self._corpus, self._indexing, self._file)

    def _digests(self, version: int) -> dict[str, str] | None:
        run = self._database.execute
        if run("PRAGMA user_version").fetchone()[0] != version:
            return None
        return {_text(path): digest for path, digest in run("SELECT path, digest FROM notes")}

    def _change(self, view: View, gone: Iterable[str], new: Collection[str]) -> None:
        self._common = {}
        for path in gone:
            self._remove(path)
        for done, path in enumerate(new, 1):
            self._add(path, view)
            if self._indexing.progress:
                self._indexing.progress(done, len(new))

    def _remove(self, path: str) -> None:
        run = self._database.execute
        for (note,) in run("SELECT id FROM notes WHERE path = ?", (_bytes(path),)).fetchall():
            self.timeline.remove(note)
            for row, section in self.sections_in(note):
                self.size -= 1
                # A table that keeps no text must be told which words to forget.
                self._write_words(row, section, "delete")
                run("DELETE FROM sections WHERE id = ?", (row,))
                run("DELETE FROM places WHERE id = ?", (row,))
                if self._vectors:
                    self._vectors.remove(row)
            run("DELETE FROM notes WHERE id = ?", (note,))

    def _add(self, path: str, view: View) -> None:
        text, scan, digest = view.read(path) or ("", None, "")
        if scan is None:
            return
        # A note with no rows is listed too, so that it is not read again.
        groups = [each for each in self._corpus.groups(view, path, text, scan) if each.sections]
        for group in groups or [RowGroup([])]:
            self._add_group(path, digest, group)

    def _add_group(self, path: str, digest: str, group: RowGroup) -> None:
        run, timeline = self._database.execute, self.timeline
        sections, at, thread, is_one_hit = group
        self.size += len(sections)
        thread = thread and digest_of(_bytes(thread))[:16]
        values = _bytes(path), digest, len(sections), *_time(at), thread, is_one_hit
        note = run("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid or 0
        if at:
            timeline.add(note, path, at.timestamp(), at.toordinal(), thread)
        if self._vectors:
            self._unembedded.add(note)
        for row, section in enumerate(sections, note << NOTE_SHIFT):
            time = _time(datetime.fromisoformat(section.at) if section.at else at)
            place = row, *time, section.expires, section.weight, len(section.body)
            speech = _speech(section.body) if thread else ("", False)
            run("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*place, *speech))
            stored = _storable(section)
            marks = ", ?" * len(stored)
            run(f"INSERT INTO sections VALUES (?, ?{marks})", (row, _checksum(stored), *stored))
            self._write_words(row, section)

    def _write_words(self, row: int, section: SearchSection, command: str | None = None) -> None:
        texts = dict(zip(WEIGHTS, section.columns(self.language), strict=True))
        for table, columns in _TEXT_TABLES.items():
            is_blank = table == "labels" and section.weight < 1
            self._database.execute(
                f"INSERT INTO {table} ({table}, rowid, {', '.join(columns)}) "
                f"VALUES (?, ?{', ?' * len(columns)})",
                (command, row, *("" if is_blank else texts[column] for column in columns)),
            )


def _time(at: datetime | None) -> tuple[float | None, int | None]:
    return (at.timestamp(), at.toordinal()) if at else (None, None)


def _speech(body: str) -> tuple[str, bool]:
    speaker = _SPEAKER.match(body)
    return plain_letters(speaker[1]) if speaker else "", bool(_TIME_WORDS.search(body.lower()))


def _storable(section: SearchSection) -> list[object]:
    """Decoded text may hold half a surrogate pair, which SQLite takes only as bytes."""
    return [_bytes(f) if isinstance(f, str) and not f.isascii() else f for f in section]


def _with_text(section: SearchSection) -> SearchSection:
    return SearchSection._make(_text(f) if isinstance(f, bytes) else f for f in section)


def _checksum(fields: Iterable[object]) -> int:
    """SQLite notices damage to its own structure, but not to the text that it holds."""
    return zlib.crc32(b"\0".join(f if isinstance(f, bytes) else str(f).encode() for f in fields))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(key: bytes) -> str:
    try:
        return str(key, "utf-8", "surrogatepass")
    except (UnicodeError, TypeError):
        raise sqlite3.DatabaseError("a text is damaged") from None


def with_search_index(
    view: View, corpus: Corpus, indexing: Indexing, read: Callable[[SearchIndex], T]
) -> T:
    """Run `read` on an index of the corpus, whatever `view` shows. Call it under its lock."""
    whole, tables = View(view.index), view.index.tables
    try:
        if view.index.feed:
            with suppress(sqlite3.Error):
                index = whole.table(_private_index, corpus, indexing)
                _close_the_oldest(whole, index)
                return read(index)
            tables.clear()
        return _with_shared_index(whole, corpus, indexing, read)
    except sqlite3.Error as error:
        raise VaultError(
            f"cannot search: {error}; search needs a Python whose SQLite has FTS5"
        ) from error


def _close_the_oldest(view: View, used: SearchIndex) -> None:
    tables = view.index.tables
    keys = {table: key for key, (_, table) in tables.items() if isinstance(table, SearchIndex)}
    key = keys.pop(used)
    tables[key] = tables.pop(key)
    if len(keys) >= _MOST_OPEN:
        tables.pop(next(iter(keys.values())))[1].close()


def _private_index(view: View, corpus: Corpus, indexing: Indexing) -> SearchIndex:
    return _with_shared_index(view, corpus, indexing, SearchIndex.copy)


def _with_shared_index(
    view: View, corpus: Corpus, indexing: Indexing, read: Callable[[SearchIndex], T]
) -> T:
    version = _version(indexing)
    file = _file_of(view.root, corpus) if view.index.cache else None

    def work(database: sqlite3.Connection) -> T:
        index = SearchIndex(database, corpus, indexing, file)
        index.update(view, version)
        return read(index)

    return use_database_or_memory(file, work, _TIMEOUT)


def scrub_search_index(root: Path, indexing: Indexing, digests: Mapping[str, str]) -> list[Path]:
    """Take all but these notes out of the index that everyone shares. Gives the files to keep."""
    file = _file_of(root, EveryNote())
    with suppress(sqlite3.Error, OSError), closing(open_existing(file)) as database:
        if database.execute("PRAGMA user_version").fetchone()[0] == _version(indexing):
            index = SearchIndex(database, EveryNote(), indexing, file)
            index.scrub(digests)
            return [file, *index.scrub_vectors()]
    return []


def _file_of(root: Path, corpus: Corpus) -> Path:
    if corpus.folder:
        return cache_file(root, "recall", corpus.folder)
    return cache_folder(root) / "search.sqlite"


def _version(indexing: Indexing) -> int:
    return zlib.crc32(indexing.fingerprint.encode(), code_version()) >> 1 | 1
