"""The vault as one user's agent sees it."""

from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_note
from vault_tools.index.snapshot import Snapshot
from vault_tools.storage.store import Store
from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault
from vault_tools.watch.health import is_health_report


class UserVault(Vault):
    """Also hides the watcher's report, which names every user's notes and links.

    It may have any path, so a `Scope`, which goes by paths, cannot do this.
    """

    def __init__(self, root: Path | None, scope: Scope) -> None:
        super().__init__(root, scope=scope)

        def guard(path: str, writing: bool) -> None:
            scope.guard(path, writing)
            if self._is_report(path):
                raise VaultError("that note is out of bounds: it reports on every user's notes")

        self.store = Store(self.root, guard)

    def shows(self, snapshot: Snapshot, path: str) -> bool:
        return super().shows(snapshot, path) and not self._is_report(path)

    def _is_report(self, path: str) -> bool:
        return is_note(path) and is_health_report(f"{self.root}/{path}")
