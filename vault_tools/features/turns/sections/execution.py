"""Section 4: one iteration of tool calls, and the claims drawn from them."""

import json
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from vault_tools.core.clock import format_time, later
from vault_tools.core.errors import warn
from vault_tools.documents.document import paragraphs
from vault_tools.documents.exports import to_json
from vault_tools.documents.statements import EXPIRES, format_claim, item_details, read_claim
from vault_tools.features.turns.models import Claim, ToolExecutionResult, ToolResult
from vault_tools.features.turns.sections.parts import Body, fields, labelled
from vault_tools.features.turns.sources import Sources
from vault_tools.features.turns.values import (
    first_line,
    format_cell,
    format_data,
    format_number,
    maybe,
    read_cell,
    read_data,
    read_flag,
)
from vault_tools.markdown.elements import (
    Callout,
    Fence,
    Item,
    Items,
    format_callout,
    format_field,
    read_elements,
)
from vault_tools.markdown.escaping import escape_inline, fence, unescape_inline

ITERATION = re.compile(r"Iteration\s*(-?[0-9]+)", re.IGNORECASE)

_TOOLS, _CLAIMS = "Tools Called", "Claims Extracted"
_CALL = re.compile(r"(.*?) → (\w+)(?: \(Goal: ?(.*)\))?")
_LONGEST_UNFOLDED = 160


def format_iteration(
    result: ToolExecutionResult, claim_ids: Sequence[str], now: datetime, sources: Sources
) -> str:
    head = {"Action": escape_inline(result.action), "Reasoning": escape_inline(result.reasoning)}
    claims = zip(claim_ids, result.claims_extracted, strict=True)
    return paragraphs(
        [f"### Iteration {result.iteration}", fields(head)],
        labelled(_TOOLS, "\n".join(map(_format_call, result.tool_results)).rstrip("\n")),
        labelled(_CLAIMS, "\n".join(_format_claim(*pair, now, sources) for pair in claims)),
        fields({"Progress": maybe(escape_inline, result.progress_summary)}),
    )


def _format_call(call: ToolResult) -> str:
    is_name = re.fullmatch(r"\w[\w./:-]*", call.tool)
    tool = f"`{call.tool}`" if is_name else format_cell(call.tool).replace("→", "&#8594;")
    goal = "" if call.goal_id is None else f" (Goal: {escape_inline(call.goal_id)})"
    lines = [f"- {tool} → {'SUCCESS' if call.success else 'FAILED'}{goal}"]
    folded = []
    for label, value in (("Result", call.result), ("Error", call.error)):
        if value is None:
            continue
        is_text = isinstance(value, str)
        text = value if is_text else to_json(value)
        if len(text) <= _LONGEST_UNFOLDED and "\n" not in text:
            lines.append(f"  - {format_field(label, format_data(value))}")
        else:
            code = fence(text) if is_text else fence(to_json(value, indent=2), "json")
            folded.append(format_callout(f"tool-{label.lower()}", label, code))
    return paragraphs(lines, *folded) + ("\n" if folded else "")


def _format_claim(block_id: str, claim: Claim, now: datetime, sources: Sources) -> str:
    hours = claim.ttl_hours
    details = {
        "Confidence": format_number(claim.confidence),
        "Source": sources.format(claim.source),
        "TTL": None if hours is None else repr(hours).removesuffix(".0") + "h",
        EXPIRES: None if hours is None else format_time(later(now, timedelta(hours=hours))),
    }
    return format_claim(block_id, escape_inline(claim.claim), details)


def read_iteration(number: int, body: Body, sources: Sources) -> dict[str, Any]:
    rows = body.rows("claim", "confidence")  # The plain layout has a table here.
    for claim in map(read_claim, body.items(_CLAIMS)):
        if claim.details:
            rows.append({"claim": claim.text, **claim.details})
        else:
            warn(
                f'{sources.folder.path}: "{claim.text:.60}" in iteration {number} is not read as '
                "a claim; put **Confidence:** and **Source:** items under it"
            )
    return {
        "iteration": number,
        "action": body.text("Action"),
        "reasoning": body.text("Reasoning"),
        "tool_results": _read_calls(body),
        "claims_extracted": [_read_claim(row, sources) for row in rows],
        "progress_summary": body.text("Progress"),
    }


def _read_claim(row: dict[str, str], sources: Sources) -> dict[str, Any]:
    hours = first_line(row.get("ttl", "")).lower().removesuffix("h").strip()
    return {
        "claim": maybe(unescape_inline, row.get("claim")),
        "confidence": maybe(first_line, row.get("confidence")),
        "source": maybe(sources.read, row.get("source")),
        "ttl_hours": None if hours in ("", "-", "none", "n/a") else hours,
    }


def _read_calls(body: Body) -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = []
    for element in body.under(_TOOLS):
        if isinstance(element, Items):
            calls += filter(None, map(_read_call, element.items))
        elif isinstance(element, Callout) and element.kind in ("tool-result", "tool-error"):
            code = next((e for e in read_elements(element.markdown) if isinstance(e, Fence)), None)
            if calls and code:
                value = json.loads(code.text) if code.language == "json" else code.text
                calls[-1][element.kind.removeprefix("tool-")] = value
    return calls


def _read_call(item: Item) -> dict[str, Any] | None:
    call = _CALL.fullmatch(item.text.partition("\n")[0])
    if call is None:
        return None
    details = item_details(item)
    return {
        "tool": call[1].strip("`") if call[1].startswith("`") else read_cell(call[1]),
        "success": read_flag(call[2]),
        "goal_id": maybe(unescape_inline, call[3]),
        "result": maybe(read_data, details.get("result")),
        "error": maybe(read_data, details.get("error")),
    }
