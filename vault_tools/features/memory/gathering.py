"""Turns what was recalled into section 2 of a turn."""

from collections.abc import Collection, Iterator, Sequence

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import folder_of, name_of
from vault_tools.core.tokens import estimate_tokens
from vault_tools.core.wording import count
from vault_tools.documents.document import Document
from vault_tools.documents.erasure import Erasure, section_span, whole_lines
from vault_tools.documents.form import DATA
from vault_tools.documents.passage import Passage
from vault_tools.features.memory.fact_note import RememberedFact, listing
from vault_tools.features.memory.recall import Hit
from vault_tools.features.turns import doc_types
from vault_tools.features.turns.folders import TurnFolder
from vault_tools.features.turns.manager import research_summary
from vault_tools.features.turns.models import CachedResearch, ContextSource, GatheredContext
from vault_tools.features.turns.research import read_research
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import Table, read_elements
from vault_tools.markdown.escaping import escape_inline, unescape_inline
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.vault import Vault

# In tokens. Ten hits and the preferences stay within the section's word budget.
LONGEST_QUOTATION, _PREFERENCE_TOKENS = 200, 300
_RECALLED = "Recalled from memory"


def is_asking(vault: Vault, hit: Hit, query: str) -> bool:
    """Whether it is an open turn that says just the query, as the one being gathered for does."""
    is_same = hit.kind == "turn" and hit.text.strip() == query.strip()
    file = vault.store.read_optional(hit.path) if is_same else None
    return bool(file and PropertyReader(load_properties(file.text)).text("status") == "in_progress")


def gathered(vault: Vault, hits: Sequence[Hit], facts: Sequence[RememberedFact]) -> GatheredContext:
    """Each quotation shares its row or item with its link, which is how `forget` finds it."""
    best = max((hit.score for hit in hits), default=0)
    turns: list[ContextSource] = []
    references: list[str] = []
    for hit in hits:
        text = " ".join(hit.text.split())
        day = str(hit.at.date()) if hit.at else ""
        notes = ", ".join(filter(None, (day, "outdated" * hit.outdated)))
        dated = f"{text} ({notes})" if notes else text
        if hit.kind == "turn":
            number = hit.path.split("/")[-2].partition("turn_")[2]
            source = ContextSource(
                path=hit.address,
                turn_number=int(number) if number.isdecimal() else None,
                relevance=round(max(hit.score / best, 0), 2) if best > 0 else 0,
                summary=dated,
            )
            turns.append(source)
        else:
            references.append(_reference(vault, hit, len(references) + 1, dated))
    preferences, room = dict[str, str](), _PREFERENCE_TOKENS
    for fact in facts:
        if fact.key and (tokens := estimate_tokens(fact.key + fact.text)) <= room:
            preferences.setdefault(fact.key, fact.text)
            room -= tokens
    return GatheredContext(
        session_preferences=preferences,
        cached_research=next(_fresh_research(vault, hits), None),
        relevant_turns=turns,
        source_references=references,
        sufficiency_assessment=f"{_RECALLED}: {count(items, 'item')}."
        if (items := len(hits) or len(preferences))
        else "Nothing in memory fits.",
    )


def _fresh_research(vault: Vault, hits: Sequence[Hit]) -> Iterator[CachedResearch]:
    for path in dict.fromkeys(hit.path for hit in hits if hit.kind == "research"):
        folder = TurnFolder(vault, folder_of(path))
        note = folder.document(doc_types.RESEARCH_FILE, doc_types.RESEARCH)
        if note and (summary := research_summary(folder, read_research(folder, note))).fresh:
            yield summary


def erase_facts(erasure: Erasure, document: Document, passages: Collection[Passage]) -> None:
    """Cut facts out, and the preferences that were gathered from them, which have no link."""
    spans = [passage.span for passage in passages if passage.span]
    erasure.cut(document, spans) if len(spans) == len(passages) else erasure.remove(document.path)
    left = erasure.open(document.path)
    before, after = (
        {(x.stated.key, x.stated.text) for x in listing(d.path, d.text, d.note)[0]} if d else set()
        for d in (document, left)
    )
    keys = {key for key, _ in before - after if key}
    for path in (p for p in erasure.files if keys and name_of(p) == doc_types.CONTEXT_FILE):
        if b"Preference" not in erasure.bytes_of(path) or not (turn := erasure.open(path)):
            continue
        section = section_span(turn.note, doc_types.TURN.sections[doc_types.GATHERED].heading)
        # In what `gather` wrote, a row may hold a fact as it was before a person reworded it.
        is_gathered, rows = _RECALLED in turn.text[slice(*section)], []
        for table in (x for x in read_elements(turn.text, *section) if isinstance(x, Table)):
            for cells, span in zip(table.cells(), table.row_spans, strict=True):
                key, value = unescape_inline(cells.get("preference", "")), cells.get("value", "")
                row = key, str(DATA.read(value))
                if key in keys and row not in after and (is_gathered or row in before):
                    rows.append(whole_lines(turn.text, *span[:2]))
        erasure.cut(turn, rows)


def _reference(vault: Vault, hit: Hit, index: int, text: str) -> str:
    """A link from the root, so that it holds in whichever turn it is written."""
    fragment = hit.address.removeprefix(hit.path).removeprefix("#")
    label = fragment[1:] if fragment.startswith("^") else None
    try:
        link = LinkFormatter(vault.root).wikilink(hit.path, label, fragment=fragment)
    except VaultError:  # Obsidian cannot link a name with `#` or `[`.
        return f"{hit.path}: {text}"
    return f'- [{index}] {link} - "{escape_inline(text)}"'
