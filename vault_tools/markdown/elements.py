"""A section's body as fields, tables, lists, quotes and fences, each with its place in the note.

Inline text is left as its source, so that `unescape_inline` gives back exactly what was written.
The functions at the end write the same shapes.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from mistune import BlockParser, BlockState

from vault_tools.markdown.escaping import prefix_lines, strip_prefixes, unfence
from vault_tools.markdown.labels import BareLabels, label_key as label_key, match_field
from vault_tools.markdown.link_syntax import BLOCK_ID, split_block_id
from vault_tools.markdown.spans import HIDDEN
from vault_tools.markdown.splices import Splice, line_start
from vault_tools.markdown.tables import rows_at, split_row


class Span(NamedTuple):
    """From the first character to the last that shows, and the line of the first."""

    start: int = 0
    end: int = 0
    line: int = 1


@dataclass(frozen=True)
class _Placed:
    span: Span = field(default=Span(), kw_only=True, compare=False)


@dataclass(frozen=True)
class Subheading(_Placed):
    level: int
    text: str


@dataclass(frozen=True)
class Field(_Placed):
    """`**Label:** value`. The value runs on over the unlabelled lines of its paragraph."""

    label: str
    value: str
    # What a new value replaces: from the label's end to a comment or the end of the line.
    value_span: Span = field(default=Span(), compare=False)
    bullets: tuple["Item", ...] = ()  # under it, if it ends the text of a list item
    is_bold: bool = field(default=True, compare=False)


@dataclass(frozen=True)
class Paragraph(_Placed):
    text: str


@dataclass(frozen=True)
class Table(_Placed):
    """Rows have as many cells as the header, and `\\|` in them has become `|`."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    row_spans: tuple[Span, ...] = field(default=(), compare=False)
    block_id: str | None = None  # on a line of its own under the table

    def cells(self) -> list[dict[str, str]]:
        """Each row's cells by the `label_key` of their column."""
        keys = [label_key(title) for title in self.header]
        return [dict(zip(keys, row, strict=True)) for row in self.rows]


@dataclass(frozen=True)
class Item(_Placed):
    """Its span runs from its bullet to the end of its children."""

    text: str  # of the first paragraph, with its line breaks
    children: tuple["Element", ...]
    fields: tuple[Field, ...] = ()  # those in `text`


@dataclass(frozen=True)
class Items(_Placed):
    items: tuple[Item, ...]


@dataclass(frozen=True)
class Quote(_Placed):
    markdown: str  # without the `> ` prefixes; `restore_prose` undoes `quote`


@dataclass(frozen=True)
class Callout(_Placed):
    kind: str
    title: str
    markdown: str


@dataclass(frozen=True)
class Fence(_Placed):
    language: str
    text: str


Element = Subheading | Field | Paragraph | Table | Items | Quote | Callout | Fence

_CALLOUT = re.compile(r"\[!([\w-]+)\][-+]?[ \t]*([^\n]*)\n?(.*)", re.DOTALL)
_QUOTE_LINES = r"^ {0,3}>[^\n]*\n(?: {0,3}>[^\n]*\n)*"
_TABLE_START = r"^ {0,3}\|[^\n]*\n {0,3}\|[ \t:|]*-[ \t:|-]*\n"
_LONE_ROW = r"^ {0,3}\|[^\n]*\|[ \t]*\n"
_LONE_ID = re.compile(rf"(?m)^\^({BLOCK_ID})$")
_COMMENT = re.compile(r"%%.*?%%", re.DOTALL)
_NOT_SHOWN = re.compile(rf"{HIDDEN}+ ?|\r(?=\n)")
_VALUE_END = re.compile(rf"[\r\n{HIDDEN}]|%%|\Z")
_LINE_END = re.compile(r"\r?\n|\Z")
_BULLET = re.compile(r"[ \t]*([-*+]|\d{1,9}[.)])(?=\s)")
_BLANK = re.compile(r"\s*")


def _keep_source(parser: BlockParser, match: re.Match[str], state: BlockState) -> int:
    """mistune's own rule for a quote parses the inside, and the exact source is needed."""
    state.append_token({"type": match.lastgroup, "raw": match[0]})
    return match.end()


def _parse_table(parser: BlockParser, match: re.Match[str], state: BlockState) -> int:
    columns = len(split_row(match[0].partition("\n")[0]))
    rows = list(rows_at(state.src, match.end(), columns))
    state.append_token({"type": "raw_table", "head": match[0], "rows": rows})
    return match.end() + sum(map(len, rows))


