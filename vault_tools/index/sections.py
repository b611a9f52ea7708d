"""The rows of a text index, and how a note is made into them."""

import re
from bisect import bisect_right
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from vault_tools.core.clock import with_offset
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import Audience, folder_of, is_note, title_of
from vault_tools.documents.doctype import UNTYPED
from vault_tools.documents.document import Document
from vault_tools.documents.passage import Message, Passage, Span
from vault_tools.index.terms import indexed
from vault_tools.index.view import View
from vault_tools.markdown.note import Heading, Locator, Note
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.markdown.spans import HIDDEN, blanked
from vault_tools.storage.files import Encoding, TextFile, digest_of
from vault_tools.storage.store import Store

# The columns of the full-text table, and what a word in each is worth.
WEIGHTS = {"names": 8.0, "properties": 1.0, "heading": 4.0, "body": 1.0, "context": 2.0}

VECTORS_SUFFIX = ".vectors.sqlite"

_PROPERTY_NAME = re.compile(r"^[\w -]{1,99}:(?=\s)", re.MULTILINE)
_ALIASES = re.compile(r"^aliases:.*(?:\n[ -].*)*", re.MULTILINE)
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

    def columns(self, language: str) -> list[str]:
        values = _PROPERTY_NAME.sub("", self.properties)
        texts = (self.names, values, self.heading or "", self.body, self.context)
        return [text and indexed(text, language) for text in texts]

    @property
    def prose(self) -> str:
        """What a model is given to read. Nothing for a section that has only labels."""
        labels = filter(None, (self.names, self.context, self.heading))
        return "\n".join((*labels, self.body.strip())) if self.body.strip() else ""


class RowGroup(NamedTuple):
    """Rows that are ranked as belonging together: an exchange, or the rest of a note."""

    sections: list[SearchSection]
    at: datetime | None = None
    thread: str = ""  # names the conversation, if it is an exchange of one
    is_one_hit: bool = False


class Corpus(Hashable, Protocol):
    """Which notes an index holds, and in what form. Equal corpora share an index."""

    @property
    def folder(self) -> str:
        """Empty for the whole vault."""

    def groups(self, view: View, path: str, text: str, note: Note) -> list[RowGroup]: ...


def vector_key(prose: str) -> str:
    """Names a row's vector on disk, after the name of the model."""
    return digest_of(prose.encode(errors="replace"))[:24]


def is_in(corpus: Corpus, path: str) -> bool:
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
            return [RowGroup([first._replace(properties=labels), *rest], at, thread)]
        weight = _COPY_WEIGHT if doc_type.ranks_as == "copy" else 1.0
        return [RowGroup([s._replace(weight=weight) for s in sections_of(path, text, note)], at)]


@dataclass(frozen=True)
class UserNotes:
    """For `recall`: what one user's passages say. No one else's words sway their ranking."""

    folder: str
    user: str

    def groups(self, view: View, path: str, text: str, note: Note) -> list[RowGroup]:
        document = document_in(view, path, text, note)
        doc_type = document.doc_type
        # A symlink may lead to someone else's note.
        if doc_type.ranks_as == "copy" or not view.narrowed(Audience(self.user)).shows(path):
            return []
        try:
            passages = [passage for passage in document.passages() if passage.text.strip()]
        except VaultError as error:
            warn(f"{path} is left out of recall: {error}")
            return []
        rows = [row for each in passages if not each.messages for row in _rows_of(document, each)]
        exchanges = (_exchange(each) for each in passages if each.messages)
        return [*exchanges, RowGroup(rows, is_one_hit=doc_type.indivisible)]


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
    )


def _rows_of(document: Document, passage: Passage) -> Iterator[SearchSection]:
    """A long passage is ranked by its best part."""
    is_note = passage.kind == "note"
    title = title_of(document.path) if is_note else passage.labels.partition("\n")[0]
    above = f"{title}\n{passage.fragment}" if is_note else title
    for position, part in enumerate(_PART.findall(passage.text)):
        labels, context = ("", above) if position else (passage.labels, above * is_note)
        yield _row(passage, part)._replace(properties=labels, context=context)


def _exchange(passage: Passage) -> RowGroup:
    rows = [
        _row(passage, each.text, each.until)._replace(role=each.role, weight=_weight(each))
        for each in passage.messages
        if each.text.strip()
    ]
    rows[0] = rows[0]._replace(properties=passage.labels)
    return RowGroup(rows, passage.at and with_offset(passage.at), passage.thread, is_one_hit=True)


def _weight(message: Message) -> float:
    return _WORK_WEIGHT if message.role == "work" else 1.0


def _as_written(document: Document, at: datetime | None) -> list[RowGroup]:
    path, text, note = document.path, document.text, document.note
    passages = sorted(
        ((each.span, each) for each in document.passages() if each.span and each.text),
        key=lambda pair: pair[0],
    )
    locate, starts = Locator(text), [heading.start for heading in note.headings]
    rows, rest, exchanges = [], list[SearchSection](), []

    def row(passage: Passage, span: Span) -> SearchSection:
        above, line = bisect_right(starts, span[0]), locate(span[0])[0]
        # An exchange's heading is the start of its question.
        heading = note.headings[above - 1].text if above and not passage.messages else None
        found = _row(passage, text[slice(*span)])._replace(line=line, body_line=line, start=span[0])
        return found._replace(heading=heading, context="" if passage.messages else title_of(path))

    for span, passage in passages:
        if said := {m.span: _weight(m) for m in passage.messages if m.span}:
            parts = [row(passage, part)._replace(weight=weight) for part, weight in said.items()]
            exchanges.append(RowGroup(parts, passage.at, passage.thread, is_one_hit=True))
        else:
            rows.append(row(passage, span))
    taken = sorted(
        [span for span, _ in passages] + [m.span for _, p in passages for m in p.messages if m.span]
    )
    for section in sections_of(path, blanked(text, taken), note):
        body = section.body.replace(HIDDEN, "")
        if body.strip() or (section.names and not exchanges):
            rest.append(section._replace(body=body))
    # A title that is the start of the first question would count as a title and again as text.
    for first in [each for _, each in passages if any(m.span for m in each.messages)][:1]:
        is_own = not " ".join(first.text[:2000].split()).startswith(first.title.rstrip("…"))
        exchanges[0].sections[0] = exchanges[0].sections[0]._replace(names=first.title * is_own)
    return [RowGroup([*rest, *rows], at), *exchanges]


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
