"""`Memory` for an agent. The schemas are flat and short, since each costs tokens in every call."""

import json
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from vault_tools.core.clock import format_time
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import user_folder
from vault_tools.features.memory.forgetting import Forgotten
from vault_tools.features.memory.memory import Memory
from vault_tools.vault.operations import Limit, Paged, page_of
from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault

_MOST_CHARS = 30_000

User = Annotated[str | None, Field(description="Whose memory; default: the user that you act for")]
Time = Annotated[str | None, Field(description="An ISO 8601 date or time")]


class Recalled(NamedTuple):
    hits: list[dict[str, Any]]


class Remembered(NamedTuple):
    address: str


class Recorded(NamedTuple):
    turns: list[str]


def recall(
    vault: Vault,
    query: str,
    user: User = None,
    limit: Annotated[int, Field(ge=1, le=100)] = 10,
    budget: Annotated[int, Field(ge=1, description="The most tokens to return")] = 4000,
    since: Time = None,
    until: Time = None,
) -> Recalled:
    """Find what fits a question in plain words among the user's earlier conversations, facts,
    research and pages. Each hit has an address, a kind, its text and its time; best first."""
    hits = memory_of(vault, user).recall(query, limit, budget, since or None, until or None)
    return Recalled([hit._asdict() | {"at": hit.at and format_time(hit.at)} for hit in hits])


def remember(
    vault: Vault,
    text: str,
    user: User = None,
    key: Annotated[
        str | None, Field(description="Such as home; ends the earlier fact with this key")
    ] = None,
    source: Annotated[str | None, Field(description="An address, URL or remark")] = None,
    ttl: Annotated[str | None, Field(description="How long it holds, such as 12h or 30d")] = None,
) -> Remembered:
    """Keep one short fact about the user for later conversations. Give a key to one that can
    change."""
    return Remembered(memory_of(vault, user).remember(text, key, source, ttl or None).address)


def record(
    vault: Vault,
    messages: Annotated[
        list[dict[str, Any]], Field(description="Chat messages, each with role and content")
    ],
    user: User = None,
    at: Time = None,
    thread: Annotated[str | None, Field(description="A name for the conversation")] = None,
    title: str | None = None,
) -> Recorded:
    """Keep a conversation, so that recall finds it later. What is there is not added again."""
    return Recorded(memory_of(vault, user).record(messages, at or None, thread, title))


def threads(
    vault: Vault, user: User = None, limit: Limit = 20, offset: int = 0
) -> Paged[dict[str, Any]]:
    """List the user's conversations, newest first."""
    rows = [each._asdict() for each in memory_of(vault, user).threads()]
    return page_of(rows, offset, limit)


def messages(
    vault: Vault,
    thread: str,
    user: User = None,
    last: Annotated[int | None, Field(ge=1, description="Only this many last exchanges")] = None,
) -> dict[str, Any]:
    """Read a conversation from threads or recall, as chat messages."""
    found = memory_of(vault, user).messages(thread, last)
    sizes = accumulate(len(json.dumps(each)) for each in reversed(found))
    fitting = sum(size <= _MOST_CHARS for size in sizes)
    if fitting == len(found):
        return {"messages": found}
    omitted = f"{len(found) - fitting} earlier messages do not fit; use recall with this thread"
    return {"messages": found[len(found) - fitting :], "omitted": omitted}


def forget(
    vault: Vault,
    text: Annotated[str | None, Field(description="Whole words, in any case")] = None,
    user: User = None,
    turn: int | str | None = None,
    everything: bool = False,
    dry_run: Annotated[bool, Field(description="Only list what would go")] = False,
    address: Annotated[str | None, Field(description="One passage, from recall or near")] = None,
    thread: str | None = None,
) -> Forgotten:
    """Erase for good the user's exchanges, facts and other passages that hold some text; or one
    turn, thread or address; or everything. It cannot be undone. kept names the files that still
    hold the text, and near the passages that hold another form of its words."""
    result = memory_of(vault, user).forget(
        text or None,
        turn or None,
        everything,
        dry_run,
        address=address or None,
        thread=thread or None,
    )
    return result._replace(other_users=())


def memory_of(vault: Vault, user: str | None) -> Memory:
    scope = vault.scope or Scope()
    user = user or scope.user
    if user is None:
        raise VaultError("say whose memory with user, which is that user's id")
    scope.guard(f"{user_folder(user)}/", False)
    return Memory(user, vault)
