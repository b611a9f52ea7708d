"""The rows of bases, as tables on the page."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from html import escape
from itertools import islice
from typing import Any

from vault_tools.bases.definition import Source, open_view, read_base, sources_in
from vault_tools.bases.model import Base, BaseView
from vault_tools.bases.query import QueryRun, Request
from vault_tools.bases.results import Linked, QueryGroup, QueryResult, QuerySummary
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import title_of
from vault_tools.core.wording import count
from vault_tools.index.view import View
from vault_tools.markdown.front_matter import InvalidYaml
from vault_tools.markdown.html import with_web_links
from vault_tools.markdown.note import Locator
from vault_tools.markdown.yaml_spans import Place, scalars
from vault_tools.views.selection import Selection
from vault_tools.views.withholding import without

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]+)?")
# Runs one table's query on a view, with or without a limit.
_Query = Callable[[View, int | None], QueryResult]


class Tables:
    """Gives each table a place at once, and its rows when all the notes have been read."""

    def __init__(
        self,
        selection: Selection,
        now: datetime,
        records: list[dict[str, Any]],
        link: Callable[[str | None, str, str], str],
    ) -> None:
        self._view, self._now, self._records, self._link = selection.view, now, records, link
        if selection.excluded:
            self._view = self._view.narrowed(without(selection.excluded))
        self._part: View | None = None  # keeps a formula from reading what `--around` leaves out
        if selection.centre is not None:
            self._part = self._view.narrowed(without({*selection.whole} - {*selection.graph}))
        self._open = cache(partial(open_view, self._view))
        self._wanted: dict[tuple[str, str], tuple[int, _Query]] = {}  # each with its record

    def embedded(self, path: str, name: str, this: str, label: str) -> str:
        try:
            return self._place(*self._open(f"{path}#{name}"), this, label)
        except VaultError as error:
            return f"{label} {_failure(error)}"

    def block(self, path: str, source: str) -> str:
        """A `base` code block shows its first view."""
        try:
            base = read_base(Source(source, 0))
        except InvalidYaml as error:
            return f'{_failure(error)}<pre tabindex="0">{escape(source)}</pre>'
        return self._place(path, base, base.views[0], path, "")

    def all_views(self, path: str, text: str) -> str:
        try:
            base = read_base(sources_in(path, text)[0])
        except InvalidYaml as error:
            return f'{_failure(error)}<pre tabindex="0">{escape(text)}</pre>'
        locate, lines = Locator(text), defaultdict[Place, list[int]](list)
        for scalar in scalars(text):
            lines[scalar.place[:2]] += (locate(scalar.start)[0], locate(scalar.end - 1)[0])
        return "".join(
            f'<h2 data-view="{escape(shown.name)}" data-lines="{lines["views", at]}">'
            f"{escape(shown.name or 'Table')}</h2>{self._place(path, base, shown, path, '')}"
            for at, shown in enumerate(base.views)
        )

    def _place(self, path: str, base: Base, shown: BaseView, this: str, label: str) -> str:
        def query(view: View, limit: int | None) -> QueryResult:
            request = Request([], [], [], [], limit, this)
            return QueryRun(view, self._now, path, base, shown, request).result()

        # Many notes may embed one view, and their rows differ only if it speaks of `this`.
        said = repr((base._replace(views=()), shown))
        key = said, this if "this" in said else ""
        if key not in self._wanted:
            self._wanted[key] = len(self._records), query
            self._records.append({})
        return f'<span class="embed base" data-record="{self._wanted[key][0]}">{label}</span>'

    def fill(self) -> None:
        for record, query in self._wanted.values():
            try:
                html = self._table(query)
            except VaultError as error:
                # The message may quote a value of any file.
                html = _failure(error if self._part is None else "its query failed")
            self._records[record] = {"html": html}

    def _table(self, query: _Query) -> str:
        result = whole = query(self._view, None)
        if self._part is not None:
            result = query(self._part, whole.total)
        given = {row.path for row in whole.rows}
        kept = given.intersection(row.path for row in result.rows)
        is_complete = len(kept) == len(given) == len(result.rows)
        labels = dict(zip(result.columns, result.labels, strict=True))
        # Each row leads to its note, also in a view that shows no names.
        needs_names = any(
            row.path not in (v.target for v in row.values if isinstance(v, Linked))
            for row in result.rows
        )
        heads = ["File"] * needs_names + result.labels

        def across(text: str) -> str:
            return f'<tr class="group"><td colspan="{len(heads)}">{text}</td></tr>'

        def summed(summaries: list[QuerySummary]) -> Iterator[str]:
            for column, name, value in summaries if is_complete else ():
                said = escape(f"{name} of {labels.get(column, column)}")
                yield across(f"{said}: {self._cell(value)}")

        lines = ["<tr>", *(f"<th>{escape(label)}</th>" for label in heads), "</tr>"]
        rows = iter(result.rows)
        groups: list[QueryGroup | None] = [*result.groups]
        for group in groups or [None]:
            in_group = islice(rows, group.size if group else None)
            members = [row for row in in_group if row.path in kept]
            if group and members:
                key = self._cell(group.key) or "None"
                lines.append(across(f"{escape(result.group_by or '')}: {key} ({len(members)})"))
            for row in members:
                cells = [self._link(row.path, row.path, title_of(row.path))] if needs_names else []
                cells += map(self._cell, row.values)
                lines += ["<tr>", *(f"<td>{cell}</td>" for cell in cells), "</tr>"]
            lines += summed(group.summaries if group else [])
        lines += summed(result.summaries)

        size = (f"{len(kept):,} of " if len(kept) < whole.total else "") + count(whole.total, "row")
        remarks = [size, *result.warnings]
        if left_out := len(given - kept):
            remarks.append(f"{left_out:,} left out: outside this part of the vault")
        table = f'<div class="wide" tabindex="0"><table>{"".join(lines)}</table></div>'
        return f'{table if kept else ""}<p class="quiet">{escape("; ".join(remarks))}</p>'

    def _cell(self, value: Any) -> str:
        match value:
            case None:
                return ""
            case Linked():
                return self._link(value.target, value.destination, value.label)
            case bool():
                return str(value).lower()
            case list():
                return listed(map(self._cell, value))
            case dict():
                return ", ".join(f"{escape(key)}: {self._cell(v)}" for key, v in value.items())
            case str() if _MOMENT.fullmatch(value):
                return f"<time>{value}</time>"
        return with_web_links(str(value))


def listed(values: Iterable[str]) -> str:
    """Each in a box of its own, since a value may hold a comma."""
    return " ".join(f'<span class="value">{value}</span>' for value in values if value)


def _failure(error: object) -> str:
    return f'<span class="broken">This base has no rows: {escape(str(error))}</span>'
