"""Runs a view of a base: filter, sort, limit, group and summarise."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator
from datetime import datetime
from itertools import starmap
from typing import Any, NamedTuple

from vault_tools.bases.dates import Date
from vault_tools.bases.evaluate import NO_OBJECTS, STEPS_OF_A_CELL, Evaluator, mistakes, runnable
from vault_tools.bases.files import Files
from vault_tools.bases.model import Base, BaseView, Group
from vault_tools.bases.narrowing import candidates
from vault_tools.bases.results import Linked, QueryGroup, QueryResult, QueryRow, QuerySummary
from vault_tools.bases.syntax import ExpressionError, Node, parse, split_id
from vault_tools.bases.values import (
    Failure,
    File,
    Image,
    Link,
    Value,
    identity,
    is_empty,
    is_truthy,
    sort_key,
    to_text,
)
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import PathLike, is_note, title_of
from vault_tools.core.wording import choose_from, count
from vault_tools.index.view import View

SUMMARIES = {
    "Average": "values.mean()",
    "Min": "values.min()",
    "Max": "values.max()",
    "Sum": "values.sum()",
    "Range": "if(values.max() == null, "
    "values.latest() - values.earliest(), values.max() - values.min())",
    "Median": "values.median()",
    "Stddev": "values.stddev()",
    "Earliest": "values.earliest()",
    "Latest": "values.latest()",
    "Checked": 'values.filter(value.isType("boolean") && value).length',
    "Unchecked": 'values.filter(value.isType("boolean") && !value).length',
    "Empty": "values.filter(value.isEmpty()).length",
    "Filled": "values.filter(!value.isEmpty()).length",
    "Unique": "values.filter(!value.isEmpty()).unique().length",
}
_DIRECTION = re.compile(r"(?is)(.*):\s*(asc|desc)\s*")


class Request(NamedTuple):
    """What a caller adds to a view, or puts in the place of what it says."""

    where: list[str]
    select: list[str]
    sort: list[str]
    group_by: list[str]  # one at most
    limit: int | None
    this: str | None  # a file's path
    among: list[str] | None = None  # the only files that may be rows


class _Column(NamedTuple):
    name: str
    tree: Node
    descending: bool = False


def _column(name: str, descending: bool = False) -> _Column:
    """As a view names it."""
    space, key = split_id(name)
    return _Column(name, Node("member", key, (Node("name", space),)), descending)


class _Filter(NamedTuple):
    joiner: str
    members: "list[_Filter | _Column]"


def expressions(given: object) -> list[str]:
    """One, several or none."""
    if given is None:
        return []
    items = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(item, str) for item in items):
        raise VaultError(f"an expression is text, and {given!r:.60} is not; put it in quotes")
    return [*map(str, items)]


def run_query(view: View, now: datetime, address: PathLike | None, request: Request) -> QueryResult:
    """Under the view's lock."""
    if address is None:
        return QueryRun(view, now, None, Base(), BaseView(), request).result()
    from vault_tools.bases.definition import open_view  # It loads the YAML parser.

    return QueryRun(view, now, *open_view(view, str(address)), request).result()


