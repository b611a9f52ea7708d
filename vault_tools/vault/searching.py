"""The part of `Vault` that finds and gathers text."""

import os
from collections.abc import Callable
from functools import partial

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import visible_to
from vault_tools.retrieval.hits import Gathered, SearchHit
from vault_tools.vault.core_plugin import HEALTH_REPORT
from vault_tools.vault.workspace import Workspace


class Searching(Workspace):
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        user: str | None = None,
        keep: Callable[[str], bool] | None = None,
    ) -> list[SearchHit]:
        """The sections that best fit words, "phrases", `tag:`, `path:` and `[property:value]`.

        `user` leaves out other users' folders and the watcher's report, and `keep` the paths for
        which it is false. Both apply before the limit.
        """
        from vault_tools.retrieval.query import parse_query
        from vault_tools.retrieval.search import search

        _require_at_least(1, limit=limit)
        if not isinstance(query, str):
            raise VaultError(f"the query is {query!r:.60}; give text")
        parsed = parse_query(query)
        snapshot, policy = self.snapshot(), self.policy

        def names_every_user(path: str) -> bool:
            note = snapshot.note(path)
            return note is not None and policy.catalog.type_of(path, note) is HEALTH_REPORT

        def wanted(path: str) -> bool:
            return (
                self.shows(snapshot, path)
                and visible_to(path, user)
                and (keep is None or keep(path))
                and self._leads_within_bounds(path, user)
                and (user is None or not names_every_user(path))
            )

        return search(snapshot, policy, parsed, limit=limit, keep=wanted, use_cache=self.use_cache)

    def follow(
        self,
        address: str | os.PathLike[str],
        depth: int = 2,
        budget: int = 8000,
        per_note: int = 2000,
    ) -> Gathered:
        """`Note`, `Note#Heading` or `Note#^id` and what it links to, nearest first.

        `budget` and `per_note` are in estimated tokens.
        """
        from vault_tools.retrieval.follow import Follower

        if not isinstance(address, str | os.PathLike):
            raise VaultError(f"the address is {address!r:.60}; give a note's name or path")
        _require_at_least(0, depth=depth)
        _require_at_least(1, budget=budget, per_note=per_note)
        snapshot = self.snapshot()
        shows = partial(self.shows, snapshot)
        follower = Follower(snapshot, self.store, self.policy.catalog.view, shows)
        return follower.gather(self.locate(snapshot, address), depth, budget, per_note)

    def _leads_within_bounds(self, path: str, user: str | None) -> bool:
        """A symlink can give another user's note a second name."""
        if user is None and self.scope is None:
            return True
        try:
            return visible_to(self.store.real_path(path), user)
        except VaultError:
            return False


def _require_at_least(least: int, **numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int) or number < least:
            raise VaultError(f"{name} is {number!r}; give a whole number of {least} or more")
