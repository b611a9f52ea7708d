"""The stretches of time that a query names, in English or in figures."""

import re
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from vault_tools.core.clock import MONTHS

# The first and the last day, as ordinals.
Period = tuple[int, int]

_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")

_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|sept|{'|'.join(_MONTH_NUMBERS)})\b\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>(?:19|20)\d\d)"
_THEN_YEAR = rf"(?:,? ?(?:of )?{_YEAR})"
# "May" and "2000" are dates only after such a word.
_WHEN = r"(?:in|during|of|from|since|until|early|late|mid|last|this|around|between|and)[ -]"
# The fuller spellings come first, and take their text away from the rest.
_ABSOLUTE = tuple(
    re.compile(rf"\b{pattern}(?![^\W_t])")
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?",
        rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}(?P<either>)",
        rf"{_DAY} ?(?:of )?{_MONTH}{_THEN_YEAR}?",
        rf"{_MONTH} (?:the )?{_DAY}(?!\d){_THEN_YEAR}?",
        rf"{_MONTH}{_THEN_YEAR}",
        rf"{_WHEN}{_MONTH}",
        r"(?P<month>january|february|september|october|november|december|july)",
        rf"{_WHEN}{_YEAR}",
    )
)
_RELATIVE = re.compile(
    rf"\b(?:(?P<today>today|tonight|this morning)|(?P<yesterday>yesterday|last night)"
    rf"|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})"
    rf"|(?:(?P<last>last)|this) (?P<whole>week|month|year)"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? ago)\b"
)


def periods_in(text: str, today: date, years: range) -> list[Period]:
    """A date without a year stands for that date in each of `years`."""
    found: list[Period] = []
    text = " ".join(text.lower().split())
    for pattern in _ABSOLUTE:
        for match in pattern.finditer(text):
            found += _absolute(match.groupdict(), years)
        text = pattern.sub("|", text)
    # "The last week of May" is not last week.
    for match in () if found else _RELATIVE.finditer(text):
        with suppress(ValueError):
            found.append(_relative(match, today))
    return sorted(set(found))


def period_spelt(text: str) -> Period | None:
    """The day, month or year that all of `text` spells, unless it can be read in two ways."""
    spellings = (" ".join(f"{lead} {text}".lower().split()) for lead in ("", "in"))
    matches = filter(None, (pattern.fullmatch(x) for x in spellings for pattern in _ABSOLUTE))
    found = {each for match in matches for each in _absolute(match.groupdict(), range(0))}
    return found.pop() if len(found) == 1 else None


def _absolute(parts: dict[str, str | None], years: range) -> Iterator[Period]:
    name, typed_year = parts.get("month") or "0", parts.get("year")
    month, day = _MONTH_NUMBERS.get(name[:3]) or int(name), int(parts.get("day") or 0)
    # 3/4/2031 is read both ways.
    readings = [(month, day), (day, month)] if "either" in parts else [(month, day)]
    for year in [int(typed_year)] if typed_year else years:
        for reading in readings if month or "month" not in parts else ():
            with suppress(ValueError):
                yield _period(year, *reading)


def _period(year: int, month: int = 0, day: int = 0) -> Period:
    last = date(year, month or 12, day or monthrange(year, month or 12)[1])
    return date(year, month or 1, day or 1).toordinal(), last.toordinal()


def _relative(match: re.Match[str], today: date) -> Period:
    if match["weekday"]:
        unit, back = "day", (today.weekday() - _WEEKDAYS.index(match["weekday"])) % 7 or 7
    elif count := match["count"]:
        unit, back = match["unit"], int(count) if count.isdecimal() else _COUNTS.index(count) or 1
    else:
        unit, back = match["whole"] or "day", int(bool(match["last"] or match["yesterday"]))
    if unit == "year":
        return _period(today.year - back)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 - back, 12)
        return _period(year, month + 1)
    if unit == "week":
        monday = today.toordinal() - today.weekday() - 7 * back
        return monday, monday + 6
    return today.toordinal() - back, today.toordinal() - back
