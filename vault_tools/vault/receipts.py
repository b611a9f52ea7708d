"""What an operation tells an agent of its write."""

import os
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import inside_path, is_note
from vault_tools.edits.consequences import Consequences
from vault_tools.storage.files import digest_of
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
        self._consequences = Consequences(vault.store, vault.checking)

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
            caused, resolved = self._consequences.found(moved)
        except VaultError as error:
            # An error would invite the agent to make the same write again.
            return Receipt(path, digest, [], 0, 0, ids or [], f"{message} Not checked: {error}")
        return receipt_of(path, digest, caused, resolved, message, ids)


def receipt_of(
    path: str,
    digest: str | None,
    caused: list[Finding],
    resolved: int,
    message: str,
    ids: list[str] | None = None,
) -> Receipt:
    more = max(len(caused) - _MOST_FINDINGS, 0)
    return Receipt(path, digest, caused[:_MOST_FINDINGS], more, resolved, ids or [], message)
