"""The rule that tells of a turn which was renamed out of its user's memory."""

import re
from collections.abc import Iterator

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.findings import Finding
from vault_tools.core.paths import USERS_FOLDER
from vault_tools.features.turns.doc_types import CONTEXT_FILE, TURN
from vault_tools.markdown.property_values import PropertyReader

_NAME = "turn-not-read"


def _check(context: NoteContext) -> Iterator[Finding]:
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
        number = PropertyReader(context.note.properties).number("turn_number") or (
            named and int(named[1])
        )
        home = f"{turns}/turn_{f'{int(number):06d}' if number else 'NNNNNN'}/{CONTEXT_FILE}"
    yield context.finding(
        _NAME,
        1,
        "this turn is left out of its user's turns, research and pages, as it was renamed or moved",
        hint=f"it is read only as {home}; give it a title in `aliases` instead",
    )


TURN_NOT_READ = Rule(
    _NAME,
    "warning",
    "A turn was renamed or moved within its user's turns folder, and so is not read",
    _check,
    "Turns are found by their number, without listing the folder. To archive one on purpose, "
    "move it out of that folder.",
    cacheable=True,
    uses_file_list=False,
)
