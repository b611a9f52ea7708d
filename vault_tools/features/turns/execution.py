"""An iteration of section 4 as Markdown: its tool calls and its claims."""

import json
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from vault_tools.core.clock import format_time, later
from vault_tools.documents.body import Body, Shape
from vault_tools.documents.document import paragraphs, to_json
from vault_tools.documents.form import (
    CELL,
    DATA,
    FLAG,
    NAME,
    NUMBER,
    SHORT_DATA,
    TIME,
    WORD,
    Codec,
    Custom,
    Form,
    Line,
)
from vault_tools.documents.statements import EXPIRES, format_claim
from vault_tools.features.turns import models
from vault_tools.features.turns.sources import Sources
from vault_tools.markdown.elements import (
    Callout,
    Fence,
    by_label,
    format_callout,
    format_field,
    label_key,
    list_items,
    read_elements,
)
from vault_tools.markdown.escaping import escape_inline, fence, unescape_inline

_TOOLS, _CLAIMS = "Tools Called", "Claims Extracted"
_OUTPUTS, _CLAIM_DETAILS = ("Result", "Error"), ("Confidence", "Source", "TTL", EXPIRES)
_CALL = re.compile(r"(.*?) → (\w+)(?: \(Goal: ?(.*)\))?")
_RETYPED_CALL = re.compile(
    r"(?i)(.*?)\s*(?:→|⇒|⟶|[-=–—]+>)\s*\**(\w+|[✓✔✅✗✘❌])\**\.?"
    r"(?:\s*\(Goal: ?(.*?)\))?(?!\s*\(Goal)(?:\W.*)?"
)
_CALL_SIGN = r"(?i:`.*(?:→|->)|.*(?:→|->|`)\W*(?:success|failed)\b)"
_FOLDED_SIGN = r"(?i:[>\s]*\[!tool-)"
_HOURS_IN = {"h": 1, "m": 1 / 60, "s": 1 / 3600, "d": 24, "w": 168}
_DURATION = re.compile(
    r"(.*?\d) ?(h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?|d(?:ays?)?|w(?:eeks?)?)"
)
_LONGEST_UNFOLDED = 160


def iteration_form(sources: Sources, ids: Iterable[str] = ()) -> Form[models.ToolExecutionResult]:
    """What stands under `### Iteration <number>`. The claims that it writes take `ids`."""

    def write(claims: list[models.Claim]) -> str:
        return "\n".join(_format_claim(*pair, sources) for pair in zip(claims, ids, strict=False))

    return Form(
        models.ToolExecutionResult,
        [Line("Action", NAME), Line("Reasoning")],
        Custom(
            _TOOLS,
            lambda calls: "\n".join(map(_format_call, calls, [*calls[1:], None])).rstrip("\n"),
            _read_calls,
            "tool_results",
            Shape(details=_OUTPUTS, data_lines=[_CALL_SIGN, _FOLDED_SIGN]),
        ),
        Custom(
            _CLAIMS,
            write,
            lambda body: _read_claims(body, sources),
            shape=Shape(details=_CLAIM_DETAILS),
        ),
        Line("Progress", key="progress_summary"),
    )


def _format_call(call: models.ToolResult, below: models.ToolResult | None) -> str:
    """What only the call below has is spelt out as null, or deleting that one would hand it up."""
    is_name = re.fullmatch(r"\w[\w./:-]*", call.tool)
    tool = f"`{call.tool}`" if is_name else CELL.write(call.tool).replace("→", "&#8594;")
    goal = "" if call.goal_id is None else f" (Goal: {escape_inline(call.goal_id)})"
    lines = [f"- {tool} → {'SUCCESS' if call.success else 'FAILED'}{goal}"]
    folded = []
    for label, value in (("Result", call.result), ("Error", call.error)):
        if value is None and getattr(below, label.lower(), None) is None:
            continue
        is_text = isinstance(value, str)
        text = str(value) if is_text else to_json(value)
        if len(text) <= _LONGEST_UNFOLDED and "\n" not in text:
            lines.append(f"  - {format_field(label, DATA.write(value))}")
        else:
            code = fence(text) if is_text else fence(to_json(value, indent=2), "json")
            folded.append(format_callout(f"tool-{label.lower()}", label, code))
    return paragraphs(lines, *folded) + ("\n" if folded else "")


