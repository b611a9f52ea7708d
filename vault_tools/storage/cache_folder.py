"""Disposable databases live outside the vault, since SQLite must stay out of synced folders."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from vault_tools.storage.files import digest_of

CACHE_VARIABLE = "VAULT_TOOLS_CACHE"

T = TypeVar("T")


def cache_folder(root: Path) -> Path:
    """The folder for one vault. It may not exist yet."""
    base = os.environ.get(CACHE_VARIABLE)
    if not base:
        import platformdirs

        base = platformdirs.user_cache_dir("vault-tools", appauthor=False)
    return Path(base).expanduser().absolute() / digest_of(os.fsencode(root))[:16]


def is_busy(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


def use_database(file: Path, work: Callable[[sqlite3.Connection], T], timeout: float) -> T:
    """Run `work`, and run it again on a new database if this one is corrupt or outdated."""

    def attempt() -> T:
        # The cache holds notes' text, so it is as private as the vault may be.
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(sqlite3.connect(file, timeout=timeout)) as database, database:
            return work(database)

    try:
        return attempt()
    except sqlite3.DatabaseError as error:
        if is_busy(error):
            raise
    for suffix in ("", "-journal", "-wal", "-shm"):
        with suppress(OSError):
            os.unlink(f"{file}{suffix}")
    return attempt()
