"""The functions of the language, by the type that they are called on.

Each takes the row, its subject if it has one, and its arguments.
"""

import math
import random
import re
from collections.abc import Callable, Collection, Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial
from time import thread_time
from typing import Any, Protocol

from vault_tools.bases import dates, patterns
from vault_tools.bases.dates import Date, Duration
from vault_tools.bases.files import Files, find_key
from vault_tools.bases.values import (
    Failure,
    File,
    Html,
    Icon,
    Image,
    Link,
    Regex,
    Value,
    equals,
    identity,
    is_empty,
    is_truthy,
    parse_number,
    require_short,
    sort_key,
    tag_and_parents,
    tag_key,
    to_text,
    type_name,
)
from vault_tools.core.lazy import lazily
from vault_tools.core.wording import nearest


class Row(Protocol):
    path: str
    files: Files
    now: Date

    def spend(self, steps: int) -> None: ...

    def weigh(self, value: Value) -> int: ...


Function = Callable[..., Value]

# Python's `html.escape` spells the apostrophe otherwise than JavaScript's libraries do.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"})
# Importing `statistics` for every query would take a hundredth of its time.
_mean, _median = lazily("statistics:fmean"), lazily("statistics:median")


def _number(value: Value) -> float:
    number = parse_number(value) if isinstance(value, str) else value
    if not isinstance(number, float):
        raise Failure(f"Expected a Number, not {type_name(value)}")
    return number


def _whole(value: Value) -> int:
    number = _number(value)
    return 0 if math.isnan(number) else int(max(-1e15, min(number, 1e15)))


def _to_number(_: Row, value: Value) -> float | None:
    if isinstance(value, Date | Duration):
        return value.ms
    if value is None or isinstance(value, bool | float):
        return None if value is None else float(value)
    if (number := parse_number(to_text(value).strip() or "0")) is None:
        raise Failure(f'Unable to parse "{to_text(value)[:60]}" as a number')
    return number


def _to_date(_: Row, value: Value) -> Date | None:
    if value is None or isinstance(value, Date):
        return value
    if isinstance(value, float):
        return Date.at(value)
    text = value.written if isinstance(value, Link) else to_text(value)
    if (date := dates.parse_date(text)) is None:
        raise Failure(f'Unable to parse "{text[:60]}" as a date; write YYYY-MM-DD HH:mm:ss')
    return date


def to_duration(value: Value) -> Duration:
    duration = value if isinstance(value, Duration) else dates.parse_duration(to_text(value))
    if duration is None:
        raise Failure(f'Unable to parse "{to_text(value)[:60]}" as a duration; write "1d" or "2h"')
    return duration


def _to_link(row: Row, value: Value, label: Value = None, *, seen_from: str = "") -> Link | None:
    shown = to_text(label) or None
    match value:
        case None:
            return None
        case File(path):
            return Link(path, shown, path)
        case Link(written, own_label, target):
            return Link(written, shown or own_label, target)
    return row.files.link(to_text(value), seen_from or row.path, shown)


def _to_file(row: Row, value: Value) -> File | None:
    link = _to_link(row, value)
    return File(link.target) if link and link.target else None


def _extreme(choose: Function) -> Function:
    def extreme(_: Row, first: Value, *others: Value) -> Value:
        given = [value for value in _flat([first, *others]) if value is not None]
        if all(isinstance(value, Date) for value in given):
            return choose(given, key=sort_key, default=None)
        return choose(map(_number, given))

    return extreme


GLOBALS: dict[str, Function] = {
    "date": _to_date,
    "duration": lambda _, value: None if value is None else to_duration(value),
    "escapeHTML": lambda _, text: to_text(text).translate(_ENTITIES),
    "file": _to_file,
    "html": lambda _, text: Html(to_text(text)),
    "icon": lambda _, name: Icon(to_text(name)),
    "image": lambda row, value: (link := _to_link(row, value)) and Image(link.written),
    "link": _to_link,
    "list": lambda _, item: item if isinstance(item, list) else [] if item is None else [item],
    "max": _extreme(max),
    "min": _extreme(min),
    "now": lambda row: row.now,
    "number": _to_number,
    "random": lambda _: random.random(),
    "today": lambda row: row.now.midnight(),
}

