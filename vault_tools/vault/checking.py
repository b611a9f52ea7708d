"""The checking and link-listing part of `Vault`."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from vault_tools.checks.engine import Checker, Report
from vault_tools.core.errors import NotFoundError
from vault_tools.core.paths import PathLike, fold
from vault_tools.index.lookup import inside_path
from vault_tools.retrieval import link_lists
from vault_tools.retrieval.link_lists import Backlink, LinkRow
from vault_tools.vault.workspace import Workspace

if TYPE_CHECKING:
    import networkx


class Checking(Workspace):
    @cached_property
    def _checker(self) -> Checker:
        # A scope's findings are not the whole vault's, so they stay out of the shared cache.
        return Checker(None if self.scope else self._index.cache)

    def check(self, paths: Iterable[PathLike] | PathLike = ()) -> Report:
        """Findings for the whole vault, or for the files and folders in `paths`."""
        self.plugins.require_complete()
        snapshot = self.shown_snapshot()
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        return self._checker.check(snapshot, self.policy, self._within(given))

    def links(self, note: PathLike | None = None) -> list[LinkRow]:
        """The internal links of one note or of all, in document order."""
        snapshot = self.shown_snapshot()
        sources = list(snapshot.digests) if note is None else [self.locate(snapshot, note).path]
        return link_lists.link_rows(snapshot, sources)

    def backlinks(self, address: PathLike) -> list[Backlink]:
        """The links to `Note`, `Note#Heading` or `Note#^id`."""
        snapshot = self.shown_snapshot()
        target = self.locate(snapshot, address)
        return link_lists.backlinks(snapshot, self.store, target)

    def orphans(self) -> list[str]:
        """Notes and attachments that no other file links to."""
        return link_lists.orphans(self.shown_snapshot(), self.policy)

    def deadends(self) -> list[str]:
        """Notes with no link that reaches another file."""
        return link_lists.deadends(self.shown_snapshot(), self.policy)

    def graph(self) -> "networkx.MultiDiGraph[str]":
        """Files as nodes, and one edge for each link that reaches a file."""
        from vault_tools.retrieval.graph import link_graph

        return link_graph(self.shown_snapshot(), self.policy.catalog)

    def _within(self, given: list[PathLike]) -> Callable[[str], bool]:
        prefixes = []
        for path in given:
            if os.path.realpath(self.root / path) == str(self.root):
                return lambda path: True
            inside = inside_path(self.root, path)
            # Refused before it is looked for, so that the error does not tell whether it exists.
            if self.scope and not self.scope.shows(self.store.real_path(inside) + "/"):
                raise NotFoundError(f"{os.fspath(path)} is out of bounds; check another path")
            if not os.path.lexists(self.root / inside):
                raise NotFoundError(f"{os.fspath(path)} does not exist in the vault at {self.root}")
            prefixes.append(fold(inside) + "/")
        starts = tuple(prefixes)
        return lambda path: not starts or (fold(path) + "/").startswith(starts)
