"""The passages of a user's notes that fit a question."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from vault_tools.core.clock import parse_time, with_offset
from vault_tools.core.paths import user_folder
from vault_tools.core.tokens import estimate_tokens, fit_tokens
from vault_tools.documents.document import paragraphs
from vault_tools.index.sections import UserNotes
from vault_tools.index.text import RowInfo, SearchIndex, with_search_index
from vault_tools.links.fragments import Address
from vault_tools.retrieval.query import plain_query
from vault_tools.retrieval.ranking import rank
from vault_tools.vault.vault import Vault


class Hit(NamedTuple):
    """One passage that `recall` found."""

    address: str  # what `Vault.follow`, a link and `forget` take
    path: str
    kind: str  # turn, fact, research, page, note, or a plugin's own
    text: str
    at: datetime | None  # None where a person's note gives no time
    score: float  # higher is better; comparable within one call only
    thread: str | None = None
    title: str | None = None  # of its conversation or note
    key: str | None = None  # of a fact
    outdated: bool = False  # a fact that has ended, or the source of one
    replaced_by: str | None = None  # the text of the fact that holds in its place
    said: tuple[tuple[str, str], ...] = ()  # of an exchange, `text` as pairs of speaker and words
    support: float = 0.0  # from 0 to 1, how much of the query it holds


class Options(NamedTuple):
    """What narrows a recall."""

    limit: int = 10
    budget: int | None = None  # in tokens
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None  # give the facts that held then
    threads: Collection[str] | None = None  # of exchanges, only those in these threads
    kinds: Collection[str] | None = None
    shared: bool = False  # also the notes outside `users/`
    language: str | None = None  # in place of the vault's
    may_build: bool = True  # False gives nothing, rather than wait for a first index


def recall(
    vault: Vault, user: str, query: str, options: Options, is_withheld: Callable[[str, str], bool]
) -> list[Hit]:
    limit, budget, since, until = options[:4]
    question, now = plain_query(query), with_offset(vault.clock())
    first, last = (with_offset(end).timestamp() if end else None for end in (since, until))
    stamp = now.timestamp()

    def wanted(place: RowInfo) -> bool:
        if place.expires is not None and place.expires <= stamp:
            return False
        if place.at is None:
            return first is None and last is None
        return (first is None or place.at >= first) and (last is None or place.at <= last)

    def best(index: SearchIndex) -> list[Hit]:
        ranked = rank(index, question, now, wanted, lambda p: -p.note if p.is_one_hit else p.row)
        hits = (_hit(index, found.place, found.score) for found in ranked)
        shown = (hit for hit in hits if not is_withheld(hit.address, hit.text))
        return [*islice(shown, min(limit, 2**30))]

    if not question.words:
        return []
    with vault.reading() as view:
        if not view.shows(user_folder(user) + "/"):
            return []
        hits = with_search_index(view, UserNotes(user_folder(user), user), vault.indexing, best)
    return hits if budget is None else [*_within(hits, budget)]


def _hit(index: SearchIndex, place: RowInfo, score: float) -> Hit:
    section = index.section(place.row)
    text = section.body
    if section.role:
        text = (
            paragraphs(*(s.body for _, s in index.sections_in(place.note) if s.role != "work"))
            or text
        )
    address = str(Address(place.path, section.fragment))
    return Hit(address, place.path, section.kind, text, parse_time(section.at), score)


def _within(hits: list[Hit], budget: int) -> Iterator[Hit]:
    """The best hit is cut to fit. A later one that does not fit leaves its room to the next."""
    for position, hit in enumerate(hits):
        text = hit.text if position else fit_tokens(hit.text, budget)
        if (tokens := estimate_tokens(text)) <= budget:
            budget -= tokens
            yield hit._replace(text=text)