def _parse_lone_row(parser: BlockParser, match: re.Match[str], state: BlockState) -> int | None:
    """A row that a remark or a blank line has parted from its table."""
    has_table = any(token["type"] == "raw_table" for token in reversed(state.tokens))
    return _keep_source(parser, match, state) if has_table else None


_PARSER = BlockParser()
_PARSER.register("block_quote", _QUOTE_LINES, _keep_source)
_PARSER.register("raw_table", _TABLE_START, _parse_table, before="paragraph")
_PARSER.register("lone_row", _LONE_ROW, _parse_lone_row, before="paragraph")
for _rules in (_PARSER.rules, _PARSER.list_rules):
    _rules.remove("ref_link")


def read_elements(
    text: str, start: int = 0, end: int | None = None, bare: BareLabels | None = None
) -> list[Element]:
    """The elements of `text[start:end]`, with their spans in `text`.

    People's `%%` and HTML comments are left out, as they are in reading view, and so is what
    `masked` has hidden.
    """
    reader = _Reader(text, start, len(text) if end is None else end, bare or BareLabels())
    state = BlockState()
    state.process(reader.shown)
    _PARSER.parse(state)
    return reader.elements(state.tokens)


class _Reader:
    """mistune gives no positions, but it keeps the lines in order and only cuts their starts.

    So a cursor finds each line of a token again, as the end of the next line that fits.
    """

    def __init__(self, text: str, start: int, end: int, bare: BareLabels) -> None:
        source = text[start:end]
        self._text, self._bare = text, bare
        # Where in `shown` something was left out, and what to add to the offsets after it.
        self._cuts: list[int] = []
        self._shifts = [start]
        if HIDDEN in source or "\r" in source:
            for cut in _NOT_SHOWN.finditer(source):
                self._cuts.append(start + cut.start() - self._shifts[-1])
                self._shifts.append(self._shifts[-1] + len(cut[0]))
            source = _NOT_SHOWN.sub("", source)
        self.shown = source.removesuffix("\n") + "\n"
        self._breaks = [found.start() for found in re.finditer("\n", self.shown)]
        self._first_line = text.count("\n", 0, start) + 1
        self._at = 0

    def _span(self, start: int, end: int) -> Span:
        first = start + self._shifts[bisect_right(self._cuts, start)]
        last = end + self._shifts[bisect_left(self._cuts, end)]
        return Span(first, max(first, last), self._first_line + bisect_left(self._breaks, start))

    def _pass(self, source: str) -> Span:
        """Move the cursor over the lines of `source`."""
        start = None
        for piece in filter(None, map(str.strip, source.split("\n"))):
            at = self._at
            for index in range(bisect_left(self._breaks, at), len(self._breaks)):
                line = self.shown[at : self._breaks[index]].rstrip()
                if line.endswith(piece):
                    self._at = at + len(line)
                    start = self._at - len(piece) if start is None else start
                    break
                at = self._breaks[index] + 1
        return self._span(self._at if start is None else start, self._at)

    def _next_text(self) -> int:
        blank = _BLANK.match(self.shown, self._at)
        return blank.end() if blank else self._at

    def _pass_line(self) -> Span:
        start = self._next_text()
        if start < len(self.shown):
            self._at = start + len(self.shown[start : self.shown.index("\n", start)].rstrip())
        return self._span(min(start, self._at), self._at)

    def elements(self, tokens: list[dict[str, Any]], *, nested: bool = False) -> list[Element]:
        found: list[Element] = []
        bare = self._bare.in_items if nested else self._bare.alone
        for token in tokens:
            kind = token["type"]
            if kind == "heading":
                first = self._pass(token["text"]) if token["style"] == "setext" else None
                last = self._pass_line()
                span = _joined(first or last, last)
                found.append(Subheading(token["attrs"]["level"], token["text"].strip(), span=span))
            elif kind in ("paragraph", "block_text"):
                for part in self._paragraph(token["text"], bare):
                    found.append(part)
                    _name_table(found)
            elif kind == "lone_row":
                self._join_row(found, token["raw"])
            elif kind == "list":
                items = tuple(self._item(item["children"]) for item in token["children"])
                found.append(Items(items, span=_joined(items[0].span, items[-1].span)))
            elif kind == "raw_table":
                found.append(self._table(token["head"], token["rows"]))
            elif kind == "block_quote":
                inner, span = strip_prefixes(token["raw"][:-1]), self._pass(token["raw"])
                if callout := _CALLOUT.match(inner):
                    found.append(Callout(callout[1].lower(), callout[2], callout[3], span=span))
                else:
                    found.append(Quote(inner, span=span))
            elif kind == "block_code":
                found.append(self._fence(token))
            elif kind == "thematic_break":
                self._pass_line()
            else:
                self._pass(token.get("raw", ""))
        return found

    def _fence(self, token: dict[str, Any]) -> Fence:
        info, marker = token.get("attrs", {}).get("info", ""), token.get("marker")
        opening = self._pass_line() if marker else None
        last = code = self._pass(token["raw"])
        if marker and self.shown.startswith(marker, self._next_text()):
            last = self._pass_line()
        span = _joined(opening or code, last)
        return Fence(info.partition(" ")[0], unfence(info, token["raw"]), span=span)

    def _paragraph(self, source: str, bare: Container[str]) -> list[Field | Paragraph]:
        """Its `**Label:**` lines, after any lines that come before the first."""
        source = source.strip()
        lines = source.split("\n")
        places = [self._pass(line) for line in lines]
        if "%%" in source:
            source = _COMMENT.sub(lambda comment: re.sub(r"[^\n]", HIDDEN, comment[0]), source)
            lines = source.split("\n")
        groups: list[tuple[list[str], list[Span]]] = []
        for line, place in zip(lines, places, strict=True):
            shown = line.replace(HIDDEN, "").strip()
            if not shown:
                continue
            if not groups or match_field(shown, bare):
                groups.append(([], []))
                # A comment may stand before the label.
                lead = len(line.strip()) - len(line.strip().lstrip(HIDDEN + " "))
                place = place._replace(start=place.start + lead)
            groups[-1][0].append(shown)
            groups[-1][1].append(place)
        return [self._part("\n".join(texts), _joined(at[0], at[-1]), bare) for texts, at in groups]

    def _part(self, source: str, span: Span, bare: Container[str]) -> Field | Paragraph:
        found = match_field(source, bare)
        if found is None:
            return Paragraph(source, span=span)
        in_place = match_field(self._text, bare, span.start, span.end)
        start = span.end
        if in_place:
            start = span.start + len(self._text[span.start : in_place.start(2)].rstrip(" \t"))
        stop = _VALUE_END.search(self._text, start, span.end)
        end = start + len(self._text[start : stop.start() if stop else start].rstrip())
        value, is_bold = found[2].strip(), match_field(source) is not None
        if not is_bold and source.startswith("**") and source.count("**") == 2:
            value = value.removesuffix("**")  # as in `**Label: value**`
        place = Span(start, end, span.line)
        return Field(found[1].strip(), value, place, is_bold=is_bold, span=span)

    def _item(self, tokens: list[dict[str, Any]]) -> Item:
        start = self._next_text()
        if bullet := _BULLET.match(self.shown, start):
            self._at = bullet.end()
        text, fields = "", []
        if tokens and tokens[0]["type"] in ("paragraph", "block_text"):
            text = _visible(tokens[0]["text"])
            # What has an id is a statement, whatever it starts with.
            bare = () if split_block_id(text.partition("\n")[0])[1] else self._bare.in_items
            fields = [p for p in self._paragraph(tokens[0]["text"], bare) if isinstance(p, Field)]
            tokens = tokens[1:]
        children = self.elements(tokens, nested=True)
        if fields and children:
            fields[-1] = replace(fields[-1], bullets=tuple(list_items(children)))
        return Item(text, tuple(children), tuple(fields), span=self._span(start, self._at))

    def _table(self, head: str, sources: list[str]) -> Table:
        header = tuple(map(_cell, split_row(head.partition("\n")[0])))
        span = self._pass(head)
        places = tuple(map(self._pass, sources))
        rows = tuple(_cells(source, len(header)) for source in sources)
        return Table(header, rows, places, span=_joined(span, places[-1] if places else span))

    def _join_row(self, found: list[Element], source: str) -> None:
        """To the table above, if it is as wide and has no id yet. Otherwise it is text."""
        place, columns = self._pass(source), len(split_row(_visible(source)))
        for at in reversed(range(len(found))):
            if isinstance(table := found[at], Table):
                if len(table.header) != columns or table.block_id:
                    break
                found[at] = replace(
                    table,
                    rows=(*table.rows, _cells(source, columns)),
                    row_spans=(*table.row_spans, place),
                    span=_joined(table.span, place),
                )
                return
        found.append(Paragraph(source.strip(), span=place))


