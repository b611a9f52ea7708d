"""Registers the note of facts, and the commands."""

from vault_tools import DocType, Extension, Plugin
from vault_tools.extend import Operation

# It covers no path, since a person may have a `facts.md` of their own.
FACTS = DocType("facts", "What is known of one user, and since when", written_by="Memory")

_OPERATIONS = "vault_tools.features.memory.operations"

PLUGIN = Plugin(
    "memory",
    "What an agent remembers of each user",
    doc_types=(FACTS,),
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
            "forget", f"{_OPERATIONS}:forget", writes=True, destructive=True, sets=("forget",)
        ),
    ),
)
