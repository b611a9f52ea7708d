"""Each phase's record as Markdown: the forms that write it and read it again."""

import ast
import json
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from vault_tools import LinkFormatter, VaultError
from vault_tools.extend import (
    CELL,
    DATA,
    EXPIRES,
    FLAG,
    JSON,
    NUMBER,
    WORD,
    Body,
    Bullets,
    Callout,
    Codec,
    Custom,
    Fence,
    Form,
    Item,
    Items,
    Line,
    Prose,
    Quote,
    Rows,
    bullets,
    by_label,
    escape_inline,
    fence,
    flag,
    folder_of,
    format_callout,
    format_claim,
    format_field,
    format_table,
    format_time,
    is_note,
    is_source_reference,
    label_key,
    later,
    live_links,
    name_of,
    paragraphs,
    quote,
    read_claim,
    read_elements,
    restore_prose,
    to_json,
    unescape_inline,
    warn,
)
from vault_tools.features.turns import models
from vault_tools.features.turns.doc_types import CONTEXT_FILE, PAGE_FILE
from vault_tools.features.turns.folders import TurnFolder, link_target

# A dual link, and the path as the caller spelt it.
_LINKED_PATH = re.compile(r"(\[.+\]\])(?: \((.*)\))?")
_LABELS = {CONTEXT_FILE: None, PAGE_FILE: "cached page"}
_SAME = "*the original*"
_TOOLS, _CLAIMS, _REQUESTS = "Tools Called", "Claims Extracted", "### Tool Requests"
_PREVIEW, _FULL, _CITATIONS = "Response Preview", "Full Response", "Citations"
_CHECKLIST, _REFERENCE = "Validation Checklist", "Content Reference"
_CALL = re.compile(r"(.*?) → (\w+)(?: \(Goal: ?(.*)\))?")
_LONGEST_UNFOLDED = 160

_DECISION = Codec(str, lambda source: WORD.read(source).upper())
_KEYWORD = Codec(
    str, lambda s: "_".join(WORD.read(s).lower().replace("follow-up", "followup").split())
)


