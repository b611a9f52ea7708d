"""Section 2: what was gathered from earlier turns."""

import re
from typing import Any

from vault_tools.documents.document import paragraphs
from vault_tools.features.turns.doc_types import CONTEXT_FILE
from vault_tools.features.turns.models import CachedResearch, ContextSource, GatheredContext
from vault_tools.features.turns.sections.parts import (
    Body,
    bullets,
    fields,
    subsection,
    table,
    text_subsection,
)
from vault_tools.features.turns.sources import Sources
from vault_tools.features.turns.values import (
    first_line,
    format_data,
    format_flag,
    format_number,
    maybe,
    read_data,
    read_flag,
)
from vault_tools.links.live import is_source_reference
from vault_tools.markdown.escaping import escape_inline, unescape_inline

_PREFERENCES, _TURNS = "Session Preferences", "Relevant Prior Turns"
_RESEARCH, _SUFFICIENCY = "Cached Research Intelligence", "Sufficiency Assessment"
_REFERENCES = "Source References"


def format_references(references: list[str], sources: Sources) -> str:
    return bullets(
        reference[2:]
        if is_source_reference(reference)
        else f"[{index}] {sources.format(reference)}"
        for index, reference in enumerate(references, 1)
    )


def read_references(body: Body, heading: str, sources: Sources) -> list[str]:
    return [
        f"- {item.text}"
        if is_source_reference(f"- {item.text}")
        else sources.read(re.sub(r"^\[\d+\] ?", "", item.text))
        for item in body.items(heading)
    ]


def format_gathered(context: GatheredContext, sources: Sources) -> str:
    preferences = [
        (escape_inline(k), format_data(v)) for k, v in context.session_preferences.items()
    ]
    turns = [_format_turn(turn, sources) for turn in context.relevant_turns]
    research = context.cached_research
    return paragraphs(
        subsection(_PREFERENCES, table(("Preference", "Value"), preferences)),
        subsection(_TURNS, table(("Turn", "Relevance", "Summary", "Source"), turns)),
        subsection(_RESEARCH, _format_research(research, sources) if research else ""),
        text_subsection(_SUFFICIENCY, context.sufficiency_assessment),
        subsection(_REFERENCES, format_references(context.source_references, sources)),
    )


def _format_turn(turn: ContextSource, sources: Sources) -> tuple[str, ...]:
    return (
        maybe(str, turn.turn_number) or "-",
        format_number(turn.relevance),
        escape_inline(turn.summary),
        sources.format_path(turn.path, turn.turn_number),
    )


def _format_research(research: CachedResearch, sources: Sources) -> str:
    return fields(
        {
            "Topic": escape_inline(research.topic),
            "Quality Score": maybe(format_number, research.quality),
            "Age": format_data(research.age),
            "Fresh": maybe(format_flag, research.fresh),
            "Document": maybe(sources.format_path, research.path),
        }
    )


def read_gathered(body: Body, sources: Sources) -> dict[str, Any]:
    research = {
        "topic": body.text("Topic"),
        "quality": maybe(first_line, body.source("Quality Score")),
        "age": maybe(read_data, body.source("Age")),
        "fresh": maybe(read_flag, body.source("Fresh")),
        "path": maybe(sources.read_path, body.source("Document")),
    }
    return {
        "session_preferences": {
            unescape_inline(row.get("preference", "")): read_data(row.get("value", ""))
            for row in body.rows("preference", "value")
        },
        "relevant_turns": [_read_turn(row, sources) for row in body.rows("turn", "relevance")],
        "cached_research": research if body.has("Topic") and body.has("Age") else None,
        "sufficiency_assessment": body.prose(_SUFFICIENCY) or "",
        "source_references": read_references(body, _REFERENCES, sources),
    }


def _read_turn(row: dict[str, str], sources: Sources) -> dict[str, Any]:
    number = row.get("turn", "")
    path = maybe(sources.read_path, row.get("source"))
    if path is None:
        # The plain layout gave only the number.
        path = sources.folder.sibling(int(number)).file(CONTEXT_FILE) if number.isdecimal() else ""
    return {
        "path": path,
        "turn_number": None if number in ("", "-", "None") else number,
        "relevance": row.get("relevance"),
        "summary": maybe(unescape_inline, row.get("summary")),
    }
