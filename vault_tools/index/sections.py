"""The rows of a text index, and how a note is made into them."""

import marshal
import re
from bisect import bisect_right
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from vault_tools.core.clock import parse_time, with_offset
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import (
    USERS_FOLDER,
    Audience,
    fold,
    folder_of,
    is_note,
    title_of,
    without_md,
)
from vault_tools.documents.doctype import HEALTH_REPORT, UNTYPED
from vault_tools.documents.document import Document
from vault_tools.documents.passage import Message, Passage, Span
from vault_tools.index.terms import indexed
from vault_tools.index.view import View
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.note import Heading, Locator, Note
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.spans import HIDDEN, blanked, comment_spans
from vault_tools.storage.files import Encoding, TextFile, digest_of
from vault_tools.storage.store import Store

# The columns of the full-text table, and what a word in each is worth.
WEIGHTS = {"names": 8.0, "properties": 1.0, "heading": 4.0, "body": 1.0, "context": 2.0}

VECTORS_SUFFIX = ".vectors.sqlite"

_PROPERTY_NAME = re.compile(r"^[\w -]{1,99}:(?=\s)", re.MULTILINE)
_ALIASES = re.compile(r"^aliases:.*(?:\n[ -].*)*", re.MULTILINE)
_BLANK_LINES = re.compile(r"(?:\r?\n){3,}")
_CONTEXT_CHARS = 200
# A stored answer has every word of its question, and is still not the evidence.
_COPY_WEIGHT = 0.25
# An exchange is also found by how its answer was reached.
_WORK_WEIGHT = 0.6
# About as much as a sentence model reads, ending with a line or a word where it can.
_PART = re.compile(r"\S(?:.{0,1200}\Z|.{400,1200}(?=\n)|.{0,1200}(?=\s)|.{0,1200})", re.DOTALL)


class SearchSection(NamedTuple):
    """One row: a passage or a part of one, or the text from a heading to the next of any level."""

    line: int = 1
    body_line: int = 1
    names: str = ""  # the title and aliases, in the first section only
    properties: str = ""  # as written, in the first section only
    heading: str | None = None
    body: str = ""
    context: str = ""  # the title and the headings above, which raise a match but do not make one
    # The rest is for a passage that the note's type declares.
    kind: str = ""
    fragment: str = ""
    at: str = ""  # in ISO 8601, where it is not the group's time
    expires: float | None = None  # a timestamp
    weight: float = 1.0  # below 1, its labels count only as words too
    role: str = ""  # of a message
    start: int | None = None  # where `body` stands in the note, if it is as written there
    speaker: str = ""  # a message's name
    title: str = ""  # this and the rest are as in `Passage`
    key: str = ""
    replaced_by: str = ""

    def columns(self, language: str) -> list[str]:
        values = _PROPERTY_NAME.sub("", self.properties)
        texts = (self.names, values, self.heading or "", self.body, self.context)
        return [text and indexed(text, language) for text in texts]

    @property
    def prose(self) -> str:
        """What a model is given to read. Nothing for a section that has only labels."""
        labels = filter(None, (self.names, self.context, self.heading))
        return "\n".join((*labels, self.body.strip())) if self.body.strip() else ""


@dataclass
class RowGroup:
    """Rows that are ranked as belonging together: an exchange, a passage, or a whole note."""

    sections: list[SearchSection]
    at: datetime | None = None
    thread: str = ""  # names the conversation, if it is an exchange of one
    run: str = ""  # the same for groups that are each other's context
    anchor: int | None = None  # what a fact's source finds it by
    source: str = ""  # of a fact

    @cached_property
    def content(self) -> int:
        """A digest of it all, by which an index knows the groups that it has."""
        own = str(self.at), self.thread, self.run, self.anchor, self.source
        return number_of(marshal.dumps(([*map(tuple, self.sections)], own), 2))


class Corpus(Hashable, Protocol):
    """Which notes an index holds, and in what form. Equal corpora share an index."""

    @property
    def folder(self) -> str:
        """Empty for the whole vault."""

    def groups(self, view: View, path: str, text: str, note: Note) -> list[RowGroup]: ...


