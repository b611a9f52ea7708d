"""Sections 5 and 6: the response, and its validation."""

import re
from typing import Any

from vault_tools.documents.document import paragraphs
from vault_tools.features.turns.models import SynthesisResult, ValidationResult
from vault_tools.features.turns.sections.gathered import format_references, read_references
from vault_tools.features.turns.sections.parts import (
    Body,
    bullets,
    fields,
    labelled,
    subsection,
    table,
    text_subsection,
)
from vault_tools.features.turns.sources import Sources
from vault_tools.features.turns.values import (
    first_line,
    format_cell,
    format_number,
    maybe,
    read_cell,
    read_decision,
    read_flag,
)
from vault_tools.markdown.elements import Quote
from vault_tools.markdown.escaping import escape_inline, quote, restore_prose, unescape_inline

_PREVIEW, _FULL, _CITATIONS = "Response Preview", "Full Response", "Citations"
_CHECKLIST = "Validation Checklist"
_CHECKS, _GOALS, _ISSUES, _HINTS = "Checks", "Per-Goal Validation", "Issues", "Revision Hints"


def format_synthesis(result: SynthesisResult, sources: Sources) -> str:
    checklist = result.validation_checklist.items()
    return paragraphs(
        labelled(_PREVIEW, quote(result.response_preview)),
        labelled(_FULL, maybe(quote, result.full_response) or ""),
        labelled(_CITATIONS, format_references(result.citations, sources)),
        labelled(
            _CHECKLIST,
            bullets(f"[{'x' if done else ' '}] {escape_inline(name)}" for name, done in checklist),
        ),
    )


def read_synthesis(body: Body, plain: bool, sources: Sources) -> dict[str, Any]:
    boxes = (re.fullmatch(r"\[(.)\] ?(.*)", item.text, re.S) for item in body.items(_CHECKLIST))
    return {
        "response_preview": _response(body, _PREVIEW, plain),
        "full_response": _response(body, _FULL, plain),
        "citations": read_references(body, _CITATIONS, sources),
        "validation_checklist": {unescape_inline(b[2]): b[1] != " " for b in boxes if b},
    }


def _response(body: Body, label: str, plain: bool) -> str | None:
    """A quote; or, in the plain layout and after a person's rewrite, all up to the next label."""
    raw = re.search(
        rf"^\*\*{label}:\*\*(.*?)(?:^\*\*(?:{_FULL}|{_CITATIONS}|{_CHECKLIST}):\*\*|\Z)",
        body.markdown,
        re.S | re.M | re.I,
    )
    under = body.under(label)
    quotes = [element.markdown for element in under if isinstance(element, Quote)]
    if under and isinstance(under[0], Quote) and not (plain and len(under) > 1):
        return restore_prose("\n\n".join(quotes))
    return raw[1].strip() if raw else body.text(label)


def format_validation(result: ValidationResult) -> str:
    checks = [(escape_inline(c.name), "PASS" if c.passed else "FAIL") for c in result.checks]
    goals = [
        (
            escape_inline(goal.goal_id),
            "✓" if goal.addressed else "✗",
            format_number(goal.quality),
            format_cell(goal.notes),
        )
        for goal in result.goal_validations
    ]
    return paragraphs(
        fields({"Decision": result.decision, "Confidence": format_number(result.confidence)}),
        subsection(_CHECKS, table(("Check", "Result"), checks)),
        subsection(_GOALS, table(("Goal", "Addressed", "Quality", "Notes"), goals)),
        subsection(_ISSUES, bullets(map(format_cell, result.issues))),
        text_subsection(_HINTS, result.revision_hints),
        fields({"Overall Quality": maybe(format_number, result.overall_quality)}),
    )


def read_validation(body: Body) -> dict[str, Any]:
    return {
        "decision": maybe(read_decision, body.source("Decision")),
        "confidence": maybe(first_line, body.source("Confidence")),
        "checks": [
            {
                "name": maybe(unescape_inline, row.get("check")),
                "passed": maybe(read_flag, row.get("result")),
            }
            for row in body.rows("check", "result")
        ],
        "goal_validations": [
            {
                "goal_id": maybe(unescape_inline, row.get("goal")),
                "addressed": maybe(read_flag, row.get("addressed")),
                "quality": row.get("quality"),
                "notes": maybe(read_cell, row.get("notes")),
            }
            for row in body.rows("goal", "addressed")
        ],
        "issues": [read_cell(item.text) for item in body.items(_ISSUES) if item.text],
        "revision_hints": body.prose(_HINTS),
        "overall_quality": maybe(first_line, body.source("Overall Quality")),
    }
