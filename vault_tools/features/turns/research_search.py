"""Finds research in a user's earlier turns."""

from collections.abc import Iterable

from vault_tools.core.clock import describe_duration, with_offset
from vault_tools.core.errors import DocumentIOError, warn
from vault_tools.features.turns.folders import TurnFolder
from vault_tools.features.turns.models import CachedResearch
from vault_tools.features.turns.research_models import Research
from vault_tools.features.turns.research_note import ResearchNote
from vault_tools.features.turns.words import words


def find_research(
    folders: Iterable[TurnFolder], wanted: str, limit: int | None
) -> list[CachedResearch]:
    topic, terms = wanted.strip().casefold(), words(wanted)
    by_topic: list[CachedResearch] = []
    by_words: list[CachedResearch] = []
    for folder in folders:
        if len(by_topic) == limit:
            break
        note = ResearchNote(folder)
        try:
            loaded = note.document.load_optional()
        except DocumentIOError as error:
            warn(f"{error}; it was left out of the search")
            continue
        if loaded is None:
            continue
        research = note.read(loaded)
        if f"{(research.topic or '').strip().casefold()}.".startswith(f"{topic}."):
            by_topic.append(_summary(note, research))
        elif terms and terms <= words(_searchable(research)):
            by_words.append(_summary(note, research))
    return (by_topic + by_words)[:limit]


def _searchable(research: Research) -> str:
    facts = [fact.text for fact in (*research.evergreen, *research.time_sensitive)]
    names = [str(row.get("name", "")) for listing in research.listings for row in listing.findings]
    return "\n".join([research.topic or "", research.query, *facts, *names])


def _summary(note: ResearchNote, research: Research) -> CachedResearch:
    now, created = with_offset(note.folder.vault.clock()), research.created_at
    return CachedResearch(
        topic=research.topic or "",
        quality=research.quality,
        age=describe_duration(now - created) if created else "unknown",
        fresh=not research.expired,
        path=note.document.path,
    )
