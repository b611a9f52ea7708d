"""The rows of a text index, and how any note is cut into them."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from vault_tools.core.paths import folder_of, is_note, title_of
from vault_tools.index.terms import indexed
from vault_tools.index.view import View
from vault_tools.markdown.note import Heading, Locator, Note
from vault_tools.markdown.property_values import PropertyReader

# The columns of the full-text table, and what a word in each is worth.
WEIGHTS = {"names": 8.0, "properties": 1.0, "heading": 4.0, "body": 1.0, "context": 2.0}

_PROPERTY_NAME = re.compile(r"^[\w -]{1,99}:(?=\s)", re.MULTILINE)
_ALIASES = re.compile(r"^aliases:.*(?:\n[ -].*)*", re.MULTILINE)
_CONTEXT_CHARS = 200
# A stored answer has every word of its question, and is still not the evidence.
_COPY_WEIGHT = 0.25


class SearchSection(NamedTuple):
    """From one heading to the next of any level. The first also stands for the note as a whole."""

    line: int = 1
    body_line: int = 1
    names: str = ""  # the title and aliases, in the first section only
    properties: str = ""  # as written, in the first section only
    heading: str | None = None
    body: str = ""
    context: str = ""  # the title and the headings above, which raise a match but do not make one
    # The rest is for a corpus that knows more of its notes than their headings.
    kind: str = ""
    fragment: str = ""
    at: str = ""  # in ISO 8601, where it is not the note's time
    expires: float | None = None  # a timestamp
    weight: float = 1.0  # below 1, its labels count only as words too

    def columns(self, language: str) -> list[str]:
        values = _PROPERTY_NAME.sub("", self.properties)
        texts = (self.names, values, self.heading or "", self.body, self.context)
        return [text and indexed(text, language) for text in texts]

    @property
    def prose(self) -> str:
        """What a model is given to read. Nothing for a section that has only labels."""
        labels = filter(None, (self.names, self.context, self.heading))
        return "\n".join((*labels, self.body.strip())) if self.body.strip() else ""


class Cut(NamedTuple):
    """A note as an index holds it."""

    sections: list[SearchSection]
    at: datetime | None = None
    thread: str = ""  # names the conversation, if the note is a turn of one


class Corpus(Hashable, Protocol):
    """Which notes an index holds, and in what form. Equal corpora share an index."""

    @property
    def folder(self) -> str:
        """Empty for the whole vault."""

    def cut(self, view: View, path: str, text: str, note: Note) -> Cut: ...


def is_in(corpus: Corpus, path: str) -> bool:
    return is_note(path) and path.startswith(corpus.folder and corpus.folder + "/")


def thread_of(path: str, note: Note) -> str:
    """Turns follow each other if their folders are side by side and they name the same thread."""
    return f"{folder_of(folder_of(path))}\n{PropertyReader(note.properties).text('thread') or ''}"


@dataclass(frozen=True)
class EveryNote:
    folder: str = ""

    def cut(self, view: View, path: str, text: str, note: Note) -> Cut:
        doc_type = view.catalog.type_of(path, note)
        role = doc_type.ranks_as if doc_type else "note"
        at = PropertyReader(note.properties).time("created_at")
        if role == "turn":
            # Its alias is the start of its query, which would count as a title and again as text.
            body = text[note.body_start :]
            own = [a for a in note.aliases if not all(w in body for w in re.findall(r"\w+", a))]
            first, *rest = sections_of(path, text, note._replace(aliases=tuple(own)))
            properties = _ALIASES.sub(lambda lines: "\n" * lines[0].count("\n"), first.properties)
            return Cut([first._replace(properties=properties), *rest], at, thread_of(path, note))
        weight = _COPY_WEIGHT if role == "copy" else 1.0
        return Cut([each._replace(weight=weight) for each in sections_of(path, text, note)], at)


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