class Sources:
    """Sources as a turn shows them: live if they are links or files in the vault, else as text."""

    def __init__(self, folder: TurnFolder) -> None:
        self.folder = folder
        self._note = folder.file(CONTEXT_FILE)
        self._links = LinkFormatter(folder.vault.root)
        self.path = Codec(self.format_path, self.read_path)

    def format(self, source: str) -> str:
        """A reference, citation or claim's source."""
        if live_links(source) or is_source_reference(source):
            return source
        return self.format_path(source, always_spelt=True)

    def read(self, source: str) -> str:
        if live_links(source) or is_source_reference(source):
            return source
        return self.read_path(source)

    def format_path(self, path: str, turn: int | None = None, *, always_spelt: bool = False) -> str:
        """A dual link to the file that `path` or else `turn` names, if it exists."""
        path = self._relative(path)
        target = self._existing(path) or (turn and self._existing(self.folder.sibling(turn).path))
        if not target:
            return escape_inline(path)
        label = _LABELS.get(name_of(target), "")
        if label is None:
            label = name_of(folder_of(target))
        link = self._links.dual_link(self._note, target, label)
        is_exact = path == target and not always_spelt
        return link if is_exact else f"{link} ({escape_inline(path)})"

    def read_path(self, source: str) -> str:
        match = _LINKED_PATH.fullmatch(source)
        links = live_links(match[1]) if match else ()
        if not match or not links:
            return unescape_inline(source)
        if match[2] is not None:
            return unescape_inline(match[2])
        if len(links) == 2 and is_note(links[0].path) and not is_note(links[1].path):
            return links[1].path + links[0].path[-3:]
        return link_target(links[0], self._note)

    def references(self, title: str) -> Custom:
        def write(references: list[str]) -> str:
            return bullets(
                source[2:] if is_source_reference(source) else f"[{index}] {self.format(source)}"
                for index, source in enumerate(references, 1)
            )

        def read(text: str) -> str:
            whole = f"- {text}"
            return (
                whole if is_source_reference(whole) else self.read(re.sub(r"^\[\d+\] ?", "", text))
            )

        return Custom(title, write, lambda body: [read(item.text) for item in body.items(title)])

    def _relative(self, path: str) -> str:
        """No absolute path into the vault is stored, since the vault may move."""
        try:
            return self._links.vault_path(path) if os.path.isabs(path) else path
        except (VaultError, ValueError):
            return path

    def _existing(self, path: str) -> str | None:
        if not path or len(path) > 1024 or ":" in path or os.path.isabs(path):
            return None
        store = self.folder.vault.store
        for base in ("", self.folder.path, self.folder.parent):
            for suffix in ("", ".md", f"/{CONTEXT_FILE}", f"/{PAGE_FILE}"):
                target = posixpath.normpath(posixpath.join(base, path + suffix))
                if os.path.isfile(f"{store.root}/{target}"):
                    try:
                        store.real_path(target)
                        self._links.wikilink(target)
                    except VaultError:
                        continue
                    return target
        return None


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
        lambda source: original if source == _SAME else unescape_inline(source),
    )
    lines = (
        Line("Title"),
        Line("Type", key="content_type"),
        Line("Site"),
        Line("Source Turn", WORD),
        Line("Source URL"),
        Line("Has Webpage Cache", FLAG),
        Line("Webpage Cache", sources.path, "webpage_cache_path"),
    )

    def write_reference(record: models.ContentReference) -> str:
        given = ((line, record[line.key]) for line in lines if record[line.key] is not None)
        return bullets(f"{line.label}: {line.codec.write(value)}" for line, value in given)

    def read_reference(body: Body) -> Any:
        items = body.items(_REFERENCE)
        pairs = (item.text.partition(":") for item in items)
        found = {label_key(label): source.strip() for label, _, source in pairs}
        return body.record(lines, found, items[0].span, "content_reference") if items else None

    return Form(
        models.QueryAnalysis,
        [
            Line("Resolved", key="resolved_query"),
            Line("Analysed Query", analysed, "original_query", original if plain else None),
            Line("Query Type", _KEYWORD),
            Line("Was Resolved", FLAG),
            Custom(_REFERENCE, write_reference, read_reference),
        ],
        Line("Reasoning"),
    )


REFLECTION_FORM = Form(
    models.ReflectionResult,
    [
        Line("Decision", _DECISION),
        Line("Confidence", NUMBER),
        Line("Query Type"),
        Line("Is Follow-up", FLAG, "is_followup"),
    ],
    Line("Reasoning"),
)


def gathered_form(sources: Sources) -> Form[models.GatheredContext]:
    research: Form[Any] = Form(
        dict,
        [
            Line("Topic"),
            Line("Quality Score", NUMBER, "quality"),
            Line("Age", DATA),
            Line("Fresh", FLAG),
            Line("Document", sources.path, "path"),
        ],
    )
    return Form(
        models.GatheredContext,
        Custom("### Session Preferences", _format_preferences, _read_preferences),
        _PriorTurns(sources),
        Custom(
            "### Cached Research Intelligence",
            research.write,
            lambda body: research.values(body) if body.has("Topic") and body.has("Age") else None,
            "cached_research",
        ),
        Prose("### Sufficiency Assessment", default=""),
        sources.references("### Source References"),
    )


def _format_preferences(preferences: dict[str, Any]) -> str:
    rows = [(escape_inline(name), DATA.write(value)) for name, value in preferences.items()]
    return format_table(("Preference", "Value"), rows) if rows else ""


def _read_preferences(body: Body) -> dict[str, Any]:
    rows = body.rows("Preference", "Value")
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
        rows, sibling = super().read(body), self._sources.folder.sibling
        for row in rows:
            if row["path"] is None:
                number = row["turn_number"] or ""
                row["path"] = sibling(int(number)).file(CONTEXT_FILE) if number.isdecimal() else ""
        return rows


