"""Edits as replacements of spans, so that every other character stays as it was."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def newline_of(text: str) -> str:
    first = text.find("\n")
    return "\r\n" if first > 0 and text[first - 1] == "\r" else "\n"


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def with_newlines(text: str, newline: str) -> str:
    return text if newline == "\n" else text.replace("\r\n", "\n").replace("\n", newline)


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """Inserted text takes the line ending of the text around it."""
    newline = newline_of(text)
    parts: list[str] = []
    position = 0
    for start, end, replacement in sorted(splices, key=lambda splice: splice[:2]):
        if start < position:
            raise ValueError(f"splices overlap at offset {start}")
        parts += text[position:start], with_newlines(replacement, newline)
        position = end
    parts.append(text[position:])
    return "".join(parts)


def blank_line_before(text: str, offset: int) -> str:
    """The line breaks that text inserted at `offset` needs to start a block of its own."""
    tail = text[max(0, offset - 4) : offset].replace("\r", "")
    if offset == 0 or tail.endswith("\n\n"):
        return ""
    return "\n" if tail.endswith("\n") else "\n\n"


def add_to_section(
    text: str, start: int, end: int, addition: str, *, tight: bool = False
) -> Splice:
    """Put `addition` after the last text in `start:end`. `tight` continues a list or table."""
    content_end = start + len(text[start:end].rstrip())
    at = end if (line_end := text.find("\n", content_end, end)) < 0 else line_end + 1
    if content_end == start:
        at = start
    lead = blank_line_before(text, at)
    if tight and content_end > start:
        lead = lead[1:]
    trail = "\n" if at == end < len(text) else ""
    return Splice(at, at, lead + addition.rstrip("\n") + "\n" + trail)


def replace_marked(text: str, start_mark: str, end_mark: str, body: str) -> str:
    """Put `body` between two lines that mark a program's part of a note, or add all three.

    A start whose end mark was deleted is passed over, with whatever was written under it.
    """
    start, end = re.escape(start_mark), re.escape(end_mark)
    part = f"{start_mark}\n\n{body}\n\n{end_mark}"
    if old := re.search(rf"(?ms)^{start}(?:(?!^{start}).)*?^{end}", text):
        return apply_splices(text, [Splice(*old.span(), part)])
    at = len(text)
    return apply_splices(text, [Splice(at, at, f"{blank_line_before(text, at)}{part}\n")])
