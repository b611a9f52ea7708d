"""The public entry to a vault."""

import os

from vault_tools.core.clock import Clock, system_clock
from vault_tools.vault.checking import Checking
from vault_tools.vault.creating import Creating
from vault_tools.vault.editing import Editing
from vault_tools.vault.searching import Searching


class Vault(Checking, Searching, Creating, Editing):
    """An Obsidian vault. Each call sees the files as they are at that moment.

    Without a path: `VAULT_TOOLS_VAULT`, else the nearest folder upward with `.obsidian` or
    `vault-tools.toml`, else the current folder. Writers take a `Vault` wherever they take a root.
    """


def as_vault(root: str | os.PathLike[str] | None, clock: Clock | None = None) -> Vault:
    """A `Vault` that is passed to a writer keeps its scope, and its clock by default."""
    if not isinstance(root, Vault):
        return Vault(root, clock=clock or system_clock)
    return root if clock is None else Vault(root.root, clock=clock, scope=root.scope)
