"""Time comes from a `Clock`, so that callers and tests can supply their own."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now().astimezone()


def with_offset(moment: datetime) -> datetime:
    """A time without an offset is local time, as in the plain layout."""
    return moment if moment.tzinfo else moment.astimezone()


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
