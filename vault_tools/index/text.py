"""The full-text database. Any failure of the copy on disk costs time, and changes no answer."""

import pickle
import re
import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import fold, folder_of
from vault_tools.index.lookup import (
    FIELDS,
    STRIDE,
    TEXT_TABLES,
    SearchIndex,
    Totals,
    as_text,
    checksum,
    sections,
    sections_in,
)
from vault_tools.index.scans import Scan, ScanCheck, ScanCheckFactory, code_version
from vault_tools.index.sections import (
    VECTORS_SUFFIX,
    Corpus,
    EveryNote,
    RowGroup,
    SearchSection,
    anchor_of,
    as_bytes,
    is_in,
    number_of,
    vector_key,
)
from vault_tools.index.terms import TOKENIZER, searchable
from vault_tools.index.view import View
from vault_tools.index.workers import Progress, scan_all
from vault_tools.links.fragments import split_address
from vault_tools.markdown.note import Note
from vault_tools.storage.changes import Delta
from vault_tools.storage.state import (
    cache_file,
    cache_folder,
    open_existing,
    use_database_or_memory,
)

if TYPE_CHECKING:
    from vault_tools.index.vectors import Vectors

T = TypeVar("T")

# Long enough for another process to add a few notes, and no longer.
_TIMEOUT = 1.0
# A live vault keeps this many indexes open: that of `search`, and those of recent users.
_MOST_OPEN = 16
# Notes of this size in all are indexed in about a second.
QUICK_BYTES = 2_000_000

_TABLES = {
    "files": "path PRIMARY KEY, digest",
    "groups": "id INTEGER PRIMARY KEY, path, position, content, size, run, at, thread, anchor, "
    "cites_part, cites_note, cites_exchange",
    # Apart from the text, so that ranking reads few pages.
    "places": "id INTEGER PRIMARY KEY, at, date, expires, weight, length, speaker, kind, is_named",
    "sections": f"id INTEGER PRIMARY KEY, checksum, {FIELDS}",
}
_SCHEMA = (
    *(f"DROP TABLE IF EXISTS {table}" for table in (*_TABLES, *TEXT_TABLES)),
    *(f"CREATE TABLE {table} ({columns})" for table, columns in _TABLES.items()),
    *(
        f"CREATE INDEX groups_by_{column} ON groups ({column}) WHERE {column} IS NOT NULL"
        for column in ("path", "run", "anchor", "cites_part")
    ),
    "CREATE INDEX places_by_date ON places (date) WHERE date IS NOT NULL",
    "CREATE INDEX places_by_speaker ON places (speaker) WHERE speaker != ''",
    "CREATE INDEX groups_by_thread ON groups (thread, size)",
    *(
        f"CREATE VIRTUAL TABLE {table} "
        f"USING fts5({', '.join(columns)}, content='', tokenize='{TOKENIZER}')"
        for table, columns in TEXT_TABLES.items()
    ),
)
# As a transcript names who speaks, perhaps after the label of a field or in a quote.
_SPEAKER = re.compile(
    r"\s*(?:\*\*[\w ]+:\*\*[\s>]*|> \[!\w+\]\s+> )?"
    r"([^\W\d_][\w.'-]{0,30}(?: [\w.'-]{1,30}){0,2}): "
)


class Indexing(NamedTuple):
    fingerprint: str  # of the settings
    language: str
    model: str  # of embeddings; empty for none
    progress: Progress | None
    worker: str  # the `module:function` that gives another process its `rows_maker`
    may_build: bool = True  # False raises `NotIndexed`, rather than index over `QUICK_BYTES`


class NotIndexed(Exception):
    """There is much to index, and the caller cannot wait."""


class _Prepared(NamedTuple):
    """A group as the tables hold it."""

    content: int
    run: int | None
    values: tuple[object, ...]  # its other columns
    rows: list[Any]  # for each, the values of `places` and `sections`, and its `_words`


