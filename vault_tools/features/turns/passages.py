"""How turns, research and captured pages are recalled and forgotten."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import folder_of, name_of, without_md
from vault_tools.documents.document import Document, paragraphs
from vault_tools.documents.erasure import Erasure, entries_at, section_span, whole_lines
from vault_tools.documents.passage import Message, Passage, Span
from vault_tools.documents.statements import EXPIRES
from vault_tools.features.turns.doc_types import (
    CONTEXT_FILE,
    EXECUTION,
    GATHERED,
    LINKED_FROM,
    MANIFEST_FILE,
    METADATA_FILE,
    OWN_WORDS,
    PLAN,
    QUERY,
    RESEARCH_EXPORT,
    SYNTHESIS,
    TURN,
    phases,
)
from vault_tools.features.turns.folders import FORGOTTEN_SUFFIX, number_taken_by
from vault_tools.features.turns.pages import page_text
from vault_tools.features.turns.reading import read_phase, require_query
from vault_tools.features.turns.research_note import understood_research
from vault_tools.markdown.escaping import escape_inline, unescape_inline
from vault_tools.markdown.property_edits import remove_property, set_properties
from vault_tools.markdown.property_values import PropertyReader

_CACHED_RESEARCH = re.compile(r"(?m)^### Cached Research Intelligence\s+(?:(?:- )?\*\*.*\n)+")
_MOST_WORK_CHARS = 20_000


def of_turn(turn: Document) -> Iterator[Passage]:
    """A turn is one exchange: its question, its answer, and how that was reached."""
    turn.require_merged()
    properties, question = PropertyReader(turn.note.properties), require_query(turn)
    at = properties.time("created_at") or parse_time(turn.beside(METADATA_FILE).get("timestamp"))
    messages = [Message("question", question)]
    try:
        for message in _replies(turn, question, at):
            messages.append(message)
    except VaultError as error:
        warn(f"a part of {turn.path} is left out of recall: {error}")
    messages += _remarks(turn, "\n".join(each.text for each in messages))
    labels = [properties.text("topic") or "", *map(unescape_inline, properties.texts("speakers"))]
    yield Passage(
        paragraphs(*(each.text for each in messages if each.role != "work" and each.text.strip())),
        kind="turn",
        labels=" ".join(labels).strip(),
        at=at,
        thread=f"{folder_of(folder_of(turn.path))}\n{properties.text('thread') or ''}",
        messages=tuple(messages),
    )


def _remarks(turn: Document, said: str) -> Iterator[Message]:
    """What stands under a person's own headings. In the plain layout a reply has headings too."""
    headings, own = turn.note.headings, re.compile(rf"(?i)(?:{OWN_WORDS.headings})(?!\w)")
    ends = [*(heading.start for heading in headings[1:]), len(turn.text)]
    for heading, end in zip(headings, ends, strict=False):
        remark = turn.text[heading.start : end].strip().removesuffix("---").strip()
        if not own.match(heading.text) and remark.partition("\n")[0].strip() not in said:
            yield Message("remark", remark.lstrip("# "))


def _replies(turn: Document, question: str, at: datetime | None) -> Iterator[Message]:
    """The answer, the resolved query, and what tools were asked and gave."""
    sections = phases(turn.note)

    def read(phase: int) -> list[Any]:
        return [read_phase(turn, each, phase) for each in sections if each.rank == phase]

    def work(data: object, hours: float | None = None) -> Message:
        until = at + timedelta(hours=hours) if at and hours is not None else None
        return Message("work", _values(data)[:_MOST_WORK_CHARS], until=until)

    for reply in filter(None, read(SYNTHESIS)[-1:]):
        yield Message("answer", reply.full_response or reply.response_preview)
    for analysis in read(QUERY) if "**Resolved:**" in turn.text else ():  # Each costs a parse.
        if analysis and analysis.resolved_query != question:
            yield work(analysis.resolved_query)
    for plan in filter(None, read(PLAN)):
        yield work([plan.reasoning, [request.args for request in plan.tool_requests]])
    for step in (step for attempt in read(EXECUTION) for step in attempt):
        yield work([call.result for call in step.tool_results])
        yield from (work(claim.claim, claim.ttl_hours) for claim in step.claims_extracted)


def _values(data: object) -> str:
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        return "\n".join(filter(None, map(_values, items)))
    return "" if data is None else str(data)


def erase_turn(erasure: Erasure, turn: Document, passages: Collection[Passage]) -> None:
    """Remove the turn. If it was the last, an empty file keeps its number used in every clone."""
    erasure.remove(turn.path, turn.doc_type)
    folder = folder_of(turn.path)
    turns, number = folder_of(folder), number_taken_by(name_of(folder)) or 0
    start = bisect_left(erasure.files, f"{turns}/turn_{number + 1:06d}")
    later = (path.removeprefix(f"{turns}/") for path in erasure.files[start:])
    if number and not any(map(number_taken_by, later)):
        erasure.export(folder + FORGOTTEN_SUFFIX, None)


