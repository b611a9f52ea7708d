"""What a query gives, and its forms as text, CSV and Markdown."""

import io
import math
import re
from collections.abc import Sequence
from itertools import islice
from types import NoneType
from typing import Any, NamedTuple, Self
from unicodedata import combining, east_asian_width

from vault_tools.bases.values import Failure, File, Image, Link, Value, to_text
from vault_tools.core.findings import Finding, Severity
from vault_tools.core.paths import title_of, without_md
from vault_tools.core.wording import count, one_line

_WIDEST_CELL = 80
_RUNS_IN_SHEETS = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_UNLINKABLE = re.compile(r"[\[\]|\\`\x00-\x1f]|%%|<[%!]")


class Linked(str):
    """A value that is text in JSON, and a link in Markdown and on a page."""

    __slots__ = ("destination", "label", "target")
    target: str | None  # the file's path, if there is one
    destination: str  # a URL, or what stands in a wikilink
    label: str

    def __new__(cls, text: str, target: str | None = None, label: str = "", to: str = "") -> Self:
        linked = str.__new__(cls, text)
        linked.target, linked.destination, linked.label = target, to or text, label or text
        return linked


def plain(value: Value) -> Any:
    """As the app's values are in JSON."""
    if type(value) in (str, bool, NoneType):
        return value
    match value:
        case float():
            if not math.isfinite(value):
                return None
            return int(value) if value.is_integer() and abs(value) < 1e21 else value
        case list():
            return [*map(plain, value)]
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case Link(written, label, target):
            return Linked(written, target, label or "")
        case File(path):
            return Linked(path, path, title_of(path))
        case Failure():
            return {"error": str(value)}
    return Linked(str(value)) if isinstance(value, Image) else to_text(value)


class QueryRow(NamedTuple):
    """One file's `values`, in the order of the columns. One that failed is `{"error": ...}`."""

    path: str
    values: list[Any]


class QuerySummary(NamedTuple):
    """One summary of a column, such as its sum, by `name`."""

    column: str
    name: str
    value: Any


class QueryGroup(NamedTuple):
    """The rows that share a `key`: the next `size` of the result's rows."""

    key: Any
    size: int
    summaries: list[QuerySummary]


