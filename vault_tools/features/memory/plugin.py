"""Registers the notes of facts and conversations, and memory's commands and operations."""

import re
from collections.abc import Iterable, Mapping
from functools import partial

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.findings import Finding
from vault_tools.core.lazy import lazily
from vault_tools.core.paths import user_folder
from vault_tools.documents.doctype import DocType, OwnWords, PropertySpec
from vault_tools.markdown.property_values import PropertyReader
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

FACTS_FILE = "facts.md"
UNREADABLE, UNSTRUCK, LOST = "unreadable-fact", "unstruck-fact", "lost-fact"

# Stands in the state folder while a `forget` is under way, which is more than one commit can do.
MARKER = "forgetting.json"
USER_PROPERTY = "user"

CONVERSATIONS_FOLDER, FORGOTTEN_FOLDER = "conversations", "forgotten"
UNREADABLE_EXCHANGE = "unreadable-exchange"

_CONVERSATIONS = "vault_tools.features.memory.conversations"
_FACTS = "vault_tools.features.memory.fact_note"
_MERGING = "vault_tools.features.memory.merging"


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
    erase=lazily("vault_tools.features.memory.gathering:erase_facts"),
    drop_references=lazily(f"{_FACTS}:drop_references"),
    merge=lazily(f"{_MERGING}:merge_facts"),
    align=lazily(f"{_MERGING}:align_facts"),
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

CONVERSATION = DocType(
    "conversation",
    "Exchanges between a user and an assistant",
    written_by="Memory",
    properties=(
        PropertySpec("thread", required=True),
        *map(PropertySpec, ("title", USER_PROPERTY, "source", "project")),
        PropertySpec("started_at", "datetime"),
        PropertySpec("last_at", "datetime"),
        PropertySpec("exchanges", "integer"),
    ),
    own_properties=("copy", "previous"),
    ranks_as="turn",
    passages=lazily(f"{_CONVERSATIONS}:passages"),
    erase=lazily(f"{_CONVERSATIONS}:erase"),
    drop_references=lazily(f"{_CONVERSATIONS}:drop_references"),
    merge=lazily(f"{_MERGING}:merge_conversation"),
    align=lazily(f"{_MERGING}:align_conversations"),
    own_words=OwnWords(
        other=(
            r"^<!-- exchange .*-->|^\^\w+$|^## (?:[\d-]{10} )?\d\d:\d\d",
            r"^> \[!\w+\]-?(?: System prompt| Developer message| Tool results| \d+ tool calls?)?",
        ),
        in_quotes=r"\*\*(?:Thinking|Call|Result|Error):\*\*|!?\[\[users/.*/attachments/.*\]\]$",
        keys="title|thread|source|project|previous",
        settled_keys=f"{USER_PROPERTY}|last_at|exchanges|copy",
        paths=r"(?:users/[^/\n]+|\.\.)/conversations/(?:attachments/[\w.-]+|\d+/"
        r"(?:[\d-]{10}(?: |%20)(?:Conversation(?= \(|%20%28))?)?)"
        r"|(?: \(|%20%28)[g-z]\d\w{3}(?:\)|%29)"
        r"|(?<=[\[|])(?:Earlier|exchange)(?=\])|#%5E\w+",
    ),
    home=home_of,
)
FORGOTTEN_IDS = DocType(
    "forgotten",
    "The ids of what one copy of the vault has forgotten for a user",
    written_by="Memory",
    inert=True,
    passages=lambda _: (),
    own_words=OwnWords(other=("^.+",), paths=rf"users/[^/\n]+/{FORGOTTEN_FOLDER}/c\w{{7}}(?=\.md)"),
)

_CONNECTING = "vault_tools.features.memory.connecting"
_FACTS_PATH = re.compile(rf"users/[^/]+/(?i:{re.escape(FACTS_FILE)})")
_fact_problems = lazily("vault_tools.features.memory.fact_rules:check_facts")
_conversation_problems = lazily(f"{_CONVERSATIONS}:check_conversation")


def _check_facts(context: NoteContext) -> Iterable[Finding]:
    is_read = _FACTS_PATH.fullmatch(context.path) and not context.note.conflicts and context.text
    return _fact_problems(context) if is_read else ()


def _check_conversation(context: NoteContext) -> Iterable[Finding]:
    is_read = context.doc_type is CONVERSATION and not context.note.conflicts
    return _conversation_problems(context) if is_read else ()


def _operation(name: str, group: str = "memory", **flags: bool) -> Operation:
    return Operation(name, f"vault_tools.features.memory.operations:{name}", sets=(group,), **flags)


_rule = partial(Rule, cacheable=True, uses_file_list=False)

PLUGIN = Plugin(
    "memory",
    "What an agent remembers of each user",
    doc_types=(FACTS, CONVERSATION, FORGOTTEN_IDS),
    rules=(
        _rule(
            UNREADABLE,
            "error",
            "Part of a user's facts is not understood",
            _check_facts,
            "A label is misspelt, a time cannot be read, or a fact has lost its bullet. `facts` "
            "raises for the same line, and `recall` leaves that fact out.",
        ),
        _rule(UNSTRUCK, "warning", "An ended fact is not struck through", _check_facts),
        _rule(LOST, "warning", "A save has dropped the newest facts", _check_facts),
        _rule(
            UNREADABLE_EXCHANGE,
            "error",
            "Part of a conversation is not understood",
            _check_conversation,
            "An exchange has lost its comment or its block id, or a line may belong to a message. "
            "`messages` raises for the same line, and `record` goes on in a new note.",
        ),
    ),
    commands=(
        Extension(
            "memory",
            "vault_tools.features.memory.commands:memory_command",
            "Record, recall and forget a user's conversations and facts",
        ),
        Extension("connect", f"{_CONNECTING}.connect:connect_command", "Give an agent a memory"),
        Extension("hook", f"{_CONNECTING}.hook:hook_command", "Answer a connected agent's event"),
    ),
    operations=(
        _operation("recall"),
        _operation("remember", writes=True),
        _operation("facts"),
        _operation("retract", writes=True),
        _operation("record", writes=True),
        _operation("threads"),
        _operation("messages"),
        _operation("forget", "forget", writes=True, destructive=True, by_default=False),
    ),
    files=(template_file("Dashboards/Conversations.base"),),
    recoveries=(Extension(MARKER, "vault_tools.features.memory.forgetting:finish", "a forget"),),
    catch_ups=(Extension("forgotten", "vault_tools.features.memory.arrivals:catch_up"),),
)
