"""Durations as people type and read them."""

import re
from datetime import timedelta

from vault_tools.core.errors import VaultError

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_WORDS = {"d": "day", "h": "hour", "m": "minute", "s": "second"}


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*([smhd])\s*", text.lower())
    if match is None or not int(match[1]):
        raise VaultError(
            f'"{text}" is not a duration; write a whole number above 0 and s, m, h or d, '
            "such as 30s, 10m, 24h or 1d"
        )
    return timedelta(seconds=int(match[1]) * _SECONDS[match[2]])


def describe_duration(duration: timedelta) -> str:
    """In the largest unit that fits, rounded down: `5 minutes`."""
    seconds = max(0, int(duration.total_seconds()))
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= size), "s")
    count = seconds // _SECONDS[unit]
    return f"{count} {_WORDS[unit]}{'' if count == 1 else 's'}"
