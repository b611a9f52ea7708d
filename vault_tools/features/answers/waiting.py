"""One question at a time across processes, the most urgent first.

Each waiter holds the lock of a ticket file, so the ticket of a killed process is seen to be dead.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from vault_tools.core.errors import DocumentIOError, VaultError, os_reason
from vault_tools.core.paths import portable_name
from vault_tools.features.answers.doc_types import SOURCES
from vault_tools.storage.state import hold
from vault_tools.storage.store import Store

_POLL_SECONDS = 0.05
_DESK_SECONDS = 60.0


@contextmanager
def first_in_queue(store: Store, answerer: str, source: str, timeout: float) -> Iterator[None]:
    folder = store.state_file(f"queue-{portable_name(answerer)}")
    ticket = folder / f"{SOURCES.index(source)}-{time.time_ns():020}-{uuid.uuid4().hex}.ticket"
    waiting, serving = FileLock(ticket), FileLock(folder / "serving.lock")
    deadline = time.monotonic() + timeout
    try:
        while not _try_turn(ticket, waiting, serving):
            if time.monotonic() >= deadline:
                raise VaultError(
                    f'other questions kept "{answerer}" busy for {timeout:g} s; try again, or '
                    f"raise queue_timeout under [answers.budgets.{answerer}]"
                )
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        waiting.release()
        with suppress(OSError):
            ticket.unlink()
        serving.release()


def _try_turn(ticket: Path, waiting: BaseFileLock, serving: BaseFileLock) -> bool:
    try:
        ticket.parent.mkdir(exist_ok=True)
        # The desk keeps a ticket that is not locked yet from being taken for a dead one.
        with hold(ticket.parent / "desk.lock", _DESK_SECONDS):
            if not waiting.is_locked:
                waiting.acquire(timeout=_DESK_SECONDS)
            ahead = (other for other in ticket.parent.glob("*.ticket") if other.name < ticket.name)
            return not any(map(_is_alive, ahead)) and _take(serving)
    except OSError as error:
        raise DocumentIOError(f"cannot queue in {ticket.parent}: {os_reason(error)}") from error


def _take(lock: BaseFileLock) -> bool:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return False
    return True


def _is_alive(ticket: Path) -> bool:
    lock = FileLock(ticket)
    if not _take(lock):
        return True
    lock.release()
    with suppress(OSError):
        ticket.unlink()
    return False
