"""Chooses one page of a text, without ever holding more of the text than a chunk."""

import math
import re
import time
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.wording import one_line

# Gives the text from its start, in pieces of any size, each time it is called.
Chunks = Callable[[], Iterable[str]]

# A longer line is handled in parts, so that a file without line breaks costs no more memory.
_LONGEST_PART = 1 << 20

_SECONDS = 2.0
# A large file earns more time, at a rate that any sound pattern beats many times over.
_SECONDS_PER_LINE, _SECONDS_PER_CHARACTER = 20e-6, 0.2e-6
# `regex` unrolls counted repeats as it compiles, where no time-out applies.
_MOST_REPEATS = 100_000
_REPEAT = re.compile(r"(\)?)\s*\{\s*(\d{1,12})")


class Page(NamedTuple):
    """One page of a text, and the `next_start` of the page after it, if there is one.

    `start` and `end` count characters from 0. The line numbers are None if nothing is shown.
    """

    text: str
    start: int
    end: int
    first_line: int | None
    last_line: int | None
    next_start: int | None


class _Line(NamedTuple):
    number: int
    offset: int
    text: str  # with its line break, if it has one


@dataclass(frozen=True, slots=True)
class TextViewport:
    """Says which part of a text to show, and how to lay it out.

    `grep` picks lines by a regular expression, and `tail` keeps the last of them. The page is the
    first `page_size` characters of those at or after the character `start`.
    """

    start: int = 0
    page_size: int = 16_384
    column_width: int | None = 256  # None leaves long lines as they are
    wrap: bool = True  # False cuts them
    grep: str | None = None
    tail: int | None = None
    line_numbers: bool = False

    def __post_init__(self) -> None:
        for name, least in (("start", 0), ("page_size", 1), ("column_width", 1), ("tail", 1)):
            value = getattr(self, name)
            if value is None and name in ("column_width", "tail"):
                continue
            if type(value) is not int or not least <= value < 2**62:
                raise VaultError(f"{name} must be a whole number from {least} up, not {value!r}")
        if self.grep is not None:
            if not isinstance(self.grep, str):
                raise VaultError(f"grep is {self.grep!r:.60}; give the pattern as text")
            LineMatcher(self.grep)

    def page(self, text: str | Chunks, first_line: int = 1) -> Page:
        """Cut this viewport's page from `text`, whose first line has the number `first_line`."""
        chunks = _chunks_of(text) if isinstance(text, str) else text
        start = max(self.start, self._tail_start(chunks))
        shown: list[_Line] = []
        room, end, next_start = self.page_size, start, None
        cut_line = None
        for number, offset, line in self._selected(chunks, start, first_line):
            if offset < start:
                offset, line = start, line[start - offset :]
            line_end = offset + len(line)
            if number == cut_line:
                end = line_end
                continue
            width = self.column_width
            too_wide = not self.wrap and width and len(line.removesuffix("\n")) > width
            kept = f"{line[:width]}…\n" if too_wide else line
            # A line that was matched or cut makes sense only whole.
            if not room or (shown and len(kept) > room and (self.grep or too_wide)):
                next_start = offset
                break
            if len(kept) > room and not too_wide:
                shown.append(_Line(number, offset, line[:room]))
                next_start = end = offset + room
                break
            shown.append(_Line(number, offset, kept))
            room, end = max(room - len(kept), 0), line_end
            cut_line = number if too_wide else None
        if not shown:
            return Page("", start, start, None, None, None)
        first, last = shown[0], shown[-1]
        return Page(self._laid_out(shown), first.offset, end, first.number, last.number, next_start)

    def _selected(self, chunks: Chunks, start: int, first_line: int) -> Iterator[_Line]:
        lines = _lines(chunks(), start, first_line)
        if not self.grep:
            return lines
        matches = LineMatcher(self.grep)
        return (line for line in lines if matches(line.text.removesuffix("\n")))

    def _tail_start(self, chunks: Chunks) -> int:
        if self.tail is None:
            return 0
        if not self.grep:
            return _start_of_last_lines(chunks, self.tail)
        last = deque((line.offset for line in self._selected(chunks, 0, 1)), maxlen=self.tail)
        return last[0] if last else 0

    def _laid_out(self, shown: list[_Line]) -> str:
        joined: dict[int, str] = {}
        for number, _, part in shown:
            joined[number] = joined.get(number, "") + part
        digits = len(str(shown[-1].number))
        width = self.column_width if self.wrap else None
        rows = []
        for number, line in joined.items():
            label = f"{number:>{digits}}: " if self.line_numbers else ""
            body = line.removesuffix("\n")
            parts = [body[i : i + width] for i in range(0, len(body), width)] if width else [body]
            rows.append(label + f"\n{' ' * len(label)}".join(parts) + line[len(body) :])
        return "".join(rows)


def require_viewport(value: object) -> TextViewport:
    if not isinstance(value, TextViewport):
        raise VaultError(f"the viewport is {value!r:.60}; give one such as TextViewport(tail=10)")
    return value


def _chunks_of(text: str) -> Chunks:
    size = _LONGEST_PART // 4
    return lambda: (text[at : at + size] for at in range(0, len(text), size))


def _lines(chunks: Iterable[str], start: int, number: int) -> Iterator[_Line]:
    """From the line that holds `start`. Whole chunks before it are only counted."""
    offset, rest = 0, ""
    for chunk in chunks:
        text = rest + chunk
        at = text.rfind("\n", 0, max(start - offset, 0)) + 1
        number += text.count("\n", 0, at)
        while stop := text.find("\n", at) + 1:
            yield _Line(number, offset + at, text[at:stop])
            number, at = number + 1, stop
        if len(text) - at > _LONGEST_PART:
            if offset + len(text) > start:
                yield _Line(number, offset + at, text[at:])
            at = len(text)
        offset, rest = offset + at, text[at:]
    if rest and offset + len(rest) > start:
        yield _Line(number, offset, rest)


def _start_of_last_lines(chunks: Chunks, count: int) -> int:
    breaks, open_line = 0, False
    for chunk in filter(None, chunks()):
        breaks, open_line = breaks + chunk.count("\n"), not chunk.endswith("\n")
    to_skip, offset = max(breaks + open_line - count, 0), 0
    for chunk in chunks():
        if (here := chunk.count("\n")) >= to_skip:
            return offset + len(chunk) - len(chunk.split("\n", to_skip)[-1])
        to_skip, offset = to_skip - here, offset + len(chunk)
    return offset


class LineMatcher:
    """A typed pattern, for one pass over a text. The time allowed is shared by all its lines."""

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
            found, self._left = None, -math.inf
        self._left -= time.perf_counter() - started
        if self._left < 0:
            raise VaultError(
                f'the pattern "{self._shown}" is too slow, and timed out; '
                "simplify it, and avoid a repeat within a repeat such as (a+)+"
            )
        return found is not None


def _unrolled(pattern: str) -> int:
    """An upper bound, which takes every repeated group to be nested in the next."""
    repeats = [(group, max(int(count), 1)) for group, count in _REPEAT.findall(pattern)]
    plain = sum(count for group, count in repeats if not group)
    return max(plain, 1) * math.prod(count for group, count in repeats if group)
