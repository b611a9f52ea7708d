"""A record's Markdown, declared once: a `Form` writes it, reads it and changes it in place."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from vault_tools.core.clock import format_time
from vault_tools.core.errors import VaultError
from vault_tools.core.validation import describe
from vault_tools.documents.body import Body, Shape
from vault_tools.documents.document import to_json
from vault_tools.documents.statements import split_time
from vault_tools.markdown import elements as md
from vault_tools.markdown.escaping import escape_inline, not_a_task, unescape_inline
from vault_tools.markdown.note import Problem
from vault_tools.markdown.splices import Splice

R = TypeVar("R")

_EMPTY = '""'
_UNSAFE_IN_CODE = re.compile(r"[`|\x7f-\x9f\u2028\u2029\ufeff]|(?<=[<%])%")
_REMARK = re.compile(r"[.,;!]?(?:\s+(?:[(\[]|[-–—]+\s|<-|←).*)?\Z|[.,;]\s+[^\d\s].*")
_YES = frozenset(("true", "yes", "pass", "passed", "success", "✓", "✔", "✅", "x"))
_NO = frozenset(("false", "no", "fail", "failed", "✗", "✘", "❌", ""))


class Codec(NamedTuple):
    """Writes a value as inline Markdown, and reads it back.

    `read` raises `ValueError` with what is wrong, or passes the text on for the record to refuse.
    """

    write: Callable[[Any], str]
    read: Callable[[str], Any]
    remark: Callable[[str], str] = lambda source: ""  # what follows the value, and outlasts it
    looks: str = "(?!)"  # a pattern by which the value is known under a wrong label


def _first_line(source: str) -> str:
    """A line that a person added under a short value is not part of it."""
    return source.partition("\n")[0].rstrip(" \t")


def _split_word(source: str) -> tuple[str, str]:
    """A number or keyword, and the full stop or remark after it."""
    line = _first_line(source)
    remark = _REMARK.search(line)
    return (line[: remark.start()], remark[0]) if remark else (line, "")


def _word(source: str) -> str:
    return unescape_inline(_split_word(source)[0].strip(" *`"))


def _read_number(source: str) -> str:
    word = _word(source)
    typed = re.fullmatch(r"(?=[.,]?\d)(\d{0,9})(?:[.,](\d{1,20}))? ?(%?)", word)
    if typed is None:
        return word
    number = f"{typed[1] or 0}.{typed[2] or 0}"
    return str(Decimal(number) / 100) if typed[3] else number


def _format_number(number: float) -> str:
    """Two decimals, or as many as it takes to lose nothing."""
    short = f"{number:.2f}"
    return short if float(short) == number and len(short) < 12 else repr(number)


def flag(yes: str, no: str) -> Codec:
    """Written with these words, and read in any of the usual ones."""

    def read(source: str) -> bool | str:
        word = _word(source).lower()
        return word in _YES if word in _YES or word in _NO else word

    return Codec(lambda value: yes if value else no, read, looks=f"{yes}|{no}")


def _read_time(source: str) -> object:
    moment = split_time(source)[0]
    if moment is None:
        raise ValueError(f"{source!r:.60} is not a time such as 2031-05-09T12:30")
    return moment


def _format_cell(text: str | None) -> str:
    if text is None:
        return ""
    return '&#34;"' if text == _EMPTY else escape_inline(text) or _EMPTY


def _read_cell(source: str) -> str | None:
    return "" if source == _EMPTY else unescape_inline(source) or None


def _format_json(value: object) -> str:
    return "`" + _UNSAFE_IN_CODE.sub(lambda m: f"\\u{ord(m[0]):04x}", to_json(value)) + "`"


def _read_data(source: str) -> Any:
    if len(source) > 2 and source[0] == source[-1] == "`":
        try:
            return json.loads(source[1:-1])
        except (ValueError, RecursionError):
            return source[1:-1]
    return _read_cell(source) or ""


TEXT = Codec(lambda value: escape_inline(str(value)), unescape_inline)
WORD = Codec(str, _word)
NAME = Codec(escape_inline, lambda source: unescape_inline(_first_line(source)))  # short text
NUMBER = Codec(_format_number, _read_number, lambda s: _split_word(s)[1], r"\d[.,]\d+|\d+ ?%")
FLAG = flag("true", "false")
TIME = Codec(format_time, _read_time, lambda source: split_time(source)[1])
CELL = Codec(_format_cell, _read_cell)  # nothing means None, so empty text is spelt out
JSON = Codec(_format_json, _read_data)
# Text as text, and anything else as JSON in code, so that `5` and "5" stay apart.
DATA = Codec(lambda value: (CELL if isinstance(value, str) else JSON).write(value), _read_data)
SHORT_DATA = Codec(DATA.write, lambda source: _read_data(_first_line(source)))


def _strict(codec: Codec, kind: type) -> Codec:
    """`codec`, but it reads a `kind` whatever the record does, and an empty value as None."""

    def read(source: str) -> Any:
        try:
            return _adapter(kind).validate_python(codec.read(source)) if source else None
        except ValidationError as error:
            raise ValueError(f"{error.errors()[0]['msg']} (got {source!r:.60})") from None

    return codec._replace(
        write=lambda value: "" if value is None else codec.write(value), read=read
    )


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
_CODECS = {
    str: TEXT,
    int: _strict(WORD._replace(remark=NUMBER.remark), int),
    float: _strict(NUMBER, float),
    bool: _strict(FLAG, bool),
    date: _strict(WORD._replace(remark=NUMBER.remark), date),
    datetime: _strict(TIME, datetime),
}


class Part:
    """One field of a `Form`.

    `key` names the field in the record; by default it is the label in snake case. A label that
    starts with `### ` is written as a subheading, and any other in bold.
    """

    def __init__(self, label: str, key: str | None = None) -> None:
        self.label = label
        self.key = key or re.sub(r"\W+", "_", label.lower()).strip("_")
        self.shape = Shape(titles=[label])

    def write(self, value: Any) -> str:
        """Return the Markdown for this field, with its label."""
        raise NotImplementedError

    def read(self, body: Body) -> Any:
        """Return this field's value from `body`, and report there what cannot be read."""
        raise NotImplementedError

    def titled(self, markdown: str) -> str:
        """Return `markdown` under this part's title, or nothing if it is empty."""
        title = self.label if self.label.startswith("#") else md.format_field(self.label, "")
        return f"{title}\n{markdown}" if markdown else ""


