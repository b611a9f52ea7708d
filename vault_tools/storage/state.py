"""What is kept beside the notes: locks, and the disposable databases of the cache folder."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote, unquote

from vault_tools.core.errors import DocumentIOError, os_reason
from vault_tools.core.paths import STATE_FOLDER, user_of
from vault_tools.storage.files import digest_of, read_bytes

if TYPE_CHECKING:
    from filelock import BaseFileLock

CACHE_VARIABLE = "VAULT_TOOLS_CACHE"
_ERASURE, _WITHHELD = "erasure", "withheld"
_MOST_ERASURES = 32
_BUSY = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED

T = TypeVar("T")


def cache_folder(root: Path) -> Path:
    """The folder for one vault. It may not exist yet."""
    base = os.environ.get(CACHE_VARIABLE)
    if not base:
        import platformdirs

        base = platformdirs.user_cache_dir("vault-tools", appauthor=False)
    return Path(base).expanduser().absolute() / digest_of(os.fsencode(root))[:16]


def cache_file(root: Path, kind: str, folder: str) -> Path:
    """The database of one kind for a folder of the vault. Its name tells whose it is."""
    return cache_folder(root) / f"{kind}-{owner_key(folder)}-{_key(folder)}.sqlite"


def owner_key(folder: str) -> str:
    """The same for all in one user's folder, and `shared` for any other."""
    return _key(folder.split("/")[1]) if user_of(folder + "/") else "shared"


def _key(text: str) -> str:
    return digest_of(text.encode(errors="surrogatepass"))[:16]


def mark_erasure(state_folder: Path, folder: str) -> None:
    """Tell every process that what it has derived from a folder may hold forgotten text."""
    earlier = last_erasure(state_folder.parent).splitlines(keepends=True)[-_MOST_ERASURES:]
    line = f"{os.urandom(8).hex()} {quote(folder, errors='surrogatepass')}\n".encode()
    (state_folder / _ERASURE).write_bytes(b"".join([*earlier, line]))


def last_erasure(root: Path) -> bytes:
    """A stamp that every `forget` changes."""
    return _state(root, _ERASURE)


def erased_between(earlier: bytes, later: bytes) -> list[str]:
    """The folders that were forgotten from between two stamps. `""` stands for any."""
    seen, lines = set(earlier.splitlines()), later.decode(errors="replace").splitlines()
    new = [line.partition(" ")[2] for line in lines if line.encode() not in seen]
    is_complete = len(new) < len(lines) or len(lines) <= _MOST_ERASURES
    return [unquote(each, errors="replace") for each in new] if is_complete else [""]


def withhold(marker: Path, paths: Iterable[str]) -> None:
    """Keep readers from these files for as long as `marker`, a file of the state folder, stands."""
    marker.with_name(_WITHHELD).write_bytes(" ".join([marker.name, *map(_key, paths)]).encode())


def withheld(root: Path) -> Callable[[str], bool]:
    """A test for the files that an unfinished `forget` has yet to remove or change."""
    marker, *listed = _state(root, _WITHHELD).decode(errors="replace").split(" ")
    keys = set(listed) if listed and os.path.exists(root / STATE_FOLDER / marker) else set()
    return lambda path: bool(keys) and _key(path) in keys


def _state(root: Path, name: str) -> bytes:
    try:
        return read_bytes(f"{root}/{STATE_FOLDER}/{name}")
    except OSError:
        return b""


def open_existing(file: Path) -> sqlite3.Connection:
    """Connect to a database without making one, and wait for those who are using it."""
    return sqlite3.connect(f"{file.as_uri()}?mode=rw", timeout=10, uri=True)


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
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _BUSY:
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