def _read_arguments(source: str) -> Any:
    """JSON, or the Python literal that the plain layout wrote."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(source.strip("`") or "{}")
    return source


def _read_names(source: str) -> list[str]:
    names = () if source == "-" else (CELL.read(name.strip(" ")) for name in source.split(","))
    return [name for name in names if name is not None]


_NAMES = Codec(
    lambda names: ", ".join(CELL.write(name).replace(",", "&#44;") for name in names) or "-",
    _read_names,
)
_REQUEST = (
    Line("Tool"),
    Line("Args", Codec(JSON.write, _read_arguments), default={}),
    Line("Goal", key="goal_id"),
)


def _format_requests(requests: list[models.ToolRequest]) -> str:
    return bullets(Form(dict, _REQUEST).write(each).replace("\n", "\n  ") for each in requests)


def _read_requests(body: Body) -> list[Any]:
    items = enumerate(item for item in body.items(_REQUESTS) if item.fields)
    return [body.record(_REQUEST, by_label(i.fields), i.span, "tool_requests", n) for n, i in items]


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
    Prose("### Current Focus"),
    Custom(_REQUESTS, _format_requests, _read_requests),
    Prose("### Route To", _KEYWORD, "route"),
)


def iteration_form(
    sources: Sources, number: int, ids: Iterable[str] = ()
) -> Form[models.ToolExecutionResult]:
    """What stands under `### Iteration <number>`. The claims that it writes take `ids`."""

    def write(claims: list[models.Claim]) -> str:
        return "\n".join(_format_claim(*pair, sources) for pair in zip(claims, ids, strict=False))

    return Form(
        models.ToolExecutionResult,
        [Line("Action"), Line("Reasoning")],
        Custom(
            _TOOLS,
            lambda calls: "\n".join(map(_format_call, calls)).rstrip("\n"),
            _read_calls,
            "tool_results",
        ),
        Custom(_CLAIMS, write, lambda body: _read_claims(body, sources, number)),
        Line("Progress", key="progress_summary"),
    )


def _format_call(call: models.ToolResult) -> str:
    is_name = re.fullmatch(r"\w[\w./:-]*", call.tool)
    tool = f"`{call.tool}`" if is_name else CELL.write(call.tool).replace("→", "&#8594;")
    goal = "" if call.goal_id is None else f" (Goal: {escape_inline(call.goal_id)})"
    lines = [f"- {tool} → {'SUCCESS' if call.success else 'FAILED'}{goal}"]
    folded = []
    for label, value in (("Result", call.result), ("Error", call.error)):
        if value is None:
            continue
        is_text = isinstance(value, str)
        text = value if is_text else to_json(value)
        if len(text) <= _LONGEST_UNFOLDED and "\n" not in text:
            lines.append(f"  - {format_field(label, DATA.write(value))}")
        else:
            code = fence(text) if is_text else fence(to_json(value, indent=2), "json")
            folded.append(format_callout(f"tool-{label.lower()}", label, code))
    return paragraphs(lines, *folded) + ("\n" if folded else "")


def _read_calls(body: Body) -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = []
    for element in body.under(_TOOLS):
        if isinstance(element, Items):
            for item in element.items:
                body.places["tool_results", len(calls)] = item.span
                calls += filter(None, [_read_call(item)])
        elif isinstance(element, Callout) and element.kind in ("tool-result", "tool-error"):
            code = next((e for e in read_elements(element.markdown) if isinstance(e, Fence)), None)
            try:
                if calls and code:
                    value = json.loads(code.text) if code.language == "json" else code.text
                    calls[-1][element.kind.removeprefix("tool-")] = value
            except (ValueError, RecursionError) as error:
                body.report(element.span, f"a folded result is not valid JSON ({error})")
    return calls


def _read_call(item: Item) -> dict[str, Any] | None:
    call = _CALL.fullmatch(item.text.partition("\n")[0])
    if call is None:
        return None
    details = read_claim(item).details
    return {
        "tool": call[1].strip("`") if call[1].startswith("`") else CELL.read(call[1]),
        "success": FLAG.read(call[2]),
        "goal_id": call[3] and unescape_inline(call[3]),
        **{key: DATA.read(details[key]) for key in ("result", "error") if key in details},
    }


def _format_claim(claim: models.Claim, block_id: str, sources: Sources) -> str:
    details = {"Confidence": NUMBER.write(claim.confidence), "Source": sources.format(claim.source)}
    if (hours := claim.ttl_hours) is not None:
        expiry = later(sources.folder.now(), timedelta(hours=hours))
        details |= {"TTL": _HOURS.write(hours), EXPIRES: format_time(expiry)}
    return format_claim(block_id, escape_inline(claim.claim), details)


def _read_hours(source: str) -> str | None:
    hours = WORD.read(source).lower().removesuffix("h").strip()
    return None if hours in ("", "-", "none", "n/a") else hours


_HOURS = Codec(lambda hours: repr(hours).removesuffix(".0") + "h", _read_hours)


def _read_claims(body: Body, sources: Sources, number: int) -> list[Any]:
    rows: list[Any] = [*body.rows("Claim", "Confidence")]  # The plain layout has a table here.
    for claim in map(read_claim, body.items(_CLAIMS)):
        if claim.details:
            rows.append(({"claim": claim.text, **by_label(claim.fields)}, claim.span))
        else:
            warn(
                f'{sources.folder.file(CONTEXT_FILE)}:{claim.span.line}: "{claim.text:.60}" in '
                f"iteration {number} is not read as a claim; "
                "put **Confidence:** and **Source:** items under it"
            )
    lines = (
        Line("Claim"),
        Line("Confidence", NUMBER),
        Line("Source", Codec(sources.format, sources.read)),
        Line("TTL", _HOURS, "ttl_hours"),
    )
    return [body.record(lines, *row, "claims_extracted", n) for n, row in enumerate(rows)]


def synthesis_form(sources: Sources, plain: bool) -> Form[models.SynthesisResult]:
    return Form(
        models.SynthesisResult,
        Custom(_PREVIEW, quote, lambda body: _response(body, _PREVIEW, plain)),
        Custom(_FULL, quote, lambda body: _response(body, _FULL, plain)),
        sources.references(_CITATIONS),
        Custom(_CHECKLIST, _format_checklist, _read_checklist),
    )


def _response(body: Body, label: str, plain: bool) -> str | None:
    """A quote; or, in the plain layout and after a person's rewrite, all up to the next label."""
    under, field = body.under(label), body.field(label)
    if under and isinstance(under[0], Quote) and not (plain and len(under) > 1):
        return restore_prose("\n\n".join(e.markdown for e in under if isinstance(e, Quote)))
    # Not by spans: unquoted text may open a fence or a comment, and hide the next label.
    raw = re.search(
        rf"^\*\*{label}:\*\*(.*?)(?:^\*\*(?:{_FULL}|{_CITATIONS}|{_CHECKLIST}):\*\*|\Z)",
        body.text[body.start : body.end].replace("\r\n", "\n"),
        re.S | re.M | re.I,
    )
    if raw:
        return raw[1].strip()
    return unescape_inline(field.value) if field else None


def _format_checklist(checklist: dict[str, bool]) -> str:
    return bullets(f"[{'x' if done else ' '}] {escape_inline(k)}" for k, done in checklist.items())


def _read_checklist(body: Body) -> dict[str, bool]:
    boxes = (re.fullmatch(r"\[(.)\] ?(.*)", item.text, re.S) for item in body.items(_CHECKLIST))
    return {unescape_inline(box[2]): box[1] != " " for box in boxes if box}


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
    Bullets("### Issues", CELL),
    Prose("### Revision Hints"),
    Line("Overall Quality", NUMBER),
)
