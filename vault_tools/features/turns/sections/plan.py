"""Section 3: the plan."""

from typing import Any

from vault_tools.documents.document import paragraphs
from vault_tools.features.turns.models import Goal, TaskPlan, ToolRequest
from vault_tools.features.turns.sections.parts import (
    Body,
    bullets,
    fields,
    subsection,
    table,
    text_subsection,
)
from vault_tools.features.turns.values import (
    format_cell,
    format_json,
    maybe,
    read_arguments,
    read_cell,
    read_decision,
    read_keyword,
)
from vault_tools.markdown.elements import Field, Item, label_key, split_fields
from vault_tools.markdown.escaping import escape_inline, unescape_inline

_GOALS, _FOCUS, _REQUESTS, _ROUTE = "Goals Identified", "Current Focus", "Tool Requests", "Route To"
_COLUMNS = ("ID", "Description", "Status", "Dependencies")


def format_plan(plan: TaskPlan) -> str:
    return paragraphs(
        fields({"Decision": plan.decision, "Reasoning": escape_inline(plan.reasoning)}),
        subsection(_GOALS, table(_COLUMNS, [_format_goal(goal) for goal in plan.goals]), "\n\n"),
        text_subsection(_FOCUS, plan.current_focus),
        subsection(_REQUESTS, bullets(map(_format_request, plan.tool_requests))),
        text_subsection(_ROUTE, plan.route),
    )


def _format_goal(goal: Goal) -> tuple[str, ...]:
    dependencies = ", ".join(format_cell(name).replace(",", "&#44;") for name in goal.dependencies)
    return escape_inline(goal.id), escape_inline(goal.description), goal.status, dependencies or "-"


def _format_request(request: ToolRequest) -> str:
    lines = {
        "Tool": escape_inline(request.tool),
        "Args": format_json(request.args),
        "Goal": maybe(escape_inline, request.goal_id),
    }
    return fields(lines).replace("\n", "\n  ")


def read_plan(body: Body) -> dict[str, Any]:
    return {
        "decision": maybe(read_decision, body.source("Decision")),
        "reasoning": body.text("Reasoning"),
        "goals": [_read_goal(row) for row in body.rows("id", "status")],
        "current_focus": body.prose(_FOCUS),
        "tool_requests": [request for item in body.items(_REQUESTS) if (request := _request(item))],
        "route": maybe(read_keyword, body.prose(_ROUTE)),
    }


def _read_goal(row: dict[str, str]) -> dict[str, Any]:
    listed = row.get("dependencies", "-")
    names = [] if listed == "-" else [read_cell(name.strip(" ")) for name in listed.split(",")]
    return {
        "id": maybe(unescape_inline, row.get("id")),
        "description": maybe(unescape_inline, row.get("description")),
        "status": maybe(read_keyword, row.get("status")),
        "dependencies": [name for name in names if name is not None],
    }


def _request(item: Item) -> dict[str, Any]:
    lines = {label_key(f.label): f.value for f in split_fields(item.text) if isinstance(f, Field)}
    if not lines:
        return {}
    return {
        "tool": maybe(unescape_inline, lines.get("tool")),
        "args": read_arguments(lines.get("args", "")),
        "goal_id": maybe(unescape_inline, lines.get("goal")),
    }