ANY: dict[str, Function] = {
    "isEmpty": lambda _, value: is_empty(value),
    "isTruthy": lambda _, value: is_truthy(value),
    "isType": lambda _, value, name: type_name(value).lower() == to_text(name).lower(),
    "toString": lambda _, value: to_text(value),
}


def _timed(row: Row, work: Callable[[], Value]) -> Value:
    """A pattern's steps cannot be counted, so each microsecond is one."""
    started = thread_time()
    result = work()
    row.spend(int((thread_time() - started) * 1e6))
    return result


def _replace(row: Row, text: str, pattern: Value, replacement: Value) -> Value:
    new = to_text(replacement)
    if isinstance(pattern, Regex):
        return _timed(row, lambda: patterns.replaced(pattern, text, new))
    old = to_text(pattern)
    require_short(text.count(old) * len(new))
    return text.replace(old, new)


def _repeat(_: Row, text: str, count: Value) -> str:
    if (times := _whole(count)) < 0:
        raise Failure("The count of repeat() must not be negative")
    require_short(len(text) * times)
    return text * times


def _split(row: Row, text: str, separator: Value, most: Value = None) -> Value:
    if isinstance(separator, Regex):
        pieces = _timed(row, lambda: patterns.split(separator, text))
    else:
        pieces = text.split(mark) if (mark := to_text(separator)) else [*text]
    return pieces if most is None or _whole(most) < 0 else pieces[: _whole(most)]


def utf16(text: str) -> bytes:
    """JavaScript counts text in these pairs of bytes."""
    return text.encode("utf-16-le", "surrogatepass")


def _slice(_: Row, whole: Any, start: Value = 0.0, end: Value = None) -> Value:
    first, last = _whole(start), None if end is None else _whole(end)
    if isinstance(whole, list):
        return whole[first:last]
    return utf16(whole)[2 * first : last and 2 * last].decode("utf-16-le", "replace")


def _in_text(text: str, part: Value) -> bool:
    return part is not None and to_text(part) in text


def _searches(holds: Callable[[Any, Value], bool]) -> dict[str, Function]:
    def each(row: Row, whole: Value, wanted: tuple[Value, ...]) -> Iterator[bool]:
        # A list stands for its items, as in `containsAny(this.topics)`.
        lists = [value for value in wanted if isinstance(value, list)]
        spread = [i for v in wanted for i in (v if isinstance(v, list) else [v])]
        row.spend(row.weigh(whole) * len(spread))
        if lists and isinstance(whole, list) and any(isinstance(i, list) for i in whole):
            spread = [*wanted]
        return (holds(whole, value) for value in spread)

    return {
        "contains": lambda _, whole, value: holds(whole, value),
        "containsAll": lambda row, whole, *values: all(each(row, whole, values)),
        "containsAny": lambda row, whole, *values: any(each(row, whole, values)),
    }


def _rounded(how: Callable[[float], int], number: float, digits: Value = None) -> float:
    scale = 10.0 ** max(-300, min(_whole(digits or 0.0), 300))
    return how(number * scale) / scale if math.isfinite(number * scale) else number


def _round(_: Row, number: float, digits: Value = None) -> float:
    return _rounded(dates.round_half_up, number, digits)


def _to_fixed(_: Row, number: float, precision: Value = 0.0) -> str:
    if not 0 <= (digits := _whole(precision)) <= 100:
        raise Failure("The precision of toFixed() must be from 0 to 100")
    if not abs(number) < 1e21:
        return to_text(number)
    exact = Decimal(number or 0).quantize(Decimal(f"1e-{digits}"), ROUND_HALF_UP, Context(130))
    return f"{exact:f}"


def _format(row: Row, date: Date, layout: Value) -> str:
    row.spend(20 * len(to_text(layout)))
    return dates.format_date(date, to_text(layout))


def _flat(items: list[Value]) -> list[Value]:
    return [leaf for item in items for leaf in (_flat(item) if isinstance(item, list) else [item])]


def _join(_: Row, items: list[Value], separator: Value = ",") -> str:
    require_short(len(to_text(separator)) * (len(items) - 1))
    return to_text(separator).join(map(to_text, items))


def _of(kind: type, summarise: Function) -> Function:
    """Over the items of one type. Null if there are none."""

    def summary(_: Row, items: list[Value]) -> Value:
        fitting = [item for item in items if type(item) is kind]
        return summarise(fitting) if fitting else None

    return summary


def _deviation(numbers: list[float]) -> float:
    mean = _mean(numbers)
    return math.sqrt(_mean([(number - mean) ** 2 for number in numbers]))


