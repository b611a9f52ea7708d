"""Each phase's record as Markdown: the forms that write it and read it again."""

import ast
import json
import re
from contextlib import suppress
from itertools import chain
from typing import Any

from vault_tools.documents.body import Body, Shape, is_misspelt
from vault_tools.documents.form import (
    CELL,
    DATA,
    FLAG,
    JSON,
    NAME,
    NUMBER,
    SHORT_DATA,
    TEXT,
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
from vault_tools.features.turns import models
from vault_tools.features.turns.sources import Sources
from vault_tools.markdown.elements import (
    Field,
    Quote,
    by_label,
    find_fields,
    format_field,
    format_table,
    label_key,
    list_items,
)
from vault_tools.markdown.escaping import (
    escape_inline,
    fence,
    quote,
    restore_prose,
    unescape_inline,
)

_SAME = "*the original*"
_REQUESTS = "### Tool Requests"
_PREVIEW, _FULL, _CITATIONS = "Response Preview", "Full Response", "Citations"
_CHECKLIST, _REFERENCE = "Validation Checklist", "Content Reference"
_BOX = r"\[(.?)\](?!\() ?"

_DECISION = Codec(str, lambda source: WORD.read(source).upper())
_KEYWORD = Codec(
    str, lambda s: "_".join(WORD.read(s).lower().replace("follow-up", "followup").split())
)


def verbatim(label: str, text: str) -> str:
    """A field, or a fence under its label if the text has several lines."""
    if "\n" in text:
        return f"{format_field(label, '')}\n{fence(text)}"
    return format_field(label, escape_inline(text))


def analysis_form(
    sources: Sources, original: str | None, plain: bool
) -> Form[models.QueryAnalysis]:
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
        given = (
            (line, value) for line in lines if (value := getattr(record, line.key)) is not None
        )
        return bullets(f"{line.label}: {line.codec.write(value)}" for line, value in given)

    def read_reference(body: Body) -> Any:
        fields = find_fields(body.under(_REFERENCE, past_headings=True))
        for item in body.items(_REFERENCE):
            label, colon, source = item.text.partition(":")
            if colon and not item.fields:
                fields.append(Field(label, source.strip(), is_bold=False, span=item.span))
        found = by_label(fields)
        if found.keys().isdisjoint(label_key(line.label) for line in lines):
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


REFLECTION_FORM = Form(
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
    research: Form[Any] = Form(
        dict,
        [
            Line("Topic", NAME),
            Line("Quality Score", NUMBER, "quality"),
            Line("Age", SHORT_DATA),
            Line("Fresh", FLAG),
            Line("Document", sources.path, "path"),
        ],
    )

    def read_research(body: Body) -> Any:
        is_given = (any if body.strict else all)(map(body.has, ("Topic", "Age")))
        return research.values(body) if is_given or body.has("Quality Score") else None

    return Form(
        models.GatheredContext,
        Custom("### Session Preferences", _format_preferences, _read_preferences),
        _PriorTurns(sources),
        Custom(
            "### Cached Research Intelligence",
            research.write,
            read_research,
            "cached_research",
            research.shape,
        ),
        Prose(
            "### Sufficiency Assessment",
            TEXT._replace(looks="(?s).*"),
            default="",
            expected=lambda body: True,
        ),
        sources.references("### Source References"),
    )


def _format_preferences(preferences: dict[str, Any]) -> str:
    rows = [(escape_inline(name), DATA.write(value)) for name, value in preferences.items()]
    return format_table(("Preference", "Value"), rows) if rows else ""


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


def _format_requests(requests: list[models.ToolRequest]) -> str:
    return bullets(Form(dict, _REQUEST).write(each).replace("\n", "\n  ") for each in requests)


def _read_requests(body: Body) -> list[Any]:
    """A request runs from its tool to the next, whatever became of bullets and indents."""
    requests: list[list[Field]] = []
    for element in body.under(_REQUESTS, past_headings=True):
        groups = [[*item.fields, *find_fields(item.children)] for item in list_items([element])]
        for field in chain([element] if isinstance(element, Field) else [], *groups):
            if label_key(field.label) == "tool" or (
                not requests and label_key(field.label) in ("args", "goal")
            ):
                requests.append([])
            if requests:
                requests[-1].append(field)
            elif is_misspelt(field.label, "Tool"):
                body.report(field.span, f'"{field.label}" is not a label here; write "Tool"')
    found = enumerate(requests)
    return [body.record(_REQUEST, by_label(f), f[0].span, "tool_requests", n) for n, f in found]


PLAN_FORM = Form(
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
    Custom(
        _REQUESTS,
        _format_requests,
        _read_requests,
        shape=Shape(details=[line.label for line in _REQUEST], data_lines=["(?:Tool|Args):"]),
    ),
    Prose("### Route To", _KEYWORD._replace(looks="coordinator|synthesis|clarify"), "route"),
)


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
            body.report(
                field.span,
                f'text stands between "{label}" and its quote; move it below',
            )
        return restore_prose(quoted)
    if len(under) == 1 and isinstance(under[0], Quote):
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