def drop_from_turn(erasure: Erasure, turn: Document) -> None:
    """Cut what section 2 quotes of what goes, and link `previous` to the turn that is left."""
    title, dead = TURN.sections[GATHERED].heading, erasure.dead_links(turn)
    cached = _CACHED_RESEARCH.search(turn.text, *section_span(turn.note, title))
    # Its lines are one record, which cannot be read without its topic.
    if cached and (
        erasure.holds(turn, cached[0]) or any(cached.start() < k.start < cached.end() for k in dead)
    ):
        turn = erasure.cut(turn, [cached.span()])
    turn = erasure.cut_entries(turn, *section_span(turn.note, title))
    text = turn.text
    for link in () if turn.note.invalid_properties else erasure.dead_links(turn):
        earlier = link.property == "previous" and _turn_before(erasure, turn.path)
        if earlier:
            wikilink = f"[[{without_md(earlier)}|{name_of(folder_of(earlier))}]]"
            text = set_properties(text, {"previous": wikilink}, turn.path)
        elif link.property in ("previous", "research"):
            text = remove_property(text, link.property, turn.path)
    erasure.replace(turn, text)


def _turn_before(erasure: Erasure, path: str) -> str | None:
    turns = folder_of(folder_of(path))
    for at in reversed(range(bisect_left(erasure.files, path))):
        other = erasure.files[at]
        is_turn = name_of(other) == CONTEXT_FILE and folder_of(folder_of(other)) == turns
        if is_turn and other not in erasure.removed:
            return other
    return None


def of_research(document: Document) -> Iterator[Passage]:
    """Each fact and each table of listings. The query and the topic stand for the whole note."""
    document.require_merged()
    research = understood_research(document)
    found = [(f.id, f.text, f.expires_at) for f in (*research.evergreen, *research.time_sensitive)]
    for listing in research.listings:
        rows = (", ".join(f"{k}: {v}" for k, v in row.items()) for row in listing.findings)
        found.append((listing.id, "\n".join(rows), listing.expires_at))
    subject = f"{research.query}\n{research.topic or ''}"
    yield Passage("", labels=f"{subject}\n{research.intent or ''}")
    for block_id, text, until in found:
        span, fragment = _place_of(document, block_id, text), f"^{block_id}" if block_id else ""
        yield Passage(text, span, fragment, "research", subject, research.created_at, until)


def _place_of(research: Document, block_id: str | None, fact: str) -> Span | None:
    text = research.text
    for block in (block for block in research.note.blocks if block.id == block_id):
        start, end = whole_lines(text, block.start, max(block.end, block.id_start))
        if text.startswith("|", start):
            above = text.rfind("\n", 0, len(text[:start].rstrip())) + 1
            return (above if text.startswith(f"**{EXPIRES}:**", above) else start), end
        return start, max(end, entries_at(text, [start])[0][1])
    at = text.find(f"- {escape_inline(fact)}", research.note.body_start)
    return entries_at(text, [at])[0] if at >= 0 else None


def erase_research(erasure: Erasure, research: Document, passages: Collection[Passage]) -> None:
    """Cut facts from the note and from its export."""
    spans = [passage.span for passage in passages if passage.span]
    if len(spans) < len(passages):
        return erasure.remove(research.path, research.doc_type)
    erased = {name for passage in passages for name in (passage.fragment[1:], passage.text)}
    return _filter_export(erasure, erasure.cut(research, spans), erased)


def drop_from_research(erasure: Erasure, research: Document) -> None:
    """Take the turns that go off the list of those that cite the research."""
    if erasure.dead_links(research):
        research = erasure.cut_entries(research, *section_span(research.note, LINKED_FROM))
        _filter_export(erasure, research, erasure.removed)


def _filter_export(erasure: Erasure, research: Document, gone: Collection[str]) -> None:
    def stays(item: object) -> bool:
        names = (item.get("id"), item.get("text")) if isinstance(item, dict) else (item,)
        return not any(name and str(name) in gone for name in names)

    path = f"{folder_of(research.path)}/{RESEARCH_EXPORT}"
    if values := erasure.exported(path):
        lists = {k: [*filter(stays, v)] for k, v in values.items() if isinstance(v, list)}
        erasure.export(path, values | lists)


def of_page(page: Document) -> Iterator[Passage]:
    """A page is one passage. Its manifest, and not the note, is the record of the capture."""
    manifest = PropertyReader(page.beside(MANIFEST_FILE) or page.note.properties)
    title, url = manifest.text("title") or "", manifest.text("url") or ""
    text, at = page_text(page) or title, manifest.time("visited_at")
    yield Passage(text, kind="page", labels=f"{title}\n{url}", at=at)
