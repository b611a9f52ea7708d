"""Each phase's record as Markdown: the forms that write it and read it again."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import Any

from vault_tools.core.clock import format_time, later
from vault_tools.documents.body import Body, Shape, is_misspelt
from vault_tools.documents.document import paragraphs, to_json
from vault_tools.documents.form import (
    CELL,
    DATA,
    FLAG,
    JSON,
    NAME,
    NUMBER,
    SHORT_DATA,
    TEXT,
    TIME,
    WORD,
    Bullets,
    Codec,
    Custom,
    Form,
    Line,
    Prose,
    Rows,
    bullets,
    flag,
)
from vault_tools.documents.statements import EXPIRES, format_claim
from vault_tools.features.turns import doc_types, models
from vault_tools.features.turns.sources import Sources
from vault_tools.markdown import elements as md
from vault_tools.markdown.escaping import (
    escape_inline,
    fence,
    quote,
    restore_prose,
    unescape_inline,
)
from vault_tools.markdown.note import Note

_SAME = "*the original*"
_CACHED, _REQUESTS = "### Cached Research Intelligence", "### Tool Requests"
_PREVIEW, _FULL, _CITATIONS = "Response Preview", "Full Response", "Citations"
_CHECKLIST, _REFERENCE = "Validation Checklist", "Content Reference"
_BOX = r"\[(.?)\](?!\() ?"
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

_ANY_TEXT = TEXT._replace(looks="(?s).*")
_DECISION = Codec(str, lambda source: WORD.read(source).upper())
_KEYWORD = Codec(
    str, lambda s: "_".join(WORD.read(s).lower().replace("follow-up", "followup").split())
)


def verbatim(label: str, text: str) -> str:
    """A field, or a fence under its label if the text has several lines."""
    if "\n" in text:
        return f"{md.format_field(label, '')}\n{fence(text)}"
    return md.format_field(label, escape_inline(text))


def analysis_form(sources: Sources, original: str | None, plain: bool) -> Form[Any]:
    analysed = Codec(
        lambda query: _SAME if query == original else escape_inline(query),
        lambda source: original if source.partition("\n")[0] == _SAME else unescape_inline(source),
    )
    short = TEXT if plain else NAME
    lines = (
        Line("Title", short),
        Line("Type", short, "content_type"),
        Line("Site", short),
        Line("Source Turn", WORD),
        Line("Source URL", short),
        Line("Has Webpage Cache", FLAG),
        Line("Webpage Cache", sources.path, "webpage_cache_path"),
    )

    def write_reference(record: models.ContentReference) -> str:
        given = (line for line in lines if getattr(record, line.key) is not None)
        return bullets(f"{at.label}: {at.codec.write(getattr(record, at.key))}" for at in given)

    def read_reference(body: Body) -> Any:
        fields = md.find_fields(body.under(_REFERENCE, past_headings=True))
        for item in body.items(_REFERENCE):
            label, colon, source = item.text.partition(":")
            if colon and not item.fields:
                fields.append(md.Field(label, source.strip(), is_bold=False, span=item.span))
        found = md.by_label(fields)
        if found.keys().isdisjoint(md.label_key(line.label) for line in lines):
            return None
        return body.record(lines, found, fields[0].span, "content_reference")

    labels = [line.label for line in lines]
    reference = Shape(details=labels, data_lines=[f"(?:{'|'.join(labels)}):"])
    return Form(
        models.QueryAnalysis,
        [
            Line("Resolved", key="resolved_query"),
            Line("Analysed Query", analysed, "original_query", original if plain else None),
            Line("Query Type", _KEYWORD),
            Line("Was Resolved", FLAG),
            Custom(_REFERENCE, write_reference, read_reference, shape=reference),
        ],
        Line("Reasoning"),
    )


REFLECTION_FORM: Form[Any] = Form(
    models.ReflectionResult,
    [
        Line("Decision", _DECISION),
        Line("Confidence", NUMBER),
        Line("Query Type", NAME._replace(looks="[a-z]+_[a-z]+|followup")),
        Line("Is Follow-up", FLAG, "is_followup"),
    ],
    Line("Reasoning"),
)


def gathered_form(sources: Sources) -> Form[models.GatheredContext]:
    lines = [
        Line("Topic", NAME),
        Line("Quality Score", NUMBER, "quality"),
        Line("Age", SHORT_DATA),
        Line("Fresh", FLAG),
        Line("Document", sources.path, "path"),
    ]
    research: Form[Any] = Form(dict, lines)

    def read_research(body: Body) -> Any:
        is_given = (any if body.strict else all)(map(body.has, ("Topic", "Age")))
        return research.values(body) if is_given or body.has("Quality Score") else None

    return Form(
        models.GatheredContext,
        Custom("### Session Preferences", _format_preferences, _read_preferences),
        _PriorTurns(sources),
        Custom(_CACHED, research.write, read_research, "cached_research", research.shape),
        Prose("### Sufficiency Assessment", _ANY_TEXT, default="", expected=lambda body: True),
        sources.references("### Source References"),
    )


def _format_preferences(preferences: dict[str, Any]) -> str:
    rows = [(escape_inline(name), DATA.write(value)) for name, value in preferences.items()]
    return md.format_table(("Preference", "Value"), rows) if rows else ""


def _read_preferences(body: Body) -> dict[str, Any]:
    rows = body.rows("Preference", "Value", title="Session Preferences")
    return {unescape_inline(row["preference"]): DATA.read(row["value"]) for row, _ in rows}


class _PriorTurns(Rows):
    """A row's link depends on its number, which is all that the plain layout gave."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        number = Codec(
            lambda turn: "-" if turn is None else str(turn),
            lambda source: None if source in ("", "-", "None") else source,
        )
        super().__init__(
            "### Relevant Prior Turns",
            "relevant_turns",
            Line("Turn", number, "turn_number"),
            Line("Relevance", NUMBER),
            Line("Summary"),
            Line("Source", Codec(str, sources.read_path), "path"),
            known_by=("Turn", "Relevance"),
        )

    def write(self, value: list[models.ContextSource]) -> str:
        link = self._sources.format_path
        return super().write([dict(t, path=link(t.path, t.turn_number)) for t in value])

    def read(self, body: Body) -> Any:
        rows = super().read(body)
        for row in rows:
            if row["path"] is None:
                number = row["turn_number"] or ""
                row["path"] = self._sources.note_of(int(number)) if number.isdecimal() else ""
        return rows