def _name_table(found: list[Element]) -> None:
    """An id on a line of its own, just read, names the table above, whatever remarks between."""
    last = found[-1] if found else None
    source = last.text if isinstance(last, Paragraph) else ""
    if named := _LONE_ID.search(last.value if isinstance(last, Field) else source):
        for at in reversed(range(len(found))):
            if isinstance(table := found[at], Table):
                found[at] = replace(table, block_id=table.block_id or named[1])
                if named[0] == source and at == len(found) - 2:
                    found.pop()
                return


def _cells(source: str, columns: int) -> tuple[str, ...]:
    cells = split_row(_visible(source))
    cells[columns - 1 :] = ["|".join(cells[columns - 1 :])]
    return (*map(_cell, cells), *[""] * (columns - len(cells)))


def _joined(first: Span, last: Span) -> Span:
    return Span(first.start, last.end, first.line)


def _visible(source: str) -> str:
    return (_COMMENT.sub("", source) if "%%" in source else source).strip()


def _cell(source: str) -> str:
    return source.strip().replace("\\|", "|")


def list_items(elements: Iterable[Element]) -> Iterator[Item]:
    return (item for element in elements if isinstance(element, Items) for item in element.items)


def find_fields(elements: Iterable[Element]) -> list[Field]:
    """The fields that stand alone or as bullets, in order, without those nested deeper."""
    found: list[Field] = []
    for element in elements:
        if isinstance(element, Field):
            found.append(element)
        found += (field for item in list_items([element]) for field in item.fields)
    return found


