"""Finds the place in a section that a query fits best."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vault_tools.core.wording import one_line
from vault_tools.index.search_scratch import matcher_of
from vault_tools.index.search_sections import SearchSection
from vault_tools.index.search_terms import fts_string, searchable
from vault_tools.retrieval.query import Query

_SNIPPET_CHARS = 240
# A line, or as many whole words of a long one as leave room in the snippet.
_PIECE = re.compile(r"\S[^\n]{0,159}(?!\S)|\S{1,160}")


class Excerpt(NamedTuple):
    heading: str | None
    line: int
    snippet: str


class _Piece(NamedTuple):
    section: int
    in_properties: bool
    line: int
    start: int
    text: str


def excerpts(sections: Sequence[SearchSection], query: Query) -> list[Excerpt]:
    pieces = [piece for at, section in enumerate(sections) for piece in _pieces(at, section)]
    fitting = [pieces[position] for position in _ranked(pieces, query)]
    best: dict[int, _Piece] = {}
    for piece in sorted(fitting, key=lambda piece: piece.in_properties):
        best.setdefault(piece.section, piece)
    return [_excerpt(section, best.get(at)) for at, section in enumerate(sections)]


def _pieces(position: int, section: SearchSection) -> Iterator[_Piece]:
    for in_properties, text, line in (
        (False, section.body, section.body_line),
        (True, section.properties, 1),
    ):
        previous = 0
        for match in _PIECE.finditer(text):
            line += text.count("\n", previous, match.start())
            previous = match.start()
            yield _Piece(position, in_properties, line, previous, match[0])


def _ranked(pieces: list[_Piece], query: Query) -> list[int]:
    """SQLite does the matching here too, so that a snippet agrees with it about word stems."""
    # A phrase may run over the end of a piece, so its words count as well.
    parts = [word for phrase in query.phrases for word in searchable(phrase).split()]
    terms = [*map(fts_string, dict.fromkeys((*query.phrases, *query.words, *parts)))]
    if not terms or not pieces:
        return []
    with matcher_of(piece.text for piece in pieces) as matching:
        ranked = matching(" OR ".join(terms))
        phrases = " OR ".join(terms[: len(query.phrases)])
        exact = set(matching(phrases) if phrases else ())
    return sorted(ranked, key=lambda row: row not in exact)


def _excerpt(section: SearchSection, piece: _Piece | None) -> Excerpt:
    if piece is None:
        opening = one_line(section.body.lstrip(), _SNIPPET_CHARS)
        return Excerpt(section.heading, section.line, opening or section.heading or "")
    if piece.in_properties:
        return Excerpt(None, piece.line, piece.text.strip())
    snippet = one_line(section.body[piece.start :], _SNIPPET_CHARS)
    return Excerpt(section.heading, piece.line, snippet)
