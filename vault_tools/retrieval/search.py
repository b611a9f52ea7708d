"""From a query to its best sections."""

from collections.abc import Callable
from functools import cache
from itertools import islice

from vault_tools.checks.policy import Policy
from vault_tools.index.lookup import Address
from vault_tools.index.search_index import Match, SearchIndex, with_search_index
from vault_tools.index.search_sections import SearchSection
from vault_tools.index.snapshot import Snapshot
from vault_tools.retrieval.excerpts import Excerpt, excerpts
from vault_tools.retrieval.hits import SearchHit
from vault_tools.retrieval.query import Query


def search(
    snapshot: Snapshot,
    policy: Policy,
    query: Query,
    *,
    limit: int,
    keep: Callable[[str], bool],
    use_cache: bool,
) -> list[SearchHit]:
    if query.is_empty:
        return []

    @cache
    def wanted(path: str) -> bool:
        return query.admits(snapshot, path) and keep(path)

    def best(index: SearchIndex) -> list[tuple[Match, SearchSection]]:
        matches = (match for match in index.matches(query.expression()) if wanted(match.path))
        return [
            (match, index.section(match.section)) for match in islice(matches, min(limit, 2**30))
        ]

    found = with_search_index(
        snapshot, policy.catalog.view, best, fingerprint=policy.fingerprint, use_cache=use_cache
    )
    places = excerpts([section for _, section in found], query)
    return [
        SearchHit(
            match.path, *place, float(f"{match.score:.6g}"), _address(snapshot, match.path, place)
        )
        for (match, _), place in zip(found, places, strict=True)
    ]


def _address(snapshot: Snapshot, path: str, place: Excerpt) -> str:
    # After a `#` in a file's name, no fragment can be told from the name.
    anchors = None if place.heading is None or "#" in path else snapshot.anchors(path)
    return str(Address(path, anchors.address_around(place.line) if anchors else ""))