class QueryResult(NamedTuple):
    """The table that a query gives. `labels` name the columns, and `total` ignores the limit."""

    columns: list[str]
    rows: list[QueryRow]
    total: int
    labels: list[str]
    view: str
    group_by: str | None
    groups: list[QueryGroup]
    summaries: list[QuerySummary]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The result as `query --format json` prints it."""
        groups = [{**g._asdict(), "summaries": _dicts(g.summaries)} for g in self.groups]
        nested = {"rows": _dicts(self.rows), "groups": groups, "summaries": _dicts(self.summaries)}
        return {**self._asdict(), **nested}

    def to_findings(self, name: str, severity: Severity) -> list[Finding]:
        """Each row as a finding in its file, which says that the query of that `name` lists it."""
        findings = []
        for path, values in self.rows:
            cells = ", ".join(map("{}: {}".format, self.labels, _cells(values)))
            findings.append(Finding("query", severity, path, 1, 1, f"a row of {name} ({cells})"))
        return findings

    def to_text(self) -> str:
        """The result as an aligned table, with long cells cut."""
        parts = [(group, [_cells(row.values) for row in rows]) for group, rows in parts_of(self)]
        header = _cells(self.labels)
        every = [header, *(row for _, rows in parts for row in rows)]
        widths = [max(map(_width, column)) for column in zip(*every, strict=True)]

        def aligned(row: list[str]) -> str:
            return "  ".join(map(_padded, row, widths)).rstrip()

        lines = [aligned(header), aligned(["-" * width for width in widths])]
        for group, rows in parts:
            if group:
                lines += ["", f"{self.group_by}: {_cells([group.key])[0] or 'None'} ({group.size})"]
            lines += map(aligned, rows)
            lines += (f"{name}: {_text(value)}" for name, value in summed(self, group))
        lines += ["", *(f"{name}: {_text(value)}" for name, value in summed(self, self))]
        shown = f"{len(self.rows):,} of " if len(self.rows) < self.total else ""
        return "\n".join([*lines, shown + count(self.total, "row")]) + "\n"

    def to_csv(self) -> str:
        """The rows as CSV. With groups, the first column holds the group."""
        import csv

        writer = csv.writer(output := io.StringIO())
        writer.writerow(map(_sheet_cell, [self.group_by] * bool(self.group_by) + [*self.labels]))
        for group, rows in parts_of(self):
            keys = [group.key] if group else []
            writer.writerows(map(_sheet_cell, keys + row.values) for row in rows)
        return output.getvalue()

    def to_markdown(self) -> str:
        """A Markdown table for each group. Links are live, and all other text is inert."""
        from vault_tools.markdown.elements import format_table

        def summaries(owner: QueryGroup | QueryResult | None) -> str:
            return "\n".join(f"- {_markdown(n)}: {_markdown(v)}" for n, v in summed(self, owner))

        blocks, header = [], [*map(_markdown, self.labels)]
        for group, rows in parts_of(self):
            if group:
                blocks.append(f"### {_markdown(self.group_by)}: {_markdown(group.key) or 'None'}")
            cells = ([*map(_markdown, row.values)] for row in rows)
            blocks += format_table(header, cells).rstrip("\n"), summaries(group)
        overall = summaries(self)
        blocks += ["### All groups", overall] if self.groups and overall else [overall]
        return "\n\n".join(filter(None, blocks)) + "\n"


def parts_of(result: QueryResult) -> Sequence[tuple[QueryGroup | None, list[QueryRow]]]:
    """Each group with its rows, or else all the rows with no group."""
    if not result.groups:
        return [(None, result.rows)]
    rows = iter(result.rows)
    return [(group, [*islice(rows, group.size)]) for group in result.groups]


def summed(result: QueryResult, part: QueryGroup | QueryResult | None) -> list[tuple[str, Any]]:
    """The caption and value of each summary of a group, or of the whole result."""
    labels = dict(zip(result.columns, result.labels, strict=True))
    summaries = part.summaries if part else []
    return [(f"{name} of {labels.get(column, column)}", value) for column, name, value in summaries]


def _dicts(records: list[Any]) -> list[dict[str, Any]]:
    return [record._asdict() for record in records]


def _cells(values: list[Any]) -> list[str]:
    return [one_line(_text(value), _WIDEST_CELL) for value in values]


def _width(text: str) -> int:
    """In a terminal's cells."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(c) in "WF") - bool(combining(c)) for c in text)


def _padded(text: str, width: int) -> str:
    return text.ljust(width) if text.isascii() else text + " " * (width - _width(text))


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case Linked():
            return value.label
        case bool():
            return str(value).lower()
        case list():
            return ", ".join(map(_text, value))
        case dict():
            return ", ".join(f"{key}: {_text(item)}" for key, item in value.items())
    return str(value)


def _sheet_cell(value: Any) -> str:
    text = _text(value)
    return f"'{text}" if _RUNS_IN_SHEETS.match(text) and type(value) not in (int, float) else text


def _markdown(value: Any) -> str:
    from vault_tools.links.formatter import encode_destination
    from vault_tools.markdown.escaping import escape_inline, escape_label

    if isinstance(value, list):
        return ", ".join(map(_markdown, value))
    if isinstance(value, Linked):
        label, destination = escape_label(value.label), value.destination
        if destination.lower().startswith(("http://", "https://", "mailto:")):
            return f"[{label}]({encode_destination(destination).replace('%25', '%')})"
        if value.target:
            destination = without_md(value.target) + "".join(destination.partition("#")[1:])
        if destination and "://" not in destination and not _UNLINKABLE.search(destination):
            return f"[[{destination}]]" if label == destination else f"[[{destination}|{label}]]"
    return escape_inline(_text(value))
