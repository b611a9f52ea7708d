"""What a user's notes hold, as it was given, and the part of it that fits a question."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, cast

from vault_tools.core.clock import parse_time, with_offset
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import Audience, folder_of, name_of, user_folder
from vault_tools.core.tokens import estimate_tokens, fit_tokens
from vault_tools.documents.document import paragraphs, read_export
from vault_tools.features.memory.facts import sound_facts
from vault_tools.features.memory.plugin import FACTS_FILE
from vault_tools.features.turns.context import ContextManager
from vault_tools.features.turns.pages import WebpageCacheManager
from vault_tools.features.turns.research import ResearchManager
from vault_tools.index.sections import Cut, SearchSection, thread_of
from vault_tools.index.text import Place, SearchIndex, with_search_index
from vault_tools.index.view import View
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.retrieval.query import plain_query
from vault_tools.retrieval.ranking import rank
from vault_tools.vault.vault import Vault

Kind = Literal["turn", "fact", "research", "page"]

# A turn is also found by how its answer was reached, though a hit does not show that.
_WORK, _WORK_WEIGHT, _MOST_WORK_CHARS = "work", 0.6, 20_000
# About as much as a sentence model reads, ending with a line or a word where it can.
_PAGE_PART = re.compile(r"\S(?:.{0,1200}\Z|.{400,1200}(?=\n)|.{0,1200}(?=\s)|.{0,1200})", re.DOTALL)
_BEFORE_ANY_EXPIRY = datetime(1, 1, 2, tzinfo=UTC)


class Hit(NamedTuple):
    address: str  # what `Vault.follow` and a link take
    path: str
    kind: Kind
    text: str
    at: datetime | None  # None where a person's note gives no time
    score: float  # higher is better; comparable within one call only


def recall(
    vault: Vault,
    user: str,
    query: str,
    limit: int = 10,
    budget: int | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Hit]:
    question, now = plain_query(query), with_offset(vault.clock())
    first, last = (with_offset(end).timestamp() if end else None for end in (since, until))
    stamp = now.timestamp()

    def wanted(place: Place) -> bool:
        if place.expires is not None and place.expires <= stamp:
            return False
        if place.at is None:
            return first is None and last is None
        return (first is None or place.at >= first) and (last is None or place.at <= last)

    def best(index: SearchIndex) -> list[Hit]:
        ranked = islice(rank(index, question, now, wanted, _unit), min(limit, 2**30))
        return [_hit(index, found.place, found.score) for found in ranked]

    if not question.words:
        return []
    with vault.reading() as view:
        if not view.shows(user_folder(user) + "/"):
            return []
        hits = with_search_index(view, _UserNotes(user_folder(user), user), vault.indexing, best)
    return hits if budget is None else [*_within(hits, budget)]


def _unit(place: Place) -> int:
    """A turn or a page is one hit, and so is each fact."""
    is_whole = place.path.endswith(("/context.md", "/page_content.md"))
    return -place.note if is_whole else place.row


def _hit(index: SearchIndex, place: Place, score: float) -> Hit:
    section = index.section(place.row)
    kind, text = section.kind, section.body
    if kind in ("turn", _WORK):
        said = (each.body for _, each in index.sections_in(place.note) if each.kind == "turn")
        kind, text = "turn", paragraphs(*said)
    address = f"{place.path}#{section.fragment}" if section.fragment else place.path
    return Hit(address, place.path, cast(Kind, kind), text, parse_time(section.at), score)


def _within(hits: list[Hit], budget: int) -> Iterator[Hit]:
    """The best hit is cut to fit. A later one that does not fit leaves its room to the next."""
    for position, hit in enumerate(hits):
        text = hit.text if position else fit_tokens(hit.text, budget)
        if (tokens := estimate_tokens(text)) <= budget:
            budget -= tokens
            yield hit._replace(text=text)


@dataclass(frozen=True)
class _UserNotes:
    """Each user has an index of their own, so that no one else's words sway their ranking."""

    folder: str
    user: str
    # What is indexed must depend on no caller's scope or clock.
    readers: list[Vault] = field(default_factory=list, compare=False)

    def cut(self, view: View, path: str, text: str, note: Note) -> Cut:
        doc_type, name = view.catalog.type_of(path, note), name_of(path)
        # A symlink may lead to someone else's note.
        if not view.narrowed(Audience(self.user)).shows(path):
            return Cut([])
        if not self.readers:
            self.readers.append(Vault(view.root, clock=lambda: _BEFORE_ANY_EXPIRY))
        vault, place = self.readers[0], view.root / folder_of(path)
        try:
            if folder_of(path) == self.folder and name.lower() == FACTS_FILE:
                return Cut([*_facts(vault, self.user)])
            match doc_type and doc_type.name, name:
                case "turn", "context.md":
                    return _turn(vault, path, text, note)
                case "research", "research.md":
                    return Cut([*_research(vault, place)])
                case "webpage", "page_content.md":
                    return Cut([*_page(vault, place)])
        except VaultError as error:
            warn(f"{path} is left out of recall: {error}")
        return Cut([])


