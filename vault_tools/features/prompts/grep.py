"""Matches lines against a pattern that someone typed, within bounds of time and memory."""

import math
import re
import time
import unicodedata

from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.wording import one_line

_SECONDS = 2.0
# A large file earns more time, at a rate that any sound pattern beats many times over.
_SECONDS_PER_LINE, _SECONDS_PER_CHARACTER = 20e-6, 0.2e-6
# `regex` unrolls counted repeats as it compiles, where no time-out applies.
_MOST_REPEATS = 100_000
_REPEAT = re.compile(r"(\)?)\s*\{\s*(\d{1,12})")


class LineMatcher:
    """For one pass over a text. The time allowed is shared by all its lines."""

    def __init__(self, pattern: str) -> None:
        import regex

        self._shown = one_line(pattern, 60)
        if len(pattern) > MAX_QUERY_CHARS or _unrolled(pattern) > _MOST_REPEATS:
            raise VaultError(
                f'the pattern "{self._shown}" is too large; keep it under {MAX_QUERY_CHARS:,} '
                f"characters and {_MOST_REPEATS:,} counted repeats"
            )
        try:
            self._search = regex.compile(unicodedata.normalize("NFC", pattern)).search
        except Exception as error:  # regex raises several kinds besides its own
            raise VaultError(
                f'the pattern "{self._shown}" is not a valid regular expression: {error}; '
                "put a backslash before a special character to match it as it is"
            ) from None
        self._left = _SECONDS

    def __call__(self, line: str) -> bool:
        self._left += _SECONDS_PER_LINE + _SECONDS_PER_CHARACTER * len(line)
        composed = line if line.isascii() else unicodedata.normalize("NFC", line)
        started = time.perf_counter()
        try:
            found = self._search(composed, timeout=min(max(self._left, 1e-3), 2 * _SECONDS))
        except (TimeoutError, MemoryError):
            raise self._too_slow() from None
        self._left -= time.perf_counter() - started
        if self._left < 0:
            raise self._too_slow()
        return found is not None

    def _too_slow(self) -> VaultError:
        return VaultError(
            f'the pattern "{self._shown}" is too slow, and timed out; '
            "simplify it, and avoid a repeat within a repeat such as (a+)+"
        )


def _unrolled(pattern: str) -> int:
    """An upper bound, which takes every repeated group to be nested in the next."""
    repeats = [(group, max(int(count), 1)) for group, count in _REPEAT.findall(pattern)]
    plain = sum(count for group, count in repeats if not group)
    return max(plain, 1) * math.prod(count for group, count in repeats if group)
