"""A vault as an agent gets it: what the scope hides does not exist, and writes give receipts."""

import os
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from vault_tools.checks.engine import Checker, Report
from vault_tools.checks.policy import Policy
from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.globs import typed_glob
from vault_tools.core.paths import is_note
from vault_tools.index.lookup import inside_path
from vault_tools.index.snapshot import Snapshot
from vault_tools.markdown.note import Note
from vault_tools.storage.files import digest_of
from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault

_MOST_FINDINGS = 50


class Receipt(NamedTuple):
    """What a write did. `findings` are the first of those that it caused, in any note."""

    path: str
    digest: str | None  # None for a folder or an attachment
    findings: list[Finding]
    more_findings: int
    resolved_findings: int
    ids: list[str]  # of the blocks or questions that it made
    message: str


class Write:
    """Made before a write, to tell afterwards which findings are new."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._before = vault.check().findings

    def receipt(
        self,
        file: str | os.PathLike[str],
        message: str,
        *,
        digest: str | None = None,
        ids: list[str] | None = None,
        moved: dict[str, str] | None = None,
    ) -> Receipt:
        """Pass the writer's own `digest` if it has one: a person may have edited the file since."""
        path = inside_path(self._vault.root, file)
        try:
            if digest is None and is_note(path) and (self._vault.root / path).is_file():
                digest = digest_of(self._vault.store.read_bytes(path) or b"")
            after = self._vault.check().findings
        except VaultError as error:
            # An error would invite the agent to make the same write again.
            return Receipt(path, digest, [], 0, 0, ids or [], f"{message} Not checked: {error}")

        def key(finding: Finding, path: str) -> tuple[str, str, str | int]:
            # A move changes the names in messages, but shifts no line.
            return finding.rule, path, finding.line if moved else finding.message

        known = Counter(key(f, (moved or {}).get(f.path, f.path)) for f in self._before)
        caused = []
        for finding in after:
            if known[key(finding, finding.path)] > 0:
                known[key(finding, finding.path)] -= 1
            else:
                caused.append(finding)
        more = max(len(caused) - _MOST_FINDINGS, 0)
        first = caused[:_MOST_FINDINGS]
        return Receipt(path, digest, first, more, known.total(), ids or [], message)


class AgentVault(Vault):
    scope: Scope

    def __init__(self, path: str | os.PathLike[str] | None, scope: Scope) -> None:
        super().__init__(path, scope=scope)

    def shows(self, snapshot: Snapshot, path: str) -> bool:
        """A symlink can give another user's note a second name."""
        if not super().shows(snapshot, path):
            return False
        try:
            return not os.path.islink(f"{self.root}/{path}") or bool(self.store.real_path(path))
        except VaultError:
            return False

    def files(self, glob: str = "**") -> list[str]:
        snapshot, fits = self.snapshot(), typed_glob(glob)
        return [path for path in snapshot.files if fits(path) and self.shows(snapshot, path)]

    @cached_property
    def _checker(self) -> Checker:
        return _ScopedChecker(self)

    def _within(self, given: list[str | os.PathLike[str]]) -> Callable[[str], bool] | None:
        """Whether a hidden path exists must not show in the error."""
        for name in given:
            if os.path.realpath(self.root / name) != str(self.root):
                path = self.store.real_path(inside_path(self.root, name))
                if not is_note(path) and not self.scope.shows(path + "/"):
                    raise NotFoundError(f"{os.fspath(name)} is out of bounds; check another path")
        return super()._within(given)


class _ScopedChecker(Checker):
    """Rules see only what is shown, so no message or hint can draw on anything else."""

    def __init__(self, vault: Vault) -> None:
        # These findings are not the whole vault's, so they stay out of the shared cache.
        super().__init__(None)
        self._vault = vault

    def check(self, snapshot: Snapshot, policy: Policy, wanted: Callable[[str], bool]) -> Report:
        shown = _Shown(snapshot, lambda path: self._vault.shows(snapshot, path))
        return super().check(shown, policy, wanted)


class _Shown(Snapshot):
    def __init__(self, whole: Snapshot, shows: Callable[[str], bool]) -> None:
        unreadable = {p: why for p, why in whole.unreadable.items() if shows(p) and shows(p + "/")}
        files = list(filter(shows, whole.files))
        super().__init__(whole.root, files, {}, unreadable, frozenset(), lambda path, note: note)
        self.digests = {path: whole.digests[path] for path in files if path in whole.digests}
        self._whole = whole

    def note(self, path: str) -> Note | None:
        return self._whole.note(path) if path in self.digests else None
