"""Registers the note of facts, and the commands."""

import re
from collections.abc import Iterable

from vault_tools.checks.rule import NoteContext, Rule, on_first_use
from vault_tools.core.findings import Finding
from vault_tools.documents.doctype import DocType
from vault_tools.vault.plugins import Extension, Operation, Plugin

FACTS_FILE, UNREADABLE = "facts.md", "unreadable-fact"

# It covers no path, since a person may have a `facts.md` of their own.
FACTS = DocType("facts", "What is known of one user, and since when", written_by="Memory")

_OPERATIONS = "vault_tools.features.memory.operations"
_FACTS_PATH = re.compile(rf"users/[^/]+/(?i:{re.escape(FACTS_FILE)})")
_fact_problems = on_first_use("vault_tools.features.memory.facts", "check_facts")


def _check_facts(context: NoteContext) -> Iterable[Finding]:
    is_read = _FACTS_PATH.fullmatch(context.path) and not context.note.conflicts and context.text
    return _fact_problems(context) if is_read else ()


PLUGIN = Plugin(
    "memory",
    "What an agent remembers of each user",
    doc_types=(FACTS,),
    rules=(
        Rule(
            UNREADABLE,
            "error",
            "Part of a user's facts is not understood",
            _check_facts,
            "A label is misspelt, a time cannot be read, or a fact has lost its bullet. `facts` "
            "raises for the same line, and `recall` leaves that fact out.",
            cacheable=True,
            uses_file_list=False,
        ),
    ),
    commands=(
        Extension(
            "memory",
            "vault_tools.features.memory.commands:memory_command",
            "Record, recall and forget a user's conversations and facts",
        ),
    ),
    operations=(
        Operation("recall", f"{_OPERATIONS}:recall", sets=("memory",)),
        Operation("remember", f"{_OPERATIONS}:remember", writes=True, sets=("memory",)),
        Operation("record", f"{_OPERATIONS}:record", writes=True, sets=("memory",)),
        Operation(
            "forget",
            f"{_OPERATIONS}:forget",
            writes=True,
            destructive=True,
            sets=("forget",),
            by_default=False,
        ),
    ),
    recoveries=(Extension("forgetting.json", "vault_tools.features.memory.forgetting:finish"),),
)
