"""Turns what was recalled into section 2 of a turn."""

from collections.abc import Sequence

from vault_tools.core.errors import VaultError
from vault_tools.core.wording import count, one_line
from vault_tools.features.memory.recall import Hit
from vault_tools.features.turns.models import ContextSource, GatheredContext
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.vault import Vault

# Ten of this length stay within the section's word budget.
_LONGEST_QUOTATION = 800


def is_asking(vault: Vault, hit: Hit, query: str) -> bool:
    """Whether it is an open turn that says just the query, as the one being gathered for does."""
    is_same = hit.kind == "turn" and hit.text.strip() == query.strip()
    file = vault.store.read_optional(hit.path) if is_same else None
    return bool(file and PropertyReader(load_properties(file.text)).text("status") == "in_progress")


def gathered(vault: Vault, hits: Sequence[Hit]) -> GatheredContext:
    """Each quotation shares its row or item with its link, which is how `forget` finds it."""
    best = max((hit.score for hit in hits), default=0)
    turns: list[ContextSource] = []
    references: list[str] = []
    for hit in hits:
        text = one_line(hit.text, _LONGEST_QUOTATION)
        dated = f"{text} ({hit.at.date()})" if hit.at else text
        if hit.kind == "turn":
            number = hit.path.split("/")[-2].removeprefix("turn_")
            source = ContextSource(
                path=hit.address,
                turn_number=int(number) if number.isdecimal() else None,
                relevance=round(max(hit.score / best, 0), 2) if best > 0 else 0,
                summary=dated,
            )
            turns.append(source)
        else:
            references.append(_reference(vault, hit, len(references) + 1, dated))
    return GatheredContext(
        relevant_turns=turns,
        source_references=references,
        sufficiency_assessment=f"Recalled from memory: {count(len(hits), 'item')}."
        if hits
        else "Nothing in memory fits.",
    )


def _reference(vault: Vault, hit: Hit, index: int, text: str) -> str:
    """A link from the root, so that it holds in whichever turn it is written."""
    fragment = hit.address.removeprefix(hit.path).removeprefix("#")
    label = fragment[1:] if fragment.startswith("^") else None
    try:
        link = LinkFormatter(vault.root).wikilink(hit.path, label, fragment=fragment)
    except VaultError:  # Obsidian cannot link a name with `#` or `[`.
        return f"{hit.path}: {text}"
    return f'- [{index}] {link} - "{escape_inline(text)}"'
