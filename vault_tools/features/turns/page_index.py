"""Which of a user's turns captured a URL, at a cost that does not grow with their number.

A disposable table maps URLs to folders. It is rebuilt when turns came or went by other means
than our writers, which log each turn that gains a page. The newest turns are always read anew,
since a sync may still be filling them.
"""

import os
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from urllib.parse import unquote

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import STATE_FOLDER
from vault_tools.core.urls import page_identity, page_key
from vault_tools.documents.document import read_export
from vault_tools.features.turns.doc_types import MANIFEST_FILE, PAGES_FOLDER
from vault_tools.features.turns.folders import Numbering, TurnFolder
from vault_tools.storage.files import digest_of
from vault_tools.storage.state import cache_file, use_database_or_memory

_ALWAYS_READ = 3
_READABLE_CHARS = 40  # Windows leaves 260 for a whole path, the vault's own included.
_VERSION = 4  # Raise it when `page_identity` changes, so that the table is rebuilt.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS captures (page, turn, PRIMARY KEY (page, turn)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS progress (generation, highest, log_size);
"""


def page_slug(url: str) -> str:
    """Readable, and made unique by a digest of the whole address."""
    key = page_key(url)
    readable = unicodedata.normalize("NFC", unquote(key.partition("://")[2]))
    readable = re.sub(r"(?:[^\w-]|_)+", "_", readable)[:_READABLE_CHARS].strip("_")
    return f"{readable or 'page'}_{digest_of(key.encode(errors='backslashreplace'))[:12]}"


def pages_in(folder: TurnFolder) -> Iterator[tuple[str, str]]:
    """The key and slug of each page that one turn captured."""
    store = folder.vault.store
    if os.path.isdir(f"{store.root}/{folder.file(PAGES_FOLDER)}"):
        for slug in sorted(store.names_in(folder.file(PAGES_FOLDER))):
            with suppress(VaultError):
                manifest = read_export(store, folder.file(f"{PAGES_FOLDER}/{slug}/{MANIFEST_FILE}"))
                yield page_key(manifest.get("url", "")), slug


def _captures_in(folder: TurnFolder, url: str) -> Iterator[str]:
    """One turn's folders for a page. If it has several, the one with this very address leads."""
    own = page_key(url)
    wanted = page_identity(own)
    found = [(key != own, slug) for key, slug in pages_in(folder) if page_identity(key) == wanted]
    return (folder.file(f"{PAGES_FOLDER}/{slug}") for _, slug in sorted(found))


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
        own = self._folder
        yield from _captures_in(own, url)
        recent = list(islice(self._numbering.newest_first((own.number or 1) - 1), _ALWAYS_READ))
        for turn in recent:
            yield from _captures_in(own.sibling(turn), url)
        if len(recent) == _ALWAYS_READ:
            file = cache_file(own.vault.root, "pages", own.parent) if own.vault.use_cache else None
            query = partial(self._turns_with, ascii(page_identity(page_key(url))), recent[-1] - 1)
            for turn in use_database_or_memory(file, query, timeout=1):
                yield from _captures_in(own.sibling(turn), url)

    def _turns_with(self, page: str, highest: int, database: sqlite3.Connection) -> list[int]:
        self._refresh(database, highest)
        query = "SELECT turn FROM captures WHERE page = ? AND turn <= ? ORDER BY turn DESC"
        return [turn for (turn,) in database.execute(query, (page, highest))]

    def _refresh(self, database: sqlite3.Connection, highest: int) -> None:
        database.executescript("PRAGMA synchronous = OFF;" + _SCHEMA)
        generation = f"{_VERSION} {self._numbering.count().generation}"
        log = self._log.read_bytes() if self._log.exists() else b""
        known = database.execute("SELECT * FROM progress").fetchone()
        if known and known[0] == generation and known[2] <= len(log):
            logged = (int(line) for line in log[known[2] :].split() if line.isdigit())
            turns, highest = {*range(known[1] + 1, highest + 1), *logged}, max(highest, known[1])
            if not turns:
                return
        else:
            database.execute("DELETE FROM captures")
            turns = set(self._numbering.newest_first(highest))
        found = ((key, turn) for turn in turns for key, _ in pages_in(self._folder.sibling(turn)))
        rows = [(ascii(page_identity(key)), turn) for key, turn in found]
        database.executemany("INSERT OR IGNORE INTO captures VALUES (?, ?)", rows)
        database.execute("DELETE FROM progress")
        database.execute("INSERT INTO progress VALUES (?, ?, ?)", (generation, highest, len(log)))