def _read_calls(body: Body) -> list[dict[str, Any]]:
    under = body.under(_TOOLS, past_headings=True)
    calls: dict[int, dict[str, Any]] = {}
    items = [item for item in list_items(under) if _call_in(item.text) or item.fields]
    for statement in body.statements(items, _OUTPUTS):
        if call := _call_in(statement.text):
            body.places["tool_results", len(calls)] = statement.span
            details = statement.details
            calls[statement.span.start] = {
                "tool": call[1].strip("`") if call[1].startswith("`") else CELL.read(call[1]),
                "success": FLAG.read(call[2]),
                "goal_id": call[3] and unescape_inline(call[3]),
                **{k: SHORT_DATA.read(details[k]) for k in ("result", "error") if k in details},
            }
    for element in under:
        if isinstance(element, Callout) and element.kind in ("tool-result", "tool-error"):
            above = [call for start, call in calls.items() if start < element.span.start]
            key = element.kind.removeprefix("tool-")
            if above and key not in above[-1]:
                body.use(element.span, element.markdown.count("\n") + 2)
                above[-1][key] = _read_folded(body, element)
    return [*calls.values()]


def _call_in(text: str) -> re.Match[str] | None:
    """An arrow in a remark makes no call: that takes a tool in code, or an outcome."""
    line = text.partition("\n")[0].rstrip(" ")
    call = _CALL.fullmatch(line) or _RETYPED_CALL.fullmatch(line)
    is_call = call and (call[1].startswith("`") or isinstance(FLAG.read(call[2]), bool))
    return call if is_call else None


def _read_folded(body: Body, callout: Callout) -> Any:
    markdown = callout.markdown
    code = next((e for e in read_elements(markdown) if isinstance(e, Fence)), None)
    source = markdown[code.span.start : code.span.end] if code else ""
    if code is None or not re.fullmatch(
        r"(?s)(```+|~~~+)[^`~].*\n *\1", source.replace("\n", "\n\n", 1)
    ):
        body.report(callout.span, 'a folded result is cut short; start each of its lines with "> "')
        return None
    try:
        return json.loads(code.text) if code.language == "json" else code.text
    except (ValueError, RecursionError) as error:
        body.report(callout.span, f"a folded result is not valid JSON ({error})")
        return None


def _format_claim(claim: models.Claim, block_id: str, sources: Sources) -> str:
    details = {"Confidence": NUMBER.write(claim.confidence), "Source": sources.format(claim.source)}
    if (hours := claim.ttl_hours) is not None:
        expiry = later(sources.folder.now(), timedelta(hours=hours))
        details |= {"TTL": _HOURS.write(hours), EXPIRES: format_time(expiry)}
    return format_claim(block_id, escape_inline(claim.claim), details)


def _read_hours(source: str) -> float | None:
    typed = WORD.read(source).lower()
    if typed in ("", "-", "none", "noneh", "n/a"):
        return None
    amount, unit = found.groups() if (found := _DURATION.fullmatch(typed)) else (typed, "h")
    try:
        return float(amount.replace(",", ".")) * _HOURS_IN[unit[0]]
    except ValueError:
        raise ValueError(f"{source!r:.60} is not a duration such as 6h or 2 days") from None


_HOURS = Codec(lambda hours: repr(hours).removesuffix(".0") + "h", _read_hours)


def _read_claims(body: Body, sources: Sources) -> list[Any]:
    rows: list[Any] = [*body.rows("Claim", "Confidence")]  # The plain layout has a table here.
    listed = {item.span for item in list_items(body.under(_CLAIMS))}
    items = list_items(body.under(_CLAIMS, past_headings=True))
    for claim in body.statements(items, _CLAIM_DETAILS):
        fields = by_label(claim.fields)
        if claim.kind == "claim" or fields.keys() & map(label_key, _CLAIM_DETAILS):
            rows.append(({"claim": claim.text, **fields}, claim.span))
            body.record([Line(EXPIRES, TIME)], fields, claim.span)
        elif claim.span in listed:
            sources.passed_over.append(claim)
    lines = (
        Line("Claim"),
        Line("Confidence", NUMBER),
        Line("Source", Codec(sources.format, lambda s: sources.read(s.partition("\n")[0]))),
        Line("TTL", _HOURS, "ttl_hours"),
    )
    return [body.record(lines, *row, "claims_extracted", n) for n, row in enumerate(rows)]
