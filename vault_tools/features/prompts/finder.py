"""Finds files by name without reading any, which the index would do."""

import os
import time

from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.paths import inside_path, is_hidden
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, split_address
from vault_tools.vault.vault import Vault

# Names that are loaded in one burst share one listing of the vault.
_LISTING_SECONDS = 1.0


def listing(vault: Vault) -> View:
    """The files that the vault's scope shows, and no scans."""
    return vault.view(names_only=True)


class Finder:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._listing: View | None = None
        self._listed_at = 0.0

    def find(self, address: str | os.PathLike[str]) -> Address:
        if not isinstance(address, str | os.PathLike):
            raise VaultError(f"the address is {address!r:.60}; give a file's name or path")
        name, fragment = split_address(os.fspath(address))
        path = inside_path(self._vault.root, name)
        if "#" not in os.fspath(address) or not os.path.lexists(self._vault.root / address):
            for exact in (path, path + ".md"):
                if self._is_file(exact):
                    return Address(exact, fragment)
        if self._listing and time.monotonic() - self._listed_at < _LISTING_SECONDS:
            try:
                found = self._listing.locate(address, lambda path: True)
                if self._is_file(found.path):
                    return found
            except VaultError:
                pass
        self._listing, self._listed_at = listing(self._vault), time.monotonic()
        found = self._listing.locate(address, lambda path: True)
        if not self._is_file(found.path):
            raise NotFoundError(
                f"{found.path} is behind a symlink that leads out of bounds; "
                "copy the file into the vault"
            )
        return found

    def _is_file(self, path: str) -> bool:
        try:
            real = self._vault.store.real_path(path)
        except VaultError:
            return False
        return not is_hidden(real) and os.path.isfile(self._vault.root / real)