def by_label(fields: Iterable[Field]) -> dict[str, Field]:
    """By `label_key`. Of two with one label, the first in bold counts."""
    found: dict[str, Field] = {}
    for each in fields:
        if each.is_bold > found.setdefault(label_key(each.label), each).is_bold:
            found[label_key(each.label)] = each
    return found


def set_fields(
    text: str,
    fields: Sequence[Field],
    values: Mapping[str, str | None],
    at: int,
    *,
    gap: str = "\n\n",
    lead: str = "- ",
) -> list[Splice]:
    """Give each label its inline source. None removes the line, and a comment on it stays.

    A field that is not there goes after the first run of `fields`, in their style. With no
    fields it goes after the line that `at` is in, behind `gap` and `lead`.
    """
    splices, missing, known = [], [], by_label(fields)
    for label, source in values.items():
        old = known.get(label_key(label))
        if old is None:
            missing += [] if source is None else [format_field(label, source)]
        elif source is not None:
            splices.append(Splice(*old.value_span[:2], f" {source}".rstrip()))
        else:
            start, end = line_start(text, old.span.start), _line_end(text, old.value_span.end)
            if text[old.value_span.end : end].strip():
                splices.append(Splice(old.span.start, old.value_span.end, ""))
            else:
                splices.append(Splice(start, text.find("\n", end) + 1 or end, ""))
    if not missing:
        return splices
    for position, each in enumerate(fields):
        own_lead = text[line_start(text, each.span.start) : each.span.start]
        own_lead = re.sub(r"(?:%%.*%%|<!--.*-->) ?", "", own_lead)
        if position and (own_lead != lead or text.count("\n", at, each.span.start) != 1):
            break
        at, gap, lead = (each.bullets[-1] if each.bullets else each).span.end, "\n", own_lead
    at = _line_end(text, at)
    # The run may end in a line that is being removed.
    for splice in sorted(splices, reverse=True):
        if splice.start < at < splice.end:
            at = splice.start - (2 if text.endswith("\r\n", 0, splice.start) else 1)
    return [Splice(at, at, gap + "\n".join(lead + line for line in missing)), *splices]


def _line_end(text: str, offset: int) -> int:
    end = _LINE_END.search(text, offset)
    return end.start() if end else len(text)


def format_field(label: str, source: str) -> str:
    return f"**{label}:** {source}".rstrip(" ")


def format_row(cells: Iterable[str]) -> str:
    """Cells are inline source, such as `escape_inline` gives. Pipes in them are escaped here."""
    return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"


def format_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    rule = "|" + "|".join("-" * (len(title) + 2) for title in header) + "|"
    return "\n".join((format_row(header), rule, *map(format_row, rows)))


def format_callout(kind: str, title: str, markdown: str, *, folded: bool = True) -> str:
    return prefix_lines(f"[!{kind}]{'-' if folded else ''} {title}\n{markdown}")
