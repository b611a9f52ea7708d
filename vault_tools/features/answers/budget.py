"""How many questions an answerer may be sent in a rolling window, and the queue for them."""

import json
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from vault_tools.core.clock import describe_duration, format_time, parse_time, with_offset
from vault_tools.core.errors import DocumentIOError, VaultError, os_reason
from vault_tools.core.paths import SETTINGS_FILE, portable_name
from vault_tools.features.answers.models import BudgetSettings, Reply
from vault_tools.features.answers.plugin import SOURCES
from vault_tools.storage.atomic import current, write_output
from vault_tools.storage.state import hold
from vault_tools.vault.vault import Vault

_LENDER = "auto-expansion"
_POLL_SECONDS = 0.05
_DESK_SECONDS = 60.0

_Spent = tuple[datetime, str]  # when a question was sent, and the share that paid for it


class BudgetError(VaultError):
    """The budget is empty. `refills_at` is None if the settings allow no such question."""

    def __init__(self, message: str, refills_at: datetime | None = None) -> None:
        super().__init__(message)
        self.refills_at = refills_at


class Budget:
    """Counts an answerer's questions. Use it at the head of the queue, which guards its file."""

    def __init__(self, vault: Vault, answerer: str, settings: BudgetSettings) -> None:
        self._clock = vault.clock
        self._answerer = answerer
        self._file = vault.store.state_file(f"budget-{portable_name(answerer)}.json")
        self._window = timedelta(hours=settings.window_hours)
        shares = settings.errors, settings.manual, settings.auto_expansion
        self._shares = dict(zip(SOURCES, shares, strict=True))
        self._total = sum(shares) if settings.total is None else settings.total

    def charged(self, source: str, call: Callable[[], Reply]) -> Reply:
        """Make a call, counted first so that a killed process cannot overspend. Failure is free."""
        now = with_offset(self._clock())
        spent = [(when, share) for when, share in self._read() if now - when < self._window]
        share = self._share_for(source, spent)
        if share is None:
            raise self._empty(source, spent, now)
        self._write([*spent, (now, share)])
        try:
            reply = call()
        except VaultError:
            self._write(spent)
            raise
        if not reply.remote:
            self._write(spent)
        return reply

    def _share_for(self, source: str, spent: list[_Spent]) -> str | None:
        used = Counter(share for _, share in spent)
        open_shares = (name for name in (source, _LENDER) if used[name] < self._shares[name])
        return next(open_shares, None) if len(spent) < self._total else None

    def _empty(self, source: str, spent: list[_Spent], now: datetime) -> BudgetError:
        setting = f"[answers.budgets.{self._answerer}] in {SETTINGS_FILE}"
        problem = f'the budget of "{self._answerer}" for {source} questions is empty'
        oldest_first = sorted(spent)
        for gone, (sent, _) in enumerate(oldest_first, 1):
            if self._share_for(source, oldest_first[gone:]):
                refill = (sent + self._window).astimezone(now.tzinfo)
                when = f"at {format_time(refill)}, in {describe_duration(refill - now)}"
                message = f"{problem}; it refills {when}. Wait, or raise {setting}"
                return BudgetError(message, refill)
        return BudgetError(f"{problem}, and will not refill; raise {setting}")

    def _read(self) -> list[_Spent]:
        with suppress(OSError, ValueError, TypeError, RecursionError):
            rows = json.loads(current(self._file)[0] or "[]")
            spent = [(when, str(share)) for at, share in rows if (when := parse_time(at))]
            if len(spent) == len(rows):
                return spent
        raise DocumentIOError(
            f"{self._file.parent.name}/{self._file.name} is damaged or unreadable; "
            "delete it to start the count again"
        )

    def _write(self, spent: list[_Spent]) -> None:
        write_output(self._file, json.dumps([(when.isoformat(), share) for when, share in spent]))


@contextmanager
def first_in_queue(vault: Vault, answerer: str, source: str, timeout: float) -> Iterator[None]:
    """One question at a time across processes, the most urgent first.

    Each waiter holds the lock of a ticket file, so that of a killed process is seen to be dead.
    """
    folder = vault.store.state_file(f"queue-{portable_name(answerer)}")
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
    with suppress(Timeout):
        lock.acquire(timeout=0)
    return lock.is_locked


def _is_alive(ticket: Path) -> bool:
    lock = FileLock(ticket)
    if not _take(lock):
        return True
    lock.release()
    with suppress(OSError):
        ticket.unlink()
    return False
