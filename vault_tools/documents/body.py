"""Reads one section of a typed note as people leave it, and reports what was not read.

Whatever looks like part of the record and was not read is a problem with its line. The rest is
someone's remark.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from vault_tools.documents.statements import Statement, read_claim
from vault_tools.markdown import elements as md
from vault_tools.markdown.labels import BareLabels, match_field
from vault_tools.markdown.link_syntax import NUMBERED_ID
from vault_tools.markdown.note import Problem
from vault_tools.markdown.spans import HIDDEN, blanked, comment_spans
from vault_tools.markdown.tables import split_row

LOST_HEADING = "belongs under another heading; put that heading back"

_AS_REMARK = "or make it a remark between %% and %%"
_BULLET = re.compile(r"\s*(?:(?:[-*+]|\d{1,9}[.)])\s+)?")
_MARKED_REMARK = re.compile(r"(?i)[*_(]|(?:note|remark|comment|todo|nb|ps)\b[^:]{0,20}:")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
# A heading whose first bullet is indented and has a label.
_PARTED_DETAIL = re.compile(
    r"#{1,6} .*\n(?:(?![ \t]*[-*+] |#).*\n)*[ \t]+[-*+] \*\*([^*:\n]+):\*\*"
)
_ALWAYS_DATA = rf"\||.*\s\^{NUMBERED_ID}$"


class Labelled(Protocol):
    """A `Line` of a form."""

    label: str
    key: str
    default: Any

    def decode(self, source: str) -> Any: ...


class Shape(NamedTuple):
    """What a body may hold."""

    lines: Sequence[str] = ()  # labels that stand at the top
    titles: Sequence[str] = ()  # labels and subheadings with something under them
    details: Sequence[str] = ()  # labels in list items
    prose: Sequence[str] = ()  # titles whose next line is text, whatever it looks like
    data_lines: Sequence[str] = ()  # patterns for the start of a line that can only be data
    foreign: Sequence[str] = ()  # labels and titles of the note's other parts


def is_misspelt(typed: str, label: str) -> bool:
    a, b = md.label_key(typed), md.label_key(label)
    one_letter = len(a) == len(b) > 2 and (sum(map(str.__ne__, a, b)) < 2 or sorted(a) == sorted(b))
    return one_letter or SequenceMatcher(None, a, b).ratio() >= 0.8


class Body:
    """The elements of `text[start:end]`, found by label, and the problems met in reading them.

    A subheading or one of `labels` ends what stands above it. Any other bold label is a remark.
    Without `strict`, outside text stands in the body as it came, so little can be doubted.
    """

    def __init__(
        self,
        text: str,
        start: int = 0,
        end: int | None = None,
        labels: Iterable[str] = (),
        shape: Shape = Shape(),  # noqa: B008
        *,
        strict: bool = True,
    ) -> None:
        self.text, self.start, self.end = text, start, len(text) if end is None else end
        self.strict, self.shape = strict, shape
        self.problems: list[Problem] = []
        self.places: dict[tuple[str | int, ...], md.Span] = {}  # by the path to a value
        self._shown = _without_comments(text, start, self.end) if strict else text
        self._lines = self._shown[start : self.end].replace(HIDDEN, "").split("\n")
        self._first_line = text.count("\n", 0, start) + 1
        self._titles = _keys(shape.titles)
        self._known = _keys([*shape.lines, *shape.details]) | self._titles
        self._used: set[int] = set()
        self._asides: set[int] = set()  # the lines under someone's own heading
        self._under: dict[str, list[md.Element]] = {}
        self._after: dict[str, list[md.Element]] = {}  # from such a heading to the next title
        self.elements = md.read_elements(self._shown, start, end, self._bare_labels())
        # A bullet of ours may hold any text, so there only bold makes a label.
        in_bullets = _keys(shape.lines) & _keys(shape.details)
        alone = {id(element) for element in self.elements}
        self._fields = [
            field
            for field in md.find_fields(self.elements)
            if field.is_bold or id(field) in alone or md.label_key(field.label) in in_bullets
        ]
        self.fields = md.by_label(self._fields)
        self.order = [*map(md.label_key, labels)]
        self._divide({*self.order, *self._titles})

    def _bare_labels(self) -> BareLabels:
        """A label counts without its bold only where the body lacks it in bold."""
        shape = self.shape
        absent = _keys([*shape.lines, *(shape.titles if self.strict else ())])
        prose, every = _keys(shape.prose), frozenset(absent)
        for above, line in pairwise(["", *self._lines]):
            if line.startswith("#"):
                absent.discard(md.label_key(line))
            elif (found := match_field(line.strip(), every)) and (
                match_field(line.strip()) or md.label_key(above) in prose
            ):
                absent.discard(md.label_key(found[1]))
        return BareLabels(frozenset(absent), frozenset(_keys(shape.details)))

    def _divide(self, keys: set[str]) -> None:
        current: list[md.Element] = []
        after: list[md.Element] = []
        is_aside = False
        for element in self.elements:
            is_heading = isinstance(element, md.Subheading)
            key = md.label_key(_label_of(element))
            if key in keys:
                current, after = self._under.setdefault(key, []), self._after.setdefault(key, [])
                if key in self._titles:
                    self.use(element.span)
                    is_aside = False
                elif self.fields.get(key) is element:
                    is_aside = False
            elif is_heading:
                current, is_aside = self._under.setdefault(key, []), True
            else:
                current.append(element)
            if is_aside:
                after.append(element)
                self._asides.update(self._extent(element.span))

    # Finding things, which counts as reading them.

    def use(self, span: md.Span, lines: int = 1) -> None:
        self._used.update(range(span.line, span.line + lines))

    def field(self, label: str) -> md.Field | None:
        field = self.fields.get(md.label_key(label))
        if field:
            self.use(field.span)
        else:
            self._report_misspelt(label, self._fields)
        return field

    def has(self, title: str) -> bool:
        return md.label_key(title) in self._under or md.label_key(title) in self.fields

    def under(self, title: str, *, past_headings: bool = False) -> list[md.Element]:
        """With `past_headings`, up to the next title, whatever headings people put in between."""
        if self.strict and not self.has(title):
            self._report_misspelt(title, self.elements)
        found = self._under.get(md.label_key(title), [])
        return found + self._after.get(md.label_key(title), []) if past_headings else found

    def items(self, title: str, sign: str | None = None) -> list[md.Item]:
        """Below someone's own heading, only those that start with `sign` are the list's."""
        own = list(md.list_items(self.under(title)))
        later = md.list_items(self._after.get(md.label_key(title), []))
        found = own + [item for item in later if sign and re.match(sign, item.text)]
        for item in found:
            self.use(item.span)
        return found

    def plain_items(self, title: str) -> list[md.Item]:
        """Of a list whose items can be told from a remark by their bullet and place alone."""
        items, under = self.items(title), self.under(title)
        name = title.strip("# ")
        message = f'this stands under "{name}" and is no item; start it with "- ", {_AS_REMARK}'
        for element in under:
            if isinstance(element, md.Paragraph) and not _MARKED_REMARK.match(element.text):
                if not items:
                    self.report(element.span, message)
                elif not self._stands_apart(element.span):
                    self.doubt(element.span, message)
        for item in items:
            kept = self.own_text(item).count("\n") + 1
            for line in item.text.split("\n")[kept : kept + 1]:
                if not _MARKED_REMARK.match(line):
                    self.doubt(md.Span(line=item.span.line + kept), message)
        after = self._after.get(md.label_key(title), [])
        if later := next(md.list_items(after), None):
            is_own_list = later.span.start == after[1].span.start
            if not (items and is_own_list and self._is_parted(items[-1].span, after[0].span)):
                way_out = "move that heading below the list, or quote this line"
                self.doubt(later.span, f'a heading parts this from "{name}"; {way_out}')
        return items

    def own_text(self, item: md.Item) -> str:
        """Without a line that someone typed under the item, and did not indent."""
        lines, first = item.text.split("\n"), item.span.line - self._first_line
        for count, raw in enumerate(self._lines[first + 1 : first + len(lines)], 1):
            if self.strict and not raw[:1].isspace():
                return "\n".join(lines[:count]).rstrip()
        return item.text

    def statements(self, items: Iterable[md.Item], details: Iterable[str]) -> list[Statement]:
        """A detail that a remark or a lost indent has parted from its statement is joined to it."""
        keys, found = _keys(details), list[Statement]()
        for item in items:
            first = item.fields[0] if item.fields else None
            if first and first.span.line == item.span.line and md.label_key(first.label) in keys:
                if found:
                    found[-1] = found[-1].with_fields(
                        [*item.fields, *md.find_fields(item.children)]
                    )
                if found or first.is_bold:
                    self._used.discard(item.span.line)
                    continue
            found.append(read_claim(item))
            self.use(item.span)
            if found[-1].id:
                self._used.add(item.span.line + found[-1].text.count("\n"))
        for statement in found:
            given = md.by_label(statement.fields)
            for label in details:
                if field := given.get(md.label_key(label)):
                    self.use(field.span)
                else:
                    self._report_misspelt(label, statement.fields)
        parted = _PARTED_DETAIL.match(self.text, self.end) if found else None
        if parted and md.label_key(parted[1]) in keys - found[-1].details.keys():
            self.doubt(
                md.Span(line=self.text.count("\n", 0, parted.end()) + 1),
                f'a heading parts this from "{found[-1].text:.40}"; move that heading below it',
            )
        return found

    def rows(self, *columns: str, title: str = "") -> Iterator[tuple[dict[str, str], md.Span]]:
        """Of the tables with these columns, wherever they stand. Cells are by `label_key`."""
        tables = [element for element in self.elements if isinstance(element, md.Table)]
        ours = [table for table in tables if _keys(columns) <= _keys(table.header)]
        titled = [] if ours else self._under.get(md.label_key(title), [])
        for table in tables:
            if table in ours:
                for cells, span in zip(table.cells(), table.row_spans, strict=True):
                    if len(split_row(self._lines[span.line - self._first_line])) > len(cells):
                        self.doubt(span, f"this row has a cell too many; remove it, {_AS_REMARK}")
                    if any(cells.values()):
                        yield cells, span
            elif table in titled or all(
                any(is_misspelt(typed, column) for typed in table.header) for column in columns
            ):
                self.report(table.span, f"this table needs the columns {' and '.join(columns)}")

    def quoted(self, elements: Sequence[md.Element]) -> str | None:
        """What the quotes hold, with the lines that Markdown shows as part of them."""
        pieces: list[str] = []
        last: md.Span | None = None
        message = 'this touches a quote; start it with "> ", or set it apart with blank lines'
        for element, following in zip(elements, [*elements[1:], None], strict=False):
            span = element.span
            joins = last is not None and not self._is_parted(last, span)
            leads = isinstance(following, md.Quote) and not self._is_parted(span, following.span)
            if isinstance(element, md.Quote):
                pieces += "\n" if joins else "\n\n", element.markdown
                self._used.update(self._extent(span))  # Its code may look like anything.
            elif joins and isinstance(element, md.Paragraph):
                pieces += "\n", element.text
            elif leads or (joins and not isinstance(element, md.Field | md.Subheading)):
                self.report(span, message)
            elif pieces and isinstance(element, md.Subheading):
                parted = "a heading parts this from the quote above; move the heading"
                for later in elements:
                    if isinstance(later, md.Quote) and later.span.start > span.start:
                        self.report(later.span, parted)
                break
            else:
                continue
            last = span
        return "".join(pieces[1:]) if pieces else None

    def decode(self, line: Labelled, source: str | None, span: md.Span) -> Any:
        try:
            return line.default if source is None else line.decode(source)
        except ValueError as error:
            self.report(span, f"{line.label}: {error}")
            return None

    def record(
        self,
        lines: Iterable[Labelled],
        sources: Mapping[str, str | md.Field],
        span: md.Span,
        *where: str | int,
    ) -> Any:
        """The values of a row's cells or an item's fields, which are by `label_key`.

        `where` leads to the record, such as a part's key and a position in its list.
        """
        values, lines = {}, list(lines)
        others = sources.keys() - _keys(line.label for line in lines)
        for line in lines:
            source, place = sources.get(md.label_key(line.label)), span
            if isinstance(source, md.Field):
                place, source = source.span, source.value
                self.use(place)
            for key in others if source is None else ():
                if is_misspelt(key, line.label):
                    other = sources[key]
                    if isinstance(other, md.Field):
                        self._report_misspelt(line.label, [other])
                    else:
                        self.report(span, f'this table\'s column "{line.label}" is misspelt')
            self.places[*where, line.key] = place
            values[line.key] = self.decode(line, source, place)
        return values

    # Problems.

    def report(self, span: md.Span, message: str) -> None:
        if (problem := Problem(span.line, 1, message)) not in self.problems:
            self.problems.append(problem)

    def doubt(self, span: md.Span, message: str) -> None:
        """A problem, unless outside text may be its cause."""
        if self.strict:
            self.report(span, message)

    def audit(self) -> None:
        """After reading: report each line that looks like data and was not read."""
        if not self.strict:
            return
        sign = re.compile("|".join([_ALWAYS_DATA, *self.shape.data_lines]))
        foreign, skipped = _keys(self.shape.foreign) - self._known, set(self._used)
        for element in self.elements:
            if isinstance(element, md.Table):
                skipped.update((element.span.line, element.span.line + 1))
                skipped.update(row.line for row in element.row_spans)
            elif isinstance(element, md.Fence) and self.text[element.span.start] in "`~":
                skipped.update(self._extent(element.span))
        strangers: list[tuple[md.Span, str]] = []
        for number, raw in enumerate(self._lines, self._first_line):
            if number in skipped or not raw.strip():
                continue
            line, span = _BULLET.sub("", raw, count=1).strip(), md.Span(line=number)
            found = match_field(line)
            label = found[1] if found else line.lstrip("# ") if line.startswith("#") else ""
            key = md.label_key(label)
            if key in foreign or (key in self._known and number in self._asides):
                strangers.append((span, label))
            elif found and key in self._known:
                way_out = f"keep one in its place, {_AS_REMARK}"
                self.report(span, f'"{label}" stands twice or out of place; {way_out}')
            elif sign.match(line):
                way_out = f"give it the form and place of its like, {_AS_REMARK}"
                self.report(span, f'"{line:.60}" is not understood here; {way_out}')
        # One label of another part may be a remark. More, or a title, show a lost heading.
        if len(strangers) > 1 or any(" " in label for _, label in strangers):
            self.report(strangers[0][0], f'"{strangers[0][1]}" {LOST_HEADING}')

    def report_renamed(self, label: str, value: str) -> None:
        """For an absent label: an unknown one that shares a word with it, or has such a `value`."""
        for field in self._fields:
            is_unknown = md.label_key(field.label) not in self._known | _keys(self.shape.foreign)
            is_like = set(field.label.lower().split()) & set(label.lower().split())
            is_meant = is_like or re.fullmatch(value, field.value)
            if is_unknown and is_meant and field.span.line not in self._asides:
                self.doubt(field.span, _did_you_mean(field.label, label))

    def report_lost_title(
        self, title: str, value: str, expected: bool | None, *, is_list: bool
    ) -> None:
        """Report unread text that may have stood under `title`, which is absent.

        That is text under a heading which shares a word with the title. In the title's place, it
        is also a list that no text leads to, text that fits the pattern `value`, and any list or
        headed text if the part is `expected`. None expects it if a later part follows.
        """
        rank, words = self.order.index(md.label_key(title)), _long_words(title)
        parts = [(e.span.start, at) for e in self.elements if (at := self._rank(e)) is not None]
        for above, element, heading in self._unclaimed():
            before = max((at for start, at in parts if start < element.span.start), default=-1)
            after = next((at for start, at in parts if start > element.span.start), None)
            is_in_place = before < rank and (after is None or after > rank)
            is_expected = after is not None if expected is None else expected
            if is_list != isinstance(element, md.Items) and (is_list or not heading):
                continue
            if words & _long_words(heading):
                is_lost = not is_misspelt(heading, title)  # That has its own message.
            elif isinstance(element, md.Field):
                continue
            elif is_list:
                is_lost = is_in_place and (is_expected or not isinstance(above, md.Paragraph))
            else:
                fits = isinstance(element, md.Paragraph) and re.fullmatch(value, element.text)
                is_lost = is_in_place and bool(fits or (heading and is_expected))
            # One finding will do, where two absent titles could each be meant.
            if is_lost and not self.problems:
                self.doubt(element.span, f'this is not read; put "{title}" above it, {_AS_REMARK}')

    def _rank(self, element: md.Element) -> int | None:
        key = md.label_key(_label_of(element))
        return self.order.index(key) if key in self.order else None

    def _unclaimed(self) -> Iterator[tuple[md.Element | None, md.Element, str]]:
        """Each text or list that no part reads, after the element above it, with its heading."""
        heading, in_prose = "", False
        for above, element in zip([None, *self.elements], self.elements, strict=False):
            if (rank := self._rank(element)) is not None:
                heading, in_prose = "", self.order[rank] in _keys(self.shape.prose)
            elif isinstance(element, md.Subheading):
                heading, in_prose = element.text, False
            elif isinstance(element, md.Field):
                if element.value and md.label_key(element.label) not in self._known:
                    yield above, element, element.label
            elif isinstance(element, md.Paragraph | md.Items) and not in_prose:
                first = element.items[0] if isinstance(element, md.Items) else element
                has_details = isinstance(first, md.Item) and first.fields
                is_data = has_details or first.span.line in self._used
                if not (is_data or _MARKED_REMARK.match(first.text)):
                    yield above, element, heading

    def _report_misspelt(self, label: str, elements: Iterable[md.Element]) -> None:
        for element in elements:
            typed = _label_of(element)
            if typed and md.label_key(typed) not in self._known and is_misspelt(typed, label):
                self.report(element.span, _did_you_mean(typed, label))

    def _extent(self, span: md.Span) -> range:
        return range(span.line, span.line + self.text.count("\n", span.start, span.end) + 1)

    def _is_parted(self, above: md.Span, below: md.Span) -> bool:
        return _BLANK_LINE.search(self.text, above.end, below.start) is not None

    def _stands_apart(self, span: md.Span) -> bool:
        extent = self._extent(span)
        beside = (extent.start - 1 - self._first_line, extent.stop - self._first_line)
        return not any(line.strip() for at in beside for line in self._lines[at : at + 1])


def _keys(labels: Iterable[str]) -> set[str]:
    return set(map(md.label_key, labels))


def _label_of(element: md.Element) -> str:
    if isinstance(element, md.Field):
        return element.label
    return element.text if isinstance(element, md.Subheading) else ""


def _long_words(title: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w{4,}", title.lower())}


def _did_you_mean(typed: str, label: str) -> str:
    return f'"{typed}" is not a label here; write "{label.strip("# ")}", {_AS_REMARK}'


def _without_comments(text: str, start: int, end: int) -> str:
    """One in a quote stays, since quotes are read as their source."""
    spans = [
        (start + first, start + last)
        for first, last in comment_spans(text[start:end], 0, html=True)
        if not text.startswith(">", text.rfind("\n", 0, start + first) + 1)
    ]
    return blanked(text, spans) if spans else text
