"""What a note states at an address: a list item with a block id, and its details under it.

    - The Heron Mini costs $29 ^claim-001
      - **Source:** https://shop.example.com/heron
      - **Expires:** 2031-05-09T18:00:00+02:00

A list item can be linked, which a table row cannot. A table with an id is one statement, with its
details above it.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from textwrap import dedent
from typing import NamedTuple

from vault_tools.core.clock import parse_time
from vault_tools.markdown import elements as md
from vault_tools.markdown.escaping import not_a_task
from vault_tools.markdown.labels import BareLabels
from vault_tools.markdown.link_syntax import BLOCK_ID, NUMBERED_ID, split_block_id
from vault_tools.markdown.note import Block, Note

EXPIRES, SUPERSEDES, UNTIL = "Expires", "Supersedes", "Until"

_BLOCK_LINK = re.compile(rf"\[\[([^\[\]#|\n]*)#\^({BLOCK_ID})")
_TIME = re.compile(
    r"[*`]*(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:[T ](\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)??)?[*`]*+"
    r"(?=[.,;]?(?:\s|\Z))(?! ?(?i:[ap]\.?m\b|\d|UTC|GMT|[+-]\d))"
)
_ID_BEFORE_REMARK = re.compile(rf"(.*?)\s\^({NUMBERED_ID})\s")
_KNOWN = BareLabels(in_items={md.label_key(EXPIRES), md.label_key(SUPERSEDES)})


class Statement(NamedTuple):
    """A claim or fact that a note states: a list item or table, with its block id and details.

    `text` and the values of `details` are Markdown. The keys of `details` are the labels in lower
    case, without spaces or punctuation.
    """

    id: str | None  # one that a person typed may have none
    text: str
    details: dict[str, str]
    path: str = ""
    span: md.Span = md.Span()
    fields: tuple[md.Field, ...] = ()  # the details with their spans, from `read_claim`

    @property
    def address(self) -> str | None:
        """`path#^id`, by which it is read or linked; None without an id."""
        return self.id and f"{self.path}#^{self.id}"

    @property
    def kind(self) -> str:
        """The word before the number in its id, such as `claim` for `^claim-001`; else empty."""
        kind, _, number = (self.id or "").lower().rpartition("-")
        return kind if number.isdecimal() else ""

    @property
    def expires_at(self) -> datetime | None:
        """The time in its `Expires` detail, if any."""
        return split_time(self.details.get(md.label_key(EXPIRES), ""))[0]

    @property
    def ended_at(self) -> datetime | None:
        """When it was retracted or superseded, from its `Until` detail."""
        return parse_time(self.details.get(md.label_key(UNTIL), "").partition("\n")[0])

    @property
    def supersedes(self) -> tuple[str, ...]:
        """The addresses of the statements that it replaces, as its links spell them."""
        links = _BLOCK_LINK.findall(self.details.get(md.label_key(SUPERSEDES), ""))
        return tuple(f"{path.strip() or self.path}#^{block_id}" for path, block_id in links)

    def with_fields(self, more: Iterable[md.Field]) -> "Statement":
        """Return a copy with further details."""
        fields = (*self.fields, *more)
        return self._replace(details=_values(fields), fields=fields)


def split_time(source: str) -> tuple[datetime | None, str]:
    """The time that a value starts with, and the remark after it."""
    found = _TIME.match(source)
    if found is None:
        return parse_time(source.partition("\n")[0]), ""
    year, month, day, hour, rest, zone = found.groups()
    time = f"T{hour:0>2}{rest}{'Z' if zone in ('UTC', 'GMT') else zone or ''}" if hour else ""
    return parse_time(f"{year}-{month:0>2}-{day:0>2}{time}"), source[found.end() :]


def format_claim(block_id: str, text: str, details: Mapping[str, str | None]) -> str:
    """Return the Markdown of a statement: `- text ^block_id`, and an item for each detail.

    `text` and the details are one line of Markdown each, and are not escaped. A detail of None is
    left out.
    """
    lines = [f"- {not_a_task(text)} ^{block_id}" if text else f"- ^{block_id}"]
    lines += [f"  - {md.format_field(k, v)}" for k, v in details.items() if v is not None]
    return "\n".join(lines)


def read_claim(item: md.Item, path: str = "") -> Statement:
    """Read a list item as a statement. Lines typed under the id are no part of its text."""
    below = [field for field in item.fields if field.span.line > item.span.line]
    fields = (*below, *md.find_fields(item.children))
    lines, block_id = item.text.split("\n"), None
    for at, line in enumerate(lines):
        rest, block_id = split_block_id(line.rstrip())
        if block_id is None and (remarked := _ID_BEFORE_REMARK.match(line)):
            rest, block_id = remarked.groups()
        if block_id:
            lines[at:] = [rest]
            break
    else:
        lines = lines[: below[0].span.line - item.span.line] if below else lines
    return Statement(block_id, "\n".join(lines).rstrip(), _values(fields), path, item.span, fields)


def _values(fields: Iterable[md.Field]) -> dict[str, str]:
    return {key: field.value for key, field in md.by_label(fields).items()}


def statement_at(path: str, text: str, block: Block) -> Statement | None:
    """What a block id names, if it names a list item or a table."""
    line = block.line - text.count("\n", block.start, block.id_start)
    span = md.Span(block.start, block.end, line)
    if text.startswith("|", block.start):
        above = text[max(0, block.start - 1000) : block.start].replace("\r\n", "\n")
        paragraph = above.rstrip().rpartition("\n\n")[2]
        fields = md.find_fields(md.read_elements(paragraph)) if "**" in paragraph else []
        return Statement(block.id, text[block.start : block.end], _values(fields), path, span)
    line_start = text.rfind("\n", 0, block.start) + 1
    for item in md.list_items(md.read_elements(dedent(text[line_start : block.end]), bare=_KNOWN)):
        return read_claim(item, path)._replace(id=block.id, span=span, fields=())
    return None


def statements_in(path: str, text: str, note: Note) -> list[Statement]:
    """Return a note's statements that have a block id, in order, but not those in comments."""
    found = (statement_at(path, text, block) for block in note.blocks if not block.commented)
    return [statement for statement in found if statement]
