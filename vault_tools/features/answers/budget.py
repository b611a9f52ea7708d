"""How many questions an answerer may be sent in a rolling window."""

import json
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from vault_tools.core.clock import describe_duration, format_time, parse_time, with_offset
from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.paths import SETTINGS_FILE, STATE_FOLDER, portable_name
from vault_tools.features.answers.settings import BudgetSettings
from vault_tools.storage.atomic import current, write_output
from vault_tools.vault.vault import Vault

_LENDER = "auto-expansion"


class BudgetError(VaultError):
    """The budget is empty. `refills_at` is None if the settings allow no such question."""

    def __init__(self, message: str, refills_at: datetime | None = None) -> None:
        super().__init__(message)
        self.refills_at = refills_at


class _Spent(NamedTuple):
    time: datetime
    share: str


class Budget:
    """Use it only at the head of the answerer's queue, which is what keeps its file whole."""

    def __init__(self, vault: Vault, answerer: str, settings: BudgetSettings) -> None:
        self._clock = vault.clock
        self._answerer = answerer
        self._file = vault.store.state_file(f"budget-{portable_name(answerer)}.json")
        self._window = timedelta(hours=settings.window_hours)
        self._shares = {
            _LENDER: settings.auto_expansion,
            "error-bridge": settings.errors,
            "manual": settings.manual,
        }
        self._total = sum(self._shares.values()) if settings.total is None else settings.total

    def spend(self, source: str) -> None:
        """Call it before asking, so that a killed process cannot overspend."""
        now = with_offset(self._clock())
        spent = [entry for entry in self._read() if now - entry.time < self._window]
        share = self._share_for(source, spent)
        if share is None:
            raise self._empty(source, spent, now)
        self._write([*spent, _Spent(now, share)])

    def give_back(self) -> None:
        """Uncounts the last question, which failed or was never sent."""
        self._write(self._read()[:-1])

    def _share_for(self, source: str, spent: list[_Spent]) -> str | None:
        used = Counter(entry.share for entry in spent)
        open_shares = (name for name in (source, _LENDER) if used[name] < self._shares[name])
        return next(open_shares, None) if len(spent) < self._total else None

    def _empty(self, source: str, spent: list[_Spent], now: datetime) -> BudgetError:
        setting = f"[answers.budgets.{self._answerer}] in {SETTINGS_FILE}"
        problem = f'the budget of "{self._answerer}" for {source} questions is empty'
        oldest_first = sorted(spent)
        for gone, entry in enumerate(oldest_first, 1):
            if self._share_for(source, oldest_first[gone:]):
                refill = (entry.time + self._window).astimezone(now.tzinfo)
                when = f"at {format_time(refill)}, in {describe_duration(refill - now)}"
                return BudgetError(
                    f"{problem}; it refills {when}. Wait, or raise {setting}", refill
                )
        return BudgetError(f"{problem}, and will not refill; raise {setting}")

    def _read(self) -> list[_Spent]:
        try:
            rows = json.loads(current(self._file)[0] or "[]")
            spent = [_Spent(time, str(share)) for at, share in rows if (time := parse_time(at))]
            if len(spent) == len(rows):
                return spent
        except (OSError, ValueError, TypeError, RecursionError):
            pass
        raise DocumentIOError(
            f"{STATE_FOLDER}/{self._file.name} is damaged or unreadable; "
            "delete it to start the count again"
        )

    def _write(self, spent: list[_Spent]) -> None:
        write_output(self._file, json.dumps([(time.isoformat(), share) for time, share in spent]))