def vector_key(prose: str) -> str:
    """Names a row's vector on disk, after the name of the model."""
    return digest_of(prose.encode(errors="replace"))[:24]


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def number_of(data: bytes) -> int:
    """A digest that SQLite can hold as a number."""
    return int(digest_of(data)[:15], 16)


def anchor_of(seen_from: str, path: str, fragment: str | None) -> int:
    """Stands for a part of a note, or with no `fragment` for all of it, within one user's notes.

    An exchange goes by its fragment alone, which stays when its note is renamed.
    """
    owner = seen_from.split("/")[:2]
    return number_of(as_bytes(fold(f"{owner}#{without_md(path)}#{fragment}")))


def is_in(corpus: Corpus, path: str) -> bool:
    if type(corpus) is SharedNotes and path.lower().startswith(f"{USERS_FOLDER}/"):
        return False
    return is_note(path) and path.startswith(corpus.folder and corpus.folder + "/")


@dataclass(frozen=True)
class EveryNote:
    """For `search` and `ask`: all that notes show, as it is written."""

    folder: str = ""

    def groups(self, view: View, path: str, text: str, note: Note) -> list[RowGroup]:
        """A passage that is a part of its note is a row. The other text goes by its headings."""
        doc_type = view.catalog.type_of(path, note) or UNTYPED
        properties = PropertyReader(note.properties)
        at = properties.time("created_at")
        if doc_type.passages and not doc_type.indivisible:
            with suppress(VaultError):
                return _as_written(document_in(view, path, text, note), at)
        if doc_type.ranks_as == "turn":
            # Its alias is the start of its query, which would count as a title and again as text.
            body = text[note.body_start :]
            own = [a for a in note.aliases if not all(w in body for w in re.findall(r"\w+", a))]
            first, *rest = sections_of(path, text, note._replace(aliases=tuple(own)))
            labels = _ALIASES.sub(lambda lines: "\n" * lines[0].count("\n"), first.properties)
            thread = f"{folder_of(folder_of(path))}\n{properties.text('thread') or ''}"
            rows = [first._replace(properties=labels), *rest]
            return [_in_thread(rows, at, thread, anchor_of(path, path, None))]
        weight = _COPY_WEIGHT if doc_type.ranks_as == "copy" else 1.0
        return [RowGroup([s._replace(weight=weight) for s in sections_of(path, text, note)], at)]


@dataclass(frozen=True)
class UserNotes:
    """For `recall`: what one user's passages say. No one else's words sway their ranking."""

    folder: str
    user: str | None

    def groups(self, view: View, path: str, text: str, note: Note) -> list[RowGroup]:
        """Each group is one hit."""
        document = document_in(view, path, text, note)
        doc_type = document.doc_type
        # A symlink may lead to someone else's note.
        is_seen = view.narrowed(Audience(self.user, strict=True)).shows(path)
        if doc_type.ranks_as == "copy" or doc_type is HEALTH_REPORT or not is_seen:
            return []
        if not doc_type.passages:
            return _by_headings(path, text, note)
        try:
            passages = document.passages()
        except VaultError as error:
            warn(f"{path} is left out of recall: {error}")
            return []
        groups = [_ranked_group(path, each) for each in passages if each.text.strip()]
        for first in [group.sections for group in groups if group.thread][:1]:
            names = _own_names(next(p for p in passages if p.messages and p.text.strip()))
            first[0] = first[0]._replace(properties=f"{first[0].properties}\n{names}".strip())
        if doc_type.indivisible and groups:
            rows = [row for group in groups for row in group.sections]
            return [replace(groups[0], sections=rows, anchor=anchor_of(path, path, None))]
        return groups + _around_facts(document, passages) if doc_type.name == "facts" else groups


@dataclass(frozen=True)
class SharedNotes(UserNotes):
    """For `recall`: the notes outside `users/`."""

    folder: str = ""
    user: str | None = None


