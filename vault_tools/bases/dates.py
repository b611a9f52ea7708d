"""Dates in the local time zone, and durations. Their words and formats are Moment.js's."""

import math
import operator
import re
import time
from datetime import date, datetime, timedelta
from typing import NamedTuple

from vault_tools.core.clock import MONTHS

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400_000
_DAYS_IN_MONTH = 146_097 / 4800  # on average, over the 400 years of the calendar
_DATE = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)"
    r"(?:[T ]\s*(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?)\s*(Z|[-+]\d\d(?::?\d\d)?)?)?"
)
_AMOUNT = re.compile(r"\s*([-+]?)\s*(\d{1,15}(?:\.\d+)?)\s*([A-Za-z]+)[\s,]*")
# As months, days and milliseconds.
_UNITS = {
    "year": (12, 0, 0), "month": (1, 0, 0), "week": (0, 7, 0), "day": (0, 1, 0),
    "hour": (0, 0, 3_600_000), "minute": (0, 0, 60_000), "second": (0, 0, 1000),
    "millisecond": (0, 0, 1),
}  # fmt: skip
_SHORT = {
    "y": "year", "M": "month", "w": "week", "d": "day", "h": "hour", "m": "minute", "s": "second",
    "ms": "millisecond",
}  # fmt: skip
DURATION_FIELDS = tuple(f"{unit}s" for unit in _UNITS)
DATE_FIELDS = ("year", "month", "day", "hour", "minute", "second", "millisecond")


def round_half_up(number: float) -> int:
    return math.floor(number + 0.5)


class Duration(NamedTuple):
    """Months and days are kept apart, since their length depends on the date they are added to."""

    months: float = 0
    days: float = 0
    elapsed: float = 0  # in milliseconds

    @property
    def ms(self) -> float:
        days = round_half_up(self.months * _DAYS_IN_MONTH) + self.days
        return float(days * _DAY + self.elapsed)

    def field(self, name: str) -> float:
        """The whole duration in one unit."""
        months, days, ms = _UNITS[name[:-1]]
        if months:
            return (self.months + (self.days + self.elapsed / _DAY) / _DAYS_IN_MONTH) / months
        return self.ms / (days * _DAY + ms)

    def times(self, factor: float) -> "Duration":
        return _duration(*(part * factor for part in self))

    def plus(self, other: "Duration") -> "Duration":
        return _duration(*map(operator.add, self, other))

    def __str__(self) -> str:
        if round_half_up(abs(self.field("seconds"))) < 45:
            return "a few seconds"
        for unit, limit in (("minute", 45), ("hour", 22), ("day", 26), ("month", 11), ("year", 0)):
            amount = round_half_up(abs(self.field(f"{unit}s")))
            if amount <= 1:
                return "an hour" if unit == "hour" else f"a {unit}"
            if amount < limit:
                break
        return f"{amount} {unit}s"


def _duration(*parts: float) -> Duration:
    if not sum(map(abs, parts)) < 1e30:
        raise OverflowError
    return Duration(*parts)


def parse_duration(text: str) -> Duration | None:
    total, at = Duration(), 0
    while match := _AMOUNT.match(text, at):
        sign, amount, unit = match.groups()
        word = _SHORT.get(unit) or _SHORT.get(unit.lower()) or unit.lower().removesuffix("s")
        if word not in _UNITS:
            return None
        total, at = total.plus(Duration(*_UNITS[word]).times(float(sign + amount))), match.end()
    return total if 0 < at == len(text) else None