class Line(Part):
    """A field written as `**Label:** value`, or a column of `Rows`.

    `codec` is the value's type: str, int, float, bool, date or datetime. `key` names the field in
    the record, and is the label in snake case by default. An absent line reads as `default`.
    """

    def __init__(
        self, label: str, codec: Codec | type = str, key: str | None = None, default: Any = None
    ) -> None:
        super().__init__(label, key)
        if not isinstance(codec, Codec) and codec not in _CODECS:
            kinds = ", ".join(kind.__name__ for kind in _CODECS)
            raise VaultError(f'"{label}" cannot hold {codec!r}; give one of {kinds}')
        self.codec = codec if isinstance(codec, Codec) else _CODECS[codec]
        self.default = default
        if type(self) is Line:
            self.shape = Shape(lines=[label])

    def decode(self, source: str) -> Any:
        """Return the value that the text after the label spells, or raise `ValueError`."""
        return self.codec.read(source)

    def write(self, value: Any) -> str:
        """Return the line, with its label."""
        return md.format_field(self.label, self.codec.write(value))

    def read(self, body: Body) -> Any:
        """Return the value after the label, or the default if the line is absent."""
        field = body.field(self.label)
        if field is None:
            body.report_renamed(self.label, self.codec.looks)
            return self.default
        body.places[self.key,] = field.span
        return body.decode(self, field.value, field.span)


class _Titled(Line):
    """A part that is known by its title alone, as its lines have no labels."""

    def __init__(
        self,
        label: str,
        codec: Codec | type = str,
        key: str | None = None,
        default: Any = None,
        expected: Callable[[Body], bool] | None = None,
    ) -> None:
        super().__init__(label, codec, key, default)
        self._expected = expected

    def _report_lost(self, body: Body) -> None:
        expected = self._expected(body) if self._expected else None
        is_list = isinstance(self, Bullets)
        body.report_lost_title(self.label, self.codec.looks, expected, is_list=is_list)


class Bullets(_Titled):
    """A field written as a title and a bulleted list. It takes the arguments of `Line`.

    `codec` is the type of one item. If the title is gone, a list that stands in its place is
    reported. `expected` may say, from the `Body`, whether the record should have this field.
    """

    def write(self, value: Any) -> str:
        """Return the title and the list, or nothing if there are no items."""
        return self.titled(bullets(map(self.codec.write, value)))

    def read(self, body: Body) -> Any:
        """Return the value of each item under the title."""
        if not body.has(self.label):
            self._report_lost(body)
        found: list[Any] = []
        for item in body.plain_items(self.label):
            if (value := body.decode(self, body.own_text(item), item.span)) is not None:
                body.places[self.key, len(found)] = item.span
                found.append(value)
        return found