def _has_link(row: Row, file: File, other: Value) -> bool:
    link = _to_link(row, other, seen_from=file.path)
    return link is not None and row.files.has_link(file.path, link)


def _has_tag(row: Row, file: File, *names: Value) -> bool:
    tags = row.files.raw_tags(file.path)
    for name in _flat([*names]) if tags else ():
        row.spend(len(tags))
        wanted = tag_key(to_text(name))
        for tag in tags:
            if wanted in tag_and_parents(tag):
                return True
    return False


def _has_property(row: Row, file: File, name: Value) -> bool:
    return find_key(row.files.raw_properties(file.path), to_text(name)) is not None


def _in_folder(_: Row, file: File, folder: Value) -> bool:
    name = to_text(folder).strip("/")
    return folder is not None and (not name or file.path.startswith(name + "/"))


METHODS: dict[str, dict[str, Function]] = {
    "Date": {
        "date": lambda _, date: date.midnight(),
        "format": _format,
        "relative": lambda row, date: date.relative_to(row.now),
        "time": lambda _, date: f"{date.local:%H:%M:%S}",
    },
    "File": {
        "asLink": _to_link,
        "hasLink": _has_link,
        "hasProperty": _has_property,
        "hasTag": _has_tag,
        "inFolder": _in_folder,
    },
    "Link": {
        # A property holds one link in some notes and a list in others, and a filter must fit both.
        **_searches(lambda link, value: equals(link, value) or _in_text(link.written, value)),
        "asFile": _to_file,
        "linksTo": lambda row, link, to: (
            bool(link.target) and _has_link(row, File(link.target), to)
        ),
    },
    "List": {
        **_searches(lambda items, value: any(equals(item, value) for item in items)),
        "flat": lambda _, items: _flat(items),
        "join": _join,
        "reverse": lambda _, items: items[::-1],
        "slice": _slice,
        "sort": lambda _, items: sorted(items, key=sort_key),
        "unique": lambda _, items: [*{identity(item): item for item in items}.values()],
        "earliest": _of(Date, partial(min, key=sort_key)),
        "latest": _of(Date, partial(max, key=sort_key)),
        "max": _of(float, max),
        "mean": _of(float, _mean),
        "median": _of(float, _median),
        "min": _of(float, min),
        "stddev": _of(float, _deviation),
        "sum": _of(float, math.fsum),
    },
    "Number": {
        "abs": lambda _, number: abs(number),
        "ceil": lambda _, number: _rounded(math.ceil, number),
        "floor": lambda _, number: _rounded(math.floor, number),
        "round": _round,
        "toFixed": _to_fixed,
    },
    "Object": {
        "keys": lambda _, values: [*values],
        "values": lambda _, values: [*values.values()],
    },
    "RegExp": {
        "matches": lambda row, pattern, text: (
            text is not None and _timed(row, lambda: any(patterns.found(pattern, to_text(text))))
        )
    },
    "String": {
        **_searches(_in_text),
        "endsWith": lambda _, text, end: end is not None and text.endswith(to_text(end)),
        "lower": lambda _, text: text.lower(),
        "repeat": _repeat,
        "replace": _replace,
        "reverse": lambda _, text: text[::-1],
        "slice": _slice,
        "split": _split,
        "startsWith": lambda _, text, start: start is not None and text.startswith(to_text(start)),
        "title": lambda _, text: re.sub(r"(?<!\S)\S", lambda first: first[0].upper(), text),
        "trim": lambda _, text: text.strip(),
    },
}

# These decide for themselves which of their arguments to evaluate, and how often.
# Each has the names that it binds in its first argument.
LOOPS = dict.fromkeys(("filter", "map"), ("value", "index")) | {"reduce": ("value", "index", "acc")}
GLOBAL_NAMES = frozenset(("if", *GLOBALS))
METHOD_NAMES = frozenset((*LOOPS, *ANY)).union(*METHODS.values())


def did_you_mean(name: str, known: Collection[str] = GLOBAL_NAMES | METHOD_NAMES) -> str:
    """The end of a message, with the function or field that an unknown name may misspell."""
    by_lower = {each.lower(): each for each in sorted(known)}
    near = None if name in known else nearest(name.lower(), by_lower, cutoff=70)
    return f'; did you mean "{by_lower[near]}"?' if near else ""