def document_in(view: View, path: str, text: str, note: Note) -> Document:
    file, doc_type = TextFile(path, text, "", Encoding()), view.catalog.type_of(path, note)
    # What is indexed must depend on no caller's scope.
    return Document(file, note, doc_type or UNTYPED, Store(view.root))


def _row(passage: Passage, body: str, until: datetime | None = None) -> SearchSection:
    until = until or passage.until
    return SearchSection(
        body=body,
        kind=passage.kind,
        fragment=passage.fragment,
        at=with_offset(passage.at).isoformat() if passage.at else "",
        expires=with_offset(until).timestamp() if until else None,
        title=passage.title,
        key=passage.key,
        replaced_by=passage.replaced_by,
    )


def _rows_of(path: str, passage: Passage) -> Iterator[SearchSection]:
    """Each message of an exchange. Any other long passage is ranked by its best part."""
    for position, each in enumerate(each for each in passage.messages if each.text.strip()):
        yield _row(passage, each.text, each.until)._replace(
            properties="" if position else passage.labels,
            role=each.role,
            weight=_weight(each),
            speaker=each.speaker,
        )
    is_note = passage.kind == "note"
    title = title_of(path) if is_note else passage.labels.partition("\n")[0]
    above = f"{title}\n{passage.fragment}" if is_note else title
    for position, part in enumerate(() if passage.messages else _PART.findall(passage.text)):
        labels, context = ("", above) if position else (passage.labels, above * is_note)
        yield _row(passage, part)._replace(properties=labels, context=context)


def _ranked_group(path: str, passage: Passage) -> RowGroup:
    if passage.kind == "fact" and not passage.messages:
        return _fact_group(path, passage.at and passage.at.tzinfo, passage.text, *passage[2:])
    return _group(path, passage, [*_rows_of(path, passage)])


@lru_cache(maxsize=20_000)
def _fact_group(path: str, zone: object, text: str, *rest: Any) -> RowGroup:
    """Kept, as one note holds thousands of facts. `zone` tells equal times apart."""
    passage = Passage(text, None, *rest)
    return _group(path, passage, [*_rows_of(path, passage)])


def _group(path: str, passage: Passage, rows: list[SearchSection]) -> RowGroup:
    if passage.messages:
        return _in_thread(rows, passage.at, passage.thread, anchor_of(path, "", passage.fragment))
    return RowGroup(rows, anchor=anchor_of(path, path, passage.fragment), source=passage.source)


def _in_thread(
    rows: list[SearchSection], at: datetime | None, thread: str, anchor: int
) -> RowGroup:
    """What was said in one thread on one day is one run."""
    at = at and with_offset(at)
    return RowGroup(rows, at, thread, f"{thread}\n{at.date()}" if at and thread else "", anchor)


def _own_names(first: Passage) -> str:
    """The first exchange's title and thread, unless they are its words, a date or an id."""
    is_own = not " ".join(first.text[:2000].split()).startswith(first.title.rstrip("…"))
    thread = first.thread.partition("\n")[2]
    is_name = re.search(r"(?<![\w~])[^\W\d]{2,}\b", thread) and not is_note(thread)
    return "\n".join(filter(None, (first.title * is_own, thread * bool(is_name))))


def _by_headings(path: str, text: str, note: Note) -> list[RowGroup]:
    """The properties and each section of a note that declares no passages. They are one run."""
    properties, anchors, title = (
        PropertyReader(note.properties),
        Anchors(note, path),
        title_of(path),
    )
    at = properties.time("created_at") or properties.time("date") or parse_time(title[:10])
    blank = SearchSection(kind="note", at=at.isoformat() if at else "", context=title, title=title)
    groups, sections = [], [*sections_of(path, text, note)]
    for section, following in zip(sections, [*sections[1:], blank], strict=True):
        heading, above = section.heading, section.context or title
        parts = _PART.findall(_BLANK_LINES.sub("\n\n", section.body.replace(HIDDEN, "")).strip())
        if parts or (heading and heading not in following.context):
            fragment = "" if heading is None else anchors.address_around(section.line)
            first = blank._replace(fragment=fragment, heading=heading, context=above * bool(parts))
            later = first._replace(heading=None, context=f"{above}\n{heading or ''}".strip())
            rows = [(later if n else first)._replace(body=p) for n, p in enumerate(parts or [""])]
            groups.append(RowGroup(rows, None, "", path, anchor_of(path, path, fragment)))
    if len(groups) == 1:
        groups[0].anchor = anchor_of(path, path, None)
    values = _PART.findall(text[: note.body_start].replace(HIDDEN, "").strip().strip("-").strip())
    return [RowGroup([blank._replace(body=part) for part in values], run=path), *groups]


