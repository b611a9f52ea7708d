"""Writes an exchange as a turn, through the writers that a pipeline uses."""

from collections import Counter
from typing import Any

from vault_tools.core.errors import VaultError
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import to_vault_path
from vault_tools.core.wording import one_line
from vault_tools.documents.document import paragraphs
from vault_tools.documents.edit import Edit
from vault_tools.features.memory.messages import Exchange
from vault_tools.features.turns.context import ContextManager
from vault_tools.features.turns.manager import TurnManager
from vault_tools.features.turns.models import (
    GatheredContext,
    SynthesisResult,
    TaskPlan,
    ToolExecutionResult,
)
from vault_tools.markdown.escaping import escape_inline
from vault_tools.vault.vault import Vault

_LONGEST_WHOLE_PREVIEW, _PREVIEW_LENGTH = 2000, 200


def require_room(exchange: Exchange) -> None:
    size = len(repr({**vars(exchange), "files": None}).encode())
    if size > MAX_NOTE_BYTES // 2:
        raise VaultError(
            f"an exchange of {size:,} bytes is too long for a note, so nothing was recorded; "
            f"shorten it to {MAX_NOTE_BYTES // 2:,}"
        )


def write_turn(vault: Vault, user: str, exchange: Exchange, thread: str | None) -> int:
    number, turn = TurnManager(user, vault).create_turn(paragraphs(*exchange.question))
    path = to_vault_path(vault.root, turn.context_path)
    labels = {"thread": thread and _inert(thread), "speakers": [*map(_inert, exchange.speakers)]}

    def label(edit: Edit) -> None:
        note = edit.open(path, vault.plugins.doc_types["turn"])
        edit.set_properties(note, {key: value for key, value in labels.items() if value})
        for name, content in exchange.files.items():
            edit.create_file(f"{path.rpartition('/')[0]}/{name}", content)

    if thread or exchange.speakers or exchange.files:
        vault.edit(label, f"Write {path}")
    if exchange.extras or exchange.files:
        turn.write_section_2(
            GatheredContext(
                session_preferences=_numbered(exchange.extras),
                sufficiency_assessment="",
                source_references=list(exchange.files),
            )
        )
    _write_work(turn, exchange)
    if answer := paragraphs(*exchange.answer):
        is_long = len(answer) > _LONGEST_WHOLE_PREVIEW
        turn.write_section_5(
            SynthesisResult(
                response_preview=one_line(answer, _PREVIEW_LENGTH) if is_long else answer,
                full_response=answer if is_long else None,
            )
        )
    turn.finalize()
    return number


def _inert(label: str) -> str:
    """Of all Markdown, only a link counts in a property."""
    return escape_inline(label) if "[[" in label or "](" in label else label


def _write_work(turn: ContextManager, exchange: Exchange) -> None:
    """Each round of calls is an attempt: a plan, and then what the tools gave."""
    for number, each in enumerate(exchange.rounds, 1):
        plan = TaskPlan(
            decision="EXECUTE", reasoning=paragraphs(*each.said), tool_requests=each.calls
        )
        turn.write_section_3(plan, number)
        if each.results:
            turn.append_section_4(
                ToolExecutionResult(
                    iteration=number, action="TOOL_CALL", reasoning="", tool_results=each.results
                )
            )
    if exchange.thoughts:
        turn.write_section_3(
            TaskPlan(decision="COMPLETE", reasoning=paragraphs(*exchange.thoughts))
        )


def _numbered(extras: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: Counter[str] = Counter()
    numbered = {}
    for label, value in extras:
        seen[label] += 1
        numbered[label if seen[label] == 1 else f"{label} {seen[label]}"] = value
    return numbered
