"""How a note's properties compare and sort, for `Select` and the filters of a search."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from vault_tools.core.clock import parse_time, with_offset
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import natural_key, title_of
from vault_tools.index.terms import UNSPACED, plain_letters

Properties = Mapping[str, Any]

_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,6})?")
_MONTH = re.compile(r"\d{4}-\d\d")
_PERIOD = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[t ]\d\d(?::\d\d){0,2})?)?")
# The results of `_compared` for which each operator holds.
_OPERATORS = {"==": (0,), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
_OF_FILE = ("file.name", "file.path", "file.mtime")


def holds(value: object, wanted: str) -> bool:
    """Whether a value passes a search's `[name:wanted]`.

    Text must have `wanted` as whole words; a number or checkbox must equal it.
    """
    if not wanted:
        return True
    if isinstance(value, list):
        return any(holds(item, wanted) for item in value)
    if wanted[0] in "<>" and compares(value, wanted):
        return True
    if isinstance(value, str):
        # The `T` of a time does not join it to its date.
        edge = rf"[^\W{UNSPACED}]"
        whole = rf"(?<!{edge}){re.escape(wanted)}(?:(?!{edge})|(?<=\d)(?=t\d\d:))"
        return re.search(whole, plain_letters(value)) is not None
    if isinstance(value, int | float) and re.fullmatch(r"-?[0-9]*\.[0-9]+|-?[0-9]{1,15}", wanted):
        return not isinstance(value, bool) and value == float(wanted)
    return wanted == ("null" if value is None else str(value).lower())


def compares(value: object, comparison: str) -> bool:
    """Whether a property's value is as `>5` or `<=2030-06-01` says."""
    parts = re.fullmatch(r"([<>]=?)\s*(.+)", comparison)
    return parts is not None and _compared(value, parts[2]) in _OPERATORS[parts[1]]


def _compared(value: object, other: object) -> int | None:
    """-1, 0 or 1 as `value` is below, at or above `other`. None if the two have no order."""
    if isinstance(value, bool) or isinstance(other, bool):
        return 0 if str(value).lower() == str(other).lower() else None
    if not isinstance(value, str | int | float):
        return None
    ours: Any = plain_letters(str(value)).strip()
    theirs: Any = plain_letters(str(other)).strip()
    if isinstance(other, datetime):
        ours, theirs = _time_of(value), with_offset(other)
    elif _NUMBER.fullmatch(theirs):
        ours, theirs = Decimal(ours) if _NUMBER.fullmatch(ours) else None, Decimal(theirs)
    elif _MONTH.match(theirs):
        # A time is within its day, and so neither before nor after it.
        ours = ours[: len(theirs)] if _PERIOD.fullmatch(theirs) else ours
        ours = ours.replace(" ", "t") if _MONTH.match(ours) else None
        theirs = theirs.replace(" ", "t")
    return None if ours is None else int(ours > theirs) - int(ours < theirs)


def _time_of(value: object) -> datetime | None:
    return parse_time(value) if _MONTH.match(str(value)) else None


def _items(properties: Properties, name: str) -> list[Any]:
    """A property's value, or the items of its list. Names ignore case, as in Obsidian."""
    spelt = (key for key in (name, *properties) if key in properties)
    value = next((properties[key] for key in spelt if str(key).lower() == name.lower()), None)
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item not in (None, "")]


def property_test(condition: object) -> Callable[[Properties], bool]:
    """The test for one condition of `Select.where`."""
    match condition:
        case (str(name), "!=", wanted):
            equals = property_test((name, "==", wanted))
            return lambda properties: not equals(properties)
        case (str(name), "==", None | ""):
            return lambda properties: not _items(properties, name)
        case (str(name), str(sign), str() | int() | float() | date() as wanted) if (
            sign in _OPERATORS
        ):
            return lambda properties: any(
                _compared(item, wanted) in _OPERATORS[sign] for item in _items(properties, name)
            )
    raise VaultError(
        f'{condition!r:.80} is no condition; write where=[("serves", ">=", 4)], with one of '
        f"{' '.join(_OPERATORS)} != and text, a number, a boolean or a date; == and != take None"
    )


def ordered(
    root: Path, paths: list[str], order: Iterable[str], properties: Callable[[str], Properties]
) -> list[str]:
    """`paths` in the order of `Select.order`. Those without a value come last either way."""

    def key(name: str, path: str) -> tuple[int, Any] | None:
        if name == "file.mtime":
            with suppress(OSError):
                return 0, os.stat(root / path).st_mtime_ns
        values = {"file.name": title_of(path), "file.path": path} if name in _OF_FILE else None
        return next(map(_sort_key, _items(values or properties(path), name)), None)

    for term in reversed([*order]):
        name = re.sub(r"(?i):\s*(asc|desc)$", "", term.strip()).strip()
        if not name or ":" in name or (name.startswith("file.") and name not in _OF_FILE):
            raise VaultError(
                f'cannot order by "{term}"; give a property or one of {", ".join(_OF_FILE)}, '
                'and add ":desc" to reverse it'
            )
        is_descending = term.strip()[len(name) :].lower().endswith("desc")
        keys = dict(zip(paths, map(partial(key, name), paths), strict=True))
        known = {path: value for path, value in keys.items() if value}
        paths = sorted(known, key=known.__getitem__, reverse=is_descending)
        paths += (path for path in keys if path not in known)
    return paths


def _sort_key(value: object) -> tuple[int, Any]:
    """Numbers, then dates, then text."""
    text = plain_letters(str(value)).strip()
    if _NUMBER.fullmatch(text):
        return 0, Decimal(text)
    return (1, time) if (time := _time_of(value)) else (2, natural_key(text))
