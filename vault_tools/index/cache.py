"""Scans and other results on disk. Any failure here costs time and never changes an answer."""

import marshal
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from vault_tools.index.scans import code_version
from vault_tools.storage.state import (
    CACHE_VARIABLE,
    cache_folder,
    last_erasure,
    open_existing,
    use_database,
)

_NAME, _SIGN = "index.sqlite", "vault.id"
SCANS = "scans"
# Waiting longer for another process would cost more than the cache saves.
_TIMEOUT = 0.25


class IndexCache:
    """Named groups of values. Each row carries a checksum, seeded with the code's version."""

    def __init__(self, root: Path) -> None:
        self._file = cache_folder(root) / _NAME
        self._root = root
        self.erasure = last_erasure(root)  # the last that the values to be saved have followed

    def load(self, group: str) -> dict[str, Any]:
        return _load(self._file, group)

    def borrow(self, group: str) -> dict[str, Any]:
        """From a cache restored in CI for the same vault in another folder, if there is one."""
        with suppress(OSError, ValueError):
            if os.environ.get(CACHE_VARIABLE):
                others = self._file.parents[1].glob(f"*/{_NAME}")
                return _load(max(others, key=os.path.getmtime), group)
        return {}

    def save(self, group: str, values: Mapping[str, Any], removed: Iterable[str] = ()) -> None:
        gone = [(_key(key),) for key in removed]

        def write(database: sqlite3.Connection) -> None:
            packed = ((_key(item[0]), marshal.dumps(item)) for item in values.items())
            rows = ((key, zlib.crc32(data, code_version()), data) for key, data in packed)
            database.execute("PRAGMA synchronous = OFF")
            database.execute(f"CREATE TABLE IF NOT EXISTS {group} (key PRIMARY KEY, sum, data)")
            database.executemany(f"DELETE FROM {group} WHERE key = ?", gone)
            database.executemany(f"INSERT OR REPLACE INTO {group} VALUES (?, ?, ?)", rows)

        # What was scanned before a `forget` must not bring its text back.
        if (values or gone) and self.erasure == last_erasure(self._root):
            with suppress(sqlite3.Error, OSError):
                use_database(self._file, write, _TIMEOUT)
                sign_cache(self._root)
                if self.erasure != last_erasure(self._root):
                    self._file.unlink()


def scrub_scans(root: Path, digests: Mapping[str, str]) -> list[Path]:
    """Keep only the scans that are as in `digests`, and no byte of the rest. Gives their file."""
    file = cache_folder(root) / _NAME
    with suppress(sqlite3.Error, OSError), closing(open_existing(file)) as database:
        scans = _load(file, SCANS).items()
        kept = {_key(path) for path, row in scans if digests.get(path) == row[1]}
        database.create_function("is_kept", 1, kept.__contains__)
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        # The others hold findings, which may quote any note.
        dropped = "".join(f"DROP TABLE {name};" for (name,) in tables if name != SCANS)
        database.executescript(f"{dropped} DELETE FROM {SCANS} WHERE NOT is_kept(key); VACUUM")
        return [file]
    return []


def former_cache_folders(root: Path, folder: str) -> Iterator[Path]:
    """Those that this vault left behind when it was moved, as far as they may know `folder`."""
    own = cache_folder(root)
    for sign in own.parent.glob(f"*/{_SIGN}"):
        with suppress(OSError, ValueError):
            identity, _, path = sign.read_bytes().partition(b"\n")
            is_left = not os.path.exists(path) or os.path.samefile(path, root)
            if sign.parent == own or not is_left:
                continue
            paths = _load(sign.with_name(_NAME), SCANS)
            if identity == _identity(root) or any(p.startswith(folder + "/") for p in paths):
                yield sign.parent


def sign_cache(root: Path) -> None:
    """Say which vault a cache folder is of, since its name follows the vault's path."""
    with suppress(OSError):
        (cache_folder(root) / _SIGN).write_bytes(_identity(root) + b"\n" + os.fsencode(root))


def _identity(root: Path) -> bytes:
    status = root.stat()
    return b"%d %d" % (status.st_dev, status.st_ino)


def _key(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def _load(file: Path, group: str) -> dict[str, Any]:
    def read(database: sqlite3.Connection) -> dict[str, Any]:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (group,)).fetchone():
            return {}
        version = code_version()
        return dict(
            marshal.loads(data)
            for checksum, data in database.execute(f"SELECT sum, data FROM {group}")
            if type(data) is bytes and zlib.crc32(data, version) == checksum
        )

    with suppress(sqlite3.Error, OSError, UnicodeError):
        if file.exists():
            return use_database(file, read, _TIMEOUT)
    return {}
