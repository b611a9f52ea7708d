"""The checking and link-listing part of `Vault`."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from vault_tools.checks.engine import Checker, Report
from vault_tools.core.errors import NotFoundError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import USERS_FOLDER, fold
from vault_tools.index.lookup import inside_path
from vault_tools.index.snapshot import Snapshot
from vault_tools.retrieval import link_lists
from vault_tools.retrieval.link_lists import Backlink, LinkRow
from vault_tools.vault.workspace import Workspace

if TYPE_CHECKING:
    import networkx

PathLike = str | os.PathLike[str]


class Checking(Workspace):
    @cached_property
    def _checker(self) -> Checker:
        return Checker(self._index.cache)

    def check(self, paths: Iterable[PathLike] | PathLike = ()) -> Report:
        """Findings for the whole vault, or for the files and folders in `paths`."""
        self.plugins.require_complete()
        snapshot = self.snapshot()
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        within = self._within(given) if given else None
        report = self._checker.check(
            snapshot,
            self.policy,
            lambda path: (within is None or within(path)) and self.shows(snapshot, path),
        )
        if self.scope and self.scope.user is not None:
            return report._replace(findings=[self._discreet(f) for f in report.findings])
        return report

    def links(self, note: PathLike | None = None) -> list[LinkRow]:
        """The internal links of one note or of all, in document order."""
        snapshot = self.snapshot()
        sources = list(snapshot.digests) if note is None else [self.locate(snapshot, note).path]
        return link_lists.link_rows(snapshot, sources, partial(self.shows, snapshot))

    def backlinks(self, address: PathLike) -> list[Backlink]:
        """The links to `Note`, `Note#Heading` or `Note#^id`."""
        snapshot = self.snapshot()
        target = self.locate(snapshot, address)
        return link_lists.backlinks(snapshot, self.store, target, partial(self.shows, snapshot))

    def orphans(self) -> list[str]:
        """Notes and attachments that no other file links to."""
        snapshot = self.snapshot()
        return self._shown(snapshot, link_lists.orphans(snapshot, self.policy))

    def deadends(self) -> list[str]:
        """Notes with no link that reaches another file."""
        snapshot = self.snapshot()
        return self._shown(snapshot, link_lists.deadends(snapshot, self.policy))

    def graph(self) -> "networkx.MultiDiGraph[str]":
        """Files as nodes, and one edge for each link that reaches a file."""
        from vault_tools.retrieval.graph import link_graph

        snapshot = self.snapshot()
        return link_graph(snapshot, self.policy.catalog, partial(self.shows, snapshot))

    def _shown(self, snapshot: Snapshot, paths: list[str]) -> list[str]:
        return [path for path in paths if self.shows(snapshot, path)]

    def _within(self, given: list[PathLike]) -> Callable[[str], bool] | None:
        prefixes = []
        for path in given:
            if os.path.realpath(self.root / path) == str(self.root):
                return None
            inside = inside_path(self.root, path)
            if not os.path.lexists(self.root / inside):
                raise NotFoundError(f"{os.fspath(path)} does not exist in the vault at {self.root}")
            prefixes.append(fold(inside) + "/")
        starts = tuple(prefixes)
        return lambda path: (fold(path) + "/").startswith(starts)

    def _discreet(self, finding: Finding) -> Finding:
        """Hints draw on the whole vault, other users' files included."""
        assert self.scope is not None
        others = rf"(?i)\b{USERS_FOLDER}/(?!{re.escape(str(self.scope.user))}/)"
        if finding.rule == "missing-file" or re.search(others, finding.hint or ""):
            return finding._replace(hint=None)
        return finding