def _around_facts(document: Document, facts: list[Passage]) -> list[RowGroup]:
    """What a person has written around the facts is a note too."""
    text, note = document.text, document.note
    taken = [(0, note.body_start), *(fact.span for fact in facts if fact.span)]
    taken = sorted([*taken, *comment_spans(text, 0, html=False)])
    bounds = sorted([*taken, *((h.start, h.end) for h in note.headings), (len(text), 0)])
    if not any(text[start:end].strip() for (_, start), (end, _) in pairwise(bounds)):
        return []
    groups = _by_headings(document.path, blanked(text, taken), note)
    return [group for group in groups if any(section.body for section in group.sections)]


def _weight(message: Message) -> float:
    return _WORK_WEIGHT if message.role == "work" else 1.0


def _as_written(document: Document, at: datetime | None) -> list[RowGroup]:
    path, text, note = document.path, document.text, document.note
    passages = sorted(
        ((each.span, each) for each in document.passages() if each.span and each.text),
        key=lambda pair: pair[0],
    )
    locate, starts = Locator(text), [heading.start for heading in note.headings]
    others, rest, exchanges = [], list[SearchSection](), []

    def row(passage: Passage, span: Span) -> SearchSection:
        above, line = bisect_right(starts, span[0]), locate(span[0])[0]
        # An exchange's heading is the start of its question.
        heading = note.headings[above - 1].text if above and not passage.messages else None
        found = _row(passage, text[slice(*span)])._replace(line=line, body_line=line, start=span[0])
        return found._replace(heading=heading, context="" if passage.messages else title_of(path))

    for span, passage in passages:
        if said := {m.span: m for m in passage.messages if m.span}:
            parts = [
                row(passage, part)._replace(weight=_weight(each), speaker=each.speaker)
                for part, each in said.items()
            ]
            exchanges.append(_group(path, passage, parts))
        else:
            others.append(replace(_group(path, passage, [row(passage, span)]), at=at))
    taken = sorted(
        [span for span, _ in passages] + [m.span for _, p in passages for m in p.messages if m.span]
    )
    for section in sections_of(path, blanked(text, taken), note):
        body = section.body.replace(HIDDEN, "")
        if body.strip() or (section.names and not exchanges):
            rest.append(section._replace(body=body))
    for first in [each for _, each in passages if any(m.span for m in each.messages)][:1]:
        exchanges[0].sections[0] = exchanges[0].sections[0]._replace(names=_own_names(first))
    return [RowGroup(rest, at), *others, *exchanges]


def sections_of(path: str, text: str, note: Note) -> Iterator[SearchSection]:
    title = title_of(path)
    names = "\n".join((title, *note.aliases)).encode(errors="replace").decode()
    title = names[: len(title)]
    properties = text[: note.body_start]
    locate = Locator(text)
    starts = [*(heading.start for heading in note.headings), len(text)]
    opening = text[note.body_start : starts[0]]
    if opening.strip() or not note.headings:
        yield SearchSection(1, locate(note.body_start)[0], names, properties, None, opening, "")
        names = properties = ""
    above: list[Heading] = []
    for heading, end in zip(note.headings, starts[1:], strict=True):
        above = [outer for outer in above if outer.level < heading.level]
        outline = [title, *(h.text[:_CONTEXT_CHARS] for h in above if h.text != title)]
        context = "" if names else "\n".join(outline)
        body_line, body = locate(heading.end)[0], text[heading.end : end]
        yield SearchSection(heading.line, body_line, names, properties, heading.text, body, context)
        above.append(heading)
        names = properties = ""
