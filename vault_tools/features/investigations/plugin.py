"""Registers investigations."""

from collections.abc import Iterator

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.findings import Finding
from vault_tools.features.investigations.vocabulary import REPORT, STATE
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

_HERE = "vault_tools.features.investigations"
_OPERATIONS = f"{_HERE}.operations"
_SETS = ("investigations",)
_STATE_RULE = "investigation-state"


def _check_state(context: NoteContext) -> Iterator[Finding]:
    if context.doc_type is not STATE or context.note.invalid_properties or not context.text:
        return
    if context.note.conflicts:
        return
    from vault_tools.features.investigations.state_note import StateNote

    for problem in StateNote(context.text, context.note).state.problems:
        if not problem.message.startswith("the block id"):  # which has a rule of its own
            yield context.finding(_STATE_RULE, problem.line, problem.message)


PLUGIN = Plugin(
    "investigations",
    "Research state that several agents and people share",
    doc_types=(STATE, REPORT),
    rules=(
        Rule(
            _STATE_RULE,
            "error",
            "An investigation has a value that agents cannot read",
            _check_state,
            "A phase, status, confidence or tier is not one of the known words, or a question "
            "has no id or the id of another. The phase's gate stays shut until it is corrected.",
            cacheable=True,
            uses_file_list=False,
        ),
    ),
    commands=(
        Extension(
            "investigation",
            f"{_HERE}.commands:investigation_command",
            "Keep research state that several agents share",
        ),
    ),
    settings=(Extension("investigations", f"{_HERE}.models:InvestigationSettings"),),
    operations=(
        Operation("read_investigation", f"{_OPERATIONS}:read_investigation", sets=_SETS),
        Operation(
            "write_investigation",
            f"{_OPERATIONS}:write_investigation",
            writes=True,
            sets=_SETS,
        ),
    ),
    files=(template_file("Dashboards/Investigations.base"),),
)
