"""Locks that hold across threads and processes, and that die with their process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vault_tools.core.errors import DocumentIOError, os_reason

if TYPE_CHECKING:
    from filelock import BaseFileLock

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
