"""The language's values, and how they print, compare and sort.

Null, booleans, text, lists and objects are Python's own, and every number is a `float`.
"""

import math
import re
from collections.abc import Hashable
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from vault_tools.bases.dates import Date, Duration, parse_date, parse_duration
from vault_tools.core.paths import fold, natural_key, title_of

Value = Any

MAX_TEXT = 1_000_000
_SIZED = (str, list, dict)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class Failure(Exception):
    """One value cannot be worked out. The other rows go on."""


class TooSlow(Failure):
    """It would cost as much again in every row."""


class Tag(str):
    """With its `#` in `file.tags`. It equals text in any letter case, with the `#` or without."""


class Html(str):
    pass


class Icon(str):
    pass


class Image(str):
    """Its path or URL."""


class Regex(str):
    """As written, with its slashes and flags."""


class File(NamedTuple):
    path: str


class Link(NamedTuple):
    written: str  # with its fragment
    label: str | None
    target: str | None  # the file that it leads to

    @property
    def identity(self) -> tuple[bool, str]:
        return (True, self.target) if self.target else (False, self.written.partition("#")[0])


_TYPE_NAMES: dict[type, str] = {
    type(None): "Null", bool: "Boolean", float: "Number", str: "String", Tag: "String",
    list: "List", dict: "Object", Regex: "RegExp", Html: "HTML",
}  # fmt: skip


def type_name(value: Value) -> str:
    return _TYPE_NAMES.get(type(value)) or type(value).__name__


def is_url(text: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]*://|mailto:", text) is not None


def tag_key(name: str) -> str:
    return fold(name.removeprefix("#"))


@lru_cache(maxsize=4096)  # A vault has few tags, and a query asks about them in every row.
def tag_and_parents(name: str) -> tuple[str, ...]:
    return tuple(accumulate(tag_key(name).split("/"), "{}/{}".format))


def is_under_tag(name: str, parent: str) -> bool:
    return tag_key(parent) in tag_and_parents(name)


def require_short(length: float) -> None:
    if length > MAX_TEXT:
        raise Failure(f"The text would pass the limit of {MAX_TEXT:,} characters")


def is_truthy(value: Value) -> bool:
    if type(value) is float:
        return bool(value) and not math.isnan(value)
    return bool(value.ms if type(value) is Duration else value)


def is_empty(value: Value) -> bool:
    return value is None or (isinstance(value, _SIZED) and not value)


def parse_number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text.strip()) else None


def to_text(value: Value) -> str:
    if type(value) is str:
        return value
    match value:
        case Image():
            return f"![]({value})" if is_url(value) else f"![[{value}]]"
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return _number_text(value)
        case list():
            return ", ".join(map(to_text, value))
        case dict():
            return "{" + ", ".join(f"{key}: {to_text(item)}" for key, item in value.items()) + "}"
        case Link(written, label) if is_url(written):
            return f"[{label}]({written})" if label else written
        case Link(written, label):
            return f"[[{written}|{label}]]" if label else f"[[{written}]]"
        case File(path):
            return path
    return str(value)


def _number_text(number: float) -> str:
    """As JavaScript prints it."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if not number:
        return "0"
    if 1e-6 <= abs(number) < 1e21:
        return f"{Decimal(repr(number)):f}".removesuffix(".0")
    return repr(number).replace("e-0", "e-")


def identity(value: Value) -> Hashable:
    """Equal for values that are the same in every way, such as a link's label."""
    if isinstance(value, list):
        return tuple(map(identity, value))
    return type_name(value), to_text(value)


def equals(left: Value, right: Value) -> bool:
    """`==`, which looks past the type: a list of one is its item, and a link is its file."""
    kind = type(left)
    if left is None or right is None:
        return left is right
    if kind is not type(right):
        return _equals_other_type(left, right) or _equals_other_type(right, left)
    if kind is list:
        return len(left) == len(right) and all(map(equals, left, right))
    if kind is dict:
        return left.keys() == right.keys() and all(equals(left[key], right[key]) for key in left)
    if kind is Link:
        return bool(left.identity == right.identity)
    if kind is Date or kind is Duration:
        return bool(left.ms == right.ms)
    return tag_key(left) == tag_key(right) if kind is Tag else bool(left == right)


def _equals_other_type(left: Value, right: Value) -> bool:
    match left, right:
        case list(), _:
            return len(left) == 1 and equals(left[0], right)
        case Link(), File():
            return left.target == right.path
        case Link(), str():
            return right in (left.written, f"[[{left.written}]]", to_text(left))
        case File(), str():
            return left.path == right
        case Tag(), str():
            return tag_key(left) == tag_key(right)
        case str(), str():
            return left == right
    pair = _on_one_scale(left, right)
    return pair is not None and pair[0] == pair[1]


def _on_one_scale(left: Value, right: Value) -> tuple[float, float] | None:
    """`right` in the terms of `left`."""
    if isinstance(left, Date | Duration):
        if isinstance(right, str):
            right = parse_date(right) if isinstance(left, Date) else parse_duration(right)
        if isinstance(right, Date | Duration) and type(right) is type(left):
            return left.ms, right.ms
        return (left.ms, right) if isinstance(right, float) else None
    if isinstance(left, float | bool):
        number = parse_number(right) if isinstance(right, str) else right
        return (float(left), float(number)) if isinstance(number, float | bool) else None
    return None


def comparable(left: Value, right: Value) -> tuple[Any, Any] | None:
    """What `<` compares. None if the two have no order, as when one is null."""
    if left is None or right is None:
        return None
    left, right = (v[0] if isinstance(v, list) and len(v) == 1 else v for v in (left, right))
    if isinstance(left, str) and isinstance(right, str):
        return left, right
    if pair := _on_one_scale(left, right):
        return pair
    pair = _on_one_scale(right, left)
    return pair and (pair[1], pair[0])


def sort_key(value: Value) -> tuple[Any, ...]:
    """Numbers, dates, text, then lists. Text goes as in a file list: `a2`, `A10`, `b`."""
    match value:
        case str():
            return 2, natural_key(value)
        case None:
            return (5,)
        case bool() | float():
            return (4,) if math.isnan(value) else (0, value)
        case Date() | Duration():
            return 1, value.ms
        case list():
            return 3, [*map(sort_key, value)]
        case Link():
            return sort_key(value.label or value.written)
    return sort_key(title_of(value.path) if isinstance(value, File) else to_text(value))