class QueryRun:
    def __init__(
        self,
        view: View,
        now: datetime,
        path: str | None,
        base: Base,
        shown: BaseView,
        request: Request,
        files: Files | None = None,
    ) -> None:
        self._path, self._base, self._shown, self._request = path, base, shown, request
        self._warnings: dict[str, None] = {}
        self._failed: dict[str, list[tuple[str, Failure]]] = {}
        own = [self._filter(base.filters), self._filter(shown.filters)]
        self._filters = _joined("and", [*own, *map(self._typed, request.where)])
        selected = [self._typed(text, may_fail=True) for text in request.select]
        self._columns = selected or [*map(_column, shown.columns or ("file.name",))]
        self._sort = [*map(self._typed_order, request.sort)] or [*starmap(_column, shown.sort)]
        self._group = _column(*shown.group_by) if shown.group_by else None
        if request.group_by:
            self._group = self._typed_order(request.group_by[0])
        this = request.this or path
        paths = request.among or candidates(view, _required(self._filters), this)
        self._paths = paths if path else [*filter(is_note, paths)]
        moment = Date.at(now.timestamp() * 1000)
        self._evaluator = Evaluator(files or Files(view), moment, base.formulas, this, len(paths))

    def _typed(self, text: str, *, may_fail: bool = False) -> _Column:
        """A column with an unknown name shows that in its cells. A filter could only show less."""
        tree = parse(text)
        for _, node, message, hint in mistakes(tree, self._base.formulas):
            if not may_fail:
                raise ExpressionError(text, node.start, message, hint)
            if message == NO_OBJECTS:
                self._warnings[message] = None
        return _Column(text, runnable(tree))

    def _typed_order(self, text: str) -> _Column:
        directed = _DIRECTION.fullmatch(text)
        column = self._typed(directed[1] if directed else text)
        return column._replace(descending=bool(directed and directed[2].lower() == "desc"))

    def _filter(self, test: Group | str) -> _Filter | _Column:
        if isinstance(test, Group):
            return _joined(test.joiner, map(self._filter, test.members))
        try:
            tree = parse(test)
        except ExpressionError as error:
            raise VaultError(f"in a filter of {self._path}: {error}") from None
        if runnable(tree) is not tree:
            self._warnings[NO_OBJECTS] = None
        return _Column(test, runnable(tree))

    def _holds(self, test: _Filter | _Column, path: str) -> bool | None:
        """None if it failed, which `not` does not turn into a match."""
        if isinstance(test, _Column):
            value = self._value(test, path)
            return None if isinstance(value, Failure) else is_truthy(value)
        decisive, failed = test.joiner != "and", False
        for member in test.members:
            holds = self._holds(member, path)
            if holds is decisive:
                return test.joiner == "or"
            failed |= holds is None
        return None if failed else test.joiner != "or" or not test.members

    def _value(self, column: _Column, path: str) -> Value:
        """For a filter, sort or group, whose failures no cell would show."""
        value = self._evaluator.value(column.tree, path)
        if isinstance(value, Failure):
            self._failed.setdefault(column.name, []).append((path, value))
        return value

    def rows(self) -> tuple[list[str], int]:
        """The files that the view shows, in order, and their number before the limit."""
        paths = [path for path in self._paths if self._holds(self._filters, path)]
        total = len(paths)
        for column in reversed(self._sort):
            paths = _sorted({path: self._value(column, path) for path in paths}, column.descending)
        limit = self._shown.limit if self._request.limit is None else self._request.limit
        return paths[:limit], total

    def result(self) -> QueryResult:
        paths, total = self.rows()
        groups = self._groups(paths)
        if groups:
            paths = [path for _, members in groups for path in members]
        cells = (self._cells(column, paths) for column in self._columns)
        rows = [*map(QueryRow, paths, map(list, zip(*cells, strict=True)))]
        return QueryResult(
            [column.name for column in self._columns],
            rows,
            total,
            [*map(self._label, self._columns)],
            self._shown.name,
            self._group and self._label(self._group),
            [QueryGroup(_plain(key), len(part), self._summaries(part)) for key, part in groups],
            self._summaries(paths),
            [*self._warnings, *starmap(_failure_warning, self._failed.items())],
        )

    def _cells(self, column: _Column, paths: list[str]) -> list[Any]:
        if column.tree.key_of("file") == "name":
            self._evaluator.charge(STEPS_OF_A_CELL * len(paths))
            return [_linked(name := title_of(path), path, path, name) for path in paths]
        return [_plain(self._evaluator.value(column.tree, path)) for path in paths]

    def _label(self, column: _Column) -> str:
        space, key = split_id(column.name)
        labels = self._base.labels
        label = labels.get(f"{space}.{key}") or (labels.get(key) if space == "note" else None)
        return label or (key if self._path and space != "file" else column.name)

    def _groups(self, paths: list[str]) -> list[tuple[Value, list[str]]]:
        if self._group is None:
            return []
        keys: dict[Hashable, Value] = {}
        members: dict[Hashable, list[str]] = {}
        for path in paths:
            key = self._value(self._group, path)
            key = None if is_empty(key) else key
            keys.setdefault(same := _group_identity(key), key)
            members.setdefault(same, []).append(path)
        return [(keys[same], members[same]) for same in _sorted(keys, self._group.descending)]

    def _summaries(self, paths: list[str]) -> list[QuerySummary]:
        shown = {split_id(column.name): column for column in self._columns}
        summaries = []
        for name, summary in self._shown.summaries.items():
            column = shown.get(split_id(name))
            if summary and (column or not self._request.select):
                column = column or _column(name)
                cells = (self._evaluator.value(column.tree, path) for path in paths)
                values = [None if isinstance(cell, Failure) else cell for cell in cells]
                value = _plain(self._summary(summary, values))
                summaries.append(QuerySummary(column.name, summary, value))
        return summaries

    def _summary(self, name: str, values: list[Value]) -> Value:
        formulas = SUMMARIES | self._base.summaries
        if (source := formulas.get(name) or SUMMARIES.get(name.title())) is None:
            return Failure(f'Cannot find summary "{name}"; {choose_from(name, formulas)}')
        try:
            return self._evaluator.value(runnable(parse(source)), self._path or "", values=values)
        except ExpressionError as error:
            return Failure(str(error).splitlines()[0])


