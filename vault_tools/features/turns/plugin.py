"""Registers turns, research and captured pages."""

from collections.abc import Iterable, Iterator

from vault_tools.checks.rule import NoteContext, Rule, on_first_use
from vault_tools.core.clock import format_time
from vault_tools.core.findings import Finding
from vault_tools.features.turns.doc_types import RESEARCH, TURN, WEBPAGE
from vault_tools.features.turns.placement import TURN_NOT_READ
from vault_tools.links.fragments import block_id_of
from vault_tools.markdown.note import FIRST_HALF
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file


def _check_citations(context: NoteContext) -> Iterator[Finding]:
    """A note cites only what still held when it was made."""
    links = [link for link in context.note.links if link.fragment.startswith("^")]
    made = PropertyReader(context.note.properties).time("created_at") if links else None
    if made is None:
        return
    from vault_tools.documents.statements import EXPIRES, statement_at

    texts: dict[str, str] = {}
    for link in links:
        block_id = block_id_of(link.fragment)
        if block_id is None or link.commented or link.dual == FIRST_HALF:
            continue
        target = context.resolve(link).target
        anchors = context.anchors_of(target) if target else None
        block = anchors.block(block_id) if anchors and not anchors.is_doubled(block_id) else None
        if target is None or block is None:
            continue
        if target not in texts:
            texts[target] = context.text_of(target)
        if EXPIRES not in texts[target]:
            continue
        statement = statement_at(target, texts[target], block)
        expiry = statement.expires_at if statement else None
        if expiry is not None and expiry <= made:
            yield context.finding(
                "expired-citation",
                link.line,
                f'"^{block.id}" in {target} had expired before this note was made',
                column=link.column,
                hint=f"it held until {format_time(expiry)}; cite a newer source",
            )


_turn_problems = on_first_use("vault_tools.features.turns.reading", "check_turn")
_research_problems = on_first_use("vault_tools.features.turns.research_note", "check_research")


def _check_record(context: NoteContext) -> Iterable[Finding]:
    """Reading costs many times what the rest of a check does, so only edited notes are read."""
    kind = context.doc_type and context.doc_type.name
    if kind not in (TURN.name, RESEARCH.name) or context.note.conflicts or not context.text:
        return ()
    from vault_tools.features.turns import as_written

    if kind == TURN.name:
        return (
            _turn_problems(context) if as_written.edited_phases(context.text, context.note) else ()
        )
    return () if as_written.is_research(context.text, context.note) else _research_problems(context)


_OPERATIONS = "vault_tools.features.turns.operations"

_SETS = ("turns",)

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
            uses_file_list=False,
        ),
        Rule(
            "unreadable-record",
            "error",
            "Part of a turn or research note is not understood",
            _check_record,
            "A value cannot be read, or a line looks like data and stands where none is read. "
            "`read` raises for the same line. A remark between %% and %% never counts.",
            cacheable=True,
            uses_file_list=False,
        ),
        TURN_NOT_READ,
    ),
    commands=(
        Extension(
            "turns", "vault_tools.features.turns.commands:turns_command", "List turns, or show one"
        ),
    ),
    settings=(Extension("turns", "vault_tools.features.turns.models:TurnSettings"),),
    operations=(
        Operation("list_turns", f"{_OPERATIONS}:list_turns", sets=_SETS),
        Operation("create_turn", f"{_OPERATIONS}:create_turn", writes=True, sets=_SETS),
        Operation("write_turn", f"{_OPERATIONS}:write_turn", writes=True, sets=_SETS),
        Operation("read_cached_page", f"{_OPERATIONS}:read_cached_page", sets=("turns",)),
        Operation(
            "cache_page",
            f"{_OPERATIONS}:cache_page",
            writes=True,
            destructive=True,
            sets=("turns",),
        ),
    ),
    files=(
        template_file("Dashboards/Research.base"),
        template_file("Dashboards/Turns.base"),
    ),
)
