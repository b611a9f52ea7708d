"""The properties block at the top of a note: YAML 1.2 values with their positions.

They are built from the C parser's events. PyYAML's own constructors follow YAML 1.1, where `no` is
false and `12:30` is 750, and they have no bound on depth or on alias expansion.
"""

import re
import sys
from collections.abc import Callable, Iterator
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

from vault_tools.core.limits import MAX_PROPERTIES_CHARS, MAX_YAML_DEPTH, MAX_YAML_VALUES
from vault_tools.markdown.inline import TAG_NAME, whole_link
from vault_tools.markdown.link_syntax import repeated
from vault_tools.markdown.note import Link, Locator, Note, Problem, Property, Quoting, Tag, record

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,400})|(?P<prefixed>0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400})"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]{1,400}(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_WORDS_ONLY = r"\w(?>[\w .,/()'&!?+-]*[\w.)!?]|)"
_ITEMS = repeated(rf"\4-(?: ++{_WORDS_ONLY}|) *+\n", "+")
_SIMPLE_ENTRY = re.compile(
    rf"(\w[\w-]{{0,99}}+):(?: ++({_WORDS_ONLY}) *+\n| *+\n((?=( *)-){_ITEMS})?)|(?s:.)"
)
_kind = attrgetter("__class__.__name__")  # of a parser's event


class InvalidYaml(Exception):
    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason)
        self.offset = offset


class Scalar(NamedTuple):
    key: str  # the top-level property that holds it
    value: str
    style: str
    start: int
    end: int


class Document(NamedTuple):
    value: Any
    # key, start of the key, start and end of the value, for each top-level entry
    entries: list[tuple[str, int, int, int]]
    # What starts with `[` or `![`, and so may be a link. With no style it was not read as text.
    bracketed: list[Scalar]


def plain_value(source: str) -> Any:
    """What an unquoted scalar means."""
    if source in _WORDS:
        return _WORDS[source]
    if source[0].isalpha() or not (number := _NUMBER.fullmatch(source)):
        return source
    if number.lastgroup in ("decimal", "prefixed"):
        return int(source, 10 if number.lastgroup == "decimal" else 0)
    return float(source if number.lastgroup else source.replace(".", ""))


def parser_class() -> Any:
    import yaml  # It is slow to load, and most notes take the fast path.

    return getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load_yaml(source: str, unquoted: Callable[[str], Any] | None = None) -> Document:
    """`unquoted` says what an unquoted scalar means, if not what `plain_value` says."""
    if len(source) > MAX_PROPERTIES_CHARS:
        raise InvalidYaml(f"the block is longer than {MAX_PROPERTIES_CHARS:,} characters", 0)
    if not unquoted and len(source) < MAX_YAML_VALUES and (simple := _load_simple(source)):
        return simple
    import yaml

    try:
        return _Builder(source, unquoted or plain_value).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if error.context_mark and (mark is None or mark.index >= len(source.rstrip())):
            mark = error.context_mark
        raise InvalidYaml(error.problem or "invalid YAML", mark.index if mark else 0) from None
    except (yaml.YAMLError, ValueError):
        bad = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", source)
        raise InvalidYaml("a control character is not allowed", bad.start() if bad else 0) from None


def _load_simple(source: str) -> Document | None:
    """A fast path for plain words and lists of them. The tests hold it to the parser's result."""
    values: dict[str, Any] = {}
    entries = []
    for entry in _SIMPLE_ENTRY.finditer(source):
        key, words, items, _ = entry.groups()
        if key is None or key in values:
            return None
        key = sys.intern(key)  # Thousands of notes have the same few.
        if items:
            items = items.rstrip()
            values[key] = [plain_value(line.strip()[1:].lstrip()) for line in items.split("\n")]
            start, end = entry.end(4), entry.start(3) + len(items)
        else:
            values[key] = words and plain_value(words)
            start, end = entry.span(2) if words else (entry.end(1) + 1,) * 2
        entries.append((key, entry.start(), start, end))
    return record(Document, (values, entries, [])) if values else None


class _Builder:
    def __init__(self, source: str, unquoted: Callable[[str], Any]) -> None:
        self._source = source
        self._unquoted = unquoted
        self._next: Any = parser_class()(source).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._entries: list[tuple[str, int, int, int]] = []
        self._bracketed: list[Scalar] = []
        self._count = 0
        self._key = ""
        self._end = 0

    def document(self) -> Document:
        self._next()
        value = None
        if _kind(self._next()) == "DocumentStartEvent":
            value = self._value(self._next(), 0)
            self._next()
            if _kind(extra := self._next()) != "StreamEndEvent":
                raise InvalidYaml("a second YAML document starts here", extra.start_mark.index)
        return Document(value, self._entries, self._bracketed)

    def _value(self, event: Any, depth: int) -> Any:
        kind = _kind(event)
        before = self._count
        self._count += 1
        value: Any
        if kind == "ScalarEvent":
            value = event.value
            self._end = event.end_mark.index
            if not event.style and event.tag is None:
                value = self._unquoted(value)
            elif value.startswith(("[", "![")):
                start = event.start_mark.index
                self._bracketed.append(Scalar(self._key, value, event.style, start, self._end))
        elif kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise InvalidYaml(f"*{event.anchor} names no anchor", event.start_mark.index)
            value, size = self._anchors[event.anchor]
            self._count += size
            self._end = event.end_mark.index
        elif depth >= MAX_YAML_DEPTH:
            raise InvalidYaml(f"nested deeper than {MAX_YAML_DEPTH}", event.start_mark.index)
        else:
            value = self._collection(event, depth)
        if self._count > MAX_YAML_VALUES:
            raise InvalidYaml(f"more than {MAX_YAML_VALUES:,} values", event.start_mark.index)
        if event.anchor and kind != "AliasEvent":
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _collection(self, opening: Any, depth: int) -> Any:
        collection: Any
        if _kind(opening) == "SequenceStartEvent":
            collection = []
            while _kind(event := self._next()) != "SequenceEndEvent":
                collection.append(self._value(event, depth + 1))
        else:
            collection = {}
            while _kind(event := self._next()) != "MappingEndEvent":
                self._entry(collection, event, depth)
        if opening.flow_style:
            start, self._end = opening.start_mark.index, event.end_mark.index
            written = self._source[start : self._end]
            if written.startswith("[[") and written.count("[") == 2:  # a link without quotes
                self._bracketed.append(Scalar(self._key, written, "", start, self._end))
        return collection

    def _entry(self, mapping: dict[str, Any], event: Any, depth: int) -> None:
        simple = _kind(event) == "ScalarEvent" and not event.anchor
        key = event.value if simple else str(self._value(event, depth + 1))
        if key in mapping:
            raise InvalidYaml(f'the key "{key}" stands twice', event.start_mark.index)
        if depth == 0:
            self._key = key
        first = self._next()
        mapping[key] = self._value(first, depth + 1)
        if depth == 0:
            self._entries.append((key, event.start_mark.index, first.start_mark.index, self._end))


_OPENING = re.compile(r"\ufeff?---[ \t]*\r?\n")
_QUOTINGS: dict[str, Quoting] = {"'": "yaml-single", '"': "yaml-double", "": "yaml-bare"}
_TAG = re.compile(TAG_NAME)
_SCALARS = str, int, float


class Bounds(NamedTuple):
    yaml_start: int
    yaml_end: int
    body_start: int


def find_block(text: str) -> Bounds | None:
    opening = _OPENING.match(text)
    if opening is None:
        return None
    closing = text.find("\n---", opening.end() - 1)
    if closing < 0:
        return None
    body_start = text.find("\n", closing + 1) + 1 or len(text)
    return record(Bounds, (opening.end(), closing + 1, body_start))


def scan_properties(text: str) -> Note:
    """The scan of a note, without what its body holds."""
    bounds = find_block(text)
    if bounds is None:
        return Note(len(text), int(text.startswith("\ufeff")), {})
    base, yaml_end, body_start = bounds
    try:
        values, entries, bracketed = load_yaml(text[base:yaml_end])
        if values is not None and type(values) is not dict:
            raise InvalidYaml("the block is not a set of `name: value` lines", 0)
    except InvalidYaml as error:
        place = Locator(text)(min(base + error.offset, yaml_end - 1))
        return Note(len(text), body_start, {}, invalid_properties=Problem(*place, str(error)))
    aliases: list[str] = []
    spans, tags = [], []
    values, line, previous = values or {}, 1, 0
    for key, start, first, last in entries:
        start += base
        line, previous = line + text.count("\n", previous, start), start
        spans.append(record(Property, (key, line, start, base + first, base + last)))
        if (name := key.lower()) == "aliases":
            aliases += _strings(values[key])
        elif name == "tags":
            for written in _strings(values[key]):
                if _TAG.fullmatch(tag := written.removeprefix("#")) and not tag.isdecimal():
                    tags.append(Tag(tag, line, 1))
    note = Note(len(text), body_start, values, (*spans,), tags=(*tags,), aliases=(*aliases,))
    if not bracketed:
        return note
    locate = Locator(text)
    found = [link for scalar in bracketed if (link := _link(text, base, scalar, locate))]
    strings = [link for link in found if link.quoting != "yaml-bare"]
    return note._replace(
        links=tuple(link for link in strings if not link.embed),
        references=tuple(link for link in strings if link.embed),
        slips=tuple(link for link in found if link.quoting == "yaml-bare"),
    )


def _link(text: str, base: int, scalar: Scalar, locate: Locator) -> Link | None:
    link = whole_link(scalar.value, embed=scalar.value[0] == "!")
    if link is None:
        return None
    start, end = base + scalar.start, base + scalar.end
    if scalar.style in ("'", '"'):
        start, end = text.index(scalar.style, start) + 1, end - 1
    else:
        start = text.index(link.raw[:2] if link.embed else "[", start)
        end = start + len(text[start:end].rstrip())
    line, column = locate(start)
    quoting = _QUOTINGS.get(scalar.style, "none")
    return link._replace(
        line=line, column=column, start=start, end=end, property=scalar.key, quoting=quoting
    )


def _strings(value: Any) -> Iterator[str]:
    for item in value if type(value) is list else [value]:
        if isinstance(item, _SCALARS) and (text := str(item).strip()):
            yield text


def load_properties(text: str) -> dict[str, Any]:
    """For readers with no use for the body. Equal to `parse(text).properties`."""
    import frontmatter  # Not at the top, since the scanner has no use for it.

    bounds = find_block(text)
    if bounds is None:
        return {}
    # Obsidian's block boundaries and YAML 1.2 scalars, as in the scanner.
    handler: Any = SimpleNamespace(
        split=lambda _: (text[bounds.yaml_start : bounds.yaml_end], ""),
        load=lambda source: load_yaml(source).value,
    )
    try:
        return dict(frontmatter.parse(text[: bounds.body_start], handler=handler)[0])
    except InvalidYaml:
        return {}
