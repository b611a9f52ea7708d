"""Cuts a note into the sections that are searched."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vault_tools.core.paths import title_of
from vault_tools.index.search_terms import searchable
from vault_tools.markdown.note import Heading, Locator, Note

# The columns of the full-text table, and what a word in each is worth.
WEIGHTS = {"names": 8.0, "properties": 1.0, "heading": 4.0, "body": 1.0, "context": 2.0}

_PROPERTY_NAME = re.compile(r"^[\w -]{1,99}:(?=\s)", re.MULTILINE)
_CONTEXT_CHARS = 200


class SearchSection(NamedTuple):
    """From one heading to the next of any level. The first also stands for the note as a whole."""

    line: int
    body_line: int
    names: str  # the title and aliases, in the first section only
    properties: str  # as written, in the first section only
    heading: str | None
    body: str
    context: str  # the title and the headings above, which raise a match but do not make one

    def columns(self) -> list[str]:
        values = _PROPERTY_NAME.sub("", self.properties)
        texts = (self.names, values, self.heading or "", self.body, self.context)
        return [text and searchable(text) for text in texts]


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
