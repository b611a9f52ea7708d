"""What the ranking asks of the full-text databases.

A row is a message or a part of a passage, and a group is an exchange or a passage. A run is the
groups that are each other's context: one day of a thread, or the sections of a note.
"""

import math
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import chain
from operator import or_
from typing import TYPE_CHECKING, Any, NamedTuple

from vault_tools.index.sections import WEIGHTS, SearchSection, anchor_of

if TYPE_CHECKING:
    from vault_tools.index.vectors import Vectors

# A row's id is its group's times this, plus its place in the group. Odd, so that ids hash well.
STRIDE = 2**24 + 1
# Words with this many rows cost most and come again most, so the last few are kept.
_COMMON, _MOST_KEPT_ROWS = 1000, 200_000
# BM25 stops counting a word after a few times, so in one table a long section's own heading would
# be worth no more than a mention. Labels are therefore scored once more, on their own.
TEXT_TABLES = {"words": WEIGHTS, "labels": {"names": 2.0, "heading": 1.0}}
FIELDS = ", ".join(SearchSection._fields)

# The most that FTS5's BM25 gives for a word, in units of the word's rarity.
_BM25_CEILING = 2.2
# A prefix such as `Ann: ` is a speaker if it opens this many messages, and this share of those in
# its conversations. `Error: ` and `TODO: ` seldom do.
_SPOKEN, _SPOKEN_SHARE = 3, 0.2
_PLACES = f"""
    SELECT places.id, path, position, thread, places.at, expires, weight, length, speaker, kind
    FROM places CROSS JOIN groups ON groups.id = places.id / {STRIDE}
"""


class RowInfo(NamedTuple):
    """What ranking knows of a row besides its words."""

    row: int
    path: str
    position: int  # of its group, in the note
    thread: str  # as in `Passage`; empty for what is no exchange
    at: float | None
    expires: float | None
    weight: float
    length: int
    speaker: str
    kind: str

    @property
    def group(self) -> int:
        return self.row // STRIDE


class Postings(NamedTuple):
    """Where a word is, and how strongly: from 0 to 1, by BM25 without the word's rarity."""

    rows: dict[int, float]
    labels: dict[int, float]
    groups: dict[int, float]
    runs: "Counter[int]"  # in how many groups of each run


class Totals:
    """What ranking needs of a whole database. It is slow to read, so it is kept up after a save."""

    def __init__(self, database: sqlite3.Connection) -> None:
        (self.rows,) = database.execute("SELECT count(*) FROM places").fetchone()
        self.run_of = dict(database.execute("SELECT id, run FROM groups WHERE run IS NOT NULL"))
        self.run_sizes = Counter(self.run_of.values())
        self.around: dict[int, dict[int, tuple[int, int]]] = {}  # by run, as far as it was needed

    def add(self, group: int, rows: int, run: int | None) -> None:
        self.rows += rows
        if run is not None:
            self.run_of[group] = run
            self.run_sizes[run] += 1
            self.around.pop(run, None)

    def reorder(self, group: int) -> None:
        self.around.pop(self.run_of.get(group, 0), None)

    def remove(self, group: int, rows: int) -> None:
        self.rows -= rows
        if (run := self.run_of.pop(group, None)) is not None:
            self.run_sizes[run] -= 1
            self.around.pop(run, None)
            if not self.run_sizes[run]:
                del self.run_sizes[run]


