"""Reads a user's `facts.md`: a list that people edit, in which an ended fact stays, struck through.

- ~~Lives in Lisbon~~ ^fact-482910375
  - **Key:** home
  - **Since:** 2031-01-05T09:00:00+00:00
  - **Until:** 2031-03-02T18:30:00+00:00
- Lives in Porto ^fact-730164829
  - **Key:** home
  - **Since:** 2031-03-02T18:30:00+00:00
  - **Supersedes:** [[#^fact-482910375]]
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from vault_tools.core.clock import system_clock, with_offset
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import fold
from vault_tools.documents.body import is_misspelt
from vault_tools.documents.doctype import declared_type
from vault_tools.documents.document import Document
from vault_tools.documents.erasure import CONFLICT_MARKER, Erasure, whole_lines
from vault_tools.documents.passage import Passage, Span
from vault_tools.documents.statements import (
    EXPIRES,
    SUPERSEDES,
    UNTIL,
    Statement,
    read_claim,
    split_time,
)
from vault_tools.features.memory.plugin import FACTS
from vault_tools.markdown import elements as md
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.labels import BareLabels, label_key
from vault_tools.markdown.note import Note, Problem
from vault_tools.markdown.spans import MOST_KEPT_PIECES, list_pieces, masked
from vault_tools.markdown.splices import line_start
from vault_tools.retrieval.dates import period_spelt

KIND, KEY, SINCE, SOURCE = "fact", "Key", "Since", "Source"
# In a note that a person made, their own lists are not ours: the facts go under this heading.
HEADING = "Remembered"
_OWN_ID = re.compile(rf"(?mi)\^(?<!\S\^){KIND}-[0-9]+(?=[ \t\r]*$)")

_TIMES = SINCE, EXPIRES, UNTIL
_LABELS = {label_key(label): label for label in (KEY, SOURCE, SUPERSEDES, *_TIMES)}
_BARE = BareLabels(in_items=_LABELS)
_STRUCK = re.compile(r"~~(.*)~~\.?(?:\s*\(.*\))?", re.DOTALL)
# An item that nobody has edited needs no parser, which takes 20 times as long.
_AS_WRITTEN = re.compile(
    rf"(?m)^- (?!\d+[.)])((?:~~)?[^\W_][^\n\0]*(?<=\S)) \^({KIND}-[0-9]+)\r?\n"
    rf"((?:  - \*\*(?:{'|'.join(_LABELS.values())}):\*\*(?!.*\s\^) \S[^\n\0]*\n|(?!))++)"
    r"(?=- [\w~]|\s*\Z)"
)
# As a phone or a word processor leaves it: another dash, or spaces that do not break.
_BULLET = re.compile(r"\n(?!(?:  )?- )([ \t\xa0]*)(?:[-*+][ \xa0\u202f]|[–—•][ \t\xa0\u202f])")
_ITEM_OPENING = re.compile(r"[ \t]*\S+[ \t]*")
_NO_SPACE = re.compile(r"\n-(?=[^\W\d])")
# A fact or a detail of one, where a merge or a slip has left it unreadable.
_OUR_ENTRY = re.compile(
    r"(?m)^(?:.*[ \t](\^fact-\d+)[ \t\r]*|- \*\*(?:Key|Source):\*\* .*)$(?:\n[ \t]+\S.*)*\n?"
)
_OUR_TIME = re.compile(r"[\d-]{10}T[\d:]{8}[+-]\d\d:\d\d")
_LONG_AGO = datetime(1, 1, 2, tzinfo=UTC)
_CITED = re.compile(r"\[\[([^\[\]|]+)(?:\|[^\[\]]*)?\]\]")


class _Fact(NamedTuple):
    address: str  # only the note's path, for a fact that a person typed without a block id
    text: str
    key: str | None
    at: datetime | None  # since when it holds
    expires_at: datetime | None
    source: str | None


class RememberedFact(_Fact):
    """One fact about a user. The attributes below do not count when facts are compared."""

    until: datetime | None = None  # when it ends or has ended, in any way
    # Only from `remember`: the facts that it ended, and current ones that it may contradict.
    ended: Sequence["RememberedFact"] = ()
    similar: Sequence["RememberedFact"] = ()

    @property
    def path(self) -> str:
        """The note that holds it."""
        return self.address.partition("#")[0]


class Listed(NamedTuple):
    """A fact where it stands in the note."""

    span: Span
    stated: _Fact
    statement: Statement  # `layout_of` has its fields and span
    is_ended: bool  # whatever the clock says
    until: datetime | None
    supersedes: tuple[str, ...]  # addresses, in lower case
    fragment: str
    wording: str  # this and the next are as facts are compared
    key: str
    problems: tuple[Problem, ...] = ()
    successor: "Listed | None" = None

    @property
    def fact(self) -> RememberedFact:
        fact = RememberedFact(*self.stated)
        fact.until = self.until
        return fact

    @property
    def was_ended_by_us(self) -> bool:
        """A person types a date, and not seconds and an offset."""
        return bool(_OUR_TIME.fullmatch(self.statement.details.get("until", "")))

    def held(self, moment: datetime) -> bool:
        return (self.stated.at or moment) <= moment and not (self.until and self.until <= moment)

    def holds(self, now: datetime) -> bool:
        """A `Since` that lies ahead is another clock's, and does not count."""
        return not (self.is_ended or (self.until and self.until <= now))


