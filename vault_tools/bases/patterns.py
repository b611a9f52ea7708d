"""JavaScript's regular expressions, run with a time limit."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from vault_tools.bases.values import Failure, Regex, TooSlow, require_short

if TYPE_CHECKING:
    import regex

MAX_SECONDS = 0.25
# The engine writes counted repeats out, so that nested ones would fill the memory.
MAX_REPEATS = 10_000

_PIECE = re.compile(r"\\u\{\w+\}|\\k<\w+>|\\c[A-Za-z]|\\.|\[\^?\]|.", re.DOTALL)
_WORD = "A-Za-z0-9_"
_IN_CLASS = {r"\w": _WORD, r"\d": "0-9", "[": r"\[", r"\D": "\0-/:-\U0010ffff"}
_IN_CLASS[r"\W"] = "\0-/:-@\\[-\\^`{-\U0010ffff"
_OUTSIDE = {
    r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]", r"\d": "[0-9]", r"\D": "[^0-9]",
    r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", "[^]": r"[\s\S]", "[]": "(?!)",
}  # fmt: skip
_REFERENCE = re.compile(r"\$([$&`']|\d\d?|<\w+>)")


def _translated(source: str, flags: str) -> Iterator[str]:
    in_class = False
    for piece in _PIECE.findall(source):
        if piece.startswith(r"\u{"):
            yield rf"\U{piece[3:-1]:0>8}"
        elif piece.startswith(r"\k<"):
            yield f"(?P={piece[3:-1]})"
        elif len(piece) == 3 and piece.startswith(r"\c"):
            yield rf"\x{ord(piece[2]) % 32:02x}"
        elif piece[0] == "\\" and piece[1:].isalpha() and piece[1] not in "bBdDfnpPrsStuvwWx":
            yield piece[1]
        elif in_class:
            in_class = piece not in ("]", "[]", "[^]")
            yield _IN_CLASS.get(piece, piece)
        else:
            in_class = piece == "["
            yield r"\Z" if piece == "$" and "m" not in flags else _OUTSIDE.get(piece, piece)


@lru_cache(maxsize=64)
def compiled(literal: str) -> "regex.Pattern[str]":
    import regex

    source, _, flags = literal[1:].rpartition("/")
    if unknown := set(flags) - set("dgimsuvy"):
        raise Failure(f'A regular expression has no flag "{min(unknown)}"; use g, i, m, s, u or y')
    counts = [(bool(m[1]), int(m[2][:9])) for m in re.finditer(r"([)}]?)\{0*(\d+)", source)]
    of_groups = math.prod(max(count, 1) for nested, count in counts if nested)
    if of_groups * max(1, sum(count for nested, count in counts if not nested)) > MAX_REPEATS:
        raise Failure(f"The regular expression passes the limit of {MAX_REPEATS:,} counted repeats")
    body = "".join(_translated(source, flags))
    options = sum(int(getattr(regex, flag.upper())) for flag in set(flags) & set("ims"))
    try:
        return regex.compile(rf"\G(?:{body})" if "y" in flags else body, options | regex.V0)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too complex")
        raise Failure(f"Invalid regular expression {literal[:60]}: {reason}") from None


def found(pattern: Regex, text: str) -> "Iterator[regex.Match[str]]":
    try:
        yield from compiled(pattern).finditer(text, timeout=MAX_SECONDS)
    except (TimeoutError, MemoryError):
        raise TooSlow(
            f"The regular expression passes the limit of {MAX_SECONDS} seconds; simplify it"
        ) from None


def replaced(pattern: Regex, text: str, replacement: str) -> str:
    pieces, at, length = [], 0, 0
    for match in islice(found(pattern, text), None if "g" in pattern.rpartition("/")[2] else 1):
        pieces.append(text[at : match.start()])
        for position, part in enumerate(_REFERENCE.split(replacement)):
            pieces.append(_referred_to(match, part) if position % 2 else part)
            length += len(pieces[-1])
            require_short(length)
        at = match.end()
    return "".join(pieces) + text[at:]


def _referred_to(match: "regex.Match[str]", name: str) -> str:
    """What `$` and this name stand for in a replacement. What names nothing stays."""
    if name in "`'":
        return match.string[: match.start()] if name == "`" else match.string[match.end() :]
    if name in "$&":
        return match[0] if name == "&" else "$"
    for digits in (name, name[0]):
        if digits.isdecimal() and 0 < int(digits) <= match.re.groups:
            return (match[int(digits)] or "") + name[len(digits) :]
    return match.groupdict().get(name[1:-1], f"${name}") or ""


def split(pattern: Regex, text: str) -> list[str | None]:
    pieces: list[str | None] = []
    at = 0
    for match in found(pattern, text):
        if match.end() > at and match.start() < len(text):
            pieces += [text[at : match.start()], *match.groups()]
            at = match.end()
    return [*pieces, text[at:]]
