"""How single values are written in fields and cells, and read again."""

import ast
import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from vault_tools.documents.exports import to_json
from vault_tools.markdown.escaping import escape_inline, unescape_inline

T = TypeVar("T")
U = TypeVar("U")

_EMPTY = '""'
_UNSAFE_IN_CODE = re.compile(r"[`|\x7f-\x9f\u2028\u2029\ufeff]|(?<=[<%])%")
_YES = frozenset(("true", "yes", "pass", "passed", "success", "✓", "✔", "✅", "x"))
_NO = frozenset(("false", "no", "fail", "failed", "✗", "✘", "❌", ""))


def maybe(convert: Callable[[T], U], value: T | None) -> U | None:
    return None if value is None else convert(value)


def format_number(number: float) -> str:
    """Two decimals, or as many as it takes to lose nothing."""
    short = f"{number:.2f}"
    return short if float(short) == number and len(short) < 12 else repr(number)


def format_flag(flag: bool) -> str:
    return "true" if flag else "false"


def first_line(source: str) -> str:
    """Of a number or keyword; a line that a person added under it is not part of it."""
    return unescape_inline(source.partition("\n")[0].strip(" *`"))


def read_flag(source: str) -> bool | str:
    """What is neither yes nor no is passed on, for the record to refuse."""
    word = first_line(source).lower()
    return word in _YES if word in _YES or word in _NO else word


def read_keyword(source: str) -> str:
    return "_".join(first_line(source).lower().replace("follow-up", "followup").split())


def read_decision(source: str) -> str:
    return first_line(source).upper()


def format_cell(text: str | None) -> str:
    """An empty cell means None, so empty text is spelt out."""
    if text is None:
        return ""
    return '&#34;"' if text == _EMPTY else escape_inline(text) or _EMPTY


def read_cell(source: str) -> str | None:
    return "" if source == _EMPTY else unescape_inline(source) or None


def format_json(value: object) -> str:
    return "`" + _UNSAFE_IN_CODE.sub(lambda m: f"\\u{ord(m[0]):04x}", to_json(value)) + "`"


def format_data(value: object) -> str:
    """Text as text, and anything else as JSON in code, so that `5` and "5" stay apart."""
    return format_cell(value) if isinstance(value, str) else format_json(value)


def read_data(source: str) -> Any:
    if len(source) > 2 and source[0] == source[-1] == "`":
        try:
            return json.loads(source[1:-1])
        except (ValueError, RecursionError):
            return source[1:-1]
    return read_cell(source) or ""


def read_arguments(source: str) -> Any:
    """JSON, or the Python literal that the plain layout wrote."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(source.strip("`") or "{}")
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return source