def passages(document: Document) -> Iterator[Passage]:
    """Each fact, ended ones too. One with a slip has no text: it is erased, and not recalled."""
    text, note = document.text, document.note
    if note.conflicts:  # A marker would be read as a part of the fact above it.
        text = CONFLICT_MARKER.sub(lambda line: "\n" * len(line[0]), text)
    listed, problems = listing(document.path, text, note)
    doubled = set[str]()
    try:
        document.require_merged()
        document.require_understood(problems)
        document.require_distinct_ids()
    except VaultError as error:
        warn(f"a part of {document.path} is left out of recall: {error}")
        uses = Counter(each.fragment.lower() for each in listed if each.fragment)
        doubled = {name for name, count in uses.items() if count > 1}
    spans = [whole_lines(text, *each.span) for each in listed]
    for each, span in zip(listed, spans, strict=True):
        fact, key, successor = each.stated, each.stated.key or "", each.successor
        is_sound = not (each.problems or note.conflicts or each.fragment.lower() in doubled)
        yield Passage(
            *(fact.text * is_sound, span, each.fragment, KIND, key, fact.at, each.until),
            key=key,
            source=fact.source or "",
            replaced_by=successor.fragment if successor else "",
        )
    for (_, start), (end, _) in pairwise([(0, 0), *spans, (len(text), 0)]):
        for unread in _OUR_ENTRY.finditer(text, start, end) if start < end else ():
            yield Passage("", unread.span(), unread[1] or "", KIND)


def drop_references(erasure: Erasure, document: Document) -> None:
    """Cut each `Source` or `Supersedes` that leads to something that goes."""
    lines = (whole_lines(document.text, k.start, k.end) for k in erasure.dead_links(document))
    erasure.cut(
        document, [s for s in lines if document.text[slice(*s)].lstrip().startswith("- **")]
    )


def listing(path: str, text: str, note: Note) -> tuple[list[Listed], list[Problem]]:
    """The facts in the note's order, and what is not understood."""
    section = (0, len(text)) if is_ours(note) else our_section(note) or (0, 0)
    listed, problems = _listing(path, text, note.body_start, *section)
    if section[1] and (unclosed := note.unclosed):
        message = f"{unclosed.message} is never closed, and hides the rest; close it"
        return listed, [*problems, unclosed._replace(message=message)]
    return listed, problems


