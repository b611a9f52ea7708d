"""Which of a user's turns captured a URL, at a cost that does not grow with their number.

A disposable table maps URLs to folders. It is rebuilt when turns came or went by other means
than our writers, which log each turn that gains a page. The newest turns are always read anew,
since a sync may still be filling them.
"""

import os
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from urllib.parse import unquote

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import STATE_FOLDER
from vault_tools.core.urls import page_key
from vault_tools.documents.exports import read_export
from vault_tools.features.turns.doc_types import MANIFEST_FILE, PAGES_FOLDER
from vault_tools.features.turns.folders import TurnFolder
from vault_tools.features.turns.numbering import Numbering
from vault_tools.storage.files import digest_of
from vault_tools.storage.state import cache_folder, use_database

_ALWAYS_READ = 3
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pages (url, turn, slug, PRIMARY KEY (url, turn, slug)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS progress (generation, highest, log_size);
"""


def page_slug(url: str) -> str:
    """Readable, and made unique by a digest of the whole address."""
    key = page_key(url)
    readable = unicodedata.normalize("NFC", unquote(key.partition("://")[2]))
    readable = re.sub(r"(?:[^\w-]|_)+", "_", readable)[:72]
    readable = readable.encode()[:200].decode(errors="ignore").strip("_")
    return f"{readable or 'page'}_{digest_of(key.encode(errors='backslashreplace'))[:12]}"


def pages_in(folder: TurnFolder) -> Iterator[tuple[str, str]]:
    """The key and slug of each page that one turn captured."""
    store = folder.vault.store
    if os.path.isdir(f"{store.root}/{folder.file(PAGES_FOLDER)}"):
        for slug in sorted(store.names_in(folder.file(PAGES_FOLDER))):
            with suppress(VaultError):
                manifest = read_export(store, folder.file(f"{PAGES_FOLDER}/{slug}/{MANIFEST_FILE}"))
                yield page_key(manifest.get("url", "")), slug


class PageIndex:
    def __init__(self, folder: TurnFolder) -> None:
        self._folder = folder
        self._numbering = Numbering(folder.vault.store, folder.parent)
        self._log = folder.vault.root / STATE_FOLDER / f"pages-{self._numbering.key}"

    def log_capture(self) -> None:
        """Under the vault lock, after this turn has gained a page."""
        with suppress(OSError), open(self._log, "ab") as log:
            log.write(b"%d\n" % (self._folder.number or 0))

    def find(self, url: str) -> Iterator[str]:
        """The folders of this turn's and earlier turns' captures of `url`, newest first."""
        key, own = page_key(url), self._folder
        yield from _paths(own, (slug for found, slug in pages_in(own) if found == key))
        if own.number is None:
            return
        recent = list(islice(self._numbering.newest_first(own.number - 1), _ALWAYS_READ))
        for folder in map(own.sibling, recent):
            yield from _paths(folder, (slug for found, slug in pages_in(folder) if found == key))
        if len(recent) == _ALWAYS_READ:
            for turn, slug in self._indexed(key, recent[-1]):
                if (key, slug) in pages_in(own.sibling(turn)):
                    yield from _paths(own.sibling(turn), [slug])

    def _indexed(self, key: str, below: int) -> list[tuple[int, str]]:
        def query(database: sqlite3.Connection) -> list[tuple[int, str]]:
            self._refresh(database, below - 1)
            return database.execute(
                "SELECT turn, slug FROM pages WHERE url = ? AND turn < ? ORDER BY turn DESC",
                (ascii(key), below),
            ).fetchall()

        vault = self._folder.vault
        if vault.use_cache:
            with suppress(sqlite3.Error, OSError):
                file = cache_folder(vault.root) / f"pages-{self._numbering.key}.sqlite"
                return use_database(file, query, timeout=1)
        with closing(sqlite3.connect(":memory:")) as database:
            return query(database)

    def _refresh(self, database: sqlite3.Connection, highest: int) -> None:
        database.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)
        generation = self._numbering.count().generation
        log_size = self._log.stat().st_size if self._log.exists() else 0
        known = database.execute("SELECT * FROM progress").fetchone()
        if known and known[0] == generation and known[2] <= log_size:
            if known[1] >= highest and known[2] == log_size:
                return
            turns = {*range(known[1] + 1, highest + 1), *self._logged(known[2])}
            highest = max(highest, known[1])
        else:
            database.execute("DELETE FROM pages")
            turns = set(self._numbering.newest_first(highest))
        database.executemany(
            "INSERT OR IGNORE INTO pages VALUES (?, ?, ?)",
            [(ascii(k), n, slug) for n in turns for k, slug in pages_in(self._folder.sibling(n))],
        )
        database.execute("DELETE FROM progress")
        database.execute("INSERT INTO progress VALUES (?, ?, ?)", (generation, highest, log_size))

    def _logged(self, offset: int) -> list[int]:
        with suppress(FileNotFoundError), open(self._log, "rb") as log:
            log.seek(offset)
            return [int(line) for line in log.read().split() if line.isdigit()]
        return []


def _paths(folder: TurnFolder, slugs: Iterable[str]) -> Iterator[str]:
    return (folder.file(f"{PAGES_FOLDER}/{slug}") for slug in slugs)