def _read_arguments(source: str) -> Any:
    """JSON, or the Python literal that the plain layout wrote."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(source.partition("\n")[0].strip("` ") or "{}")
    return source


def _read_names(source: str) -> list[str]:
    names = () if source == "-" else (CELL.read(name.strip(" ")) for name in source.split(","))
    return [name for name in names if name is not None]


_NAMES = Codec(
    lambda names: ", ".join(CELL.write(name).replace(",", "&#44;") for name in names) or "-",
    _read_names,
)
_REQUEST = (
    Line("Tool", NAME),
    Line("Args", Codec(JSON.write, _read_arguments), default={}),
    Line("Goal", NAME, "goal_id"),
)
_REQUEST_SHAPE = Shape(details=[line.label for line in _REQUEST], data_lines=["(?:Tool|Args):"])


def _format_requests(requests: list[models.ToolRequest]) -> str:
    return bullets(Form(dict, _REQUEST).write(each).replace("\n", "\n  ") for each in requests)


def _read_requests(body: Body) -> list[Any]:
    """A request runs from its tool to the next, whatever became of bullets and indents."""
    requests: list[list[md.Field]] = []
    for element in body.under(_REQUESTS, past_headings=True):
        groups = [
            [*item.fields, *md.find_fields(item.children)] for item in md.list_items([element])
        ]
        for field in chain([element] if isinstance(element, md.Field) else [], *groups):
            key = md.label_key(field.label)
            if key == "tool" or (not requests and key in ("args", "goal")):
                requests.append([])
            if requests:
                requests[-1].append(field)
            elif is_misspelt(field.label, "Tool"):
                body.report(field.span, f'"{field.label}" is not a label here; write "Tool"')
    found = enumerate(requests)
    return [body.record(_REQUEST, md.by_label(f), f[0].span, "tool_requests", n) for n, f in found]


PLAN_FORM: Form[Any] = Form(
    models.TaskPlan,
    [Line("Decision", _DECISION), Line("Reasoning")],
    Rows(
        "### Goals Identified\n",
        "goals",
        Line("ID"),
        Line("Description"),
        Line("Status", _KEYWORD),
        Line("Dependencies", _NAMES, default=[]),
        known_by=("ID", "Status"),
    ),
    Prose("### Current Focus", TEXT._replace(looks=r"\S+\d")),
    Custom(_REQUESTS, _format_requests, _read_requests, shape=_REQUEST_SHAPE),
    Prose("### Route To", _KEYWORD._replace(looks="coordinator|synthesis|clarify"), "route"),
)


def iteration_form(sources: Sources, ids: Iterable[str] = ()) -> Form[models.ToolExecutionResult]:
    """What stands under `### Iteration <number>`. The claims that it writes take `ids`."""

    def write_claims(claims: list[models.Claim]) -> str:
        return "\n".join(_format_claim(*pair, sources) for pair in zip(claims, ids, strict=False))

    call = Shape(details=_OUTPUTS, data_lines=[_CALL_SIGN, _FOLDED_SIGN])
    claim = Shape(details=_CLAIM_DETAILS)
    return Form(
        models.ToolExecutionResult,
        [Line("Action", NAME), Line("Reasoning")],
        Custom(_TOOLS, _format_calls, _read_calls, "tool_results", call),
        Custom(_CLAIMS, write_claims, lambda body: _read_claims(body, sources), shape=claim),
        Line("Progress", key="progress_summary"),
    )


def _format_calls(calls: list[models.ToolResult]) -> str:
    return "\n".join(map(_format_call, calls, [*calls[1:], None])).rstrip("\n")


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
            lines.append(f"  - {md.format_field(label, DATA.write(value))}")
        else:
            code = fence(text) if is_text else fence(to_json(value, indent=2), "json")
            folded.append(md.format_callout(f"tool-{label.lower()}", label, code))
    return paragraphs(lines, *folded) + ("\n" if folded else "")


def _read_calls(body: Body) -> list[dict[str, Any]]:
    under = body.under(_TOOLS, past_headings=True)
    calls: dict[int, dict[str, Any]] = {}
    items = [item for item in md.list_items(under) if _call_in(item.text) or item.fields]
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
        if isinstance(element, md.Callout) and element.kind in ("tool-result", "tool-error"):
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


def _read_folded(body: Body, callout: md.Callout) -> Any:
    markdown = callout.markdown
    code = next((e for e in md.read_elements(markdown) if isinstance(e, md.Fence)), None)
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
        expiry = later(sources.vault.clock(), timedelta(hours=hours))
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
    listed = {item.span for item in md.list_items(body.under(_CLAIMS))}
    items = md.list_items(body.under(_CLAIMS, past_headings=True))
    for claim in body.statements(items, _CLAIM_DETAILS):
        fields = md.by_label(claim.fields)
        if claim.kind == "claim" or fields.keys() & map(md.label_key, _CLAIM_DETAILS):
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


def synthesis_form(sources: Sources, plain: bool) -> Form[models.SynthesisResult]:
    return Form(
        models.SynthesisResult,
        Custom(_PREVIEW, quote, lambda body: _response(body, _PREVIEW, plain)),
        Custom(_FULL, quote, lambda body: _response(body, _FULL, plain)),
        sources.references(_CITATIONS),
        Custom(_CHECKLIST, _format_checklist, _read_checklist, shape=Shape(data_lines=[_BOX])),
    )


def _response(body: Body, label: str, plain: bool) -> str | None:
    """A quote; or, in the plain layout and after a person's rewrite, all up to the next label."""
    under, field = body.under(label), body.field(label)
    if not plain and (quoted := body.quoted(body.under(label, past_headings=True))) is not None:
        if field and field.value:
            body.report(field.span, f'text stands between "{label}" and its quote; move it below')
        return restore_prose(quoted)
    if len(under) == 1 and isinstance(under[0], md.Quote):
        return restore_prose(under[0].markdown)
    if not plain:  # Unquoted, a response may hold anything.
        for element in filter(None, [field, *under]):
            body.use(element.span, body.text.count("\n", element.span.start, element.span.end) + 1)
    # Not by spans: unquoted text may open a fence or a comment, and hide the next label.
    heading = "" if plain else "^## |"
    raw = re.search(
        rf"^\*\*{label}:\*\*(.*?)(?:^\*\*(?:{_FULL}|{_CITATIONS}|{_CHECKLIST}):\*\*|{heading}\Z)",
        body.text[body.start : body.end].replace("\r\n", "\n"),
        re.S | re.M | re.I,
    )
    if raw:
        return raw[1].strip()
    return unescape_inline(field.value) if field else None