@lru_cache(maxsize=8)
def _listing(
    path: str, text: str, body_start: int, start: int, end: int
) -> tuple[list[Listed], list[Problem]]:
    shown, at = _shown(text, body_start), body_start
    found, slips = list[Listed](), list[re.Match[str]]()
    pieces = ((max(first, body_start), last) for first, last in list_pieces(shown, body_start))
    unedited = (_unedited(path, shown[first:last], first) for first, last in pieces)
    for item in chain(*unedited, [None]):
        if at < (stop := item.span[0] if item else len(shown)):
            found += (parsed := _parsed(path, shown, at, stop))
            read = {each.fragment.lower() for each in parsed}
            slips += (m for m in _OWN_ID.finditer(shown, at, stop) if m[0].lower() not in read)
            slips += _NO_SPACE.finditer(shown, max(at - 1, start), min(stop, end))
        if item:
            found.append(item)
            at = shown.index("\n", item.span[1]) + 1
    listed = _dated([x for x in found if start <= x.span[0] < end or x.statement.kind == KIND])
    problems = [problem for each in listed for problem in each.problems]
    for slip in slips:
        name = slip[0] if slip.re is _OWN_ID else "this"
        message = f'{name} is not read as a fact; start its line with "- ", with no indent'
        problems.append(Problem(shown.count("\n", 0, slip.end()) + 1, 1, message))
    return listed, problems


@lru_cache(maxsize=2)
def _shown(text: str, body_start: int) -> str:
    """Without comments and code, with plain bullets, and with every offset as it was."""

    def plain(bullet: re.Match[str]) -> str:
        return "\n" + bullet[1].replace("\xa0", " ") + "- "

    return _BULLET.sub(plain, "\n" + masked(text, body_start))[1:]


def layout_of(document: Document, listed: Listed) -> tuple[Statement, Span | None, int]:
    """A fact's statement with its details' places, the span of its words, and their indent."""
    shown, (start, end) = _shown(document.text, document.note.body_start), listed.span
    items = md.list_items(md.read_elements(shown, *whole_lines(shown, start, end), _BARE))
    statement = read_claim(next(items), document.path)
    opening = _ITEM_OPENING.match(shown, line_start(shown, start))
    assert opening
    # Line breaks, indents and comments may stand between the words.
    pattern = r"[\s\0]+".join(map(re.escape, statement.text.split()))
    words = re.compile(pattern).search(shown, opening.end(), end)
    return statement, words and words.span(), len(opening[0].expandtabs(4))


@lru_cache(maxsize=MOST_KEPT_PIECES)
def _unedited(path: str, piece: str, offset: int) -> list[Listed]:
    """The facts that are as we write them, in a piece of the note."""
    return [
        Listed((offset + item.start(), offset + item.start() + len(item[0].rstrip())), *known[1:])
        for item in _AS_WRITTEN.finditer(piece)
        if (known := _as_written(path, *item.groups()))
    ]


@lru_cache(maxsize=20_000)
def _as_written(path: str, text: str, block_id: str, lines: str) -> Listed | None:
    """None if there may be something to report, which needs its line."""
    pairs = [line[6:].split(":** ", 1) for line in lines.rstrip().split("\n")]
    details = {label.lower(): value.strip() for label, value in reversed(pairs)}
    is_sound = all(_time(details, label) for label in _TIMES if label.lower() in details)
    is_plain = is_sound and "%%" not in text + lines and " ^" not in text
    return _listed(Statement(block_id, text, details, path)) if is_plain else None


def _parsed(path: str, text: str, start: int, end: int) -> list[Listed]:
    found: list[Listed] = []
    for item in md.list_items(md.read_elements(text, start, end, _BARE)):
        statement = read_claim(item, path)
        if found and (detail := _stray_detail(item, statement)):
            # Otherwise it belongs to a fact without its bullet, which is reported itself.
            if not _OWN_ID.search(text, found[-1].span[1], item.span.start):
                found[-1] = found[-1]._replace(problems=(*found[-1].problems, detail))
        elif (each := _listed(statement, _remarks(item, statement))).stated.text.strip():
            found.append(each._replace(problems=() if each.is_ended else (*_slips(statement),)))
    return found


def _remarks(item: md.Item, statement: Statement) -> str:
    """What a person has typed after a fact's id or under it, which is a part of it."""
    after_id = item.text.partition("\n")[0].partition(f" ^{statement.id} ")[2].strip()
    below = (each.text for each in item.children if isinstance(each, md.Paragraph))
    return ", ".join(filter(None, (after_id, *below, *_sub_items(item.children))))


