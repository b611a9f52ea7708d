"""Limits on what may be read and written through one `Vault`, as for an agent."""

from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import (
    SETTINGS_FILE,
    USERS_FOLDER,
    fold,
    glob_matcher,
    is_hidden,
    visible_to,
)


class Scope(NamedTuple):
    """Any scope also keeps out of dot-folders, and leaves the settings file unchanged."""

    user: str | None = None  # hides other users' folders
    writable: tuple[str, ...] | None = None  # globs; None for anywhere, empty for nowhere

    def shows(self, path: str) -> bool:
        return visible_to(path, self.user) and not is_hidden(path)

    def guard(self, path: str, writing: bool) -> None:
        if path == "." and not writing:
            return
        # A folder that is written is moved whole, with all that is in it.
        if not self.shows(path) or (writing and not visible_to(path + "/", self.user)):
            raise VaultError(f"{path} is out of bounds: it is in a dot-folder or another user's")
        if not writing:
            return
        if self.user is not None and fold(path) == USERS_FOLDER:
            raise VaultError(f"{path} holds other users' folders, so it cannot be changed")
        if fold(path).rstrip(". ") == SETTINGS_FILE:
            raise VaultError(f"{SETTINGS_FILE} cannot be changed from here; edit it by hand")
        if self.writable is not None and not glob_matcher(self.writable)(path):
            allowed = ", ".join(self.writable) or "nowhere (the vault is read-only)"
            raise VaultError(f"{path} cannot be written; writing is allowed in: {allowed}")
