"""Times and durations. Time comes from a `Clock`, so that callers can supply their own."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from vault_tools.core.errors import VaultError

Clock = Callable[[], datetime]

# In English whatever the locale, which `calendar.month_name` follows.
MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip


def system_clock() -> datetime:
    return datetime.now().astimezone()


def with_offset(moment: datetime) -> datetime:
    """A time without an offset is local time, as in the plain layout."""
    try:
        return moment if moment.tzinfo else moment.astimezone()
    except OSError:  # Windows knows no local time before 1970 or after 3000.
        return moment.replace(tzinfo=system_clock().tzinfo)


def format_time(moment: datetime) -> str:
    return with_offset(moment).isoformat(timespec="seconds")


def later(moment: datetime, elapsed: timedelta) -> datetime:
    """Adding in a named time zone would move the wall clock, and gain an hour in autumn."""
    aware = with_offset(moment)
    return (aware.astimezone(UTC) + elapsed).astimezone(aware.tzinfo)


def parse_time(value: object) -> datetime | None:
    """An ISO 8601 time with its offset, or None if the value is not one."""
    try:
        return with_offset(datetime.fromisoformat(str(value).strip()))
    except (ValueError, OverflowError, OSError):
        return None


_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_TTL_UNITS = _SECONDS | {"week": 7 * 86400, "month": 30 * 86400, "year": 365 * 86400}


def parse_duration(text: str) -> timedelta:
    if not re.fullmatch(r"\s*(?=0*[1-9])[0-9]{1,6}\s*[smhd]\s*", text.lower()):
        raise VaultError(
            f'"{text}" is not a duration; write a whole number above 0 and s, m, h or d, '
            "such as 30s, 10m, 24h or 1d"
        )
    return parse_ttl(text.lower())


def parse_ttl(text: str) -> timedelta:
    """A duration that may also be in weeks, months of 30 days or years of 365, or spelt out."""
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*([A-Za-z]+)\s*", text)
    number, unit = (int(match[1]), match[2]) if match else (0, "")
    if unit == "M":
        raise VaultError(f'"{text}" is ambiguous; write {number}mo for months, or {number}min')
    sizes = [size for name, size in _TTL_UNITS.items() if f"{name}s".startswith(unit.lower())]
    if not (number and sizes):
        raise VaultError(f'"{text}" is not a duration; write one such as 12h, 30d, 2w, 6mo or 1y')
    return timedelta(seconds=number * sizes[0])


def describe_duration(duration: timedelta) -> str:
    """In the largest unit that fits, rounded down: `5 minutes`."""
    seconds = max(0, int(duration.total_seconds()))
    unit = next((unit for unit in reversed(_SECONDS) if seconds >= _SECONDS[unit]), "second")
    count = seconds // _SECONDS[unit]
    return f"{count} {unit}{'' if count == 1 else 's'}"