def _format_checklist(checklist: dict[str, bool]) -> str:
    return bullets(f"[{'x' if done else ' '}] {escape_inline(k)}" for k, done in checklist.items())


def _read_checklist(body: Body) -> dict[str, bool]:
    checklist = {}
    for item in body.items(_CHECKLIST, _BOX):
        if box := re.fullmatch(rf"{_BOX}(.*)", item.text.partition("\n")[0]):
            checklist[unescape_inline(box[2])] = box[1] not in (" ", "")
        elif not item.fields:
            body.doubt(item.span, 'this item has no box; start it with "- [ ] " or "- [x] "')
    return checklist


def _is_not_approved(body: Body) -> bool:
    decision = body.fields.get("decision")
    return decision is None or _DECISION.read(decision.value) != "APPROVE"


VALIDATION_FORM = Form(
    models.ValidationResult,
    [Line("Decision", _DECISION), Line("Confidence", NUMBER)],
    Rows(
        "### Checks",
        "checks",
        Line("Check", key="name"),
        Line("Result", flag("PASS", "FAIL"), "passed"),
        known_by=("Check", "Result"),
    ),
    Rows(
        "### Per-Goal Validation",
        "goal_validations",
        Line("Goal", key="goal_id"),
        Line("Addressed", flag("✓", "✗")),
        Line("Quality", NUMBER),
        Line("Notes", CELL),
        known_by=("Goal", "Addressed"),
    ),
    Bullets("### Issues", CELL, expected=_is_not_approved),
    Prose("### Revision Hints", expected=_is_not_approved),
    Line("Overall Quality", NUMBER),
)


def form_of(phase: int, text: str, note: Note, sources: Sources) -> Form[Any]:
    """The form of a phase of this note; for section 4, that of one iteration."""
    plain = doc_types.is_plain(note)
    if phase == doc_types.QUERY:
        return analysis_form(sources, doc_types.original_query(text, note), plain)
    if phase == doc_types.GATHERED:
        return gathered_form(sources)
    if phase == doc_types.EXECUTION:
        return iteration_form(sources)
    if phase == doc_types.SYNTHESIS:
        return synthesis_form(sources, plain)
    fixed = {doc_types.REFLECTION: REFLECTION_FORM, doc_types.PLAN: PLAN_FORM}
    return fixed.get(phase, VALIDATION_FORM)
