"""The Markdown of a conversation: how an exchange is written, and read as people leave it.

    ## 09:12 Which tram goes to Belém?

    <!-- exchange x7k2m9qa3 0 2031-03-04T09:12:00+00:00 u26-k3j2h a34-p0w9e -->

    > [!user] Ann
    > Which tram goes to Belém?

    > [!assistant]
    > Take the **15E** from Cais do Sodré.

    ^x7k2m9qa3

The comment has the exchange's id, what orders it, its time, and a mark for each message.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Literal, NamedTuple, cast

from vault_tools.core.clock import parse_time
from vault_tools.core.paths import portable_name
from vault_tools.core.wording import count, one_line
from vault_tools.documents.document import paragraphs
from vault_tools.documents.passage import Span
from vault_tools.features.memory.keys import short_key
from vault_tools.markdown.escaping import (
    escape_inline,
    fence,
    inert_callout,
    prefix_lines,
    restore_prose,
    strip_prefixes,
    unescape_inline,
    unfence,
)
from vault_tools.markdown.note import Note, Problem
from vault_tools.markdown.spans import HIDDEN, blanked, comment_spans
from vault_tools.storage.files import digest_of

Role = Literal[
    "system", "developer", "user", "attachment", "assistant", "commentary", "media",
    "thinking", "call", "result", "error",
]  # fmt: skip

NOT_KEPT = "[the file was not imported]"
PROMPTS, ASKING = ("system", "developer"), ("user", "attachment")
WORK = ("thinking", "call", "result", "error")
TITLE_LENGTH = 60
NO_RESULT = "(The call was never answered.)"  # is sent to a model, and never stored
REPEATED = "As before"  # titles a prompt whose text stands earlier in the thread

_LETTERS = {"commentary": "a", "error": "r", "developer": "s", "attachment": "f"}
_KINDS = "user|assistant|commentary|system|thinking|tool|attachment|media"
_CALLOUT = re.compile(rf"(?i) {{0,3}}> ?\[!({_KINDS})(?:\|[^\]\n]*)?\][-+]?[ \t]*(.*)\n?")
_RECORD = (
    r"<!-- exchange (?P<id>[a-z0-9]+) (?P<lead>\d{1,12}) (?P<at>\S+)(?P<marks>[\x20\w.-]*) -->"
)
_BLOCK = re.compile(
    rf"""^(?:(?P<record>{_RECORD.replace(" ", "[ ]")})[ \t]*\r?$\n?
    | (?P<quote>[ ]{{0,3}}>.*\n?(?:(?![ ]{{0,3}}>[ ]?\[!(?i:user|assistant)\])[ ]{{0,3}}>.*\n?)*)
    | (?P<heading>\#\#?[ \t].*\n?) | \^(?P<end>[\w-]+)[ \t]*\r?$\n?
    | (?P<other>[ ]{{0,3}}(?P<marker>```+|~~~+)[^`\n]*\n(?s:.*?)(?:^[ ]{{0,3}}(?P=marker).*\n?|\Z)
      | [ \t]*%%(?s:.*?)(?:%%.*\n?|\Z) | [ \t]*\S.*\n?))""",
    re.MULTILINE | re.VERBOSE,
)
_STEP = re.compile(
    r"(?i:\*\*(Thinking|Call|Result|Error):\*\*)[ \t]*(.*)\n+"
    r"(`{3,})(.*)\n((?:(?!\3).*\n)*)\3`*[ \t]*$\s*",
    re.MULTILINE,
)
_TOOL = re.compile(r"(.*?)(?: ?\(([^()]*)\))?\s*")
_FILE = re.compile(r"!?\[\[([^\[\]|#]+)(?:\|.*)?\]\]\s*")
_TIME_IN_HEADING = re.compile(r"\A(?:\d{4}-\d\d-\d\d )?\d\d:\d\d ?")

_TOUCHING = 'this line touches a message; start it with "> ", or put a blank line above it'
_STRAY_QUOTE = "this quote is in no message; join it to one, or move it below the exchange"
_STRAY_MESSAGE = "this message is in no exchange; put it between a comment and its block id"
_NOT_CODE = "each part of this callout must be a code block, under its label if it is a tool's"
_UNMARKED = (
    'a message is gone, and this may be it; put "> [!user]" or "> [!assistant]" back, '
    "or move this below the exchange"
)


class Item(NamedTuple):
    """One message, or one part of a message, whatever API it came from.

    `attachment` is the user's and `media` the assistant's or a tool's: a file with `data`, or else
    a URL or a text. `commentary` is what the assistant says on the way to its answer.
    """

    role: Role
    text: str  # of a call, its arguments as JSON
    name: str = ""  # of the speaker, the tool or the file
    call_id: str = ""
    id: str = ""  # the message's own, which all of its parts share
    at: datetime | None = None
    data: bytes | None = None
    path: str = ""  # of the file, once it is in the vault
    span: Span = (0, 0)  # of its callout, once it is in a note

    @property
    def mark(self) -> str:
        """Role, length and digest, then a digest of any id: `u26-k3j2h.m2x8d0qa`."""
        text = "".join(self.text.split()) if self.role == "call" else self.text
        content = self.call_id + text if self.data is None else digest_of(self.data)
        said = f"{_LETTERS.get(self.role, self.role[0])}{len(text)}-{short_key(content, 5)}"
        return f"{said}.{short_key(self.id, 8)}" if self.id else said


def without_id(mark: str) -> str:
    return mark.partition(".")[0]


def id_in(mark: str) -> str:
    return mark.partition(".")[2]


class Record(NamedTuple):
    """What tells an exchange when it is sent again."""

    id: str
    lead: int  # the seconds by which its place in the thread is later than its time
    at: datetime
    marks: tuple[str, ...]
    path: str = ""  # of its note. In a thread, one without is forgotten

    @property
    def address(self) -> str:
        return f"{self.path}#^{self.id}"

    @property
    def place(self) -> tuple[float, str]:
        """Orders a thread. It follows all that its writer had seen, whatever that one's clock."""
        return self.at.timestamp() + self.lead, self.id

    @property
    def prompts(self) -> list[str]:
        return [without_id(mark) for mark in self.marks if mark[0] == "s"]

    def __str__(self) -> str:
        parts = self.id, str(self.lead), self.at.isoformat(), *self.marks
        return f"<!-- exchange {' '.join(parts)} -->"


@dataclass
class Exchange:
    """One as it stands in a note. Its span runs from its heading to its block id."""

    record: Record
    span: Span
    heading: Span | None
    items: list[Item] = field(default_factory=list)
    remarks: list[Span] = field(default_factory=list)


def repeated_mark(item: Item) -> str | None:
    """The mark of the prompt that an item stands for, if it has no text of its own."""
    found = item.role in PROMPTS and re.fullmatch(rf"{REPEATED} \((s\d+-\w+)\)", item.name)
    return found[1] if found else None


def records_in(text: str, path: str = "") -> list[Record]:
    """Find the records alone, many times sooner than a `Reading` does."""
    found = (_record(m, path) for m in re.finditer(_RECORD, text) if text[m.start() - 1] == "\n")
    return [*filter(None, found)]


def _record(found: re.Match[str], path: str = "") -> Record | None:
    at, marks = parse_time(found["at"]), tuple(found["marks"].split())
    return Record(found["id"], int(found["lead"]), at, marks, path) if at else None


def title_for(items: Iterable[Item]) -> str:
    """The start of the question, or failing that of the answer."""
    said = (each.text for each in items if each.role in ("user", "assistant"))
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", next(said, "")[:2000])
    return one_line(text, TITLE_LENGTH)


def name_for(title: str) -> str:
    """The part of a file's name that stands for a title."""
    encoding = sys.getfilesystemencoding()  # A locale such as `C` cannot spell every name.
    spelt = title.rstrip("…").encode(encoding, "ignore").decode(encoding)
    return portable_name(spelt, TITLE_LENGTH)


def heading_title(heading: str) -> str:
    """What `title_for` gave, from a heading's line."""
    return unescape_inline(_TIME_IN_HEADING.sub("", heading.lstrip("#").strip()))


def format_exchange(record: Record, items: Sequence[Item], started: datetime) -> str:
    """`started` is the note's time: a heading on a later day has its date too."""
    day = "" if record.at.date() == started.date() else f"{record.at.date()} "
    title = re.sub(r"(?<=\s)#(?=#*\Z)", "&#35;", escape_inline(title_for(items)))
    heading = f"## {day}{record.at:%H:%M} {title}".rstrip()
    return paragraphs(heading, str(record), format_items(items), f"^{record.id}") + "\n"


def format_items(items: Sequence[Item]) -> str:
    """A callout for each message, and a folded one for each run of thinking and tool calls."""
    runs = ((work, [*run]) for work, run in groupby(items, lambda item: item.role in WORK))
    return paragraphs(*(_work(run) if work else paragraphs(*map(_said, run)) for work, run in runs))


def _said(item: Item) -> str:
    name = escape_inline(item.name)
    if item.path:
        is_shown = re.search(r"\.(png|jpe?g|gif|webp|avif|bmp)\Z", item.path)
        return f"> [!{item.role}] {name}".rstrip() + f"\n> {'!' * bool(is_shown)}[[{item.path}]]"
    if item.role in ("attachment", "media"):
        return prefix_lines(f"[!{item.role}]- {name}".rstrip() + f"\n{fence(item.text)}")
    if item.role in PROMPTS:
        title = "System prompt" if item.role == "system" else "Developer message"
        return inert_callout(f"[!system]- {title}{name and ': '}{name}", item.text, _KINDS)
    return inert_callout(f"[!{item.role}] {name}".rstrip(), item.text, _KINDS)


def _work(items: list[Item]) -> str:
    def step(item: Item) -> str:
        name, call_id = (
            re.sub("[()]", lambda m: f"&#{ord(m[0])};", escape_inline(each))
            for each in (item.name, item.call_id)
        )
        label = f"**{item.role.title()}:** {name}{call_id and f' ({call_id})'}".rstrip()
        return f"{label}\n{fence(item.text, 'json' if item.role == 'call' else 'text', _KINDS)}"

    calls = [each.name for each in items if each.role == "call"]
    if all(each.role == "thinking" for each in items):
        return paragraphs(*(inert_callout("[!thinking]-", each.text, _KINDS) for each in items))
    names = escape_inline(one_line(", ".join(dict.fromkeys(calls)), TITLE_LENGTH))
    title = f"{count(len(calls), 'tool call')}: {names}" if calls else "Tool results"
    return prefix_lines(f"[!tool]- {title}\n" + "\n".join(map(step, items)))


class Reading:
    """A note's exchanges, the remarks that belong to none, and what is not understood in it."""

    def __init__(self, text: str, note: Note) -> None:
        self.exchanges: list[Exchange] = []
        self.remarks: list[Span] = []
        self.problems: list[Problem] = []
        self._text, self._heading = text, cast(Span | None, None)
        self._open: Exchange | None = None  # has had its comment, and not yet its block id
        self._last: Exchange | None = None  # the one that a remark here is about
        self._message_end = -1
        for block in _BLOCK.finditer(text, note.body_start):
            self._take(block)
        self._require_closed()
        self._remark(self._heading)
        for line, column, what in filter(None, (note.unclosed, note.invalid_properties)):
            self.problems.append(Problem(line, column, f"{what} hides the rest; close or mend it"))

    def _report(self, at: int, message: str) -> None:
        self.problems.append(Problem(self._text.count("\n", 0, at) + 1, 1, message))

    def _take(self, block: re.Match[str]) -> None:
        start, end = block.span()
        if block["record"] and (record := _record(block)):
            self._require_closed()
            heading, self._heading = self._heading, None
            first = heading[0] if heading else start
            self._open = self._last = Exchange(record, (first, end), heading)
            self.exchanges.append(self._open)
        elif block["heading"] and not self._open:
            self._remark(self._heading)
            self._heading, self._last = block.span(), None
        elif self._open and (block["end"] or "").lower() == self._open.record.id:
            self._close(self._open, end)
        elif block["quote"] and (head := _CALLOUT.match(block["quote"])):
            self._message(head, block.span())
        else:
            if start == self._message_end and not block[0].lstrip().startswith(("%%", "#")):
                self._report(start, _TOUCHING)
            elif self._open and block["quote"] and not re.match(r"\s*> ?\[!", block[0]):
                self._report(start, _STRAY_QUOTE)
            self._remark(block.span())

    def _remark(self, span: Span | None) -> None:
        """Lines that follow each other are one remark."""
        remarks = self._last.remarks if self._last else self.remarks
        if span and remarks and remarks[-1][1] == span[0]:
            span = remarks.pop()[0], span[1]
        remarks += [span] if span else []

    def _close(self, exchange: Exchange, end: int) -> None:
        exchange.span, self._open = (exchange.span[0], end), None
        said = sum(item.role in ("user", "assistant", "commentary") for item in exchange.items)
        if exchange.remarks and said < sum(mark[0] in "ua" for mark in exchange.record.marks):
            self._report(exchange.remarks[0][0], _UNMARKED)

    def _require_closed(self) -> None:
        if each := self._open:
            end = each.items[-1].span[1] if each.items else each.span[1]
            self._report(end, f'the exchange has lost its last line; put "^{each.record.id}" back')
            each.span, self._open = (each.span[0], end), None

    def _message(self, head: re.Match[str], span: Span) -> None:
        body = strip_prefixes(head.string[head.end() :].replace("\r\n", "\n").removesuffix("\n"))
        items, self._message_end = _items(head[1].lower(), head[2].strip(), body), span[1]
        if self._open and items is not None:
            self._open.items += (item._replace(span=span) for item in items)
        else:
            self._report(span[0], _NOT_CODE if self._open else _STRAY_MESSAGE)
            self._remark(span)


def _items(kind: str, title: str, body: str) -> list[Item] | None:
    """None if the callout cannot be read."""
    if kind == "tool":
        steps = [*_STEP.finditer(body)]
        return [*map(_step, steps)] if sum(len(m[0]) for m in steps) == len(body.lstrip()) else None
    role, name = cast(Role, kind), unescape_inline(title)
    if kind in ("attachment", "media"):
        if file := _FILE.fullmatch(body):
            return [Item(role, "", name, path=file[1])]
        if not body.strip():
            return []
        code = re.fullmatch(r"(`{3,})(.*)\n((?s:.*))\1\s*", body)
        return [Item(role, unfence(code[2], code[3]), name)] if code else None
    if re.search(rf"(?im)^\s*\[!(?:{_KINDS})\]", body):
        return None
    if "%%" in body:  # Ours are escaped, so this is a person's remark.
        hidden = blanked(body, comment_spans(body, 0, html=False))
        body = re.sub(f"\n{HIDDEN}+(?=\n|\\Z)| ?{HIDDEN}+", "", hidden)
    if kind == "system":
        role = "developer" if title.lower().startswith("developer") else "system"
        name = unescape_inline(title.partition(": ")[2])
    return [Item(role, restore_prose(body), "" if kind == "thinking" else name)]


def _step(found: re.Match[str]) -> Item:
    tool = _TOOL.fullmatch(found[2])
    name, call_id = (unescape_inline(each or "") for each in tool.groups()) if tool else ("", "")
    return Item(cast(Role, found[1].lower()), unfence(found[4], found[5]), name, call_id)
