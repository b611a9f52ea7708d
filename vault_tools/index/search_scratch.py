"""Matches texts that are in no index, by the words and stems that search uses."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from vault_tools.index.search_terms import TOKENIZER, searchable


@contextmanager
def matcher_of(texts: Iterable[str]) -> Iterator[Callable[[str], list[int]]]:
    """Yields a function from a MATCH expression to the positions of its texts, best first."""
    with closing(sqlite3.connect(":memory:")) as database:
        run = database.execute
        run(f"CREATE VIRTUAL TABLE texts USING fts5(text, content='', tokenize='{TOKENIZER}')")
        database.executemany(
            "INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(map(searchable, texts))
        )
        query = "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank, rowid"
        yield lambda expression: [row for (row,) in run(query, (expression,))]