class Prose(_Titled):
    """A field written as a subheading and text. It takes the arguments of `Bullets`.

    All that stands under the subheading is read, apart from callouts and lines with a bold label.
    If the subheading is gone, text under another one in its place is reported.
    """

    def write(self, value: Any) -> str:
        """Return the subheading and the text."""
        title = self.label if self.label.startswith("#") else f"### {self.label}"
        return f"{title}\n{self.codec.write(value)}".rstrip("\n")

    def read(self, body: Body) -> Any:
        """Return the text under the subheading, or the default if that is absent."""
        under = body.under(self.label)
        if not body.has(self.label):
            self._report_lost(body)
            return self.default
        if body.strict:
            said: list[md.Element] = [
                each for each in under if not isinstance(each, md.Callout | md.Field)
            ]
            # A value may follow a bold remark with no blank line between.
            runs_on = [each for each in under if isinstance(each, md.Field) and "\n" in each.value]
            lost = runs_on or body.under(self.label, past_headings=True)[len(under) + 1 :]
            if lost and not said:
                title = self.label.strip("# ")
                body.report(lost[0].span, f'put the text of "{title}" right under it')
            under = said or under
        span = body.places[self.key,] = under[0].span if under else md.Span()
        if under:
            body.use(span)
        return body.decode(self, "\n\n".join(_as_source(each, body) for each in under), span)


class Rows(Part):
    """A field written as a table: a list of records, with a `Line` for each column.

    `key` names the field in the record. Any table that has the columns `known_by`, by default all
    of them, is read as part of it.
    """

    def __init__(self, label: str, key: str, *columns: Line, known_by: Sequence[str] = ()) -> None:
        super().__init__(label, key)
        self._columns, self._known_by = columns, known_by or [line.label for line in columns]

    def write(self, value: Any) -> str:
        """Return the title and the table, or nothing if there are no rows."""
        rows = [[line.codec.write(_get(row, line)) for line in self._columns] for row in value]
        header = [line.label for line in self._columns]
        return self.titled(md.format_table(header, rows)) if rows else ""

    def read(self, body: Body) -> Any:
        """Return the values of each row, by key."""
        rows = enumerate(body.rows(*self._known_by, title=self.label))
        return [body.record(self._columns, *row, self.key, position) for position, row in rows]


class Custom(Part):
    """A field under a title, which your own functions write and read.

    `write` takes the value and returns Markdown. `read` takes the `Body`, and returns the value:
    `body.items(label)` gives the list items under the title, each with its `text`. `shape` names
    any labels inside, so that those left unread are reported.
    """

    def __init__(
        self,
        label: str,
        write: Callable[[Any], str],
        read: Callable[[Body], Any],
        key: str | None = None,
        shape: Shape | None = None,
    ) -> None:
        super().__init__(label, key)
        self.shape = (shape or Shape())._replace(titles=[label])
        self._write, self._read = write, read

    def write(self, value: Any) -> str:
        """Return the title and what your `write` gives, or nothing if that is empty."""
        return self.titled(self._write(value))

    def read(self, body: Body) -> Any:
        """Return what your `read` finds in `body`."""
        return self._read(body)


class Read(NamedTuple, Generic[R]):
    """What `Form.read` found: the record, and the problems with their lines."""

    value: R | None  # None if the record refused the values
    problems: list[Problem]  # by line
    body: Body


