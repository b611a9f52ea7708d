"""What a write did to the vault's findings, so that an agent learns of a broken link at once."""

import os
from collections import Counter
from typing import NamedTuple

from vault_tools.checks.engine import vault_findings
from vault_tools.core.errors import VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import inside_path, is_note
from vault_tools.storage.files import digest_of
from vault_tools.vault.vault import Vault

_MOST_FINDINGS = 50
_ByNote = dict[str, list[Finding]]
_NO_NOTE = ""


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
        self._log = vault.store.log()
        self._before = self._findings()[0]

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
            after, affected = self._findings()
        except VaultError as error:
            # An error would invite the agent to make the same write again.
            return Receipt(path, digest, [], 0, 0, ids or [], f"{message} Not checked: {error}")

        def key(finding: Finding, path: str) -> tuple[str, str, str | int]:
            # A move changes the names in messages, but shifts no line.
            return finding.rule, path, finding.line if moved else finding.message

        known = Counter(
            key(f, (moved or {}).get(f.path, f.path)) for f in _of(affected, self._before)
        )
        caused = []
        for finding in sorted(_of(affected, after), key=lambda finding: finding.position):
            if known[key(finding, finding.path)] > 0:
                known[key(finding, finding.path)] -= 1
            else:
                caused.append(finding)
        more = max(len(caused) - _MOST_FINDINGS, 0)
        first = caused[:_MOST_FINDINGS]
        return Receipt(path, digest, first, more, known.total(), ids or [], message)

    def _findings(self) -> tuple[_ByNote, set[str]]:
        """With the notes that this thread's commits, and nobody else's, can have affected."""
        with self._vault.checking() as (view, checker):
            findings = checker.findings(view)
            deltas = (commit.delta for commit in self._log.commits)
            affected = {path for delta in deltas for path in checker.affected_by(view, delta)}
        findings[_NO_NOTE] = vault_findings(view, checker.policy)
        return findings, affected | {_NO_NOTE}


def _of(paths: set[str], findings: _ByNote) -> list[Finding]:
    return [finding for path in paths for finding in findings.get(path, ())]
