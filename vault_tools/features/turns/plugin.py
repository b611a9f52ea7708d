"""Registers turns, research and captured pages."""

from collections.abc import Iterable

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.findings import Finding
from vault_tools.features.turns.doc_types import RESEARCH, TURN, WEBPAGE
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file


def _check_citations(context: NoteContext) -> Iterable[Finding]:
    if "created_at" not in context.note.properties or not any(
        link.fragment.startswith("^") for link in context.note.links
    ):
        return ()
    from vault_tools.features.turns.expired_citations import check_citations

    return check_citations(context)


_OPERATIONS = "vault_tools.features.turns.operations"

PLUGIN = Plugin(
    "turns",
    "Turns, research documents and the page cache",
    doc_types=(TURN, RESEARCH, WEBPAGE),
    rules=(
        Rule(
            "expired-citation",
            "warning",
            "A note cites a claim or fact that had already expired",
            _check_citations,
            "The expiry is compared with the citing note's created_at, never with today, "
            "so the result does not change as time passes.",
            cacheable=True,
        ),
    ),
    commands=(
        Extension(
            "turns", "vault_tools.features.turns.commands:turns_command", "List turns, or show one"
        ),
    ),
    settings=(Extension("turns", "vault_tools.features.turns.settings:TurnSettings"),),
    operations=(
        Operation("list_turns", f"{_OPERATIONS}:list_turns"),
        Operation("create_turn", f"{_OPERATIONS}:create_turn", writes=True),
        Operation("write_turn", f"{_OPERATIONS}:write_turn", writes=True),
    ),
    files=(
        template_file("Dashboards/Research.base"),
        template_file("Dashboards/Turns.base"),
    ),
)
