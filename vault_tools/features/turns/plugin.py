"""Registers turns, research and captured pages."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.clock import format_time
from vault_tools.core.findings import Finding
from vault_tools.core.lazy import lazily
from vault_tools.core.paths import USERS_FOLDER
from vault_tools.features.turns.doc_types import CONTEXT_FILE, RESEARCH, TURN, WEBPAGE
from vault_tools.links.fragments import block_id_of
from vault_tools.markdown.note import FIRST_HALF
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

_EXPIRED = "expired-citation"


def _check_citations(context: NoteContext) -> Iterator[Finding]:
    """A note cites only what still held when it was made."""
    links = [link for link in context.note.links if link.fragment.startswith("^")]
    made = PropertyReader(context.note.properties).time("created_at") if links else None
    if made is None:
        return
    from vault_tools.documents.statements import EXPIRES, statement_at

    text_of = cache(context.text_of)
    for link in links:
        block_id = block_id_of(link.fragment)
        if block_id is None or link.commented or link.dual == FIRST_HALF:
            continue
        target = context.resolve(link).target
        anchors = context.anchors_of(target) if target else None
        block = anchors.block(block_id) if anchors and not anchors.is_doubled(block_id) else None
        if target is None or block is None or EXPIRES not in text_of(target):
            continue
        statement = statement_at(target, text_of(target), block)
        expiry = statement.expires_at if statement else None
        if expiry is not None and expiry <= made:
            message = f'"^{block.id}" in {target} had expired before this note was made'
            hint = f"it held until {format_time(expiry)}; cite a newer source"
            yield context.finding(_EXPIRED, link.line, message, column=link.column, hint=hint)


_turn_problems = lazily(f"{__package__}.reading:turn_problems")
_research_note = lazily(f"{__package__}.research_note:ResearchNote")


def _check_record(context: NoteContext) -> Iterable[Finding]:
    """Reading costs many times what the rest of a check does, so only edited notes are read."""
    kind, path, note = context.doc_type and context.doc_type.name, context.path, context.note
    if kind not in (TURN.name, RESEARCH.name) or note.conflicts or not (text := context.text):
        return ()
    from vault_tools.features.turns.as_written import edited_phases, is_research

    if kind == TURN.name:
        problems = _turn_problems(path, text, note) if edited_phases(text, note) else ()
    else:
        problems = () if is_research(text, note) else _research_note(path, text, note).problems
    return [context.finding("unreadable-record", line, message) for line, _, message in problems]


def _check_place(context: NoteContext) -> Iterator[Finding]:
    """Tell of a turn that was renamed out of its user's memory."""
    if context.doc_type is None or context.doc_type.name != TURN.name:
        return
    parts = context.path.split("/", 3)
    if len(parts) < 4 or (parts[0], parts[2]) != (USERS_FOLDER, "turns"):
        return
    turns, place = "/".join(parts[:3]), parts[3]
    if kept := re.fullmatch(r"(turn_(?:[0-9]{6}|[1-9][0-9]{6,17}))/([^/]+)", place):
        home = f"{turns}/{kept[1]}/{CONTEXT_FILE}"
        # A copy beside the turn's own note takes nothing from the memory.
        if kept[2] == CONTEXT_FILE or context.note_at(home):
            return
    else:
        named = re.search(r"turn_([0-9]{1,9})", place, re.IGNORECASE)
        stated = PropertyReader(context.note.properties).number("turn_number")
        number = stated or (named and int(named[1]))
        home = f"{turns}/turn_{f'{int(number):06d}' if number else 'NNNNNN'}/{CONTEXT_FILE}"
    message = "this turn is left out of its user's turns, research and pages"
    hint = f"it is read only as {home}; give it a title in `aliases` instead"
    yield context.finding("turn-not-read", 1, f"{message}, as it was renamed or moved", hint=hint)


def _operation(name: str, *, writes: bool = False, destructive: bool = False) -> Operation:
    return Operation(name, f"{__package__}.operations:{name}", writes, destructive, sets=("turns",))


_rule = partial(Rule, cacheable=True, uses_file_list=False)

PLUGIN = Plugin(
    "turns",
    "Turns, research documents and the page cache",
    doc_types=(TURN, RESEARCH, WEBPAGE),
    rules=(
        _rule(
            _EXPIRED,
            "warning",
            "A note cites a claim or fact that had already expired",
            _check_citations,
            "The expiry is compared with the citing note's created_at, never with today, "
            "so the result does not change as time passes.",
        ),
        _rule(
            "unreadable-record",
            "error",
            "Part of a turn or research note is not understood",
            _check_record,
            "A value cannot be read, or a line looks like data and stands where none is read. "
            "`read` raises for the same line. A remark between %% and %% never counts.",
        ),
        _rule(
            "turn-not-read",
            "warning",
            "A turn was renamed or moved within its user's turns folder, and so is not read",
            _check_place,
            "Turns are found by their number, without listing the folder. "
            "To archive one on purpose, move it out of that folder.",
        ),
    ),
    commands=(
        Extension("turns", f"{__package__}.commands:turns_command", "List turns, or show one"),
    ),
    settings=(Extension("turns", f"{__package__}.models:TurnSettings"),),
    operations=(
        _operation("list_turns"),
        _operation("create_turn", writes=True),
        _operation("write_turn", writes=True),
        _operation("read_cached_page"),
        _operation("cache_page", writes=True, destructive=True),
    ),
    files=(template_file("Dashboards/Research.base"), template_file("Dashboards/Turns.base")),
)