class _Database:
    """The rows of one corpus, kept up with its notes."""

    def __init__(
        self, database: sqlite3.Connection, corpus: Corpus, indexing: Indexing, file: Path | None
    ) -> None:
        self._database, self._corpus, self._indexing, self._file = database, corpus, indexing, file
        self._vectors: Vectors | None = None
        self._unembedded: set[int] = set()
        self._totals: Totals | None = None
        self._reader: tuple[object, SearchIndex] | None = None

    def reader(self, *others: "_Database") -> SearchIndex:
        """Reads this and the others as one. What it has worked out is kept until one changes."""
        parts = self, *others
        state = [(each._database, each._database.total_changes) for each in parts]
        if not self._reader or self._reader[0] != state:
            for each in parts:
                each._totals = each._totals or Totals(each._database)
            totals = {each._database: each._totals for each in parts if each._totals}
            index = SearchIndex(totals, self._indexing.language)
            index.vectors = lambda: [found for each in parts if (found := each._embedded())]
            self._reader = state, index
        return self._reader[1]

    def _embedded(self) -> "Vectors | None":
        """The vectors of every row that has prose. None without a model."""
        if not self._indexing.model:
            return None
        from vault_tools.index.embedder import embedder_for

        if (embedder := embedder_for(self._indexing.model)) and self._vectors is None:
            from vault_tools.index.vectors import Vectors

            texts = ((row, section.prose) for row, section in sections(self._database))
            self._vectors = Vectors(embedder, self._file, texts, self._indexing.progress)
        elif self._vectors and self._unembedded:
            changed = (sections_in(self._database, group).items() for group in self._unembedded)
            self._vectors.add((row, section.prose) for rows in changed for row, section in rows)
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
        self._change(view, sorted({path for path, _ in known.items() ^ wanted.items()}))

    def apply(self, view: View, delta: Delta) -> None:
        if paths := sorted(path for path in delta.paths if is_in(self._corpus, path)):
            with self._database:
                self._change(view, paths)

    def may_hold_text_of(self, folder: str) -> bool:
        """Whether it has, or once had, a note of that folder."""
        own, other = (fold(each and each + "/") for each in (self._corpus.folder, folder))
        return own.startswith(other) or other.startswith(own)

    def scrub(self, digests: Mapping[str, str]) -> None:
        """Drop each note that is not as in `digests`, and leave none of its words in the file."""
        run = self._database.execute
        with self._database:
            for path, digest in run("SELECT path, digest FROM files").fetchall():
                if digests.get(as_text(path)) != digest:
                    self._put(as_text(path), None, [])
            for table in TEXT_TABLES:
                run(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        run("VACUUM")

    def scrub_vectors(self) -> list[Path]:
        """Drop the vectors of texts that are gone, and give their file."""
        file = self._file and self._file.with_suffix(VECTORS_SUFFIX)
        if not (file and file.exists()):
            return []
        kept = {vector_key(section.prose) for _, section in sections(self._database)}
        with closing(open_existing(file)) as database:
            database.create_function("is_kept", 1, lambda key: key.rpartition(" ")[2] in kept)
            database.executescript("DELETE FROM vectors WHERE NOT is_kept(key); VACUUM")
        return [file]

    def close(self) -> None:
        self._database.close()

    def copy(self) -> "_Database":
        """In a temporary file that no other process can see, lock or change."""
        private = sqlite3.connect("", check_same_thread=False)
        self._database.commit()
        self._database.backup(private)
        private.execute("PRAGMA journal_mode = MEMORY")
        return _Database(private, self._corpus, self._indexing, self._file)

    def _digests(self, version: int) -> dict[str, str] | None:
        run = self._database.execute
        if run("PRAGMA user_version").fetchone()[0] != version:
            return None
        return {as_text(path): digest for path, digest in run("SELECT path, digest FROM files")}

    def _change(self, view: View, paths: list[str]) -> None:
        indexing, left, signatures = self._indexing, dict.fromkeys(paths), view.index.signatures
        # A file that was just written has no signature yet.
        size = sum((signatures.get(p) or (getattr(view.note(p), "length", 0),))[0] for p in paths)
        if size > QUICK_BYTES and not indexing.may_build:
            raise NotIndexed

        def deliver(path: str, scan: Scan) -> None:
            if scan.result is not None:
                self._put(path, scan.digest, [*map(_Prepared._make, scan.result)])
                del left[path]

        if size > QUICK_BYTES:
            token = pickle.dumps((self._corpus, indexing.language, indexing.fingerprint)).hex()
            here = rows_maker(view, token, indexing.fingerprint)
            assert here
            makers = ScanCheckFactory(lambda _: here, indexing.worker, token)
            jobs = [(path, "") for path in paths if view.digest(path)]
            root, progress = str(view.root), indexing.progress
            scan_all(root, jobs, progress, packed=True, checks=makers, size=size, deliver=deliver)
        for done, path in enumerate(left, 1):
            text, scan, digest = view.read(path) or ("", None, "")
            groups = self._corpus.groups(view, path, text, scan) if scan else []
            self._put(path, digest if scan else None, [each for each in groups if each.sections])
            if indexing.progress:
                indexing.progress(done, len(left))

    def _put(self, path: str, digest: str | None, groups: Sequence[RowGroup | _Prepared]) -> None:
        """Only what differs is written, so one more fact or exchange costs little."""
        run, name = self._database.execute, as_bytes(path)
        unplaced = {position: each.content for position, each in enumerate(groups)}
        old: dict[int, list[int]] = {}
        query = "SELECT id, position, content FROM groups WHERE path = ?"
        for group, position, content in run(query, (name,)):
            if unplaced.get(position) == content:
                del unplaced[position]
            else:
                old.setdefault(content, []).append(group)
        # The ids of the notes that are everyone's stay apart from a user's, to be read with them.
        last = run("SELECT max(id) FROM groups").fetchone()[0] or (not self._corpus.folder) << 30
        for position, content in unplaced.items():
            if old.get(content):
                group = old[content].pop(0)
                run("UPDATE groups SET position = ? WHERE id = ?", (position, group))
                if self._totals:
                    self._totals.reorder(group)
            else:
                last += 1
                self._add(last, path, position, groups[position])
        for group in chain.from_iterable(old.values()):
            self._remove(group)
        run("DELETE FROM files WHERE path = ?", (name,))
        if digest:  # A note with no rows is listed too, so that it is not read again.
            self._insert("files", name, digest)

    def _add(self, group: int, path: str, position: int, new: RowGroup | _Prepared) -> None:
        if isinstance(new, RowGroup):
            new = _prepared(path, new, self._indexing.language)
        own = as_bytes(path), position, new.content, len(new.rows), new.run, *new.values
        self._insert("groups", group, *own)
        for row, (place, stored, words) in enumerate(new.rows, group * STRIDE):
            self._insert("places", row, *place)
            self._insert("sections", row, *stored)
            self._write_words(row, words)
        if self._totals:
            self._totals.add(group, len(new.rows), new.run)
        if self._vectors:
            self._unembedded.add(group)

    def _insert(self, table: str, *values: object) -> None:
        self._database.execute(f"INSERT INTO {table} VALUES (?{', ?' * (len(values) - 1)})", values)

    def _remove(self, group: int) -> None:
        run, rows = self._database.execute, sections_in(self._database, group)
        for row, section in rows.items():
            # A table that keeps no text must be told which words to forget.
            self._write_words(row, _words(section, self._indexing.language), "delete")
            run("DELETE FROM sections WHERE id = ?", (row,))
            run("DELETE FROM places WHERE id = ?", (row,))
            if self._vectors:
                self._vectors.remove(row)
        run("DELETE FROM groups WHERE id = ?", (group,))
        if self._totals:
            self._totals.remove(group, len(rows))

    def _write_words(self, row: int, words: list[list[str]], command: str | None = None) -> None:
        for table, texts in zip(TEXT_TABLES, words, strict=True):
            columns, marks = ", ".join(TEXT_TABLES[table]), ", ?" * len(texts)
            statement = f"INSERT INTO {table} ({table}, rowid, {columns}) VALUES (?, ?{marks})"
            self._database.execute(statement, (command, row, *texts))


def rows_maker(view: View, token: str, fingerprint: str) -> ScanCheck | None:
    """Makes each note's rows as it is scanned. None in a worker that has other settings."""
    corpus, language, expected = pickle.loads(bytes.fromhex(token))

    def rows(path: str, digest: str, note: Note, text: str) -> list[tuple[Any, ...]]:
        groups = corpus.groups(view, path, text, view.catalog.view(path, note))
        return [tuple(_prepared(path, each, language)) for each in groups if each.sections]

    return rows if fingerprint == expected else None


def _prepared(path: str, group: RowGroup, language: str) -> _Prepared:
    at, thread, run, source = group.at, group.thread, group.run, group.source
    note, part = split_address(source)
    # Obsidian links to a note by its name alone, and looks in the same folder first.
    note = note if "/" in note else f"{folder_of(path)}/{note}"
    ways = (note, part), (note, None), ("", part)
    cites = [anchor_of(path, *way) if source else None for way in ways]
    rows = []
    for section in group.sections:
        time = _time(datetime.fromisoformat(section.at) if section.at else at)
        prefix = _SPEAKER.match(section.body) if thread else None
        speaker = searchable(section.speaker or (prefix[1] if prefix else ""))
        place = *time, section.expires, section.weight, len(section.body), speaker, section.kind
        # Decoded text may hold half a surrogate pair, which SQLite takes only as bytes.
        stored = [as_bytes(f) if type(f) is str and not f.isascii() else f for f in section]
        words = _words(section, language)
        rows.append(((*place, bool(section.speaker)), (checksum(stored), *stored), words))
    run_id = number_of(as_bytes(run)) if run else None
    values = _time(at)[0], as_bytes(thread), group.anchor, *cites
    return _Prepared(group.content, run_id, values, rows)


def _words(section: SearchSection, language: str) -> list[list[str]]:
    """The columns of each of `TEXT_TABLES`."""
    names, _, heading, *_ = columns = section.columns(language)
    return [columns, [names, heading] if section.weight == 1 else ["", ""]]


def _time(at: datetime | None) -> tuple[float | None, int | None]:
    return (at.timestamp(), at.toordinal()) if at else (None, None)


def with_search_index(
    view: View, corpora: Sequence[Corpus], indexing: Indexing, read: Callable[[SearchIndex], T]
) -> T:
    """Run `read` on an index of the corpora, whatever `view` shows. Call it under its lock."""
    whole, tables = View(view.index), view.index.tables

    def with_rest(*opened: _Database) -> T:
        if len(opened) == len(corpora):
            return read(opened[0].reader(*opened[1:]))
        corpus = corpora[len(opened)]
        return _with_shared_index(whole, corpus, indexing, lambda one: with_rest(*opened, one))

    try:
        if view.index.feed:
            with suppress(sqlite3.Error):
                return with_rest(*(_kept_open(whole, corpus, indexing) for corpus in corpora))
            tables.clear()
        return with_rest()
    except sqlite3.Error as error:
        raise VaultError(
            f"cannot search: {error}; search needs a Python whose SQLite has FTS5"
        ) from error


def _kept_open(view: View, corpus: Corpus, indexing: Indexing) -> _Database:
    """A live vault's own copy. The one that was used longest ago makes room for it."""
    used, tables = view.table(_private_index, corpus, indexing), view.index.tables
    keys = {table: key for key, (_, table) in tables.items() if isinstance(table, _Database)}
    key = keys.pop(used)
    tables[key] = tables.pop(key)
    if len(keys) >= _MOST_OPEN:
        tables.pop(next(iter(keys.values())))[1].close()
    return used


def _private_index(view: View, corpus: Corpus, indexing: Indexing) -> _Database:
    return _with_shared_index(view, corpus, indexing, _Database.copy)


def _with_shared_index(
    view: View, corpus: Corpus, indexing: Indexing, read: Callable[[_Database], T]
) -> T:
    file = _file_of(view.root, corpus, indexing.language) if view.index.cache else None

    def work(database: sqlite3.Connection) -> T:
        index = _Database(database, corpus, indexing, file)
        index.update(view, _version(indexing))
        return read(index)

    return use_database_or_memory(file, work, _TIMEOUT)


def scrub_search_index(root: Path, indexing: Indexing, digests: Mapping[str, str]) -> list[Path]:
    """Take all but these notes out of the indexes that everyone shares. Gives the files to keep."""
    kept, folder = list[Path](), cache_folder(root)
    files = {file: file.stem.partition("_")[2] for file in folder.glob("notes_*.sqlite")}
    files = {file: language for file, language in files.items() if "." not in language}
    for file, language in (files | {folder / "search.sqlite": indexing.language}).items():
        with suppress(sqlite3.Error, OSError), closing(open_existing(file)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] == _version(indexing):
                index = _Database(database, EveryNote(), indexing._replace(language=language), file)
                index.scrub(digests)
                kept += file, *index.scrub_vectors()
    return kept


def _file_of(root: Path, corpus: Corpus, language: str) -> Path:
    if corpus.folder:
        return cache_file(root, f"recall{language and '_'}{language}", corpus.folder)
    name = "search" if corpus == EveryNote() else f"notes_{language}"
    return cache_folder(root) / f"{name}.sqlite"


def _version(indexing: Indexing) -> int:
    return zlib.crc32(indexing.fingerprint.encode(), code_version()) >> 1 | 1
