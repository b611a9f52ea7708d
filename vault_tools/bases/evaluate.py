"""Works out an expression's value for one file, within limits."""

import math
import operator
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from inspect import CO_VARARGS
from typing import Any

from vault_tools.bases import functions
from vault_tools.bases.dates import DATE_FIELDS, DURATION_FIELDS, Date, Duration, parse_duration
from vault_tools.bases.files import FILE_FIELDS, Files, find_key
from vault_tools.bases.functions import ANY, GLOBAL_NAMES, GLOBALS, LOOPS, METHOD_NAMES, METHODS
from vault_tools.bases.patterns import compiled
from vault_tools.bases.syntax import ExpressionError, Node, parse
from vault_tools.bases.values import (
    Failure,
    File,
    Link,
    Regex,
    TooSlow,
    Value,
    comparable,
    equals,
    is_truthy,
    parse_number,
    require_short,
    to_text,
    type_name,
)
from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.wording import choose_from

# A step takes about a microsecond: an item of a list, or ten characters.
MAX_STEPS = 1_000_000
MAX_QUERY_STEPS, MORE_FOR_EACH_FILE = 5_000_000, 1000
STEPS_OF_A_CELL = 5
MAX_FORMULA_DEPTH = 50
MAX_LIST_DEPTH = 100
# An expression that was too slow in this many rows is not tried in the rest.
_MOST_SLOW_ROWS = 3
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FIELDS = {File: tuple(FILE_FIELDS), Date: DATE_FIELDS, Duration: DURATION_FIELDS}
_WEIGHTLESS = frozenset((type(None), bool, float, File, Date, Duration))
NO_OBJECTS = "Obsidian does not read an object in braces, and gives null for the whole expression"


