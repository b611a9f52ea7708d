"""What is kept beside the notes: locks, and the disposable databases of the cache folder."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vault_tools.core.errors import DocumentIOError, os_reason
from vault_tools.core.paths import STATE_FOLDER
from vault_tools.storage.files import digest_of, read_bytes

if TYPE_CHECKING:
    from filelock import BaseFileLock

CACHE_VARIABLE = "VAULT_TOOLS_CACHE"
_ERASURE = "erasure"

T = TypeVar("T")


def cache_folder(root: Path) -> Path:
    """The folder for one vault. It may not exist yet."""
    base = os.environ.get(CACHE_VARIABLE)
    if not base:
        import platformdirs

        base = platformdirs.user_cache_dir("vault-tools", appauthor=False)
    return Path(base).expanduser().absolute() / digest_of(os.fsencode(root))[:16]


def mark_erasure(state_folder: Path) -> None:
    """Tells every process that what it has derived from the notes may hold forgotten text."""
    (state_folder / _ERASURE).write_bytes(os.urandom(8).hex().encode())


def last_erasure(root: Path) -> bytes:
    stamp = f"{root}/{STATE_FOLDER}/{_ERASURE}"
    try:
        return read_bytes(stamp, 64) if os.path.exists(stamp) else b""
    except (OSError, DocumentIOError):
        return b""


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


def use_database_or_memory(
    file: Path | None, work: Callable[[sqlite3.Connection], T], timeout: float
) -> T:
    """Without a file, or where it cannot be used, `work` starts from an empty database."""
    if file is not None:
        with suppress(sqlite3.Error, OSError, UnicodeError):
            return use_database(file, work, timeout)
    with closing(sqlite3.connect(":memory:")) as database:
        return work(database)


# One object per file and process: a second one would deadlock a thread against itself, and
# one inherited across a fork refuses to work.
_LOCKS: dict[tuple[int, Path], "BaseFileLock"] = {}


@contextmanager
def hold(file: Path, timeout: float) -> Iterator[bool]:
    """Re-entrant within a thread. Yields whether this is the outermost hold."""
    import filelock

    key = os.getpid(), file
    lock = _LOCKS.get(key) or _LOCKS.setdefault(key, filelock.FileLock(file, thread_local=True))
    try:
        lock.acquire(timeout=timeout, poll_interval=0.002)
    except filelock.Timeout:
        raise DocumentIOError(
            f"another process has held {file} for {timeout:g} s; wait for it or stop it"
        ) from None
    except OSError as error:
        raise DocumentIOError(
            f"cannot take the lock {file}: {os_reason(error)}; writing needs a vault that "
            "this user may change"
        ) from error
    try:
        yield lock.lock_counter == 1
    finally:
        lock.release()