def _section(kind: str, text: str, at: datetime | None, until: datetime | None) -> SearchSection:
    time = with_offset(at).isoformat() if at else ""
    return SearchSection(
        body=text, kind=kind, at=time, expires=until.timestamp() if until else None
    )


def _facts(vault: Vault, user: str) -> Iterator[SearchSection]:
    for fact in sound_facts(vault, user):
        section = _section("fact", fact.text, fact.at, fact.expires_at)
        yield section._replace(properties=fact.key or "", fragment=fact.address.partition("#")[2])


def _turn(vault: Vault, path: str, text: str, note: Note) -> Cut:
    properties = PropertyReader(note.properties)
    turn = ContextManager(vault.root / folder_of(path), vault=vault)
    at = properties.time("created_at") or parse_time(
        read_export(vault.store, f"{folder_of(path)}/metadata.json").get("timestamp")
    )
    sections = [_section("turn", turn.original_query, at, None)]
    try:
        if reply := turn.read(5):
            answer = reply.full_response or reply.response_preview
            sections.append(_section("turn", answer, at, None))
        for found, hours in _work(turn, text, note):
            until = at + timedelta(hours=hours) if at and hours is not None else None
            work = _section(_WORK, found[:_MOST_WORK_CHARS], at, until)
            sections.append(work._replace(weight=_WORK_WEIGHT))
    except VaultError as error:
        warn(f"a part of {path} is left out of recall: {error}")
    labels = [properties.text("topic") or "", *map(unescape_inline, properties.texts("speakers"))]
    sections[0] = sections[0]._replace(properties=" ".join(labels).strip())
    return Cut([each for each in sections if each.body.strip()], at, thread_of(path, note))


def _work(turn: ContextManager, text: str, note: Note) -> Iterator[tuple[str, float | None]]:
    """The resolved query, and what tools were asked and gave, each with the hours that it holds."""
    phases = [heading.text[:2] for heading in note.headings if heading.level == 2]
    analysis = turn.read(0) if "**Resolved:**" in text else None  # Each reading costs a parse.
    if analysis and analysis.resolved_query != turn.original_query:
        yield analysis.resolved_query, None
    for attempt in range(1, max(phases.count("3."), phases.count("4.")) + 1):
        if plan := turn.read(3, attempt):
            yield _values([plan.reasoning, [request.args for request in plan.tool_requests]]), None
        for step in turn.read(4, attempt):
            yield _values([call.result for call in step.tool_results]), None
            yield from ((claim.claim, claim.ttl_hours) for claim in step.claims_extracted)


def _values(data: object) -> str:
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        return "\n".join(filter(None, map(_values, items)))
    return "" if data is None else str(data)


def _research(vault: Vault, folder: Path) -> Iterator[SearchSection]:
    research = ResearchManager(folder, vault=vault).read()
    found = [(f.id, f.text, f.expires_at) for f in (*research.evergreen, *research.time_sensitive)]
    for listing in research.listings:
        rows = (", ".join(f"{k}: {v}" for k, v in row.items()) for row in listing.findings)
        found.append((listing.id, "\n".join(rows), listing.expires_at))
    subject = f"{research.query}\n{research.topic or ''}"
    for block_id, text, until in found:
        section = _section("research", text, research.created_at, until)
        yield section._replace(properties=subject, fragment=f"^{block_id}" if block_id else "")


def _page(vault: Vault, folder: Path) -> Iterator[SearchSection]:
    pages = WebpageCacheManager(folder.parents[1], vault=vault)
    manifest, text = pages.get_manifest(folder), pages.get_page_content(folder) or ""
    for position, part in enumerate(_PAGE_PART.findall(text) or [manifest.title]):
        section = _section("page", part, manifest.visited_at, None)
        labels = "" if position else f"{manifest.title}\n{manifest.url}"
        yield section._replace(properties=labels, context=manifest.title if position else "")