class Evaluator:
    """For one query. `path` is the row that is being worked out."""

    def __init__(
        self, files: Files, now: Date, formulas: Mapping[str, str], this: str | None, rows: int
    ) -> None:
        self.files = files
        self.now = now
        self.path = ""
        self._formulas = formulas
        self._this = this
        self._variables: dict[str, Value] = {}
        self._known: dict[tuple[str, str], Value] = {}
        self._trees: dict[str, Node | ExpressionError] = {}
        self._open: list[tuple[str, str]] = []
        self._steps = 0
        self._query_limit = self._query_steps = MAX_QUERY_STEPS + MORE_FOR_EACH_FILE * rows
        self._slow: dict[int, list[TooSlow]] = {}

    def value(self, node: Node, path: str, **variables: Value) -> Value:
        """A `Failure` is given back, not raised."""
        if self._slow and len(slow := self._slow.get(id(node), [])) >= _MOST_SLOW_ROWS:
            return slow[-1]
        self.path, self._variables, self._steps = path, variables, MAX_STEPS
        try:
            result = self._evaluate(node)
            if type(result) not in _WEIGHTLESS:
                self.weigh(result)
        except Failure as failure:
            result = failure.with_traceback(None)
            if isinstance(failure, TooSlow):
                self._slow.setdefault(id(node), []).append(failure)
        except RecursionError:
            result = Failure("The value or its formulas are nested too deeply")
        except (OverflowError, ValueError):
            result = Failure("A date or number is out of range")
        self.charge(STEPS_OF_A_CELL + MAX_STEPS - (self._steps if self._steps > 0 else 0))
        return result

    def charge(self, steps: int) -> None:
        """To the query as a whole."""
        self._query_steps -= steps
        if self._query_steps < 0:
            raise VaultError(
                f"the query passes its limit of {self._query_limit:,} steps; "
                "filter first, or simplify its formulas"
            )

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooSlow(f"The value passes the limit of {MAX_STEPS:,} steps; simplify it")

    def weigh(self, value: Value, depth: int = 0) -> int:
        """Spends a value's size, so that nothing can grow past what may be printed."""
        before = self._steps
        if isinstance(value, list):
            if depth > MAX_LIST_DEPTH:
                raise Failure(f"Lists are nested deeper than the limit of {MAX_LIST_DEPTH}")
            self._steps -= len(value)
            for item in value:
                if type(item) is str:  # By far the commonest, and not worth a call.
                    self._steps -= len(item) // 10
                elif type(item) not in _WEIGHTLESS:
                    self.weigh(item, depth + 1)
        elif isinstance(value, str):
            self._steps -= len(value) // 10
        elif isinstance(value, dict):
            self.weigh([*value.values()], depth)
        elif isinstance(value, Link):
            self._steps -= (len(value.written) + len(value.label or "")) // 100
        if self._steps < 0:
            self.spend(0)
        return before - self._steps

    def _evaluate(self, node: Node) -> Value:
        self._steps -= 2
        if self._steps < 0:
            self.spend(0)
        match node.kind:
            case "literal":
                return node.value
            case "name":
                return self._name(node.value)
            case "binary":
                return self._binary(node.value, node.parts[0], node.parts[1])
            case "member" | "index":
                return self._part(node)
            case "method":
                return self._method(node.value, self._evaluate(node.parts[0]), node.parts[1:])
            case "call":
                return self._call(node.value, node.parts)
            case "list":
                self.weigh(items := [self._evaluate(part) for part in node.parts])
                return items
            case "pattern":
                compiled(node.value)
                return Regex(node.value)
            case "unary" if node.value == "!":
                return not is_truthy(self._evaluate(node.parts[0]))
        return _arithmetic("*", self._evaluate(node.parts[0]), -1.0 if node.value == "-" else 1.0)

    def _name(self, name: str) -> Value:
        if name in self._variables:
            return self._variables[name]
        if name == "file":
            return File(self.path)
        if name == "this":
            return File(self._this) if self._this else None
        if name == "note":
            return self.files.properties(self.path)
        return self.files.property(self.path, name)

    def _part(self, node: Node) -> Value:
        subject = node.parts[0]
        key = node.value if node.kind == "member" else self._evaluate(node.parts[1])
        space = subject.value if subject.kind == "name" else None
        if space == "file" and node.value in FILE_FIELDS:
            return FILE_FIELDS[node.value](self.files, self.path)
        if space == "note":
            return self.files.property(self.path, to_text(key))
        if space == "formula":
            return self._formula(to_text(key), self.path)
        if subject.key_of("this") == "formula":
            return self._this and self._formula(to_text(key), self._this)
        if space == "this" and self._this and node.value != "file":
            if node.value == "note":
                return self.files.properties(self._this)
            return self.files.property(self._this, to_text(key))
        return self._field(self._evaluate(subject), key)

    def _field(self, subject: Value, key: Value) -> Value:
        if subject is None or key is None:
            return None
        if isinstance(subject, list | str) and isinstance(key, float):
            fits = key.is_integer() and -len(subject) <= key < len(subject)
            return subject[int(key)] if fits else None
        name = to_text(key)
        if isinstance(subject, dict):
            return subject.get(find_key(subject, name))
        fields = ("length",) if isinstance(subject, list | str) else _FIELDS.get(type(subject), ())
        if name not in fields:
            raise _unknown("", name, fields, f" on type {type_name(subject)}")
        if isinstance(subject, File):
            return FILE_FIELDS[name](self.files, subject.path)
        if isinstance(subject, Date | Duration):
            return subject.field(name)
        self.spend(len(subject) // 100)
        is_list = isinstance(subject, list)
        return float(len(subject) if is_list else len(functions.utf16(subject)) // 2)

    def _formula(self, name: str, path: str) -> Value:
        key = name, path
        if key in self._known:
            return self._known[key]
        if name not in self._formulas:
            raise Failure(f'Cannot find formula "{name}"; {choose_from(name, self._formulas)}')
        if key in self._open:
            ring = [each for each, _ in self._open[self._open.index(key) :]]
            raise Failure(f"The formulas form a cycle: {' -> '.join((*ring, name))}")
        if len(self._open) >= MAX_FORMULA_DEPTH:
            raise Failure(f"Formulas are nested deeper than the limit of {MAX_FORMULA_DEPTH}")
        if isinstance(tree := self._tree(self._formulas[name]), ExpressionError):
            raise Failure(f'In the formula "{name}": {str(tree).splitlines()[0]}')
        outer = self.path, self._variables
        self.path, self._variables = path, {}
        self._open.append(key)
        try:
            self._known[key] = self._evaluate(tree)
        finally:
            self._open.pop()
            self.path, self._variables = outer
        return self._known[key]

    def _tree(self, source: str) -> Node | ExpressionError:
        if source not in self._trees:
            self.spend(20 * min(len(source), MAX_QUERY_CHARS))
            try:
                self._trees[source] = runnable(parse(source.strip() or "null"))
            except ExpressionError as error:
                self._trees[source] = error
        return self._trees[source]

    def _call(self, name: str, parts: tuple[Node, ...]) -> Value:
        if name == "if":
            _require_count(name, len(parts), 2, 3)
            chosen = parts[1:2] if is_truthy(self._evaluate(parts[0])) else parts[2:]
            return self._evaluate(chosen[0]) if chosen else None
        if name not in GLOBALS:
            raise _unknown("function ", name, GLOBAL_NAMES)
        return self._apply(name, GLOBALS[name], [], parts)

    def _method(self, name: str, subject: Value, parts: tuple[Node, ...]) -> Value:
        if name in LOOPS and isinstance(subject, list):
            return self._loop(name, subject, parts)
        kind = type_name(subject)
        function = METHODS.get(kind, ANY).get(name) or ANY.get(name)
        if function is None and isinstance(subject, Link | Date) and name in METHODS["String"]:
            function = METHODS["String"][name]
            subject = subject.written if isinstance(subject, Link) else str(subject)
        if function:
            return self._apply(name, function, [subject], parts)
        if subject is None and name in METHOD_NAMES:
            return None
        known = METHOD_NAMES if subject is None else frozenset((*METHODS.get(kind, ()), *ANY))
        raise _unknown("function ", name, known, f" on type {kind}")

    def _apply(
        self, name: str, function: functions.Function, subject: list[Value], parts: tuple[Node, ...]
    ) -> Value:
        least, most = _counts(function, len(subject))
        _require_count(name, len(parts), least, most)
        arguments = subject + [self._evaluate(part) for part in parts]
        self.weigh(arguments)
        result = function(self, *arguments)
        if type(result) not in _WEIGHTLESS:
            require_short(len(result) if isinstance(result, str) else 0)
            self.weigh(result)
        return result

    def _loop(self, name: str, items: list[Value], parts: tuple[Node, ...]) -> Value:
        _require_count(name, len(parts), 1, 2 if name == "reduce" else 1)
        result: Value = [] if name != "reduce" else self._evaluate(parts[1]) if parts[1:] else None
        outer = self._variables
        inner = self._variables = dict(outer)
        for index, item in enumerate(items):
            inner["value"], inner["index"] = item, float(index)
            if name == "reduce":
                inner["acc"] = result
                result = self._evaluate(parts[0])
            elif name == "map":
                result.append(self._evaluate(parts[0]))
                self.weigh(result[-1])
            elif is_truthy(self._evaluate(parts[0])):
                result.append(item)
        self._variables = outer
        return result

    def _binary(self, sign: str, first: Node, second: Node) -> Value:
        left = self._evaluate(first)
        if sign in ("&&", "||"):
            decided = is_truthy(left) == (sign == "||")
            return sign == "||" if decided else is_truthy(self._evaluate(second))
        right = self._evaluate(second)
        for side in (left, right):
            if type(side) is str:
                self._steps -= len(side) // 10
            elif type(side) not in _WEIGHTLESS:
                self.weigh(side)
        if sign in ("==", "!="):
            return equals(left, right) == (sign == "==")
        if sign in _ORDERS:
            pair = comparable(left, right)
            return pair is not None and _ORDERS[sign](*pair)
        return _arithmetic(sign, left, right)


def _arithmetic(sign: str, left: Any, right: Any) -> Value:
    direction = {"+": 1, "-": -1}.get(sign)
    has_text = isinstance(left, str) or isinstance(right, str)
    may_be_time = isinstance(left, Date | Duration | None)
    if sign == "+" and has_text and not (may_be_time and parse_duration(right)):
        require_short(len(text := to_text(left) + to_text(right)))
        return text
    match left, right:
        case (None, _) | (_, None):
            return None
        case Date(), Date() if sign == "-":
            return Duration(elapsed=left.ms - right.ms)
        case Date() | Duration(), Duration() | str() if direction:
            return left.plus(functions.to_duration(right).times(direction))
        case Date(), float() if direction:
            return left.plus(Duration(elapsed=right * direction))
        case Duration(), Date() if sign == "+":
            return right.plus(left)
        case Duration(), float() if sign in "*/":
            return left.times(right if sign == "*" else _divided(1, right))
        case Duration(), Duration() if sign == "/":
            return _divided(left.ms, right.ms)
        case list(), list() if sign == "+":
            return left + right
    a, b = (parse_number(side) if isinstance(side, str) else side for side in (left, right))
    if not (isinstance(a, float | bool) and isinstance(b, float | bool)):
        hint = "; put the duration on the left" if isinstance(right, Duration) else ""
        raise Failure(f"Cannot use {sign} between {type_name(left)} and {type_name(right)}{hint}")
    if direction:
        return float(a + direction * b)
    if sign == "%":
        return math.fmod(a, b) if b and math.isfinite(a) else math.nan
    return float(a * b) if sign == "*" else _divided(a, b)


def _divided(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


@cache
def _counts(function: functions.Function, subjects: int) -> tuple[int, float]:
    """The least and most arguments after the row and the subject."""
    code = function.__code__
    named = code.co_argcount - 1 - subjects
    most = math.inf if code.co_flags & CO_VARARGS else named
    return named - len(function.__defaults__ or ()), most


def _require_count(name: str, given: int, least: int, most: float) -> None:
    if not least <= given <= most:
        more = "" if least == most else " or more" if most == math.inf else f" to {most}"
        raise Failure(f"{name}() takes {least}{more} arguments, not {given}")


def _unknown(what: str, name: str, known: Collection[str], where: str = "") -> Failure:
    return Failure(f'Cannot find {what}"{name[:60]}"{where}{functions.did_you_mean(name, known)}')


def runnable(tree: Node) -> Node:
    """See `NO_OBJECTS`."""
    return Node("literal", None) if any(node.kind == "object" for node in tree.walk()) else tree


def mistakes(tree: Node, formulas: Collection[str]) -> Iterator[tuple[str, Node, str, str | None]]:
    """What is wrong whatever the row: the rule, the place, a message and a hint."""
    for node in tree.walk():
        if node.kind in ("call", "method"):
            known = GLOBAL_NAMES if node.kind == "call" else METHOD_NAMES
            if node.value not in known:
                hint = functions.did_you_mean(node.value, known)[2:] or None
                if node.value in METHOD_NAMES:
                    hint = f"call it on a value, as in x.{node.value}(...)"
                yield "unknown-function", node, f'no function "{node.value}"', hint
        elif (name := node.key_of("formula")) is not None and name not in formulas:
            yield "unknown-formula", node, f'no formula "{name}"', choose_from(name, formulas)
        elif node.kind == "object":
            yield "invalid-base", node, NO_OBJECTS, "keep the object in a property"
        elif node.kind == "pattern":
            try:
                compiled(node.value)
            except Failure as failure:
                yield "invalid-base", node, str(failure), None
