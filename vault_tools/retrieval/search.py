"""From a query to its best sections, and the place in each that fits best."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, filterfalse, islice
from operator import attrgetter
from typing import NamedTuple

from vault_tools.core.wording import one_line
from vault_tools.index.lookup import RowInfo, SearchIndex
from vault_tools.index.sections import EveryNote, SearchSection
from vault_tools.index.terms import fts_string, matcher_of, plain_letters, searchable
from vault_tools.index.text import Indexing, with_search_index
from vault_tools.index.view import View
from vault_tools.links.fragments import Address
from vault_tools.retrieval.hits import SearchHit
from vault_tools.retrieval.query import Query, plain_query
from vault_tools.retrieval.ranking import Ranked, rank
from vault_tools.storage.state import withheld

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


class Match(NamedTuple):
    support: float  # from 0 to 1, how much of the query the hit holds
    row: SearchSection
    outdated: bool = False  # a fact that was learnt from it has ended
    replaced_by: str | None = None  # the fact that holds in that one's place


def search(
    view: View,
    indexing: Indexing,
    query: Query,
    now: datetime,
    *,
    limit: int,
    keep: Callable[[str], bool] | None,
    by_note: bool = False,
) -> list[tuple[SearchHit, Match]]:
    """Find the sections and passages that best fit a query, among the paths that `keep` admits."""
    if query.is_empty:
        return []

    is_withheld = withheld(view.root)

    @cache
    def wanted(path: str) -> bool:
        is_shown = view.shows(path) and not is_withheld(path)
        return is_shown and query.admits(view, path) and (keep is None or keep(path))

    def holds(place: RowInfo) -> bool:
        has_ended = place.kind == "fact" and (place.expires or math.inf) <= now.timestamp()
        return wanted(place.path) and not has_ended

    def best(index: SearchIndex) -> list[tuple[str, float, Match]]:
        most = min(limit, 2**30)
        if not (query.words or query.phrases):
            firsts = islice(((row, path) for row, path in index.first_rows() if wanted(path)), most)
            return [(path, 0.0, Match(0.0, index.section(row))) for row, path in firsts]
        ranked = rank(index, query, now, holds, attrgetter("path" if by_note else "row"))
        outdated = index.outdated(now.timestamp())

        def match(found: Ranked) -> Match:
            fact = outdated.get(found.place.group)
            newer = fact and index.successor(fact, now.timestamp())
            text = index.section(newer).body if newer else None
            return Match(found.support(), index.section(found.place.row), bool(fact), text)

        return [(found.place.path, found.score, match(found)) for found in islice(ranked, most)]

    found = with_search_index(view, [EveryNote()], indexing, best)
    places = excerpts([match.row for *_, match in found], query, indexing.language)
    return [
        (SearchHit(path, *place, score, _address(view, path, place, match.row.fragment)), match)
        for (path, score, match), place in zip(found, places, strict=True)
    ]


def search_files(
    view: View,
    indexing: Indexing,
    text: str,
    now: datetime,
    *,
    limit: int,
    keep: Callable[[str], bool],
) -> list[SearchHit]:
    """One hit for each file that fits a query in Obsidian's syntax, at its best section."""
    from vault_tools.retrieval.obsidian_search import Condition

    condition = Condition(text)
    shown = filterfalse(withheld(view.root), view.files)
    paths = dict.fromkeys(p for p in shown if keep(p) and condition.admits(view, p))
    query = plain_query(" ".join(condition.words))
    found = search(view, indexing, query, now, limit=limit, keep=paths.__contains__, by_note=True)
    hits = [hit for hit, _ in found]
    ranked = {hit.path for hit in hits}
    # The index knows neither parts of words, nor patterns, nor attachments.
    others = islice((path for path in paths if path not in ranked), min(limit - len(hits), 2**30))
    return hits + [_first_mention(view, path, condition.words) for path in others]


def _first_mention(view: View, path: str, words: list[str]) -> SearchHit:
    text, note, _ = (view.read(path) if view.digest(path) else None) or ("", None, "")
    lines = [*enumerate(text.split("\n"), 1)]
    body = lines[text.count("\n", 0, note.body_start) :] if note else lines
    wanted = [*map(plain_letters, words)]
    mentions = (pair for pair in lines if any(word in plain_letters(pair[1]) for word in wanted))
    number, line = next(chain(mentions, (pair for pair in body if pair[1].strip())), (1, ""))
    above = [heading.text for heading in note.headings if heading.line <= number] if note else []
    place = Excerpt(above[-1] if above else None, number, one_line(line, _SNIPPET_CHARS))
    return SearchHit(path, *place, 0.0, _address(view, path, place))


def _address(view: View, path: str, place: Excerpt, fragment: str = "") -> str:
    if "#" in path:  # After it, no fragment can be told from the name.
        return path
    anchors = None if place.heading is None or fragment else view.anchors(path)
    return str(Address(path, anchors.address_around(place.line) if anchors else fragment))


def excerpts(sections: Sequence[SearchSection], query: Query, language: str) -> list[Excerpt]:
    pieces = [piece for at, section in enumerate(sections) for piece in _pieces(at, section)]
    fitting = [pieces[position] for position in _ranked(pieces, query, language)]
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


def _ranked(pieces: list[_Piece], query: Query, language: str) -> list[int]:
    """SQLite does the matching here too, so that a snippet agrees with it about word stems."""
    # A phrase may run over the end of a piece, so its words count as well.
    parts = [word for phrase in query.phrases for word in searchable(phrase).split()]
    terms = [fts_string(t, language) for t in dict.fromkeys((*query.phrases, *query.words, *parts))]
    if not terms or not pieces:
        return []
    with matcher_of((piece.text for piece in pieces), language) as matching:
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
