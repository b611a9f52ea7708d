"""What a user's notes hold, as it was given, and the part of it that fits a question."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

from vault_tools import ContextManager, ResearchManager, Vault, VaultError, WebpageCacheManager
from vault_tools.extend import (
    USERS_FOLDER,
    PropertyReader,
    Select,
    View,
    estimate_tokens,
    folder_of,
    fts_string,
    matcher_of,
    unescape_inline,
    with_offset,
)

Kind = Literal["turn", "fact", "research", "page"]


class Hit(NamedTuple):
    address: str  # what `Vault.follow` and a link take
    path: str
    kind: Kind
    text: str
    at: datetime | None  # None where a person's note gives no time
    score: float  # higher is better; comparable within one call only


def recall(
    vault: Vault,
    user: str,
    query: str,
    limit: int = 10,
    budget: int | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Hit]:
    with vault.reading() as view:
        held = [
            hit
            for hit in _everything(vault, view, f"{USERS_FOLDER}/{user}")
            if not (since and (hit.at is None or hit.at < with_offset(since)))
            and not (until and (hit.at is None or hit.at > with_offset(until)))
        ]
    held.sort(key=lambda hit: hit.at.timestamp() if hit.at else 0, reverse=True)
    words = re.findall(r"\w+", query)
    with matcher_of(hit.text for hit in held) as matching:
        rows = matching(" OR ".join(map(fts_string, words)))[:limit] if words else []
    hits = []
    for rank, row in enumerate(rows, 1):
        if budget is not None and (budget := budget - estimate_tokens(held[row].text)) < 0:
            break
        hits.append(held[row]._replace(score=1 / rank))
    return hits


def _everything(vault: Vault, view: View, folder: str) -> Iterator[Hit]:
    for claim in view.claims(Select(under=folder), vault.clock()):
        if claim.path == f"{folder}/facts.md":
            yield Hit(str(claim.address), claim.path, "fact", unescape_inline(claim.text), None, 0)
    for path, note in view.find(Select(under=folder)):
        doc_type, place = view.doc_type(path), vault.root / folder_of(path)
        if note is None or doc_type is None:
            continue
        with suppress(VaultError):
            if doc_type.name == "turn":
                turn = ContextManager(place, vault=vault)
                reply = turn.read(5)
                answer = (reply.full_response or reply.response_preview) if reply else ""
                at = PropertyReader(note.properties).time("created_at")
                yield Hit(path, path, "turn", f"{turn.original_query}\n\n{answer}".strip(), at, 0)
            elif doc_type.name == "research":
                research = ResearchManager(place, vault=vault).read()
                for fact in (*research.evergreen, *research.time_sensitive):
                    if not fact.expired:
                        address = f"{path}#^{fact.id}" if fact.id else path
                        yield Hit(address, path, "research", fact.text, research.created_at, 0)
            elif doc_type.name == "webpage":
                pages = WebpageCacheManager(place.parents[1], vault=vault)
                text, at = pages.get_page_content(place), pages.get_manifest(place).visited_at
                yield Hit(path, path, "page", text or "", with_offset(at), 0)