class Date(NamedTuple):
    local: datetime  # with no zone
    has_time: bool = True

    @staticmethod
    def at(ms: float) -> "Date":
        seconds, rest = divmod(round(ms), 1000)
        try:
            local = datetime.fromtimestamp(seconds)
        except OSError:  # Windows knows no local time before 1970.
            local = _EPOCH + timedelta(seconds=seconds - time.timezone)
        return Date(local.replace(microsecond=rest * 1000))

    @property
    def ms(self) -> float:
        try:
            seconds = self.local.timestamp()
        except (OSError, ValueError, OverflowError):
            seconds = (self.local - _EPOCH).total_seconds() + time.timezone
        return float(round(seconds * 1000))

    def field(self, name: str) -> float:
        local = self.local
        return float(local.microsecond // 1000 if name == "millisecond" else getattr(local, name))

    def midnight(self) -> "Date":
        return Date(datetime(self.local.year, self.local.month, self.local.day), has_time=False)

    def plus(self, duration: Duration) -> "Date":
        """A day that the new month lacks becomes its last."""
        local, months = self.local, math.trunc(duration.months)
        days = duration.days + round_half_up((duration.months - months) * _DAYS_IN_MONTH)
        if months:
            year, month = divmod(local.year * 12 + local.month - 1 + months, 12)
            last = (date(year, month + 1, 1) + timedelta(31)).replace(day=1) - timedelta(1)
            local = local.replace(year, month + 1, min(local.day, last.day))
        moved = Date(local + timedelta(math.trunc(days)) if days else local, self.has_time)
        elapsed = duration.elapsed + (days - math.trunc(days)) * _DAY
        return Date.at(moved.ms + elapsed) if elapsed else moved

    def relative_to(self, now: "Date") -> str:
        distance = Duration(elapsed=self.ms - now.ms)
        return f"in {distance}" if distance.elapsed > 0 else f"{distance} ago"

    def __str__(self) -> str:
        return self.local.isoformat("T", "seconds") if self.has_time else str(self.local.date())


def parse_date(text: str) -> Date | None:
    match = _DATE.fullmatch(text.strip())
    if match is None:
        return None
    year, month, day, hour, rest, zone = match.groups()
    clock = f"T{hour:0>2}{rest}{zone or ''}" if hour else ""
    try:
        moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{clock}")
        return Date.at(moment.timestamp() * 1000) if zone else Date(moment, bool(hour))
    except (ValueError, OverflowError):
        return None


_WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_PRESETS = {
    "LT": "h:mm A", "LTS": "h:mm:ss A", "L": "MM/DD/YYYY", "l": "M/D/YYYY",
    "LL": "MMMM D, YYYY", "ll": "MMM D, YYYY", "LLL": "LL LT", "lll": "ll LT",
    "LLLL": "dddd, LLL", "llll": "ddd, lll",
}  # fmt: skip
_TOKEN = re.compile(
    r"\[([^\[\]]*)\]|\\(.)|LTS?|L{1,4}|l{1,4}|(?:DDD|[MDdwWQ])o|YYYY|YY?|M{1,4}|D{1,4}|d{1,4}"
    r"|gggg|gg|GGGG|GG|ww?|WW?|HH?|hh?|kk?|mm?|ss?|S{1,9}|ZZ?|[QeEaAxX]"
)


def format_date(value: Date, layout: str) -> str:
    local = value.local
    iso_year, iso_week, iso_day = local.isocalendar()
    weekday = iso_day % 7
    # An English week starts on Sunday, and belongs to the year of its Saturday.
    saturday = local + timedelta(6 - weekday)
    numbers = {
        "Y": local.year, "Q": (local.month + 2) // 3, "M": local.month, "D": local.day,
        "d": weekday, "e": weekday, "E": iso_day, "W": iso_week, "G": iso_year,
        "w": (saturday.timetuple().tm_yday + 6) // 7, "g": saturday.year,
        "H": local.hour, "h": local.hour % 12 or 12, "k": local.hour or 24,
        "m": local.minute, "s": local.second, "x": int(value.ms), "X": int(value.ms // 1000),
    }  # fmt: skip

    def spelt(match: re.Match[str]) -> str:
        token, letter, width = match[0], match[0][0], len(match[0])
        if match.lastindex:
            return match[match.lastindex]
        if token in _PRESETS:
            return format_date(value, _PRESETS[token])
        if letter in "aA":
            half = "AM" if local.hour < 12 else "PM"
            return half if letter == "A" else half.lower()
        if letter == "S":
            return f"{local.microsecond // 1000:03}".ljust(width, "0")[:width]
        if letter == "Z":
            east = round(((local - _EPOCH).total_seconds() - value.ms / 1000) / 60)
            hours, minutes = divmod(abs(east), 60)
            return f"{'-' if east < 0 else '+'}{hours:02}{':' * (width == 1)}{minutes:02}"
        number = local.timetuple().tm_yday if token.startswith("DDD") else numbers[letter]
        if token.endswith("o"):
            endings = {} if number // 10 % 10 == 1 else {1: "st", 2: "nd", 3: "rd"}
            return f"{number}{endings.get(number % 10, 'th')}"
        if token.startswith(("MMM", "dd")):
            name = MONTHS[number - 1].title() if letter == "M" else _WEEKDAYS[number]
            return name if width == 4 else name[:width]
        if token.startswith("DDD"):
            return str(number).zfill(3 if width == 4 else 1)
        return str(number % 100 if width == 2 else number).zfill(width)

    return _TOKEN.sub(spelt, layout)