def _failure_warning(name: str, failed: list[tuple[str, Failure]]) -> str:
    path, failure = failed[0]
    return f"`{name[:80]}` failed for {count(len(failed), 'file')}, such as {path}: {failure}"


def _joined(joiner: str, tests: Iterable[_Filter | _Column]) -> _Filter | _Column:
    """One test of several. Groups that add nothing go, as each costs a call for every file."""
    members = [test for test in tests if isinstance(test, _Column) or test.members]
    return members[0] if len(members) == 1 and joiner != "not" else _Filter(joiner, members)


def _required(test: _Filter | _Column) -> Iterator[Node]:
    """Expressions that hold for every row."""
    if isinstance(test, _Column):
        yield test.tree
    elif test.joiner == "and":
        for member in test.members:
            yield from _required(member)


def _sorted(values: dict[Any, Value], descending: bool) -> list[Any]:
    """The keys by their values. Empty and failed ones are last in either direction."""
    last = {key: None for key, v in values.items() if is_empty(v) or isinstance(v, Failure)}
    filled = (key for key in values if key not in last)
    return [*sorted(filled, key=lambda key: sort_key(values[key]), reverse=descending), *last]


def _group_identity(value: Value) -> Hashable:
    if isinstance(value, list):
        return _group_identity(value[0]) if len(value) == 1 else (*map(_group_identity, value),)
    return value.identity if isinstance(value, Link) else identity(value)


def _linked(text: str, target: str | None, destination: str, label: str) -> Linked:
    linked = Linked(text)
    linked.target, linked.destination, linked.label = target, destination, label
    return linked


def _plain(value: Value) -> Any:
    """As the app's values are in JSON."""
    match value:
        case None | bool():
            return value
        case float():
            if not math.isfinite(value):
                return None
            return int(value) if value.is_integer() and abs(value) < 1e21 else value
        case list():
            return [*map(_plain, value)]
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case Link(written, label, target):
            return _linked(written, target, written, label or written)
        case File(path):
            return _linked(path, path, path, title_of(path))
        case Image():
            return _linked(value, None, str(value), str(value))
        case Failure():
            return {"error": str(value)}
    return to_text(value)
