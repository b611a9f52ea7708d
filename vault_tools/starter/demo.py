"""Makes the demo vault."""

from datetime import datetime, timedelta
from pathlib import Path

from vault_tools.core.clock import system_clock
from vault_tools.core.errors import VaultError
from vault_tools.starter import conversation
from vault_tools.starter.layout import initialise
from vault_tools.vault.vault import Vault


class _StoryClock:
    """Starts a little while ago and moves on with each use, so that the turns have ages."""

    def __init__(self) -> None:
        self._now = system_clock() - timedelta(minutes=30)

    def __call__(self) -> datetime:
        self._now += timedelta(seconds=9)
        return self._now


def make_demo(folder: Path) -> Vault:
    if folder.exists() and not (folder.is_dir() and _is_empty(folder)):
        raise VaultError(f"{folder} is not an empty folder; name a new one for the demo")
    vault = Vault(folder, clock=_StoryClock())
    initialise(vault)
    conversation.write(vault)
    return vault


def _is_empty(folder: Path) -> bool:
    return all(entry.name.startswith(".") for entry in folder.iterdir())