class SearchIndex:
    """Reads databases as one, for as long as none of them changes."""

    def __init__(self, databases: Mapping[sqlite3.Connection, Totals], language: str) -> None:
        self._databases, self.language = databases, language
        self.vectors: Callable[[], list[Vectors]] = list
        self._common: dict[tuple[str, ...], Postings] = {}
        self.size = sum(each.rows for each in databases.values())
        self.run_of = reduce(or_, (each.run_of for each in databases.values()))
        self.run_sizes = reduce(or_, (each.run_sizes for each in databases.values()))

    def _select(self, query: str, *values: object) -> Iterator[Any]:
        return chain.from_iterable(each.execute(query, values) for each in self._databases)

    def around(self, group: int) -> tuple[int, int] | None:
        """The groups before and after in its run, with 0 for none. None if it is in no run."""
        for database, totals in self._databases.items():
            if (run := totals.run_of.get(group)) is not None:
                if run not in totals.around:
                    query = "SELECT id FROM groups WHERE run = ? ORDER BY at, path, position"
                    ids = [each for (each,) in database.execute(query, (run,))]
                    neighbours = zip([0, *ids[:-1]], [*ids[1:], 0], strict=True)
                    totals.around[run] = dict(zip(ids, neighbours, strict=True))
                return totals.around[run][group]
        return None

    def is_speaker(self, name: str) -> bool:
        """Whether it speaks by name, or is a prefix that opens many messages."""
        query = f"""
            SELECT max(is_named) OR sum(spoken) >= max(?, ? * sum(heard)) FROM (
                SELECT count(*) AS spoken, max(is_named) AS is_named,
                    (SELECT sum(size) FROM groups AS g WHERE g.thread = groups.thread) AS heard
                FROM places CROSS JOIN groups ON groups.id = places.id / {STRIDE}
                WHERE speaker = ? AND speaker != '' GROUP BY thread
            )
        """
        return any(found for (found,) in self._select(query, _SPOKEN, _SPOKEN_SHARE, name))

    @cached_property
    def sources(self) -> dict[int, list[tuple[int, float]]]:
        """For the first row of each fact that cites something: those groups, and when it ends."""
        query = f"""
            SELECT places.id, source.id, coalesce(expires, 1e99) FROM groups AS fact
            CROSS JOIN groups AS source
                ON source.anchor IN (fact.cites_part, fact.cites_note, fact.cites_exchange)
            CROSS JOIN places ON places.id = fact.id * {STRIDE} WHERE fact.cites_part IS NOT NULL
        """
        found: dict[int, list[tuple[int, float]]] = {}
        for fact, source, end in self._select(query):
            found.setdefault(fact, []).append((source, end))
        return found

    def outdated(self, now: float) -> dict[int, int]:
        """Each group that an ended fact came from, with that fact's row."""
        cited = self.sources.items()
        ended = sorted((end, fact, group) for fact, to in cited for group, end in to if end <= now)
        # A fact that was only put in other words leaves its source standing.
        restated = {(group, fact) for fact, to in cited for group, end in to if end > now}
        kept = {group for group, _ in restated}
        return {
            group: fact
            for _, fact, group in ended
            if group not in kept or (group, self.successor(fact, now)) not in restated
        }

    def successor(self, fact: int, now: float) -> int | None:
        """The row of the fact that holds in the place of an ended one."""
        seen, path = {fact}, self.places([fact])[0].path
        while name := self.section(fact).replaced_by:
            query = f"SELECT id * {STRIDE} FROM groups WHERE anchor = ?"
            (fact,) = next(self._select(query, anchor_of(path, path, name)), (fact,))
            if fact in seen:
                break
            if (self.section(fact).expires or math.inf) > now:
                return fact
            seen.add(fact)
        return None

    def count(self, forms: Iterable[str]) -> int:
        """How many rows have a word: many times quicker than its `postings`."""
        query = "SELECT count(*) FROM words WHERE words MATCH ?"
        return sum(count for (count,) in self._select(query, " OR ".join(forms)))

    def postings(self, forms: tuple[str, ...]) -> Postings:
        """`forms` are the ways to write one word, each from `fts_string`."""
        if forms in self._common:
            self._common[forms] = self._common.pop(forms)
            return self._common[forms]
        rows, labels = (self._strengths(table, forms) for table in TEXT_TABLES)
        for fact in self.sources.keys() & rows.keys():
            for source, _ in self.sources[fact]:
                # For less than in the fact itself, which so comes first.
                rows[source * STRIDE] = max(rows.get(source * STRIDE, 0), rows[fact] / 2)
        groups: dict[int, float] = {}
        for row, strength in rows.items():
            before = groups.get(group := row // STRIDE)
            groups[group] = strength if before is None else before + strength - before * strength
        found = Postings(rows, labels, groups, Counter(filter(None, map(self.run_of.get, groups))))
        if len(rows) >= _COMMON:
            self._common[forms] = found
            while sum(len(each.rows) for each in self._common.values()) > _MOST_KEPT_ROWS:
                del self._common[next(iter(self._common))]
        return found

    def _strengths(self, table: str, forms: Iterable[str]) -> dict[int, float]:
        weights = ", ".join(map(str, TEXT_TABLES[table].values()))
        where = f"FROM {table} WHERE {table} MATCH ?1"
        strengths: dict[int, float] = {}
        for database, totals in self._databases.items():
            for form in forms:
                (count,) = database.execute(f"SELECT count(*) {where}", (form,)).fetchone()
                # FTS5 gives a word in half the rows no worth at all, so its rarity is divided out.
                odds = (totals.rows - count + 0.5) / (count + 0.5)
                scale = -1 / (_BM25_CEILING * (math.log(odds) if odds > 1 else 1e-6))
                query = f"SELECT rowid, bm25({table}, {weights}) * ?2 {where}"
                found = dict(database.execute(query, (form, scale))) if count else {}
                strengths = found | strengths if strengths else found
        return strengths

    def matching(self, expression: str) -> set[int]:
        query = "SELECT rowid FROM words WHERE words MATCH ?"
        return {row for (row,) in self._select(query, expression)}

    def places(self, rows: Iterable[int]) -> list[RowInfo]:
        return [*self._places(f"WHERE places.id IN ({', '.join(map(str, rows))})")]

    def places_in(self, groups: Iterable[int]) -> list[RowInfo]:
        """Every row of these groups."""
        bounds = f"groups.id * {STRIDE} AND groups.id * {STRIDE} + size - 1"
        rows = f"SELECT places.id FROM groups CROSS JOIN places ON places.id BETWEEN {bounds}"
        listed = ", ".join(map(str, groups))
        return [*self._places(f"WHERE places.id IN ({rows} WHERE groups.id IN ({listed}))")]

    def newest(self) -> list[RowInfo]:
        """The first row of each group that has a time."""
        first = self._places(f"WHERE places.at IS NOT NULL AND places.id % {STRIDE} = 0")
        return sorted(first, key=lambda place: (place.at, place.path, place.position), reverse=True)

    def _places(self, condition: str) -> Iterator[RowInfo]:
        for row, path, position, thread, *rest in self._select(_PLACES + condition):
            yield RowInfo(row, as_text(path), position, as_text(thread), *rest)

    def first_rows(self) -> Iterator[tuple[int, str]]:
        """Of every note, by path."""
        query = f"SELECT id * {STRIDE}, path, min(position) FROM groups GROUP BY path ORDER BY 2"
        return ((row, as_text(path)) for row, path, _ in self._select(query))

    def rows_between(self, first: int, last: int) -> list[int]:
        """Both are dates' ordinals, in the time zone that a row was written in."""
        query = "SELECT id FROM places WHERE date BETWEEN ? AND ?"
        return [row for (row,) in self._select(query, first, last)]

    def date_range(self) -> tuple[int, int] | None:
        ends = (f"SELECT {end}(date) FROM places WHERE date IS NOT NULL" for end in ("min", "max"))
        dates = [date for query in ends for (date,) in self._select(query) if date]
        return (min(dates), max(dates)) if dates else None

    def section(self, row: int) -> SearchSection:
        for database in self._databases:
            for _, section in sections(database, row, row):
                return section
        raise sqlite3.DatabaseError("a section is missing")

    def sections_in(self, group: int) -> dict[int, SearchSection]:
        return reduce(or_, (sections_in(database, group) for database in self._databases))


def sections_in(database: sqlite3.Connection, group: int) -> dict[int, SearchSection]:
    return dict(sections(database, group * STRIDE, (group + 1) * STRIDE - 1))


def sections(
    database: sqlite3.Connection, first: int = 0, last: int = 2**62
) -> Iterator[tuple[int, SearchSection]]:
    query = f"SELECT id, checksum, {FIELDS} FROM sections WHERE id BETWEEN ? AND ?"
    for row, expected, *fields in database.execute(query, (first, last)):
        if expected != checksum(fields):
            raise sqlite3.DatabaseError("a section is damaged")
        yield row, SearchSection._make(as_text(f) if type(f) is bytes else f for f in fields)


def checksum(fields: Iterable[object]) -> int:
    """SQLite notices damage to its own structure, but not to the text that it holds."""
    return zlib.crc32(b"\0".join([f if type(f) is bytes else str(f).encode() for f in fields]))


def as_text(stored: bytes) -> str:
    try:
        return str(stored, "utf-8", "surrogatepass")
    except (UnicodeError, TypeError):
        raise sqlite3.DatabaseError("a text is damaged") from None
