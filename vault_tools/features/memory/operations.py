"""`Memory` for an agent. The schemas are flat and short, since each costs tokens in every call."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from vault_tools.core.clock import format_time
from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.paths import user_folder
from vault_tools.core.wording import one_line
from vault_tools.features.memory.context import dialogue
from vault_tools.features.memory.facts import RememberedFact
from vault_tools.features.memory.forgetting import Forgotten
from vault_tools.features.memory.memory import Memory
from vault_tools.vault.operations import Paged, page_of
from vault_tools.vault.scope import Scope
from vault_tools.vault.tools import served_sets
from vault_tools.vault.vault import Vault

Row = dict[str, Any]
User = Annotated[str | None, Field(description="Default: the user you act for")]
_MOST_LISTED = 25


class Recalled(NamedTuple):
    hits: list[Row]
    more: str


class Remembered(NamedTuple):
    address: str
    ended: list[Row]
    similar: list[Row]
    until: str | None


class Recorded(NamedTuple):
    turns: list[str]


def recall(
    vault: Vault,
    query: str = "",
    user: User = None,
    limit: int = 10,
    budget: int = 4000,
    since: str = "",
    until: str = "",
    thread: str = "",
    as_of: str = "",
) -> Recalled:
    """Search the user's conversations, facts and notes in plain words, best first; no query gives
    the newest. budget is in tokens. Times are ISO dates; as_of gives the facts that held then."""
    hits = memory_of(vault, user).recall(
        query, limit, budget, since or None, until or None, thread=thread, as_of=as_of or None
    )
    if thread and not hits:
        _require_thread(vault, user, thread)
    rows = [_row(hit._replace(text=dialogue(hit), score=round(hit.score, 2))) for hit in hits]
    fitting = page_of(rows, 0, limit).items
    more = "cut to fit; lower the budget, or narrow by since, until or thread"
    return Recalled(fitting, more * (fitting != rows))


def remember(
    vault: Vault,
    text: str,
    user: User = None,
    key: str = "",
    source: str = "",
    ttl: str = "",
    at: str = "",
    replaces: str = "",
) -> Remembered:
    """Keep one short fact about the user. A key (home) holds one fact at a time, and ends the last:
    give none to one of many (allergies). source: an address or URL. ttl: 12h, 30d, 6mo. at: a past
    date since which it holds. replaces: the address of a fact to end. Retract any of the similar
    facts that it contradicts."""
    fact = memory_of(vault, user).remember(text, key, source, ttl or None, at or None, replaces)
    until = format_time(fact.until) if fact.until else None
    return Remembered(fact.address, _briefly(fact.ended), _briefly(fact.similar), until)


def facts(vault: Vault, user: User = None, as_of: str = "", offset: int = 0) -> Row:
    """List the user's facts with their keys: those that hold now, or held on the date as_of."""
    rows = [_row(x, until=x.until) for x in memory_of(vault, user).facts(as_of or None)]
    return page_of(rows, offset, 100)._asdict()


def retract(vault: Vault, address_or_key: str, user: User = None) -> Row:
    """End a fact that no longer holds. It stays in the history."""
    return {"ended": _briefly(memory_of(vault, user).retract(address_or_key))}


def _row(record: Any, **more: Any) -> Row:
    row: Row = record._asdict() | more
    times = {k: format_time(row[k]) for k in ("at", "expires_at", "until") if row.get(k)}
    return {k: v for k, v in (row | times).items() if k not in ("said", "support")}


def _briefly(found: Sequence[RememberedFact]) -> list[Row]:
    return [
        {"address": x.address, "text": one_line(x.text, 300), "key": x.key and x.key[:300]}
        for x in found[:_MOST_LISTED]
    ]


def record(
    vault: Vault,
    messages: list[Row],
    user: User = None,
    at: str = "",
    thread: str = "",
    title: str = "",
) -> Recorded:
    """Keep chat messages (role, content) in a named thread, for recall. What is there is not added
    again. Gives the last 100 exchanges' addresses."""
    return Recorded(memory_of(vault, user).record(messages, at or None, thread, title)[-100:])


def threads(vault: Vault, user: User = None, limit: int = 20, offset: int = 0) -> Paged[Row]:
    """List the user's conversations, newest first."""
    rows = [each._asdict() for each in memory_of(vault, user).threads()]
    return page_of(rows, offset, limit)


def messages(
    vault: Vault, thread: str, user: User = None, last: int | None = None, skip: int = 0
) -> Row:
    """Read a thread as chat messages, or only its last exchanges."""
    page = page_of(memory_of(vault, user).messages(thread, last)[::-1], skip, 1000)
    if not page.total:
        _require_thread(vault, user, thread)
    more = {"omitted": f"earlier messages do not fit; call again with skip={page.next_offset}"}
    return {"messages": page.items[::-1]} | (more if page.next_offset else {})


def _require_thread(vault: Vault, user: str | None, thread: str) -> None:
    if thread.strip() not in {each.thread for each in memory_of(vault, user).threads()}:
        raise NotFoundError(f'nothing is found in a thread "{thread:.200}"; `threads` lists them')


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
    shown: Row = {
        name: (*paths[:_MOST_LISTED], f"and {len(paths) - _MOST_LISTED} more")
        for name, paths in result._asdict().items()
        if isinstance(paths, tuple) and len(paths) > _MOST_LISTED
    }
    return result._replace(**shown)._replace(other_users=())


def memory_of(vault: Vault, user: str | None) -> Memory:
    scope = vault.scope or Scope()
    user = user or scope.user
    if user is None:
        raise VaultError("say whose memory with user, which is that user's id")
    scope.guard(f"{user_folder(user)}/", False)
    # Whoever is served `notes` can read the shared ones anyway.
    return Memory(user, vault, shared="notes" in served_sets.get())
