"""A vault's investigations at a glance."""

from typing import NamedTuple

from vault_tools.core.errors import VaultError, warn
from vault_tools.features.investigations.investigation import Investigation
from vault_tools.vault.vault import Vault


class Listed(NamedTuple):
    name: str
    phase: str | None
    topic: str


def list_investigations(vault: Vault) -> list[Listed]:
    """One that cannot be read gives a warning, and does not hide the others."""
    rows = []
    for investigation in Investigation.all(vault):
        try:
            state = investigation.state()
        except VaultError as error:
            warn(str(error))
        else:
            rows.append(Listed(investigation.path.parent.name, state.phase, state.topic))
    return rows