class Form(Generic[R]):
    """Declares how a record is written in Markdown, and writes, reads and updates it.

    `Form(dict, [Line("Dish"), Line("Serves", int)], Bullets("Steps"))` is one. `kind` is a pydantic
    model, or any callable that takes the values by key. `blocks` stand a blank line apart, and the
    parts in a list stand line under line. `lead`, such as `- `, goes before each `Line`.
    """

    def __init__(
        self, kind: Callable[..., R], *blocks: Part | Sequence[Part], lead: str = ""
    ) -> None:
        self._kind, self._lead = kind, lead
        self._blocks = [[block] if isinstance(block, Part) else block for block in blocks]
        self._parts = [part for block in self._blocks for part in block]
        self._lines = {part.key: part for part in self._parts if type(part) is Line}
        inner = [part for block in self._blocks for part in block[1:] if type(part) is Line]
        self._labels = [part.label for part in self._parts if part not in inner]
        shapes = (part.shape for part in self._parts)
        shape = Shape(*([*chain(*each)] for each in zip(*shapes, strict=True)))
        self.shape = shape._replace(
            details=[*shape.details, *(shape.lines if lead else ())],
            prose=[part.label for part in self._parts if isinstance(part, Prose)],
        )

    def write(self, record: Any) -> str:
        """Return the Markdown of a record, or of a mapping with every key. None is left out."""

        def written(part: Part) -> str:
            if (value := _get(record, part)) is None:
                return ""
            return (self._lead if part.key in self._lines else "") + part.write(value)

        blocks = ("\n".join(filter(None, map(written, block))) for block in self._blocks)
        return "\n\n".join(filter(None, blocks))

    def body(
        self,
        text: str,
        start: int = 0,
        end: int | None = None,
        *,
        strict: bool = True,
        foreign: Sequence[str] = (),
    ) -> Body:
        """Parse `text[start:end]` for `values` and `build`, which are the steps of `read`.

        Without `strict`, stray lines are no problems. `foreign` lists the labels of the note's
        other sections.
        """
        shape = self.shape._replace(foreign=foreign)
        return Body(text, start, end, self._labels, shape, strict=strict)

    def values(self, body: Body) -> dict[str, Any]:
        """Return each part's value in `body`, by key."""
        return {part.key: part.read(body) for part in self._parts}

    def read(self, text: str, start: int = 0, end: int | None = None) -> Read[R]:
        """Read the record in `text[start:end]`, as it was written or as a person edited it.

        The result has the record as `value`, and `problems`, each with `line` and `message`. Trust
        the value only if there are none. `start` is usually the end of a heading.
        """
        body = self.body(text, start, end)
        return self.build(body, self.values(body))

    def build(self, body: Body, values: Mapping[str, Any]) -> Read[R]:
        """Make the record from `values`, and collect the problems of `body`, as `read` does."""
        value: Any = None
        kind: Any = self._kind
        body.audit()
        try:
            is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
            value = kind.model_validate(values) if is_model else kind(**values)
        except ValidationError as error:
            where = error.errors()[0]["loc"]
            heading = md.Span(line=body.text.count("\n", 0, max(body.start - 1, 0)) + 1)
            paths = (where[:length] for length in range(len(where), 0, -1))
            place = next((body.places[path] for path in paths if path in body.places), heading)
            # What is missing is mostly so through a problem that has a better line.
            if place.end or not body.problems:
                body.report(place if place.end else heading, describe(error))
        return Read(value, sorted(body.problems, key=lambda problem: problem.line), body)

    def update(self, read: Read[R], **values: Any) -> list[Splice]:
        """Return the splices that set `Line`s, by key, in the text that `read` came from.

        Give them to `Edit.splice`. None removes a line. Every other character stays, including a
        remark after a number or a time.
        """
        body, kept = read.body, []
        sources: dict[str, str | None] = {}
        for key, value in values.items():
            line = self._lines[key]
            old = body.fields.get(md.label_key(line.label))
            remark = line.codec.remark(body.text[slice(*old.value_span[:2])].strip()) if old else ""
            if value is not None:
                sources[line.label] = line.codec.write(value) + remark
            elif old and remark.strip(".,; "):
                kept.append(Splice(old.span.start, old.value_span.end, remark.lstrip(".,; ")))
            else:
                sources[line.label] = None
        heading_end = len(body.text[: body.start].rstrip("\r\n"))
        fields = md.find_fields(body.elements)
        return kept + md.set_fields(body.text, fields, sources, heading_end, lead=self._lead)


def _get(record: Any, part: Part) -> Any:
    return record[part.key] if isinstance(record, Mapping) else getattr(record, part.key)


def bullets(sources: Iterable[str]) -> str:
    return "\n".join(f"- {not_a_task(source)}".rstrip(" ") for source in sources)


def _item_source(item: md.Item, body: Body) -> str:
    """Markdown runs a line of the form into the bullet above it, where no blank line parts them."""
    ours = (
        f.span.line - item.span.line for f in item.fields if md.label_key(f.label) in body.order
    )
    lines = item.text.split("\n")[: next(filter(None, ours), None)]
    return "\n".join([*lines, *(_as_source(child, body) for child in item.children)])


def _as_source(element: md.Element, body: Body) -> str:
    """Inline source that reads as the element's text."""
    if isinstance(element, md.Items):
        return bullets(_item_source(item, body) for item in element.items)
    if isinstance(element, md.Field):
        return f"{element.label}: {element.value}"
    if isinstance(element, md.Table):
        return escape_inline(md.format_table(element.header, element.rows))
    if isinstance(element, md.Quote | md.Callout):
        return escape_inline(element.markdown)
    return escape_inline(element.text) if isinstance(element, md.Fence) else element.text
