"""The part of `Vault` that finds and gathers text."""

from vault_tools.vault.workspace import Workspace


class Searching(Workspace):
    pass
