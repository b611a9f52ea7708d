"""Runs a view of a base: filter, sort, limit, group and summarise."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import starmap
from typing import Any, NamedTuple

from vault_tools.bases.dates import Date
from vault_tools.bases.evaluate import NO_OBJECTS, STEPS_OF_A_CELL, Evaluator, mistakes, runnable
from vault_tools.bases.files import Files
from vault_tools.bases.model import JOINERS, Base, BaseView, Group
from vault_tools.bases.narrowing import candidates
from vault_tools.bases.results import Linked, QueryGroup, QueryResult, QueryRow, QuerySummary, plain
from vault_tools.bases.syntax import ExpressionError, Node, parse, split_id
from vault_tools.bases.values import Failure, Link, Value, identity, is_empty, is_truthy, sort_key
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

    where: Sequence[str] = ()
    select: Sequence[str] = ()
    sort: Sequence[str] = ()
    group_by: Sequence[str] = ()  # one at most
    limit: int | None = None
    this: str | None = None  # a file's path
    among: list[str] | None = None  # the only files that may be rows


class _Column(NamedTuple):
    name: str
    tree: Node
    descending: bool = False


def _column(name: str, descending: bool = False) -> _Column:
    """As a view names it."""
    space, key = split_id(name)
    return _Column(name, Node("member", key, (Node("name", space),)), descending)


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
        return QueryRun(Files(view), now, "", Base(), BaseView(), request).result()
    from vault_tools.bases.definition import open_view  # It loads the YAML parser.

    return QueryRun(Files(view), now, *open_view(view, str(address)), request).result()


class QueryRun:
    """Of the view `shown` of the base in the file at `path`, which is empty if there is none."""

    def __init__(
        self, files: Files, now: datetime, path: str, base: Base, shown: BaseView, request: Request
    ) -> None:
        self._path, self._base, self._shown, self._request = path, base, shown, request
        self._warnings: dict[str, None] = {}
        self._filters = Group("and", [base.filters, shown.filters])
        self._tests = {text: self._filter(text) for text in _members(self._filters, JOINERS)}
        self._tests |= {text: self._typed(text) for text in request.where}
        self._filters.members.extend(request.where)
        selected = [self._typed(text, may_fail=True) for text in request.select]
        self._columns = selected or [*map(_column, shown.columns or ("file.name",))]
        self._sort = [*map(self._typed_order, request.sort)] or [*starmap(_column, shown.sort)]
        self._group = _column(*shown.group_by) if shown.group_by else None
        if request.group_by:
            self._group = self._typed_order(request.group_by[0])
        this = request.this or path or None
        required = (self._tests[text].tree for text in _members(self._filters, ("and",)))
        paths = request.among or candidates(files, required, this)
        self._paths = paths if path else [*filter(is_note, paths)]
        moment = Date.at(now.timestamp() * 1000)
        self._evaluator = Evaluator(files, moment, base.formulas, this, len(paths))

    def _typed(self, text: str, *, may_fail: bool = False) -> _Column:
        """A column with an unknown name shows that in its cells. A filter could only show less."""
        tree = parse(text)
        for _, node, message, hint in () if may_fail else mistakes(tree, self._base.formulas):
            raise ExpressionError(text, node.start, message, hint)
        if runnable(tree) is not tree:
            self._warnings[NO_OBJECTS] = None
        return _Column(text, runnable(tree))

    def _typed_order(self, text: str) -> _Column:
        directed = _DIRECTION.fullmatch(text)
        column = self._typed(directed[1] if directed else text)
        return column._replace(descending=bool(directed and directed[2].lower() == "desc"))

    def _filter(self, text: str) -> _Column:
        try:
            return self._typed(text, may_fail=True)
        except ExpressionError as error:
            raise VaultError(f"in a filter of {self._path}: {error}") from None

    def _where(self, test: Group | str, holds: bool, paths: list[str]) -> list[str]:
        """The files for which a test `holds`, or does not. One for which it fails is in neither."""
        if isinstance(test, str):
            values = self._values(self._tests[test], paths).items()
            return [p for p, v in values if not isinstance(v, Failure) and is_truthy(v) == holds]
        each_holds = holds != (test.joiner == "not")
        if (test.joiner == "or") != holds:  # Every member must agree, and otherwise any one.
            for member in test.members:
                paths = self._where(member, each_holds, paths)
            return paths
        found: set[str] = set()
        for member in test.members:
            found.update(self._where(member, each_holds, [p for p in paths if p not in found]))
        return [path for path in paths if path in found]

    def _values(self, column: _Column, paths: list[str]) -> dict[str, Value]:
        """For a filter, sort or group, whose failures no cell would show."""
        values = {path: self._evaluator.value(column.tree, path) for path in paths}
        if failed := [pair for pair in values.items() if isinstance(pair[1], Failure)]:
            files, (path, failure) = count(len(failed), "file"), failed[0]
            warning = f"`{column.name[:80]}` failed for {files}, such as {path}: {failure}"
            self._warnings[warning] = None
        return values

    def rows(self) -> tuple[list[str], int]:
        """The files that the view shows, in order, and their number before the limit."""
        paths = self._where(self._filters, True, self._paths)
        for column in reversed(self._sort):
            paths = _sorted(self._values(column, paths), column.descending)
        limit = self._shown.limit if self._request.limit is None else self._request.limit
        return paths[:limit], len(paths)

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
            [QueryGroup(plain(key), len(part), self._summaries(part)) for key, part in groups],
            self._summaries(paths),
            [*self._warnings],
        )

    def _cells(self, column: _Column, paths: list[str]) -> Iterator[Any]:
        """Lazily, so that the cells of one row share the unpacking of its properties."""
        if column.tree.key_of("file") == "name":
            self._evaluator.charge(STEPS_OF_A_CELL * len(paths))
            return (Linked(title_of(path), path, "", path) for path in paths)
        return (plain(self._evaluator.value(column.tree, path)) for path in paths)

    def _label(self, column: _Column) -> str:
        space, key = split_id(column.name)
        labels = self._base.labels
        label = labels.get(f"{space}.{key}") or (labels.get(key) if space == "note" else None)
        return label or (key if self._path and space != "file" else column.name)

    def _groups(self, paths: list[str]) -> list[tuple[Value, list[str]]]:
        if self._group is None:
            return []
        groups: dict[Hashable, tuple[Value, list[str]]] = {}
        for path, value in self._values(self._group, paths).items():
            key = None if is_empty(value) else value
            groups.setdefault(_group_identity(key), (key, []))[1].append(path)
        keys = {same: key for same, (key, _) in groups.items()}
        return [groups[same] for same in _sorted(keys, self._group.descending)]

    def _summaries(self, paths: list[str]) -> list[QuerySummary]:
        shown = {split_id(column.name): column for column in self._columns}
        summaries = []
        for name, summary in self._shown.summaries.items():
            column = shown.get(split_id(name))
            if summary and (column or not self._request.select):
                column = column or _column(name)
                cells = (self._evaluator.value(column.tree, path) for path in paths)
                values = [None if isinstance(cell, Failure) else cell for cell in cells]
                value = plain(self._summary(summary, values))
                summaries.append(QuerySummary(column.name, summary, value))
        return summaries

    def _summary(self, name: str, values: list[Value]) -> Value:
        formulas = SUMMARIES | self._base.summaries
        if (source := formulas.get(name) or SUMMARIES.get(name.title())) is None:
            return Failure(f'Cannot find summary "{name}"; {choose_from(name, formulas)}')
        try:
            return self._evaluator.value(runnable(parse(source)), self._path, values=values)
        except ExpressionError as error:
            return Failure(str(error).splitlines()[0])


def _members(test: Group | str, joiners: tuple[str, ...]) -> Iterator[str]:
    """The expressions that only these joiners enclose. An `or` of one member joins nothing."""
    if isinstance(test, str):
        yield test
    elif test.joiner in joiners or (test.joiner == "or" and len(test.members) == 1):
        for member in test.members:
            yield from _members(member, joiners)


def _sorted(values: dict[Any, Value], descending: bool) -> list[Any]:
    """The keys by their values. Empty and failed ones are last in either direction."""
    last = {key: None for key, v in values.items() if is_empty(v) or isinstance(v, Failure)}
    filled = (key for key in values if key not in last)
    return [*sorted(filled, key=lambda key: sort_key(values[key]), reverse=descending), *last]


def _group_identity(value: Value) -> Hashable:
    if isinstance(value, list):
        return _group_identity(value[0]) if len(value) == 1 else (*map(_group_identity, value),)
    return value.identity if isinstance(value, Link) else identity(value)