def _sub_items(elements: Iterable[md.Element]) -> Iterator[str]:
    for item in md.list_items(elements):
        labels = [each for each in item.fields if each.span.line == item.span.line]
        if not (labels and label_key(labels[0].label) in _LABELS):
            own = f"{labels[0].label}: {labels[0].value}" if labels else read_claim(item).text
            deeper = ", ".join(_sub_items(item.children))
            if own and not _STRUCK.fullmatch(own):
                yield f"{own} ({deeper})" if deeper else own


def _listed(statement: Statement, remarks: str = "") -> Listed:
    details, struck = statement.details, _STRUCK.fullmatch(statement.text)
    key, source = (details.get(label.lower(), "").partition("\n")[0] for label in (KEY, SOURCE))
    text, cited = struck[1] if struck else statement.text, _CITED.fullmatch(source)
    fact = _Fact(
        statement.address or statement.path,
        unescape_inline(f"{text.removesuffix(':')}: {remarks}" if remarks else text),
        unescape_inline(key) or None,
        _time(details, SINCE),
        _time(details, EXPIRES),
        cited[1] if cited else unescape_inline(source) or None,
    )
    supersedes = tuple(old.lower() for old in statement.supersedes)
    end = bool(struck), _time(details, UNTIL), supersedes
    names = fact.address.partition("#")[2], wording_of(fact.text), plain_key(fact.key or "")
    return Listed(statement.span[:2], fact, statement, *end, *names)


def wording_of(text: str) -> str:
    return plain_key(text).replace("’", "'").rstrip(".!。 ")


def plain_key(key: str) -> str:
    return " ".join(fold(key).split())


def _time(details: dict[str, str], label: str) -> datetime | None:
    value = details.get(label.lower())
    return _time_in(value, label) if value else None


def _time_in(value: str, label: str) -> datetime | None:
    """A month or a year is no end, as it may mean its first day or its last."""
    time = split_time(line := value.partition("\n")[0])[0]
    if not time and (days := period_spelt(line)) and (label == SINCE or days[0] == days[1]):
        return with_offset(datetime.fromordinal(days[0]))
    return time


def _dated(listed: list[Listed]) -> list[Listed]:
    """Each with its successor and its end. One that ended at no known time never held."""
    successors = {old: x for x in listed for old in x.supersedes}
    for place, each in enumerate(listed):
        fact = each.stated
        successor = successors.get(fact.address.lower())
        if successor or each.is_ended or fact.expires_at:
            is_ended = each.is_ended or bool(successor)
            ends = each.until, successor and successor.stated.at
            if is_ended and each.until and each.until > system_clock() and not each.was_ended_by_us:
                ends = None, ends[1]  # A person struck it before the end that they had typed.
            unknown = (fact.at or _LONG_AGO) if is_ended and not any(ends) else None
            until = min(filter(None, (*ends, unknown, fact.expires_at)), default=None)
            listed[place] = each._replace(is_ended=is_ended, until=until, successor=successor)
    return listed


def _stray_detail(item: md.Item, statement: Statement) -> Problem | None:
    for field in () if statement.id else item.fields[:1]:
        if (
            field.is_bold
            and field.span.line == item.span.line
            and label_key(field.label) in _LABELS
        ):
            return Problem(
                item.span.line, 1, f'"{field.label}" is no fact; indent it under its own'
            )
    return None


def _slips(statement: Statement) -> Iterator[Problem]:
    absent = [label for key, label in _LABELS.items() if key not in statement.details]
    for field in statement.fields:
        key, line = label_key(field.label), field.span.line
        if key not in _LABELS:
            for label in (each for each in absent if is_misspelt(field.label, each)):
                yield Problem(line, 1, f'"{field.label}" is not a label here; write "{label}"')
        elif _LABELS[key] in _TIMES and field.value and not _time_in(field.value, _LABELS[key]):
            way_out = "write one such as 2031-03-02, or delete the line"
            yield Problem(line, 1, f'{field.label}: "{field.value:.60}" is no time; {way_out}')


def is_ours(note: Note) -> bool:
    return declared_type(note.properties) == FACTS.name


def our_section(note: Note) -> Span | None:
    for position, heading in enumerate(note.headings):
        if fold(heading.text) == fold(HEADING):
            return heading.end, note.section_end(position)
    return None
