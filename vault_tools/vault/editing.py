"""The part of `Vault` that changes notes without breaking links."""

from vault_tools.vault.workspace import Workspace


class Editing(Workspace):
    def recover(self) -> bool:
        """Finish a change that a crash interrupted. True if there was one."""
        self.require_folder()
        with self.store.locked() as recovered:
            return recovered
