"""The rows of bases, as tables on the page."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from html import escape
from typing import Any

from vault_tools.bases.definition import Source, open_view, read_base, sources_in
from vault_tools.bases.files import Files
from vault_tools.bases.model import Base, BaseView
from vault_tools.bases.query import QueryRun, Request
from vault_tools.bases.results import Linked, QueryGroup, QueryResult, parts_of, plain, summed
from vault_tools.bases.values import File
from vault_tools.core.errors import VaultError
from vault_tools.core.wording import count
from vault_tools.index.view import View
from vault_tools.markdown.front_matter import InvalidYaml
from vault_tools.markdown.html import with_web_links
from vault_tools.markdown.note import Locator
from vault_tools.markdown.yaml_spans import Place, scalars
from vault_tools.views.selection import Selection
from vault_tools.views.withholding import without

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]+)?")
Record = dict[str, Any]


class Tables:
    """Adds each table to the page's `records`, and gives the element that will show it."""

    def __init__(
        self, selection: Selection, now: datetime, records: list[Record], link: Callable[..., str]
    ) -> None:
        self._view, self._now, self._records, self._link = selection.view, now, records, link
        if selection.excluded:
            self._view = self._view.narrowed(without(selection.excluded))
        self._part: View | None = None  # keeps a formula from reading what `--around` leaves out
        if selection.centre is not None:
            self._part = self._view.narrowed(without({*selection.whole} - {*selection.graph}))
        self._open = cache(partial(open_view, self._view))
        self._numbers: dict[tuple[str, str], int] = {}  # of the records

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
        # Many notes may embed one view, and their rows differ only if it speaks of `this`.
        said = repr((base._replace(views=()), shown))
        key = said, this if "this" in said else ""
        if key not in self._numbers:
            try:
                html = self._table(path, base, shown, this)
            except VaultError as error:
                # The message may quote a value of any file.
                html = _failure(error if self._part is None else "its query failed")
            self._numbers[key] = len(self._records)
            self._records.append({"html": html})
        return f'<span class="embed base" data-record="{self._numbers[key]}">{label}</span>'

    def _table(self, path: str, base: Base, shown: BaseView, this: str) -> str:
        def query(view: View, limit: int | None) -> QueryResult:
            request = Request(limit=limit, this=this)
            return QueryRun(Files(view), self._now, path, base, shown, request).result()

        whole = query(self._view, None)
        result = query(self._part, whole.total) if self._part else whole
        given = {row.path for row in whole.rows}
        kept = given.intersection(row.path for row in result.rows)
        is_complete = len(kept) == len(given) == len(result.rows)
        # Each row leads to its note, also in a view that shows no names.
        needs_names = any(
            row.path not in (v.target for v in row.values if isinstance(v, Linked))
            for row in result.rows
        )
        heads = ["File"] * needs_names + result.labels

        def across(text: str) -> str:
            return f'<tr class="group"><td colspan="{len(heads)}">{text}</td></tr>'

        def summaries(part: QueryGroup | QueryResult | None) -> list[str]:
            pairs = summed(result, part) if is_complete else []
            return [across(f"{escape(name)}: {self._cell(value)}") for name, value in pairs]

        lines = ["<tr>", *(f"<th>{escape(label)}</th>" for label in heads), "</tr>"]
        for group, rows in parts_of(result):
            members = [row for row in rows if row.path in kept]
            if group and members:
                key = self._cell(group.key) or "None"
                lines.append(across(f"{escape(result.group_by or '')}: {key} ({len(members)})"))
            for file, values in members:
                cells = [plain(File(file))] * needs_names + values
                lines += ["<tr>", *(f"<td>{self._cell(cell)}</td>" for cell in cells), "</tr>"]
            lines += summaries(group)
        lines += summaries(result)

        size = (f"{len(kept):,} of " if len(kept) < whole.total else "") + count(whole.total, "row")
        remarks = [size, *result.warnings]
        if left_out := len(given - kept):
            remarks.append(f"{left_out:,} left out: outside this part of the vault")
        table = f'<div class="wide" tabindex="0"><table>{"".join(lines)}</table></div>'
        return f'{table if kept else ""}<p class="quiet">{escape("; ".join(remarks))}</p>'

    def _cell(self, value: object) -> str:
        return value_html(value, self._text)

    def _text(self, text: str) -> str:
        if isinstance(text, Linked):
            return self._link(text)
        return f"<time>{text}</time>" if _MOMENT.fullmatch(text) else with_web_links(text)


def value_html(value: object, of_text: Callable[[str], str]) -> str:
    """A property or cell. Each item of a list has a box of its own, since it may hold a comma."""
    if isinstance(value, list):
        items = (value_html(item, of_text) for item in value)
        return " ".join(f'<span class="value">{item}</span>' for item in items if item)
    if isinstance(value, dict):
        return ", ".join(f"{escape(str(k))}: {value_html(v, of_text)}" for k, v in value.items())
    if isinstance(value, str):
        return of_text(value)
    return "" if value is None else escape(str(value).lower())


def _failure(error: object) -> str:
    return f'<span class="broken">This base has no rows: {escape(str(error))}</span>'
