"""Sections 0 and 1: the query, its analysis, and the decision to go on."""

import re
from typing import Any

from vault_tools.documents.document import paragraphs
from vault_tools.features.turns.models import ContentReference, QueryAnalysis, ReflectionResult
from vault_tools.features.turns.sections.parts import Body, bullets, fields, labelled, verbatim
from vault_tools.features.turns.sources import Sources
from vault_tools.features.turns.values import (
    first_line,
    format_flag,
    format_number,
    maybe,
    read_decision,
    read_flag,
    read_keyword,
)
from vault_tools.markdown.elements import Fence, format_field, label_key
from vault_tools.markdown.escaping import escape_inline, unescape_inline

_SAME = "*the original*"
_PLAIN_ORIGINAL = re.compile(r"\*\*Original:\*\* ?(.*?)\s*(?:^\*\*Resolved:\*\*|\Z)", re.S | re.M)


def format_original(query: str) -> str:
    return verbatim("Original", query)


def read_original(body: Body, plain: bool) -> str | None:
    if plain and (match := _PLAIN_ORIGINAL.search(body.markdown)):
        return match[1]
    source = body.source("Original")
    if source == "":
        return next((e.text for e in body.under("Original") if isinstance(e, Fence)), "")
    return source and unescape_inline(source.partition("\n")[0])


def format_analysis(analysis: QueryAnalysis, original: str | None, sources: Sources) -> str:
    given = analysis.original_query
    head = {
        "Resolved": escape_inline(analysis.resolved_query),
        "Analysed Query": _SAME if given is not None and given == original else _text(given),
        "Query Type": analysis.query_type,
        "Was Resolved": format_flag(analysis.was_resolved),
    }
    reference = analysis.content_reference
    return paragraphs(
        [fields(head), _format_reference(reference, sources) if reference else ""],
        format_field("Reasoning", escape_inline(analysis.reasoning)),
    )


def _text(text: str | None) -> str | None:
    return maybe(escape_inline, text)


def _format_reference(reference: ContentReference, sources: Sources) -> str:
    lines = {
        "Title": _text(reference.title),
        "Type": _text(reference.content_type),
        "Site": _text(reference.site),
        "Source Turn": maybe(str, reference.source_turn),
        "Source URL": _text(reference.source_url),
        "Has Webpage Cache": maybe(format_flag, reference.has_webpage_cache),
        "Webpage Cache": maybe(sources.format_path, reference.webpage_cache_path),
    }
    return labelled(
        "Content Reference", bullets(f"{k}: {v}" for k, v in lines.items() if v is not None)
    )


def read_analysis(body: Body, plain: bool, sources: Sources) -> dict[str, Any] | None:
    if not body.has("Resolved") and not body.has("Query Type"):
        return None
    analysed = body.source("Analysed Query")
    is_original = analysed == _SAME or (plain and analysed is None)
    return {
        "original_query": read_original(body, plain)
        if is_original
        else body.text("Analysed Query"),
        "resolved_query": body.text("Resolved"),
        "query_type": maybe(read_keyword, body.source("Query Type")),
        "was_resolved": maybe(read_flag, body.source("Was Resolved")),
        "reasoning": body.text("Reasoning"),
        "content_reference": _read_reference(body, sources),
    }


def _read_reference(body: Body, sources: Sources) -> dict[str, Any] | None:
    pairs = (item.text.partition(":") for item in body.items("Content Reference"))
    lines = {label_key(label): source.strip() for label, _, source in pairs}
    if not lines:
        return None
    return {
        "title": maybe(unescape_inline, lines.get("title")),
        "content_type": maybe(unescape_inline, lines.get("type")),
        "site": maybe(unescape_inline, lines.get("site")),
        "source_turn": maybe(first_line, lines.get("sourceturn")),
        "source_url": maybe(unescape_inline, lines.get("sourceurl")),
        "has_webpage_cache": maybe(read_flag, lines.get("haswebpagecache")),
        "webpage_cache_path": maybe(sources.read_path, lines.get("webpagecache")),
    }


def format_reflection(result: ReflectionResult) -> str:
    head = {
        "Decision": result.decision,
        "Confidence": format_number(result.confidence),
        "Query Type": _text(result.query_type),
        "Is Follow-up": maybe(format_flag, result.is_followup),
    }
    return paragraphs(fields(head), format_field("Reasoning", escape_inline(result.reasoning)))


def read_reflection(body: Body) -> dict[str, Any]:
    return {
        "decision": maybe(read_decision, body.source("Decision")),
        "confidence": maybe(first_line, body.source("Confidence")),
        "query_type": body.text("Query Type"),
        "is_followup": maybe(read_flag, body.source("Is Follow-up")),
        "reasoning": body.text("Reasoning"),
    }
