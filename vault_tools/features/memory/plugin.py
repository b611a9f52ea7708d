"""Registers the note of facts, and the commands."""

import re
from collections.abc import Iterable, Mapping

from vault_tools.checks.rule import NoteContext, Rule, on_first_use
from vault_tools.core.findings import Finding
from vault_tools.core.lazy import lazily
from vault_tools.core.paths import user_folder
from vault_tools.documents.doctype import DocType, OwnWords
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.plugins import Extension, Operation, Plugin

FACTS_FILE, UNREADABLE = "facts.md", "unreadable-fact"

# Stands in the state folder while a `forget` is under way, which is more than one commit can do.
MARKER = "forgetting.json"
USER_PROPERTY = "user"

_FACTS = "vault_tools.features.memory.facts"


def home_of(properties: Mapping[str, object]) -> str | None:
    user = PropertyReader(properties).text(USER_PROPERTY)
    return user_folder(user) if user else None


FACTS = DocType(
    "facts",
    "What is known of one user, and since when",
    # Also a person's own note of that name, which gets a section of ours and no property.
    paths=(f"users/*/{FACTS_FILE}",),
    written_by="Memory",
    own_properties=(USER_PROPERTY,),
    passages=lazily(f"{_FACTS}:passages"),
    erase=lazily(f"{_FACTS}:erase"),
    drop_references=lazily(f"{_FACTS}:drop_references"),
    own_words=OwnWords(
        headings="Facts|Remembered",
        labels="Key|Source|Supersedes",
        settled_labels="Since|Until|Expires",
        other=(r"%% last_ids: [\w-]+ %%",),
        settled_keys=USER_PROPERTY,
        paths=r"users/[^/\n]+/facts\b|(?<=/)facts(?=\.md|[|#\]\\\0]|$)|(?<=[\[|])facts(?=(?:\.md)?\])",
    ),
    home=home_of,
)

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
    recoveries=(Extension(MARKER, "vault_tools.features.memory.forgetting:finish", "a forget"),),
)
